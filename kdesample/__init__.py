"""New samples from your data, with no neural network."""

# Each name is imported on first use, so a program waits only for the parts that it needs.
lazy from kdesample import datasets, metrics, targets
lazy from kdesample import plot as plot
lazy from kdesample._aggregation.foreign import Aggregate, aggregate
lazy from kdesample._distributed import Distributed
lazy from kdesample._kde import KDE
lazy from kdesample._loading import load
lazy from kdesample._mixture import Mixture
lazy from kdesample._samplers.diffusion.samplers import annealed_langevin, probability_flow, reverse_sde
lazy from kdesample._samplers.mcmc.langevin import langevin
lazy from kdesample._samplers.mcmc.smc import smc
lazy from kdesample._samplers.mcmc.walk_jump import walk_jump
lazy from kdesample._samplers.run import ConvergenceWarning, Run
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
