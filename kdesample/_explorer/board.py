"""The widget that shows the field and plays the race. `board.js` is its side in the browser."""

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from kdesample._explorer.race import EVALS_PER_STEP, MOST_DROPPED, STEPS

# Paths go as bytes, which is far quicker than as lists. "length" is the number of places in each path, and
# "places" has them all in thousandths, as pairs of little-endian int16.
type Paths = dict[str, int | bytes]


class Board(anywidget.AnyWidget):
    """Places are (across, up), from 0 to 1 over the window. A path has a place for each step."""

    _esm = Path(__file__).with_name("board.js")
    _css = Path(__file__).with_name("board.css")

    steps = traitlets.Int(STEPS).tag(sync=True)
    evals_per_step = traitlets.Int(EVALS_PER_STEP).tag(sync=True)
    most_dropped = traitlets.Int(MOST_DROPPED).tag(sync=True)

    # Python sets these.
    summary = traitlets.Unicode().tag(sync=True)  # HTML
    rows = traitlets.Dict({}).tag(sync=True)  # the training rows, as paths of one place
    lanes: Any = traitlets.List([]).tag(sync=True)  # each one's name, note and paths
    followed: Any = traitlets.List([]).tag(sync=True)  # for each lane, the paths of the dropped points
    scores: Any = traitlets.List([]).tag(sync=True)  # for each lane, HTML

    # The browser sets these.
    step = traitlets.Int(STEPS).tag(sync=True)
    dropped: Any = traitlets.List([]).tag(sync=True)  # the places that were clicked
