"""Decide what kind of column some cells are."""

import re

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.headers import Hints
from kdesample._tables.identities.judging import identifying_form

KINDS = ("continuous", "integer", "date", "categorical", "placeholder")
REPLACED = ("placeholder", "pseudonym")
MOST_LEVELS = 1000
MOST_COLUMNS = 200


def form_to_replace(cells: Cells, kind: str | None) -> Form | None:
    """The form of a column that identifies people, or has too many labels. `kind` is the user's, if any."""
    if kind not in (None, "placeholder"):
        return None
    if kind is None and cells.source.categories and cells.source.categories.intervals:
        return None
    if form := identifying_form(cells):
        return form
    is_coded = cells.labels is not None or cells.source.categories is not None
    counts = np.unique(cells.present, return_counts=True)[1] if is_coded else np.zeros(0)
    return plain_form(cells) if kind or (counts > 1).sum() > MOST_LEVELS else None


def plain_form(cells: Cells) -> Form:
    """For cells that identify no one by their form: whether they are codes or free text."""
    if cells.labels is None:
        return Form.CODE
    some = [cells.labels[code] for code in cells.present[:: len(cells) // 200 + 1].tolist()]
    are_codes = all(re.fullmatch(r"\S*\d\S*", label) and len(label) < 30 for label in some)
    return Form.CODE if some and are_codes else Form.TEXT


def infer_kind(cells: Cells) -> str:
    """For cells that are not text: "placeholder", "categorical", or "auto" for numbers and times."""
    distinct, counts = np.unique(cells.present, return_counts=True)
    listed = cells.source.categories is not None
    hints = Hints.of(cells.name)
    if distinct.dtype.kind in "iuf" and len(distinct):
        is_lone = counts.sum() == 1  # one number cannot be blended with others
        if is_lone or (listed and _seldom_repeat(counts)):
            return "placeholder"
        listed |= hints.id and hints.thing and not _seldom_repeat(counts)
    two_valued = len(distinct) == 2 and counts.min() > 1
    return "categorical" if len(distinct) <= 1 or two_valued or listed or distinct.dtype == bool else "auto"


def _seldom_repeat(counts: Array) -> bool:
    """Whether there are too many values, or too many that are seen once, to be levels."""
    once = (counts == 1).sum()
    return bool(len(counts) > MOST_LEVELS or once > max(counts.sum() / 3, 4) or once == len(counts) > 0)
