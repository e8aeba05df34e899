"""What a column's name hints at. It settles only what the cells leave in doubt."""

import re
import unicodedata
from typing import Any, NamedTuple

_PEOPLE = (
    "user|customer|cust|client|patient|employee|emp|staff|student|person|contact|owner|author|passenger|member"
    "|doctor|physician|nurse|teacher|manager|agent|rep|driver|guest|buyer|seller|respondent|participant|subject"
    "|household|account|acct|card|passport|policy|kunde|mitarbeiter|cliente|paciente"
)
_FULL_NAME = re.compile(
    rf"""({_PEOPLE}|first|last|full|given|family|middle|maiden|sur|nick|vor|nach)\ ?name$
    | ^(prénom|cognome|apellidos?|achternaam|имя|фамилия|фио|姓名|氏名|名前|이름)$""",
    re.VERBOSE,
)
_PERSON = re.compile(rf"({_PEOPLE})s?$|\b(names?|nom|nome|nombre|naam|by|to|from|who)$")
_THING = re.compile(
    r"""\b(city|town|state|country|county|region|province|district|place|location|origin|destination|station|airport
    |make|model|brand|manufacturer|colou?r|product|item|sku|article|category|class|type|status|store|shop|branch
    |department|dept|species|breed|variety|team|zip|zipcode|postcode|postal|isbn|ean|upc|version|band|range|level
    |stadt|ort|land|marke|farbe|ville|pays|ciudad|pais|città|город|城市)s?\b""",
    re.VERBOSE,
)
_QUANTITY = re.compile(
    r"""\b(year|quarter|qtr|month|week|day|date|hour|minute|second|time|timestamp|epoch|step|period|rank|age|count
    |amount|total|sum|revenue|sales|price|cost|value|income|salary|budget|gross|cap|assets|population|pop|gdp|byte
    |size|volume|view|area|distance|duration|score|line)s?\b""",
    re.VERBOSE,
)
_ID = re.compile(
    r"^id\b|\b(id|uuid|guid|ssn|iban|mrn)$"
    rf"|({_PEOPLE}|order|invoice|nhs|security) ?(id|no|nr|num|number|code|key|ref)$"
)
_CONTACT = re.compile(r"phone|mobile|\btel\b|tel[eé]fono?|\bfax\b|passport|\baddr|adress|\bstreet")
_COMMENT = re.compile(r"comment|\bnotes?\b|remark|feedback|message|\btext\b|specify|bemerkung|kommentar")


class Hints(NamedTuple):
    name: bool  # it says outright that cells are people's names
    person: bool
    thing: bool
    quantity: bool
    id: bool
    contact: bool
    comment: bool

    @classmethod
    def of(cls, header: Any) -> "Hints":
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", unicodedata.normalize("NFC", str(header)))
        words = spaced.lower().rstrip("0123456789 ").strip()  # "address line" for AddressLine2
        name, thing, quantity, is_id, contact, comment = (
            bool(pattern.search(words))
            for pattern in (_FULL_NAME, _THING, _QUANTITY, _ID, _CONTACT, _COMMENT)
        )
        person = not thing and bool(
            _PERSON.search(words) or (is_id and re.search(rf"^id$|\b({_PEOPLE})", words))
        )
        return cls(name, person, thing and not name, quantity, is_id, contact, comment)
