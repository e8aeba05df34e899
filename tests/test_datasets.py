"""The built-in data sets have the shapes that they are named for."""

import numpy as np
import pandas as pd
import pytest

from kdesample import datasets

SHAPES = [datasets.moons, datasets.spiral, datasets.ring, datasets.checkerboard, datasets.unequal_modes]


@pytest.mark.parametrize("make", SHAPES)
def test_a_shape_follows_its_size_and_seed(make):
    assert make().shape == (1000, 2)
    assert make(0).shape == (0, 2)
    assert np.array_equal(make(7, rng=1), make(7, rng=1))
    assert not np.array_equal(make(7, rng=1), make(7, rng=2))
    with pytest.raises(ValueError, match="n must be a whole number"):
        make(-1)


def test_moons_are_two_half_circles():
    z = datasets.moons(noise=0, rng=0) @ [1, 1j]
    upper, lower = (np.isclose(abs(sign * z + 0.5 + 0.25j), 1) & (sign * z.imag >= -0.25) for sign in (1, -1))
    assert (upper ^ lower).all()
    assert upper.mean() == pytest.approx(0.5, abs=0.05)


def test_the_spiral_turns_twice():
    z = datasets.spiral(noise=0, rng=0) @ [1, 1j]
    assert np.ptp(np.unwrap(np.angle(z[abs(z).argsort()]))) == pytest.approx(4 * np.pi, rel=0.02)


def test_the_ring_is_as_thick_as_its_noise():
    radii = np.hypot(*datasets.ring(5000, noise=0.05, rng=0).T)
    assert (radii.mean(), radii.std()) == pytest.approx((1, 0.05), abs=0.005)
    with pytest.raises(ValueError, match="noise must be"):
        datasets.ring(noise=-1)


def test_the_checkerboard_fills_its_dark_squares_evenly():
    counts = np.histogram2d(*datasets.checkerboard(8000, rng=0).T, bins=np.arange(-2, 3))[0]
    np.testing.assert_allclose(counts, 1000 * (1 - np.indices((4, 4)).sum(axis=0) % 2), rtol=0.1)


def test_the_modes_are_unequal():
    counts = np.histogram(datasets.unequal_modes(10_000, rng=0).mean(axis=1), [-9, -1, 1, 9])[0]
    assert counts == pytest.approx([6000, 1000, 3000], abs=150)


def test_the_penguins_are_the_complete_rows_of_the_file():
    table = pd.read_csv(datasets.penguins_path())
    assert table.shape == (344, 8)
    assert datasets.penguins().shape == (342, 4)
    np.testing.assert_allclose(datasets.penguins(), table[list(datasets.PENGUIN_COLUMNS)].dropna())
