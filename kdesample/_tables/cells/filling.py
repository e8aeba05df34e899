"""Put drawn cells into a column's gaps, and change nothing else about it."""

from dataclasses import replace

import numpy as np

from kdesample._tables.cells.cells import Cells, joined


def filled_with(found: Cells, read: Cells, drawn: Cells) -> Cells:
    """A column with drawn cells in its gaps, and in its own type if that can hold them.

    `read` is `found` with its text parsed.
    """
    if found.labels is not None or (drawn.source.has_digit_dates and found.values.dtype.kind != "M"):
        drawn = drawn.spelled()
    if read.missing.all():
        return replace(drawn, name=found.name).untyped()
    if (found.labels is None) != (drawn.labels is None):
        return Cells.of_objects(found.name, np.where(read.missing, drawn.objects(), read.objects()).tolist())
    rows = np.arange(len(found))
    filled = joined([found, drawn]).take(np.where(read.missing, len(found) + rows, rows))
    if not _fits_the_type(filled, found):
        return filled.untyped()
    if found.source.categories:
        return filled
    return replace(filled, values=filled.values.astype(found.values.dtype))


def _fits_the_type(filled: Cells, found: Cells) -> bool:
    categories = found.source.categories
    if categories and found.labels:
        return set(filled.objects()) - {None} <= set(categories.levels)
    if categories:
        return bool(np.isin(filled.present, categories.levels).all())
    dtype = found.values.dtype
    return dtype.kind == "f" or bool((filled.values.astype(dtype) == filled.values).all())
