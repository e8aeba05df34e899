"""Cells from NumPy, pandas and Polars, and back again in the same types."""

import datetime
import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kdesample._frames import is_frame
from kdesample._tables.cells import Cells
from kdesample._types import Array, Data

# Reading


def read_cells(data: Data, only: Sequence[Any] | None = None) -> tuple[str, list[Cells]]:
    """The library that a table comes from, and its columns. Of a frame, `only` names the ones to read."""
    if isinstance(data, list) and data and isinstance(data[0], Cells):
        return "cells", data
    if not is_frame(data):
        columns = enumerate(_as_matrix(data).T)
        return "numpy", [from_numpy(j, column).stored(dtype=column.dtype.str) for j, column in columns]
    import narwhals as nw

    frame = nw.from_native(data)
    library = frame.implementation.value
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("the table is a lazy frame; collect it first")
    if library not in ("pandas", "polars"):
        raise TypeError(f"the table must be a pandas or Polars frame, or an array, not one of {library}")
    names = frame.columns if only is None else [frame.columns[place_of(name, frame.columns)] for name in only]
    return library, [_from_series(frame.get_column(name), library) for name in names]


def place_of(name: Any, names: Sequence[Any]) -> int:
    if name not in names:
        raise ValueError(f"there is no column {name!r}; the columns are {', '.join(map(repr, names))}")
    return names.index(name)


def _as_matrix(data: Data) -> Array:
    array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        array = np.asarray(data, object)  # a list may mix numbers with text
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


def _from_series(series: Any, library: str) -> Cells:
    import narwhals as nw

    dtype, missing = series.dtype, series.is_null().to_numpy().astype(bool)
    storage = _pandas_storage(series.to_native().dtype) if library == "pandas" else _polars_storage(dtype)
    if dtype.is_nested() or dtype == nw.Binary or storage["dtype"].startswith("complex"):
        raise ValueError(
            f"column {series.name!r} holds {storage['dtype']}, which cannot be modelled; leave it out"
        )
    present = series.filter(~missing) if missing.any() else series
    if dtype == nw.Datetime and dtype.time_zone:
        storage["zone"] = dtype.time_zone
        present = present.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    in_numpy = dtype.is_numeric() or dtype in (nw.Boolean, nw.Datetime, nw.Duration)
    if in_numpy and dtype not in (nw.Decimal, nw.Int128, nw.UInt128):
        found = from_numpy(series.name, present.to_numpy())
    else:
        found = Cells.of_objects(series.name, present.to_list())
    values = np.zeros(len(missing), found.values.dtype)
    values[~missing], missing[~missing] = found.values, found.missing
    return replace(found, values=values, missing=missing).stored(**storage)


def _pandas_storage(dtype: Any) -> dict[str, Any]:
    storage: dict[str, Any] = {"dtype": str(dtype)}
    if storage["dtype"] == "category":
        index = dtype.categories
        levels = Cells.of_objects(None, index.tolist())
        storage |= {"categories": levels.labels or levels.values, "ordered": bool(dtype.ordered)}
        if dtype.ordered and hasattr(index, "closed") and index.left.dtype.kind in "iuf":  # from `cut`
            storage["intervals"] = [index.left.to_numpy(), index.right.to_numpy(), index.closed]
    return storage


def _polars_storage(dtype: Any) -> dict[str, Any]:
    name = type(dtype).__name__
    if name == "Enum":
        return {"dtype": name, "categories": list(dtype.categories), "ordered": True}
    if name == "Decimal":
        return {"dtype": name, "arguments": [dtype.precision, dtype.scale]}
    if name in ("Datetime", "Duration"):
        return {"dtype": name, "arguments": [dtype.time_unit]}
    return {"dtype": name}


# Writing


def default_library() -> str:
    """For a model of a file, which has no library of its own."""
    return "pandas" if importlib.util.find_spec("pandas") else "numpy"


def untyped(cells: Cells) -> Cells:
    """Cells that will be written in whichever type suits their values."""
    return replace(
        cells, storage={key: cells.storage[key] for key in ("zone", "clock") if key in cells.storage}
    )


