"""What each command does."""

import importlib.util
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kdesample._base.atomic import replacing
from kdesample._cli.inputs import fitted_model, read_input, reading_options, table_path, without_weight
from kdesample._cli.outputs import check_output, check_room
from kdesample._kde import KDE
from kdesample._loading import load
from kdesample._samplers import generate
from kdesample._synthesizer import Synthesizer
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.filling import filled_with
from kdesample._tables.cells.table import Table
from kdesample._tables.drawing.sampling import in_pieces
from kdesample._tables.files.formats import (
    created,
    input_format,
    opened,
    output_format,
    read_table,
    write_table,
)
from kdesample._tables.files.options import Options, position
lazy from kdesample._explorer import launch, require_extra
lazy from kdesample._tables.report.picture import save_picture
lazy from kdesample._tables.report.report import Report


def sample(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.table)
    output_format(arguments.output, arguments.n or 0)
    if Path(arguments.table).suffix.lower() == ".npz":
        if arguments.kind or arguments.bounds or arguments.periodic or arguments.rule or arguments.weight:
            raise ValueError(
                "--kind, --bounds, --periodic, --rule and --weight change a fit, and this model is fitted"
            )
        model = load(arguments.table)
        n = 1000
    else:
        table = read_input(arguments)
        model = fitted_model(table, arguments)
        n = len(table)
    n = n if arguments.n is None else arguments.n
    names = _names_of(model)
    kept = [position(name, names) for name in without_weight(arguments)] or range(len(names))
    check_room(arguments.output, n, len(kept))
    given: dict[int, list[str]] = {}
    for name, text in dict.fromkeys(arguments.given):
        given.setdefault(position(name, names), []).append(text)
    if isinstance(model, Synthesizer):
        by_name = {names[j]: [_wanted(model, j, text) for text in texts] for j, texts in given.items()}
        batches = model.batches(n, given=by_name, method=arguments.method, rng=arguments.seed)
        pieces: Iterator[Sequence[Cells]] = (batch.columns for batch in batches)
    else:
        pieces = _kde_pieces(model, names, n, given, arguments)
    write_table(arguments.output, ([piece[j] for j in kept] for piece in pieces), n)
    if arguments.output != "-" and not arguments.quiet:
        print(f"wrote {n:,} rows to {arguments.output}", file=sys.stderr)


def _wanted(model: Synthesizer, j: int, text: str) -> Any:
    """A range, unless the column has that very label; else a value, or None for a gap."""
    ends = [end.strip() or None for end in text.split("..")]
    if len(ends) == 2 and text not in (getattr(model._model.columns[j], "labels", None) or ()):
        return slice(*ends)
    return text or None


def _names_of(model: KDE | Synthesizer) -> list[Any]:
    if isinstance(model, Synthesizer):
        return list(model.kinds_)
    return list(getattr(model, "feature_names_in_", range(1, model.n_features_in_ + 1)))


def _kde_pieces(
    kde: KDE, names: Sequence[Any], n: int, given: dict[int, list[str]], arguments: Namespace
) -> Iterator[list[Cells]]:
    try:
        values = {j: float(text) for j, (text,) in given.items()}
    except ValueError:
        raise ValueError(
            "this model is a KDE, so --given takes only numbers, and one for each column"
        ) from None
    model = kde.conditional({names[j] if kde._header.names else j: value for j, value in values.items()})
    rng = np.random.default_rng(arguments.seed)
    for _, size in in_pieces(n, len(names), arguments.method):
        columns = list(generate.sample(model._law, size, arguments.method, "auto", rng).T)
        for j in sorted(values):
            columns.insert(j, np.full(size, values[j]))
        yield [Cells(name, column, np.zeros(size, bool)) for name, column in zip(names, columns, strict=True)]


def fit(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.table)
    if Path(arguments.output).suffix.lower() != ".npz":
        raise ValueError(f"cannot write {arguments.output}: a model's name must end in .npz")
    fitted_model(read_input(arguments), arguments).save(arguments.output)
    if not arguments.quiet:
        print(f"wrote {arguments.output}; training rows can be recovered from it", file=sys.stderr)


def impute(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.table)
    form = input_format(arguments.table)
    is_patch = form.is_text if arguments.output == "-" else output_format(arguments.output) is form
    needed = None
    if is_patch and arguments.columns:
        needed = [*arguments.columns, *filter(None, [arguments.weight])]
    options = replace(reading_options(arguments), columns=None, needed=needed)
    with opened(table_path(arguments), options) as file:
        table = Table(file.columns)
        model = fitted_model(table, arguments)
        columns = arguments.columns and [
            table.names[position(name, table.names)] for name in arguments.columns
        ]
        fillings = model._fillings(model._matched(table)[1], columns, arguments.seed)
        if is_patch and file.patch:
            with created(arguments.output) as target:
                file.patch(fillings, target)
        else:
            filled = [filled_with(c, c, fillings[c.name]) if c.name in fillings else c for c in table.columns]
            write_table(arguments.output, [filled], len(table))
    if not arguments.quiet:
        count = sum(len(cells.present) for cells in fillings.values())
        left = sum(cells.missing.sum() for cells in table.columns) - count
        print(f"filled {count:,} gaps, and left {left:,}", file=sys.stderr)


def report(arguments: Namespace) -> int:
    inputs = [path for path in (arguments.table, arguments.synthetic, arguments.held_out) if path]
    if arguments.output:
        check_output(arguments.output, *inputs)
        if Path(arguments.output).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"cannot write {arguments.output}: its name must end in .html")
    if arguments.plot:
        check_output(arguments.plot, *inputs)
        if (form := Path(arguments.plot).suffix.lower()[1:]) not in ("png", "pdf", "svg"):
            raise ValueError(f"cannot write {arguments.plot}: its name must end in .png, .pdf or .svg")
        if importlib.util.find_spec("matplotlib") is None:
            raise ValueError("--plot needs Matplotlib; install kdesample with its 'plot' extra")
    real = read_input(arguments)
    options = reading_options(arguments)
    # The options describe the real file. The synthetic one is usually ours, and must only match its kinds.
    plain = Options(
        header_rows=0 if all(c.source.unnamed for c in real.columns) else None,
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
        with replacing(arguments.plot) as draft:
            save_picture(result, draft, form)
    return 3 if arguments.check and result.problems else 0


def explore(arguments: Namespace) -> int:
    require_extra()
    serve = partial(launch, port=arguments.port, browser=not arguments.no_browser)
    if arguments.table is None:
        return serve(None)
    options = replace(reading_options(arguments), needed=arguments.columns or [])
    with opened(table_path(arguments), options) as table:
        numeric = {
            cells.name: np.where(cells.missing, np.nan, cells.values)
            for cells in table.columns
            if cells.labels is None and cells.values.dtype.kind in "iuf"
        }
    left_out = {
        "not numbers": [cells.name for cells in table.columns if cells.name not in numeric],
        "unreadable (name one in --columns to see why)": table.left_out,
    }
    return serve(numeric, name=Path(arguments.table).name, left_out=left_out)
