"""The `kdesample` command."""

import os
import signal
import sys
from collections.abc import Sequence

from kdesample._cli.arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and turn whatever goes wrong into one line."""
    arguments = parser().parse_args(argv)
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # an exit removes a half-written file
    try:
        from kdesample._cli import commands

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
