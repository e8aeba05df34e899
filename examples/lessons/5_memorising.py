"""Lesson 5: memorising against generalising, and the curse of dimension."""

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium")

with app.setup:
    import marimo as mo
    import numpy as np
    from scipy.spatial.distance import cdist
    from sklearn.datasets import load_digits

    import kdesample as ks
    from kdesample.plot import show, subplots


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 5. Memorising, generalising and the curse of dimension

    The loss that diffusion models are trained on has an exact minimiser: the score of the training rows
    themselves, plus noise. That is a KDE of bandwidth 0, so we can run the perfectly trained model. The
    data is scikit-learn's handwritten digits, 8 by 8 pixels from 0 to 16, half of them held out.
    """)


@app.cell
def _():
    train, held_out = np.array_split(np.random.default_rng(0).permutation(load_digits().data), 2)
    return held_out, train


@app.function
def copying(samples, seen, unseen):
    """The share of samples that lie nearer to a seen row than to any unseen one."""
    return (cdist(samples, seen).min(axis=1) < cdist(samples, unseen).min(axis=1)).mean()


@app.cell
def _(held_out, train):
    def gallery(samples, title):
        """Ten samples, each over its nearest training digit."""
        nearest = train[cdist(samples[:10], train).argmin(axis=1)]
        figure, axes = subplots(2, 10, figsize=(9, 2.3))
        for ax, digit in zip(axes.flat, [*samples[:10], *nearest], strict=True):
            ax.imshow(digit.reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
            ax.set(xticks=[], yticks=[])
        axes[0, 0].set_ylabel("sample")
        axes[1, 0].set_ylabel("nearest")
        figure.suptitle(f"{title}: copying {copying(samples, train, held_out):.2f}")
        return show(figure)

    return (gallery,)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The perfectly trained model

    *Copying* is the share of samples that lie nearer to a training row than to any held-out row. Fresh real
    data scores 0.5. It is measured here in pixels; `ks.metrics.copying` rescales the columns first.

    **Predict, then run.** What does the flow make of pure noise, with the best possible score?

    <details><summary>Answer</summary><p>
    Training digits, pixel for pixel. A network that makes new images does so because it fails to reach the
    minimum of its loss, in a useful way.
    </p></details>
    """)


@app.cell
def _(gallery, train):
    memorised = ks.KDE(0.0).fit(train).sample(200, method="flow", rng=1)
    gallery(memorised, "Bandwidth 0")


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Smooth it

    In two dimensions a little bandwidth fills the gaps between the rows, and the samples are new.

    **Predict, then run.** Does a bandwidth of 3 grey levels give new digits?

    <details><summary>Answer</summary><p>
    It gives the old ones with static. In 64 dimensions nearly every random direction leads away from all
    the other digits, so a sample is ruined long before it is new.
    </p></details>
    """)


@app.cell
def _(gallery, train):
    smoothed = ks.KDE(3.0).fit(train).sample(500, method="flow", rng=1)
    gallery(smoothed, "Bandwidth 3")


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The curse of dimension

    Keep only the first $d$ principal components, and let the library choose round kernels for them.

    **Predict, then run.** Up to what $d$ do 899 rows suffice for copying to stay near 0.5?

    <details><summary>Answer</summary><p>
    Only about 2: by 4 it has begun to rise. To keep its rows as close together, a sample must grow
    exponentially with the dimension. With too few, each kernel is an island around its own row.
    </p></details>
    """)


@app.cell
def _(held_out, train):
    directions = np.linalg.svd(train - train.mean(axis=0), full_matrices=False).Vh
    curse = {}
    for _d in (1, 2, 4, 8, 16, 32):
        _train, _held_out = train @ directions[:_d].T, held_out @ directions[:_d].T
        _samples = ks.KDE(covariance="identity").fit(_train).sample(2000, rng=0)
        curse[_d] = copying(_samples, _train, _held_out)

    _figure, _ax = subplots()
    _ax.semilogx(list(curse), list(curse.values()), "o-", color="#0072B2", label="round kernels")
    _ax.axhline(0.5, color="grey", linestyle="--", label="fresh real data")
    _ax.set_xticks(list(curse), list(curse))
    _ax.set(xlabel="dimensions", ylabel="copying", title="The curse of dimension")
    _ax.minorticks_off()
    _ax.legend()
    show(*(f"{d:2} dimensions: copying {share:.2f}" for d, share in curse.items()), _figure)
    return (directions,)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Generalising takes an assumption

    Assume that digits lie near their first 20 principal components, and form clusters there.
    `covariance="local"` shapes each kernel like its cluster. With a bandwidth near 1, little of the row
    itself is left.

    **Predict, then run.** Are the samples new? Are they as good as real digits?

    <details><summary>Answer</summary><p>
    They are far newer, and most are legible, but they are blurred. What they gain comes from the
    assumption, as a network's comes from its architecture. Lesson 6 asks how the data can choose among
    assumptions.
    </p></details>
    """)


@app.cell
def _(directions, gallery, train):
    _mean, _basis = train.mean(axis=0), directions[:20]
    _kde = ks.KDE(0.9, covariance="local").fit((train - _mean) @ _basis.T)
    generalised = _kde.sample(1000, rng=1) @ _basis + _mean
    gallery(generalised, "Local kernels")


if __name__ == "__main__":
    app.run()
