"""Grow a tree that parts rows by the law of one column, and walk rows down it.

Features are small integers, called bins. Every split is a set of one feature's bins, kept as bits. Nodes
are numbered breadth first, and a node's second child comes right after its first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, kernel, plain_kernel
from kdesample._kernels.simd import at

LEAST_LEAF = 5
_BATCH = 64
_FIRST_SAMPLE = 1024  # rows of a large node that are searched for a split
_SECOND_SAMPLE = 16_384  # and that are searched if those show none
_MOST_CLASSES = 8  # of equal count, for numbers; a popular value adds its own
_ROWS_PER_CLASS = 5
_UNEVEN = 0.8  # weights matter to a split if a sample by weight has under this share of the rows
_PENALTY = 0.85  # a lower one grows deeper trees, which fit more closely and copy more
_SUBSET_PENALTY = 0.3  # nats for each level that a split may send either way


class Tree(NamedTuple):
    feature: Array  # (nodes,): what each node tests, or -1 for a leaf; one past the last is the prediction
    child: Array  # (nodes,): its first child
    word: Array  # (nodes,): where its set of bins starts in `words`
    size: Array  # (nodes,): how many training rows reached it
    words: Array  # uint64: the bit of each bin that goes to the second child is set


class _Data(NamedTuple):
    bins: Array  # (rows, features), uint16
    n_bins: Array  # (features,)
    nominal: Array  # (features,): whether the order of its bins means nothing
    keys: Array  # (rows,): the column's value or level, as a rank; they never fall
    weights: Array  # (rows,), or none if they are equal
    numeric: bool
    least_leaf: int


class _Scratch(NamedTuple):
    order: Array  # the rows, node by node, and by key within each
    spare: Array
    start: Array  # (nodes,): where each node's rows start in `order`
    sample: Array  # (features, rows): the bins of the rows that are searched
    classes: Array  # of those rows
    by_rank: Array  # their classes, sorted by the rank of their bins
    totals: Array  # (classes,)
    lefts: Array  # (classes,)
    ends: Array  # (bins,): where each rank's rows end in `by_rank`
    counts: Array  # (bins,), and zero between uses
    means: Array  # (bins,): each level's mean class
    ranked: Array  # (bins,): the levels that are there, by mean class
    rank_of: Array  # (bins,)
    entropy: Array  # k log k


def grow(
    bins: Array, n_bins: Array, nominal: Array, keys: Array, numeric: bool, weights: Array | None = None
) -> tuple[Tree, Array, Array]:
    """The tree of rows that are sorted by key; those rows leaf by leaf; and where each node's rows start."""
    n = len(keys)
    least_leaf = max(LEAST_LEAF, n // 40_000)  # which bounds the size of a model
    most_nodes = 2 * (n // LEAST_LEAF) + 1
    most_bins = int(n_bins.max())
    sampled = min(n, _SECOND_SAMPLE)
    feature, child, word, size = np.empty((4, most_nodes), np.int32)
    tree = Tree(feature, child, word, size, np.zeros(most_nodes * words_for(most_bins), np.uint64))
    scratch = _Scratch(
        order=np.arange(n, dtype=np.int32),
        spare=np.empty(n, np.int32),
        start=np.empty(most_nodes, np.int32),
        sample=np.empty((len(n_bins), sampled), np.uint16),
        classes=np.empty(sampled, np.uint32),
        by_rank=np.empty(sampled, np.uint32),
        totals=np.empty(sampled, np.uint32),
        lefts=np.empty(sampled, np.uint32),
        ends=np.zeros(most_bins, np.uint32),
        counts=np.zeros(most_bins, np.uint32),
        means=np.zeros(most_bins),
        ranked=np.zeros(most_bins, np.uint32),
        rank_of=np.zeros(most_bins, np.uint32),
        entropy=_ENTROPY,
    )
    weights = weights if weights is not None and np.ptp(weights) else np.zeros(0)
    data = _Data(bins, n_bins, nominal, keys, weights, numeric, least_leaf)
    nodes, words = _grow(data, tree, scratch)
    feature, child, word, size = (array[:nodes].copy() for array in tree[:4])
    return Tree(feature, child, word, size, tree.words[:words].copy()), scratch.order, scratch.start[:nodes]


_ENTROPY = np.arange(_SECOND_SAMPLE + 2) * np.log(np.arange(_SECOND_SAMPLE + 2).clip(1))


def words_for(n_bins: Array | int) -> Array | int:
    return (n_bins + 63) // 64


@plain_kernel
def _grow(data: _Data, tree: Tree, scratch: _Scratch) -> tuple[int, int]:
    """Return how many nodes and words were used."""
    scratch.start[0] = 0
    tree.size[0] = len(scratch.order)
    nodes = 1
    words = 0
    node = 0
    while node < nodes:
        rows = scratch.order[scratch.start[node] : scratch.start[node] + tree.size[node]]
        tree.feature[node] = -1
        tree.child[node] = 0
        tree.word[node] = words
        chosen = -1
        # A sample by weight shows the dependence that weights make. All rows show the light ones' own.
        heavy = _sample_by_weight(data.weights, rows, scratch.spare)
        for attempt in range(0 if 0 < heavy < _UNEVEN * len(rows) else 2, 4):
            some = scratch.spare[:heavy] if attempt < 2 else rows
            most = _SECOND_SAMPLE if attempt % 2 else _FIRST_SAMPLE
            fewest = _FIRST_SAMPLE + 1 if attempt % 2 else 0
            if chosen < 0 and len(some) >= max(2 * data.least_leaf, fewest):
                chosen = _choose_split(data, scratch, some, most, tree.words[words:])
        if chosen >= 0:
            first = _partition(data, rows, chosen, tree.words[words:], scratch.spare)
            tree.feature[node] = chosen
            tree.child[node] = nodes
            scratch.start[nodes] = scratch.start[node]
            scratch.start[nodes + 1] = scratch.start[node] + first
            tree.size[nodes] = first
            tree.size[nodes + 1] = len(rows) - first
            nodes += 2
            words += (data.n_bins[chosen] + 63) // 64
        node += 1
    return nodes, words


@helper
def _sample_by_weight(weights: Array, rows: Array, out: Array) -> int:
    """List rows in proportion to their weights, but each at most once, and return how many."""
    total = 0.0
    squares = 0.0
    for i in range(len(rows) if len(weights) else 0):
        total += weights[rows[i]]
        squares += weights[rows[i]] ** 2
    count = 0
    due = 0.5
    for i in range(len(rows) if total else 0):
        due += min(weights[rows[i]] * total / squares, 1.0)
        if due >= 1:
            out[count] = rows[i]
            count += 1
            due -= 1
    return count


@helper
def _choose_split(data: _Data, scratch: _Scratch, rows: Array, most: int, words: Array) -> int:
    """Search at most `most` of the rows. Set the best split's bits and return its feature, or return -1.

    The best has the largest gain in multinomial log-likelihood, less the cost of having searched for it.
    """
    stride = (len(rows) + most - 1) // most
    n = len(rows) // stride
    n_classes = _classify(data, scratch, rows, stride, n)
    if n_classes < 2:
        return -1
    last = len(data.n_bins) - 1
    for i in range(n):
        row = rows[i * stride]
        for f in range(last + 1):
            scratch.sample[f, i] = at(data.bins, (row, f))
    least = max(LEAST_LEAF, data.least_leaf // stride)
    freedom = n_classes - 1
    best_gain = _PENALTY * (freedom / 2 + math.sqrt(freedom) + 1)
    best = -1
    best_low = 0
    best_high = 0
    for f in range(last + 2):  # the last round ranks the best feature's bins again
        if f > last and best < 0:
            return -1
        g = f if f <= last else best
        ranks = _sort_by_rank(scratch, scratch.sample[g, :n], data.n_bins[g], data.nominal[g])
        if f <= last:
            gain, low, high = _best_run(scratch, ranks, n, n_classes, least, data.nominal[f])
            if gain > best_gain:
                best_gain = gain
                best = f
                best_low = low
                best_high = high
    _set_bits(scratch, words, data.n_bins[best], data.nominal[best], ranks, best_low, best_high, n)
    return best


@helper
def _classify(data: _Data, scratch: _Scratch, rows: Array, stride: int, n: int) -> int:
    """Give each sampled row a class, and return how many there are. Equal keys always share one.

    Numbers fall into classes of about equal count. Each level is a class, but those seen once share one.
    """
    goal = n / min(max(n // _ROWS_PER_CLASS, 2), _MOST_CLASSES)
    n_classes = 0
    current = -1
    lone = -1
    i = 0
    while i < n:
        stop = i + 1
        while stop < n and data.keys[rows[stop * stride]] == data.keys[rows[i * stride]]:
            stop += 1
        if data.numeric:
            fresh = current < 0 or scratch.totals[current] + 0.5 > goal or stop - i >= goal
        else:
            fresh = stop - i > 1 or lone < 0
            lone = n_classes if fresh and stop - i == 1 else lone
            current = lone
        if fresh:
            current = n_classes
            scratch.totals[current] = 0
            n_classes += 1
        scratch.totals[current] += stop - i
        for j in range(i, stop):
            scratch.classes[j] = current
        i = stop
    return n_classes


@helper
def _sort_by_rank(scratch: _Scratch, bins: Array, n_bins: int, nominal: bool) -> int:
    """Rank the bins that have rows, counting-sort the rows' classes by that, and return how many ranks."""
    counts = scratch.counts
    ranked = scratch.ranked
    ranks = 0
    if nominal:
        for i in range(len(bins)):
            if counts[bins[i]] == 0:
                ranked[ranks] = bins[i]
                scratch.means[bins[i]] = 0.0
                ranks += 1
            counts[bins[i]] += 1
            scratch.means[bins[i]] += scratch.classes[i]
        for rank in range(ranks):
            scratch.means[ranked[rank]] /= counts[ranked[rank]]
        _shell_sort(ranked[:ranks], scratch.means)
    else:
        for i in range(len(bins)):
            counts[bins[i]] += 1
        for b in range(n_bins):
            ranked[np.uint64(min(ranks, n_bins - 1))] = b
            ranks += counts[np.uint64(b)] > 0
    total = 0
    for rank in range(ranks):
        b = ranked[rank]
        scratch.rank_of[b] = rank
        scratch.ends[rank] = total
        total += counts[b]
        counts[b] = 0
    for i in range(len(bins)):
        rank = scratch.rank_of[bins[i]]
        scratch.by_rank[scratch.ends[rank]] = scratch.classes[i]
        scratch.ends[rank] += 1
    return ranks


@helper
def _shell_sort(items: Array, keys: Array) -> None:
    for gap in (121, 40, 13, 4, 1):
        for i in range(gap, len(items)):
            item = items[i]
            j = i
            while j >= gap and keys[items[j - gap]] > keys[item]:
                items[j] = items[j - gap]
                j -= gap
            items[j] = item


@helper
def _best_run(
    scratch: _Scratch, ranks: int, n: int, n_classes: int, least: int, nominal: bool
) -> tuple[float, int, int]:
    """The best run of ranks to part from the rest, as (gain, low, high): a prefix, or one level alone."""
    entropy = scratch.entropy
    lefts = scratch.lefts
    best = -math.inf
    best_low = 0
    best_high = 0
    for alone in range(2 if nominal and ranks > 2 else 1):
        cost = math.log(ranks) + (_SUBSET_PENALTY * ranks if nominal and not alone and ranks > 3 else 0.0)
        for c in range(n_classes):
            lefts[c] = 0
        gain = 0.0
        first = np.uint32(0)  # of the rows in the run
        start = np.uint32(0)
        for rank in range(ranks):
            stop = scratch.ends[rank]
            for i in range(start, stop):  # move a row into the run
                c = scratch.by_rank[i]
                left = lefts[c]
                right = np.uint32(scratch.totals[c] - left)
                gain += at(entropy, (left + 1,)) - entropy[left] + at(entropy, (right - 1,)) - entropy[right]
                lefts[c] += 1
            size = np.int64(stop - first)
            net = gain + at(entropy, (n,)) - at(entropy, (size,)) - at(entropy, (n - size,)) - cost
            if net > best and size >= least and n - size >= least:
                best = net
                best_low = rank if alone else 0
                best_high = rank + 1
            if alone:
                for i in range(start, stop):
                    lefts[scratch.by_rank[i]] = 0
                gain = 0.0
                first = stop
            start = stop
    return best, best_low, best_high


@helper
def _set_bits(
    scratch: _Scratch, words: Array, n_bins: int, nominal: bool, ranks: int, low: int, high: int, n: int
) -> None:
    """The run goes to the first child. A bin with no rows goes with its neighbours, or with the majority."""
    middle: Any = np.int64(scratch.ranked[high - 1] + scratch.ranked[min(high, ranks - 1)]) // 2
    if high < ranks and scratch.ranked[high] == n_bins - 1:  # a gap's bin, which has no neighbours
        middle = n_bins - 2
    in_run = scratch.ends[high - 1] - (scratch.ends[low - 1] if low else 0)
    for b in range(n_bins):
        second = b > middle
        if nominal:
            rank = scratch.rank_of[b]  # which is left over from another feature if the bin has no rows
            seen = rank < ranks and scratch.ranked[rank] == b
            second = not low <= rank < high if seen else 2 * in_run < n
        words[b >> 6] |= np.uint64(second) << np.uint64(b & 63)


@helper
def _goes_second(words: Array, start: int, b: int) -> Any:
    return np.int64(at(words, (start + (b >> 6),)) >> np.uint64(b & 63) & np.uint64(1))


@helper
def _partition(data: _Data, rows: Array, chosen: int, words: Array, spare: Array) -> int:
    """Put the first child's rows first, keeping their order, and return how many they are."""
    firsts = 0
    seconds = 0
    for i in range(len(rows)):
        row = rows[i]
        second = _goes_second(words, 0, np.int64(at(data.bins, (row, chosen))))
        rows[np.uint64(firsts)] = row
        spare[np.uint64(seconds)] = row
        firsts += 1 - second
        seconds += second
    for i in range(seconds):
        rows[firsts + i] = spare[i]
    return firsts


@kernel
def walk(tree: Tree, bins: Array, predicted: Array, rows: Array, leaves: Array) -> None:
    """Move `leaves` from a root to the leaves of `rows`. `bins` is (features, all rows).

    `predicted` is for `rows` alone. Rows go down in batches, a level at a time, so that their loads overlap.
    """
    for first in range(0, len(rows), _BATCH):
        moved = True
        while moved:
            moved = False
            for i in range(first, min(first + _BATCH, len(rows))):
                node = at(leaves, (i,))
                feature = at(tree.feature, (node,))
                if feature >= 0:
                    own = at(bins, (min(feature, len(bins) - 1), at(rows, (i,))))
                    b = at(predicted, (i,)) if feature == len(bins) else own
                    second = _goes_second(tree.words, at(tree.word, (node,)), np.int64(b))
                    leaves[np.uint64(i)] = at(tree.child, (node,)) + second
                    moved = True


@kernel
def find_ancestors(tree: Tree, sizes: Array, out: Array) -> None:
    """Set `out[node, k]`, which is `node`, to the last node on the way there that has `sizes[k]` rows."""
    for node in range(len(tree.size)):
        for child in range(tree.child[node], tree.child[node] + 2 * (tree.feature[node] >= 0)):
            for k in range(len(sizes)):
                out[child, k] = child if tree.size[child] >= sizes[k] else out[node, k]
