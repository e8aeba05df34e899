"""Two models compared by their evidence: is the penguins' flipper length one normal law, or two?

python examples/langevin/evidence.py
"""

import numpy as np

import kdesample as ks

lengths, counts = np.unique(np.asarray(ks.datasets.penguins())[:, 2], return_counts=True)


def log_normal(mean, log_spread):
    """Each particle's log-density at each length, (particles, lengths)."""
    standard = (lengths - mean[:, None]) * np.exp(-log_spread[:, None])
    return -(standard**2) / 2 - log_spread[:, None] - np.log(2 * np.pi) / 2


def one_group(parameters):
    return log_normal(*parameters.T) @ counts


def two_groups(parameters):
    first, second, log_spread, log_odds = parameters.T
    both = np.logaddexp(log_normal(first, log_spread) + log_odds[:, None], log_normal(second, log_spread))
    return both @ counts - counts.sum() * np.logaddexp(0, log_odds)


def normal_prior(means, spreads):
    return ks.Mixture([means], np.diag(np.square(spreads)))


# The evidence depends on the priors, and on every constant in the likelihoods.
one = ks.smc(normal_prior([200, 2], [20, 1]), one_group, rng=0)
two = ks.smc(normal_prior([200, 200, 2, 0], [20, 20, 1, 1]), two_groups, rng=0)
print(f"log-evidence: one group {one.log_evidence:.1f}, two groups {two.log_evidence:.1f}")
print(f"log Bayes factor for two: {two.log_evidence - one.log_evidence:.1f}")

# Swapping the groups changes nothing, so there are two modes of equal weight. A chain would find only one.
means = two.samples[:, :2]
print(f"the groups' means: {np.sort(means).mean(axis=0).round(1)}")
print(f"particles with the shorter group first: {np.mean(means[:, 0] < means[:, 1]):.0%}")
