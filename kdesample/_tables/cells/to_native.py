"""Cells back to NumPy, pandas and Polars, in the types that they came in."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy import pandas
lazy import polars

from kdesample._base.types import Array, Data
from kdesample._tables.cells.cells import Cells, is_gap
from kdesample._tables.cells.pandas_types import with_type


def write_cells(library: str, columns: Sequence[Cells]) -> Data:
    """The inverse of `read_cells`."""
    if library == "numpy":
        return np.column_stack(list(map(_to_numpy, columns)))
    if library == "pandas":
        return pandas.DataFrame({cells.name: _to_pandas(cells) for cells in columns})
    return polars.DataFrame(list(map(_to_polars, columns)))


def with_columns(library: str | None, frame: Any, columns: Mapping[Any, Cells]) -> Data:
    """A copy of a frame with some columns replaced. Its index and its other columns are left alone."""
    if library == "polars":
        return frame.with_columns(list(map(_to_polars, columns.values())))
    frame = frame.copy()
    for name, cells in columns.items():
        frame[name] = _to_pandas(cells).set_axis(frame.index)
    return frame


def keep_objects(new: Data, old: Data) -> Data:
    """Undo the reading of mixed objects as text, in a new table whose first rows are the old one's."""
    if isinstance(old, np.ndarray | list) and new.dtype == object:
        columns = np.asarray(old, object).reshape(len(old), -1).T
        return np.column_stack(list(map(_own_objects, new.T, columns, strict=True)))
    if hasattr(old, "iloc"):
        for j in np.flatnonzero(new.dtypes == "object"):
            new.iloc[:, j] = _own_objects(new.iloc[:, j].to_numpy(), old.iloc[:, j].to_numpy(object))
    return new


def _own_objects(new: Array, old: Array) -> Array:
    originals = {str(cell): cell for cell in old if not isinstance(cell, str) and not is_gap(cell)}
    if not originals:
        return new
    objects = np.fromiter((originals.get(x, x) if isinstance(x, str) else x for x in new), object, len(new))
    for row, cell in enumerate(old):
        is_unchanged = isinstance(new[row], str) and not is_gap(cell) and new[row] == str(cell)
        if is_unchanged:  # 7 and "7" may both occur
            objects[row] = cell
    return objects


def as_objects(cells: Cells) -> Array:
    """With times of day as those, moments in UTC, and a short float as the decimal that it stands for."""
    if cells.values.dtype in (np.float32, np.float16):
        cells = replace(cells, values=cells.values.astype(str).astype(float))
    objects = cells.objects()
    present = ~cells.missing
    if cells.source.clock:
        objects[present] = [(datetime.datetime.min + span).time() for span in objects[present]]
    elif cells.source.zone and cells.labels is None:
        objects[present] = [moment.replace(tzinfo=datetime.UTC) for moment in objects[present]]
    return objects


def _to_numpy(cells: Cells) -> Array:
    dtype = np.dtype(cells.source.dtype or object)
    if dtype.kind in "OU":
        objects = as_objects(cells)
        return objects if cells.missing.any() else objects.astype(dtype.kind)
    if not cells.missing.any():
        return cells.values.astype(dtype)
    if dtype.kind not in "fmM":  # which have a value for a gap
        dtype = np.dtype(float)
    return np.where(cells.missing, np.array(None, dtype), cells.values.astype(dtype))


def _to_pandas(cells: Cells) -> Any:
    source = cells.source
    if source.is_category:
        return _to_categorical(cells)
    name = source.dtype or _pandas_dtype(cells)
    if cells.labels is not None or source.clock or name.startswith(("object", "date32", "decimal")):
        series = pandas.Series(as_objects(cells), dtype=object)
    elif cells.values.dtype.kind in "iub" and cells.missing.any():  # which NumPy's types have no room for
        series = pandas.Series(cells.values).convert_dtypes().mask(cells.missing)
        if name.startswith(("int", "uint")) and "[" not in name:
            name = "float64"
    else:
        series = pandas.Series(cells.values).mask(cells.missing)
        if source.zone:
            series = series.dt.tz_localize("UTC")
    return with_type(series, replace(source, dtype=name))


def _pandas_dtype(cells: Cells) -> str:
    """One that has room for gaps."""
    if cells.labels is not None or cells.source.clock:
        return "object"
    moment = "datetime64[us, UTC]" if cells.source.zone else "datetime64[us]"
    nullable = {"i": "Int64", "u": "UInt64", "b": "boolean", "m": "timedelta64[us]", "M": moment}
    return nullable.get(cells.values.dtype.kind, cells.values.dtype.name)


def _to_categorical(cells: Cells) -> Any:
    """The first of a category's arguments is the type of its levels."""
    source = cells.source
    categories = source.categories
    inner, *arguments = source.arguments or ("object",)
    if cells.labels is not None and inner != "Arrow" and not inner.startswith("str"):
        inner = "object"
    plain = replace(source, dtype=inner, arguments=tuple(arguments), categories=None)
    present = replace(cells.take(np.flatnonzero(~cells.missing)), source=plain)
    levels = None
    if categories is not None:
        listed = categories.levels
        no_gaps = np.zeros(len(listed), bool)
        if cells.labels is None:
            levels = _to_pandas(Cells(None, np.asarray(listed), no_gaps, None, plain))
        else:
            levels = _to_pandas(Cells(None, np.arange(len(listed)), no_gaps, list(listed), plain))
    dtype = pandas.CategoricalDtype(levels, bool(categories and categories.ordered))
    series = _to_pandas(present).astype(dtype).set_axis(np.flatnonzero(~cells.missing))
    series = series.reindex(pandas.RangeIndex(len(cells)))
    if categories and categories.intervals:
        series = series.cat.rename_categories(pandas.IntervalIndex.from_arrays(*categories.intervals))
    return series.astype("interval") if source.dtype == "interval" else series


def _to_polars(cells: Cells) -> Any:
    source = cells.source
    if source.dtype == "Object":
        return polars.Series(cells.name, as_objects(cells).tolist(), polars.Object)
    if cells.labels is not None or source.clock:
        series = polars.Series(cells.name, as_objects(cells).tolist())
    else:
        series = polars.Series(cells.name, cells.values)
        if cells.missing.any():
            series = series.scatter(np.flatnonzero(cells.missing), None)
    if source.categories:
        series = series.cast(polars.Enum(list(source.categories.levels)))
    elif source.dtype and source.dtype != "Enum":
        dtype = getattr(polars, source.dtype, polars.Null)
        series = series.cast(dtype(*source.arguments) if source.arguments else dtype)
    if source.zone:
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(source.zone)
    return series
