"""Type names that the whole package shares."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Data = Any  # anything that NumPy reads as an array, or a pandas or Polars frame
type Seed = int | np.random.SeedSequence | np.random.Generator | None
type Eps = float | Literal["auto"]
