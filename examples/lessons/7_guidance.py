"""Lesson 7: conditioning and guidance."""

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium")

with app.setup:
    import marimo as mo
    import numpy as np
    from sklearn.datasets import load_digits

    import kdesample as ks
    from kdesample.plot import show, subplots


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 7. Conditioning and guidance

    Few people want just any sample. They want one that completes a picture, resembles a sketch or explains a
    measurement. A network can only approximate such a conditional. A mixture of Gaussians has it in closed
    form, so here we can see how wrong the approximations are.

    The model is lesson 5's last: clusters of handwritten digits, now with a little noise in each pixel.
    """)


@app.cell
def _():
    _digits = load_digits().data  # which starts with one of each
    train = _digits[10:] + np.random.default_rng(1).normal(size=_digits[10:].shape)
    unseen = _digits[:10]
    model = ks.KDE(0.9, covariance="local", folds=1).fit(train)
    return model, unseen


@app.function
def gallery(rows):
    """A row of ten digits for each label. A missing pixel is blue."""
    figure, axes = subplots(len(rows), 10, figsize=(9, 0.2 + 0.85 * len(rows)))
    for line, (label, digits) in zip(axes, rows.items(), strict=True):
        line[0].set_ylabel(label, rotation=0, ha="right", va="center")
        for ax, digit in zip(line, digits, strict=True):
            ax.imshow(digit.reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
            ax.set(xticks=[], yticks=[], facecolor="#A9D6F2")
    return figure


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Inpainting

    Hide the lower half of ten digits that the model has never seen, and draw it given the upper half.

    **Predict, then run.** Do two draws for one digit agree? Is their mean a better guess than either?

    <details><summary>Answer</summary><p>
    They agree where the top settles the digit, and differ where it does not. The mean has the smaller error,
    but it is a blur of the possibilities. As in lesson 1, the best guess is not a sample.
    </p></details>
    """)


@app.cell
def _(model, unseen):
    _tops = unseen[:, :32]
    _laws = [model.conditional(dict(enumerate(top))) for top in _tops]
    _bottoms = {
        "given": np.full((10, 32), np.nan),
        "a draw": np.vstack([law.sample(rng=seed) for seed, law in enumerate(_laws)]),
        "another": np.vstack([law.sample(rng=10 + seed) for seed, law in enumerate(_laws)]),
        "the mean": np.vstack([law.mean() for law in _laws]),
        "the truth": unseen[:, 32:],
    }
    errors = {name: np.std(_bottoms[name] - unseen[:, 32:]) for name in ("a draw", "the mean")}
    show(
        *(f"{name} errs by {error:.1f} grey levels" for name, error in errors.items()),
        gallery({name: np.hstack([_tops, bottom]) for name, bottom in _bottoms.items()}),
    )


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Partial denoising

    To edit a picture, add noise to it and run the reverse SDE from that level, not from pure noise. The
    result is a draw given the noisy picture.

    **Predict, then run.** Pixels run from 0 to 16. At how much noise does a digit become another digit?

    <details><summary>Answer</summary><p>
    At 2 it is only touched up, and at 8 some digits become others. By 32 the start is nearly forgotten.
    The noise level trades faithfulness against freedom, and no level gives both.
    </p></details>
    """)


@app.cell
def _(model, unseen):
    _rows = {"start": unseen}
    changes = {}
    for _sigma in (2, 8, 32):
        _noisy = np.random.default_rng(_sigma).normal(unseen, _sigma)
        _edited = ks.reverse_sde(model, _noisy, sigma=_sigma, solver="heun", n_steps=20, rng=0).samples
        _rows[f"noise {_sigma}"] = _edited
        changes[_sigma] = np.std(_edited - unseen)
    show(
        *(f"noise {sigma:2} moves a pixel by {change:.1f}" for sigma, change in changes.items()),
        gallery(_rows),
    )


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Guidance by a likelihood

    Now one dimension, where everything can be seen. The prior has 90% of its mass at $-3$ and 10% at $3$. We
    measure $y = x + 2z$, and get $y = 1$. By Bayes' rule the posterior's score at noise $\sigma$ is

    $$\nabla \log p_\sigma(x_\sigma) + \nabla \log p(y \mid x_\sigma).$$

    The second term is the **guidance**. It averages the likelihood over every $x$ that could have become
    $x_\sigma$, which a network cannot do. The usual stand-in takes the likelihood at the denoised point,
    $p(y \mid \mathbb{E}[x \mid x_\sigma])$, and differentiates through the denoiser.

    **Predict, then run.** Both samplers end on the two modes. Do they agree on the modes' weights?

    <details><summary>Answer</summary><p>
    No. Exact guidance gives Bayes' weights, and the stand-in favours the mode that is nearer to the
    measurement. Each of its samples looks fine, so nothing but the exact conditional shows the fault.
    </p></details>
    """)


