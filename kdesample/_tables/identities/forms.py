"""The forms that one identifying label can have. A checksum is never consulted."""

import enum
import re

from kdesample._tables.identities import lexicon
from kdesample._tables.identities.lexicon import folded

TITLES = frozenset("mr mrs ms miss dr prof herr frau mme mlle sr sra jr ii iii md phd dds master rev".split())
PARTICLES = frozenset("van von der den de del della di da dos das du la le al el bin ibn y".split())
_ENDINGS = """
    straße strasse str gasse weg platz allee ring ufer damm straat laan plein gracht dreef boulevard
    baan singel steeg hof pad vej gade gatan vägen gata veien katu tie kuja
""".split()
WORD = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0dff\u0e00-\u0e7f'\u2019])+")
IDEOGRAPHS = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]+")
EMAIL = re.compile(r"[^\s@<>]+@[^\s@<>]+\.\w+")
URL = re.compile(r"(https?://|www\.)\S+")
PHONE = re.compile(r"\+\d.{6,}|\(?\d{3}\)?[ .-]\d{2,3}[ .-]\d{4}.*")  # or a social security number
_HANDLE = re.compile(r"@\w{3,}")
IP_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}")
HEXADECIMAL = re.compile(r"\{?[\da-f]{12,}\}?|\{?[\da-f]{0,12}([:.-][\da-f]{0,12}){2,}\}?", re.IGNORECASE)
_DIGITS = re.compile(r"[+(]?\d([() ./-]{0,2}\d){6,}( ?(x|ext\.?) ?\d+)?")
_BAND = re.compile(r"[\d.,]*(00|01|30|^0) ?- ?[\d.,]*(00|99|30)")
_PERIOD = re.compile(r"([A-Z]{1,2} ?)?(19|20)\d\d[-/ ]?[WQHM]?\d\d?")
_DATE = re.compile(r"(19|20)\d\d([-/.]?(19|20)\d\d|[-/.]\d\d?[-/.]\d\d?)|\d\d?[-/.]\d\d?[-/.](19|20)\d\d")
_CODE = re.compile(r"[A-Z\d]+([ ./-][A-Z\d]+)*|[\w+/=-]{16,}", re.ASCII)
_EASTERN_STREET = re.compile(r"[路街巷道号號丁番로길]")
# Identifiers that may be only a part of a label.
_WITHIN = re.compile(
    r"""(?<![\d.,])(
        \d{9,}(?<!0000)  # an account, a card or a phone, but not a round amount
        | (?!(19|20)\d\d\D(19|20))\d{4}([ -]\d{4}){2}  # a card or an IBAN in groups, but not years
        | \(?\d{3}\)?[ .-]\d{2,3}[ .-]\d{4} | \+\d([() -]{0,2}\d){8,}  # a phone
    )(?!\d)
    | [/\\](Users|home)[/\\]\w  # someone's own folder
    """,
    re.VERBOSE,
)
_AND = re.compile(r" ?[&;] ?| (?:/|and|und|et) ", re.IGNORECASE)  # between two people's names
_BEFORE_A_NAME = re.compile(r"\b(\w+e[dn] by|(paid|sent|sold) by|to|from|for|with|attn)\b:? ", re.IGNORECASE)
_LONGEST_NAME = 60  # characters
_SEARCHED = 500  # characters of a label, for a name


class Form(enum.Enum):
    NAME = "names"
    ADDRESS = "addresses"
    EMAIL = "e-mail addresses"
    CODE = "ids"  # phones, cards, accounts, national ids, hashes and the addresses of machines
    TEXT = "free text"


def form_of(label: str) -> Form | None:
    """The form that gives one label away, even among harmless ones. Names need more evidence."""
    label = label.strip()
    if EMAIL.search(label):
        return Form.EMAIL
    digits = sum(map(str.isdigit, label))
    if URL.fullmatch(label) or _HANDLE.fullmatch(label) or IP_ADDRESS.match(label):
        return Form.CODE
    if any(pattern.fullmatch(label) for pattern in (_BAND, _PERIOD, _DATE)):
        return None
    if not digits:
        return _form_within(label)
    is_hexadecimal = HEXADECIMAL.fullmatch(label) and sum(map(str.isalnum, label)) >= 12
    if _DIGITS.fullmatch(label) or is_hexadecimal or (_CODE.fullmatch(label) and digits >= 6):
        return Form.CODE
    if _is_long_token(label):
        return Form.CODE
    return Form.ADDRESS if _is_address(label) else _form_within(label)


