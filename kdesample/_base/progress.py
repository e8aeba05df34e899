"""Progress bars that appear only on long work, and only to a person."""

import contextlib
import contextvars
import functools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

lazy from tqdm import tqdm

_PATIENCE = 1.0  # seconds before a bar appears
_showing = contextvars.ContextVar("showing", default=False)


def _interactive() -> bool:
    marimo = sys.modules.get("marimo")
    notebook = "ipykernel" in sys.modules or (marimo is not None and marimo.running_in_notebook())
    return notebook or (sys.stderr is not None and sys.stderr.isatty())


def say_compiling(to_anyone: bool = False) -> None:
    if to_anyone or _interactive():
        _say_once("kdesample: compiling for this machine, as a first run must")


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)


@contextlib.contextmanager
def progress(total: float, label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work done. Only the outermost bar is shown."""
    if _showing.get():
        yield lambda amount: None
        return
    started = time.monotonic()
    done = 0.0
    bar: Any = None

    def tick(amount: float) -> None:
        nonlocal bar, done
        done = min(done + amount, total)
        if bar is not None:
            bar.update(done - bar.n)
        elif time.monotonic() - started > _PATIENCE and _interactive():
            layout = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"
            bar = tqdm(total=total, initial=done, desc=label, leave=False, bar_format=layout)

    _showing.set(True)
    try:
        yield tick
    finally:
        _showing.set(False)
        if bar is not None:
            bar.close()
