"""Time the explorer's redraw in headless Chromium, on 1,200 rows: from a key press to the changed page.

It needs the `test` extra, and `chromium` on PATH.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys

from playwright.sync_api import sync_playwright

SERVE = [sys.executable, "-m", "kdesample", "explore", "--no-browser"]
# Each slider, and the part of the board that it changes last.
SLIDERS = {
    "bandwidth": "#summary",
    "noise": "#summary",
    "eps": "#summary",
    "step size": ".scores",
    "time": ".scores",
}
# The clock runs in the page, and stops once the frame that shows the change has been painted.
STOPWATCH = """part => {
    const board = document.querySelector("marimo-anywidget").shadowRoot;
    window.redraw = new Promise(resolve => addEventListener("keydown", ({timeStamp}) => {
        const stop = () => setTimeout(() => resolve(performance.now() - timeStamp));
        const changes = new MutationObserver(() => changes.disconnect() ?? requestAnimationFrame(stop));
        changes.observe(board.querySelector(part), {childList: true, subtree: true});
    }, {once: true, capture: true}));
}"""


def redraw(page, slider, part, key):
    """Milliseconds that one move of a slider takes."""
    page.wait_for_timeout(300)
    page.evaluate(STOPWATCH, part)
    slider.press(key)
    return page.evaluate("window.redraw")


def measure(page):
    print(f"{'slider':<10} {'median ms':>10} {'worst ms':>10}")
    for (name, part), slider in zip(SLIDERS.items(), page.get_by_role("slider").all(), strict=True):
        keys = 3 * (2 * ["ArrowLeft"] + 2 * ["ArrowRight"])
        times = [redraw(page, slider, part, key) for key in keys]
        print(f"{name:<10} {statistics.median(times):10.0f} {max(times):10.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", metavar="PNG", help="save a picture of the page instead")
    screenshot = parser.parse_args().screenshot
    chromium = shutil.which("chromium") or sys.exit("there is no chromium on PATH")
    server = subprocess.Popen(SERVE, stdout=subprocess.PIPE, text=True)
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.set_viewport_size({"width": 1280, "height": 720})
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            page.wait_for_selector(".lane dd", timeout=120_000)
            if screenshot:
                page.locator(".lane canvas").first.click(position={"x": 45, "y": 40})
                page.locator(".lane canvas").first.click(position={"x": 150, "y": 70})
                page.wait_for_timeout(6000)
                page.screenshot(path=screenshot)
            else:
                measure(page)
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    main()
