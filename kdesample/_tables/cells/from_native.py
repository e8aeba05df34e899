"""Cells from NumPy, pandas and Polars."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy import narwhals as nw

from kdesample._base.types import Array, Data
from kdesample._frames import is_frame
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.pandas_types import plain_and_type
from kdesample._tables.cells.source import Categories, SourceType

_FEW_INTERVALS = 20


def read_cells(data: Data, only: Sequence[Any] | None = None) -> tuple[str, list[Cells]]:
    """The library that a table comes from, and its columns. Of a frame, `only` names the ones to read."""
    if not is_frame(data):
        columns = enumerate(_as_matrix(data).T)
        return "numpy", [from_numpy(j, column).with_source(dtype=column.dtype.str) for j, column in columns]
    frame = nw.from_native(data)
    library = frame.implementation.value
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("the table is a lazy frame; collect it first")
    if library not in ("pandas", "polars"):
        raise TypeError(f"the table must be a pandas or Polars frame, or an array, not one of {library}")
    names = frame.columns if only is None else [frame.columns[place_of(name, frame.columns)] for name in only]
    if library == "pandas":
        return library, [_from_pandas(data[name].rename(name)) for name in names]
    return library, [_from_series(frame[name], _polars_type(frame[name].dtype)) for name in names]


def place_of(name: Any, names: Sequence[Any]) -> int:
    if name not in names:
        raise ValueError(f"there is no column {name!r}; the columns are {', '.join(map(repr, names))}")
    return names.index(name)


def _as_matrix(data: Data) -> Array:
    if hasattr(data, "tocsr"):
        raise TypeError("the table is a sparse matrix; pass its toarray()")
    array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        array = np.asarray(data, object)  # a list may mix numbers with text
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: the table's numbers must be real")
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufmMOU":
        found = f"{array.dtype} of shape {array.shape}" if array.ndim else f"a {type(data).__name__}"
        raise ValueError(
            f"the table must be a pandas or Polars frame or an array (rows, columns), not {found}"
        )
    return array if array.ndim == 2 else array[:, None]


def from_numpy(name: Any, values: Array) -> Cells:
    """Masked cells are gaps."""
    if values.dtype.kind in "OU":
        return Cells.of_objects(name, values.tolist())
    masked = np.ma.getmaskarray(values)
    plain = np.where(masked, np.zeros(1, values.dtype), np.ma.getdata(values))
    return Cells(name, plain, masked | (plain != plain))


def _from_series(series: Any, source: SourceType) -> Cells:
    dtype = series.dtype
    missing = series.is_null().to_numpy().astype(bool)
    if dtype.is_nested() or dtype == nw.Binary or str(source.dtype).startswith("complex"):
        raise ValueError(
            f"column {series.name!r} holds {series.to_native().dtype}, which cannot be modelled; leave it out"
        )
    present = series.filter(~missing) if missing.any() else series
    if dtype == nw.Datetime and dtype.time_zone:
        source = replace(source, zone=dtype.time_zone)
        present = present.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    in_numpy = dtype.is_numeric() or dtype in (nw.Boolean, nw.Datetime, nw.Duration)
    if in_numpy and dtype not in (nw.Decimal, nw.Int128, nw.UInt128):
        found = from_numpy(series.name, present.to_numpy())
    else:
        found = Cells.of_objects(series.name, present.to_list())
    values = np.zeros(len(missing), found.values.dtype)
    values[~missing] = found.values
    missing[~missing] = found.missing
    source = replace(source, zone=source.zone or found.source.zone, clock=found.source.clock)
    return replace(found, values=values, missing=missing, source=source)


def _from_pandas(series: Any) -> Cells:
    if str(series.dtype).startswith("interval"):
        if series.nunique() > max(len(series) / 5, _FEW_INTERVALS):
            raise ValueError(
                f"column {series.name!r} holds intervals that seldom repeat; make a column of each end"
            )
        return _from_pandas(series.astype("category")).with_source(dtype="interval")
    plain, source = plain_and_type(series)
    if str(series.dtype) == "category":
        source = replace(source, categories=_categories(series.dtype))
    return _from_series(nw.from_native(plain, series_only=True), source)


def _categories(dtype: Any) -> Categories:
    index = dtype.categories
    if not hasattr(index, "closed"):
        levels = _from_pandas(index.to_series())
        return Categories(levels.labels or levels.values, bool(dtype.ordered))
    if getattr(index.left, "tz", None):
        raise ValueError("intervals of times with a zone cannot be modelled; give them labels")
    intervals = index.left.to_numpy(), index.right.to_numpy(), index.closed
    return Categories(list(map(str, index)), bool(dtype.ordered), intervals)


def _polars_type(dtype: Any) -> SourceType:
    name = type(dtype).__name__
    if name == "Enum":
        return SourceType(name, categories=Categories(list(dtype.categories), ordered=True))
    if name == "Decimal":
        return SourceType(name, (dtype.precision, dtype.scale))
    if name in ("Datetime", "Duration"):
        return SourceType(name, (dtype.time_unit,))
    return SourceType(name)
