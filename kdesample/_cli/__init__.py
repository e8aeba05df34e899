"""The `kdesample` command."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from kdesample._cli.arguments import parser
from kdesample._kernels.ahead import compiling_ahead


def program() -> int:
    """`main`, in a process of its own. Its objects live to the end, so it seldom looks for garbage."""
    gc.set_threshold(1_000_000)
    status = main()
    gc.freeze()  # nor on its way out
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and turn whatever goes wrong into one line."""
    arguments = parser().parse_args(argv)
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # an exit removes a half-written file
    try:
        with compiling_ahead() as arguments.is_first_run:
            from kdesample._cli import commands  # which is slow, so it is done while the other process starts

            return getattr(commands, arguments.command)(arguments) or 0
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError, MemoryError, FloatingPointError, ModuleNotFoundError) as error:
        print(f"kdesample: error: {_one_line(error)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, before)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"cannot open {error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or "out of memory"
