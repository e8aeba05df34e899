"""New samples from your data, with no neural network."""

from kdesample._aggregation.foreign import Aggregate, aggregate
from kdesample._kde import KDE
from kdesample._mixture import Mixture
from kdesample._samplers.diffusion import annealed_langevin, probability_flow, reverse_sde
from kdesample._samplers.langevin import langevin, walk_jump
from kdesample._samplers.run import Run
