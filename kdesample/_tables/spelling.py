"""Read text cells as the numbers, dates or booleans that they spell, and spell them again.

DuckDB does the parsing. Its columns are called c0, c1 and so on, so no name or cell is ever part of a query.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdesample._tables.cells import Cells
from kdesample._types import Array

GAP_LABELS = ("", "na", "n/a", "#n/a", "nan", "null", "<na>")
_GAP_WORDS = (*GAP_LABELS, "none", "nil", "nat", "missing", "-", "--", "?", ".")  # among numbers or dates

_NUMBER = {
    ".": r"[+-]?((\d+|\d{1,3}([,' ]\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?",
    ",": r"[+-]?((\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?",
}
_NUMBER["."] = _NUMBER["."].replace(r"\d{1,3}(", r"[1-9]\d{0,2}(")
_AFFIXES = re.compile(r"-?([$€£¥] ?)?[-+]?[\d.,' ]*\d( ?[%€$£°]\w?| [^\W\d]{1,5})?")
_DAYS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(
        mark.join([*order, year])
        for year in ("%y", "%Y")
        for mark in "/.-"
        for order in (("%d", "%m"), ("%m", "%d"))
    ),
    *(
        pattern.format(month, year)
        for year in ("%y", "%Y")
        for month in ("%b", "%B")
        for pattern in ("%d {} {}", "%d-{}-{}", "{} %d, {}", "{} %d {}")
    ),
    "%Y-%m",
]
_CLOCKS = ["%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_OFFSET = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)"
_LOOKS_TYPED = re.compile(r"\W{0,3}\d.{0,40}|[^\W\d]{3,9}\.? \d.{0,30}\d\w*|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """What the user has said about the spelling, and how to name the option that would settle a doubt."""

    decimal: str | None = None
    dates: str | None = None  # "dmy" or "mdy"
    gaps: Sequence[str] = ()
    usual_decimal: str | None = "."  # for a column such as 1.234 that could be read either way
    place: Callable[[int], str] = "row {}".format
    for_command: bool = False
    settled: bool = False  # whether other columns have shown that the usual mark is the one


def connect() -> Any:
    import duckdb

    settings = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    connection = duckdb.connect(config=settings)  # type: ignore[arg-type]
    connection.execute("SET enable_progress_bar = false")
    return connection


def could_be_typed(labels: Sequence[str]) -> bool:
    """Whether any of a column's first labels looks like a number, a date or a boolean."""
    return any(_LOOKS_TYPED.fullmatch(label.strip()) for label in labels[:200])


def is_number(text: str) -> bool:
    return any(
        re.fullmatch(pattern, text.strip().replace("\N{MINUS SIGN}", "-")) for pattern in _NUMBER.values()
    )


