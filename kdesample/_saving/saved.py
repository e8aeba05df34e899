"""Files and pickles for an estimator, both through the schema."""

import inspect
from typing import Any, ClassVar

from kdesample._base.atomic import File
from kdesample._base.estimator import Estimator
from kdesample._saving.archive import document, opened, write_document
from kdesample._saving.fields import Fields
from kdesample._saving.migrations import split_first_pickle


class Saved(Estimator):
    """A subclass names its kind, annotates the attributes that `fit` sets, and maps them to saved fields."""

    _kind: ClassVar[str]

    def _write_params(self) -> dict[str, Any]:
        raise NotImplementedError

    def _write_fit(self) -> dict[str, Any]:
        raise NotImplementedError

    def _read_fit(self, fields: Fields) -> None:
        raise NotImplementedError

    def save(self, path: File) -> None:
        """Write the model to an .npz file that `load` reads. Training rows can be recovered from it."""
        write_document(path, document(self._kind, self._write_fit() | {"params": self._write_params()}))

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """The parameters and any attributes of the user's own, as they are, and the fit as a document."""
        ours = next(cls for cls in type(self).__mro__ if "_kind" in vars(cls))
        fitted = inspect.get_annotations(ours)
        others = {name: value for name, value in vars(self).items() if name not in fitted}
        return others, document(self._kind, self._write_fit()) if self.__sklearn_is_fitted__() else None

    def __setstate__(self, state: Any) -> None:
        others, content = split_first_pickle(state) if isinstance(state, dict) else state
        vars(self).update(self._defaults() | others)
        if content is not None:
            with opened(content, "the pickle") as fields:
                self._read_fit(fields.record("state"))
