"""Find the table in a text file as people save it: its separator, its header, and which lines are rows."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO, NamedTuple

from kdesample._tables.numerals import is_number
from kdesample._tables.text import GAP_LABELS

_SEPARATORS = (",", ";", "\t", "|", " ")
_HEAD = 300  # lines that are looked at
_EMPTY = re.compile(r'[\s,;|"]*')
_TOTAL = re.compile(r'"?(grand )?(totals?|sum):?"?\s*[,;\t|]', re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-/.:]\w{1,9}[-/.:]\d.*")


class Outline(NamedTuple):
    separator: str
    names: list[str] | None  # None if the file has no header
    width: int
    lines: list[int]  # the line in the file of each line that was copied


def copy_rows(
    source: IO[str], target: IO[str], separator: str | None, header: bool | None, skip: int | None
) -> Outline:
    """Copy the table's rows alone, leaving out titles, the header, empty rows and a closing total."""
    numbered = itertools.islice(enumerate(source, 1), skip, None)
    filled = ((number, line) for number, line in numbered if not _EMPTY.fullmatch(line))
    head = list(itertools.islice(filled, _HEAD))
    if any("\0" in line for _, line in head):
        raise ValueError("it is not UTF-8 text; save it as CSV UTF-8")
    if head and (stated := re.fullmatch(r'"?sep=(.)"?\n?', head[0][1], re.IGNORECASE)):
        separator, head = separator or stated[1], head[1:]
    if not head:
        raise ValueError("it is empty")
    separator = separator or _separator([line for _, line in head])
    records = list(_records([line for _, line in head], separator))
    width = _usual_width([cells for _, cells in records])
    first = _first_row([cells for _, cells in records], width) if skip is None else 0
    names, body = records[first][1], [cells for _, cells in records[first + 1 :]]
    has_header = _is_header(names, body, head[records[first][0]][0]) if header is None else header
    if has_header and not body:
        raise ValueError("it has a header but no rows")
    lines, held, totals = [], "", 0
    for number, line in itertools.chain(head[records[first + has_header][0] :], filled):
        target.write(held)
        held = " ".join(line.split()) + "\n" if separator == " " else line.rstrip("\n") + "\n"
        lines.append(number)
        totals += bool(_TOTAL.match(line))
    target.write("" if totals == 1 and _TOTAL.match(held) else held)
    width = max(width, len(names))
    if has_header and len(names) < width and any(row[-1] for row in body if len(row) == width):
        names = ["", *names]  # R leaves out the cell above its row names
    return Outline(separator, names + [""] * (width - len(names)) if has_header else None, width, lines)


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line and its cells."""
    reader = csv.reader(
        (line.strip() if separator == " " else line for line in lines),
        delimiter=separator,
        skipinitialspace=True,
    )
    start = 0
    try:
        for cells in reader:
            yield start, [" ".join(cell.split()) for cell in cells]
            start = reader.line_num
    except csv.Error as error:
        raise ValueError(f"a quote seems to be left open ({error})") from None


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _separator(lines: list[str]) -> str:
    """The one that cuts the most lines into as many cells. A comma loses ties, as it may be decimal."""

    def fit(separator: str) -> tuple[float, bool]:
        rows = [cells for _, cells in _records(lines, separator)]
        width, body = _usual_width(rows), rows[len(rows) // 2 :]
        if width < 2 or (
            separator == " " and not all(is_number(cell) and "," not in cell for row in body for cell in row)
        ):
            return 0, False
        return round(sum(len(row) == width for row in body) / len(body), 1), separator not in ", "

    best = max(_SEPARATORS, key=fit)
    # One column of numbers with decimal commas, under a header that has none
    lone = (
        best == ","
        and "," not in lines[0]
        and all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*", line) for line in lines[1:])
    )
    return (
        ";"
        if lone
        else best
        if fit(best)[0]
        else ","
        if not any("," in line and line[0] != '"' for line in lines[1:])
        else ";"
    )


def _first_row(rows: list[list[str]], width: int) -> int:
    """The first row that fills the table's width, and so is no title or note."""
    if width == 1:
        numeric = [is_number(row[0]) for row in rows]
        return max(numeric.index(True) - 1, 0) if 2 * sum(numeric) > len(rows) else 0
    usual = sorted(sum(map(bool, row)) for row in rows)[len(rows) // 2]
    for index, row in enumerate(rows):
        # A header may lack the cell above row names or a closing separator. A spreadsheet pads its title.
        wide, filled = len(row) >= max(width - 1, 2), sum(map(bool, row))
        below = rows[index + 1] if index + 1 < len(rows) else []
        note = filled <= 2 < sum(map(bool, below)) and not any(map(_typed, below))
        if wide and not note and (filled >= min(usual, 2) or any(map(_typed, row)) or not row[0]):
            return index
    return 0


def _typed(cell: str) -> bool:
    return is_number(cell.strip("$€£% ")) or bool(_DATE.fullmatch(cell)) or cell.lower() in ("true", "false")


def _is_header(first: list[str], body: list[list[str]], line: int) -> bool:
    columns = [
        [cell for cell in column if cell.lower() not in GAP_LABELS]
        for column in itertools.zip_longest(*body, fillvalue="")
    ]
    pairs = [
        (cell, column)
        for cell, column in zip(first, columns, strict=False)
        if cell.lower() not in GAP_LABELS and column
    ]
    doubt = ValueError(f"line {line} could be a header or a row; pass --header or --no-header")
    typed = [cell for cell, column in pairs if 2 * sum(map(_typed, column)) > len(column)]
    if not body or (typed and not all(map(_typed, typed))):
        return True
    if typed:  # numbers above numbers are data, unless they count up, as years or default names do
        whole = [int(cell) for cell in typed if cell.isdecimal()]
        counting = len(whole) == len(typed) > 1 and whole == list(range(whole[0], whole[0] + len(whole)))
        if counting and any(cell in column for cell, column in pairs) and len(whole) < 6:
            raise doubt
        return counting
    recurring = [cell in column for cell, column in pairs if len(set(column)) <= len(column) / 2]
    if any(recurring) and not all(recurring):
        raise doubt
    return not any(recurring)
