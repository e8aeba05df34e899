"""A model's state in a file or a pickle, stamped with its format."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from kdesample._base.atomic import File, replacing
from kdesample._base.types import Array
from kdesample._saving.fields import Fields
from kdesample._saving.migrations import FORMAT, migrated


def document(kind: str, state: dict[str, Any]) -> dict[str, Any]:
    """What a file or a pickle holds: nested dicts, lists, scalars and arrays, and no class of ours."""
    return {"format": FORMAT, "kind": kind, "state": state}


@contextlib.contextmanager
def opened(content: dict[str, Any], origin: object) -> Iterator[Fields]:
    """Yield a document in today's format. Whatever then fails to make sense of it is reported as damage."""
    with _damage_named(origin):
        version = Fields(content).number("format", int)
    if version > FORMAT:
        raise ValueError(
            f"{origin} has model format {version}, which is newer than {FORMAT}; upgrade kdesample"
        )
    with _damage_named(origin):
        yield Fields(migrated(content))


def write_document(path: File, content: dict[str, Any]) -> None:
    """An .npz file: an entry for each array, and one of JSON for the rest."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(
                f"cannot save {value!r}: a model file holds only numbers and text, also as columns' names"
            )
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"$array": name}

    text = json.dumps(content, default=set_aside)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, kdesample=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_document(path: File) -> dict[str, Any]:
    with (
        open(path, "rb") as file,
        _damage_named(path),
        np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
    ):
        # NumPy stops where an array's own header tells it to, so it may never reach a checksum.
        if archive.zip and (broken := archive.zip.testzip()):
            raise ValueError(f"{broken} fails its checksum")

        def restore(entry: dict[str, Any]) -> dict[str, Any] | Array:
            return archive[entry["$array"]] if entry.keys() == {"$array"} else entry

        return json.loads(archive["kdesample"].tobytes(), object_hook=restore)


@contextlib.contextmanager
def _damage_named(origin: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # each of zipfile's decoders has its own kind
        raise ValueError(f"{origin} is damaged, or is not a kdesample model ({error})") from error
