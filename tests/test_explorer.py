"""The explorer, in headless Chromium and underneath."""

import contextlib
import io
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import kdesample as ks
from kdesample._explorer import launch, race, tables, view

FILE, MARKUP, TEX = (
    "<b>class</b>.csv",
    "<img src=x id=injected> **a**",
    r"$\nonsense{$ 身高" + " and so on" * 12,
)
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
FIRST_DROPPED = (0, 158, 115)


@contextlib.contextmanager
def explorer():
    """The address of a running explorer. Ctrl-C must stop it, though pages are still open."""
    with subprocess.Popen([sys.executable, "-c", SERVE], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
            server.send_signal(signal.SIGINT)
            assert server.wait(30) == 0
        finally:
            server.kill()


@pytest.fixture(scope="module")
def served(browser):
    with browser.new_context() as context, explorer() as address:
        page = context.new_page()
        page.goto(address)
        yield page, address


@pytest.fixture
def page(served):
    """The page with every control at its default, once all of it has arrived."""
    page, _ = served
    page.set_viewport_size({"width": 1280, "height": 720})
    page.reload()
    expect(page.get_by_role("combobox")).to_have_count(3)
    expect(page.get_by_role("slider")).to_have_count(5)
    expect(page.locator(".lane dd")).to_have_count(12)
    expect(page.locator("#field img")).to_be_visible()
    return page


def number(page, lane, measure):
    return page.locator(".lane").nth(lane).locator("dd").nth(measure)


def move(page, slider, key, cell):
    """Press a key on a slider, and return the number in `cell` before and after."""
    before = cell.text_content()
    page.get_by_role("slider").nth(slider).press(key)
    expect(cell).not_to_have_text(before)
    return float(before), float(cell.text_content())


def test_each_slider_moves_what_it_should(page):
    before = number(page, EXACT, COPYING).text_content()
    page.get_by_role("combobox").first.select_option("Unequal modes")
    expect(number(page, EXACT, COPYING)).not_to_have_text(before)
    expect(page.locator("#summary")).to_contain_text("1,200 standardized rows")
    langevin, sde, flow, _ = (float(number(page, lane, WASSERSTEIN).text_content()) for lane in range(4))
    assert langevin > 2 * max(sde, flow)

    picture = page.locator("#field img").get_attribute("src")
    page.get_by_role("slider").nth(NOISE).press("End")
    expect(page.locator("#field figcaption")).to_have_text("Score at noise 2")
    assert page.locator("#field img").get_attribute("src") != picture

    before, after = move(page, STEP_SIZE, "End", number(page, LANGEVIN, MMD))
    expect(page.locator(".note").first).to_contain_text("Diverged")
    assert after != before and float(number(page, FLOW, WASSERSTEIN).text_content()) == flow
    before, after = move(page, BANDWIDTH, "Home", page.locator("#likelihood dd").first)
    assert after < before - 0.5
    expect(number(page, EXACT, COPYING)).to_have_text(re.compile(r"0\.[6-9]"))
    before, after = move(page, FLOOR, "End", number(page, FLOW, MMD))
    assert after > before
    move(page, TIME, "Home", number(page, FLOW, MMD))
    assert len({number(page, lane, MMD).text_content() for lane in (LANGEVIN, SDE, FLOW)}) == 1


def test_a_users_table_with_gaps_and_odd_names(page):
    table, across, up = page.get_by_role("combobox").all()
    expect(table).to_have_value(FILE)
    assert across.locator("option").all_inner_texts() == [MARKUP, TEX, "late"]
    expect(page.locator("#summary")).to_contain_text("200 standardized rows")
    expect(page.locator("#controls")).to_contain_text("Left out as constant or nearly empty: constant.")

    up.select_option("late")
    expect(page.get_by_role("alert").filter(has_text="complete rows")).to_contain_text(f"{MARKUP} and late")
    assert page.locator("#injected").count() == 0

    across.select_option("late")  # one dimension
    expect(page.locator(".lane dd")).to_have_count(12)
    expect(page.locator("#field img")).to_be_visible()


def count_pixels(png, colour):
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)
    return (np.abs(pixels - colour).max(axis=2) < 40).sum()


def test_a_dropped_point_is_played_from_where_it_fell(page):
    at_the_end = number(page, FLOW, MMD).text_content()
    canvas = page.locator(".lane canvas").nth(FLOW)
    canvas.click(position={"x": 40, "y": 50})
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("output")).not_to_have_text("40 of 40 scores")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("output")).to_have_text("40 of 40 scores")
    expect(number(page, FLOW, MMD)).to_have_text(at_the_end)  # so Python has caught up
    move(page, TIME, "Home", number(page, FLOW, MMD))
    for lane in (LANGEVIN, SDE, FLOW):
        picture = Image.open(io.BytesIO(page.locator(".lane canvas").nth(lane).screenshot()))
        assert picture.getpixel((41, 51))[:3] == FIRST_DROPPED
    page.get_by_role("button", name="Clear points").click()
    expect(page.get_by_role("button", name="Clear points")).to_be_disabled()


