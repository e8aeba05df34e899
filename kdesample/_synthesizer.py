"""`Synthesizer`: real tables in, new rows out."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._floor import Floor
from kdesample._frames import is_frame
from kdesample._kde import describe_weights
from kdesample._samplers.generate import METHODS
from kdesample._saving.fields import Fields
from kdesample._saving.saved import Saved
from kdesample._saving.tables import read_synthesizer, write_synthesizer, write_synthesizer_params
from kdesample._tables.cells.cells import Cells, joined
from kdesample._tables.cells.classes import Classes, extended
from kdesample._tables.cells.filling import filled_with
from kdesample._tables.cells.from_native import place_of
from kdesample._tables.cells.table import Table
from kdesample._tables.cells.to_native import keep_objects, with_columns, write_cells
from kdesample._tables.columns.kinds import KINDS, MOST_COLUMNS, REPLACED
from kdesample._tables.columns.reading import ColumnOptions
from kdesample._tables.drawing.completing import imputed, log_densities
from kdesample._tables.drawing.conditions import for_all_rows, for_each_row
from kdesample._tables.drawing.finishing import Drawn
from kdesample._tables.drawing.sampling import Draw, Piece, sample_cells
from kdesample._tables.fitting.table import fit_table
from kdesample._tables.joint.core import LOG_AGAINST_RULE
from kdesample._tables.joint.describing import column_notes, node_weights
from kdesample._tables.joint.model import TableModel
from kdesample._tables.text.parsing import spelled_columns

_RULES_SHOWN = 20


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
        "date", "categorical" or "placeholder".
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

    def fit(self, table: Data, y: Any = None, sample_weight: Data = None) -> Self:
        """Fit to a pandas or Polars frame, or to an array. `y` is ignored.

        `sample_weight` is a survey's weight for each row, or its count. New rows follow the weighted law.
        """
        table = Table.of(table)
        columns = table.columns
        if not columns:  # in the words that scikit-learn's checks require
            raise ValueError("the table has 0 feature(s) (shape=(0, 0)) while a minimum of 1 is required.")
        if len(table) < 2:
            raise ValueError(f"the table needs at least 2 rows, and has {len(table)} sample(s)")
        check.at_most(len(columns), MOST_COLUMNS, "the table", "columns")
        kinds = self.kinds or {}
        bounds = self.bounds or {}
        periodic = self.periodic or {}
        for name in (*kinds, *bounds, *periodic):
            place_of(name, [cells.name for cells in columns])
        for name, kind in kinds.items():
            check.choice(kind, f"the kind of column {name!r}", KINDS)
        options = ColumnOptions(kinds, bounds, periodic)
        columns = spelled_columns(table, lambda name: kinds.get(name) or options.kind(name))
        rules = () if self.rules is None else self.rules
        self._model, fit = fit_table(columns, sample_weight, options, rules, np.random.default_rng(self.rng))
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

    def fit_resample(self, X: Data, y: Data) -> tuple[Data, Data]:
        """Fit to the rows and their classes, and add new rows until every class is as large as the largest.

        As with imbalanced-learn's samplers, the real rows come first, and types are kept.
        """
        table = Table.of(X)
        classes = Classes.of(y, table)
        kinds = {**(self.kinds or {}), classes.cells.name: "categorical"}
        joint = type(self)(**self.get_params()).set_params(kinds=kinds)
        joint.fit(classes.beside(table))
        vars(self).update(vars(joint) | self.get_params())
        rng = np.random.default_rng(self.rng)
        new = [
            batch.columns[:-1]
            for label, size in classes.lacking()
            for batch in self.batches(size, given={classes.cells.name: label}, rng=rng)
        ]
        return keep_objects(extended(table, new), X), classes.extended(y)

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return len(self._model.columns)

    @property
    def feature_names_in_(self) -> Array:
        """The columns' names, after a fit to a frame."""
        if self._library == "numpy":
            raise AttributeError("the model was fitted without column names")
        return np.fromiter(self.kinds_, object)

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
        n: int | None = None,
        *,
        given: Any = None,
        method: str = "direct",
        eps: Eps = "auto",
        rng: Seed = None,
    ) -> Data:
        """Draw new rows, as the kind of table that was fitted.

        Parameters
        ----------
        n : int, default 1
            With a frame as `given`, its number of rows.
        given : dict or frame, optional
            `{column: wanted}`, where that is a value, None for a gap, a `slice(low, high)` that includes both
            ends, or a list of any of those. Or a frame of some columns, which gets one new row for each of
            its own. The other columns are drawn given those.
        method, eps
            As for `KDE.sample`. The sampler moves the core's numeric columns, and the others follow.
        """
        return self._sample(n, given, method, eps, rng, self._draw_here)

    def batches(
        self,
        n: int | None = None,
        *,
        given: Any = None,
        method: str = "direct",
        eps: Eps = "auto",
        rng: Seed = None,
    ) -> Iterator[Table]:
        """The rows of `sample`, a batch at a time, for more than would fit in memory.

        Each batch's `to_native()` is the kind of table that was fitted. There is always at least one.
        """
        return self._batches(n, given, method, eps, rng, self._draw_here)

    def _draw_here(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Drawn]]:
        return ((piece, piece.draw(self._model)) for piece in pieces)

    def _sample(self, n: int | None, given: Any, method: str, eps: Eps, rng: Seed, draw: Draw) -> Data:
        self._require_room(n or 0)
        batches = [batch.columns for batch in self._batches(n, given, method, eps, rng, draw)]
        return Table([joined(parts) for parts in zip(*batches, strict=True)], self._library).to_native()

    def _require_room(self, n: int) -> None:
        """For so many rows in memory at once."""
        check.sample_size(n, 3 * len(self._model.columns))

    def _batches(
        self, n: int | None, given: Any, method: str, eps: Eps, rng: Seed, draw: Draw
    ) -> Iterator[Table]:
        check.choice(method, "method", METHODS)
        Floor.of(eps)  # a wrong one is refused even where no score is needed
        if is_frame(given) or isinstance(given, Table):
            table = Table.of(given)
            if n not in (None, len(table)):
                raise ValueError(f"n is {n!r}, but given has {len(table):,} rows; leave n out")
            if method != "direct":
                raise ValueError(
                    f"a frame as given is drawn directly, so it cannot go with method={method!r}"
                )
            n = len(table)
            condition = for_each_row(self._model, table.columns)
        elif given is None or hasattr(given, "items"):
            n = check.count(1 if n is None else n, "n")
            condition = for_all_rows(self._model, {} if given is None else given)
        else:
            raise TypeError(f"given must be a dict or a frame, not {type(given).__name__}")
        if method == "sobol":  # which is drawn in one piece
            self._require_room(n)
        pieces = sample_cells(self._model, condition, n, method, eps, np.random.default_rng(rng), draw)
        return (Table(columns, self._library) for columns in pieces)

    def _matched(self, data: Data) -> tuple[Table, list[Cells]]:
        """The table of the model's columns, and those with their text parsed."""
        table = Table.of(data, only=list(self.kinds_))
        width = len(self._model.columns)
        if len(table.columns) != width:  # in the words that scikit-learn's checks require
            hint = "; is it transposed?" if len(table) == width else ""
            raise ValueError(
                f"X has {len(table.columns)} features, but Synthesizer is expecting {width} features "
                f"as input{hint}"
            )
        pairs = zip(self._model.columns, table.columns, strict=True)
        return table, [column.parsed(cells) for column, cells in pairs]

    def logpdf(self, table: Data) -> Array:
        """Each row's log-density (m,), with placeholder columns ignored.

        A gap counts as a gap in a column that had some, and is otherwise summed out. An integer, a date or a
        popular value contributes its probability, and a rounded number its probability over the rounding
        step. A row that breaks a rule gets a tiny density.
        """
        total, impossible = log_densities(self._model, self._matched(table)[1])
        return np.where(impossible, -np.inf, total)

    def score_samples(self, X: Data) -> Array:
        """`logpdf`, but an impossible row only gets a tiny density, so that a fold with one can be ranked."""
        total, impossible = log_densities(self._model, self._matched(X)[1])
        return total + LOG_AGAINST_RULE * impossible

    def score(self, table: Data, y: Any = None, sample_weight: Data = None) -> float:
        """The total of `score_samples`, as in scikit-learn."""
        return check.weighted_total(self.score_samples(table), sample_weight)

    def impute(self, table: Data, *, columns: Any = None, rng: Seed = None) -> Data:
        """A copy of the table with each gap filled by a draw given the rest of its row.

        `columns` names those to fill, and is all of them by default. Gaps stay where a rule requires them,
        and in the columns that are replaced by placeholders. Call it again for multiple imputation.
        """
        matched, read = self._matched(table)
        found = matched.columns
        fillings = self._fillings(read, columns, rng)
        filled = {
            old.name: filled_with(old, parsed, fillings[old.name])
            for old, parsed in zip(found, read, strict=True)
            if old.name in fillings
        }
        if matched.library == "numpy":  # an array has one type, which the filled columns must take too
            typed = [filled.get(c.name, c).with_source(dtype=c.source.dtype) for c in found]
            return keep_objects(write_cells("numpy", typed), table)
        if matched.library is None:
            return Table([filled.get(cells.name, cells) for cells in found])
        return keep_objects(with_columns(matched.library, table, filled), table)

    def _fillings(self, read: Sequence[Cells], columns: Any, rng: Seed) -> dict[Any, Cells]:
        """By name, for each column that gets any: draws in its gaps, and gaps in its other cells."""
        own = self._model.columns
        wanted = [j for j, column in enumerate(own) if not column.replaced]
        if columns is not None:
            names = list(self.kinds_)
            wanted = [place_of(name, names) for name in ([columns] if np.isscalar(columns) else columns)]
            if hidden := [own[j].name for j in wanted if own[j].replaced]:
                raise ValueError(f"column {hidden[0]!r} is replaced by placeholders, so it cannot be filled")
        drawn = imputed(self._model, read, wanted, np.random.default_rng(rng))
        new = {read[j].name: replace(drawn[j], missing=drawn[j].missing | ~read[j].missing) for j in wanted}
        return {name: cells for name, cells in new.items() if not cells.missing.all()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _write_params(self) -> dict[str, Any]:
        return write_synthesizer_params(self.get_params())

    def _write_fit(self) -> dict[str, Any]:
        return write_synthesizer(self)

    def _read_fit(self, fields: Fields) -> None:
        read_synthesizer(self, fields)
