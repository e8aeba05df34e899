"""`Synthesizer`: real tables in, new rows out."""

import contextlib
import numbers
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from kdesample import _checks as check
from kdesample._estimator import Estimator
from kdesample._kde import describe_weights
from kdesample._progress import progress
from kdesample._samplers.generate import METHODS
from kdesample._storage import File, write_model
from kdesample._tables.cells import Cells, joined
from kdesample._tables.columns import Column, Levels, Numbers
from kdesample._tables.fitting import fit_table
from kdesample._tables.kinds import KINDS, REPLACED
from kdesample._tables.libraries import (
    default_library,
    place_of,
    read_cells,
    untyped,
    with_columns,
    write_cells,
)
from kdesample._tables.model import TableModel, tupled
from kdesample._tables.spelling import read_spelled, spelled
from kdesample._tables.text import Reading
from kdesample._types import Array, Data, Eps, Seed

MOST_COLUMNS = 200
_BY_COLUMN = ("kinds", "bounds", "periodic")  # the options that are dicts
_PIECE = 2_000_000  # cells that are drawn at a time


class Synthesizer(Estimator):
    """New rows for a real table, with categories, whole numbers, dates and gaps.

    Each numeric column is mapped to normal scores, and the scores and categories are modelled together by
    Q-aggregated, cluster-shaped KDEs. Names, ids and free text are replaced by placeholders. None of this is
    differential privacy.

    Parameters
    ----------
    kinds : dict, optional
        `{column: kind}` where the inferred kind is not the one that you want: "continuous", "integer",
        "categorical" or "placeholder".
    bounds : dict, optional
        `{column: (lower, upper)}`, with None for an end that you leave alone. A column that is never
        negative stays so, unless its lower bound says otherwise.
    periodic : dict, optional
        `{column: (start, end)}` for an angle or an hour, such as `(0, 360)`.
    rng : seed
        For the fit, which is repeatable by default.

    Attributes
    ----------
    kinds_ : dict
        How each column was read.
    bandwidths_, weights_ : array (members,)
        The candidates and their weights in the model.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> table = np.c_[rng.poisson(3, 200), rng.exponential(size=200)]
    >>> model = Synthesizer().fit(table)
    >>> model.kinds_
    {0: 'integer', 1: 'continuous'}
    >>> model.sample(3, given={0: 2}, rng=0)[:, 0]
    array([2., 2., 2.])
    """

    bandwidths_: Array
    weights_: Array
    _model: TableModel
    _library: str

    def __init__(
        self,
        *,
        kinds: Mapping[Any, str] | None = None,
        bounds: Mapping[Any, Any] | None = None,
        periodic: Mapping[Any, Any] | None = None,
        rng: Seed = 0,
    ) -> None:
        self.kinds, self.bounds, self.periodic, self.rng = kinds, bounds, periodic, rng

    def fit(self, table: Data, y: Any = None) -> Self:
        """Fit to a pandas or Polars frame, or to an array. `y` is ignored."""
        library, columns = read_cells(table)
        if not columns or len(columns[0]) < 2:
            raise ValueError("the table needs at least 2 rows and 1 column")
        if len(columns) > MOST_COLUMNS:
            raise ValueError(f"the table has {len(columns):,} columns, over the limit of {MOST_COLUMNS}")
        kinds, bounds, periodic = self.kinds or {}, self.bounds or {}, self.periodic or {}
        for name in (*kinds, *bounds, *periodic):
            place_of(name, [cells.name for cells in columns])
        for name, kind in kinds.items():
            check.choice(kind, f"the kind of column {name!r}", KINDS)
        if library != "cells":  # a file's cells have been read already
            columns = [_understood(cells, kinds.get(cells.name)) for cells in columns]
        self._model, fit = fit_table(columns, kinds, bounds, periodic, np.random.default_rng(self.rng))
        self._library, self.weights_ = library, fit.weights
        self.bandwidths_ = np.resize(fit.dictionary.bandwidths, len(fit.weights))
        if hidden := [
            repr(name) for name, kind in self.kinds_.items() if kind in REPLACED and name not in kinds
        ]:
            print(f"kdesample: identifying cells become placeholders in {', '.join(hidden)}", file=sys.stderr)
        return self

    @property
    def kinds_(self) -> dict[Any, str]:
        """How each column was read."""
        return {column.name: column.kind for column in self._model.columns}

    def summary(self) -> str:
        """A line for each column, saying how it was read, and one for the bandwidths that have weight."""
        columns = self._model.columns
        notes = [_describe(column) + ", with gaps" * column.gaps for column in columns]
        for link in self._model.links:
            if isinstance(columns[link.target], Levels):
                notes[link.target] += f", follows from {columns[link.source].name}"
        width = max(len(str(column.name)) for column in columns)
        lines = [f"{column.name!s:{width}}  {note}" for column, note in zip(columns, notes, strict=True)]
        weights = np.where(self.weights_ < 1e-3, 0, self.weights_)
        return "\n".join([*lines, describe_weights(self.bandwidths_, weights)])

    def __repr__(self) -> str:
        return f"{self._call()}\n{self.summary()}" if self.__sklearn_is_fitted__() else self._call()

    def sample(
        self,
        n: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        method: str = "direct",
        eps: Eps = "auto",
        rng: Seed = None,
    ) -> Data:
        """Draw new rows, as the kind of table that was fitted.

        Parameters
        ----------
        given : dict, optional
            `{column: value}` for the rows to have. The other columns are drawn given those. None is a gap.
        method, eps
            As for `KDE.sample`. The sampler moves the numeric columns, and the categories follow.
        """
        size = check.sample_size(n, 3 * len(self._model.columns))
        pieces = list(self._pieces(size, given, method, eps, rng))
        columns = [joined(parts) for parts in zip(*pieces, strict=True)]
        if self._library == "cells":
            return write_cells(default_library(), list(map(untyped, columns)))
        return write_cells(self._library, list(map(spelled, columns)))

    def _pieces(
        self, n: int, given: Mapping[Any, Any] | None, method: str, eps: Eps, rng: Seed
    ) -> Iterator[list[Cells]]:
        """At least one piece, of bounded size."""
        check.choice(method, "method", METHODS)
        columns, fixed = self._model.columns, {}
        for name, value in (given or {}).items():
            if np.ndim(value):
                raise ValueError(f"given takes one value for column {name!r}, not {value!r}")
            j = place_of(name, list(self.kinds_))
            fixed[j] = _conformed(Cells.of_objects(name, [value]), columns[j])
        sizes = in_pieces(n, len(columns), method)
        return self._model.pieces(sizes, fixed, method, eps, np.random.default_rng(rng))

    def _matched(self, table: Data) -> tuple[str, list[Cells]]:
        """A table's library, and its cells for each of the model's columns."""
        library, found = read_cells(table, only=list(self.kinds_))
        if len(found) != (width := len(self.kinds_)):
            hint = "; is it transposed?" if len(np.asarray(table)) == width else ""
            raise ValueError(f"the table has shape {np.shape(table)}, but the model needs (m, {width}){hint}")
        return library, found

    def logpdf(self, table: Data) -> Array:
        """Each row's log-density (m,), with gaps summed out and placeholder columns ignored.

        It is exact for continuous columns and categories. An integer, a date or a popular value contributes
        its probability, and a rounded number its probability over the rounding step; those are approximate.
        """
        return self._model.logpdf(list(map(_conformed, self._matched(table)[1], self._model.columns)))

    def score(self, table: Data, y: Any = None) -> float:
        """The total log-likelihood, as in scikit-learn."""
        return float(self.logpdf(table).sum())

    def impute(self, table: Data, *, rng: Seed = None) -> Data:
        """A copy of the table with each gap filled by a draw given the rest of its row.

        Gaps stay in the columns that are replaced by placeholders. Call it again for multiple imputation.
        """
        (library, found), columns = self._matched(table), self._model.columns
        read = list(map(_conformed, found, columns))
        drawn = self._model.impute(read, np.random.default_rng(rng))
        filled = {
            found[j].name: _filled(found[j], read[j], drawn[j])
            for j, column in enumerate(columns)
            if read[j].missing.any() and column.kind not in REPLACED and not drawn[j].missing.all()
        }
        if library == "numpy":  # an array has one type, which the filled columns must take too
            return write_cells(
                library, [filled.get(c.name, c).stored(dtype=c.storage["dtype"]) for c in found]
            )
        return with_columns(library, table, filled)

    def save(self, path: File) -> None:
        """Write the model to an .npz file that `load` reads. Training rows can be recovered from it."""
        params: dict[str, Any] = {name: _to_pairs(getattr(self, name)) for name in _BY_COLUMN}
        params["rng"] = self.rng if isinstance(self.rng, int | np.integer) else None
        fitted = {"library": self._library, "bandwidths": self.bandwidths_, "weights": self.weights_}
        write_model(path, "Synthesizer", {"params": params, "model": self._model.state(), **fitted})

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> "Synthesizer":
        params = state["params"]
        model = cls(**{name: _from_pairs(params[name]) for name in _BY_COLUMN}, rng=params["rng"])
        model._model, model._library = TableModel.restore(state["model"]), state["library"]
        model.bandwidths_, model.weights_ = state["bandwidths"], state["weights"]
        return model


