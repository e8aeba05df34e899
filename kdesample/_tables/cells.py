"""A column of any library as plain arrays, and back."""

import datetime
import decimal
import importlib.util
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kdesample._frames import is_frame
from kdesample._types import Array, Data


@dataclass(frozen=True)
class Cells:
    """`values` are numbers, booleans, datetime64 or timedelta64; or, for text, indices into `labels`.

    `storage` says how the column's own library kept it, in terms that JSON can hold.
    """

    name: Any
    values: Array
    missing: Array
    labels: Sequence[Any] | None = None
    storage: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> "Cells":
        return replace(self, values=self.values[rows], missing=self.missing[rows])

    def objects(self) -> Array:
        """The cells as Python objects, with None for a gap."""
        labels = None if self.labels is None else np.fromiter([*self.labels, None], object)
        objects = (
            self.values.astype(object) if labels is None else labels[np.where(self.missing, -1, self.values)]
        )
        objects[self.missing] = None
        return objects

    @classmethod
    def of_objects(cls, name: Any, objects: Sequence[Any]) -> "Cells":
        """Cells of whichever type the objects share; of text if they share none."""
        missing = np.array(
            [value is None or (isinstance(value, float) and value != value) for value in objects], bool
        )
        present = [value for value, gap in zip(objects, missing, strict=True) if not gap]
        types = set(map(type, present))
        for base, dtype in _TYPES:
            if types and all(issubclass(kind, base) for kind in types):
                return cls._filled(name, present, missing, dtype)
        codes: dict[Any, int] = {}
        values = np.zeros(len(missing), np.int64)
        values[~missing] = [
            codes.setdefault(value if isinstance(value, str) else str(value), len(codes)) for value in present
        ]
        return cls(name, values, missing, list(codes))

    @classmethod
    def _filled(cls, name: Any, present: list[Any], missing: Array, dtype: str) -> "Cells":
        storage: dict[str, Any] = {}
        if isinstance(present[0], datetime.time):
            present = [
                datetime.datetime.combine(datetime.date.min, t) - datetime.datetime.min for t in present
            ]
            storage = {"clock": True}
        elif getattr(present[0], "tzinfo", None):
            present = [moment.astimezone(datetime.UTC).replace(tzinfo=None) for moment in present]
            storage = {"zone": "UTC"}
        values = np.zeros(len(missing), dtype)
        values[~missing] = present
        return cls(name, values, missing, storage=storage)


_TYPES: list[tuple[Any, str]] = [
    (bool | np.bool_, "bool"),
    (datetime.timedelta | datetime.time | np.timedelta64, "m8[us]"),
    (numbers.Integral, "int64"),
    (numbers.Real | decimal.Decimal, "float64"),
    (datetime.datetime | np.datetime64, "M8[us]"),
    (datetime.date, "M8[D]"),
]


def joined(parts: Sequence[Cells]) -> Cells:
    """Pieces of one column, end to end."""
    first, values = parts[0], [part.values for part in parts]
    labels = first.labels
    if labels is not None and any(part.labels is not labels for part in parts):
        starts = np.cumsum([0, *(len(part.labels or ()) for part in parts)])
        values, labels = (
            [v + start for v, start in zip(values, starts, strict=False)],
            [label for part in parts for label in part.labels or ()],
        )
    return replace(
        first,
        values=np.concatenate(values),
        missing=np.concatenate([part.missing for part in parts]),
        labels=labels,
    )


def native(columns: Sequence[Cells]) -> tuple[str, list[Cells]]:
    """A file's columns, ready to be written as a pandas frame, or as an array if pandas is not installed."""
    if importlib.util.find_spec("pandas") is None:
        return "numpy", [_stored(cells, dtype="|O") for cells in columns]
    return "pandas", [_stored(cells, dtype=_pandas_dtype(cells)) for cells in columns]


def _pandas_dtype(cells: Cells) -> str:
    if cells.labels is not None or cells.storage.get("clock"):
        return "object"
    times = {
        "M": "datetime64[us, UTC]" if "zone" in cells.storage else "datetime64[us]",
        "m": "timedelta64[us]",
    }
    return ({"i": "Int64", "u": "UInt64", "b": "boolean"} | times).get(
        cells.values.dtype.kind, cells.values.dtype.name
    )


def read_cells(data: Data) -> tuple[str, list[Cells]]:
    """The library that a table comes from, and its columns."""
    if isinstance(data, list) and data and isinstance(data[0], Cells):
        return "cells", data
    if not is_frame(data):
        array = np.asarray(data)
        if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
            array = np.asarray(data, object)  # a list may mix numbers with text
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufmMOU":
            raise ValueError(
                "the table must be a pandas or Polars frame or an array (rows, columns), "
                f"not {array.dtype} of shape {array.shape}"
            )
        columns = enumerate((array if array.ndim == 2 else array[:, None]).T)
        return "numpy", [_stored(_from_numpy(k, column), dtype=column.dtype.str) for k, column in columns]
    import narwhals

    frame = narwhals.from_native(data, eager_only=True)
    library = frame.implementation.value
    if library not in ("pandas", "polars"):
        raise TypeError(f"the table must be a pandas or Polars frame, or an array, not one of {library}")
    return library, [_from_series(frame.get_column(name), library) for name in frame.columns]


