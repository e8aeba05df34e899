"""Find the table in a text file as people save it: its separator, its header, and which lines are rows."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from kdesample._tables.text.column import GAP_LABELS
from kdesample._tables.text.numbers import is_number

_SEPARATORS = (",", ";", "\t", "|", " ")
_HEAD = 300  # lines that are looked at
_EMPTY = re.compile(r'[\s,;|"]*')
_TOTAL = re.compile(r'"?(grand )?(totals?|sum):?"?\s*[,;\t|]', re.IGNORECASE)
_VALUE = re.compile(r"\d{1,4}[-/.:]\w{1,9}[-/.:]\d.*|\S+@\S+\.\w+|true|false", re.IGNORECASE)

Line = tuple[int, str]  # its number in the file, and its text
Row = list[str]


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
    lines = ((number, text) for number, text in numbered if not _EMPTY.fullmatch(text))
    head, stated = _head(lines)
    texts = [text for _, text in head]
    separator = separator or stated or _separator(texts)
    starts, rows = _parse(texts, separator)
    width = _usual_width(rows)
    top = _first_row(rows, width) if skip is None else 0
    first = rows[top]
    body = rows[top + 1 :]
    if header is None:
        header = _is_header(first, body)
    if header is None:
        raise ValueError(
            f"line {head[starts[top]][0]} could be a header or a row; pass --header or --no-header"
        )
    if header and not body:
        raise ValueError("it has a header but no rows")
    if not header and top and len(rows[top - 1]) > 1:  # with no header between, it may be a row with gaps
        number = head[starts[top - 1]][0]
        raise ValueError(
            f"line {number} could be a title or a row; pass --skip {number} or --skip {number - 1}"
        )
    copied = _copy(itertools.chain(head[starts[top + header] :], lines), target, separator)
    width = max(width, len(first))
    return Outline(separator, _names(first, body, width) if header else None, width, copied)


def _head(lines: Iterator[Line]) -> tuple[list[Line], str | None]:
    """The first lines, and the separator if a line such as `sep=;` states it."""
    head = list(itertools.islice(lines, _HEAD))
    if any("\0" in text for _, text in head):
        raise ValueError("it is not UTF-8 text; save it as CSV UTF-8")
    stated = re.fullmatch(r'"?sep=(.)"?\n?', head[0][1], re.IGNORECASE) if head else None
    if not (head := head[bool(stated) :]):
        raise ValueError("it is empty")
    return head, stated[1] if stated else None


def _copy(lines: Iterable[Line], target: IO[str], separator: str) -> list[int]:
    """Each line is held back until the next, as the last is left out if it is the only total."""
    numbers = []
    held = ""
    totals = 0
    for number, text in lines:
        target.write(held)
        held = (" ".join(text.split()) if separator == " " else text.rstrip("\n")) + "\n"
        numbers.append(number)
        totals += bool(_TOTAL.match(text))
    if not (totals == 1 and _TOTAL.match(held)):
        target.write(held)
    return numbers


def _names(header: Row, body: list[Row], width: int) -> list[str]:
    if len(header) < width and any(row[-1] for row in body if len(row) == width):
        header = ["", *header]  # R leaves out the cell above its row names
    return header + [""] * (width - len(header))


# Cells


def _parse(texts: list[str], separator: str) -> tuple[list[int], list[Row]]:
    """The line that each row starts on, and its cells."""
    trimmed = map(str.strip, texts) if separator == " " else texts
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    starts = [0]
    rows = []
    try:
        for cells in reader:
            rows.append([" ".join(cell.split()) for cell in cells])
            starts.append(reader.line_num)
    except csv.Error as error:
        raise ValueError(f"a quote seems to be left open ({error})") from None
    return starts, rows


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _separator(texts: list[str]) -> str:
    """The one that cuts the most lines into as many cells. A comma loses ties, as it may be decimal."""
    regularity = {separator: _regularity(texts, separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: (regularity[separator], separator not in ", "))
    # In a file of one column, a comma is part of its cell. A semicolon keeps it there.
    if not regularity[best]:
        return ";" if any("," in text and text[0] != '"' for text in texts[1:]) else ","
    decimal_commas = "," not in texts[0] and all(
        re.fullmatch(r"\s*-?\d+(,\d+)?\s*", text) for text in texts[1:]
    )
    return ";" if best == "," and decimal_commas else best


def _regularity(texts: list[str], separator: str) -> float:
    """The share of the later rows that have the usual number of cells, if that is more than one."""
    rows = _parse(texts, separator)[1]
    width = _usual_width(rows)
    later = rows[len(rows) // 2 :]
    numbers_only = all(is_number(cell) and "," not in cell for row in later for cell in row)
    if width < 2 or (separator == " " and not numbers_only):
        return 0
    return round(sum(len(row) == width for row in later) / len(later), 1)


# Titles and headers


def _first_row(rows: list[Row], width: int) -> int:
    """The first row that fills the table's width, and so is no title or note."""
    if width == 1:
        numeric = [is_number(row[0]) for row in rows]
        return max(numeric.index(True) - 1, 0) if 2 * sum(numeric) > len(rows) else 0
    usually_filled = sorted(map(_filled, rows))[len(rows) // 2]
    for index, (row, below) in enumerate(itertools.pairwise([*rows, []])):
        wide = len(row) >= max(width - 1, 2)  # a header may lack the cell above row names
        padded_title = row[0] and _filled(row) < min(usually_filled, 2) and not any(map(_is_value, row))
        note = _filled(row) <= 2 < _filled(below) and not any(map(_is_value, below))
        if wide and not padded_title and not note:
            return index
    return 0


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_value(cell: str) -> bool:
    """Whether it is a number, a date, a time, an email address or a boolean, and so unlike a name."""
    return is_number(cell.strip("$€£% ")) or bool(_VALUE.fullmatch(cell))


def _is_header(first: Row, body: list[Row]) -> bool | None:
    """Whether the first row is unlike the cells below it. None if it could be either."""
    if not body:
        return True
    pairs = []
    for cell, column in zip(first, itertools.zip_longest(*body, fillvalue=""), strict=False):
        if present := [other for other in column if other.lower() not in GAP_LABELS]:
            pairs.append((cell, present))
    above_values = [(cell, column) for cell, column in pairs if 2 * sum(map(_is_value, column)) > len(column)]
    if telling := [(cell, column) for cell, column in above_values if cell.lower() not in GAP_LABELS]:
        return _is_numbered_header(telling) if all(_is_value(cell) for cell, _ in telling) else True
    labelled = [(cell, column) for cell, column in pairs if cell.lower() not in GAP_LABELS]
    recurring = [cell in column for cell, column in labelled if len(set(column)) <= len(column) / 2]
    if any(recurring):
        return False if all(recurring) else None
    # A gap above numbers suggests a row, except above a saved frame's index, which comes first.
    return None if any(pair != pairs[0] for pair in above_values) else True


def _is_numbered_header(pairs: list[tuple[str, list[str]]]) -> bool | None:
    """Numbers above numbers are data, unless they rise and stand apart, as years or default names do."""
    if len(pairs) < 2 or not all(cell.isdecimal() for cell, _ in pairs):
        return False
    steps = {int(right) - int(left) for (left, _), (right, _) in itertools.pairwise(pairs)}
    apart = all(_stands_apart(int(cell), column) for cell, column in pairs)
    if steps == {1}:
        return True if apart or len(pairs) >= 6 else None
    return None if min(steps) > 0 and apart else False


def _stands_apart(number: int, column: list[str]) -> bool:
    """Whether a whole number is above a column that has none, or lies far outside its range."""
    whole = [int(cell) for cell in column if cell.isdecimal()]
    return not whole or not 2 * min(whole) - max(whole) <= number <= 2 * max(whole) - min(whole)
