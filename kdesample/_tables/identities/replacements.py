"""Make up cells of a column's form, which are distinct and are none of the real ones."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.lexicon import USUAL_LOCALE
from kdesample._tables.identities.templates import (
    LONG_NUMBER,
    NAME_PARTS,
    Template,
    alphabet,
    likeliest_locale,
    templates_of,
)

_EXAMPLES = 1000  # distinct labels, whose form is copied
_ID_DIGITS = 12  # of a short number's replacements, so that two batches are unlikely to share one
_LARGEST_CYCLE = 2**31


def _hashes(labels: Sequence[str], size: int) -> Array:
    encoded = (label.casefold().encode(errors="replace") for label in labels)
    return np.fromiter(map(zlib.crc32, encoded), np.int64) % size


@dataclass(frozen=True)
class Replacement:
    form: Form
    templates: Sequence[Template]
    shares: Array
    locale: str
    # Every real value hashes to a true entry. So do half of all other values, so a guess confirms nothing.
    taken: Array
    dtype: str | None  # of numbers

    @classmethod
    def of(cls, form: Form, cells: Cells, rng: np.random.Generator) -> Replacement:
        distinct = np.unique(cells.present).tolist()
        dtype = None
        if cells.labels is not None:
            labels = [cells.labels[code] for code in distinct]
        elif cells.values.dtype.kind in "iuf":
            labels = [str(abs(int(number))) for number in distinct]
            dtype = cells.values.dtype.str
        else:
            raise ValueError(
                f"column {cells.name!r} holds neither text nor numbers, so it cannot have placeholders"
            )
        examples = labels[:: len(labels) // _EXAMPLES + 1]
        counts = _whole_numbers(examples, dtype) if dtype else templates_of(form, examples, cells.name)
        locale = likeliest_locale(examples) if form in (Form.NAME, Form.ADDRESS) else USUAL_LOCALE
        taken = np.zeros(2 * max(len(labels), 500) + 1, bool)
        taken[_hashes(labels, len(taken))] = True
        free = rng.permutation(np.flatnonzero(~taken))
        taken[free[len(taken) // 2 :]] = True
        shares = np.array(list(counts.values())) / sum(counts.values())
        return cls(form, list(counts), shares, locale, taken, dtype)

    def allows(self, labels: Sequence[str]) -> Array:
        if self.dtype is None:
            return ~self.taken[_hashes(labels, len(self.taken))]
        numbers = list(map(int, labels))
        largest = _largest(self.dtype)
        fits = np.array([0 < number <= largest for number in numbers], bool)
        return fits & ~self.taken[_hashes(list(map(str, numbers)), len(self.taken))]


def _largest(dtype: str) -> int:
    return 2 ** (np.finfo(dtype).nmant + 1) if np.dtype(dtype).kind == "f" else int(np.iinfo(dtype).max)


def _whole_numbers(labels: Sequence[str], dtype: str) -> dict[Template, int]:
    room = len(str(_largest(dtype)))
    long = [label for label in labels if LONG_NUMBER <= len(label) <= room]
    if 2 * len(long) <= len(labels):
        return {("digit",) * min(room, _ID_DIGITS): 1}
    starts = {label[0] for label in long}
    first = f"={min(starts)}" if len(starts) == 1 and len(long) >= 3 else "lead"
    lengths, counts = np.unique([len(label) for label in long], return_counts=True)
    return {
        (first, *["digit"] * (length - 1)): count
        for length, count in zip(lengths.tolist(), counts.tolist(), strict=True)
    }


class _Cycle:
    """Goes through all that a template can spell, in a scrambled order. Early parts may be random."""

    def __init__(self, template: Template, locale: str, rng: np.random.Generator) -> None:
        self.template = template
        self.alphabets = [np.array(alphabet(part, locale)) for part in template]
        self.rng = rng
        self.size = 1
        self.n_random = len(template)
        while self.n_random and self.size * len(self.alphabets[self.n_random - 1]) <= _LARGEST_CYCLE:
            self.n_random -= 1
            self.size *= len(self.alphabets[self.n_random])
        self.used = 0
        # A stride that shares no factor with the size reaches every place once.
        self.start = int(rng.integers(self.size))
        self.stride = int(rng.integers(self.size // 4, self.size)) or 1
        while math.gcd(self.stride, self.size) > 1:
            self.stride += 1

    def next(self, most: int) -> list[str]:
        places = np.arange(self.used, min(self.used + most, self.size))
        self.used += len(places)
        index = (self.start + self.stride * places) % self.size
        parts = []
        for k, letters in reversed(list(enumerate(self.alphabets))):
            index, digit = np.divmod(index, len(letters))
            if k < self.n_random:
                digit = self.rng.integers(len(letters), size=len(places))
            parts.append(letters[digit].tolist())
        return list(map("".join, zip(*reversed(parts), strict=True)))


class Maker:
    """Makes one column's cells for one sample. With `distinct`, text grows longer rather than repeat."""

    def __init__(
        self, name: object, replacement: Replacement, distinct: bool, rng: np.random.Generator
    ) -> None:
        self.name = name
        self.replacement = replacement
        self.distinct = distinct and replacement.dtype is None
        self.rng = rng
        self.cycles = [_Cycle(template, replacement.locale, rng) for template in replacement.templates]

    def make(self, count: int) -> list[str]:
        which = self.rng.choice(len(self.cycles), count, p=self.replacement.shares)
        labels = np.empty(count, object)
        for k in range(len(self.cycles)):
            labels[which == k] = self._from_template(k, int((which == k).sum()))
        return labels.tolist()

    def _from_template(self, k: int, count: int) -> list[str]:
        labels: list[str] = []
        fruitless = 0  # cycles that have ended since the last label was found
        while len(labels) < count:
            cycle = self.cycles[k]
            if cycle.used == cycle.size:
                fruitless += 1
                if fruitless > 2 and not self.distinct:
                    raise ValueError(
                        f"column {self.name!r} has no room for values that are not real; widen its type"
                    )
                template = _longer(cycle.template) if self.distinct else cycle.template
                self.cycles[k] = cycle = _Cycle(template, self.replacement.locale, self.rng)
            before = cycle.used
            candidates = cycle.next(3 * (count - len(labels)) + 100)
            kept = np.flatnonzero(self.replacement.allows(candidates))[: count - len(labels)]
            labels += [candidates[i] for i in kept.tolist()]
            if len(labels) == count:
                cycle.used = before + int(kept[-1]) + 1
            if len(kept):
                fruitless = 0
        return labels


def _longer(template: Template) -> Template:
    """With one more digit or, if it has none, a double-barrelled name."""
    grown = [i for i, part in enumerate(template) if part in ("digit", "lead")]
    if grown or not set(template) & set(NAME_PARTS):
        end = grown[-1] + 1 if grown else len(template)
        return (*template[:end], "digit", *template[end:])
    last = max(i for i, part in enumerate(template) if part in NAME_PARTS)
    return (*template[: last + 1], "=-", *template[last:])
