"""Lesson 3: noise levels and the reverse SDE."""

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
    # 3. Noise levels and the reverse SDE

    Langevin got the weights of two modes wrong, because no chain crossed the valley between them. Noise
    fills the valley. The target is again 10% on the left and 90% on the right.
    """)


@app.cell
def _():
    target = ks.Mixture([-3.0, 3.0], 0.25, weights=[0.1, 0.9])
    z = np.random.default_rng(0).normal(size=4000)
    return target, z


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Noise joins the modes

    The modes are 6 apart, and $p_\sigma$ is the target plus noise of standard deviation $\sigma$.

    **Predict, then run.** At about what noise does the score stop pulling anything to the left mode?

    <details><summary>Answer</summary><p>
    At about 2, the score is positive all across the left mode. Now it does know the weights, but it belongs
    to a blurred target. So start with much noise, and lower it.
    </p></details>
    """)


@app.cell
def _(target):
    _figure, _axes = subplots(1, 3, figsize=(11, 3.4))
    for _ax, _sigma in zip(_axes, [0.0, 1.0, 2.0], strict=True):
        _ax.set_xlim(-5.5, 5.5)
        ks.plot.score(target, sigma=_sigma, ax=_ax)
    show(_figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Annealed Langevin

    Run Langevin at each of ten falling noise levels, each time from where the last one ended.

    **Predict, then run.** Is the share on the left now 10%? What do more steps at each level buy?

    <details><summary>Answer</summary><p>
    It comes nearer with every step, but slowly. Each level starts from the wrong distribution, that of the
    level before, and the chains must find the right one by wandering.
    </p></details>
    """)


@app.cell
def _(target, z):
    _levels = np.geomspace(8, 0.1, 10)
    _lines = []
    annealed = {}
    for _steps in (1, 5, 25, 125):
        _run = ks.annealed_langevin(target, 8 * z, schedule=_levels, n_steps=_steps, rng=1)
        annealed[_steps] = (_run.samples < 0).mean()
        _lines.append(f"{_run.n_evals:5} score evaluations: {annealed[_steps]:.1%} on the left")

    _figure, _ax = subplots()
    _ax.semilogx(list(annealed), list(annealed.values()), "o-", color="#D55E00", label="annealed Langevin")
    _ax.axhline(0.1, color="grey", linestyle="--", label="truth")
    _ax.set(xlabel="steps at each level", ylabel="share on the left", ylim=(0, 0.5))
    _ax.set_xticks(list(annealed), list(annealed))
    _ax.minorticks_off()
    _ax.legend()
    show(*_lines, _figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Run the noise backwards

    Adding noise is a diffusion, and a diffusion can be reversed exactly, given its score. To lower the
    variance of the noise by a small $\Delta$, take the step

    $$x \leftarrow x + \Delta \, \nabla \log p_\sigma(x) + \sqrt{\Delta} \, z.$$

    **Predict, then run.** This looks like Langevin with $h = \Delta / 2$. What differs, and what does it
    do?

    <details><summary>Answer</summary><p>
    The pull is twice as strong for the same noise. One half keeps the points spread like the current level,
    as in Langevin. The other half carries them to the next level, so they never have to catch up.
    </p></details>
    """)


@app.cell
def _(target, z):
    _rng, _levels = np.random.default_rng(1), np.r_[np.geomspace(30, 0.1, 100), 0]
    by_hand = _levels[0] * z[:, None]
    for _sigma, _delta in zip(_levels, -np.diff(_levels**2), strict=False):
        by_hand += _delta * target.grad_logpdf(by_hand, sigma=_sigma)
        by_hand += np.sqrt(_delta) * _rng.normal(size=by_hand.shape)
    _ax = ks.plot.compare(target.sample(4000, rng=2), by_hand)
    _ax.set_title(f"100 steps: {(by_hand < 0).mean():.1%} on the left")
    show(_ax)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## When is the mode decided?

    `ks.reverse_sde` takes better steps, and shrinks the state so that its spread stays the same throughout.

    **Predict, then run.** Is a chain's mode settled by its start, on the way, or at the very end?

    <details><summary>Answer</summary><p>
    On the way. Early paths cross freely and forget their start; once the valley opens they are committed,
    and the late steps only add detail. Lesson 4 asks whether the shaking is needed at all.
    </p></details>
    """)


@app.cell
def _(target, z):
    run = ks.reverse_sde(target, z, solver="heun", n_steps=50, save_every=1, rng=1)

    _figure, _axes = subplots(1, 2, figsize=(9, 3.9))
    ks.plot.trajectories(run, ax=_axes[0])
    ks.plot.compare(target.sample(4000, rng=2), run.samples, ax=_axes[1])
    show(f"{run.n_evals} score evaluations: {(run.samples < 0).mean():.1%} on the left", _figure)


if __name__ == "__main__":
    app.run()
