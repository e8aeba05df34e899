"""What the user has said about a file, and what reading one gives."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple

from kdesample._base.progress import progress
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.from_native import place_of
from kdesample._tables.text.column import Reading

type Fillings = Mapping[Any, Cells]  # by column; a row that is to stay as it is has a gap
type Patch = Callable[[Fillings, IO[bytes]], None]  # writes the file again, with those cells alone changed


@dataclass(frozen=True)
class Options:
    """None leaves a thing to be found out."""

    separator: str | None = None
    header_rows: int | None = None
    skip: int | None = None
    decimal: str | None = None
    dates: str | None = None
    gaps: Sequence[str] = ()
    encoding: str = "utf-8"
    sheet: str | None = None
    columns: Sequence[str] | None = None  # the ones to read
    needed: Collection[str] | None = None  # if given, any other column that cannot be read is left out
    as_text: Collection[str] = ()

    def reading(self, place: Callable[[int], str]) -> Reading:
        return Reading(self.decimal, self.dates, self.gaps, place=place, for_command=True)


class Opened(NamedTuple):
    columns: Sequence[Cells]
    left_out: Sequence[Any]  # the names of those that could not be read
    patch: Patch | None = None


def read_columns(
    names: Sequence[Any], read: Callable[[int, bool], Cells], options: Options, patch: Patch | None
) -> Opened:
    """`read` takes a column's place, and whether it is to stay text."""
    if repeated := [name for name, count in Counter(options.columns or names).items() if count > 1]:
        raise ValueError(f"it has two columns called {repeated[0]!r}")
    wanted = [position(name, names) for name in options.columns] if options.columns else range(len(names))
    as_text = {position(name, names) for name in options.as_text}
    needed = wanted if options.needed is None else [position(name, names) for name in options.needed]
    columns = []
    left_out = []
    with progress(len(wanted), "reading") as tick:
        for j in wanted:
            try:
                columns.append(read(j, j in as_text))
            except ValueError:
                if j in needed:
                    raise
                left_out.append(names[j])
            tick(1)
    return Opened(columns, left_out, patch)


def position(name: str, names: Sequence[Any]) -> int:
    """The place of a column that was named on the command line, in any letter case if that is unambiguous."""
    for fold in (str, lambda text: str(text).strip().casefold()):
        if len(found := [j for j, other in enumerate(names) if fold(other) == fold(name)]) == 1:
            return found[0]
    return place_of(name, names)


def unnamed(cells: Cells, place: int) -> Cells:
    return replace(cells, name=str(place + 1)).with_source(unnamed=True)


def has_names(piece: Sequence[Cells]) -> bool:
    """A table that came without a header is written without one."""
    return not all(cells.source.unnamed or isinstance(cells.name, int) for cells in piece)


def nested(name: Any, kind: Any) -> ValueError:
    return ValueError(f"column {name!r} holds {kind}, which cannot be modelled; leave it out with --columns")
