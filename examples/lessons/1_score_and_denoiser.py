"""Lesson 1: the score and Tweedie's denoiser."""

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium")

with app.setup:
    import marimo as mo
    import numpy as np

    import kdesample as ks
    from kdesample.plot import show, subplots


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 1. The score and Tweedie's denoiser

    A diffusion model never learns a density $p$. It learns the **score**, $\nabla \log p(x)$, and usually
    needs a neural network for it. Here $p$ is a kernel density estimate, a small Gaussian on each data
    point, so the score is a formula and there is nothing to train.
    """)


@app.cell
def _():
    data = ks.datasets.moons(1000, rng=0)
    kde = ks.KDE(0.05).fit(data)
    return data, kde


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The score is a field of arrows

    Adding Gaussian noise of standard deviation $\sigma$ blurs $p$ into $p_\sigma$, which has its own score.

    **Predict, then run.** Are the arrows longest where the density is highest? What is left of the two
    moons at $\sigma = 1$?

    <details><summary>Answer</summary><p>
    No: the score vanishes at a peak and grows with the distance from the data. At noise 1 the moons have
    merged, and the arrows point at their common centre. In the hatched region the density is under a floor,
    where an estimate has no data to go on, so the library fades the score out.
    </p></details>
    """)


@app.cell
def _(kde):
    _figure, _axes = subplots(1, 3, figsize=(11, 3.9))
    for _ax, _sigma in zip(_axes, [0.1, 0.3, 1.0], strict=True):
        _ax.set(xlim=(-2.3, 2.3), ylim=(-2.3, 2.3))
        ks.plot.score(kde, sigma=_sigma, ax=_ax)
    show(_figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The score is a denoiser

    You see $y = x + \sigma z$ and must guess $x$. The guess with the least squared error is the posterior
    mean, and Tweedie's formula says that it is one step along the score:

    $$\mathbb{E}[x \mid y] = y + \sigma^2 \, \nabla \log p_\sigma(y).$$

    **Predict, then run.** Do denoised points look like the data? Where do they go when the noise is large?

    <details><summary>Answer</summary><p>
    Only under little noise. The more origins are plausible, the more the mean averages them: first it falls
    between the moons, then it shrinks towards the mean of all the data. The best guess is not a sample.
    </p></details>
    """)


@app.cell
def _(data, kde):
    _figure, _axes = subplots(1, 3, figsize=(11, 3.9))
    for _ax, _sigma in zip(_axes, [0.1, 0.4, 2.0], strict=True):
        _noisy = np.random.default_rng(1).normal(data, _sigma)
        _denoised = _noisy + _sigma**2 * kde.grad_logpdf(_noisy, sigma=_sigma)
        ks.plot.compare(data, _denoised, ax=_ax).set_title(f"Denoised from noise {_sigma}")
    show(_figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Check the formula

    The posterior mean can also be had by brute force: draw many $x$, and weigh each by how likely it is to
    have become $y$.

    **Predict, then run.** That uses no gradient. Will it agree with `denoise`?

    <details><summary>Answer</summary><p>
    Yes, up to sampling error. This is why a network that is only trained to denoise has learnt the score.
    </p></details>
    """)


@app.cell
def _(kde):
    _y, _sigma = np.array([1.0, 1.0]), 0.5
    _x = kde.sample(200_000, rng=0)
    _likelihood = np.exp(-np.square(_y - _x).sum(axis=1) / (2 * _sigma**2))
    brute_force = np.average(_x, axis=0, weights=_likelihood)
    tweedie = kde.denoise(_y, sigma=_sigma)[0]
    show(f"brute force {brute_force.round(3)}, Tweedie {tweedie.round(3)}")


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Can we sample by climbing?

    The arrows lead to the data, so start from noise and follow them.

    **Predict, then run.** After many small steps, are the points spread like the data?

    <details><summary>Answer</summary><p>
    No. They lose the moons' thickness and gather at the peaks. Lesson 2 adds the missing ingredient.
    </p></details>
    """)


@app.cell
def _(data, kde):
    climbers = np.random.default_rng(2).normal(size=(500, 2))
    for _ in range(300):
        climbers += 0.005 * kde.grad_logpdf(climbers, sigma=0.05)
    _ax = ks.plot.compare(data, climbers)
    _ax.set_title("After climbing the score")
    show(_ax)


if __name__ == "__main__":
    app.run()