def _form_within(label: str) -> Form | None:
    """As in "Visa 4111111111111111", "Ann Berg & Tom Diaz" and "Approved by Ann Berg"."""
    if _WITHIN.search(label):
        return Form.CODE
    parts = _AND.split(label)
    if len(parts) > 1 and _starts_with_a_name(parts[-1]):
        is_first_name = " " not in parts[0] and count_names(parts[0])  # as in Ann and Tom Berg
        if is_first_name or _starts_with_a_name(parts[0]):
            return Form.NAME
    if any(_starts_with_a_name(label[cue.end() :]) for cue in _BEFORE_A_NAME.finditer(label[:_SEARCHED])):
        return Form.TEXT
    return None


def _starts_with_a_name(text: str) -> bool:
    """A first name and a surname, after any title, that are not together a place."""
    words = [word for word in name_words(text[:_LONGEST_NAME])[:3] if len(word) > 1][:2]
    if len(words) < 2 or not all(word[0].isupper() for word in words):
        return False
    first, last = lexicon.all_names()
    given, surname = map(folded, words)
    is_ordinary = {given, surname} <= lexicon.ordinary_words()
    is_place = f"{given} {surname}" in lexicon.public_labels()
    return given in first and surname in last and not is_ordinary and not is_place


def holds_a_name(label: str) -> bool:
    """Anywhere in it. That says little of one label, as schools and brands are named after people."""
    return any(_starts_with_a_name(label[word.start() :]) for word in WORD.finditer(label[:_SEARCHED]))


def _is_long_token(label: str) -> bool:
    """A key or a hash has digits here and there. An early underscore marks a name such as plan_2024_v2."""
    if len(label) < 20 or not _CODE.fullmatch(label):
        return False
    return len(re.findall(r"\d+", label)) >= 2 and "_" not in label[:8]


def street_word(word: str) -> str | None:
    """The word itself if it is one, such as Road; or its ending, such as the -straße of Hauptstraße."""
    known = lexicon.street_words()
    if folded(word) in known:
        return word
    endings = (word[start:] for start in range(3, len(word) - 2))
    return next((end for end in endings if folded(end) in known and end in _ENDINGS), None)


def _is_address(label: str) -> bool:
    if _EASTERN_STREET.search(label) and len(label) > 5:
        return True
    words = WORD.findall(label)
    streets = [(word, street_word(word)) for word in words[:12]]
    has_number = re.search(r"(?<![\w.])\d+[a-zA-Z]?(?![\w.%])|^\d+\. ", label)
    if not has_number:
        return False
    if any(ending and ending != word for word, ending in streets):  # as in Hauptstraße 5
        return True
    is_prose = label.islower() and not label[0].isdigit()
    return len(words) > 1 and any(ending for _, ending in streets) and not is_prose


def name_words(label: str) -> list[str]:
    """The words of a name, without titles and particles."""
    return [word for word in WORD.findall(label) if folded(word) not in TITLES | PARTICLES]


def name_score(label: str) -> float:
    """From 0 to 1: how much a label looks like someone's name."""
    stem = label.rstrip("0123456789") if label.islower() else label  # a login may end in digits
    if len(label) > _LONGEST_NAME or re.search(r"[\d<>=&%/]", stem):
        return 0.0
    first, last = lexicon.all_names()
    joined = label.replace(" ", "").replace("\u3000", "")
    if IDEOGRAPHS.fullmatch(joined):
        is_known = joined[:1] in last or joined[:2] in last or joined in first
        return float(is_known and len(joined) <= 5 and joined not in lexicon.ordinary_words())
    words = [folded(word) for word in name_words(label)]
    has_title = len(words) < len(WORD.findall(label))
    has_initial = any(len(word) == 1 for word in words)
    words = [word for word in words if len(word) > 1]
    if not words or len(words) > 5:
        return 0.0
    known = [word for word in words if word in first or word in last]
    telling = [word for word in known if word not in lexicon.ordinary_words()]  # unlike Rose or May
    if not telling:
        is_login = len(words) == 1 and label.islower() and _is_run_together(words[0])
        return 0.9 if is_login else 0.0
    if len(words) == 1:
        return 1.0 if has_title or has_initial or len(words[0]) > 2 else 0.3
    has_first = any(word in first for word in telling)
    if has_first and len(known) >= 2:
        return 1.0
    return 0.6 if has_first or has_title or has_initial or len(telling) >= 2 else 0.25


def _is_run_together(word: str) -> bool:
    """As in a login: a first name or an initial, and then a surname."""
    first, last = lexicon.all_names()
    splits = range(1, len(word) - 3)
    return any(word[k:] in last and (k == 1 or (k > 2 and word[:k] in first)) for k in splits)


def count_names(label: str) -> int:
    """How many of its capitalised words are names, and no ordinary word."""
    first, last = lexicon.all_names()
    words = [folded(word) for word in name_words(label) if len(word) > 2 and word[0].isupper()]
    return sum((word in first or word in last) and word not in lexicon.ordinary_words() for word in words)
