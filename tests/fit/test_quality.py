"""Floors on how well the defaults fit real tables, so that no change can lose quality unnoticed.

Each figure is a mean over three seeded splits into halves. A floor leaves room for another random stream.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

import kdesample as ks

TABLES = {
    "penguins": ks.datasets.penguins,
    "wine": lambda: datasets.load_wine().data,
    "cancer": lambda: datasets.load_breast_cancer().data,
    "moons": lambda: ks.datasets.moons(1000, rng=0),
}


def halves(name):
    """Standardized rows, each moved at random within its rounding so that it has a density."""
    table = TABLES[name]()
    steps = np.array([np.median(np.diff(np.unique(column))) for column in table.T])
    for seed in range(3):
        rng = np.random.default_rng(seed)
        rows = rng.permutation(table + steps * rng.uniform(-0.5, 0.5, table.shape))
        yield np.array_split(rows / table.std(axis=0), 2)


def auc(real, synthetic):
    """How well a forest tells the two apart, by its out-of-bag votes: 0.5 is not at all."""
    labels = np.repeat([0, 1], [len(real), len(synthetic)])
    forest = ExtraTreesClassifier(60, min_samples_leaf=3, bootstrap=True, oob_score=True, random_state=0)
    forest.fit(np.r_[real, synthetic], labels)
    return roc_auc_score(labels, forest.oob_decision_function_[:, 1])


@pytest.mark.parametrize(
    ("model", "name", "least_likelihood", "most_auc"),
    [
        (ks.KDE, "penguins", -3.85, 0.6),
        (ks.KDE, "wine", -15.25, 0.75),
        (ks.KDE, "cancer", -3.9, 0.81),
        (ks.KDE, "moons", -1.76, 0.58),
        (ks.Synthesizer, "penguins", -3.66, 0.59),
        (ks.Synthesizer, "wine", -13.7, 0.63),
        (ks.Synthesizer, "cancer", 6.3, 0.61),
        (ks.Synthesizer, "moons", -1.76, 0.58),
    ],
)
def test_numeric_tables(model, name, least_likelihood, most_auc):
    likelihoods = []
    aucs = []
    for training, held_out in halves(name):
        fitted = model().fit(training)
        likelihoods.append(fitted.logpdf(held_out).mean())
        aucs.append(auc(held_out, fitted.sample(len(held_out), rng=0)))
    assert np.mean(likelihoods) > least_likelihood
    assert np.mean(aucs) < most_auc


@pytest.mark.parametrize(
    ("load", "least_likelihood", "most_auc"),
    [
        (lambda: pd.read_csv(ks.datasets.penguins_path()), -14.5, 0.58),
        (lambda: datasets.load_diabetes(as_frame=True, scaled=False).frame, -25.2, 0.62),
    ],
    ids=["penguins", "diabetes"],
)
def test_mixed_tables(load, least_likelihood, most_auc):
    table = load()
    likelihoods = []
    aucs = []
    for seed in range(3):
        training = table.sample(frac=0.5, random_state=seed)
        held_out = table.drop(training.index)
        fitted = ks.Synthesizer().fit(training)
        likelihoods.append(fitted.logpdf(held_out).mean())
        both = pd.get_dummies(pd.concat([held_out, fitted.sample(len(held_out), rng=0)])).fillna(-1)
        aucs.append(auc(both[: len(held_out)], both[len(held_out) :]))
    assert np.mean(likelihoods) > least_likelihood
    assert np.mean(aucs) < most_auc
