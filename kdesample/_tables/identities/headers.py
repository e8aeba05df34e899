"""What a column's name hints at. It settles only what the cells leave in doubt."""

import re
import unicodedata
from typing import Any, NamedTuple

_PEOPLE = (
    "user|customer|cust|client|patient|pat|employee|emp|staff|student|person|contact|owner|author|passenger"
    "|member|doctor|physician|nurse|teacher|manager|agent|rep|driver|guest|buyer|seller|respondent"
    "|participant|subject|household|account|acct|card|passport|policy|kunden?|personal|mitarbeiter|cliente"
)
_THINGS = (
    "city|town|state|country|county|region|province|district|place|location|origin|dest|destination|station"
    "|airport|make|model|brand|manufacturer|colou?r|product|item|sku|article|artikel|category|class|type"
    "|status|store|shop|branch|department|dept|center|centre|hospital|school|species|breed|variety|team|job"
    "|title|role|grade|diagnosis|procedure|drug|ndc|zip|postal|post|isbn|ean|upc|version|os|plan|band|range"
    "|level|shift|stadt|ort|land|marke|farbe|ville|pays|ciudad|pais|città|город|城市"
)
_QUANTITIES = (
    "year|quarter|qtr|month|week|day|date|hour|minute|second|time|timestamp|epoch|step|period|rank|age|count"
    "|amount|total|sum|revenue|sales|price|cost|value|income|salary|budget|gross|cap|assets|population|pop"
    "|gdp|byte|size|volume|view|area|distance|duration|score|line"
)
_PLATE = r"(licen[cs]e|number|car|vehicle) ?plate|kennzeichen"
_NUMBER = "id|no|nr|num|number|nummer|code|key|ref"
# A header is about its last word: a "store manager" is a person, and a "customer city" is a place.
_PATTERNS = {
    "name": rf"({_PEOPLE}|first|last|full|given|family|middle|maiden|sur|nick|screen|vor|nach) ?name$"
    r"|^(prénom|cognome|apellidos?|achternaam|имя|фамилия|фио|姓名|氏名|名前|이름)$",
    "person": rf"({_PEOPLE})s?$|\b(names?|nom|nome|nombre|naam|by|to|from|who)$",
    "thing": rf"\b({_THINGS})s? ?({_NUMBER}|name)?$",
    "quantity": rf"\b({_QUANTITIES})s?\b",
    "id": rf"^id\b|\b(id|uuid|guid|ssn|iban|mrn|login|handle|token)$"
    rf"|({_PEOPLE}|order|invoice|nhs) ?({_NUMBER})$",
    "own_id": rf"^id$|\b(ssn|iban|mrn|login|handle|{_PLATE})$|\b({_PEOPLE}) ?({_NUMBER})$",
    "someone": rf"^({_PEOPLE})$",
    "contact": r"(phone|mobile|\btel|tel[eé]fono?|\bfax|passport|\baddr|add?resse?|\bstreet)"
    rf" ?({_NUMBER}|line)?$",
    "personal": r"salary|wage|\bincome|\bpay$|birth|\bborn|\bdob\b|gehalt|geburt|salaire|naissance",
    "comment": r"comment|\bnotes?\b|remark|feedback|message|\btext\b|specify|bemerkung|kommentar",
}


class Hints(NamedTuple):
    name: bool  # it says outright that cells are people's names
    person: bool
    thing: bool
    quantity: bool
    id: bool
    own_id: bool  # of a person
    someone: bool  # it is only a word such as "patient"
    contact: bool
    personal: bool  # such as a salary or a date of birth
    comment: bool

    @classmethod
    def of(cls, header: Any) -> Hints:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", unicodedata.normalize("NFC", str(header)))
        words = spaced.lower().rstrip("0123456789 ").strip()  # "address line" for AddressLine2
        hints = cls(**{name: bool(re.search(pattern, words)) for name, pattern in _PATTERNS.items()})
        return hints._replace(person=hints.person and not hints.thing)
