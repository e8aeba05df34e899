"""Make and show figures, safely where several threads draw at once, as a served notebook's visitors do."""

import sys
import threading
from typing import Any

from matplotlib.figure import Figure
lazy import matplotlib.pyplot as plt


def new_figure(**options: Any) -> Figure:
    """Only the main thread's figures are pyplot's, whose list of them all threads would share."""
    if threading.current_thread() is not threading.main_thread():
        return Figure(**options)
    return plt.figure(**options)


def subplots(
    rows: int = 1, columns: int = 1, *, figsize: Any = (6, 3.8), **options: Any
) -> tuple[Figure, Any]:
    """As `pyplot.subplots`, with a constrained layout. Each visitor to a served notebook gets their own."""
    figure = new_figure(figsize=figsize, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def show(*results: Any) -> Any:
    """Show lines of text, and figures or their axes, in a script, in Jupyter or in marimo.

    In marimo, make it the cell's last value. What a cell only prints is hidden when the notebook is served.
    """
    marimo = sys.modules.get("marimo")
    if marimo is not None and marimo.running_in_notebook():
        return marimo.vstack([marimo.plain_text(x) if isinstance(x, str) else x.figure for x in results])
    for text in results:
        if isinstance(text, str):
            print(text)
    if not all(isinstance(result, str) for result in results):
        plt.show()
    return None
