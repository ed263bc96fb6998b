"""The model that an online policy learns, as its user stated it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.checks import as_floats, as_number, as_option, require_finite
from fewtrials.errors import InputError
from fewtrials.online.inputs import LARGEST, State

# A shorter memory holds too few rewards to tell noise from signal.
LEAST_HALF_LIFE = 10


@dataclass(frozen=True, eq=False)
class RewardModel:
    logistic: bool
    sigma: float | None
    prior: tuple[Floats, Floats] | None  # mean and covariance; either may be one number for all features
    half_life: float | None

    @classmethod
    def of(cls, model: Any, sigma: Any, prior: Any, half_life: Any) -> "RewardModel":
        logistic = as_option(model, "model", ("linear", "logistic")) == "logistic"
        if logistic and sigma is not None:
            raise InputError("A logistic model's noise follows from its rates; leave sigma out.")
        if sigma is not None and not 1 / LARGEST <= as_number(sigma, "sigma") <= LARGEST:
            raise InputError(
                f"sigma must lie between {1 / LARGEST:g} and {LARGEST:g}, not {sigma:g}; "
                "leave it out for rewards with no noise."
            )
        return cls(
            logistic,
            None if sigma is None else float(sigma),
            None if prior is None else _as_prior(prior),
            None if half_life is None else as_number(half_life, "half_life", at_least=LEAST_HALF_LIFE),
        )

    @property
    def n_features(self) -> int | None:
        """As far as the prior tells."""
        return next((len(part) for part in self.prior or () if part.ndim), None)

    def to_dict(self) -> State:
        return {
            "model": "logistic" if self.logistic else "linear",
            "sigma": self.sigma,
            "prior": None if self.prior is None else [part.tolist() for part in self.prior],
            "half_life": self.half_life,
        }


def _as_prior(prior: Any) -> tuple[Floats, Floats]:
    if not isinstance(prior, tuple | list) or len(prior) != 2:
        raise InputError("prior must be a pair (mean, covariance), such as (0, 1).")
    mean, covariance = (np.array(as_floats(part, "prior")) for part in prior)
    require_finite(np.append(mean, covariance), "prior")
    sizes = {*mean.shape, *covariance.shape}
    if mean.ndim > 1 or covariance.ndim > 2 or len(sizes) > 1 or 0 in sizes:
        raise InputError(
            f"The prior's mean has shape {mean.shape} and its covariance {covariance.shape}. For d features, "
            "give a number or d means, and a number, d variances or a d x d matrix."
        )
    if not _positive_definite(covariance):
        raise InputError(
            "The prior's covariance must be positive; as a matrix, symmetric and positive definite."
        )
    variances = covariance.diagonal() if covariance.ndim == 2 else covariance
    if np.abs(mean).max() > LARGEST or not LARGEST**-2 <= variances.min() <= variances.max() <= LARGEST**2:
        raise InputError(
            f"The prior's means must lie within {LARGEST:g} of 0, and its standard deviations between "
            f"{1 / LARGEST:g} and {LARGEST:g}. Leave it out to have it learned."
        )
    return mean, covariance


def _positive_definite(covariance: Floats) -> bool:
    if covariance.ndim < 2:
        return bool((covariance > 0).all())
    try:
        np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return False
    deviations = np.sqrt(covariance.diagonal())
    return bool((np.abs(covariance - covariance.T) <= 1e-8 * np.outer(deviations, deviations)).all())
