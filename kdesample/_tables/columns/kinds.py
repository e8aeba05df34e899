"""Decide what kind of column some cells are."""

import re
import unicodedata
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import LARGEST_INTEGER, Cells

KINDS = ("continuous", "integer", "categorical", "placeholder")
REPLACED = ("placeholder", "pseudonym")
MOST_LEVELS = 1000

_PEOPLE = (
    "user|customer|cust|client|patient|employee|emp|staff|student|person|contact|owner|author|passenger|member"
    "|doctor|physician|nurse|teacher|manager|agent|rep|driver|guest|buyer|seller|respondent|participant"
)
_IDENTIFYING = re.compile(
    rf"""
    ^(names?|nom|prénom|nome|cognome|nombre|apellidos?|naam|(vor|nach)name|имя|фамилия|фио|姓名|氏名|名前|이름)$
    | \b({_PEOPLE}|first|last|full|given|family|middle|maiden|sur|nick)\ ?name\b
    | \b({_PEOPLE}|account|acct|order|invoice|policy|phone|telephone|mobile|passport|card|nhs|security)
      \ ?(id|no|nr|num|number)$
    | ^id\b
    | \b(id|uuid|guid|ssn|iban|mrn|e\ ?mail|phone|telephone|tel[eé]fono?|passport|address(\ line)?|street)$
    """,
    re.VERBOSE,
)
_ANSWERS = {"yes", "no", "y", "n", "true", "false"}  # as under "has email"
_PERSON = re.compile(rf"\b({_PEOPLE})$")
_CONTACT = re.compile(r"\S+@\S+\.\w+|https?://\S+|[+(]?\d([() -]*\d){8,}")


def infer_kind(cells: Cells) -> str:
    """One of `KINDS`; "auto" for numbers; or "pseudonym", for categories whose labels identify someone."""
    distinct, counts = np.unique(cells.present, return_counts=True)
    header = _words(cells.name)
    if cells.labels is not None:
        labels = [cells.labels[code] for code in distinct[:MOST_LEVELS].tolist()]
        if _seldom_repeat(counts) or _are_notes(labels, counts):
            return "placeholder"
        return "pseudonym" if _identify(header, labels) else "categorical"
    listed = cells.source.categories is not None
    if distinct.dtype.kind in "iuf" and len(distinct):
        if counts.sum() == 1:  # one row's number cannot be blended with any other
            return "placeholder"
        if _are_ids(header, distinct, counts) or (listed and _seldom_repeat(counts)):
            return "placeholder" if _seldom_repeat(counts) else "pseudonym"
    two_valued = len(distinct) == 2 and counts.min() > 1
    return "categorical" if len(distinct) <= 1 or two_valued or listed or distinct.dtype == bool else "auto"


def _words(name: Any) -> str:
    """A column's name in lower case and without a closing number: "address line" for AddressLine2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", unicodedata.normalize("NFC", str(name)))
    return spaced.lower().rstrip("0123456789 ").strip()


def _seldom_repeat(counts: Array) -> bool:
    """Whether there are too many values, or too many that are seen once, to be levels."""
    once = (counts == 1).sum()
    return bool(len(counts) > MOST_LEVELS or once > max(counts.sum() / 3, 4) or once == len(counts) > 0)


def _are_notes(labels: list[str], counts: Array) -> bool:
    """Whether the labels that are seen once have so many words that someone must have typed them."""
    words = np.array([len(label.split()) for label in labels], int)[counts == 1]
    return bool(
        (words > 7).any() or (words > 2).sum() > len(labels) / 2 or (words > 1).sum() > counts.sum() / 2
    )


def _identify(header: str, labels: list[str]) -> bool:
    if {label.lower() for label in labels} <= _ANSWERS:
        return False
    # Under "customer", Ann Lee and C1042 are people, but "returning" is a category.
    personal = 2 * sum(
        bool(re.search(r"\d{3}", label)) or (" " in label and label.istitle()) for label in labels
    )
    named = _IDENTIFYING.search(header) or (_PERSON.search(header) and personal > len(labels))
    return bool(named or any(map(_CONTACT.fullmatch, labels)))


def _are_ids(header: str, distinct: Array, counts: Array) -> bool:
    if distinct.dtype.kind != "f" and np.abs(distinct[[0, -1]].astype(float)).max() >= LARGEST_INTEGER:
        return True
    if (np.rint(distinct) != distinct).any():
        return False
    row_numbers = (
        counts.max() == 1 and len(distinct) >= 10 and distinct[0] >= 0 and distinct[-1] <= len(distinct)
    )
    flags = len(distinct) <= 2 and distinct[-1] < 100  # as under "has email"
    return bool(row_numbers or (_IDENTIFYING.search(header) and not flags))
