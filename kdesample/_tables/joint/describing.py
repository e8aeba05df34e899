"""Say what follows from what."""

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.followers.growing import NODE_SIZES
from kdesample._tables.joint.model import TableModel

_NAMED = 3  # of the columns that one depends on


def column_notes(model: TableModel) -> list[str]:
    """For each column, how it was read and where its cells come from."""
    return [", ".join([column.describe(), *_origin(model, j)]) for j, column in enumerate(model.columns)]


def _origin(model: TableModel, j: int) -> list[str]:
    variables = model.variables
    formulas = model.rules.formulas
    state = variables.state_of.get(j)
    value = variables.value_of.get(j)

    def names(sources: list[int]) -> str:
        others = dict.fromkeys(variables[v].column for v in sources if variables[v].column != j)
        return " and ".join(
            str(model.columns[k].name) for k in list(others)[: None if value in formulas else _NAMED]
        )

    words = []
    if model.columns[j].gaps:
        words.append(
            f"with gaps that follow from {names(formulas[state].sources)}"
            if state in formulas
            else "with gaps"
        )
    if value in formulas:
        return [*words, f"follows from {names(formulas[value].sources)}"]
    if value in model.in_core:
        return [*words, "in the core"]
    for step in model.steps:
        if step.variable == value:
            follower = step.followers[0]
            influences = follower.influences(len(variables))
            ranked = np.argsort(-influences, kind="stable")[: np.count_nonzero(influences > 0.1)]
            if named := names(follower.scale.sources + ranked.tolist()):
                words.append(f"depends on {named}")
    return words


def node_weights(model: TableModel) -> tuple[Array, Array]:
    """The least sizes of the nodes that followers mix, up to all the rows, and their mean weights."""
    followers = [
        step.followers[0]
        for step in model.steps
        if step.followers and step.variable not in model.rules.formulas
    ]
    weights = np.zeros(len(NODE_SIZES))
    for follower in followers:
        weights[np.isin(NODE_SIZES, follower.sizes)] += follower.weights
    weights[0] += not followers
    rows = max((int(follower.tree.size[0]) for follower in followers), default=1)
    return np.where(NODE_SIZES > 0, NODE_SIZES.clip(max=rows), rows).astype(float), weights / weights.sum()