def write_cells(library: str, columns: Sequence[Cells]) -> Data:
    """The inverse of `read_cells`."""
    if library == "numpy":
        return np.column_stack(list(map(_to_numpy, columns)))
    if library == "pandas":
        import pandas

        return pandas.DataFrame({cells.name: _to_pandas(cells) for cells in columns})
    import polars

    return polars.DataFrame(list(map(_to_polars, columns)))


def with_columns(library: str, frame: Any, columns: Mapping[Any, Cells]) -> Data:
    """A copy of a frame with some columns replaced. Its index and its other columns are left alone."""
    if library == "polars":
        return frame.with_columns(list(map(_to_polars, columns.values())))
    frame = frame.copy()
    for name, cells in columns.items():
        frame[name] = _to_pandas(cells).set_axis(frame.index)
    return frame


def _as_objects(cells: Cells) -> Array:
    objects, present = cells.objects(), ~cells.missing
    if cells.storage.get("clock"):
        objects[present] = [(datetime.datetime.min + span).time() for span in objects[present]]
    elif cells.storage.get("zone") and cells.labels is None:
        objects[present] = [moment.replace(tzinfo=datetime.UTC) for moment in objects[present]]
    return objects


def _to_numpy(cells: Cells) -> Array:
    dtype = np.dtype(cells.storage.get("dtype", object))
    if dtype.kind in "OU":
        objects = _as_objects(cells)
        return objects if cells.missing.any() else objects.astype(dtype.kind)
    if not cells.missing.any():
        return cells.values.astype(dtype)
    dtype = dtype if dtype.kind in "fmM" else np.dtype(float)
    return np.where(cells.missing, np.array(None, dtype), cells.values.astype(dtype))


def _to_pandas(cells: Cells) -> Any:
    import pandas

    dtype = cells.storage.get("dtype") or _pandas_dtype(cells)
    if "categories" in cells.storage:
        return _to_categorical(cells)
    if cells.labels is not None or dtype.startswith(("object", "category", "date32", "time6", "decimal")):
        series = pandas.Series(_as_objects(cells), dtype=object)
    else:
        series = pandas.Series(cells.values)
        series = series.dt.tz_localize("UTC") if "zone" in cells.storage else series
    return series.astype(dtype).mask(cells.missing)


def _pandas_dtype(cells: Cells) -> str:
    """One that has room for gaps."""
    if cells.labels is not None or cells.storage.get("clock"):
        return "object"
    moment = "datetime64[us, UTC]" if "zone" in cells.storage else "datetime64[us]"
    nullable = {"i": "Int64", "u": "UInt64", "b": "boolean", "m": "timedelta64[us]", "M": moment}
    return nullable.get(cells.values.dtype.kind, cells.values.dtype.name)


def _to_categorical(cells: Cells) -> Any:
    import pandas

    levels = cells.storage["categories"]
    if cells.labels is None:
        levels = _as_objects(replace(cells, values=np.asarray(levels), missing=np.zeros(len(levels), bool)))
    dtype = pandas.CategoricalDtype(list(levels), cells.storage["ordered"])
    series = pandas.Series(_as_objects(cells), dtype=object).astype(dtype)
    if "intervals" in cells.storage:
        return series.cat.rename_categories(pandas.IntervalIndex.from_arrays(*cells.storage["intervals"]))
    return series


def _to_polars(cells: Cells) -> Any:
    import polars

    storage = cells.storage
    if cells.labels is not None or storage.get("clock"):
        series = polars.Series(cells.name, _as_objects(cells).tolist())
    else:
        series = polars.Series(cells.name, cells.values)
        series = series.scatter(np.flatnonzero(cells.missing), None) if cells.missing.any() else series
    if "categories" in storage:
        series = series.cast(polars.Enum(storage["categories"]))
    elif "dtype" in storage and storage["dtype"] != "Enum":
        dtype = getattr(polars, storage["dtype"], polars.Null)
        series = series.cast(dtype(*storage["arguments"]) if "arguments" in storage else dtype)
    if "zone" in storage:
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(storage["zone"])
    return series
