"""New samples from your data, with no neural network."""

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

# These are imported on first use: `plot` needs Matplotlib, and the table code is slow to start.
lazy from kdesample import datasets
lazy from kdesample import plot as plot
lazy from kdesample._loading import load
lazy from kdesample._synthesizer import Synthesizer
lazy from kdesample._tables.report.report import Report, report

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
