"""Cells back to NumPy, pandas and Polars, in the types that they came in."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kdesample._base.types import Array, Data
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import Categories


def write_cells(library: str, columns: Sequence[Cells]) -> Data:
    """The inverse of `read_cells`."""
    if library == "numpy":
        return np.column_stack(list(map(_to_numpy, columns)))
    if library == "pandas":
        import pandas

        return pandas.DataFrame({cells.name: _to_pandas(cells) for cells in columns})
    import polars

    return polars.DataFrame(list(map(_to_polars, columns)))


def with_columns(library: str | None, frame: Any, columns: Mapping[Any, Cells]) -> Data:
    """A copy of a frame with some columns replaced. Its index and its other columns are left alone."""
    if library == "polars":
        return frame.with_columns(list(map(_to_polars, columns.values())))
    frame = frame.copy()
    for name, cells in columns.items():
        frame[name] = _to_pandas(cells).set_axis(frame.index)
    return frame


def _as_objects(cells: Cells) -> Array:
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
        objects = _as_objects(cells)
        return objects if cells.missing.any() else objects.astype(dtype.kind)
    if not cells.missing.any():
        return cells.values.astype(dtype)
    dtype = dtype if dtype.kind in "fmM" else np.dtype(float)
    return np.where(cells.missing, np.array(None, dtype), cells.values.astype(dtype))


def _to_pandas(cells: Cells) -> Any:
    import pandas

    dtype = cells.source.dtype or _pandas_dtype(cells)
    if cells.source.categories:
        return _to_categorical(cells, cells.source.categories)
    if cells.labels is not None or dtype.startswith(("object", "category", "date32", "time6", "decimal")):
        series = pandas.Series(_as_objects(cells), dtype=object)
    else:
        series = pandas.Series(cells.values)
        series = series.dt.tz_localize("UTC") if cells.source.zone else series
    return series.astype(dtype).mask(cells.missing)


def _pandas_dtype(cells: Cells) -> str:
    """One that has room for gaps."""
    if cells.labels is not None or cells.source.clock:
        return "object"
    moment = "datetime64[us, UTC]" if cells.source.zone else "datetime64[us]"
    nullable = {"i": "Int64", "u": "UInt64", "b": "boolean", "m": "timedelta64[us]", "M": moment}
    return nullable.get(cells.values.dtype.kind, cells.values.dtype.name)


def _to_categorical(cells: Cells, categories: Categories) -> Any:
    import pandas

    levels = categories.levels
    if cells.labels is None:
        levels = _as_objects(replace(cells, values=np.asarray(levels), missing=np.zeros(len(levels), bool)))
    dtype = pandas.CategoricalDtype(list(levels), categories.ordered)
    series = pandas.Series(_as_objects(cells), dtype=object).astype(dtype)
    if categories.intervals:
        return series.cat.rename_categories(pandas.IntervalIndex.from_arrays(*categories.intervals))
    return series


def _to_polars(cells: Cells) -> Any:
    import polars

    source = cells.source
    if cells.labels is not None or source.clock:
        series = polars.Series(cells.name, _as_objects(cells).tolist())
    else:
        series = polars.Series(cells.name, cells.values)
        series = series.scatter(np.flatnonzero(cells.missing), None) if cells.missing.any() else series
    if source.categories:
        series = series.cast(polars.Enum(list(source.categories.levels)))
    elif source.dtype and source.dtype != "Enum":
        dtype = getattr(polars, source.dtype, polars.Null)
        series = series.cast(dtype(*source.arguments) if source.arguments else dtype)
    if source.zone:
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(source.zone)
    return series
