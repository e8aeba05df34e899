"""The saved fields of a follower. Its kernels trust every index that passes here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdesample._kernels.node_laws import LevelLaws, NumberLaws
from kdesample._kernels.trees import Tree, words_for
from kdesample._saving.columns import read_map, write_map
from kdesample._saving.fields import Fields
from kdesample._saving.rules import read_number
from kdesample._tables.columns.kinds import MOST_LEVELS
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.followers.features import Encoder, Encoding
from kdesample._tables.followers.follower import Follower, NodeMembers
from kdesample._tables.followers.ridge import SCORE, Ridge
from kdesample._tables.followers.scales import Scale


def write_follower(follower: Follower) -> dict[str, Any]:
    return {
        "scale": follower.scale._asdict(),
        "map": follower.map and write_map(follower.map),
        "ridge": follower.ridge._asdict(),
        "encoder": follower.encoder._asdict(),
        "tree": follower.tree._asdict(),
        "laws": follower.laws._asdict(),
        "members": follower.members._asdict(),
    }


def read_follower(fields: Fields, v: int, encoding: Encoding) -> Follower:
    variables = encoding.variables
    encoder = _read_encoder(fields.record("encoder"))
    tree = _read_tree(fields.record("tree"), [*encoding.encoders, encoder])
    members = _read_members(fields.record("members"), len(tree.size))
    ridge = _read_ridge(fields.record("ridge"), len(encoding))
    n_laws = len(tree.size) + 1
    if variables[v].role != Role.NUMBER:
        levels = _read_level_laws(fields.record("laws"), n_laws, variables[v].n_levels)
        return Follower(v, Scale(), None, ridge, encoder, tree, levels, members)
    scale = _read_scale(fields.record("scale"), variables)
    quantiles = read_map(fields.record("map"))
    laws = _read_number_laws(fields.record("laws"), n_laws)
    return Follower(v, scale, quantiles, ridge, encoder, tree, laws, members)


def _read_scale(fields: Fields, variables: Variables) -> Scale:
    start = read_number(fields, "start", variables) if fields.has("start") else None
    stop = read_number(fields, "stop", variables) if fields.has("stop") else None
    return Scale(start, stop, fields.flag("stretched"))


def write_encoding(encoding: Encoding) -> dict[str, Any]:
    return {
        "pairs": [{"first": first, "second": second} for first, second in encoding.pairs],
        "encoders": [
            None if encoding.n_levels(f) else encoder._asdict() for f, encoder in enumerate(encoding.encoders)
        ],
    }


def read_encoding(fields: Fields, variables: Variables) -> Encoding:
    pairs = [
        (read_number(p, "first", variables), read_number(p, "second", variables))
        for p in fields.records("pairs")
    ]
    counts = [variable.n_levels for variable in variables] + [0] * len(pairs)
    saved = zip(counts, fields.records("encoders"), strict=True)
    encoders = [Encoder.of_levels(count) if count else _read_encoder(encoder) for count, encoder in saved]
    return Encoding(variables, pairs, encoders)


def _read_encoder(fields: Fields) -> Encoder:
    cuts = fields.rising("cuts", None)
    fields.require(len(cuts) < MOST_LEVELS, "cuts", "be few")
    return Encoder(cuts, fields.rising("centres", len(cuts) + 1), fields.rising("heights", len(cuts) + 1))


def _read_members(fields: Fields, nodes: int) -> NodeMembers:
    sizes = fields.indices("sizes", None, below=2**31)
    fields.require(len(sizes) and sizes[0] == 0 and sizes[1:].all(), "sizes", "have one zero, at the start")
    weights = fields.floats("weights", len(sizes), least=0, most=1)
    return NodeMembers(fields.indices("roots", len(sizes), below=nodes), sizes, weights)


def _read_ridge(fields: Fields, n_features: int) -> Ridge:
    slopes = fields.floats("slopes", None)
    features = fields.indices("features", len(slopes), below=n_features)
    return Ridge(features, fields.indices("levels", len(slopes), below=MOST_LEVELS, least=SCORE), slopes)


def _read_tree(fields: Fields, encoders: Sequence[Encoder]) -> Tree:
    feature = fields.indices("feature", None, below=len(encoders), least=-1)
    nodes = len(feature)
    fields.require(0 < nodes < 2**31, "feature", "not be empty")
    words = fields.array("words", "u", None).astype(np.uint64)
    child = fields.indices("child", nodes, below=nodes)
    word = fields.indices("word", nodes, below=len(words) + 1)
    size = fields.indices("size", nodes, below=2**31, least=1)
    splits = np.flatnonzero(feature >= 0)
    left = child[splits]  # and the right one is next to it
    fields.require(((splits < left) & (left < nodes - 1)).all(), "child", "come after its parent")
    fields.require((size[left] + size[left + 1] == size[splits]).all(), "size", "add up")
    needed = words_for(np.array([encoder.n_bins for encoder in encoders])[feature[splits]])
    fields.require((word[splits] + needed <= len(words)).all(), "words", "cover every split")
    feature, child, word, size = (array.astype(np.int32) for array in (feature, child, word, size))
    return Tree(feature, child, word, size, words)


def _read_level_laws(fields: Fields, count: int, n_levels: int) -> LevelLaws:
    levels = fields.indices("levels", None, below=n_levels).astype(np.int16)
    shares = fields.floats("shares", len(levels), least=0, most=1.001)
    return LevelLaws(fields.offsets("first", count, len(levels)), levels, shares)


def _read_number_laws(fields: Fields, count: int) -> NumberLaws:
    knots = fields.floats("knots", None, 2, least=0, most=1)
    first = fields.offsets("first", count, len(knots))
    fields.require((np.diff(first) >= 2).all(), "first", "give each node two knots")
    return NumberLaws(first, knots, fields.floats("tilts", count, 3))
