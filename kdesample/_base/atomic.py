"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

File = str | os.PathLike[str]


def check_writable(path: File) -> Path:
    """The path without links, if a file could stand there."""
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        reason = "it is a folder" if target.is_dir() else "there is no such folder"
        raise OSError(f"cannot write {path}: {reason}")
    return target


@contextlib.contextmanager
def replacing(path: File) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block finishes."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)  # a stream has nothing to lose, and must not be replaced
        return
    target = check_writable(path)
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
