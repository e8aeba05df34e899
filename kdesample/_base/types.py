"""Type names that the whole package shares."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Data: TypeAlias = Any  # anything that NumPy reads as an array, or a pandas or Polars frame
Seed: TypeAlias = "int | np.random.SeedSequence | np.random.Generator | None"
Eps: TypeAlias = float | Literal["auto"]