def _stored(cells: Cells, **storage: Any) -> Cells:
    return replace(cells, storage=cells.storage | storage)


def _from_numpy(name: Any, values: Array) -> Cells:
    if values.dtype.kind in "OU":
        return Cells.of_objects(name, values.tolist())
    return Cells(name, values, values != values)


def _from_series(series: Any, library: str) -> Cells:
    import narwhals as nw

    dtype, missing = series.dtype, series.is_null().to_numpy().astype(bool)
    if dtype.is_nested() or dtype == nw.Binary:
        raise ValueError(f"column {series.name!r} holds {dtype}, which cannot be modelled; leave it out")
    storage: dict[str, Any] = {
        "dtype": str(series.to_native().dtype) if library == "pandas" else type(dtype).__name__
    }
    present = series.filter(~missing) if missing.any() else series
    if library == "pandas" and storage["dtype"] == "category":
        native = series.to_native().dtype
        storage |= {
            "categories": Cells.of_objects(0, native.categories.tolist()).objects().tolist(),
            "ordered": bool(native.ordered),
        }
    elif dtype == nw.Enum:
        storage["categories"] = list(dtype.categories)
    elif library == "polars" and dtype in (nw.Datetime, nw.Duration, nw.Decimal):
        storage["arguments"] = [dtype.precision, dtype.scale] if dtype == nw.Decimal else [dtype.time_unit]
    if dtype == nw.Datetime and dtype.time_zone:
        storage["zone"], present = (
            dtype.time_zone,
            present.dt.convert_time_zone("UTC").dt.replace_time_zone(None),
        )
    plain = (dtype.is_numeric() and dtype != nw.Decimal) or dtype in (nw.Boolean, nw.Datetime, nw.Duration)
    found = (
        _from_numpy(series.name, present.to_numpy())
        if plain
        else Cells.of_objects(series.name, present.to_list())
    )
    values = np.zeros(len(missing), found.values.dtype)
    values[~missing], missing[~missing] = found.values, found.missing
    return Cells(series.name, values, missing, found.labels, found.storage | storage)


def write_cells(library: str, columns: Sequence[Cells]) -> Data:
    """The inverse of `read_cells`."""
    if library == "numpy":
        return np.column_stack(
            [
                _to_numpy(cells).astype(
                    cells.storage["dtype"].rstrip("0123456789") if cells.labels else cells.storage["dtype"]
                )
                for cells in columns
            ]
        )
    if library == "pandas":
        import pandas

        return pandas.DataFrame({cells.name: _to_pandas(cells) for cells in columns})
    import polars

    return polars.DataFrame([_to_polars(cells) for cells in columns])


def _as_objects(cells: Cells) -> Array:
    objects, present = cells.objects(), ~cells.missing
    if cells.storage.get("clock"):
        objects[present] = [(datetime.datetime.min + span).time() for span in objects[present]]
    elif cells.storage.get("zone") and cells.labels is None:
        objects[present] = [moment.replace(tzinfo=datetime.UTC) for moment in objects[present]]
    return objects


def _to_numpy(cells: Cells) -> Array:
    if cells.labels is not None or cells.storage["dtype"] == "|O":
        return _as_objects(cells)
    return (
        np.where(cells.missing, np.array(None, cells.values.dtype), cells.values)
        if cells.missing.any()
        else cells.values
    )


def _to_pandas(cells: Cells) -> Any:
    import pandas

    storage, dtype = cells.storage, cells.storage["dtype"]
    if (
        cells.labels is not None
        or dtype in ("object", "category")
        or dtype.startswith(("date32", "time6", "decimal"))
    ):
        series = pandas.Series(_as_objects(cells), dtype=object)
        if "categories" in storage:
            return series.astype(pandas.CategoricalDtype(storage["categories"], storage["ordered"]))
        return series.astype(dtype).mask(cells.missing)
    series = pandas.Series(cells.values)
    series = series.dt.tz_localize("UTC") if "zone" in storage else series
    return series.astype(dtype).mask(cells.missing)


def _to_polars(cells: Cells) -> Any:
    import polars

    storage = cells.storage
    plain = cells.labels is None and not storage.get("clock")
    series = polars.Series(cells.name, cells.values if plain else _as_objects(cells).tolist())
    series = series.scatter(np.flatnonzero(cells.missing), None) if plain and cells.missing.any() else series
    dtype = getattr(polars, storage["dtype"], polars.Null)
    arguments = [storage["categories"]] if "categories" in storage else storage.get("arguments")
    series = series.cast(dtype(*arguments) if arguments else polars.String if dtype == polars.Enum else dtype)
    return (
        series.dt.replace_time_zone("UTC").dt.convert_time_zone(storage["zone"])
        if "zone" in storage
        else series
    )
