"""New samples from your data, with no neural network."""

import importlib
from typing import TYPE_CHECKING, Any

from kdesample import metrics, targets
from kdesample._aggregation.foreign import Aggregate, aggregate
from kdesample._distributed import Distributed
from kdesample._kde import KDE
from kdesample._mixture import Mixture
from kdesample._samplers.diffusion.samplers import annealed_langevin, probability_flow, reverse_sde
from kdesample._samplers.mcmc.langevin import langevin
from kdesample._samplers.mcmc.smc import smc
from kdesample._samplers.mcmc.walk_jump import walk_jump
from kdesample._samplers.run import ConvergenceWarning, Run

if TYPE_CHECKING:
    from kdesample import datasets
    from kdesample import plot as plot
    from kdesample._loading import load
    from kdesample._synthesizer import Synthesizer
    from kdesample._tables.report.report import Report, report

__all__ = [
    "KDE",
    "Aggregate",
    "ConvergenceWarning",
    "Distributed",
    "Mixture",
    "Report",
    "Run",
    "Synthesizer",
    "aggregate",
    "annealed_langevin",
    "datasets",
    "langevin",
    "load",
    "metrics",
    "probability_flow",
    "report",
    "reverse_sde",
    "smc",
    "targets",
    "walk_jump",
]


# These are imported on first use: `plot` needs Matplotlib, and the table code is slow to start.
_LATER = {
    "Synthesizer": "_synthesizer",
    "load": "_loading",
    "report": "_tables.report.report",
    "Report": "_tables.report.report",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "plot"):
        return importlib.import_module(f"kdesample.{name}")
    if name in _LATER:
        return getattr(importlib.import_module(f"kdesample.{_LATER[name]}"), name)
    raise AttributeError(f"module 'kdesample' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plot"]
