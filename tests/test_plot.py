"""Each picture shows the numbers that it claims to."""

import base64
import io
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.quiver import Quiver
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import stats

import kdesample as ks

ROOT = Path(__file__).parents[1]
LINE, PLANE = ks.Mixture([0.0], 1.0), ks.Mixture([[0.0, 0.0]], 1.0)
Z = np.random.default_rng(0).normal(size=(50, 3))


@pytest.fixture(autouse=True)
def offscreen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def arrows(ax):
    (quiver,) = (artist for artist in ax.collections if isinstance(artist, Quiver))
    return quiver.XY, np.column_stack([quiver.U, quiver.V])


def test_the_density_curve_is_the_noised_marginal():
    x, y = ks.plot.density(ks.Mixture([[0.0, 5.0, 9.0]], 9.0), sigma=4, columns=1).lines[0].get_data()
    np.testing.assert_allclose(y, stats.norm(5, 5).pdf(x))


def test_contours_surround_the_mode_of_the_chosen_pair():
    ax = ks.plot.density(ks.Mixture([[1.0, 5.0, 900.0]], np.diag([1.0, 1, 100])), columns=(2, 0))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x2", "x0")
    assert ax.collections[0].get_paths()[-1].contains_point((900, 1))


def test_the_score_curve_is_regularized():
    ax = ks.plot.score(LINE, eps=0.1)
    x, y = ax.lines[-1].get_data()
    np.testing.assert_allclose(y, -x * np.minimum(stats.norm.pdf(x) / 0.1, 1), atol=1e-7)
    assert keys(ax) == ["density", "score", "under the floor"]


def test_arrows_point_uphill_whatever_the_units():
    places, directions = arrows(ks.plot.score(PLANE))
    assert ((places * directions).sum(axis=1) < 0).all()
    scaled = [ks.Mixture([[0.0, 0.0]], np.diag([1, unit**2])) for unit in (10.0, 1e6)]
    np.testing.assert_allclose(*(arrows(ks.plot.score(model))[1] for model in scaled), atol=1e-6)


def test_the_hatching_starts_at_the_floor():
    ax = ks.plot.score(PLANE, eps=PLANE.pdf([2.0, 0.0])[0])
    (edge,) = (artist for artist in ax.collections if getattr(artist, "filled", None) is False)
    np.testing.assert_allclose(np.hypot(*edge.get_paths()[0].vertices.T), 2, atol=0.01)
    assert "under the floor" not in keys(ks.plot.score(PLANE, eps=0))


@pytest.mark.parametrize("target", [ks.targets.Banana(), ks.targets.DoubleWell(), ks.targets.Funnel()])
def test_targets_can_be_drawn(target):
    assert keys(ks.plot.score(target)) == ["density", "score"]


def test_bars_are_the_weights():
    kde = ks.KDE([0.1, 0.5, 2.0]).fit(Z)
    ax = ks.plot.weights(kde)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], kde.weights_)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["0.1", "0.5", "2"]
    mixed = ks.aggregate([stats.norm(), stats.norm(3)], Z[:, 0])
    np.testing.assert_allclose([bar.get_width() for bar in ks.plot.weights(mixed).patches], mixed.weights)
    x, y = ks.plot.density(mixed).lines[0].get_data()
    np.testing.assert_allclose(y, mixed.pdf(x))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_compare_matches_names_and_skips_gaps_and_text(read):
    table = read(ks.datasets.penguins_path())
    ax = ks.plot.compare(table, table[["year", "bill_depth_mm", "bill_length_mm"]])
    for line in ax.lines:
        np.testing.assert_allclose(line.get_xydata(), ks.datasets.penguins()[:, :2])
    assert (ax.get_xlabel(), keys(ax)) == ("bill_length_mm", ["real", "generated"])


def test_histograms_are_densities():
    areas = [
        steps.get_data().values @ np.diff(steps.get_data().edges)
        for steps in ks.plot.compare(Z[:, 0], Z[:20, 1]).patches
    ]
    assert areas == pytest.approx([1, 1])


def test_trajectories_are_the_path_and_keep_the_window():
    run = ks.probability_flow(ks.Mixture(Z, 0.1), Z, save_every=1)
    ax = plt.axes(xlim=(-9, 9), ylim=(-7, 7))
    assert ks.plot.trajectories(run, n_chains=5, columns=(2, 0), ax=ax) is ax
    np.testing.assert_array_equal(ax.collections[0].get_segments(), run.path[:5, :, [2, 0]])
    assert (ax.get_xlim(), ax.get_ylim()) == ((-9, 9), (-7, 7))


def test_one_column_runs_against_time_over_a_density():
    run = ks.langevin(LINE, Z[:, 0], n_steps=4, step_size=0.1, save_every=1, rng=0)
    ax = ks.plot.trajectories(run, ax=ks.plot.density(LINE))
    np.testing.assert_array_equal(ax.collections[0].get_segments()[0].T, [run.path[0, :, 0], range(4)])
    assert [each.get_ylabel() for each in ax.figure.axes] == ["density", "saved state"]


def test_an_animation_is_a_gif_with_a_frame_for_each_state(tmp_path):
    run, ax = ks.reverse_sde(PLANE, Z[:, :2], n_steps=3, save_every=1, rng=0), plt.axes()
    ks.plot.animate(run, ax=ax).save(tmp_path / "run.gif")
    with Image.open(tmp_path / "run.gif") as gif:
        assert gif.n_frames == 4
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), run.samples)


