"""scikit-learn's estimator protocol, without depending on scikit-learn."""

import copy
import inspect
from typing import Any, Self

lazy from sklearn.utils import Tags, TargetTags
lazy from sklearn.utils.metadata_routing import MetadataRequest


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


class Estimator:
    """A model whose constructor only stores its arguments, and whose fitted attributes end in `_`."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments, for the next `fit`."""
        if unknown := params.keys() - self._defaults().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def _call(self) -> str:
        """The constructor call, without the arguments that have their defaults."""
        changed = [
            (name, getattr(self, name))
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "weights_" in vars(self)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def __getattr__(self, name: str) -> Any:
        if any(name in inspect.get_annotations(cls) for cls in type(self).__mro__):
            self._require_fit()
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Any:
        return Tags(estimator_type="density_estimator", target_tags=TargetTags(required=False))

    def get_metadata_routing(self) -> Any:
        """What scikit-learn's searches and pipelines pass on. By default, all that `fit` and `score` take."""
        if "_metadata_request" in vars(self):  # the name that `clone` copies
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            for name in self._metadata(method):
                getattr(request, method).add_request(param=name, alias=True)
        return request

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """As in scikit-learn: False declines a piece of metadata, and text is another name for it."""
        return self._set_request("fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """The same for `score`."""
        return self._set_request("score", aliases)

    def _set_request(self, method: str, aliases: dict[str, Any]) -> Self:
        if unknown := aliases.keys() - self._metadata(method):
            raise TypeError(f"{type(self).__name__}.{method} takes no {min(unknown)!r}")
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request
        return self

    def _metadata(self, method: str) -> set[str]:
        return inspect.signature(getattr(self, method)).parameters.keys() & {"sample_weight", "groups"}
