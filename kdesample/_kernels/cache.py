"""Compiled kernels on disk, such that a stale or damaged one never runs.

Numba's own cache looks only at the file that defines a kernel, so it misses a change to a helper or to a
constant elsewhere. Here each entry is one file, which starts with a digest of its own bytes and of every
source file that the kernel's module imports. An entry that fails that check, or cannot be read, is a miss.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import FunctionCache

from kdesample._base.atomic import replacing

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^\s*(?:lazy )?(?:from|import) kdesample([\w.]*)", re.MULTILINE)
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE")  # Numba's, which change the code


@functools.cache
def _read(path: Path) -> tuple[bytes, frozenset[Path]]:
    """A source file's digest, and the package's files that it imports. A folder counts as all of its files.

    It is read once, at import, so the digest describes the code in memory even after an upgrade on disk.
    """
    source = path.read_bytes()
    imported: set[Path] = set()
    for module in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*module.decode().split("."))
        imported.update(place.rglob("*.py") if place.is_dir() else [place.with_suffix(".py")])
    return hashlib.sha256(source).digest(), frozenset(imported)


def source_digest(path: Path) -> bytes:
    """Of a file and of all that it imports from the package, directly or not."""
    digests = {}
    waiting = {path}
    while waiting:
        file = waiting.pop()
        digests[file], imported = _read(file)
        waiting |= imported - digests.keys()
    own = path.read_bytes()  # afresh, as the module may have been edited and reloaded
    return hashlib.sha256(own + b"".join(sorted(digests.values()))).digest()


class KernelCache(FunctionCache):
    """Numba chooses the folder, and turns machine code into bytes and back."""

    elsewhere: ClassVar[dict[str, Any]] = {}  # by module: a process that is compiling its kernels

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._kernel = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        versions = f"{sys.version} {numba.__version__} {llvmlite.__version__}"
        self._sources = source_digest(Path(function.__code__.co_filename)) + versions.encode()

    def _entry(self, signature: Any, codegen: Any) -> Path:
        """Its name leaves the sources out, so that an upgrade replaces entries and piles none up."""
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        variant = repr((signature, codegen.magic_tuple(), settings, sys.version_info[:2]))
        return Path(
            self.cache_path, f"{self._kernel}.{hashlib.sha256(variant.encode()).hexdigest()[:24]}.nbc"
        )

    def _digest(self, code: bytes) -> bytes:
        return hashlib.sha256(self._sources + code).hexdigest().encode()

    def _read(self, entry: Path) -> bytes | None:
        with contextlib.suppress(OSError):
            digest, _, code = entry.read_bytes().partition(b"\n")
            if digest == self._digest(code):
                return code
        return None

    def is_empty(self) -> bool:
        return not any(map(self._read, Path(self.cache_path).glob(f"{self._kernel}.*.nbc")))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        entry = self._entry(sig, target_context.codegen())
        process = self.elsewhere.get(self._kernel.partition(".")[0])
        while process and process.is_alive() and not self._read(entry):
            time.sleep(0.02)
        with contextlib.suppress(Exception):
            if code := self._read(entry):
                return self._impl.rebuild(target_context, pickle.loads(code))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        code = serialize.dumps(self._impl.reduce(data))
        with contextlib.suppress(OSError):
            self._impl.locator.ensure_cache_path()
            with replacing(self._entry(sig, data.codegen)) as draft:
                draft.write_bytes(self._digest(code) + b"\n" + code)