def test_an_animation_plays_in_notebooks():
    import marimo

    run = ks.langevin(LINE, Z[:, 0], n_steps=3, step_size=0.1, save_every=1, rng=0)
    content = re.search(r"base64,([^\"]+)", marimo.as_html(ks.plot.animate(run)).text)[1]
    assert Image.open(io.BytesIO(base64.b64decode(content))).n_frames == 3


def test_names_are_text_and_a_constant_column_has_a_window():
    frame = pd.DataFrame({r"$\nonsense{$": Z[:, 0], "constant": 7.0})
    for ax in (ks.plot.score(ks.KDE().fit(frame)), ks.plot.compare(frame, frame)):
        ax.figure.canvas.draw()
        assert ax.get_xlabel() == r"$\nonsense{$"
        assert ax.get_ylim()[0] < 7 < ax.get_ylim()[1]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: ks.plot.density(Z), "must be a fitted KDE"),
        (lambda: ks.plot.density(ks.KDE()), "fit"),
        (lambda: ks.plot.density(ks.KDE(0.0).fit(Z)), "no density"),
        (lambda: ks.plot.density(ks.Mixture(Z, 1.0), columns=(0, 1, 2)), "one or two columns"),
        (lambda: ks.plot.density(PLANE, columns=2), "no column 2"),
        (lambda: ks.plot.density(ks.targets.Banana(), sigma=1), "under noise"),
        (lambda: ks.plot.score(ks.targets.Banana(), eps=0.1), "has a floor"),
        (lambda: ks.plot.score(Z), "no score"),
        (lambda: ks.plot.weights(PLANE), "aggregation weights"),
        (lambda: ks.plot.compare(Z, Z[:, :2]), "generated has 2"),
        (lambda: ks.plot.compare(Z, Z * np.nan), "no complete row"),
        (lambda: ks.plot.compare(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})), "lacks the columns"),
        (lambda: ks.plot.trajectories(ks.probability_flow(LINE, [0.0])), "save_every"),
        (lambda: ks.plot.animate(Z), "what a sampler returned"),
    ],
)
def test_errors_name_the_cause(draw, message):
    with pytest.raises((ValueError, TypeError, AttributeError), match=message):
        draw()


def test_only_plots_need_matplotlib():
    code = "import sys; sys.modules['matplotlib'] = None; import kdesample as ks; ks.datasets; ks.plot"
    assert (
        "'plot' extra" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_the_scripts_remake_the_figures(tmp_path):
    runpy.run_path(ROOT / "examples" / "teaching_figures.py")["main"](tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"gallery.png", "datasets.png"}
    script = runpy.run_path(ROOT / "examples" / "readme_animation.py")
    assert len(list(script["frames"]({"ring": ks.datasets.ring(100, rng=0)}))) == script["FRAMES"]
    assert script["GIF"].stat().st_size < 1e6


def test_traces_show_each_chain_and_mark_the_stuck_column():
    kde = ks.KDE(1).fit(pd.DataFrame({"near": [0, 0], "$apart": [-20, 20]}))
    run = ks.langevin(kde, [[0, -20], [0, 20]], step_size=0.5, save_every=2, rng=0)
    near, apart = ks.plot.traces(run)
    assert [near.get_ylabel(), apart.get_ylabel(), apart.get_xlabel()] == ["near", "$apart", "time"]
    assert_array_equal(
        [line.get_xydata() for line in apart.lines], [np.c_[run.times, c] for c in run.path[..., 1]]
    )
    assert f"R-hat {run.rhat[1]:.2f}" in apart.get_title("right")
    near.figure.canvas.draw()


def test_traces_of_many_columns_show_the_worst():
    model = ks.Mixture(np.outer([-20, 20], np.arange(30) == 25), 1.0)
    run = ks.langevin(model, model.centres, step_size=0.2, n_steps=200, save_every=1, rng=0)
    labels = [ax.get_ylabel() for ax in ks.plot.traces(run)]
    assert len(labels) == 8
    assert "x25" in labels


def test_a_corner_plot_s_contours_hold_their_mass_and_its_axes_end_at_bounds(rng):
    frame = pd.DataFrame({"a": rng.normal(size=300), "flat": 1.0, "$b$": rng.exponential(size=300)})
    bounded = ks.KDE(bounds={"$b$": (0, None)}).fit(frame)
    axes = ks.plot.corner(bounded, mass=0.8)
    assert axes[0, 1] is None
    assert (axes[1, 0].get_xlabel(), axes[1, 0].get_ylabel()) == ("a", "$b$")
    assert axes[1, 0].get_ylim()[0] == axes[1, 1].get_xlim()[0] == 0
    (region,) = axes[1, 0].collections[0].get_paths()
    draws = bounded.sample(20_000, rng=1)[["a", "$b$"]].to_numpy()
    assert region.contains_points(draws).mean() == pytest.approx(0.8, abs=0.015)

    other = ks.KDE().fit(frame[["$b$", "a"]] + [0, 10])
    axes = ks.plot.corner([bounded, other], labels=["_one", "two"])
    peaks = [line.get_xdata()[np.argmax(line.get_ydata())] for line in axes[0, 0].lines]
    assert peaks == pytest.approx([0, 10], abs=0.6)
    assert [text.get_text() for text in axes[0, 0].figure.legends[0].get_texts()] == ["_one", "two"]
