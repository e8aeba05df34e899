"""Lesson 4: the probability flow, latents and flow matching."""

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
    # 4. The probability flow, latents and flow matching

    Half of the reverse SDE's pull only balances its noise. Drop both, and an ordinary differential equation
    is left, the **probability flow**:

    $$\frac{dx}{d\sigma} = -\sigma \, \nabla \log p_\sigma(x).$$
    """)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The same distribution, without the noise

    Both samplers start from the same points, on a target with 30% of its mass on the left.

    **Predict, then run.** Does the flow get the weights right? Can two of its paths cross?

    <details><summary>Answer</summary><p>
    The weights are right, since both samplers have the same distribution at every level. Paths of an ODE
    cannot cross, so in one dimension the leftmost 30% of the noise becomes the left mode: the flow maps
    each quantile to the same quantile.
    </p></details>
    """)


@app.cell
def _():
    _target = ks.Mixture([-3.0, 3.0], 0.25, weights=[0.3, 0.7])
    _z = np.random.default_rng(0).normal(size=4000)
    _samplers = {"Reverse SDE": ks.reverse_sde, "Probability flow": ks.probability_flow}

    _figure, _axes = subplots(1, 2, figsize=(9, 3.9), sharex=True)
    left_shares = {}
    for _ax, (_name, _sampler) in zip(_axes, _samplers.items(), strict=True):
        _run = _sampler(_target, _z, n_steps=50, save_every=1, rng=1)
        left_shares[_name] = (_run.samples < 0).mean()
        ks.plot.trajectories(_run, ax=_ax).set_title(f"{_name}: {left_shares[_name]:.0%} on the left")
    show(_figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Every row has a latent

    An ODE also runs backwards. `encode` sends a row to the noise that it comes from, and `decode` sends it
    back. The colour marks each point's place along the spiral.

    **Predict, then run.** What shape do the encoded points have? Does the colour survive?

    <details><summary>Answer</summary><p>
    Nearly a standard normal blob, with the colours still in order: the flow thickens the spiral until its
    arms touch. Neighbours in the data stay neighbours, but neighbouring latents can belong to different
    arms.
    </p></details>
    """)


@app.cell
def _():
    data = ks.datasets.spiral(1500, rng=0)
    kde = ks.KDE(0.05).fit(data)
    latents = kde.encode(data)
    round_trip = np.abs(kde.decode(latents) - data).max()

    _figure, _axes = subplots(1, 2, figsize=(9, 4.8))
    for _ax, _points, _title in zip(_axes, [data, latents], ["Data", "Latents"], strict=True):
        _ax.scatter(*_points.T, c=np.hypot(*data.T), s=9, cmap="viridis")
        _ax.set(title=_title, xlabel="x0", ylabel="x1", box_aspect=1)
    show(f"decode(encode(x)) is within {round_trip:.0e} of x", _figure)
    return (kde,)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Flow matching is a schedule

    Write any diffusion as $x_t = \alpha_t x + \sigma_t z$. The cosine schedule has $\alpha_t = \cos t$ and
    $\sigma_t = \sin t$. Flow matching joins noise to data by straight lines, $x_t = (1 - t)\,x + t\,z$, and
    moves each point at the mean velocity of the lines through it.

    **Predict, then run.** Are the paths of flow matching straight? Do they end somewhere else?

    <details><summary>Answer</summary><p>
    They bend, since a mean over crossing lines is not a line, and they end at the same points. The two
    schedules are one flow, on another clock and at another scale. Lesson 5 asks what that flow has learnt.
    </p></details>
    """)


@app.cell
def _(kde):
    _z = np.random.default_rng(0).normal(size=(40, 2))
    _runs = {
        schedule: ks.probability_flow(kde, _z, schedule=schedule, n_steps=100, save_every=1)
        for schedule in ("cosine", "flow-matching")
    }
    gap = np.abs(_runs["cosine"].samples - _runs["flow-matching"].samples).max()

    _figure, _axes = subplots(1, 2, figsize=(9, 4.8))
    for _ax, (_schedule, _run) in zip(_axes, _runs.items(), strict=True):
        _ax.set(xlim=(-2.8, 2.8), ylim=(-2.8, 2.8))
        ks.plot.trajectories(_run, ax=ks.plot.density(kde, ax=_ax)).set_title(f"schedule={_schedule!r}")
    show(f"the two schedules end within {gap:.0e} of each other", _figure)


if __name__ == "__main__":
    app.run()
