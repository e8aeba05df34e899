"""`Synthesizer`: real tables in, new rows out."""

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._floor import Floor
from kdesample._kde import describe_weights
from kdesample._samplers.generate import METHODS
from kdesample._saving.fields import Fields
from kdesample._saving.saved import Saved
from kdesample._saving.tables import read_synthesizer, write_synthesizer, write_synthesizer_params
from kdesample._tables.cells.cells import Cells, joined
from kdesample._tables.cells.filling import filled_with
from kdesample._tables.cells.from_native import place_of
from kdesample._tables.cells.table import Table
from kdesample._tables.cells.to_native import with_columns, write_cells
from kdesample._tables.columns.kinds import KINDS, REPLACED
from kdesample._tables.columns.reading import ColumnOptions
from kdesample._tables.joint.completing import imputed, log_densities
from kdesample._tables.joint.describing import column_notes, node_weights
from kdesample._tables.joint.fitting import fit_table
from kdesample._tables.joint.model import TableModel
from kdesample._tables.joint.populating import Populator
from kdesample._tables.text.parsing import spelled_columns

MOST_COLUMNS = 200
_RULES_SHOWN = 20
_PIECE = 2_000_000  # cells that are drawn at a time


class Synthesizer(Saved):
    """New rows for a real table, with categories, whole numbers, dates and gaps.

    A core of columns is modelled together by Q-aggregated, cluster-shaped KDEs. Every other column follows
    from those before it, by a rule or by the rows in the same nodes of a tree. Held-out rows choose the core.
    Cells that identify someone are replaced, and rows that share one come back as new people's. None of this
    is differential privacy.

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
    rules : list of str, optional
        What every new row must keep, beside the rules that are found, such as `"net = gross - tax"` or
        `"start <= end"`. A rule holds column names, numbers, `+ - * / **`, brackets and one comparison.
    rng : seed
        For the fit, which is repeatable by default.

    Attributes
    ----------
    kinds_ : dict
        How each column was read.
    rules_ : list of str
        The rules that new rows keep, found and given.
    bandwidths_, weights_ : array (members,)
        The core's candidates and their weights. Without a core, the sizes of the nodes that the followers
        mix, and their mean weights.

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

    _kind = "Synthesizer"
    bandwidths_: Array
    weights_: Array
    _model: TableModel
    _library: str | None

    def __init__(
        self,
        *,
        kinds: Mapping[Any, str] | None = None,
        bounds: Mapping[Any, Any] | None = None,
        periodic: Mapping[Any, Any] | None = None,
        rules: Sequence[str] | None = None,
        rng: Seed = 0,
    ) -> None:
        self.kinds = kinds
        self.bounds = bounds
        self.periodic = periodic
        self.rules = rules
        self.rng = rng

    def fit(self, table: Data, y: Any = None) -> Self:
        """Fit to a pandas or Polars frame, or to an array. `y` is ignored."""
        table = Table.of(table)
        columns = table.columns
        if not columns or len(columns[0]) < 2:
            raise ValueError("the table needs at least 2 rows and 1 column")
        if len(columns) > MOST_COLUMNS:
            raise ValueError(f"the table has {len(columns):,} columns, over the limit of {MOST_COLUMNS}")
        kinds = self.kinds or {}
        bounds = self.bounds or {}
        periodic = self.periodic or {}
        for name in (*kinds, *bounds, *periodic):
            place_of(name, [cells.name for cells in columns])
        for name, kind in kinds.items():
            check.choice(kind, f"the kind of column {name!r}", KINDS)
        if table.library is not None:
            columns = spelled_columns(columns, kinds)
        options = ColumnOptions(kinds, bounds, periodic)
        rules = () if self.rules is None else self.rules
        self._model, fit = fit_table(columns, options, rules, np.random.default_rng(self.rng))
        self._library = table.library
        if fit is None:
            self.bandwidths_, self.weights_ = node_weights(self._model)
        else:
            self.bandwidths_ = np.resize(fit.dictionary.bandwidths, len(fit.weights))
            self.weights_ = fit.weights
        if hidden := [
            repr(name) for name, kind in self.kinds_.items() if kind in REPLACED and name not in kinds
        ]:
            print(f"kdesample: identifying cells become placeholders in {', '.join(hidden)}", file=sys.stderr)
        return self

    @property
    def kinds_(self) -> dict[Any, str]:
        """How each column was read."""
        return {column.name: column.kind for column in self._model.columns}

    @property
    def rules_(self) -> list[str]:
        """The rules that new rows keep."""
        return self._model.rules.describe()

    def summary(self) -> str:
        """How each column was read and what it follows from, the rules, and the core's bandwidths."""
        names = [str(name) for name in self.kinds_]
        width = max(map(len, names))
        lines = [
            f"{name:{width}}  {note}" for name, note in zip(names, column_notes(self._model), strict=True)
        ]
        rules = self.rules_
        lines += [f"rule: {rule}" for rule in rules[:_RULES_SHOWN]]
        if len(rules) > _RULES_SHOWN:
            lines.append(f"and {len(rules) - _RULES_SHOWN} more rules, which rules_ lists")
        if self._model.core:
            lines.append(describe_weights(self.bandwidths_, np.where(self.weights_ < 1e-3, 0, self.weights_)))
        return "\n".join(lines)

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
            As for `KDE.sample`. The sampler moves the core's numeric columns, and the others follow.
        """
        size = check.sample_size(n, 3 * len(self._model.columns))
        batches = [
            batch.columns for batch in self.batches(size, given=given, method=method, eps=eps, rng=rng)
        ]
        return Table([joined(parts) for parts in zip(*batches, strict=True)], self._library).to_native()

    def batches(
        self,
        n: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        method: str = "direct",
        eps: Eps = "auto",
        rng: Seed = None,
    ) -> Iterator[Table]:
        """The rows of `sample`, a batch at a time, for more than would fit in memory.

        Each batch's `to_native()` is the kind of table that was fitted. There is always at least one.
        """
        n = check.count(n, "n")
        check.choice(method, "method", METHODS)
        columns = self._model.columns
        fixed = {}
        for name, value in (given or {}).items():
            if np.ndim(value):
                raise ValueError(f"given takes one value for column {name!r}, not {value!r}")
            j = place_of(name, list(self.kinds_))
            fixed[j] = columns[j].parsed(Cells.of_objects(name, [value]))
        Floor.of(eps)  # a wrong one is refused even where no score is needed
        populator = Populator(self._model, fixed, np.random.default_rng(rng))
        pieces = in_pieces(n, len(columns), method)
        return (Table(populator.cells(size, start, method, eps), self._library) for start, size in pieces)

    def _matched(self, data: Data) -> tuple[Table, list[Cells]]:
        """The table of the model's columns, and those with their text parsed."""
        table = Table.of(data, only=list(self.kinds_))
        if len(table.columns) != (width := len(self.kinds_)):
            hint = "; is it transposed?" if len(table) == width else ""
            raise ValueError(f"the table has shape {np.shape(data)}, but the model needs (m, {width}){hint}")
        pairs = zip(self._model.columns, table.columns, strict=True)
        return table, [column.parsed(cells) for column, cells in pairs]

    def logpdf(self, table: Data) -> Array:
        """Each row's log-density (m,), with placeholder columns ignored.

        A gap counts as a gap in a column that had some, and is otherwise summed out. An integer, a date or a
        popular value contributes its probability, and a rounded number its probability over the rounding
        step. A row that breaks a rule gets a tiny density.
        """
        return log_densities(self._model, self._matched(table)[1])

    def score(self, table: Data, y: Any = None) -> float:
        """The total log-likelihood, as in scikit-learn."""
        return float(self.logpdf(table).sum())

    def impute(self, table: Data, *, rng: Seed = None) -> Data:
        """A copy of the table with each gap filled by a draw given the rest of its row.

        Gaps stay where a rule requires them, and in the columns that are replaced by placeholders. Call it
        again for multiple imputation.
        """
        matched, read = self._matched(table)
        found = matched.columns
        columns = self._model.columns
        drawn = imputed(self._model, read, np.random.default_rng(rng))
        filled = {
            found[j].name: filled_with(found[j], read[j], drawn[j])
            for j, column in enumerate(columns)
            if not column.replaced and (read[j].missing & ~drawn[j].missing).any()
        }
        if matched.library == "numpy":  # an array has one type, which the filled columns must take too
            return write_cells(
                "numpy", [filled.get(c.name, c).with_source(dtype=c.source.dtype) for c in found]
            )
        return with_columns(matched.library, table, filled)

    def _write_params(self) -> dict[str, Any]:
        return write_synthesizer_params(self.get_params())

    def _write_fit(self) -> dict[str, Any]:
        return write_synthesizer(self)

    def _read_fit(self, fields: Fields) -> None:
        read_synthesizer(self, fields)


def in_pieces(n: int, columns: int, method: str) -> Iterator[tuple[int, int]]:
    """The starts and sizes of the pieces of n rows, under a progress bar. Sobol points cannot be split."""
    size = {"direct": _PIECE // columns, "sobol": max(n, 1)}.get(method, 2**14)
    with progress(n, "sampling") if n > size else contextlib.nullcontext(lambda done: None) as tick:
        for start in range(0, max(n, 1), size):
            yield start, min(size, n - start)
            tick(size)
