"""The saved fields of a table's columns."""

from typing import Any

import numpy as np

from kdesample._saving.fields import Fields, tupled
from kdesample._tables.cells.source import Categories, SourceType
from kdesample._tables.cells.spelling import (
    BooleanSpelling,
    DateSpelling,
    DurationSpelling,
    NumberSpelling,
    Spelling,
)
from kdesample._tables.columns.calendar import Calendar
from kdesample._tables.columns.column import Column
from kdesample._tables.columns.identifiers import Identifiers
from kdesample._tables.columns.levels import Levels
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.columns.placeholders import Placeholders, Pseudonyms
from kdesample._tables.columns.quantiles import QuantileMap
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.replacements import Replacement
from kdesample._tables.identities.templates import ALPHABETS

_CELL_KINDS = "biufmM"


def write_column(column: Column) -> dict[str, Any]:
    common = {"name": column.name, "source": _write_source(column.source)}
    if isinstance(column, Identifiers):
        own = {"fillers": list(column.fillers), "repeats": column.repeats}
        return common | own | {"type": "identifiers", "replacement": _write_replacement(column.replacement)}
    if isinstance(column, Placeholders):
        return common | {"type": "placeholders", "first": column.first}
    if isinstance(column, Levels):
        return common | {
            "type": "pseudonyms" if isinstance(column, Pseudonyms) else "levels",
            "values": column.values,
            "labels": None if column.labels is None else list(column.labels),
        }
    assert isinstance(column, Numbers)
    return common | {
        "type": "numbers",
        "dtype": column.dtype,
        "origin": column.origin,
        "step": column.step,
        "decimals": column.decimals,
        "monthly": column.monthly,
        "month_ends": column.month_ends,
        "period": column.period and np.array(column.period, float),
        "bounds": np.array(column.bounds),
        "lower_declared": column.declared[0],
        "upper_declared": column.declared[1],
        "sentinels": list(column.sentinels),
        "calendar": column.calendar and _write_calendar(column.calendar),
    }


def read_column(fields: Fields) -> Column:
    name = tupled(fields.raw("name"))
    source = _read_source(fields.record("source"))
    kind = fields.text("type", ("identifiers", "placeholders", "levels", "pseudonyms", "numbers"))
    if kind == "identifiers":
        replacement = _read_replacement(fields.record("replacement"))
        return Identifiers(name, source, replacement, tuple(fields.texts("fillers")), fields.flag("repeats"))
    if kind == "placeholders":
        return Placeholders(name, source, fields.number("first", int) if fields.has("first") else None)
    if kind == "numbers":
        return _read_numbers(name, source, fields)
    labels = fields.texts("labels") if fields.has("labels") else None
    if labels is None:
        values = fields.array("values", _CELL_KINDS, None)
    else:
        values = fields.indices("values", len(labels), below=len(labels))
    fields.require(len(values) or source.nullable, "values", "not be empty")
    return (Levels if kind == "levels" else Pseudonyms)(name, source, values, labels)


def _write_replacement(replacement: Replacement) -> dict[str, Any]:
    return {
        "form": replacement.form.name,
        "templates": [{"parts": list(template)} for template in replacement.templates],
        "shares": replacement.shares,
        "locale": replacement.locale,
        "taken": replacement.taken,
        "dtype": replacement.dtype,
    }


def _read_replacement(fields: Fields) -> Replacement:
    templates = [tuple(template.texts("parts")) for template in fields.records("templates")]
    is_known = all(part.startswith("=") or part in ALPHABETS for template in templates for part in template)
    fields.require(templates and is_known, "templates", "have known parts")
    taken = fields.array("taken", "b", None)
    fields.require(len(taken) % 2 and not taken.all(), "taken", "have an odd length, and room")
    dtype = fields.text("dtype") if fields.has("dtype") else None
    fields.require(dtype is None or np.dtype(dtype).kind in "iuf", "dtype", "be numeric")
    shares = fields.floats("shares", len(templates), least=0, most=1)
    return Replacement(Form[fields.text("form")], templates, shares, fields.text("locale"), taken, dtype)


def _read_numbers(name: Any, source: SourceType, fields: Fields) -> Numbers:
    fields.require(np.dtype(fields.text("dtype")).kind in "iufmM", "dtype", "be numeric")
    period = None
    if fields.has("period"):
        start, length, cut = fields.floats("period", 3).tolist()
        fields.require(length > 0, "period", "have a length")
        period = start, length, cut
    return Numbers(
        name,
        source,
        dtype=fields.text("dtype"),
        origin=fields.number("origin", int),
        step=fields.number("step", int, least=0),
        decimals=fields.number("decimals", int, 0, 22),
        monthly=fields.flag("monthly"),
        month_ends=fields.flag("month_ends"),
        period=period,
        bounds=tuple(fields.rising("bounds", 2, np.inf).tolist()),
        declared=(fields.flag("lower_declared"), fields.flag("upper_declared")),
        sentinels=tuple(map(float, fields.raw("sentinels"))),
        calendar=_read_calendar(fields.record("calendar")) if fields.has("calendar") else None,
    )


