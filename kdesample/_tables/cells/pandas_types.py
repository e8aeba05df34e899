"""pandas' types, in terms that a model file can hold. Many cannot be rebuilt from their names alone."""

import base64
import datetime
import decimal
import re
import uuid
from dataclasses import replace
from typing import Any

import numpy as np
lazy import pandas
lazy import pyarrow
lazy from dateutil import tz

from kdesample._tables.cells.source import SourceType

_OBJECTS = {"Decimal": decimal.Decimal, "UUID": uuid.UUID}  # that are read as numbers or as text


def plain_and_type(series: Any) -> tuple[Any, SourceType]:
    """A series of numbers, times or objects, and the type to give it back. Categories are not listed."""
    dtype = series.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        levels, inner = plain_and_type(pandas.Series(dtype.categories))
        codes = series.cat.codes.to_numpy()
        if levels.dtype.kind in "iub" and series.hasnans:
            levels = levels.convert_dtypes()  # to a type that has room for gaps
        source = replace(inner, dtype="category", arguments=(inner.dtype, *inner.arguments))
        return levels.reindex(codes).rename(series.name), source
    if isinstance(dtype, pandas.SparseDtype):
        fill = None if pandas.isna(dtype.fill_value) else np.asarray(dtype.fill_value).item()
        return series.sparse.to_dense(), SourceType("Sparse", (str(dtype.subtype), fill))
    if isinstance(dtype, pandas.PeriodDtype):
        return series.dt.to_timestamp(), SourceType(str(dtype))
    if isinstance(dtype, pandas.IntervalDtype):
        return series.astype(object), SourceType("interval")
    if isinstance(dtype, pandas.DatetimeTZDtype):
        zone = _zone_name(dtype.tz)
        source = SourceType("zoned", (dtype.unit, "dateutil" in type(dtype.tz).__module__), zone=zone)
        return series.dt.tz_convert(None), source
    if isinstance(dtype, pandas.ArrowDtype):
        return series, _arrow_source(dtype.pyarrow_dtype)
    if str(dtype) == "string":
        return series, SourceType(f"string[{dtype.storage}]")
    kinds = set(map(type, series.dropna())) if str(dtype) == "object" else set()
    return series, SourceType(str(dtype), tuple(name for name, kind in _OBJECTS.items() if kinds == {kind}))


def _zone_name(zone: Any) -> str:
    """Its name in the time zone database, or its one offset."""
    offset = zone.utcoffset(None)
    if offset is not None and not hasattr(zone, "key") and str(zone) != "tzlocal()":
        return str(datetime.timezone(offset))
    return re.sub(r"^tzfile\('(.*zoneinfo/)?|'\)$", "", str(zone))


def _arrow_source(kind: Any) -> SourceType:
    serialized = base64.b64encode(pyarrow.schema([("", kind)]).serialize()).decode()
    if pyarrow.types.is_decimal(kind):
        return SourceType("Decimal", (kind.precision, kind.scale, serialized))
    return SourceType("Arrow", (serialized,))


def with_type(series: Any, source: SourceType) -> Any:
    """The inverse, for any type but a category's. `series` has gaps as None, NaN or NaT, and times in UTC."""
    name = source.dtype or ""
    if name == "Sparse":
        subtype, fill = source.arguments
        return series.astype(pandas.SparseDtype(subtype, fill))
    if name.startswith("period"):
        return series.dt.to_period(pandas.PeriodDtype(name).freq)
    if name == "zoned":
        unit, is_dateutil = source.arguments
        zone = _dateutil_zone(source.zone) if is_dateutil else source.zone
        return series.dt.as_unit(unit).dt.tz_convert(zone)
    if name in ("Arrow", "Decimal"):
        return _with_arrow_type(series, source)
    if name == "object" and source.arguments:
        kind = _OBJECTS[source.arguments[0]]
        return series.map(lambda value: kind(str(value)), na_action="ignore").astype(object)
    return series.astype(name)


def _dateutil_zone(name: Any) -> Any:
    if name.startswith(("UTC+", "UTC-")):
        return tz.tzoffset(None, pandas.Timestamp(0, tz=name).utcoffset())
    return tz.tzlocal() if name == "tzlocal()" else tz.gettz(name)


def _with_arrow_type(series: Any, source: SourceType) -> Any:
    kind = pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(source.arguments[-1])))[0].type
    if source.decimal:
        scale = source.decimal[1]
        series = series.map(lambda value: round(decimal.Decimal(str(value)), scale), na_action="ignore")
    array = pyarrow.array(series, kind if source.decimal else None, from_pandas=True)
    array = array.cast(getattr(kind, "value_type", kind))  # a dictionary type is reached through its values'
    return pandas.Series(pandas.arrays.ArrowExtensionArray(array.cast(kind)))
