"""The form of a column's labels, as templates that hold none of them.

A template is a sequence of parts. One that starts with "=" is literal text, and any other names an alphabet.
"""

import functools
import re
import string
from collections import Counter
from collections.abc import Sequence

from kdesample._tables.identities import forms, lexicon
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.lexicon import USUAL_LOCALE, folded

type Template = tuple[str, ...]
_CHARACTERS = {
    "digit": string.digits,
    "lead": "123456789",
    "lower": string.ascii_lowercase,
    "upper": string.ascii_uppercase,
    "hex": "0123456789abcdef",
    "HEX": "0123456789ABCDEF",
    "octet": [str(k) for k in range(1, 224)],
}
NAME_PARTS = ("First", "FIRST", "first", "Last", "LAST", "last")
ALPHABETS = (*_CHARACTERS, *NAME_PARTS)
LONG_NUMBER = 7  # digits, from which a number's length is part of its form
_MOST_TEMPLATES = 12
_LEAST_DIGITS = 9  # of an id, so that two batches are unlikely to share one
_MAILBOX = ("first", "=.", "last", "digit", "digit", "digit", "=@example.com")
_NAMED_MAILBOX = ("First", "= ", "Last", "= <", *_MAILBOX, "=>")
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)


@functools.cache
def alphabet(part: str, locale: str) -> Sequence[str]:
    if part.startswith("="):
        return [part[1:]]
    if part in _CHARACTERS:
        return list(_CHARACTERS[part])
    by_locale = lexicon.names_by_locale()
    names = getattr(by_locale.get(locale, by_locale[USUAL_LOCALE]), part.lower())
    distinct = {folded(name): name for name in sorted(names)}.values()
    return [_cased(name, like=part) for name in distinct]


def likeliest_locale(labels: Sequence[str]) -> str:
    """The one whose names are most often among the labels' words."""
    words = {word.title() for label in labels for word in forms.name_words(label)}
    runs = forms.IDEOGRAPHS.findall(" ".join(labels))
    words |= {run[start : start + length] for run in runs for start in range(len(run)) for length in (1, 2)}
    by_locale = lexicon.names_by_locale()
    hits = {locale: len(words & first) + len(words & last) for locale, (first, last) in by_locale.items()}
    # Many locales share names with the usual one, which wins unless another is well ahead.
    votes = hits | {USUAL_LOCALE: 1.25 * hits[USUAL_LOCALE] + 0.5}
    return max(votes, key=votes.__getitem__)


def templates_of(form: Form, labels: Sequence[str], header: object) -> dict[Template, int]:
    """The commonest templates of these distinct labels, and how many have each."""
    if form == Form.NAME:
        lone = _role_of_lone_words(labels)
        found = [_name(label, lone) for label in labels]
    elif form == Form.ADDRESS:
        found = [_address(label) for label in labels if re.search(r"\d", label)]
    elif form == Form.EMAIL:
        found = [_NAMED_MAILBOX if "<" in label else _MAILBOX for label in labels]
    elif form == Form.CODE:
        found = _codes(labels)
    else:
        found = []
    counts = Counter(template for template in found if set(template) & set(ALPHABETS))
    if not counts:
        return {(f"={header}_", "lead", *["digit"] * (_LEAST_DIGITS - 1)): 1}
    return dict(counts.most_common(_MOST_TEMPLATES))


def _cased(text: str, like: str) -> str:
    if like.isupper():
        return text.upper()
    return text.lower() if like.islower() else text


def _role_of_lone_words(labels: Sequence[str]) -> str:
    first, last = lexicon.all_names()
    words = [folded(label) for label in labels]
    return "First" if sum(word in first for word in words) > sum(word in last for word in words) else "Last"


