"""What each command does."""

import datetime
import importlib.util
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kdesample import datasets
from kdesample._base.atomic import check_writable, replacing
from kdesample._base.progress import say_compiling
from kdesample._kde import KDE
from kdesample._loading import load
from kdesample._samplers import generate
from kdesample._synthesizer import Synthesizer
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.table import Table
from kdesample._tables.files.reading import Options, position, read_table
from kdesample._tables.files.writing import format_of, write_table
from kdesample._tables.joint.sampling import in_pieces
from kdesample._tables.text.column import Reading
from kdesample._tables.text.parsing import read_spelled

_MOST_ROWS = 10**10


def sample(arguments: Namespace) -> None:
    _check_output(arguments.output, arguments.table)
    format_of(arguments.output)
    if Path(arguments.table).suffix.lower() == ".npz":
        if arguments.kind or arguments.bounds or arguments.periodic or arguments.rule:
            raise ValueError(
                "--kind, --bounds, --periodic and --rule change a fit, and this model is already fitted"
            )
        model = load(arguments.table)
        n = 1000
    else:
        model, n = _fitted(arguments)
    n = n if arguments.n is None else arguments.n
    names = _names_of(model)
    kept = [position(name, names) for name in arguments.columns or ()] or range(len(names))
    _check_room(arguments.output, n, len(kept))
    given = {position(name, names): value or None for name, value in arguments.given}
    if isinstance(model, Synthesizer):
        by_name = {names[j]: value for j, value in given.items()}
        batches = model.batches(n, given=by_name, method=arguments.method, rng=arguments.seed)
        pieces: Iterator[Sequence[Cells]] = (batch.columns for batch in batches)
    else:
        pieces = _kde_pieces(model, names, n, given, arguments)
    write_table(arguments.output, ([piece[j] for j in kept] for piece in pieces), n)
    if arguments.output != "-" and not arguments.quiet:
        print(f"wrote {n:,} rows to {arguments.output}", file=sys.stderr)


def _names_of(model: KDE | Synthesizer) -> list[Any]:
    if isinstance(model, Synthesizer):
        return list(model.kinds_)
    return list(getattr(model, "feature_names_in_", range(1, model.n_features_in_ + 1)))


def _kde_pieces(
    kde: KDE, names: Sequence[Any], n: int, given: dict[int, Any], arguments: Namespace
) -> Iterator[list[Cells]]:
    try:
        values = {j: float(value) for j, value in given.items()}
    except (TypeError, ValueError):
        raise ValueError("this model's columns are numbers, so --given takes only numbers") from None
    model = kde.conditional({names[j] if kde._header.names else j: value for j, value in values.items()})
    rng = np.random.default_rng(arguments.seed)
    for _, size in in_pieces(n, len(names), arguments.method):
        columns = list(generate.sample(model._law, size, arguments.method, "auto", rng).T)
        for j in sorted(values):
            columns.insert(j, np.full(size, values[j]))
        yield [Cells(name, column, np.zeros(size, bool)) for name, column in zip(names, columns, strict=True)]


def fit(arguments: Namespace) -> None:
    _check_output(arguments.output, arguments.table)
    if Path(arguments.output).suffix.lower() != ".npz":
        raise ValueError(f"cannot write {arguments.output}: a model's name must end in .npz")
    _fitted(arguments)[0].save(arguments.output)
    if not arguments.quiet:
        print(f"wrote {arguments.output}; training rows can be recovered from it", file=sys.stderr)


