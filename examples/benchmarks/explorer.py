"""Time the explorer's redraw in headless Chromium, on 2,000 rows: from a key press to the changed page.

It needs the `test` extra, and `chromium` on PATH.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys

from playwright.sync_api import sync_playwright

SERVE = "from kdesample._explorer import launch; launch(None, browser=False)"
SLIDERS = ["bandwidth", "noise", "eps", "step size", "time"]
# The clock runs in the page, and stops once the frame that shows the change has been painted.
STOPWATCH = """() => {
    const content = () => document.querySelector("#explorer")?.innerHTML, before = content();
    window.redraw = new Promise(resolve => addEventListener("keydown", ({timeStamp}) => {
        const poll = () => (content() ?? before) === before
            ? requestAnimationFrame(poll) : setTimeout(() => resolve(performance.now() - timeStamp));
        poll();
    }, {once: true, capture: true}));
}"""


def redraw(page, slider, key):
    """Milliseconds that one move of a slider takes."""
    page.wait_for_timeout(300)
    page.evaluate(STOPWATCH)
    slider.press(key)
    return page.evaluate("window.redraw")


def measure(page):
    print(f"{'slider':<10} {'median ms':>10} {'worst ms':>10}")
    for name, slider in zip(SLIDERS, page.get_by_role("slider").all(), strict=True):
        times = [redraw(page, slider, key) for key in 3 * (2 * ["ArrowLeft"] + 2 * ["ArrowRight"])]
        print(f"{name:<10} {statistics.median(times):10.0f} {max(times):10.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", metavar="PNG", help="save a picture of the page instead")
    screenshot = parser.parse_args().screenshot
    chromium = shutil.which("chromium") or sys.exit("there is no chromium on PATH")
    server = subprocess.Popen([sys.executable, "-c", SERVE], stdout=subprocess.PIPE, text=True)
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.set_viewport_size({"width": 1440, "height": 840})
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            page.wait_for_selector("#explorer", timeout=120_000)
            if screenshot:
                page.screenshot(path=screenshot)
            else:
                measure(page)
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    main()
