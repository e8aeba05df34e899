"""Open a saved model of any kind."""

from typing import Any

from kdesample._base.atomic import File
from kdesample._kde import KDE
from kdesample._saving.archive import opened, read_document
from kdesample._saving.densities import read_kde_params
from kdesample._saving.tables import read_synthesizer_params
from kdesample._synthesizer import Synthesizer


def load(path: File) -> Any:
    """Read the `KDE` or `Synthesizer` that `save` wrote. No code in the file is ever run."""
    with opened(read_document(path), path) as fields:
        state = fields.record("state")
        model: KDE | Synthesizer
        if fields.text("kind", ("KDE", "Synthesizer")) == "KDE":
            model = KDE(**read_kde_params(state.raw("params")))
        else:
            model = Synthesizer(**read_synthesizer_params(state.record("params")))
        model._read_fit(state)
        return model
