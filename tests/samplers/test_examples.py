"""The examples of Langevin dynamics run, and their answers are true."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp


def run_example(name):
    plt.switch_backend("agg")
    found = runpy.run_path(Path(__file__).parents[2] / "examples" / "langevin" / f"{name}.py")
    plt.close("all")
    return SimpleNamespace(**found)


def test_the_regression_agrees_with_least_squares():
    found = run_example("regression")
    line, covariance = np.polyfit(found.year, found.level, 1, cov=True)
    assert_allclose(found.summary["mean"][["slope", "intercept"]], line, rtol=0.002)
    assert_allclose(found.summary["sd"][["slope", "intercept"]], np.sqrt(covariance.diagonal()), rtol=0.08)


def test_escape_times_follow_kramers_law():
    found = run_example("kramers")
    assert_allclose(found.measured / found.kramers(found.temperatures), 1.12, atol=0.16)


def test_the_evidence_agrees_with_quadrature():
    found = run_example("evidence")
    grid = np.stack(np.meshgrid(np.arange(195, 207, 0.1), np.arange(2.3, 3, 0.01)), axis=-1).reshape(-1, 2)
    heights = found.one_group(grid) + found.normal_prior([200, 2], [20, 1]).logpdf(grid)
    assert_allclose(found.one.log_evidence, logsumexp(heights) + np.log(0.1 * 0.01), atol=0.15)
    assert found.two.log_evidence > found.one.log_evidence + 30