def in_pieces(n: int, columns: int, method: str) -> Iterator[int]:
    """The sizes of the pieces to draw n rows in, under a progress bar. Sobol points cannot be split."""
    size = {"direct": _PIECE // columns, "sobol": max(n, 1)}.get(method, 2**14)
    with progress(n, "sampling") if n > size else contextlib.nullcontext(lambda done: None) as tick:
        for start in range(0, max(n, 1), size):
            yield min(size, n - start)
            tick(size)


def _to_pairs(option: Mapping[Any, Any] | None) -> list[Any] | None:
    """An option as JSON can hold it, whose keys are only text and which has no dates."""

    def plain(ends: Any) -> list[Any]:
        return [end if isinstance(end, numbers.Real | None) else str(end) for end in ends]

    if option is None:
        return None
    return [[name, value if isinstance(value, str) else plain(value)] for name, value in option.items()]


def _from_pairs(pairs: list[Any] | None) -> dict[Any, Any] | None:
    return None if pairs is None else {tupled(name): tupled(value) for name, value in pairs}


def _understood(cells: Cells, kind: str | None) -> Cells:
    """Text as the numbers or dates that it spells, unless its type or its kind says that it is labels."""
    listed = cells.storage["dtype"].lower() in ("category", "categorical", "enum")
    return cells if listed or kind in ("categorical", "placeholder") else read_spelled(cells, Reading())


def _conformed(cells: Cells, column: Column) -> Cells:
    """Text cells as the numbers or dates that the column holds, if it does."""
    if column.kind == "placeholder" or (isinstance(column, Levels) and column.labels is not None):
        return cells
    spelling = column.storage.get("spelling", {})
    order = re.match(r"%([dm])\W%[dm]", spelling.get("format", ""))
    return read_spelled(cells, Reading(spelling.get("mark"), order and {"d": "dmy", "m": "mdy"}[order[1]]))


def _filled(found: Cells, read: Cells, drawn: Cells) -> Cells:
    """A column with drawn cells in its gaps, and in its own type if that can hold them."""
    if found.labels is not None:
        drawn = spelled(drawn)
    if read.missing.all():
        return untyped(replace(drawn, name=found.name))
    if (found.labels is None) != (drawn.labels is None):
        return Cells.of_objects(found.name, np.where(read.missing, drawn.objects(), read.objects()).tolist())
    filled = joined([found, drawn]).take(np.arange(len(found)) + len(found) * read.missing)
    if "categories" in found.storage:
        levels = found.storage["categories"]
        fits = set(filled.objects()) <= set(levels) if found.labels else np.isin(filled.values, levels).all()
    else:
        fits = (
            found.values.dtype.kind == "f"
            or (filled.values.astype(found.values.dtype) == filled.values).all()
        )
        filled = replace(filled, values=filled.values.astype(found.values.dtype)) if fits else filled
    return filled if fits else untyped(filled)


def _describe(column: Column) -> str:
    if column.kind == "placeholder":
        return "names, ids or free text: replaced by placeholders"
    if column.kind == "pseudonym":
        return f"names or ids: replaced by {column.n_codes - column.gaps} placeholders"
    if not isinstance(column, Numbers):
        return column.kind + f", {column.n_codes - column.gaps} levels" * (column.kind == "categorical")
    words = column.kind
    if column.decimals:
        words += f" to {column.step / 10**column.decimals:g}"
    elif column.kind == "integer" and column.step > 1:
        words += f", in steps of {column.step}"
    return (
        words
        + ", monthly" * column.monthly
        + (", periodic" if column.period else ", bounded" * column.declared)
    )
