"""What the commands accept."""

import argparse
import importlib.metadata
from collections.abc import Callable
from typing import Any, NoReturn

from kdesample._samplers.generate import METHODS

_TABLE = (
    "a CSV, TSV, .jsonl, .xlsx, Parquet or .npy file, or gzipped text; - for standard input; "
    "or penguins, the table that ships with kdesample"
)

_COLUMNS = "use only these columns"
_OUTPUTS = ".csv, .tsv, .jsonl, .xlsx, .parquet or .npy, or text with .gz after it"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"kdesample: error: {message}; see {self.prog} --help\n")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 0")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=VALUE")
    return name.strip(), value.strip()


def _range(text: str) -> tuple[str, list[Any]]:
    name, value = _pair(text)
    ends = [end.strip() or None for end in value.split("..")]
    if len(ends) != 2:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=LOW..HIGH")
    return name, ends


def _separator(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return text


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding, such as cp1252 or utf-16") from None
    return text


def _per_column(parse: Callable[[str], Any], value: str) -> dict[str, Any]:
    """The settings of an option that can be repeated, once for each column."""
    return {"action": "append", "default": [], "type": parse, "metavar": f"COLUMN={value}"}


def _add_reading(command: argparse.ArgumentParser, columns: str = _COLUMNS) -> None:
    add = command.add_argument_group("reading a file (found out by default)").add_argument
    add("--columns", type=lambda text: text.split(","), metavar="A,B", help=columns)
    add("--sheet", metavar="NAME", help="of a spreadsheet; also its number, from 1")
    add("--encoding", type=_encoding, default="utf-8", help="of a text file (default: utf-8)")
    add("--separator", type=_separator, metavar="CHAR", help="between cells; also tab or space")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--header-rows", type=_count, metavar="N", help="how many rows the header has")
    add("--skip", type=_count, metavar="N", help="lines above the table")
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--dates", choices=("dmy", "mdy"), help="whether the day or the month comes first")
    add("--na", action="append", default=[], metavar="WORD", help="another word that marks a gap")
    add("--kind", **_per_column(_pair, "KIND"), help="continuous, integer, date, categorical or placeholder")


def _add_fitting(command: argparse.ArgumentParser, columns: str = _COLUMNS) -> None:
    command.add_argument(
        "-q", "--quiet", action="store_true", help="print no summary, except for replaced columns"
    )
    add = command.add_argument_group("fitting").add_argument
    add("--bounds", **_per_column(_range, "LOW..HIGH"), help="either end may be empty")
    add("--periodic", **_per_column(_range, "START..END"), help="an angle or an hour")
    add("--rule", action="append", default=[], help="what every row must keep, such as 'start <= end'")
    add("--weight", metavar="COLUMN", help="each row's survey weight or count, which is not itself modelled")
    _add_reading(command, columns)


def _add_sample(command: argparse.ArgumentParser) -> None:
    command.add_argument("table", help=f"a saved .npz model, or {_TABLE}")
    command.add_argument(
        "-n", type=_count, help="how many rows (default: as many as the table has; 1000 from a model)"
    )
    command.add_argument(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help=f"{_OUTPUTS} (default: CSV on standard output)",
    )
    command.add_argument(
        "--method",
        choices=METHODS,
        default="direct",
        help="direct is exact and the quickest; the others follow the score from noise",
    )
    command.add_argument(
        "--given",
        **_per_column(_pair, "VALUE"),
        help="a value, or LOW..HIGH, for every row to have; repeat a column for either",
    )
    command.add_argument("--seed", type=_count, help="the same seed gives the same rows")
    _add_fitting(command)


def _add_fit(command: argparse.ArgumentParser) -> None:
    command.add_argument("table", help=_TABLE)
    command.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="MODEL.npz",
        help="the file holds the training rows, so keep it as private as they are",
    )
    _add_fitting(command)


def _add_impute(command: argparse.ArgumentParser) -> None:
    command.add_argument("table", help=_TABLE)
    command.add_argument(
        "-o", "--output", default="-", metavar="FILE", help=f"{_OUTPUTS} (default: standard output)"
    )
    command.add_argument("--seed", type=_count, help="the same seed gives the same cells")
    _add_fitting(command, "fill only these columns")


def _add_report(command: argparse.ArgumentParser) -> None:
    command.add_argument("table", metavar="real", help=_TABLE)
    command.add_argument("synthetic", help="another such table")
    command.add_argument(
        "--held-out", metavar="FILE", help="real rows that the synthetic ones were not made from"
    )
    command.add_argument("-o", "--output", metavar="FILE", help="also write a page: .html")
    command.add_argument("--check", action="store_true", help="exit with status 3 if there is a problem")
    command.add_argument("--plot", metavar="FILE", help="also draw a picture: .png, .pdf or .svg")
    _add_reading(command)


def _add_explore(command: argparse.ArgumentParser) -> None:
    command.add_argument("table", nargs="?", help=_TABLE)
    command.add_argument("--port", type=_count, help="on 127.0.0.1 (default: a free one)")
    command.add_argument("--no-browser", action="store_true", help="only print the address")
    _add_reading(command)


_COMMANDS = {
    "sample": ("draw new rows from a table or a saved model", _add_sample),
    "fit": ("fit a table and save the model", _add_fit),
    "impute": ("fill a table's gaps, and leave every other cell as it is", _add_impute),
    "report": ("compare synthetic rows with real ones", _add_report),
    "explore": ("open the live diffusion explorer in a browser", _add_explore),
}


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="kdesample",
        description="New rows from your data, with no neural network.",
        epilog="Try: kdesample sample penguins -n 10",
    )
    top.add_argument("--version", action="version", version=importlib.metadata.version("kdesample"))
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (description, add_arguments) in _COMMANDS.items():
        add_arguments(commands.add_parser(name, help=description, description=description))
    return top
