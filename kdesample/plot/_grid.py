"""A model's density across a picture."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kdesample._base.types import Array

_CURVE = 600  # points along the axis of a model of one column
_SURFACE = 128  # along each axis of two


def lattice(axes: list[Array]) -> Array:
    return np.column_stack([coordinate.ravel() for coordinate in np.meshgrid(*axes)])


class DensityGrid(NamedTuple):
    """The log-density across the axes, with one array axis for each column."""

    axes: list[Array]
    logp: Array

    @classmethod
    def of(cls, model: Any, ax: Axes, ends: Array | None = None) -> DensityGrid:
        """Across the axes, but only within any `ends` (d, 2)."""
        size = _CURVE if model.d == 1 else _SURFACE
        limits = np.array([ax.get_xlim(), ax.get_ylim()])[: model.d]
        if ends is not None:
            limits = limits.clip(ends[:, :1], ends[:, 1:])
        axes = [np.linspace(low, high, size) for low, high in limits]
        return cls(axes, model.logpdf(lattice(axes)).reshape((size,) * model.d))

    @property
    def heights(self) -> Array:
        """The density as a share of its highest value here."""
        return np.exp(self.logp - self.logp.max())
