"""Turn what callers pass into clean arrays and numbers, or say what is wrong with it."""

import math
import numbers
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from kdesample._base.memory import memory_limit
from kdesample._base.types import Array, Data


def floats(values: Data, name: str) -> Array:
    """`values` as a C-ordered float64 array, which may share memory with them."""
    if hasattr(values, "tocsr"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if hasattr(values, "filled"):  # NumPy would read a masked array as if it had no mask
        values = np.where(values.mask, np.nan, values.data)
    array = np.asarray(values)
    if array.dtype.kind in "cmM":
        kind = "Complex data" if array.dtype.kind == "c" else "Dates and times"
        raise ValueError(f"{kind} not supported: {name} must hold real numbers")
    try:
        # The kernels are compiled for writable arrays only, though they leave these ones alone.
        return array.astype(np.float64, order="C", copy=not array.flags.writeable)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold numbers ({error}); ks.Synthesizer takes other columns") from None


def require_finite(array: Array, name: str, columns: Sequence[Any] | None = None) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        where = tuple(map(int, np.unravel_index(np.argmin(finite), array.shape)))
        place = f"row {where[0]}" if where else "its value"
        if len(where) > 1:
            place += f", column {columns[where[1]]!r}" if columns else f", column {where[1]}"
        raise ValueError(f"{name} has {'NaN' if np.isnan(array[where]) else 'infinity'} at {place}")


def require_moderate(rows: Array) -> None:
    """Variances are squares, so they overflow or vanish long before the values do."""
    if max(rows.max(), -rows.min()) > 1e150:
        raise ValueError(f"column {np.abs(rows).max(axis=0).argmax()} has values beyond 1e150; rescale it")
    for column in np.flatnonzero(np.abs(rows[:16]).max(axis=0) < 1e-130):
        if 0 < np.ptp(rows[:, column]) < 1e-130:
            raise ValueError(f"column {column} varies by less than 1e-130; rescale it")


def points(
    values: Data,
    name: str,
    d: int | None = None,
    columns: Sequence[Any] | None = None,
    infinite: bool = False,
) -> Array:
    """Finite rows of shape (m, d). A flat array is m points in one dimension, or else one point."""
    array = floats(values, name)
    shape = array.shape
    if array.ndim < 2:
        array = array.reshape(-1, d if d and array.size in (0, d) else 1)
    if array.ndim != 2:
        raise ValueError(f"{name} must have shape (rows, columns), not {shape}")
    if d is not None and array.shape[1] != d:
        hint = "; its transpose would fit" if len(shape) == 2 and shape[0] == d else ""
        raise ValueError(f"{name} has shape {shape}, but the model needs (m, {d}){hint}")
    if not array.shape[1]:  # in the words that scikit-learn's checks require
        raise ValueError(f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if array.size > 16 or not math.isfinite(sum(array.ravel().tolist())):  # NumPy is slow to start on a few
        require_finite(np.sign(array) if infinite else array, name, columns)
    return array


def shares(values: Data, count: int, name: str) -> Array:
    """`count` weights that add to one; equal ones for None."""
    if values is None:
        return np.full(count, 1 / count)
    array = floats(values, name)
    if array.shape != (count,):
        raise ValueError(f"{name} has shape {array.shape}, but needs ({count},)")
    require_finite(array, name)
    if array.min() < 0:
        raise ValueError(f"{name} is negative at row {np.argmax(array < 0)}")
    if not array.any():
        raise ValueError(f"{name} is all zero: at least one weight must be positive")
    array = array / array.max()
    return array / array.sum()


def weighted_total(values: Array, sample_weight: Data) -> float:
    """A row counts as often as its weight says. One of no weight may be infinite."""
    if sample_weight is None:
        return float(values.sum())
    is_used = shares(sample_weight, len(values), "sample_weight") > 0
    return float(floats(sample_weight, "sample_weight")[is_used] @ values[is_used])


def probabilities(values: Data, name: str) -> Array:
    array = floats(values, name)
    is_valid = (array >= 0) & (array <= 1)
    if not is_valid.all():
        raise ValueError(f"{name} must be from 0 to 1, not {array[~is_valid].flat[0]:g}")
    return array


def groups(labels: Data, count: int, name: str = "groups") -> Array:
    """Labels of any one type, as numbers from 0."""
    array = np.asarray(labels)
    if array.shape != (count,):
        raise ValueError(f"{name} has shape {array.shape}, but needs ({count},)")
    try:
        distinct, numbers = np.unique(array, return_inverse=True)
        is_whole = all(label is not None and label == label for label in distinct)
    except TypeError:
        is_whole = False
    if not is_whole:
        raise ValueError(f"{name} must have a label of one type for every row, and none may be missing")
    return numbers


def number(value: Any, name: str, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf or (positive and not value):
        bound = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be a finite number {bound}, not {value!r}")
    return float(value)


def deviation(value: Any, name: str) -> float:
    """A standard deviation whose square is still a number."""
    if number(value, name) and not 1e-150 <= float(value) <= 1e150:
        raise ValueError(f"{name} must be 0 or between 1e-150 and 1e150, not {value!r}")
    return float(value)


def count(value: Any, name: str, least: int = 0) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def choice(value: Any, name: str, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def require_memory(n_floats: float, what: str, advice: str) -> None:
    """Refuse at once what would take more than half of the memory that this process may use."""
    if n_floats > 1e7 and 8 * n_floats > (limit := memory_limit() / 2):
        sizes = f"{8 * n_floats / 1e9:,.1f} GB, over the limit of half the memory ({limit / 1e9:,.1f} GB)"
        raise MemoryError(f"{what} would take {sizes}; {advice}")


def require_matrices(d: int) -> None:
    """A model holds some matrices with a row and a column for each of the data's columns."""
    require_memory(10.0 * d * d, f"a model of {d:,} columns", "use fewer, such as the principal components")


def at_most(value: int, most: int, owner: str, things: str) -> int:
    if value > most:
        raise ValueError(f"{owner} has {value:,} {things}, over the limit of {most:,}")
    return value


def sample_size(n: Any, d: int) -> int:
    require_memory(count(n, "n") * (d + 1.0), f"{n:,} samples", "draw them in smaller batches")
    return int(n)


def is_auto(value: Any, name: str) -> bool:
    if isinstance(value, str) and value != "auto":
        raise ValueError(f"{name} must be 'auto' or a number, not {value!r}")
    return isinstance(value, str)


def precision(dtype: Any, rtol: Any) -> tuple[Any, float]:
    if dtype not in ("float64", "float32", np.float64, np.float32, float):
        raise ValueError(f"dtype must be 'float64' or 'float32', not {dtype!r}")
    if number(rtol, "rtol") >= 1:
        raise ValueError(f"rtol must be under 1, not {rtol!r}")
    return np.dtype(dtype), float(rtol)


def columns(indices: Any, d: int) -> list[int]:
    """Distinct column numbers, with negative ones counted from the end."""
    listed = [indices] if np.isscalar(indices) else list(indices)
    for index in listed:
        if not isinstance(index, numbers.Integral) or not -d <= int(index) < d:
            raise ValueError(f"there is no column {index!r}; the columns are 0 to {d - 1}")
    kept = [int(index) % d for index in listed]  # type: ignore[arg-type]
    if not kept or len(set(kept)) < len(kept):
        raise ValueError(f"columns must be distinct and at least one, not {listed}")
    return kept


def interval(
    pair: Any, option: str, column: str, position: Callable[[Any], float] | None = None
) -> tuple[float, float]:
    """One column's `bounds` or `periodic`, where None is no end. `position` reads other types."""

    def read(end: Any, otherwise: float) -> float:
        if end is None:
            return otherwise
        if isinstance(end, numbers.Real) and (position is None or math.isinf(end)):
            return float(end)
        if position is None:
            raise ValueError(f"{option} of {column} must be numbers or None, not {end!r}")
        return position(end)

    if np.ndim(pair) != 1 or len(pair) != 2:
        raise ValueError(f"{option} of {column} must be a pair (lower, upper), not {pair!r}")
    lower = read(pair[0], -math.inf)
    upper = read(pair[1], math.inf)
    if not lower < upper or (option == "periodic" and math.isinf(upper - lower)):
        raise ValueError(f"{option} of {column} must rise from lower to upper, not {pair!r}")
    return lower, upper


def given(values: Any) -> dict[Any, float]:
    """One finite number for each of some columns, from a dict or from a row of a frame."""
    if not hasattr(values, "items"):
        raise TypeError(f"given must be a dict of columns and their values, not {values!r}")
    for column, value in values.items():
        if not isinstance(value, numbers.Real | np.bool_) or not math.isfinite(value):
            raise ValueError(f"the value given for column {column!r} must be a finite number, not {value!r}")
    return {column: float(value) for column, value in values.items()}


def covariances(values: Data, d: int, name: str = "covariance") -> Array:
    """A variance, a matrix or a stack of matrices, as a stack. Rows and columns of zeros are allowed."""
    array = floats(values, name)
    require_finite(array, name)
    matrices = array * np.eye(d) if array.ndim == 0 else array
    stack = matrices[None] if matrices.ndim == 2 else matrices
    if stack.shape[1:] != (d, d) or not len(stack):
        raise ValueError(f"{name} has shape {array.shape}, but needs ({d}, {d}) for data with {d} columns")
    deviations = np.sqrt(np.abs(stack.diagonal(0, 1, 2)))
    scales = np.where(deviations > 0, deviations, 1)
    correlations = stack / scales[:, :, None] / scales[:, None, :]
    lone = np.eye(d) * ~stack.any(axis=1, keepdims=True)
    symmetric = np.allclose(correlations, correlations.mT)
    if not symmetric or np.linalg.eigvalsh(correlations + lone).min() <= 1e-15:
        raise ValueError(f"{name} must be symmetric and positive definite")
    return (stack + stack.mT) / 2
