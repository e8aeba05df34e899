"""Turn a document of any released format into today's, one format at a time."""

from typing import Any

import numpy as np

FORMAT = 2
type Record = dict[str, Any]


def migrated(content: Record) -> Record:
    kind = content["kind"]
    state = content["state"]
    if content["format"] == 1:
        state = _FROM_FORMAT_1[kind](state)
    elif content["format"] != FORMAT:
        raise ValueError(f"there is no format {content['format']}")
    return {"kind": kind, "state": state}


def split_first_pickle(attributes: Record) -> tuple[Record, Record | None]:
    """Version 0.1.0 pickled a `KDE` as its attributes. Return those that are not its fit, and a document."""
    fit = ("bandwidths_", "weights_", "covariance_", "mixture_", "_members", "_owners", "_rows", "_header")
    others = {name: value for name, value in attributes.items() if name not in fit}
    if "mixture_" not in attributes:
        return others, None
    centres, log_weights, bounds, covariances = attributes["mixture_"].arrays
    mixture = {"centres": centres, "log_weights": log_weights, "bounds": bounds, "covariances": covariances}
    mixture |= {"dtype": attributes["mixture_"].dtype.name, "rtol": attributes["mixture_"].rtol}
    state = attributes | {"params": None, "header": attributes["_header"], "mixture": mixture}
    return others, {"format": 1, "kind": "KDE", "state": state}


def _kde_from_1(state: Record) -> Record:
    _, names, library = state["header"]
    return {
        "params": state["params"],
        "mixture": state["mixture"],
        "names": names and list(names),
        "library": library,
        "covariance": state["covariance_"],
        "bandwidths": state["bandwidths_"],
        "weights": state["weights_"],
        "members": state["_members"],
        "owners": state["_owners"],
        "rows": state["_rows"],
        "fold": None,
    }


def _synthesizer_from_1(state: Record) -> Record:
    """It is a core with no followers. Each of its links becomes a lookup for each variable of its target."""
    model = state["model"]
    columns = list(map(_column_from_1, model["columns"]))
    variables = [[j, role] for j, column in enumerate(columns) for role in _roles_in_1(column)]
    linked = {link["target"] for link in model["links"]}
    coded = [
        j for j, column in enumerate(columns) if _levels_in_1(column) + column["gaps"] > 1 and j not in linked
    ]
    maps = [column["map"] | {"column": j} for j, column in enumerate(columns) if column["type"] == "numbers"]
    formulas = [formula for link in model["links"] for formula in _lookups_from_1(link, columns, variables)]
    unused = {"cuts": np.zeros(0), "centres": np.zeros(1), "heights": np.zeros(1)}
    return state | {
        "params": state["params"] | {"rules": None},
        "library": None if state["library"] == "cells" else state["library"],
        "columns": columns,
        "groups": [],
        "variables": variables,
        "encoding": {"pairs": [], "encoders": [unused] * len(variables)},
        "rules": {"formulas": formulas, "constraints": [], "orders": []},
        "core": model | {"keep": model["keep"] * 1.0, "maps": maps, "coded": np.array(coded, np.int64)},
        "steps": [{"variable": formula["target"], "followers": []} for formula in formulas],
        "log_acceptance": 0.0,
        "leniency": [],
    }


def _levels_in_1(column: Record) -> int:
    """How many codes it has, apart from a gap."""
    return len(column["values"]) if column["class"] == "Levels" else 1


def _roles_in_1(column: Record) -> list[str]:
    levels = _levels_in_1(column)
    has = {"state": column["gaps"] and levels > 0, "level": levels > 1, "number": column["type"] == "numbers"}
    return [role for role in has if has[role]]


def _lookups_from_1(link: Record, columns: list[Record], variables: list[list[Any]]) -> list[Record]:
    """A link's table is by the source's code, or by its range with a gap last. It gives the target's code."""
    source = columns[link["source"]]
    if link["cuts"] is not None:
        role = "number"
    elif _levels_in_1(source) > 1:
        role = "level"
    else:
        role = "state"
    codes = np.asarray(link["table"], float)
    if role == "state" or (role == "level" and not source["gaps"]):
        codes = np.r_[codes, -1]  # a lookup's last entry is for an absent source
    gap = codes == _levels_in_1(columns[link["target"]])
    results = {"state": (gap * 1.0, codes >= 0), "level": (codes.clip(0) * ~gap, (codes >= 0) & ~gap)}
    if not source["gaps"]:
        results = {name: (table, np.r_[applies[:-1], False]) for name, (table, applies) in results.items()}
    common = {"type": "lookup", "rate": 0.0, "tolerance": 0.0, "cuts": link["cuts"]}
    common["source"] = variables.index([link["source"], role])
    return [
        common | {"target": variables.index([link["target"], name]), "table": table, "applies": applies}
        for name, (table, applies) in results.items()
        if [link["target"], name] in variables
    ]


def _column_from_1(column: Record) -> Record:
    kind = {"Column": "placeholders", "Levels": "levels", "Numbers": "numbers"}[column["class"]]
    storage = column["storage"]
    categories = None
    if "categories" in storage:
        left, right, closed = storage.get("intervals", (None, None, None))
        categories = {"levels": storage["categories"], "ordered": storage["ordered"]}
        categories |= {"left": left, "right": right, "closed": closed}
    source = {
        "dtype": storage.get("dtype"),
        "arguments": storage.get("arguments", []),
        "categories": categories,
        "zone": storage.get("zone"),
        "clock": storage.get("clock", False),
        "spelling": _spelling_from_1(storage["spelling"]) if "spelling" in storage else None,
        "unnamed": storage.get("unnamed", False),
        "nullable": column["gaps"],
    }
    period = column.get("period") and np.array(column["period"], float)
    return column | {
        "type": "pseudonyms" if column["kind"] == "pseudonym" else kind,
        "source": source,
        "period": period,
        "bounds": column.get("map", {}).get("bounds"),
        "lower_declared": column.get("declared"),
        "upper_declared": column.get("declared"),
        "month_ends": False,
        "sentinels": [],
        "calendar": None,
    }


def _spelling_from_1(spelling: Record) -> Record:
    if "words" in spelling:
        return {"type": "boolean", "false": spelling["words"][0], "true": spelling["words"][1]}
    return spelling | {"type": "date" if "format" in spelling else "number"}


_FROM_FORMAT_1: dict[str, Any] = {"Mixture": dict, "KDE": _kde_from_1, "Synthesizer": _synthesizer_from_1}
