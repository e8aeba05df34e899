"""Lengths of time that no clock shows: 32:21:44, -0:05:00, 2 days 03:00:00 and 1:23.456."""

import re
from collections.abc import Sequence

import numpy as np

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.spelling import DurationSpelling
from kdesample._tables.text.column import Text

# The groups are the days, the sign of the rest, the hours, the minutes and the seconds.
_DURATION = r"(?:(-?\d{1,5}) days?,? \+?)?(-?)(?:(\d{1,6}):)?(\d{1,4}):([0-5]\d(?:\.\d+)?)"
_TWO_PARTS = r"(\d{1,3}):[0-5]\d"
_MOST_LABELS = 20  # of two parts, that may be ratios or scores


def read_durations(text: Text) -> Cells | None:
    """None for times of day, too."""
    _require_units(text)
    found = [cell for cell in text.sample if re.fullmatch(_DURATION, cell)]
    found = [cell for cell in found if not re.fullmatch(f"-?{_TWO_PARTS}", cell)]
    if 2 * len(found) <= len(text.sample):
        return None
    numbers = [
        f"coalesce(try_cast(regexp_extract(t, $form, {group}) AS DOUBLE), 0)" for group in (1, 3, 4, 5)
    ]
    missing, read, negative, days, hours, minutes, seconds = text.fetch(
        "t IS NULL",
        "coalesce(regexp_full_match(t, $form) AND NOT regexp_full_match(t, $two_parts), false)",
        "coalesce(regexp_extract(t, $form, 2) = '-', false)",
        *numbers,
        form=_DURATION,
        two_parts=f"-?{_TWO_PARTS}",
    )
    unit = _largest_unit(found)
    is_clock = unit == "hours" and not (read & (negative | (days != 0) | (hours >= 24))).any()
    if is_clock or not text.all_read(read, missing, "durations"):
        return None
    rest = np.rint(1e6 * (3600 * hours + 60 * minutes + seconds)).astype("m8[us]")
    values = days.astype("m8[D]") + np.where(negative, -rest, rest)
    return Cells(text.name, values, missing, source=SourceType(spelling=DurationSpelling(unit)))


def _largest_unit(cells: Sequence[str]) -> str:
    if any("day" in cell for cell in cells):
        return "days"
    return "minutes" if all(cell.count(":") == 1 for cell in cells) else "hours"


def _require_units(text: Text) -> None:
    """45:30 is no time of day, and nothing says which units it is in."""
    labels = set(text.sample)
    if len(labels) <= _MOST_LABELS or not all(re.fullmatch(_TWO_PARTS, label) for label in labels):
        return
    (is_long,) = text.fetch("coalesce(try_cast(split_part(t, ':', 1) AS INTEGER) > 24, false)")
    if is_long.any():
        raise text.doubt(
            "has {}, which may be hours and minutes, or minutes and seconds",
            is_long,
            "write it as h:mm:ss, or pass --kind COLUMN=categorical",
            "convert it to durations, or name the column in kinds as 'categorical'",
        )
