"""Lesson 6: choosing a bandwidth, by selection or by Q-aggregation."""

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
    # 6. Choosing a bandwidth: selection against Q-aggregation

    Too small a bandwidth memorises, and too large a one blurs. To see which is which we need to know the
    truth, so the data here comes from a known density: a narrow spike on a wide hill.
    """)


@app.cell
def _():
    truth = ks.Mixture([0.0, 1.0], [[[1.0]], [[0.01]]], weights=[0.75, 0.25])
    data = truth.sample(200, rng=0)
    bandwidths = [0.03, 0.07, 0.15, 0.3, 0.5, 1.0]
    grid = np.linspace(-4, 4, 801)
    return bandwidths, data, grid, truth


@app.cell
def _(data, grid, truth):
    def draw(model, ax, title):
        """A model over the truth, with its mean log-likelihood on its own rows and on new ones."""
        own, new = model.logpdf(data).mean(), model.logpdf(truth.sample(5000, rng=1)).mean()
        ax.set(xlim=(-3, 3), ylim=(0, 1.5))
        ks.plot.density(model, ax=ax).set_title(f"{title}\nlog-likelihood: own {own:.2f}, new {new:.2f}")
        ax.plot(grid, truth.pdf(grid), "k--", linewidth=1.2, label="truth")
        ax.legend(loc="upper left", frameon=False)

    return (draw,)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## No bandwidth fits

    Each estimate below has a single bandwidth.

    **Predict, then run.** Which has the highest likelihood on its own rows, and which on new ones?

    <details><summary>Answer</summary><p>
    On its own rows the narrowest wins, which is why a choice needs held-out rows. On new rows the middle
    one wins, but it is a compromise: too rough for the hill, and too smooth for the spike.
    </p></details>
    """)


@app.cell
def _(data, draw):
    _figure, _axes = subplots(1, 3, figsize=(11, 3.6), sharey=True)
    for _ax, _bandwidth in zip(_axes, [0.03, 0.15, 0.5], strict=True):
        draw(ks.KDE(_bandwidth).fit(data), _ax, f"Bandwidth {_bandwidth}")
    show(_figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Select one, or mix them

    Held-out rows estimate the risk $R(f)$, a weighted squared error of the density $f$, up to a constant.
    *Selection* takes the $f_j$ of least risk. *Q-aggregation* takes the mixture
    $f_\theta = \sum_j \theta_j f_j$ that minimises

    $$\tfrac12 R(f_\theta) + \tfrac12 \sum_j \theta_j R(f_j).$$

    **Predict, then run.** The first term alone would mix freely. What would the second do alone?

    <details><summary>Answer</summary><p>
    It is linear in the weights, so it would select. Together they mix, but only members that are good on
    their own.
    </p></details>
    """)


@app.cell
def _(bandwidths, data, draw):
    _selected = ks.KDE(bandwidths, aggregator="select").fit(data)
    _aggregated = ks.KDE(bandwidths, aggregator="q").fit(data)

    _figure, _axes = subplots(1, 3, figsize=(11, 3.6))
    draw(_selected, _axes[0], "Selection")
    draw(_aggregated, _axes[1], "Q-aggregation")
    ks.plot.weights(_aggregated, ax=_axes[2])
    show(_figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## When the choice is close

    Take two candidates that are about equally good, 0.025 and 0.2, and repeat the experiment on 100 data
    sets. With `risk="l2"` the risk is the plain squared error, as in the theory.

    **Predict, then run.** Can Q-aggregation beat even the candidate that is really the better each time?

    <details><summary>Answer</summary><p>
    Yes. One errs by roughness and the other by blur, so their errors partly cancel in a mixture. Selection
    must bet on one, and sometimes loses the bet. When one candidate is far ahead, the two rules agree.
    </p></details>
    """)


@app.cell
def _(grid, truth):
    def error(model):
        """The integrated squared error."""
        return np.trapezoid((model.pdf(grid) - truth.pdf(grid)) ** 2, grid)

    return (error,)


@app.cell
def _(error, truth):
    _pair, errors = [0.025, 0.2], {"selection": [], "the better candidate": [], "Q-aggregation": []}
    for _seed in range(100):
        _rows = truth.sample(200, rng=_seed)
        errors["selection"].append(error(ks.KDE(_pair, aggregator="select", risk="l2").fit(_rows)))
        errors["the better candidate"].append(min(error(ks.KDE(b).fit(_rows)) for b in _pair))
        errors["Q-aggregation"].append(error(ks.KDE(_pair, aggregator="q", risk="l2").fit(_rows)))

    _figure, _ax = subplots()
    _ax.boxplot(
        list(errors.values()),
        tick_labels=list(errors),
        widths=0.5,
        medianprops={"color": "#D55E00", "linewidth": 2},
    )
    _ax.set(ylabel="integrated squared error", ylim=(0, None), title="Error on 100 data sets")
    show(*(f"{name}: mean error {np.mean(values):.4f}" for name, values in errors.items()), _figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## What is guaranteed

    With $M$ candidates and $n$ held-out rows, any selection rule can trail the best candidate by an error
    of order $\sqrt{\log M / n}$. Q-aggregation trails it by at most order $\log M / n$ (Bellec, "Optimal
    exponential bounds for aggregation of density estimators"). It is what `ks.KDE()` does by default, with
    a risk that pays more heed to the tails. Lesson 7 asks a model for the samples that we want.
    """)


if __name__ == "__main__":
    app.run()