def _name(label: str, lone: str) -> Template:
    """Titles and punctuation stay. With a comma, the surname comes first."""
    if forms.IDEOGRAPHS.match(label):
        if label in getattr(lexicon.all_names(), lone.lower()):
            return (lone,)
        return ("Last", "= ", "First") if len(label.split()) > 1 else ("Last", "First")
    words = [word for word in forms.name_words(label) if len(word) > 1]
    surname = 0 if "," in label else len(words) - 1
    parts = []
    count = 0
    for piece in re.findall(rf"{forms.WORD.pattern}|.", label):
        if not forms.WORD.fullmatch(piece):
            parts.append("digit" if piece.isdigit() else f"={piece}")
        elif folded(piece) in forms.TITLES | forms.PARTICLES:
            parts.append(f"={piece}")
        elif len(piece) == 1:
            parts.append("upper" if piece.isupper() else "lower")
        else:
            role = "Last" if count == surname else "First"
            parts.append(_cased(lone if piece == label else role, like=piece))
            count += 1
    return tuple(parts)


def _address(label: str) -> Template:
    """Street words and punctuation stay. Every other word becomes a surname, as many streets' names are."""
    parts: list[str] = []
    for piece in re.findall(rf"{forms.WORD.pattern}|\d+|.", label, re.DOTALL):
        if piece.isdigit():
            parts += ["lead", *["digit"] * (len(piece) - 1)]
        elif not forms.WORD.fullmatch(piece):
            parts.append(f"={piece}")
        elif forms.IDEOGRAPHS.search(piece):
            parts += ["Last", "First", f"={piece[-1]}"] if len(piece) > 2 else [f"={piece[-1]}"]
        elif (ending := forms.street_word(piece)) == piece or folded(piece) in forms.PARTICLES:
            parts.append(f"={piece}")
        elif ending:
            parts += ["Last", f"={ending}"]
        elif piece.isupper() and len(piece) <= 2:  # a state, or part of a postcode
            parts += ["upper"] * len(piece)
        else:
            parts.append(_cased("Last", like=piece))
    return tuple(parts)


def _codes(labels: Sequence[str]) -> list[Template]:
    """Each character becomes any of its class, except in the short start that all the labels share."""
    prefix = labels[0] if len(labels) >= 3 else ""
    for label in labels:
        while not label.startswith(prefix):
            prefix = prefix[:-1]
    # Letters, and up to two digits if seven more follow them, as in a country's calling code.
    start = re.match(r"\D{0,12}(?=\d)(\d\d?(?=(\W*\d){7}))?", labels[0] if labels else "")
    prefix = prefix[: start.end()] if start else ""
    return [_code(label, prefix) for label in labels]


def _code(label: str, prefix: str) -> Template:
    if forms.URL.fullmatch(label):
        return ("=https://example.com/", *["hex"] * 12)
    if forms.IP_ADDRESS.match(label):
        return ("octet", *("=.", "octet") * 3)
    if forms.HEXADECIMAL.fullmatch(label) and re.search("[a-fA-F]", label[2:]):
        digit = "hex" if label.islower() else "HEX"
        parts = [digit if c.isalnum() else f"={c}" for c in label]
        if _UUID.fullmatch(label):  # of version 4
            parts[14] = "=4"
            parts[19] = "=8"
        return tuple(parts)
    rest = label[len(prefix) :]
    has_extension = re.fullmatch(r"[\d\W]+(x|ext\.?) ?\d+", label)
    parts = [f"={c}" if has_extension and c.isalpha() else _class_of(c) for c in rest]
    if not prefix and label[:1] in "123456789":
        parts[:1] = ["lead"]
    is_grouped = re.search(r"\d\W+\d", label)  # as a phone number is, whose length is its form
    if not is_grouped and sum(map(str.isdigit, label)) < LONG_NUMBER:
        parts += ["digit"] * (_LEAST_DIGITS - sum(map(str.isalnum, rest)))
    return (f"={prefix}", *parts)


def _class_of(character: str) -> str:
    if character.isalpha():
        return "upper" if character.isupper() else "lower"
    return "digit" if character.isdigit() else f"={character}"
