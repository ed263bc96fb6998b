"""Estimates under a named model, and the sentences that say what its verdict rests on."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri, stdtrit

from fewtrials.arrays import Floats
from fewtrials.search.betting.comparisons import Comparison
from fewtrials.search.betting.noise import Noise, binary_bounds
from fewtrials.study.methods.method import Setup
from fewtrials.study.methods.named_search import NamedSearch
from fewtrials.study.phrases import counted

MODEL_CLAIMS = {
    "main": "each factor adds its own effect, whatever the others are",
    "interactions": "factors interact at most in pairs",
    "quadratic": "the outcome is quadratic in the factors",
}


def intervals(pooled: Comparison | None, noise: Noise, setup: Setup) -> tuple[Floats, Floats, Floats]:
    """Means with ordinary intervals, which take the runs as fixed and are no part of the proof."""
    size = len(setup.space)
    low, high = (0.0, 1.0) if setup.rate else setup.bounds or (-np.inf, np.inf)
    if pooled is None:
        return np.full(size, np.nan), np.full(size, low), np.full(size, high)
    means, variances = pooled.arm_means()
    known = np.isfinite(variances)
    variances = np.where(known, variances, 1.0)
    if setup.sigma is None and (binary := binary_bounds(pooled.cells.tally)) and noise.bounds == binary:
        low, high = binary
        centres, radii = _wilson((means - low).clip(0, 1), variances, setup.delta)
        centres += low
    else:
        centres, radii = means, np.sqrt(variances) * _radius(pooled, noise, setup)
    lows, highs = np.where(known, centres - radii, -np.inf), np.where(known, centres + radii, np.inf)
    # At a rate of 0 or 1, rounding can leave Wilson's limit just short of the estimate.
    return means.clip(low, high), np.fmin(lows, means).clip(low, high), np.fmax(highs, means).clip(low, high)


def _wilson(rates: Floats, variances: Floats, delta: float) -> tuple[Floats, Floats]:
    pull = ndtri(delta / 2) ** 2 * variances
    return (rates + pull / 2) / (1 + pull), np.sqrt(pull * rates * (1 - rates) + pull**2 / 4) / (1 + pull)


def _radius(pooled: Comparison, noise: Noise, setup: Setup) -> Floats | float:
    """Half the width of the interval that one outcome would give."""
    if setup.sigma is not None:
        return float(-ndtri(setup.delta / 2) * setup.sigma)
    if not pooled.freedom:
        return np.inf
    variances = np.full(len(setup.space), pooled.residual / pooled.freedom)
    if noise.kind == "irregular":
        variances[setup.available] = noise.variances
    radii: Floats = -stdtrit(pooled.freedom, setup.delta / 2) * np.sqrt(variances)
    return radii


def assumptions(search: NamedSearch, setup: Setup, outcomes: int) -> Iterator[str]:
    if search.spare:
        yield f"It assumes that {MODEL_CLAIMS.get(setup.model, f'the formula {setup.model} holds')}."
    if setup.rate:
        yield (
            "It assumes that each period's split was fixed before its outcomes were seen, "
            "and that a period moves all rates alike."
        )
    else:
        yield _noise_claim(search, setup)
        if setup.blocked:
            yield "It assumes that a block moves all outcomes alike."
    if given_up := sum(int(round.given_up.sum()) for round in search.rounds):
        yield f"It assumes that {counted(given_up, 'run')} failed for reasons unrelated to the outcome."
    if not (search.settled or setup.rate or search.sigma == 0):
        yield from _waiting(search, outcomes)


def _noise_claim(search: NamedSearch, setup: Setup) -> str:
    if setup.sigma is not None:
        return (
            f"It assumes noise of at most {setup.sigma:g}."
            if setup.sigma
            else "It assumes that there is no noise."
        )
    if setup.bounds is not None:
        return "It assumes only that the noise keeps outcomes within the bounds."
    if search.basis == "model" or not (search.settled or search.noise.proven):
        return (
            "The noise is not Gaussian with one variance, so the verdict waits for large samples and is "
            "not a proof. Stating the outcome's bounds, or the size of the noise, would give one."
        )
    if search.noise.kind == "bounded":
        return "It assumes that every outcome is 0 or 1, as all so far are."
    return "It assumes Gaussian noise with one variance, which the results do not contradict."


def _waiting(search: NamedSearch, outcomes: int) -> Iterator[str]:
    if steering := outcomes - search.samples:
        yield (
            "Only results that this study planned are evidence for the proof; "
            f"the estimates and the plans also use {counted(steering, 'other')}."
        )
    current = next((round for round in search.rounds if not round.closed), None)
    if current is not None and current.told.any():
        yield (
            f"Evidence counts a whole round at a time. This one has {current.counts.sum():,} runs: "
            f"{current.rest.sum():,} yet to plan, and {current.due.sum():,} to add or to mark as failed."
        )
