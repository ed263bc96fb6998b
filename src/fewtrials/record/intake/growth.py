"""Whether counts that were given as each period's own are running totals.

Two signs are weighed. Totals grow in every period. And their rates, means and splits hardly move, since only
the growth is new, where independent periods would each have all their own noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import apart_from
from fewtrials.record.runs import NONE, State
from fewtrials.remedies import Remedy

# The odds at which counts are taken for running totals.
ODDS = 300.0
# The spread of the log of the ratio between one period's traffic and the next one's.
TRAFFIC_SPREAD = 0.35
# Traffic may be ramped up, so growth alone gives no longer odds than these.
GROWTH_ODDS = 200.0
# The chance that totals are revised, so that a step is no growth.
REVISED = 0.005
# The chance that totals begin at a later period than the first.
SWITCHED = 0.002
# Late conversions and changing days may make the growth of totals this much noisier. Each row has the chances
# of that: for what moves all variants alike, for the differences between them, and for the split.
NOISIER = np.array([1.0, 4.0, np.inf])
CHANCES = np.array([[0.6, 0.1, 0.3], [0.75, 0.15, 0.1], [0.85, 0.1, 0.05]])
_SILENT = np.zeros(len(NOISIER))
# The variance that whole numbers have at the least.
ROUNDING = 0.25
# So many of the latest periods are looked at.
MOST_PERIODS = 40
EITHER_WAY = ({"cumulative": True}, {"cumulative": False})


class _Counts(NamedTuple):
    """For each period and variant."""

    trials: Floats
    total: Floats
    variance: Floats  # of one outcome


def refuse_running_totals(ledger: Ledger, rows: Rows, new: Ints, replaced: Ints) -> None:
    if ledger.looks and len(new):
        raise InputError(
            f"This study has been given running totals. Add these {Remedy.AS_TOTALS} too, or "
            f"{Remedy.AS_PERIODS} if they are one period's own counts.",
            choices=EITHER_WAY,
        )
    if not len(new) or ledger.ramps or (rows.count[new] <= 1).all():
        return
    old = apart_from(np.flatnonzero(ledger.runs.state == State.DONE), replaced)
    if _log_odds(_counts(ledger, rows, old, new), rate=bool(ledger.settings.rate)) > np.log(ODDS):
        raise InputError(
            f"The counts in {rows.table.origin} look like running totals: every variant's have grown from "
            f"period to period, with little noise. If they are, add them {Remedy.AS_TOTALS}. If they are "
            f"each period's own, as in a ramp, add them {Remedy.AS_PERIODS}.",
            choices=EITHER_WAY,
        )


def _counts(ledger: Ledger, rows: Rows, old: Ints, new: Ints) -> _Counts:
    runs, response = ledger.runs, ledger.settings.measured[0]
    blocks = np.r_[runs.block[old], rows.block[new]]
    tables = np.r_[runs.arrival[old], np.full(len(new), ledger.mark.sequence + 1)]
    period = numbered(np.where(blocks == NONE, len(rows.blocks) + tables, blocks))[1]
    recent = period > period.max() - MOST_PERIODS
    variant = numbered(np.r_[rows.variants[runs.point[old]], rows.variant[new]][recent])[1]
    period = period[recent] - period[recent].min()
    cells, shape = period * (variant.max() + 1) + variant, (period.max() + 1, variant.max() + 1)
    count = np.r_[runs.count[old], rows.count[new]][recent]
    value = np.nan_to_num(np.r_[runs.value[old], rows.value[new]][recent])

    def summed(each: Floats | Ints) -> Floats:
        return np.bincount(cells, each, shape[0] * shape[1]).reshape(shape).astype(np.float64)

    trials = summed(count)
    if response.rate:
        total = summed(value[:, 0])
        return _Counts(trials, total, total * (trials - total) / trials.clip(1) ** 2)
    sd = value[:, runs.columns.index(response.sd)] if response.sd else 0 * value[:, 0]
    return _Counts(trials, summed(count * value[:, 0]), summed(count * sd**2) / trials.clip(1))


def _log_odds(counts: _Counts, *, rate: bool) -> float:
    """For totals, over the best stretch of two steps or more that ends at the last period."""
    best, steady, steps, revisions, (trials, total, _) = -np.inf, 0.0, 0, 0, counts
    noise = np.log(CHANCES)
    for now in range(len(trials) - 1, 0, -1):
        both = (trials[now] > 0) & (trials[now - 1] > 0)
        before, after = trials[now - 1, both], trials[now, both]
        more, wins = after - before, (total[now] - total[now - 1])[both] * rate
        if not both.any() or (more <= 0).any() or (wins < 0).any() or (wins > rate * more).any():
            if (revisions := revisions + 1) > 2 + steps / 4:
                break
            continue
        # Totals cannot grow faster than by adding days.
        steady += log_ndtr(-min(np.log(after.sum() / before.sum()), np.log(2)) / TRAFFIC_SPREAD)
        calm = np.array([*_calm_outcomes(counts, now, both, rate), _calm_split(before, after)])
        # Growth that is within the noise of steady traffic makes any two periods look alike.
        noise += calm if more.sum() > np.sqrt((before + after).sum()) else calm.clip(max=0)
        if (steps := steps + 1) > 1:
            odds = np.logaddexp.reduce(noise, axis=1).sum() - np.logaddexp(steady, -np.log(GROWTH_ODDS))
            best = max(best, odds + revisions * np.log(REVISED) + np.log(SWITCHED if now > 1 else 1))
    return float(best)


def _calm_outcomes(counts: _Counts, now: int, both: Mask, rate: bool) -> tuple[Floats, Floats]:
    """Of what moves all variants alike, and of the differences between them."""
    (before, after), total, variance = (x[now - 1 : now + 1, both] for x in counts)
    variance, floor = variance.mean(axis=0), ROUNDING * rate
    moved = (total[1] / after - total[0] / before) * np.sqrt(before * after)
    apart, nested = variance * (after + before) + floor, variance * (after - before) + floor
    # A mean that is the same to the digit has been rounded.
    if not (telling := (apart > 0) & (rate | (np.abs(moved) > 1e-9 * np.sqrt(apart)))).any():
        return _SILENT, _SILENT
    scores, share = moved[telling] / np.sqrt(apart[telling]), (nested[telling] / apart[telling]).mean()
    alike = np.sqrt(after[telling] / after[telling].sum())
    common = (scores @ alike) ** 2
    return _calm(common, 1, share), _calm((scores**2).sum() - common, len(scores) - 1, share)


def _calm_split(before: Floats, after: Floats) -> Floats:
    if (np.abs(after - before * after.sum() / before.sum()) < 1).all():  # it was planned, and has no noise
        return _SILENT
    shares, moved = (before + after) / (before + after).sum(), after / after.sum() - before / before.sum()
    squares = (moved**2 / shares).sum() / (1 / before.sum() + 1 / after.sum())
    return _calm(squares, len(shares) - 1, (after - before).sum() / (after + before).sum())


def _calm(squares: float, degrees: int, share: float) -> Floats:
    """Log likelihood ratios of standard scores, where totals have this `share` of the variance, or more."""
    shares = (share * NOISIER).clip(max=1)
    return np.asarray(-degrees / 2 * np.log(shares) - squares / 2 * (1 / shares - 1))
