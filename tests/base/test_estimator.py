"""scikit-learn's estimator protocol."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kdesample as ks


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
@pytest.mark.parametrize("model", [ks.KDE(0.5), ks.KDE(), ks.Synthesizer()], ids=repr)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) > 30
    assert list(failed) == ["check_fit1d"], failed  # a flat array is welcome here


def test_a_clone_has_the_options_but_not_the_fit(rng):
    kde = ks.KDE([0.1, 1], prior=[1, 2], folds=3).fit(rng.normal(size=50))
    assert clone(kde).get_params() == kde.get_params()
    with pytest.raises(ValueError, match="not fitted"):
        clone(kde).sample()
    with pytest.raises(ValueError, match="no parameter 'kernel'"):
        kde.set_params(kernel="tophat")


def test_a_subclass_says_that_it_is_not_fitted():
    with pytest.raises(ValueError, match="this Mine is not fitted"):
        type("Mine", (ks.KDE,), {})().logpdf(0)


def test_grid_search_over_a_pipeline_agrees_with_scikit_learn(rng):
    rows = rng.normal(size=(100, 2)) * [1, 1000]
    pipelines = [make_pipeline(StandardScaler(), kde) for kde in (ks.KDE(), KernelDensity())]
    ours, theirs = (
        GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__bandwidth": np.geomspace(0.3, 2, 5)}).fit(rows)
        for pipeline in pipelines
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.score_samples(rows), theirs.score_samples(rows))


def test_weights_and_groups_pass_through_a_search_and_a_pipeline(rng):
    groups = np.repeat(np.arange(30), 4)
    rows = rng.normal(size=(30, 1))[groups] + 0.01 * rng.normal(size=(120, 1))
    weights = rng.uniform(1, 3, 120)
    scores = []
    for train, test in GroupKFold(2).split(rows, groups=groups):
        kde = ks.KDE().fit(rows[train], sample_weight=weights[train], groups=groups[train])
        scores.append(kde.logpdf(rows[test]) @ weights[test])
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(make_pipeline("passthrough", ks.KDE()), {"kde__folds": [5]}, cv=GroupKFold(2))
        assert_allclose(search.fit(rows, sample_weight=weights, groups=groups).best_score_, np.mean(scores))

        renamed = clone(ks.KDE(0.3).set_fit_request(sample_weight="mass", groups=False))
        fitted = make_pipeline(renamed).fit(rows, mass=weights)
        assert_allclose(fitted[-1].mean(), weights @ rows / weights.sum())
        with pytest.raises(TypeError, match="takes no 'groups'"):
            renamed.set_score_request(groups=True)
