"""Whether a column identifies people, by its cells and then its header; and which labels are private."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import LARGEST_INTEGER, Cells
from kdesample._tables.identities import lexicon
from kdesample._tables.identities.forms import (
    PHONE,
    Form,
    count_names,
    form_of,
    holds_a_name,
    name_score,
    name_words,
)
from kdesample._tables.identities.headers import Hints
from kdesample._tables.identities.lexicon import folded, is_filler

_JUDGED = 1000  # distinct labels, from all over the column
_ANSWERS = {"yes", "no", "y", "n", "true", "false"}  # as under "has email"
_MANY_LABELS = 20
_LONG_TAIL = 8  # labels that people share, among which a rare one is no surprise
_TOKEN = re.compile(r"[\da-f]{8,}|[\w+/=-]{16,}", re.ASCII)
_HOUSE_NUMBER = re.compile(r"(?<![A-Za-z\d.])\d+(?![A-Za-z%]{2})")


def identifying_form(cells: Cells) -> Form | None:
    hints = Hints.of(cells.name)
    distinct, counts = np.unique(cells.present, return_counts=True)
    if cells.labels is None:
        return Form.CODE if len(distinct) and _are_ids(distinct, counts, hints) else None
    some = slice(None, None, len(distinct) // _JUDGED + 1)
    labelled = zip(distinct[some].tolist(), counts[some].tolist(), strict=True)
    rows = {cells.labels[code]: count for code, count in labelled if not is_filler(cells.labels[code])}
    if {label.lower() for label in rows} <= _ANSWERS:
        return None
    if form := _common_form(rows, hints) or _by_header(list(rows), hints):
        return form
    if _are_names(rows, hints):
        return Form.NAME
    if form := _by_variety(list(rows), hints):
        return form
    return Form.TEXT if _mostly_hold_names(list(rows), hints) else None


def _common_form(rows: dict[str, int], hints: Hints) -> Form | None:
    forms = {label: form for label in rows if (form := _own_form(label, hints))}
    if len(forms) >= 0.4 * len(rows) and sum(rows[label] for label in forms) >= 0.3 * sum(rows.values()):
        return Counter(forms.values()).most_common(1)[0][0]
    return None


def _own_form(label: str, hints: Hints) -> Form | None:
    """Under a header such as "sku", a code is a thing's, unless it is written as a phone or a card is."""
    form = form_of(label)
    is_short_code = form == Form.CODE and len(label) < 15 and not PHONE.fullmatch(label)
    return None if is_short_code and (hints.thing or hints.quantity) else form


def _by_header(labels: Sequence[str], hints: Hints) -> Form | None:
    digits = np.median([sum(map(str.isdigit, label)) for label in labels])
    if hints.thing:
        return None
    if hints.contact and digits and np.mean([len(name_words(label)) for label in labels]) >= 1.5:
        return Form.ADDRESS
    if hints.name and not digits:
        return Form.NAME
    is_id = hints.own_id or (hints.id and len(labels) >= 10 and not hints.quantity)
    # Under "customer", C1042 is a person, but "returning" is a category.
    is_numbered = (hints.person and digits >= 3) or (hints.contact and digits >= 5)
    return Form.CODE if hints.name or is_id or is_numbered else None


def _by_variety(labels: Sequence[str], hints: Hints) -> Form | None:
    """Many labels that no list explains: random tokens, or streets with house numbers in any language."""
    if hints.thing or len(labels) < _MANY_LABELS:
        return None
    if _are_tokens(labels):
        return Form.CODE
    return Form.ADDRESS if _are_streets(labels) else None


def _are_tokens(labels: Sequence[str]) -> bool:
    """They have one length, and start in many ways."""
    starts = {label[:3] for label in labels}
    return len(set(map(len, labels))) == 1 and len(starts) > 10 and all(map(_TOKEN.fullmatch, labels))


def _are_streets(labels: Sequence[str]) -> bool:
    """Most have a number and words, and both vary, unlike those of "Room 12" or "5 star hotel"."""
    numbered = [label for label in labels if _HOUSE_NUMBER.search(label) and name_words(label)]
    words = {tuple(name_words(label)) for label in numbered}
    numbers = {tuple(re.findall(r"\d+", label)) for label in numbered}
    has_words = np.median([sum(map(str.isalpha, label)) for label in labels]) >= 4
    is_varied = min(len(words), 2 * len(numbers)) > 0.6 * min(len(labels), 100)
    return bool(has_words and is_varied and len(numbered) > 0.7 * len(labels))