@app.cell
def _():
    prior = ks.KDE(0.5).fit([-3.0, 3.0], sample_weight=[0.9, 0.1])
    y = 1.0
    variance = 2.0**2
    # The pair (x, y) is a mixture too, so the posterior is its conditional.
    _joint = ks.Mixture([[-3, -3], [3, 3]], [[0.25, 0.25], [0.25, 0.25 + variance]], weights=[0.9, 0.1])
    posterior = _joint.conditional({1: y})
    return posterior, prior, variance, y


@app.cell
def _(posterior, prior, variance, y):
    def exact_guidance(x, sigma):
        return posterior.grad_logpdf(x, sigma=sigma) - prior.grad_logpdf(x, sigma=sigma)

    def usual_guidance(x, sigma):
        slope = 1 + sigma**2 * prior.hessian_logpdf(x, sigma=sigma)[:, 0]  # of the denoiser
        return (y - prior.denoise(x, sigma=sigma)) / variance * slope

    def guided(guidance, scale=1.0):
        """Samples from the reverse SDE, with the guidance times `scale` added to the prior's score."""

        def denoiser(x, sigma):
            return x + sigma**2 * (prior.grad_logpdf(x, sigma=sigma) + scale * guidance(x, sigma))

        z = np.random.default_rng(0).normal(size=4000)
        levels = [*np.geomspace(100, 0.05, 60), 0]
        return ks.reverse_sde(denoiser, z, schedule=levels, solver="heun", rng=1).samples

    return exact_guidance, guided, usual_guidance


@app.cell
def _(exact_guidance, guided, posterior, usual_guidance):
    left_shares = {"Bayes' rule": posterior.weights[0]}
    _figure, _axes = subplots(1, 2, figsize=(9, 3.9), sharey=True)
    _guidances = {"Exact guidance": exact_guidance, "The usual stand-in": usual_guidance}
    for _ax, (_name, _guidance) in zip(_axes, _guidances.items(), strict=True):
        _samples = guided(_guidance)
        left_shares[_name] = (_samples < 0).mean()
        ks.plot.compare(posterior.sample(20_000, rng=2), _samples, ax=_ax).set_title(_name)
    show(*(f"{name}: {share:.0%} on the left" for name, share in left_shares.items()), _figure)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Turn the guidance up

    Practitioners multiply the guidance by a scale $w$, and say that this samples $p(x) \, p(y \mid x)^w$.
    That law is known here too: it is the posterior of a measurement with $1/w$ times the variance.

    **Predict, then run.** Is the claim true with exact guidance? And with the stand-in?

    <details><summary>Answer</summary><p>
    Exact guidance comes close here, but it is right only at 0 and 1, because adding noise and raising to a
    power do not commute. The stand-in is far off. A scale is a useful knob, but it is not Bayes' rule.
    </p></details>
    """)


@app.cell
def _(exact_guidance, guided, prior, usual_guidance, variance, y):
    scales = np.array([0, 0.5, 1, 2, 3, 4])
    exact = np.array([(guided(exact_guidance, scale) < 0).mean() for scale in scales])
    usual = np.array([(guided(usual_guidance, scale) < 0).mean() for scale in scales])

    _x = np.linspace(-7, 7, 1400)
    _laws = prior.pdf(_x) * np.exp(-scales[:, None] * (y - _x) ** 2 / (2 * variance))
    claimed = _laws[:, _x < 0].sum(axis=1) / _laws.sum(axis=1)

    _figure, _ax = subplots()
    _ax.plot(scales, claimed, "s--", color="grey", label="the claim")
    _ax.plot(scales, exact, "o-", color="#0072B2", label="exact guidance")
    _ax.plot(scales, usual, "o-", color="#D55E00", label="the usual stand-in")
    _ax.set(xlabel="guidance scale", ylabel="share on the left", ylim=(0, 1))
    _ax.legend()
    show(f"at scale 3: claimed {claimed[4]:.0%}, exact {exact[4]:.0%}, the stand-in {usual[4]:.0%}", _figure)


if __name__ == "__main__":
    app.run()
