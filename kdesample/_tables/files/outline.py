"""Find the table among a file's first rows, as people save it: under titles, and with a header or none."""

import itertools
import math
import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kdesample._tables.files.options import Options
from kdesample._tables.text.column import GAP_LABELS, GAP_WORDS
from kdesample._tables.text.numbers import is_number

HEAD = 300  # rows that are looked at
TOTAL = re.compile(r'"?(grand )?(totals?|sum):?"?\s*[,;\t|]', re.IGNORECASE)
_VALUE = re.compile(r"\d{1,4}[-/.:]\w{1,9}[-/.:]\d.*|\S+@\S+\.\w+|true|false", re.IGNORECASE)
_MOST_HEADER_ROWS = 3
_UNLIKELY = 1e-3  # the chance that a true row is so unlike the others, under which it is taken for a header

type Row = list[str]


class Outline(NamedTuple):
    start: int  # the place of the first row under the header
    names: list[str] | None  # None if the file has no header
    width: int

    def columns(self, is_filled: Sequence[bool]) -> dict[int, str]:
        """By their places, the names of the columns that have a name or any cell."""
        named: dict[int, str] = {}
        for j, name in enumerate(self.names or [""] * self.width):
            if name or is_filled[j]:
                named[j] = name or f"{'column' if self.names else ''}{len(named) + 1}"
        return named


def find_outline(rows: list[Row], lines: Sequence[int], options: Options) -> Outline:
    """From the first rows that are not empty, and the line that each starts on."""
    width = usual_width(rows)
    top = _first_row(rows, width) if options.skip is None else 0
    first = rows[top]
    count = options.header_rows
    if count is None:
        count = _count_header_rows(rows[top:], lines[top:], options)
    body = rows[top + count :]
    if count and not body:
        raise ValueError("it has a header but no rows")
    if not count and top and len(rows[top - 1]) > 1:  # with no header between, it may be a row with gaps
        number = lines[top - 1]
        raise ValueError(
            f"line {number} could be a title or a row; pass --skip {number} or --skip {number - 1}"
        )
    width = max(width, len(first))
    return Outline(top + count, _names(rows[top : top + count], body, width) if count else None, width)


def usual_width(rows: list[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def has_own_header(rows: list[Row]) -> bool:
    """Whether the first row is surely one. Text above text seldom shows that."""
    columns = zip(rows[0], itertools.zip_longest(*rows[1:], fillvalue=""), strict=False)
    return bool(_is_header(rows[0], rows[1:])) and any(
        2 * sum(map(_is_value, column)) > len(column) or 2 * len(set(column)) < len(column)
        for _, column in columns
    )


def _names(headers: list[Row], body: list[Row], width: int) -> list[str]:
    """A later row of the header names only the columns that the first leaves blank or names alike."""
    first = headers[0]
    if len(first) < width and any(row[-1] for row in body if len(row) == width):
        first = ["", *first]  # R leaves out the cell above its row names
    names = first + [""] * (width - len(first))
    for later in headers[1:]:
        counts = Counter(names)
        for j, cell in enumerate(later[:width]):
            if not names[j] or counts[names[j]] > 1:
                names[j] = f"{names[j]} {cell}".strip()
    return names


def _count_header_rows(rows: list[Row], lines: Sequence[int], options: Options) -> int:
    is_header = _is_header(rows[0], rows[1:])
    if is_header is None:
        raise ValueError(f"line {lines[0]} could be a header or a row; pass --header or --no-header")
    count = int(is_header)
    gaps = {word.lower() for word in (*GAP_WORDS, *options.gaps)}
    while 0 < count < min(_MOST_HEADER_ROWS, len(rows)) and _is_subheader(
        rows[count], rows[count + 1 :], gaps
    ):
        print(
            f"kdesample: line {lines[count]} is taken for part of the header; if it is a row, "
            f"pass --header-rows {count}",
            file=sys.stderr,
        )
        count += 1
    return count


def _is_subheader(row: Row, body: list[Row], gaps: set[str]) -> bool:
    """Whether it is like no row below it, as a line of units or a survey's second header is."""
    chances = []
    is_unlike = len(set(filter(None, row))) < _filled(row)  # as a survey's "Response" recurs
    for cell, column in zip(row, itertools.zip_longest(*body, fillvalue=""), strict=False):
        counts = Counter(other.lower() for other in column if other.lower() not in gaps)
        n = counts.total()
        if cell.lower() in gaps or not n:
            continue
        words = sum(count for other, count in counts.items() if not _is_value(other))
        lone = sum(count == 1 for count in counts.values())
        if 2 * words < n:
            if _is_value(cell):
                return False
            chances.append((words + 0.01) / n)
            is_unlike = True
        elif cell.lower() not in counts:
            chances.append((lone + 0.5) / n)  # Good and Turing's chance of a new label
            is_unlike |= cell.count(" ") > 1 and len(cell) > max(map(len, counts))  # a question
        elif len(counts) > 1:  # an option that can only be ticked has its name in every filled cell
            return False
    telling = [chance for chance in chances if chance < 0.2]
    return is_unlike and len(telling) > 1 and math.prod(telling) < _UNLIKELY


def is_total(last: Row, body: list[Row], line: int) -> bool:
    """Whether the only row that is labelled as a total is one. A firm called Total has ordinary numbers."""
    sizes = [
        (_size(cell), [_size(other) for other in column if _is_value(other)])
        for cell, column in zip(last, itertools.zip_longest(*body, fillvalue=""), strict=False)
        if _is_value(cell)
    ]
    is_among_values = 2 * sum(_is_value(row[0]) for row in body) > len(body)
    is_signed = any(re.match(r"[-(]\d", cell) for row in body for cell in row)  # so a sum may be small
    is_ordinary = sizes and all(size < max(others, default=0) for size, others in sizes)
    if is_ordinary and not is_among_values and not is_signed:
        return False
    print(f"kdesample: line {line} is taken for a total, and left out", file=sys.stderr)
    return True


def _size(cell: str) -> int:
    """Roughly, whichever its decimal mark."""
    return int(re.sub(r"[.,](\d{1,2}|\d{4,})\D*$|\D", "", cell)[:30] or 0)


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
