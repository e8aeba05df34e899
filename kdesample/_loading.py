"""Open a saved model of any kind."""

from typing import Any

from kdesample._kde import KDE
from kdesample._storage import File, reading_model
from kdesample._tables.synthesizer import Synthesizer


def load(path: File) -> Any:
    """Read the `KDE` or `Synthesizer` that `save` wrote. No code in the file is ever run."""
    with reading_model(path) as (kind, state):
        models: dict[str, Any] = {"KDE": KDE, "Synthesizer": Synthesizer}
        return models[kind]._restore(state)