def _are_names(rows: dict[str, int], hints: Hints) -> bool:
    labels = list(rows)
    if not any(len(word) > 1 or not word.isascii() for label in labels for word in name_words(label)):
        return False
    scores = np.array([name_score(label) for label in labels])
    score = min(scores.mean(), 2 * np.average(scores, weights=list(rows.values())))
    if score < 0.2:
        return False
    is_full = np.mean([len(name_words(label)) > 1 for label in labels]) > 0.5
    public = np.mean([folded(label) in lexicon.public_labels() for label in labels])
    if hints.thing:
        return bool(is_full and score > 0.8 and public < 0.2 and len(labels) >= _MANY_LABELS)
    if hints.person:
        return bool(score >= 0.3 or (len(labels) >= 10 and public < score))
    lower_case = np.mean([label.islower() for label in labels]) > 0.5
    needed = 0.7 if len(labels) < 6 or (lower_case and not is_full) else 0.45
    return bool(score >= needed and (public < score or score >= 0.9))


def _mostly_hold_names(labels: Sequence[str], hints: Hints) -> bool:
    """Among other words, as in "Ann Berg (sales, room 12)"."""
    if hints.thing or len(labels) < 3:
        return False
    return sum(map(holds_a_name, labels)) > 0.7 * len(labels)


def _are_ids(distinct: Array, counts: Array, hints: Hints) -> bool:
    """For sorted numbers."""
    kind = distinct.dtype.kind
    is_whole = kind in "iu" or (kind == "f" and (np.rint(distinct) == distinct).all())
    if not is_whole:
        return False
    if kind != "f" and np.abs(distinct[[0, -1]].astype(float)).max() >= LARGEST_INTEGER:
        return True
    if distinct[-1] > 1e19 or (len(distinct) <= 2 and distinct[-1] < 100):  # or flags, as under "has id"
        return False
    harmless = hints.thing or hints.quantity
    is_key = len(distinct) >= 10 and (not harmless or (hints.thing and counts.max() == 1))
    if hints.own_id or (is_key and (hints.id or (hints.someone and distinct[0] >= 100))):
        return True
    if hints.contact and not hints.quantity and np.median(distinct) >= 1e5:
        return True
    if harmless:
        return False
    is_unique = counts.max() == 1 and len(distinct) >= 10
    if is_unique and distinct[0] >= 0 and distinct[-1] <= len(distinct):  # they number the rows
        return True
    return _are_long_numbers(distinct[distinct > 0].astype(float))


def _are_long_numbers(x: Array) -> bool:
    """Whether they are as long as phones or cards, of nearly one length, and neither round nor Unix times."""
    if not len(x):
        return False
    low, high = np.quantile(x, [0.2, 0.95])
    is_time = any(1e9 * unit <= low <= high < 2e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    is_round = np.mean(x % 100 == 0) > 0.5 and high < 2**53
    is_offset = low > 1e17 and high < 1.01 * low
    spread = 100 if low >= 1e13 else 10  # cards have 14 to 16 digits
    return bool(low >= 1e8 and high < spread * low and not (is_time or is_round or is_offset))


def secret_labels(header: object, labels: Sequence[str], people: Array) -> Array:
    """Which of a harmless column's labels must not come back, given how many people have each.

    One person's label is kept if it is a place, a colour or the like, or if it looks like the many others of
    a long list. A label that has an identifying form never is.
    """
    hints = Hints.of(header)
    secret = np.array([_own_form(label, hints) is not None for label in labels], bool)
    shared = [label for label, count in zip(labels, people, strict=True) if count > 1]
    lone = np.flatnonzero((people == 1) & ~secret).tolist()
    if not lone:
        return secret
    public = lexicon.public_labels()
    longest = max(map(_length, shared), default=0)
    n_longer = sum(_length(labels[i]) > longest for i in lone)
    is_list = len(shared) >= _LONG_TAIL and n_longer <= 0.2 * len(lone) + 1
    n_public = sum(folded(label) in public and not is_filler(label) for label in labels)
    of_things = hints.thing or n_public >= max(3, 0.4 * len(labels))
    has_names = sum(count_names(label) > 0 for label in shared) > 0.2 * len(shared)
    cases = {label.islower() for label in shared}
    for i in lone:
        label = labels[i]
        fits_in = is_list and _length(label) <= longest and label.islower() in cases
        is_thing = of_things and _length(label) <= max(longest, 4)
        is_name = _length(label) > 1 and count_names(label) > (1 if of_things or has_names else 0)
        is_personal = hints.comment or is_name or (sum(map(str.isdigit, label)) >= 7 and not hints.thing)
        secret[i] = folded(label) not in public and (is_personal or not (fits_in or is_thing))
    return secret


def _length(label: str) -> int:
    """In words. Scripts that have no spaces count a word for every few characters."""
    return len(label.split()) + len(label) // 30 + sum(c >= "\u3000" for c in label) // 4