def report(arguments: Namespace) -> int:
    from kdesample._tables.report.report import Report

    inputs = [path for path in (arguments.table, arguments.synthetic, arguments.held_out) if path]
    if arguments.output:
        _check_output(arguments.output, *inputs)
        if Path(arguments.output).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"cannot write {arguments.output}: its name must end in .html")
    if arguments.plot:
        _check_output(arguments.plot, *inputs)
        if (form := Path(arguments.plot).suffix.lower()[1:]) not in ("png", "pdf", "svg"):
            raise ValueError(f"cannot write {arguments.plot}: its name must end in .png, .pdf or .svg")
        if importlib.util.find_spec("matplotlib") is None:
            raise ValueError("--plot needs Matplotlib; install kdesample with its 'plot' extra")
    real = _read(arguments)
    options = _options(arguments)
    # The options describe the real file. The synthetic one is usually ours, and must only match its kinds.
    plain = Options(
        header=False if all(c.source.unnamed for c in real.columns) else None,
        dates=options.dates,
        columns=options.columns,
        as_text=options.as_text,
    )
    tables = [real, read_table(arguments.synthetic, plain)]
    if arguments.held_out:
        tables.append(read_table(arguments.held_out, options))
    result = Report.of(
        tables, {real.names[position(name, real.names)]: kind for name, kind in arguments.kind}
    )
    print(result)
    if arguments.output:
        result.save(arguments.output)
    if arguments.plot:
        from kdesample._tables.report.picture import save_picture

        with replacing(arguments.plot) as draft:
            save_picture(result, draft, form)
    return 3 if arguments.check and result.problems else 0


def explore(arguments: Namespace) -> int:
    from kdesample._explorer import launch

    columns = None
    if arguments.table is not None:
        numeric = [
            cells
            for cells in _read(arguments).columns
            if cells.labels is None and cells.values.dtype.kind in "iuf"
        ]
        columns = {cells.name: np.where(cells.missing, np.nan, cells.values) for cells in numeric}
    return launch(
        columns, name=Path(arguments.table or "").name, port=arguments.port, browser=not arguments.no_browser
    )


def _options(arguments: Namespace) -> Options:
    decimal = {"point": ".", "comma": ","}.get(arguments.decimal)
    as_text = [name for name, kind in arguments.kind if kind in ("categorical", "placeholder")]
    return Options(
        arguments.separator,
        arguments.header,
        arguments.skip,
        decimal,
        arguments.dates,
        arguments.na,
        arguments.columns,
        as_text,
    )


def _read(arguments: Namespace) -> Table:
    shipped = arguments.table == "penguins" and not os.path.isfile("penguins")
    return read_table(str(datasets.penguins_path()) if shipped else arguments.table, _options(arguments))


def _fitted(arguments: Namespace) -> tuple[Synthesizer, int]:
    """The model of the table, and how many rows that has."""
    table = _read(arguments)
    names = table.names

    def by_column(pairs: list[tuple[str, Any]]) -> dict[str, Any] | None:
        return {names[position(name, names)]: value for name, value in pairs} or None

    bounds, periodic = (
        by_column([(name, tuple(_end(name, end) for end in ends)) for name, ends in pairs])
        for pairs in (arguments.bounds, arguments.periodic)
    )
    kinds = by_column(arguments.kind)
    if arguments.is_first_run and not arguments.quiet:
        say_compiling(to_anyone=True)
    model = Synthesizer(kinds=kinds, bounds=bounds, periodic=periodic, rules=arguments.rule or None).fit(
        table
    )
    if not arguments.quiet:
        print(f"read {len(table):,} rows\n{model.summary()}", file=sys.stderr)
    return model, len(table)


def _end(name: str, text: str | None) -> Any:
    """One end of a range, as the number, date or time that it spells."""
    if text in ("24:00", "24:00:00"):
        return datetime.timedelta(days=1)
    return read_spelled(Cells.of_objects(name, [text]), Reading()).objects()[0]


def _check_output(output: str, *inputs: str) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    if output == "-":
        return
    check_writable(output)
    if any(
        os.path.isfile(output) and os.path.exists(path) and os.path.samefile(output, path) for path in inputs
    ):
        raise ValueError(f"cannot write {output}: it is the input, which would be lost")


def _check_room(output: str, n: int, columns: int) -> None:
    if n > _MOST_ROWS:
        raise ValueError(f"-n {n:,} is over the limit of {_MOST_ROWS:,} rows")
    if output == "-" or Path(output).is_char_device():
        return
    if n * columns > (free := shutil.disk_usage(Path(output).absolute().parent).free):
        raise ValueError(
            f"cannot write {output}: {n:,} rows will not fit in the {free / 1e9:,.1f} GB that is free"
        )
