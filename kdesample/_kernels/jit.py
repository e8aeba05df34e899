"""Numba's compile options, in one place."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba

from kdesample._kernels.cache import KernelCache
from kdesample._kernels.compiling import HelperCompiler, KernelCompiler, PlainCompiler

# Compiled code never allocates, so reference counting (_nrt) is off: it costs more than a small sum.
# fastmath stays off too, because it would fold the checks for NaN and infinity away.
# Numba's rewrites serve array expressions, of which there are none.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}
HELPER_OPTIONS: Any = OPTIONS | {
    "pipeline_class": HelperCompiler,
    "no_cpython_wrapper": True,
    "forceinline": True,
}
CONFIG: Any = numba.config  # which fills itself in at run time, out of a type checker's sight


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, and keep it on disk if there is a writable cache folder."""
    options.setdefault("pipeline_class", KernelCompiler)
    compiled = numba.njit(**OPTIONS | options)(function)
    with contextlib.suppress(RuntimeError, OSError):  # no such folder, or no source to vouch for an entry
        compiled._cache = KernelCache(function)
    return compiled


def plain_kernel(function: Callable[..., Any], **options: Any) -> Any:
    """A kernel whose loops LLVM does not vectorise, as they use `simd`, or are short or full of branches.

    Vectorising those takes time to compile, and makes them slower.
    """
    return kernel(function, pipeline_class=PlainCompiler, **options)


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only other compiled functions call, and inline it there."""
    return numba.njit(**HELPER_OPTIONS | options)(function)
