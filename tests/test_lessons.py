"""Every lesson runs as a script and as a Jupyter notebook, and its answers are true."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from pytest import approx

LESSONS = sorted((Path(__file__).parents[1] / "examples" / "lessons").glob("*.py"))


def check_1(found):
    assert found.tweedie == approx(found.brute_force, abs=0.01)
    assert len(np.unique(found.climbers.round(1), axis=0)) < 50


def check_2(found):
    assert found.variances["ula"] == approx(1 / (1 - found.step_sizes / 2), rel=0.05)
    assert found.variances["mala"] == approx(np.ones(8), rel=0.05)
    assert found.left_share == approx(0.5, abs=0.04)


def check_3(found):
    assert found.target.grad_logpdf(np.linspace(-6, 0), sigma=2).min() > 0
    assert found.annealed[1] > found.annealed[5] > found.annealed[25] > found.annealed[125]
    assert [(found.by_hand < 0).mean(), (found.run.samples < 0).mean()] == approx([0.1, 0.1], abs=0.02)


def check_4(found):
    assert list(found.left_shares.values()) == approx([0.3, 0.3], abs=0.025)
    assert np.cov(found.latents.T) == approx(np.eye(2), abs=0.15)
    assert max(found.round_trip, found.gap) < 0.01


def check_5(found):
    memorised, smoothed, generalised = (
        found.copying(samples, found.train, found.held_out)
        for samples in (found.memorised, found.smoothed, found.generalised)
    )
    assert memorised == 1 and smoothed > 0.95 and generalised < 0.7
    assert found.curse[2] < 0.55 < found.curse[4] < found.curse[8] < found.curse[32]


def check_6(found):
    error = {name: np.mean(values) for name, values in found.errors.items()}
    assert error["Q-aggregation"] < error["the better candidate"] < error["selection"]


def check_7(found):
    assert found.errors["the mean"] < found.errors["a draw"]
    assert found.changes[2] < found.changes[8] < found.changes[32]
    bayes, exact, usual = found.left_shares.values()
    assert exact == approx(bayes, abs=0.025) and usual < bayes - 0.1
    gaps = np.abs(found.exact - found.claimed)
    assert gaps[np.isin(found.scales, [0, 1])].max() < 0.02 < gaps.max() < 0.06
    assert np.abs(found.usual - found.claimed).max() > 0.15


@pytest.fixture
def shown(monkeypatch):
    """The number of axes in each figure that was shown."""
    counts = []

    def show():
        counts.append(len(plt.gcf().axes))
        plt.close("all")

    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", show)
    return counts


@pytest.mark.parametrize("number", range(1, 8))
def test_a_lesson_runs_as_a_script(number, shown):
    runpy.run_path(str(LESSONS[number - 1]), run_name="__main__")
    assert len(shown) >= 2 and all(shown)


@pytest.mark.parametrize("number", range(1, 8))
def test_a_lesson_exports_to_jupyter_and_its_answers_hold(number, shown):
    export = [sys.executable, "-m", "marimo", "export", "ipynb", LESSONS[number - 1], "--sort", "top-down"]
    cells = nbformat.reads(subprocess.check_output(export), as_version=4).cells
    assert sum(cell.cell_type == "markdown" and "Predict, then run" in cell.source for cell in cells) >= 3
    namespace = {}
    for cell in cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
    assert len(shown) >= 2
    globals()[f"check_{number}"](SimpleNamespace(**namespace))
