"""How well a classifier tells synthetic rows from held-out ones, beside CART, on one core.

python examples/benchmarks/tables.py TABLE.csv [TABLE.csv ...]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from timing import header, line, use_cores
from xgboost import XGBClassifier

import kdesample as ks


def as_numbers(frames):
    """Each frame with a column for each level, and its numbers scaled to a range of one. A gap is -1."""
    both = pd.concat(frames, ignore_index=True)
    numbers = both.select_dtypes("number")
    scaled = (numbers - numbers.min()) / (numbers.max() - numbers.min()).replace(0, 1)
    marks = [pd.get_dummies(both[name], dummy_na=True) / 2 for name in both if name not in numbers]
    matrix = np.column_stack([scaled.fillna(-1), *marks]).astype(np.float32)
    return np.split(matrix, np.cumsum([len(frame) for frame in frames])[:-1])


def cart(train):
    """synthpop's method: a cell is copied from a row in the same leaf of a tree on the columns before it."""
    rng = np.random.default_rng(0)
    known = np.zeros((len(train), 1), np.float32)
    new = known
    columns = {}
    for name, cells in train.items():
        numeric = cells.dtype.kind in "iuf"
        tree = (DecisionTreeRegressor if numeric else DecisionTreeClassifier)(min_samples_leaf=20)
        tree.fit(known, cells.rank(na_option="top") if numeric else pd.factorize(cells)[0])
        leaves = tree.apply(known)
        by_leaf = np.argsort(leaves)
        first, last = (np.searchsorted(leaves[by_leaf], tree.apply(new), side) for side in ("left", "right"))
        donors = by_leaf[rng.integers(first, last)]
        columns[name] = cells.array[donors]
        (features,) = as_numbers([train[[name]]])
        known = np.c_[known, features]
        new = np.c_[new, features[donors]]
    return pd.DataFrame(columns)


def ours(train):
    return ks.Synthesizer().fit(train).sample(len(train), rng=0)


def measures(method, train, held_out):
    """The classifier's AUC, the share of new rows that are nearer to the training half, and the seconds."""
    start = time.perf_counter()
    new = method(train)
    seconds = time.perf_counter() - start
    train, held_out, new = as_numbers([train, held_out, new])
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    labels = np.repeat([0, 1], [len(held_out), len(new)])
    auc = cross_val_score(XGBClassifier(), np.r_[held_out, new], labels, cv=folds, scoring="roc_auc").mean()
    to_train, to_held_out = (
        NearestNeighbors(n_neighbors=1, p=1).fit(real).kneighbors(new[:4000])[0] for real in (train, held_out)
    )
    return auc, np.mean(0.5 + np.sign(to_held_out - to_train) / 2), seconds


if __name__ == "__main__":
    use_cores(1)
    header("Table", "Training rows, columns", "AUC", "CART's", "Copying", "CART's", "Seconds", "CART's")
    for path in map(Path, sys.argv[1:]):
        table = pd.read_csv(path).sample(frac=1, random_state=0)
        half = len(table) // 2
        train = table[:half]
        ours(train)  # compiles
        results = np.array([measures(method, train, table[half : 2 * half]) for method in (ours, cart)])
        cells = [
            f"{value:.{digits}f}" for pair, digits in zip(results.T, (3, 3, 1), strict=True) for value in pair
        ]
        line(path.name.split(".")[0], "{:,}, {}".format(*train.shape), *cells)
