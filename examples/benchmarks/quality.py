"""Held-out log-likelihood on real tables, in nats per row, beside the usual density estimators.

python examples/benchmarks/quality.py
"""

import numpy as np
from scipy.stats import gaussian_kde
from sklearn import datasets
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from timing import header, line

import kdesample as ks

TABLES = {
    "Penguins": ks.datasets.penguins(),
    "Iris": datasets.load_iris().data,
    "Wine": datasets.load_wine().data,
    "Breast cancer": datasets.load_breast_cancer().data,
}
SEARCH = GridSearchCV(KernelDensity(), {"bandwidth": np.geomspace(0.05, 2, 12)})
MODELS = {
    "SciPy": lambda train, test: gaussian_kde(train.T).logpdf(test.T),
    "scikit-learn's search": lambda train, test: SEARCH.fit(train).score_samples(test),
    "`KDE()`": lambda train, test: ks.KDE().fit(train).logpdf(test),
    '`KDE(covariance="local")`': lambda train, test: ks.KDE(covariance="local").fit(train).logpdf(test),
    "`Synthesizer()`": lambda train, test: ks.Synthesizer().fit(train).logpdf(test),
}


def halves(table, seed):
    """Standardized, and jittered within its rounding, so that spikes on rounded values gain nothing."""
    rng = np.random.default_rng(seed)
    steps = [np.median(np.diff(np.unique(column))) for column in table.T]
    jittered = table + rng.uniform(-0.5, 0.5, table.shape) * steps
    return np.array_split(rng.permutation((jittered - table.mean(axis=0)) / table.std(axis=0)), 2)


if __name__ == "__main__":
    header("Table", "Rows, columns", *MODELS)
    for name, table in TABLES.items():
        means = [
            np.mean([model(*halves(table, seed)).mean() for seed in range(5)]) for model in MODELS.values()
        ]
        line(name, "{}, {}".format(*table.shape), *(f"{mean:.2f}" for mean in means))
