"""NumPy's .npy files."""

from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.from_native import read_cells
from kdesample._tables.files.options import Opened, Options, read_columns, unnamed


def read(file: IO[bytes], options: Options) -> Opened:
    table = [unnamed(cells, j) for j, cells in enumerate(read_cells(np.lib.format.read_array(file))[1])]
    return read_columns([cells.name for cells in table], lambda j, _: table[j], options, None)


def write(file: IO[bytes], pieces: Iterable[Sequence[Cells]], n: int) -> None:
    for number, drawn in enumerate(pieces):
        piece = [cells.spelled() if cells.source.has_digit_dates else cells for cells in drawn]
        if other := [
            cells.name for cells in piece if cells.labels is not None or cells.values.dtype.kind in "mM"
        ]:
            raise ValueError(
                f".npy holds only numbers, and column {other[0]!r} is not one; write .csv or .parquet"
            )
        dtype = np.result_type(
            *(cells.values.dtype for cells in piece),
            *(np.float32 for cells in piece if cells.source.nullable),
        )
        if not number:
            header = {"descr": dtype.str, "fortran_order": False, "shape": (n, len(piece))}
            np.lib.format.write_array_header_1_0(file, header)
        columns = [
            np.where(cells.missing, np.nan, cells.values) if cells.missing.any() else cells.values
            for cells in piece
        ]
        file.write(np.column_stack(columns).astype(dtype).tobytes())
