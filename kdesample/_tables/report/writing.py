"""A report's measures in words, for a terminal and for its page."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_LISTED = 5
DISTANCE = "A distance is the share of rows in the wrong bin; chance is what sampling alone would give."


def headline(measures: Mapping[str, Any]) -> str:
    return "{synthetic:,} synthetic rows against {real:,} real ones.".format(**measures["rows"])


def sections(measures: Mapping[str, Any]) -> dict[str, list[str]]:
    """From `Report.to_dict`: all but the distances, as lines under titles."""
    copies = "{share:.1%} of synthetic rows {what}; chance gives {chance:.1%}"
    rules = sorted(measures["rules"].items(), key=lambda item: -item[1]["broken"])
    found = {
        "Classifier": [f"AUC {measures['auc']:.2f} (0.5: it cannot tell the tables apart; 1: it always can)"],
        "Copying": [
            f"closeness {measures['closeness']:.2f} (0.5: as near as real rows come; 1: copies)",
            copies.format(what="equal a real row", **measures["copies"]),
            copies.format(what="do in all cells but one", **measures["near_copies"]),
        ],
        "Real identifiers": [f"{count:,} in {name}" for name, count in measures["real_identifiers"].items()],
        "Rules": [f"broken in {shares['broken']:.1%}: {rule}" for rule, shares in rules[: 2 * _LISTED]],
    }
    return {title: lines for title, lines in found.items() if lines}


def as_text(measures: Mapping[str, Any]) -> str:
    tables = {"Columns": measures["columns"]}
    if pairs := measures["pairs"]:
        mean = {key: np.mean([pair[key] for pair in pairs.values()]) for key in ("distance", "chance")}
        tables["Pairs"] = {"mean of all": mean} | dict(list(pairs.items())[:_LISTED])
    width = max(len(label) for rows in tables.values() for label in rows) + 2
    lines = [headline(measures), DISTANCE]
    for title, rows in tables.items():
        lines += ["", f"{title:{width + 2}}distance  chance"]
        lines += [
            f"  {label:{width}}{row['distance']:8.3f}{row['chance']:8.3f}" for label, row in rows.items()
        ]
    for title, own in (sections(measures) | {"Problems": measures["problems"] or ["none found"]}).items():
        lines += ["", title, *(f"  {line}" for line in own)]
    return "\n".join(lines)
