"""Each analytic target's density, score, draws and moments describe one law."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import assert_same_law, differences

from kdesample import targets


@pytest.fixture(
    params=[
        targets.DoubleWell(),
        targets.Banana(-0.4, 0.7),
        targets.Funnel(2, 0.6),
        targets.gaussian_mixture([1, 2, 3]),
    ],
    ids=repr,
)
def target(request):
    return request.param


def test_against_quadrature(target, rng):
    axis, width = np.linspace(-14, 14, 1000 if target.d > 1 else 100_000, retstep=True)
    grid = np.stack(np.meshgrid(*[axis] * target.d), axis=-1).reshape(-1, target.d)
    masses = np.exp(target.logpdf(grid)) * width**target.d
    assert_allclose(masses.sum(), 1, rtol=1e-6)
    assert_allclose(target.mean(), masses @ grid, atol=1e-5)
    assert_allclose(target.cov(), np.atleast_2d(np.cov(grid.T, aweights=masses, ddof=0)), atol=1e-4)
    exact = rng.choice(grid, 20_000, p=masses / masses.sum()) + width * rng.uniform(
        -0.5, 0.5, (20_000, target.d)
    )
    assert_same_law(target.sample(20_000, rng=rng), exact)


@pytest.mark.parametrize("target", [targets.DoubleWell(), targets.Banana(), targets.Funnel(5, 1)], ids=repr)
def test_the_score_is_the_gradient(target):
    x = target.sample(50, rng=0)
    assert_allclose(target.grad_logpdf(x), differences(target.logpdf, x), atol=1e-6)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (targets.DoubleWell, "barrier"),
        (targets.Banana, "curvature"),
        (targets.Funnel, "scale"),
        (targets.gaussian_mixture, "spread"),
    ],
)
def test_a_bad_parameter_is_named(make, name):
    with pytest.raises(ValueError, match=name):
        make(**{name: np.nan})
