"""Decide what kind of column some cells are."""

import re

import numpy as np

from kdesample._tables.cells import Cells
from kdesample._types import Array

KINDS = ("continuous", "integer", "categorical", "placeholder")
MOST_LEVELS = 1000

_PEOPLE = (
    "first|last|full|given|family|middle|maiden|sur|nick|user|customer|client|patient|employee|student|person"
    "|contact|owner|author|passenger|member|doctor"
)
_IDENTIFYING = re.compile(
    rf"^names?$|\b({_PEOPLE}) ?name\b|^id\b|\b(id|uuid|guid|ssn|iban|mrn|e ?mail|phone|telephone|address)$"
    r"|\b(phone|telephone|mobile|passport|account|card) (number|no)$"
)
_CONTACT = re.compile(r"\S+@\S+\.\w+|https?://\S+|[+(]?\d([() -]*\d){8,}")


def infer_kind(cells: Cells) -> str:
    """One of `KINDS`; "auto" for numbers; or "pseudonym", for categories whose labels identify someone."""
    distinct, counts = np.unique(cells.values[~cells.missing], return_counts=True)
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(cells.name))).lower().strip()
    named, varied = bool(_IDENTIFYING.search(words)), _varied(counts)
    if cells.labels is not None:
        labels = [cells.labels[code] for code in distinct[:MOST_LEVELS].tolist()]
        if varied or any(n == 1 and len(label.split()) > 7 for label, n in zip(labels, counts, strict=False)):
            return "placeholder"
        answers = {label.lower() for label in labels} <= {"yes", "no", "y", "n"}  # as under "has email"
        return (
            "pseudonym" if (named and not answers) or any(map(_CONTACT.fullmatch, labels)) else "categorical"
        )
    if distinct.dtype.kind in "iuf" and len(distinct) > 2 and (np.rint(distinct) == distinct).all():
        counting = (
            counts.max() == 1 and len(distinct) >= 10 and distinct[0] >= 0 and distinct[-1] <= len(distinct)
        )
        if named or counting:
            return "placeholder" if varied else "pseudonym"
    two_valued = len(distinct) == 2 and counts.min() > 1
    listed = distinct.dtype == bool or "categories" in cells.storage
    return "categorical" if len(distinct) <= 1 or two_valued or listed else "auto"


def _varied(counts: Array) -> bool:
    """Whether there are too many values, or too many that are seen once, to be levels."""
    once = (counts == 1).sum()
    return bool(len(counts) > MOST_LEVELS or once > max(counts.sum() / 3, 4) or once == len(counts) > 1)
