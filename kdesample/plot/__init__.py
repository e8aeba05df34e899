"""Pictures of models, samples and runs, in Matplotlib.

`corner` makes a figure of its own. The others draw on `ax`, or on a new figure, and all but `animate` return
the axes. Limits that the axes already have are kept, so pictures can be layered. `columns` picks one or two
columns by name or number, and defaults to the first two; `corner` and `traces` take more.
"""

import importlib.util

if importlib.util.find_spec("matplotlib") is None:
    raise ModuleNotFoundError("kdesample.plot needs Matplotlib: install kdesample with its 'plot' extra")

from kdesample.plot._corner import corner
from kdesample.plot._figures import show, subplots
from kdesample.plot._models import density, score, weights
from kdesample.plot._runs import Animation, animate, trajectories
from kdesample.plot._samples import compare
from kdesample.plot._traces import traces

__all__ = [
    "Animation",
    "animate",
    "compare",
    "corner",
    "density",
    "score",
    "show",
    "subplots",
    "traces",
    "trajectories",
    "weights",
]