def _write_calendar(calendar: Calendar) -> dict[str, Any]:
    return {
        "per_day": calendar.per_day,
        "epoch": calendar.epoch,
        "changes": calendar.changes,
        "offsets": calendar.offsets,
        "times": calendar.times,
        "stretched": calendar.stretched,
    }


def _read_calendar(fields: Fields) -> Calendar:
    changes = fields.rising("changes", None)
    times = fields.rising("times", None, 7)
    fields.require(len(times) >= 2, "times", "span a week")
    return Calendar(
        per_day=fields.number("per_day", float, 1),
        epoch=fields.number("epoch"),
        changes=changes,
        offsets=fields.floats("offsets", len(changes) + 1, least=-1, most=1),
        times=times,
        stretched=fields.rising("stretched", len(times), 7.001),
    )


def write_map(quantiles: QuantileMap) -> dict[str, Any]:
    return {"values": quantiles.values, "scores": quantiles.scores, "bounds": quantiles.bounds}


def read_map(fields: Fields) -> QuantileMap:
    values = fields.rising("values", None)
    fields.require(len(values) >= 2, "values", "have two knots")
    return QuantileMap(values, fields.rising("scores", len(values)), fields.rising("bounds", 2, np.inf))


def _write_source(source: SourceType) -> dict[str, Any]:
    return {
        "dtype": source.dtype,
        "arguments": list(source.arguments),
        "categories": source.categories and _write_categories(source.categories),
        "zone": source.zone,
        "clock": source.clock,
        "spelling": source.spelling and _write_spelling(source.spelling),
        "unnamed": source.unnamed,
        "nullable": source.nullable,
    }


def _read_source(fields: Fields) -> SourceType:
    return SourceType(
        dtype=fields.text("dtype") if fields.has("dtype") else None,
        arguments=tuple(fields.raw("arguments")),
        categories=_read_categories(fields.record("categories")) if fields.has("categories") else None,
        zone=fields.text("zone") if fields.has("zone") else None,
        clock=fields.flag("clock"),
        spelling=_read_spelling(fields.record("spelling")) if fields.has("spelling") else None,
        unnamed=fields.flag("unnamed"),
        nullable=fields.flag("nullable"),
    )


def _write_categories(categories: Categories) -> dict[str, Any]:
    left, right, closed = categories.intervals or (None, None, None)
    return {
        "levels": categories.levels,
        "ordered": categories.ordered,
        "left": left,
        "right": right,
        "closed": closed,
    }


def _read_categories(fields: Fields) -> Categories:
    is_text = isinstance(fields.raw("levels"), list)
    levels = fields.texts("levels") if is_text else fields.array("levels", _CELL_KINDS, None)
    intervals = None
    if fields.has("closed"):
        left = fields.array("left", "iufmM", len(levels))
        right = fields.array("right", "iufmM", len(levels))
        intervals = left, right, fields.text("closed", ("left", "right", "both", "neither"))
    return Categories(levels, fields.flag("ordered"), intervals)


def _write_spelling(spelling: Spelling) -> dict[str, Any]:
    if isinstance(spelling, DateSpelling) and spelling.number_type:
        return {"type": "digits", "format": spelling.format, "dtype": spelling.number_type}
    if isinstance(spelling, DateSpelling):
        return {"type": "date", "format": spelling.format}
    if isinstance(spelling, DurationSpelling):
        return {"type": "duration", "unit": spelling.unit}
    if isinstance(spelling, BooleanSpelling):
        return {"type": "boolean", "false": spelling.false, "true": spelling.true}
    return {
        "type": "number",
        "prefix": spelling.prefix,
        "suffix": spelling.suffix,
        "mark": spelling.mark,
        "places": spelling.places,
    }


def _read_spelling(fields: Fields) -> Spelling:
    kind = fields.text("type", ("date", "digits", "duration", "boolean", "number"))
    if kind == "date":
        return DateSpelling(fields.text("format"))
    if kind == "digits":
        fields.require(np.dtype(fields.text("dtype")).kind in "iuf", "dtype", "be numeric")
        return DateSpelling(fields.text("format"), fields.text("dtype"))
    if kind == "duration":
        return DurationSpelling(fields.text("unit", ("days", "hours", "minutes")))
    if kind == "boolean":
        return BooleanSpelling(fields.text("false"), fields.text("true"))
    places = fields.number("places", int, 0, 10_000) if fields.has("places") else None
    return NumberSpelling(
        fields.text("prefix"), fields.text("suffix"), fields.text("mark", (".", ",")), places
    )
