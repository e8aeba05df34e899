"""The explorer's controls, and what depends on each. marimo reruns only the cells that a change reaches."""

# marimo writes the signatures of cells.
# mypy: allow-untyped-defs

import marimo

app = marimo.App(width="full", app_title="kdesample explorer", css_file="style.css")

with app.setup:
    import warnings

    import marimo as mo

    import kdesample as ks
    from kdesample._explorer import race, tables, view

    warnings.simplefilter("ignore", ks.ConvergenceWarning)  # a high floor is there to be watched


@app.cell
def _():
    _offered = tables.offered()
    table = mo.ui.dropdown(_offered, next(iter(_offered)), label="Data", full_width=True)
    return (table,)


@app.cell
def _(table):
    _names = list(table.value)
    across = mo.ui.dropdown(_names, _names[0], label="Across", full_width=True)
    up = mo.ui.dropdown(_names, _names[:2][-1], label="Up", full_width=True)
    return across, up


@app.cell
def _():
    def _slider(label, value, steps):
        return mo.ui.slider(steps=steps, value=value, label=label, show_value=True, full_width=True)

    bandwidth = _slider("Bandwidth", 0.1, [0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1])
    noise = _slider("Noise", 0.1, [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2])
    floor = _slider("Floor: log₁₀ eps", -12, [-30, -20, -12, -8, -6, -5, -4, -3, -2.5, -2, -1.5, -1])
    step_size = _slider(
        "Langevin step size", 0.005, [0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1]
    )
    time = _slider(
        "Time: score evaluations", race.BUDGET, list(range(0, race.BUDGET + 1, race.EVALS_PER_STEP))
    )
    return bandwidth, floor, noise, step_size, time


@app.cell
def _(across, bandwidth, floor, noise, step_size, table, time, up):
    mo.sidebar(
        [
            mo.Html("<h1>kdesample</h1>"),
            mo.vstack([table, across, up, bandwidth, noise, floor, step_size, time], gap=1),
        ],
        width="290px",
    )
    return


@app.cell
def _():
    mo.Html('<p id="starting">Starting. The first time, this has to compile the kernels.</p>')
    return


@app.cell
def _(across, table, up):
    try:
        data = tables.split(table.value, across.value, up.value)
    except ValueError as _error:
        mo.stop(True, mo.Html(view.notice(str(_error))))
    stage = view.Stage(data)
    aggregate = ks.KDE(covariance="identity").fit(data.train)
    return aggregate, data, stage


@app.cell
def _(bandwidth, data):
    model = ks.KDE(bandwidth.value).fit(data.train)
    exact = model.sample(2000, rng=3)
    return exact, model


@app.cell
def _(floor):
    eps = 10.0**floor.value
    return (eps,)


@app.cell
def _(eps, model, noise, stage):
    field = stage.field(model, noise.value, eps)
    return (field,)


@app.cell
def _(aggregate, data, model):
    likelihoods = view.numbers(
        {
            f"Bandwidth {model.bandwidth:g}": model.logpdf(data.held_out).mean(),
            "Q-aggregated bandwidths": aggregate.logpdf(data.held_out).mean(),
        }
    )
    return (likelihoods,)


@app.cell
def _(eps, model):
    diffusions = race.diffusion_lanes(model, eps)
    return (diffusions,)


@app.cell
def _(diffusions, eps, model, step_size):
    lanes = [
        race.langevin_lane(model, diffusions[0], eps, step_size.value),
        *diffusions,
        race.exact_lane(model),
    ]
    return (lanes,)


@app.cell
def _(data, exact, lanes, stage, time):
    _step = time.value // race.EVALS_PER_STEP
    pictures = [stage.lane(_lane, _step, race.measures(_lane, _step, exact, data)) for _lane in lanes]
    return (pictures,)


@app.cell
def _(data, field, likelihoods, pictures):
    mo.Html(view.page(data, field, likelihoods, pictures))
    return


if __name__ == "__main__":
    app.run()
