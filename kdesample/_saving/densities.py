"""The saved fields of a `Mixture` and of a fitted `KDE`."""

from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._folding.fold import Fold
from kdesample._folding.folded import folded
from kdesample._frames import Header
from kdesample._mixture import Mixture
from kdesample._saving.fields import Fields, tupled


def write_mixture(mixture: Mixture) -> dict[str, Any]:
    centres, log_weights, bounds, covariances = mixture.arrays
    return {
        "centres": centres,
        "log_weights": log_weights,
        "bounds": bounds,
        "covariances": covariances,
        "dtype": np.dtype(mixture.dtype).name,
        "rtol": mixture.rtol,
    }


def read_mixture(fields: Fields) -> Mixture:
    centres = fields.floats("centres", None, None)
    n, d = centres.shape
    fields.require(centres.size, "centres", "not be empty")
    covariances = check.covariances(fields.floats("covariances", None, d, d), d)
    return Mixture.of(
        centres,
        fields.floats("log_weights", n, least=-np.finfo(float).max),
        fields.offsets("bounds", len(covariances), n),
        covariances,
        *check.precision(fields.text("dtype"), fields.number("rtol")),
    )


def write_kde_params(params: dict[str, Any]) -> dict[str, Any]:
    """A generator or a function has done its work by now, and only pickle could hold it."""
    plain = {name: np.asarray(value) if np.ndim(value) else value for name, value in params.items()}
    plain["dtype"] = np.dtype(params["dtype"]).name
    plain["rng"] = write_seed(params["rng"])
    plain["risk"] = "custom" if callable(params["risk"]) else params["risk"]
    for option in ("bounds", "periodic"):  # as lists, because JSON's keys can only be text
        plain[option] = params[option] and [[column, *pair] for column, pair in params[option].items()]
    return plain


def read_kde_params(params: dict[str, Any]) -> dict[str, Any]:
    for option in ("bounds", "periodic"):
        if params.get(option):
            params = params | {option: {tupled(column): (low, high) for column, low, high in params[option]}}
    return params


def write_seed(rng: Any) -> int | None:
    return int(rng) if isinstance(rng, int | np.integer) else None


def write_kde(kde: Any) -> dict[str, Any]:
    header = kde._header
    return {
        "mixture": write_mixture(kde.mixture_),
        "names": header.names and list(header.names),
        "library": header.library,
        "covariance": kde.covariance_,
        "bandwidths": kde.bandwidths_,
        "weights": kde.weights_,
        "members": kde._members,
        "owners": kde._owners,
        "rows": kde._rows,
        "fold": kde._fold and vars(kde._fold),
    }


def read_kde(kde: Any, fields: Fields) -> None:
    """Give an unfitted `KDE` its fit."""
    mixture = kde.mixture_ = read_mixture(fields.record("mixture"))
    kde._fold = _read_fold(fields.record("fold"), mixture.d) if fields.has("fold") else None
    kde._law = folded(mixture, kde._fold)
    kde._header = Header(mixture.d)
    if fields.has("names"):
        kde._header = Header(mixture.d, tupled(fields.raw("names")), fields.text("library"))
        fields.require(len(kde._header.names) == mixture.d, "names", "name each column")
    kde.covariance_ = fields.text("covariance")
    kde.bandwidths_ = fields.floats("bandwidths", None, least=0)
    kde.weights_ = fields.floats("weights", len(kde.bandwidths_), least=0)
    kde._members = fields.indices("members", len(mixture.sizes), below=len(kde.weights_))
    kde._rows = fields.floats("rows", None, mixture.d) if fields.has("rows") else None
    n_rows = 2**62 if kde._rows is None else len(kde._rows)
    kde._owners = fields.indices("owners", mixture.n_centres, least=-1, below=n_rows)


def _read_fold(fields: Fields, d: int) -> Fold:
    fold = Fold(
        fields.floats("ends", d, 2, least=-np.inf, most=np.inf),
        fields.array("is_periodic", "b", d),
        fields.floats("cuts", d),
    )
    fields.require((fold.ends[:, 0] < fold.ends[:, 1]).all() and fold.is_folded.any(), "ends", "rise")
    fields.require(np.isfinite(fold.ends[fold.is_periodic]).all(), "ends", "be finite for a period")
    return fold