def test_a_drawing_becomes_the_data(page):
    page.get_by_role("combobox").first.select_option("Draw your own")
    expect(page.locator("#notice")).to_contain_text("Drag on the pad")
    pad = page.locator("#pad .dd-scatter-svg")  # which loads after the notice; `drag_to` waits for it
    pad.drag_to(pad, source_position={"x": 30, "y": 30}, target_position={"x": 150, "y": 150}, steps=50)
    expect(page.locator("#summary")).to_contain_text(re.compile(r"\b[34]\d standardized rows"))
    expect(page.locator(".lane dd")).to_have_count(12)


def test_the_exported_picture_has_the_rows_and_the_chains(page):
    page.get_by_test_id("notebook-actions-dropdown").get_by_role("button").click()
    with page.expect_download() as download:
        page.get_by_text("Download as PNG").click()
    png = download.value.path().read_bytes()
    assert count_pixels(png, (242, 154, 86)) > 5000 and count_pixels(png, (60, 80, 100)) > 2000


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (375, None)])
def test_everything_is_in_view_on_a_projector_and_a_phone(page, width, height):
    page.set_viewport_size({"width": width, "height": height or 667})
    parts = page.locator("select, [role=slider], #clock > *, .lane, #field, #field .name, #hint").all()
    for box in (part.bounding_box() for part in parts):
        assert box["x"] >= 0 and box["x"] + box["width"] <= width
        assert height is None or box["y"] + box["height"] <= height
    expect(page.locator("#field .name").first).to_contain_text("身高")


def test_a_second_explorer_does_not_lock_the_first_out(page):
    with explorer() as address:
        second = page.context.new_page()
        second.goto(address)
        expect(second.locator("#controls")).to_be_visible()
        second.close()
        page.reload()
        expect(page.locator(".lane dd")).to_have_count(12)
        move(page, STEP_SIZE, "End", number(page, LANGEVIN, MMD))


def test_the_page_is_on_loopback_and_needs_its_token(served):
    page, address = served
    assert urlsplit(address).hostname == "127.0.0.1"
    stranger = page.context.browser.new_page()
    stranger.goto(address.partition("?")[0])
    assert "login" in stranger.url


def test_the_race_is_fair_and_survives_a_blow_up():
    model = ks.KDE(0.01).fit(ks.datasets.moons(300, rng=0))
    rivals = race.diffusion_lanes(model, race.noise(model), 0)
    lanes = [race.langevin_lane(model, rivals[0], 0, 1e-5), *rivals]
    assert {lane.n_evals for lane in lanes} == {race.BUDGET}
    assert {lane.path.shape for lane in lanes} == {(race.CHAINS, race.STEPS + 1, 2)}
    assert all(np.array_equal(lane.path[:, 0], rivals[0].path[:, 0]) for lane in lanes)
    assert race.langevin_lane(model, rivals[0], 0, 1e6).path is None


@pytest.mark.filterwarnings("ignore::kdesample.ConvergenceWarning")
@pytest.mark.parametrize("columns", ["xy", "x"])
@pytest.mark.parametrize(
    ("eps", "step_size", "note"),
    [(1e-12, 0.005, ""), (1e-12, 0.1, "Diverged"), (0.3, 0.005, "under the floor")],
)
def test_langevin_says_what_went_wrong(columns, eps, step_size, note):
    model = ks.KDE(0.1).fit(tables.split(tables.offered()["Moons"].columns, *columns).train)
    rival = race.diffusion_lanes(model, race.noise(model), eps)[0]
    said = race.langevin_lane(model, rival, eps, step_size).note
    assert note in said if note else not said


@pytest.mark.parametrize(("columns", "hint"), [("xy", "rises"), ("x", "stays near 0.5")])
def test_the_hint_about_copying_is_true(columns, hint):
    data = tables.split(tables.offered()["Moons"].columns, *columns)
    draws = ks.KDE(race.BANDWIDTHS[0]).fit(data.train).sample(2000, rng=0)
    assert hint in view.summary(data, "", "", {})
    assert (ks.metrics.copying(draws, data.train, data.held_out) > 0.6) == (hint == "rises")


def test_the_command_names_the_columns_that_it_leaves_out(run, tmp_path, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *arguments: None)
    lines = [f"{i * i},0{1 + i % 9}/02/2024,{'ab'[i % 2]}" for i in range(20)]
    (tmp_path / "class.csv").write_text("\n".join(["size,when,kind", *lines]))
    said = run("explore class.csv --no-browser").err
    assert re.search(r"not numbers: kind\. .* unreadable .*: when\.", said)
    assert list(tables.offered()["class.csv"].columns) == ["size"]
    assert "--dates" in run("explore class.csv --no-browser --columns size,when", status=1).err


def test_a_long_table_is_thinned_and_standardized():
    data = tables.split({"a": np.arange(10_000) * 1e200}, "a", "a")
    assert (data.train.shape, data.held_out.shape) == ((1200, 1), (300, 1))
    rows = np.r_[data.train, data.held_out]
    assert (rows.mean(), rows.std(), len(np.unique(rows))) == pytest.approx((0, 1, 1500))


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


def test_a_missing_extra_is_named_in_one_line(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    assert re.fullmatch(r'kdesample: error: .*pip install "\.\[explore\]"\n', run("explore", status=1).err)
