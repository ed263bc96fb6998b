"""`evaluate`: what a policy would have earned on a log of earlier choices."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fewtrials.checks import as_option, as_probability
from fewtrials.errors import InputError, first_few
from fewtrials.online.off_policy import METHODS, NEGLIGIBLE, OffPolicyEstimate, off_policy_value
from fewtrials.online.policy import OnlinePolicy
from fewtrials.progress import progress
from fewtrials.study.choice_log import read_choice_log
from fewtrials.study.log_contexts import TYPES
from fewtrials.study.target_policy import TargetPolicy
from fewtrials.tables.cells import quote
from fewtrials.threads import one_blas_thread

# Under this many effective rows, a few of them decide the value.
FEW_ROWS = 50
METHOD_NAMES = {
    "dr": "doubly robust",
    "ipw": "inverse probability weights",
    "snipw": "self-normalised weights",
}


@dataclass(frozen=True)
class Evaluation:
    value: float  # the policy's mean reward for a choice
    interval: tuple[float, float]
    effective_size: float  # the rows that the policy's own log would need, to be as precise
    logged_value: float  # the mean reward in the log
    rows: int
    open_rows: int  # left out
    method: str
    confidence: float
    warnings: tuple[str, ...]  # why the log cannot judge this policy; none if it can

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        low, high = self.interval
        left_out = f" {self.open_rows:,} open choices were left out." if self.open_rows else ""
        lines = (
            f"The policy would earn {self.value:.4g} a choice ({100 * self.confidence:g}% interval "
            f"{low:.4g} to {high:.4g}; {METHOD_NAMES[self.method]}). "
            f"The logged choices earned {self.logged_value:.4g}.",
            f"The {self.rows:,} rows are worth {self.effective_size:,.0f} of the policy's own.{left_out}",
        )
        return "\n".join((*self.warnings, *lines))


@one_blas_thread
def evaluate(
    policy: Any,
    log: Any,
    *,
    arm: str = "arm",
    reward: str = "reward",
    probability: str = "probability",
    context: str | Sequence[str] = (),
    types: Mapping[str, type] | None = None,
    method: str = "dr",
    confidence: float = 0.95,
    encoding: str | None = None,
) -> Evaluation:
    """Estimate the mean reward of `policy` from `log`, a table or file of choices made with known chances.

    `policy` is an online policy, held fixed; a function from a context, as a dict, to each arm's chance; or
    one dict of chances. The keywords name the log's columns. Rows whose `open` column is true are left out.
    `types` says which of str, int, float and bool a function is served in a column, as CSV cannot.
    """
    method, confidence = as_option(method, "method", METHODS), as_probability(confidence, "confidence")
    given = [context] if isinstance(context, str) else list(context)
    coding = policy._codings.context if isinstance(policy, OnlinePolicy) else None
    columns = list(dict.fromkeys(map(str, [*(coding.columns if coding else ()), *given])))
    logged = read_choice_log(
        log, arm, reward, probability, columns, _as_types(types, columns), coding, encoding
    )
    target = TargetPolicy(policy, logged)
    with progress("Evaluating") as advance:
        estimate = off_policy_value(
            logged.choices, target.chances, len(target.arms), method, confidence, advance
        )
    if estimate is None:
        raise InputError(
            "The log cannot judge this policy, which would have made none of the logged choices. "
            f"The log's arms are {_listed(logged.arms)}."
        )
    rewards = logged.choices.rewards
    doubts = _doubts(estimate, target.arms, len(rewards))
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)
    return Evaluation(
        *estimate[:3], float(rewards.mean()), len(rewards), logged.left_out, method, confidence, doubts
    )


def _as_types(types: Any, columns: list[str]) -> Mapping[str, type]:
    if types is None:
        return {}
    if not isinstance(types, Mapping) or not all(x in columns and types[x] in TYPES for x in types):
        raise InputError(
            f"types must give str, int, float or bool for columns of the context, {columns}; not {types!r}."
        )
    return types


def _doubts(estimate: OffPolicyEstimate, arms: list[str], rows: int) -> tuple[str, ...]:
    reasons = []
    if (share := estimate.unlogged.sum()) > NEGLIGIBLE:
        missing = _listed([arms[place] for place in np.flatnonzero(estimate.unlogged)])
        reasons.append(f"it gives {share:.1%} of its choices to arms that the log never chose: {missing}.")
    elif estimate.weights_misfit and estimate.mean_weight < 1:
        reasons.append(
            f"about {1 - estimate.mean_weight:.0%} of its choices had little or no chance of being logged. "
            "Log with a floor."
        )
    elif estimate.weights_misfit:
        reasons.append(
            f"the weights average {estimate.mean_weight:.3g} and should average 1. Check that each "
            "probability is that of the arm chosen, and that no rows were dropped."
        )
    if estimate.effective_size < FEW_ROWS:
        reasons.append(f"its {rows:,} rows are worth only {estimate.effective_size:.0f} of the policy's own.")
    return tuple(f"The log cannot judge this policy: {reason}" for reason in reasons)


def _listed(arms: list[str]) -> str:
    return first_few(arms, 10, quote)
