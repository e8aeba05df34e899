"""Files that appear whole or not at all, and the model format."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kdesample._types import Array

FORMAT = 1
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


def write_model(path: File, kind: str, state: dict[str, Any]) -> None:
    """Save nested dicts, lists, scalars and arrays as an .npz: the arrays, and one of JSON for the rest."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"cannot save {value!r}: a model file holds only numbers and text")
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"$array": name}

    text = json.dumps({"format": FORMAT, "kind": kind, "state": state}, default=set_aside)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, kdesample=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextlib.contextmanager
def reading_model(path: File) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a file's kind and state. Whatever then fails to make sense of them is reported as damage."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                # NumPy stops where an array's own header tells it to, so it may never reach a checksum.
                if archive.zip and (broken := archive.zip.testzip()):
                    raise ValueError(f"{broken} fails its checksum")

                def restore(entry: dict[str, Any]) -> dict[str, Any] | Array:
                    return archive[entry["$array"]] if entry.keys() == {"$array"} else entry

                content = json.loads(archive["kdesample"].tobytes(), object_hook=restore)
            if not (newer := content["format"] > FORMAT):
                yield content["kind"], content["state"]
        except MemoryError:
            raise
        except Exception as error:  # each of zipfile's decoders has its own kind
            raise ValueError(f"{path} is damaged, or is not a kdesample model ({error})") from error
    if newer:
        raise ValueError(
            f"{path} has model format {content['format']}, which is newer than {FORMAT}; upgrade kdesample"
        )
