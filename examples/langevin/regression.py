"""A Bayesian regression in its raw units, with its diagnostics.

python examples/langevin/regression.py
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import kdesample as ks

rng = np.random.default_rng(0)
year = np.arange(1980.0, 2025.0)
level = 3.1 * (year - 2000) + rng.normal(scale=8, size=len(year))  # made up, with a slope of 3.1
design = np.column_stack([np.ones(len(year)), year])


def posterior(parameters):
    """Rows of (intercept, slope, noise), under flat priors on the line and on the log of the noise."""
    line = parameters[:, :2]
    noise = parameters[:, 2]
    residuals = level - line @ design.T
    squares = np.square(residuals).sum(axis=1) / noise**2
    logp = -squares / 2 - (len(year) + 1) * np.log(noise)
    by_line = residuals @ design / noise[:, None] ** 2
    by_noise = (squares - len(year) - 1) / noise
    return logp, np.column_stack([by_line, by_noise])


# Four poor starts. The frame's names carry over to the bounds, the warnings and the picture.
start = pd.DataFrame(rng.uniform(0.1, 2, (4, 3)), columns=["intercept", "slope", "noise"])
run = ks.langevin(posterior, start, method="malt", bounds={"noise": (0, None)}, save_every=1, rng=0)

draws = pd.DataFrame(run.path.reshape(-1, 3), columns=run.names)
summary = pd.DataFrame({"mean": draws.mean(), "sd": draws.std(), "rhat": run.rhat, "ess": run.ess.round()})
print(run)
print(summary.round(3))

ks.plot.traces(run)
plt.show()
