"""A column of text in DuckDB, which does the parsing.

Its columns are called c0, c1 and so on, so no name or cell is ever part of a query.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import duckdb

from kdesample._base.types import Array

GAP_LABELS = ("", "na", "n/a", "#n/a", "nan", "null", "<na>")
GAP_WORDS = (*GAP_LABELS, "none", "nil", "nat", "missing", "-", "--", "?", ".")  # among numbers or dates

_QUERY = """
SELECT {selected} FROM (
    SELECT place, if(strlen(s) <= $longest AND list_contains($gaps, lower(s)), NULL, s) AS t FROM (
        SELECT rowid AS place,
            trim(replace(replace(replace(c{index}, chr(160), ' '), chr(9), ' '), chr(8722), '-')) AS s
        FROM cells
    )
)"""


@dataclass(frozen=True)
class Reading:
    """What is known about the spelling, and how to point the user to a cell."""

    decimal: str | None = None
    dates: str | None = None  # "dmy" or "mdy"
    gaps: Sequence[str] = ()
    usual_decimal: str | None = "."  # for a column such as 1.234, which could be read either way
    place: Callable[[int], str] = "row {}".format
    for_command: bool = False  # whether advice should name the command's options
    settled: bool = False  # whether other columns have shown that the usual decimal mark is the one


def connect() -> Any:
    """A database in memory that downloads nothing and prints nothing."""
    off = dict[str, Any](
        autoinstall_known_extensions=False, autoload_known_extensions=False, temp_directory=""
    )
    return duckdb.connect(config=off).execute("SET enable_progress_bar = false")


@dataclass(frozen=True)
class Text:
    """One column of the table `cells`. If that holds distinct labels, `rows` gives each cell's label."""

    connection: Any
    index: int
    name: Any
    reading: Reading
    rows: Array | None = None

    @cached_property
    def _gaps(self) -> list[str]:
        return [word.strip().lower() for word in (*GAP_WORDS, *self.reading.gaps)]

    @cached_property
    def sample(self) -> list[str]:
        """Some cells that are not gaps, from all over the column."""
        return self._run(("t",), {}, " WHERE t IS NOT NULL ORDER BY hash(place) LIMIT 1000")[0].tolist()

    def untouched(self) -> Array:
        """The cells as the file has them."""
        (cells,) = self.connection.execute(f"SELECT c{self.index} FROM cells").fetchnumpy().values()
        return cells

    def fetch(self, *expressions: str, **parameters: Any) -> list[Array]:
        """For each row, expressions of its trimmed cell `t`, which is null for a gap."""
        return [
            found if self.rows is None else found[self.rows] for found in self._run(expressions, parameters)
        ]

    def _run(self, expressions: Sequence[str], parameters: dict[str, Any], ending: str = "") -> list[Array]:
        selected = ", ".join(f"{expression} AS e{i}" for i, expression in enumerate(expressions))
        parameters = parameters | {
            "gaps": self._gaps,
            "longest": max(len(word.encode()) for word in self._gaps),
        }
        query = _QUERY.format(selected=selected, index=self.index) + ending
        return list(self.connection.execute(query, parameters).fetchnumpy().values())

    def doubt(self, problem: str, rows: Array, for_command: str, for_library: str) -> ValueError:
        """An error about the first of the marked rows, whose cell takes the place of {} in `problem`."""
        row = int(np.argmax(rows))
        advice = for_command if self.reading.for_command else for_library
        cell = f"{self.fetch('t')[0][row]!r} at {self.reading.place(row)}"
        return ValueError(f"column {self.name!r} {problem.format(cell)}; {advice}")

    def all_read(self, read: Array, missing: Array, what: str) -> bool:
        """Whether every cell was read. A few stray words are an error, and do not make a column of text."""
        strays = ~read & ~missing
        share = strays.sum() / max((~missing).sum(), 1)
        if not 0 < share <= 0.5 or (share > 0.1 and len(set(self.fetch("t")[0][strays].tolist())) > 10):
            return not share
        raise self.doubt(
            f"holds {what}, but has {{}}",
            strays,
            "correct it, pass --na WORD if it marks a gap, or pass --kind COLUMN=categorical",
            "correct it, or name the column in kinds as 'categorical'",
        )
