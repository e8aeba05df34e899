"""Names, places and street words from Faker's locales. Faker is imported when one is first needed."""

import functools
import importlib
import pkgutil
import threading
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

_IMPORTING = threading.Lock()  # Faker's modules import each other, which two threads cannot do at once
USUAL_LOCALE = "en_US"
_FEWEST_NAMES = 30  # first ones, and last ones, of a locale that names are made up from
FILLERS = frozenset(["", *"none unknown n/a na - ? guest anonymous walk-in unassigned other no".split()])
# Words that label categories, though some are also someone's name.
_ORDINARY = """
    january february march april may june july august september october november december jan feb
    mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday
    sunday mon tue wed thu fri sat sun januar februar mai juni juli oktober dezember janvier mars
    avril juin enero marzo abril mayo junio julio agosto spring summer autumn fall winter day night
    morning evening north south east west central new san santa saint fort port lake mount male
    female man woman men women boy girl yes good bad fair best poor rich long short small medium
    large big little high low young old early late light dark hot cold warm rain snow storm gold
    silver bronze diamond ruby pearl amber jade cash card bank credit check free basic standard
    major minor senior junior christian english french german irish alpha beta gamma delta rose lily
    daisy iris violet apple cherry lemon olive rice berry oak ash pine wood stone steel glass field
    hill park bird fox wolf lion bear fish lamb cook baker farmer mason porter carpenter driver
    nurse king queen bishop knight love hope joy win min max ok ford honda toyota nissan mazda
    suzuki kia audi bmw mercedes benz ferrari porsche tesla dodge fiat volvo renault peugeot opel
    skoda bentley lexus subaru hyundai chevrolet jeep austin dell sony florence boston houston
    dallas milan geneva manchester leeds york oxford washington orlando lyon
    红 黄 蓝 绿 白 黑 紫 金 银 高 中 低 大 小 东 南 西 北 男 女 是 否 红色 黄色 蓝色 白色 金色 남 여
"""
# How the names of Faker's lists of places start.
_PLACES = """
    cities city_names real_city_names metropolitan_cities municipalities counties departments prefectures
    provinces regions states countries alpha_
"""
_STREET_WORDS = "st rd ave blvd ln dr ct hwy pl sq box apt suite unit str strasse gata gate vei veien улица"


def folded(text: str) -> str:
    """In lower case, and without accents."""
    if text.isascii():
        return text.lower().strip()
    parted = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(c for c in parted if not "\u0300" <= c <= "\u036f")).strip()


def is_filler(label: str) -> bool:
    """Whether it stands for no one, in a column of people."""
    return len(label) < 12 and label.strip().lower() in FILLERS


@functools.cache
def _providers(topic: str) -> dict[str, Any]:
    with _IMPORTING:
        package = importlib.import_module(f"faker.providers.{topic}")
        modules = [module.name for module in pkgutil.iter_modules(package.__path__) if module.ispkg]
        return {name: importlib.import_module(f"{package.__name__}.{name}").Provider for name in modules}


def _lists(provider: Any) -> Iterator[tuple[str, list[str]]]:
    for attribute in dir(provider):
        words = getattr(provider, attribute, None)
        if not attribute.startswith("_") and isinstance(words, tuple | list | dict):
            yield attribute, [word for word in words if isinstance(word, str)]


class Names(NamedTuple):
    first: frozenset[str]
    last: frozenset[str]


def _names(provider: Any, romanized: bool) -> Names:
    lists = [(name, words) for name, words in _lists(provider) if romanized or "roman" not in name]
    first = frozenset(word for name, words in lists if "first_" in name for word in words)
    last = frozenset(word for name, words in lists if "last_" in name for word in words)
    return Names(first, last)


def _of_one_word(names: frozenset[str]) -> frozenset[str]:
    return frozenset(name for name in names if name.split() == [name] and "-" not in name)


@functools.cache
def names_by_locale() -> dict[str, Names]:
    """As they are written, and only those of one word."""
    by_locale = {}
    for locale, provider in _providers("person").items():
        first, last = map(_of_one_word, _names(provider, romanized=False))
        if min(len(first), len(last)) >= _FEWEST_NAMES:
            by_locale[locale] = Names(first, last)
    return by_locale


@functools.cache
def all_names() -> Names:
    """Folded."""
    every = [_names(provider, romanized=True) for provider in _providers("person").values()]
    first = frozenset().union(*(names.first for names in every))
    last = frozenset().union(*(names.last for names in every))
    return Names(frozenset(map(folded, first)), frozenset(map(folded, last)))


@functools.cache
def ordinary_words() -> frozenset[str]:
    """Months, colours, makes, large cities and the like, folded."""
    colours = _providers("color")[USUAL_LOCALE].all_colors
    zones = [place[4] for place in _providers("geo")[USUAL_LOCALE].land_coords]  # each named for a large city
    cities = [zone.rpartition("/")[2] for zone in zones]
    return frozenset([*_ORDINARY.split(), *map(folded, [*colours, *cities]), *FILLERS])


@functools.cache
def public_labels() -> frozenset[str]:
    """What many tables have, and so is no one's secret: ordinary words, places and colours, folded."""
    labels = [place[2] for place in _providers("geo")[USUAL_LOCALE].land_coords]
    places = tuple(_PLACES.split())
    for provider in _providers("address").values():
        for name, words in _lists(provider):
            if name.startswith(places):
                labels += words
    for provider in _providers("color").values():
        labels += provider.all_colors
    return frozenset(map(folded, set(labels))) | ordinary_words()


@functools.cache
def street_words() -> frozenset[str]:
    """Road, rue, -gatan and so on, folded."""
    words = _STREET_WORDS.split()
    for locale, provider in _providers("address").items():
        # Some locales list the names of streets as their prefixes or their suffixes.
        wanted = {"fi_FI": "street_suf", "sv_SE": "street_suf", "en_MS": "street_pre"}.get(locale, "street_")
        for name, affixes in _lists(provider):
            if name.startswith(wanted) and "fix" in name:
                words += affixes
    single = [word for word in words if len(word.rstrip(".")) > 1 and " " not in word]
    return frozenset(folded(word).rstrip(".") for word in single)
