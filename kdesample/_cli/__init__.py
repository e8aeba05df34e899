"""The `kdesample` command."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

lazy from kdesample._cli import commands
lazy from kdesample._cli.arguments import parser
lazy from kdesample._kernels.ahead import compiling_ahead


def program() -> int:
    """`main`, in a process of its own. Its objects live to the end, so it seldom looks for garbage."""
    gc.set_threshold(1_000_000)
    status = main()
    gc.freeze()  # nor on its way out
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and turn whatever goes wrong into one line."""
    caught: list[int] = []

    def stop(number: int, frame: object) -> None:
        """By an exception, which removes a half-written file."""
        caught.append(number)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        arguments = parser().parse_args(argv)
        with compiling_ahead() as arguments.is_first_run:
            # This imports `commands`, which is slow, while the other process starts.
            return getattr(commands, arguments.command)(arguments) or 0
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 128 + [*caught, signal.SIGINT][0]
    except Exception as error:
        if caught:  # DuckDB and Arrow turn an interruption into an error of their own
            return 128 + caught[0]
        if not isinstance(
            error, ValueError | OSError | MemoryError | FloatingPointError | ModuleNotFoundError
        ):
            raise
        print(f"kdesample: error: {_one_line(error)}", file=sys.stderr)
        return 1
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"cannot open {error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or "out of memory"
