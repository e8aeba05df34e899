"""A text file as records: lines, or several of them where a quoted cell has a line break."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterable, Iterator
from typing import IO

type Record = tuple[int, str]  # the line that it starts on, and its text


@contextlib.contextmanager
def as_text(file: IO[bytes], encoding: str, verbatim: bool = False) -> Iterator[IO[str]]:
    """From its start. Unless `verbatim`, a byte-order mark is dropped, and line endings are made alike."""
    file.seek(0)
    if not verbatim and codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    with as_output(file, encoding, newline="" if verbatim else None) as text:
        yield text


@contextlib.contextmanager
def as_output(file: IO[bytes], encoding: str, newline: str | None = "") -> Iterator[IO[str]]:
    """Text over a file, which stays open."""
    text = io.TextIOWrapper(file, encoding, newline=newline)
    try:
        yield text
    finally:
        text.detach()


def records(lines: Iterable[Record], separator: str | None) -> Iterator[Record]:
    """A quote opens a cell only at its start, so that of `5" pipe` does not."""
    marks = re.escape(separator or ",;\t|")
    opening = re.compile(rf'(?:^\ufeff?|[{marks}]) *"(?:[^"]|"")*+$')
    lines = iter(lines)
    for number, text in lines:
        if '"' in text and text.count('"') % 2 and opening.search(text):
            parts = [text]
            for _, more in lines:
                parts.append(more)
                if more.count('"') % 2:
                    break
            text = "".join(parts)
        yield number, text


def split_cells(text: str, separator: str) -> list[str]:
    """A record's cells, with their quotes and spaces."""
    if separator == " ":
        return text.split()
    mark = re.escape(separator)
    return re.findall(rf'{mark}( *"(?:[^"]|"")*"[^{mark}]*|[^{mark}]*)', separator + text)
