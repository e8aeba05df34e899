"""The explorer, in headless Chromium and underneath."""

import re
import shutil
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import kdesample as ks
from kdesample._explorer import launch, race, tables

FILE, MARKUP, TEX = "<b>class</b>.csv", "<img src=x id=injected> **a**", r"$\nonsense{$"
SERVE = f"""
import signal, sys, numpy as np, kdesample as ks
from kdesample._explorer import launch
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore Ctrl-C
x, y = ks.datasets.ring(500, rng=0).T
early = np.arange(500) < 250
columns = {{{MARKUP!r}: np.where(early, x, np.nan), {TEX!r}: y, "late": np.where(early, np.nan, x)}}
sys.exit(launch(columns | {{"constant": 0 * x}}, name={FILE!r}, browser=False))
"""
BANDWIDTH, NOISE, FLOOR, STEP_SIZE, TIME = range(5)
LANGEVIN, SDE, FLOW, EXACT = range(4)
WASSERSTEIN, MMD, COPYING = range(3)


@pytest.fixture(scope="module")
def served():
    """A page on a running explorer, and its address. Ctrl-C must stop it, though the page is still open."""
    chromium = shutil.which("chromium") or pytest.skip("there is no chromium on PATH")
    with subprocess.Popen([sys.executable, "-c", SERVE], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=chromium).new_page()
                expect.set_options(timeout=120_000)  # the first start may have to compile
                page.goto(address)
                yield page, address
                server.send_signal(signal.SIGINT)
                assert server.wait(30) == 0
        finally:
            server.kill()


@pytest.fixture
def page(served):
    """The page with every control at its default."""
    page, _ = served
    page.reload()
    expect(page.locator(".lane")).to_have_count(4)
    return page


def number(page, lane, measure):
    return page.locator(".lane").nth(lane).locator("dd").nth(measure)


def move(page, slider, key, cell):
    """Press a key on a slider, and return the number in `cell` before and after."""
    before = cell.inner_text()
    page.get_by_role("slider").nth(slider).press(key)
    expect(cell).not_to_have_text(before)
    return float(before), float(cell.inner_text())


def test_each_slider_moves_what_it_should(page):
    page.get_by_role("combobox").first.select_option("Unequal modes")
    expect(page.locator("#explorer")).to_contain_text("2,000 rows")
    langevin, sde, flow, _ = (float(number(page, lane, WASSERSTEIN).inner_text()) for lane in range(4))
    assert langevin > 2 * max(sde, flow)

    picture = page.locator("#field img").get_attribute("src")
    page.get_by_role("slider").nth(NOISE).press("End")
    expect(page.locator("#field")).to_have_text("Score at noise 2")
    assert page.locator("#field img").get_attribute("src") != picture

    before, after = move(page, STEP_SIZE, "End", number(page, LANGEVIN, MMD))
    assert after != before and float(number(page, FLOW, WASSERSTEIN).inner_text()) == flow
    before, after = move(page, BANDWIDTH, "Home", page.locator("#likelihood dd").first)
    assert after < before - 0.5
    assert float(number(page, EXACT, COPYING).inner_text()) > 0.6
    before, after = move(page, FLOOR, "End", number(page, FLOW, MMD))
    assert after > before
    move(page, TIME, "Home", number(page, FLOW, MMD))
    assert len({number(page, lane, MMD).inner_text() for lane in (LANGEVIN, SDE, FLOW)}) == 1


def test_a_users_table_with_gaps_and_odd_names(page):
    table, across, up = page.get_by_role("combobox").all()
    expect(table).to_have_value(FILE)
    assert across.locator("option").all_inner_texts() == [MARKUP, TEX, "late"]
    expect(page.locator("#explorer")).to_contain_text("200 rows")

    up.select_option("late")
    expect(page.get_by_role("alert").filter(has_text="complete rows")).to_contain_text(f"{MARKUP} and late")
    assert page.locator("#injected").count() == 0

    across.select_option("late")  # one dimension
    expect(page.locator(".lane dd")).to_have_count(12)
    expect(page.locator("#field img")).to_be_visible()


def test_the_page_is_on_loopback_and_needs_its_token(served):
    page, address = served
    assert urlsplit(address).hostname == "127.0.0.1"
    stranger = page.context.browser.new_page()
    stranger.goto(address.partition("?")[0])
    assert "login" in stranger.url


def test_the_race_is_fair_and_survives_a_blow_up():
    model = ks.KDE(0.01).fit(ks.datasets.moons(300, rng=0))
    rivals = race.diffusion_lanes(model, 0)
    lanes = [race.langevin_lane(model, rivals[0], 0, 1e-5), *rivals]
    assert {lane.n_evals for lane in lanes} == {race.BUDGET}
    assert {lane.path.shape for lane in lanes} == {(race.CHAINS, race.STEPS + 1, 2)}
    assert all(np.array_equal(lane.path[:, 0], rivals[0].path[:, 0]) for lane in lanes)
    assert race.langevin_lane(model, rivals[0], 0, 1e6).path is None


def test_a_long_table_is_thinned_and_standardized():
    data = tables.split({"a": np.arange(10_000) * 1e200}, "a", "a")
    assert (data.train.shape, data.held_out.shape) == ((2000, 1), (500, 1))
    rows = np.r_[data.train, data.held_out]
    assert (rows.mean(), rows.std(), len(np.unique(rows))) == pytest.approx((0, 1, 2500))


def test_a_column_that_varies_only_in_its_held_out_rows_is_refused():
    refusals = 0
    for lone_one in np.eye(10):
        try:
            assert tables.split({"a": lone_one}, "a").train.std() > 0
        except ValueError as error:
            refusals += "too alike" in str(error)
    assert refusals == 2


@pytest.mark.parametrize(
    ("columns", "port", "message"),
    [
        ({}, None, "no numeric column"),
        ({"a": np.ones(50), "b": np.full(50, np.nan)}, None, "no numeric column"),
        ({"a": np.arange(50), "b": np.arange(20)}, None, "one length"),
        (None, 70_000, "port must be between"),
    ],
)
def test_bad_arguments_are_refused(columns, port, message):
    with pytest.raises(ValueError, match=message):
        launch(columns, port=port, browser=False)


def test_a_busy_port_is_named():
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(OSError, match="cannot listen on port"),
    ):
        launch(None, port=busy.getsockname()[1], browser=False)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    with pytest.raises(ImportError, match="'explore' extra"):
        launch(None)
