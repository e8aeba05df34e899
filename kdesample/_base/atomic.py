"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

type File = str | os.PathLike[str]


def check_writable(path: File) -> Path:
    """The path without links, if a file could stand there."""
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        reason = "it is a folder" if target.is_dir() else "there is no such folder"
        raise OSError(f"cannot write {path}: {reason}")
    return target


def _descriptor(path: Path) -> int | None:
    """The open file that a path such as `/dev/stdout` or `/dev/fd/3` stands for."""
    for _ in range(10):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextlib.contextmanager
def replacing(path: File) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block finishes."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)  # a stream has nothing to lose, and must not be replaced
        return
    if (descriptor := _descriptor(Path(path))) is not None:
        # Opening `/dev/stdout` anew would empty the file that the shell is appending to.
        with tempfile.NamedTemporaryFile() as whole, open(descriptor, "wb", closefd=False) as stream:
            yield Path(whole.name)
            shutil.copyfileobj(whole, stream)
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