class Text:
    """One column of a DuckDB table called `cells`, with a row for each cell or for each distinct label."""

    def __init__(
        self, connection: Any, index: int, name: Any, reading: Reading, rows: Array | None = None
    ) -> None:
        """If the table holds distinct labels, `rows` gives the label of each of the column's cells."""
        self.connection, self.index, self.name, self.reading, self.rows = (
            connection,
            index,
            name,
            reading,
            rows,
        )
        self.gaps = [word.strip().lower() for word in (*_GAP_WORDS, *reading.gaps)]
        self.marks: dict[str, Array] = {}  # for each decimal mark, which cells it can read

    def _fetch(self, *expressions: str, **parameters: Any) -> list[Array]:
        """Expressions of the trimmed cell `t`, which is null for a gap, for each row."""
        trimmed = rf"replace(replace(trim(c{self.index}, ' ' || chr(9) || chr(160)), chr(160), ' '), chr(8722), '-')"
        source = f"SELECT CASE WHEN length(s) > $longest OR NOT list_contains($gaps, lower(s)) THEN s END AS t FROM (SELECT {trimmed} AS s FROM cells)"
        selected = ", ".join(f"{expression} AS e{i}" for i, expression in enumerate(expressions))
        parameters |= {"gaps": self.gaps, "longest": max(map(len, self.gaps))}
        found = self.connection.execute(f"SELECT {selected} FROM ({source})", parameters).fetchnumpy()
        return [column if self.rows is None else column[self.rows] for column in found.values()]

    def _sample(self) -> list[str]:
        query = f"SELECT c{self.index} FROM cells WHERE trim(c{self.index}) <> '' LIMIT 1000"
        found = (" ".join(row[0].split()) for row in self.connection.execute(query).fetchall())
        return [text for text in found if text.lower() not in self.gaps]

    def _cell(self, row: int) -> str:
        return f"{self._fetch('t')[0][row]!r} at {self.reading.place(row)}"

    def _doubt(self, problem: str, command: str, library: str) -> ValueError:
        return ValueError(
            f"column {self.name!r} {problem}; {command if self.reading.for_command else library}"
        )

    def _require_all(self, read: Array, missing: Array, what: str) -> bool:
        """Whether every cell was read. If a few stray ones were not, that is an error and not a text column."""
        strays = np.flatnonzero(~read & ~missing)
        if not len(strays) or 2 * len(strays) > (~missing).sum():
            return not len(strays)
        if 10 * len(strays) > (~missing).sum() and len(set(self._fetch("t")[0][strays].tolist())) > 10:
            return False
        raise self._doubt(
            f"holds {what}, but has {self._cell(strays[0])}",
            "correct it, pass --na WORD if it marks a gap, or pass --kind COLUMN=categorical",
            "correct it, or name the column in kinds as 'categorical'",
        )

    def decimal_evidence(self) -> str | None:
        """The decimal mark, if this column's first cells show it."""
        sample = [text for text in self._sample() if is_number(text)]
        fitting = [
            mark for mark, pattern in _NUMBER.items() if all(re.fullmatch(pattern, text) for text in sample)
        ]
        return fitting[0] if len(fitting) == 1 and any(fitting[0] in text for text in sample) else None

    def typed(self) -> Cells | None:
        """The column as what it spells, or None if it is text."""
        sample = self._sample()
        if not could_be_typed(sample):
            return None
        if {text.lower() for text in sample} <= {"true", "false"}:
            missing, true, false = self._fetch(
                "t IS NULL", "coalesce(lower(t) = 'true', false)", "coalesce(lower(t) = 'false', false)"
            )
            words = {text.lower() == "true": text for text in sample}
            spelling = {"words": [words.get(False, "false"), words.get(True, "true")]}
            return (
                Cells(self.name, true, missing, storage={"spelling": spelling})
                if self._require_all(true | false, missing, "booleans")
                else None
            )
        return self._numbers(sample) or self._moments(sample)

    def _numbers(self, sample: list[str]) -> Cells | None:
        matches = [_AFFIXES.fullmatch(text) for text in sample]
        (prefix, suffix), count = Counter(
            match.groups("") if match else ("", "") for match in matches
        ).most_common(1)[0]
        prefix, suffix = (prefix, suffix) if count > 0.9 * len(sample) else ("", "")
        bare = [text.replace(prefix, "").removesuffix(suffix) for text in sample]
        if 4 * sum(map(is_number, bare)) < len(sample):
            return None
        if sum(bool(re.fullmatch(r"0\d+", text)) for text in bare) and all(
            map(str.isdigit, filter(is_number, bare))
        ):
            return None  # leading zeros make codes, such as postcodes
        cell = "regexp_replace(replace(t, $prefix, ''), $suffix, '')" if prefix or suffix else "t"
        affixes = (
            {"prefix": prefix, "suffix": re.escape(suffix).replace("\\ ", " ") + "$"}
            if prefix or suffix
            else {}
        )
        tests = (f"coalesce(regexp_full_match({cell}, ${name}), false)" for name in ("point", "comma"))
        missing, point, comma, marked = self._fetch(
            "t IS NULL",
            *tests,
            "coalesce(contains(t, '.') OR contains(t, ','), false)",
            point=_NUMBER["."],
            comma=_NUMBER[","],
            **affixes,
        )
        mark = self.reading.decimal or (
            "." if point.sum() > comma.sum() else "," if comma.sum() > point.sum() else None
        )
        if mark is None and (marked & point).any():
            row = int(np.argmax(marked & point))
            mark = self.reading.usual_decimal
            if mark is None or (
                mark == "." and not self.reading.settled and any("," in text for text in bare)
            ):
                raise self._doubt(
                    f"has {self._cell(row)}, whose mark may be decimal or may group thousands",
                    "pass --decimal point or --decimal comma",
                    "convert it to numbers first",
                )
        if not self._require_all(comma if mark == "," else point, missing, "numbers"):
            return None
        digits = f"replace(translate({cell}, $grouping, ''), ',', '.')"
        values, whole, exact = self._fetch(
            f"coalesce(try_cast({digits} AS DOUBLE), 0)",
            f"coalesce(NOT regexp_matches({digits}, '[.eE]'), true)",
            f"coalesce(try_cast({digits} AS BIGINT), 0)",
            grouping=".' " if mark == "," else ",' ",
            **affixes,
        )
        if not np.isfinite(values).all():
            raise ValueError(
                f"column {self.name!r} has {self._cell(int(np.argmin(np.isfinite(values))))}, which is too large"
            )
        values = exact if whole.all() and np.abs(values).max() < 2**62 else values
        return Cells(
            self.name,
            values,
            missing,
            storage={"spelling": {"prefix": prefix, "suffix": suffix, "mark": mark or "."}},
        )

    def _moments(self, sample: list[str]) -> Cells | None:
        if 2 * sum(bool(re.fullmatch(_ISO + _OFFSET, text)) for text in sample) > len(sample):
            # The cast to TIMESTAMP would drop an offset, and TIMESTAMPTZ needs an extension.
            part = "coalesce(try_cast(regexp_extract(t, ':\\d\\d[\\d.]* ?([+-])(\\d\\d):?(\\d\\d)?$', {}) AS INTEGER), 0)".format
            offset = f"to_minutes((60 * {part(2)} + {part(3)}) * if(regexp_matches(t, '-\\d\\d:?(\\d\\d)?$'), -1, 1))"
            local = "if(regexp_full_match(t, $whole), try_cast(regexp_replace(regexp_extract(t, $iso), '([T ]\\d\\d:\\d\\d)$', '\\1:00') AS TIMESTAMP), NULL)"
            missing, values = self._fetch("t IS NULL", f"{local} - {offset}", whole=_ISO + _OFFSET, iso=_ISO)
            return self._timed(values, missing, "%Y-%m-%dT%H:%M:%SZ", {"zone": "UTC"})
        formats = self._formats(sample)
        if not formats:
            return None
        day_first, month_first = (
            [f for f in formats if not re.match(other, f)] for other in ("%m", r"%d\W%m")
        )
        orders = {"dmy": day_first, "mdy": month_first}
        tried = {
            order: self._fetch("t IS NULL", "try_strptime(t, $formats)", formats=orders[order] or formats)
            for order in (
                [self.reading.dates]
                if self.reading.dates
                else orders
                if day_first != month_first
                else ["dmy"]
            )
        }
        order = min(tried, key=lambda order: np.ma.count_masked(tried[order][1]))
        if (
            day_first
            and month_first
            and len(tried) == 2
            and np.ma.count_masked(tried["dmy"][1]) == np.ma.count_masked(tried["mdy"][1])
        ):
            differ = np.ma.filled(tried["dmy"][1] != tried["mdy"][1], False)
            if differ.any():
                raise self._doubt(
                    f"has {self._cell(int(np.argmax(differ)))}, which may have the day or the month first",
                    "pass --dates dmy or --dates mdy",
                    "convert it to dates first",
                )
        return self._timed(tried[order][1], tried[order][0], (orders[order] or formats)[0], {})

    def _formats(self, sample: list[str]) -> list[str]:
        """The date formats that read any of the sample, the most useful first."""
        days = [
            f"{day}{joint}{clock}"
            for day in _DAYS
            for joint in (" ", "T")[: 1 + (day == _DAYS[0])]
            for clock in _CLOCKS
        ]
        counts = {}
        for pattern in (*_DAYS, *days, *_CLOCKS):
            shape = (
                re.sub("%[dmHI]", r"\\d\\d?", re.escape(pattern))
                .replace("%Y", r"\d{4}")
                .replace("%f", r"\d+")
            )
            shape = (
                re.sub("%[yMS]", r"\\d\\d", shape)
                .replace("%b", "[a-z]{3}")
                .replace("%B", "[a-z]{4,9}")
                .replace("%p", "[ap]m")
            )
            counts[pattern] = sum(bool(re.fullmatch(shape, text, re.IGNORECASE)) for text in sample[:200])
        found = sorted(filter(counts.get, counts), key=lambda pattern: -counts[pattern])
        return [
            pattern
            for pattern in found
            if ("%m" in pattern.lower().replace("%m:", "").replace(":%m", "") or "%b" in pattern.lower())
            == (found[0] not in _CLOCKS)
        ]

    def _timed(self, values: Array, missing: Array, pattern: str, storage: dict[str, Any]) -> Cells | None:
        if not self._require_all(
            ~np.ma.getmaskarray(values), missing, "times" if pattern in _CLOCKS else "dates"
        ):
            return None
        values, storage = (
            np.ma.filled(values, np.datetime64(0, "us")).astype("M8[us]"),
            storage | {"spelling": {"format": pattern}},
        )
        days = values.astype("M8[D]")
        if pattern in _CLOCKS:
            return Cells(self.name, values - days, missing, storage=storage | {"clock": True})
        return Cells(
            self.name,
            days if pattern in _DAYS and (values == days).all() else values,
            missing,
            storage=storage,
        )


