"""Lesson 2: Langevin, its bias, and why it gets mode weights wrong."""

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
    # 2. Langevin, its bias, and mode weights

    Climbing the score ends at the peaks. Langevin dynamics adds just enough noise to each step to keep the
    points spread like $p$:

    $$x \leftarrow x + h \, \nabla \log p(x) + \sqrt{2h} \, z, \qquad z \sim N(0, I).$$
    """)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Climb, and shake

    Here is the whole algorithm, once with its noise and once with half as much.

    **Predict, then run.** Does half the noise give cleaner samples of the same distribution?

    <details><summary>Answer</summary><p>
    It gives samples of another distribution: the fourth power of the density, which is too thin. The amount
    of noise is not a matter of taste.
    </p></details>
    """)


@app.cell
def _():
    _data, _rng = ks.datasets.ring(600, noise=0.15, rng=0), np.random.default_rng(1)
    _kde = ks.KDE(0.08).fit(_data)

    _figure, _axes = subplots(1, 2, figsize=(9, 4.8))
    for _ax, _noise in zip(_axes, [1.0, 0.5], strict=True):
        _x, _h = _rng.normal(size=(600, 2)), 0.003
        for _ in range(200):
            _x += _h * _kde.grad_logpdf(_x) + _noise * np.sqrt(2 * _h) * _rng.normal(size=_x.shape)
        ks.plot.compare(_data, _x, ax=_ax).set_title(f"Noise times {_noise}")
    show(_figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## A finite step is biased

    On a standard normal the score is $-x$, so a step is $x \leftarrow (1 - h)\,x + \sqrt{2h}\,z$. This is
    unadjusted Langevin (ULA). Its Metropolis-adjusted form (MALA) rejects some of the steps.

    **Predict, then run.** At what variance does ULA settle? Do more steps bring it to 1?

    <details><summary>Answer</summary><p>
    Solve v = (1 - h)² v + 2h to get v = 1 / (1 - h/2). More steps do not help, and from h = 2 on the chain
    blows up. MALA has no bias at any step size, but it needs the density as well as the score.
    </p></details>
    """)


@app.cell
def _():
    _normal, _start = ks.Mixture([0.0], 1.0), np.zeros(10_000)
    step_sizes = np.linspace(0.1, 1.5, 8)
    variances = {
        method: [
            ks.langevin(_normal, _start, method=method, step_size=h, n_steps=100, rng=0).samples.var()
            for h in step_sizes
        ]
        for method in ("ula", "mala")
    }

    _figure, _ax = subplots()
    _h = np.linspace(0, 1.52)
    _ax.plot(_h, 1 / (1 - _h / 2), color="grey", label="1 / (1 - h/2)")
    _ax.plot(step_sizes, variances["ula"], "o", color="#D55E00", label="ULA")
    _ax.plot(step_sizes, variances["mala"], "s", color="#0072B2", label="MALA")
    _ax.set(xlabel="step size h", ylabel="variance", title="Langevin on a standard normal")
    _ax.legend()
    show(_figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Two modes

    The next target has 90% of its mass on the right and 10% on the left. The chains start spread evenly
    over both, and run MALA, which has no bias, for 1,000 steps.

    **Predict, then run.** What share of the chains ends on the left?

    <details><summary>Answer</summary><p>
    Half. Each chain falls into the nearer mode and stays there. MALA is exact in the limit, but the time to
    cross the valley grows exponentially with its depth.
    </p></details>
    """)


@app.cell
def _():
    target = ks.Mixture([-3.0, 3.0], 0.25, weights=[0.1, 0.9])
    _start = np.random.default_rng(0).normal(scale=2, size=2000)
    _run = ks.langevin(target, _start, step_size=0.01, n_steps=1000, save_every=10, rng=0)
    left_share = (_run.samples < 0).mean()

    _figure, _axes = subplots(1, 2, figsize=(9, 3.9))
    ks.plot.trajectories(_run, n_chains=16, ax=_axes[0])
    ks.plot.compare(target.sample(2000, rng=1), _run.samples, ax=_axes[1])
    show(f"{left_share:.0%} of the chains ended in the mode of weight 10%", _figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The score hardly knows the weights

    Swap the weights of the two modes.

    **Predict, then run.** Where does the score change?

    <details><summary>Answer</summary><p>
    Only in the valley, where no chain goes. Near a mode its weight is a constant factor of the density, and
    the gradient of the logarithm drops it. Lesson 3 fills the valley.
    </p></details>
    """)


@app.cell
def _():
    _figure, _axes = subplots(1, 2, figsize=(9, 3.9), sharey=True)
    for _ax, _weights in zip(_axes, [(0.1, 0.9), (0.9, 0.1)], strict=True):
        _mixture = ks.Mixture([-3.0, 3.0], 0.25, weights=_weights)
        ks.plot.score(_mixture, ax=_ax).set_title(f"Weights {_weights}")
    show(_figure)


if __name__ == "__main__":
    app.run()
