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
    formulas = model.rules.formulas
    state = model.variables.state_of.get(j)
    value = model.variables.value_of.get(j)
    words = []
    if (owner := model.variables.owners.get(j)) is not None:
        key = model.variables.groups[owner].key
        words.append("with several rows each" if j == key else f"one for each {model.columns[key].name}")
    if model.columns[j].gaps and state in formulas:
        words.append(f"with gaps that follow from {_listed(_others(model, j, formulas[state].sources))}")
    elif model.columns[j].gaps:
        words.append("with gaps")
    if value in formulas:
        words.append(f"follows from {_listed(_others(model, j, formulas[value].sources))}")
    elif value in model.in_core:
        words.append("in the core")
    elif value is not None and (names := _others(model, j, _parents(model, value))):
        words.append(f"depends on {_listed(names[:_NAMED])}")
    return words


def _parents(model: TableModel, v: int) -> list[int]:
    """The variables that a follower depends on, the most important first."""
    follower = model.steps[model.order.index(v) - len(model.in_core)].followers[0]
    influences = follower.influences(len(model.encoding))
    ranked = np.argsort(-influences, kind="stable")[: np.count_nonzero(influences > 0.1)].tolist()
    return follower.scale.sources + [source for f in ranked for source in model.encoding.sources(f)]


def _others(model: TableModel, j: int, sources: list[int]) -> list[str]:
    """The names of these variables' columns, each once, and without column j."""
    columns = dict.fromkeys(model.variables[v].column for v in sources)
    return [str(model.columns[k].name) for k in columns if k != j]


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def node_weights(model: TableModel) -> tuple[Array, Array]:
    """The least sizes of the nodes that followers mix, up to all the rows, and their mean weights."""
    followers = [
        step.followers[0]
        for step in model.steps
        if step.followers and step.variable not in model.rules.formulas
    ]
    weights = np.zeros(len(NODE_SIZES))
    for follower in followers:
        weights += (NODE_SIZES[:, None] == follower.members.sizes) @ follower.members.weights
    weights[0] += not followers
    rows = max((int(follower.tree.size[0]) for follower in followers), default=1)
    return np.where(NODE_SIZES > 0, NODE_SIZES.clip(max=rows), rows).astype(float), weights / weights.sum()
