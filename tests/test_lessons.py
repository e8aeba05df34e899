"""Every lesson runs as a script, in Jupyter and served to a class, and its answers are true."""

import os
import re
import runpy
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect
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


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_neither_prints_nor_shares_figures(lesson):
    """A served notebook hides what is printed, and its visitors share pyplot."""
    assert not re.search(r"\bprint\(|pyplot", lesson.read_text())


def test_a_lesson_runs_as_a_script(shown, capsys):
    runpy.run_path(str(LESSONS[1]), run_name="__main__")
    assert len(shown) >= 2 and all(shown)
    assert re.search(r"\d%", capsys.readouterr().out)


def test_two_visitors_at_once_both_see_every_result(browser):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "marimo", "run", LESSONS[0], "--headless", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"MARIMO_SKIP_UPDATE_CHECK": "1"}) as server:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                assert server.poll() is None
                time.sleep(0.1)
            pages = [browser.new_page(), browser.new_page()]
            for page in pages:
                page.goto(f"http://127.0.0.1:{port}", wait_until="commit")
            sources = []
            for page in pages:
                pictures = page.locator("#App img")
                expect(pictures).to_have_count(3)
                expect(page.get_by_text(re.compile(r"brute force \[.*Tweedie"))).to_be_visible()
                sources.append([picture.get_attribute("src") for picture in pictures.all()])
            assert sources[0] == sources[1]
            assert min(map(len, sources[0])) > 10_000  # which no blank picture takes
        finally:
            server.kill()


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
