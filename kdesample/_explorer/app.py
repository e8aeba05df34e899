"""The explorer's controls, and what depends on each. marimo reruns only the cells that a change reaches."""

# marimo writes the signatures of cells.
# mypy: allow-untyped-defs

import marimo

app = marimo.App(width="full", app_title="kdesample explorer", css_file="style.css")

with app.setup:
    import warnings

    import marimo as mo
    from drawdata import ScatterWidget

    import kdesample as ks
    from kdesample._explorer import race, tables, view
    from kdesample._explorer.board import Board
    from kdesample._explorer.stage import Stage

    warnings.simplefilter("ignore", ks.ConvergenceWarning)  # a high floor is there to be watched


@app.cell
def _():
    board = Board(summary=view.notice("Starting. The first time, this has to compile the kernels."))
    board_html = mo.as_html(board).text
    get_step, _set_step = mo.state(board.step)
    get_dropped, _set_dropped = mo.state(board.dropped)
    board.observe(lambda change, setter=_set_step: setter(change.new), "step")
    board.observe(lambda change, setter=_set_dropped: setter(change.new), "dropped")
    return board, board_html, get_dropped, get_step


@app.cell
def _():
    _offered = tables.offered()
    table = mo.ui.dropdown(_offered, next(iter(_offered)), label="Data", full_width=True)
    pad = mo.ui.anywidget(ScatterWidget(n_classes=1, width=240, height=240, brushsize=12))
    return pad, table


@app.cell
def _(table):
    _names = list(table.value.columns)
    across = mo.ui.dropdown(_names, _names[0], label="Across", full_width=True)
    up = mo.ui.dropdown(_names, _names[:2][-1], label="Up", full_width=True)
    return across, up


@app.cell
def _():
    def _slider(label, value, steps):
        return mo.ui.slider(steps=steps, value=value, label=label, show_value=True, full_width=True)

    bandwidth = _slider("Bandwidth", 0.1, race.BANDWIDTHS)
    noise = _slider("Noise", 0.1, [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2])
    floor = _slider("Floor: log₁₀ eps", -12, [-30, -20, -12, -8, -6, -5, -4, -3, -2.5, -2, -1.5, -1])
    step_size = _slider("Langevin step", 0.005, [0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1])
    return bandwidth, floor, noise, step_size


@app.cell
def _(across, bandwidth, board_html, floor, noise, pad, step_size, table, up):
    _source = [f'<div id="pad">{pad}</div>'] if table.value is tables.DRAWN else [across, up]
    _controls = [table, *_source, bandwidth, noise, floor, step_size, view.remark(table.value.remark)]
    mo.Html(view.page(_controls, board_html))
    return


@app.cell
def _(across, board, pad, table, up):
    try:
        if table.value is tables.DRAWN:
            data = tables.split_drawing(pad.value["data"])
        else:
            data = tables.split(table.value.columns, across.value, up.value)
    except ValueError as _error:
        board.summary = view.notice(str(_error))
        board.lanes = []
        mo.stop(True)
    stage = Stage(data)
    board.rows = stage.rows
    aggregate = ks.KDE(covariance="identity").fit(data.train)
    return aggregate, data, stage


@app.cell
def _(bandwidth, data):
    model = ks.KDE(bandwidth.value, dtype="float32", rtol=1e-3).fit(data.train)
    exact = model.sample(1500, rng=3)
    return exact, model


@app.cell
def _(floor):
    eps = 10.0**floor.value
    return (eps,)


@app.cell
def _(eps, model):
    diffusions = race.diffusion_lanes(model, race.noise(model), eps)
    return (diffusions,)


@app.cell
def _(board, diffusions, eps, model, stage, step_size):
    _langevin = race.langevin_lane(model, diffusions[0], eps, step_size.value)
    lanes = [_langevin, *diffusions, race.exact_lane(model)]
    board.lanes = [stage.lane(_lane) for _lane in lanes]
    return (lanes,)


@app.cell
def _(board, diffusions, eps, get_dropped, model, stage, step_size):
    _points = stage.points(get_dropped())
    _paths = race.follow(model, diffusions[0], _points, eps, step_size.value) if len(_points) else []
    board.followed = [stage.paths(_path) for _path in _paths]
    return


@app.cell
def _(board, data, exact, get_step, lanes):
    board.scores = [view.numbers(race.measures(_lane, get_step(), exact, data)) for _lane in lanes]
    return


@app.cell
def _(aggregate, board, data, eps, model, noise, stage):
    # This comes last, so that the browser draws the lanes in the meantime.
    _likelihoods = {
        f"Bandwidth {model.bandwidth:g}": model.logpdf(data.held_out).mean(),
        "Q-aggregated bandwidths": aggregate.logpdf(data.held_out).mean(),
    }
    board.summary = view.summary(data, *stage.field(model, noise.value, eps), _likelihoods)
    return


if __name__ == "__main__":
    app.run()
