"""The visitors that a test needs to show a lift, from what its user expects or from its results so far."""

import math
from typing import Any

import numpy as np

from fewtrials.checks import as_number, as_probability
from fewtrials.errors import InputError
from fewtrials.record.control import EVEN, control_place, split_shares
from fewtrials.record.history import goal_of
from fewtrials.record.ledger import Ledger
from fewtrials.remedies import Remedy
from fewtrials.search.control.decision import side_share
from fewtrials.search.control.evidence import Evidence
from fewtrials.search.control.size import MOST, visitors_needed


def size_of(ledger: Ledger, lift: Any, baseline: Any, power: Any) -> int:
    """Of all variants together, were the lift that of the one with the least traffic."""
    settings, space = ledger.settings, ledger.space
    if settings.control is None or space.available.sum() < 2:
        raise InputError(f"A lift is that of a variant over a control; name one {Remedy.CONTROL}.")
    lift, power = as_number(lift, "lift"), as_probability(power, "power")
    mean, deviation = _so_far(ledger) if baseline is None else _stated(ledger, baseline)
    lifted = mean + lift * abs(mean)
    if lifted == mean:
        raise InputError("A lift is a share of the baseline, as 0.05 is 5%, so neither can be 0.")
    if settings.rate and not 0 < lifted < 1:
        raise InputError(f"A lift of {lift:.0%} would take a rate of {mean:g} to {lifted:g}; 0.05 means 5%.")
    # Where few visitors give anything, a lift is mostly more of them, and the variance grows with it.
    growth = lifted * (1 - lifted) / (mean * (1 - mean)) if settings.rate else max(lifted / mean, 1)
    deviations = deviation * np.sqrt([growth if settings.rate or deviation > abs(mean) else 1, 1])

    control, shares = control_place(space, settings.control), split_shares(space, settings.split)
    shares = split_shares(space, EVEN) if shares is None else shares
    assert shares is not None
    shares = shares * space.available / shares[space.available].sum()
    others = np.delete(shares, control)
    if not shares[control] or not others.any():
        raise InputError("The split gives no traffic to the control, or none to any other variant.")
    goal, pair = goal_of(space, settings), np.array([others[others > 0].min(), shares[control]])
    risk = goal.delta * side_share(int(space.available.sum()))
    means = settings.sign * np.array([lifted, mean])
    needed = visitors_needed(goal.outcome, means, deviations, pair, risk, power)
    if needed > math.exp(MOST - 1):
        raise InputError(f"No test could show a lift of {lift:g} in that much noise.")
    digits = 10 ** max(math.floor(math.log10(needed)) - 1, 0)
    return int(math.ceil(needed / digits) * digits)


def _stated(ledger: Ledger, baseline: Any) -> tuple[float, float]:
    settings = ledger.settings
    given = [
        as_number(x, "baseline") for x in (baseline if isinstance(baseline, tuple | list) else [baseline])
    ]
    if settings.rate:
        if len(given) != 1 or not 0 < given[0] < 1:
            raise InputError(f"baseline is the control's rate, such as 0.04 for 4%, not {baseline!r}.")
        return given[0], math.sqrt(given[0] * (1 - given[0]))
    given += [settings.first.sigma] if len(given) == 1 and settings.first.sigma else []
    if len(given) != 2 or given[1] <= 0:
        raise InputError(
            f"baseline is the control's mean {settings.first.name} and its standard deviation between "
            f"visitors, {Remedy.MEAN_AND_SD}."
        )
    return given[0], given[1]


def _so_far(ledger: Ledger) -> tuple[float, float]:
    space, settings = ledger.space, ledger.settings
    control = control_place(space, settings.control)
    cells = Evidence(space, goal_of(space, settings), control, ledger.history).cells
    cells = cells.take(cells.point == control)
    if not cells.scatter.any():
        raise InputError(
            f"The control has too few results to go by, so say what to expect {Remedy.BASELINE}."
        )
    mean = float(np.average(cells.mean, weights=cells.count))
    return settings.sign * mean, math.sqrt(cells.scatter.sum() / (cells.count - 1).sum())
