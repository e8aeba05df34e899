"""How much memory this process may use."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


def memory_limit() -> float:
    """In bytes: the least of the machine's memory and the caps on the process and on its container."""
    if not hasattr(os, "sysconf"):
        return math.inf  # Windows does not overcommit, so NumPy's own refusal comes at once
    import resource

    caps = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(machine, *(cap for cap in caps if cap >= 0), *_cgroup_caps(Path("/")), math.inf)


def _cgroup_caps(root: Path) -> Iterator[int]:
    """The caps on this process's control group and on those above it, under either version of cgroups."""
    try:
        entries = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return
    files = {"": "memory.max", "memory": "memory.limit_in_bytes"}
    for _, controller, path in entries:
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents) if controller in files else ():
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                yield int((root / "sys/fs/cgroup" / controller / folder / files[controller]).read_text())
