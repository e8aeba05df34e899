"""Several trees and their laws as one, with a root for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.node_laws import LevelLaws, NumberLaws
from kdesample._kernels.trees import Tree

type Grown = tuple[Tree, Any]  # a tree, and the laws of its nodes


def joined(grown: Sequence[Grown]) -> tuple[Tree, NumberLaws | LevelLaws, Array]:
    """The nodes of all the trees, their laws, and the roots. The marginal law is added at the end."""
    trees, laws = zip(*grown, strict=True)
    roots = np.cumsum([0, *(len(tree.size) for tree in trees[:-1])])
    words = np.cumsum([0, *(len(tree.words) for tree in trees[:-1])])
    moved = [
        tree._replace(child=tree.child + int(root), word=tree.word + int(word))
        for tree, root, word in zip(trees, roots, words, strict=True)
    ]
    forest = Tree(*map(np.concatenate, zip(*moved, strict=True)))
    parts = [*laws, _marginal(laws[0])]
    first = np.r_[0, np.concatenate([np.diff(part.first) for part in parts]).cumsum()]
    rest = map(np.concatenate, zip(*(part[1:] for part in parts), strict=True))
    return forest, type(laws[0])(first, *rest), roots


def _marginal(laws: NumberLaws | LevelLaws) -> NumberLaws | LevelLaws:
    """Numbers are uniform on their scale. Levels have the shares that they have in the root."""
    if isinstance(laws, NumberLaws):
        return NumberLaws(np.array([0, 2]), np.array([[0.0, 0.0], [1.0, 1.0]]), np.array([[0.0, 0.0, 1.0]]))
    return LevelLaws(laws.first[:2], laws.levels[: laws.first[1]], laws.shares[: laws.first[1]])
