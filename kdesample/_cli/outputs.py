"""Refuse an output before any work is spent on it."""

import os
import shutil
from pathlib import Path

from kdesample._base.atomic import check_writable

_MOST_ROWS = 10**10


def check_output(output: str, *inputs: str) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    if output == "-":
        return
    check_writable(output)
    sources = [
        os.fstat(0) if path == "-" else os.stat(path)
        for path in inputs
        if path == "-" or os.path.exists(path)
    ]
    if os.path.isfile(output) and any(os.path.samestat(os.stat(output), source) for source in sources):
        raise ValueError(f"cannot write {output}: it is the input, which would be lost")


def check_room(output: str, n: int, columns: int) -> None:
    if n > _MOST_ROWS:
        raise ValueError(f"-n {n:,} is over the limit of {_MOST_ROWS:,} rows")
    if output == "-" or Path(output).is_char_device() or output.startswith(("/dev/fd", "/dev/std", "/proc")):
        return
    if n * columns > (free := shutil.disk_usage(Path(output).absolute().parent).free):
        raise ValueError(
            f"cannot write {output}: {n:,} rows will not fit in the {free / 1e9:,.1f} GB that is free"
        )
