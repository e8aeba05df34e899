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
    filled = joined([found, drawn]).take(np.arange(len(found)) + len(found) * read.missing)
    if found.source.categories:
        levels = found.source.categories.levels
        fits = set(filled.objects()) <= set(levels) if found.labels else np.isin(filled.values, levels).all()
    else:
        fits = (
            found.values.dtype.kind == "f"
            or (filled.values.astype(found.values.dtype) == filled.values).all()
        )
        filled = replace(filled, values=filled.values.astype(found.values.dtype)) if fits else filled
    return filled if fits else filled.untyped()