def read_spelled(cells: Cells, reading: Reading) -> Cells:
    """A column of labels as what they spell, if they spell anything."""
    if cells.labels is None or not could_be_typed(cells.labels):
        return cells
    connection = connect()
    connection.execute(
        "CREATE TABLE cells AS SELECT unnest($labels::VARCHAR[]) AS c0", {"labels": [*cells.labels, ""]}
    )
    typed = Text(connection, 0, cells.name, reading, np.where(cells.missing, -1, cells.values)).typed()
    return cells if typed is None else replace(typed, storage=typed.storage | cells.storage)


def spelled(cells: Cells) -> Cells:
    """Cells that were read from text, as text again."""
    spelling = cells.storage.get("spelling")
    if spelling is None or cells.labels is not None:
        return cells
    distinct, which = np.unique(cells.values, return_inverse=True)
    if "words" in spelling:
        labels = [spelling["words"][value] for value in distinct.tolist()]
    elif "format" in spelling:
        moments = (
            distinct + np.datetime64(0, "us") if distinct.dtype.kind == "m" else distinct.astype("M8[us]")
        )
        labels = [moment.strftime(spelling["format"]) for moment in moments.tolist()]
    else:
        labels = [
            f"{spelling['prefix']}{str(value).replace('.', spelling['mark'])}{spelling['suffix']}"
            for value in distinct.tolist()
        ]
    return Cells(
        cells.name,
        which,
        cells.missing,
        labels,
        {k: v for k, v in cells.storage.items() if k in ("dtype", "categories", "ordered")},
    )


def tidied(cells: Cells, gaps: Sequence[str]) -> Cells:
    """A file's labels, without stray spaces or differences of letter case, and with its gap words as gaps."""
    assert cells.labels is not None
    labels = [unicodedata.normalize("NFC", " ".join(label.split())) for label in cells.labels]
    # Among two-letter codes NA is Namibia or North America, and in so short a label case can carry meaning.
    codes = all(re.fullmatch("[A-Z]{2}|", label) for label in labels) and len(set(labels) - {"", "NA"}) > 2
    words = {word.strip().lower() for word in (*GAP_LABELS, *gaps) if not (codes and word == "na")}
    counts, usual = np.bincount(cells.values[~cells.missing], minlength=len(labels)), {}
    for code in np.argsort(-counts, kind="stable").tolist():
        label = labels[code]
        usual[code] = usual.setdefault(
            label.casefold() if len(label) > 2 or label.casefold() == "no" else label, code
        )
    merged = np.array([usual[code] for code in range(len(labels))] or [0])
    gap = np.array([label.lower() in words for label in labels] or [True])
    return replace(
        cells, values=merged[cells.values], missing=cells.missing | gap[cells.values], labels=labels
    )
