"""Turn a document of any released format into today's, one format at a time."""

from typing import Any

import numpy as np

FORMAT = 2
Record = dict[str, Any]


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
    }


def _synthesizer_from_1(state: Record) -> Record:
    model = state["model"]
    library = None if state["library"] == "cells" else state["library"]
    return state | model | {"library": library, "columns": list(map(_column_from_1, model["columns"]))}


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
    }


def _spelling_from_1(spelling: Record) -> Record:
    if "words" in spelling:
        return {"type": "boolean", "false": spelling["words"][0], "true": spelling["words"][1]}
    return spelling | {"type": "date" if "format" in spelling else "number"}


_FROM_FORMAT_1: dict[str, Any] = {"Mixture": dict, "KDE": _kde_from_1, "Synthesizer": _synthesizer_from_1}
