"""Whether visitors came in the shares that were meant. If some were lost on the way, the rest mislead.

The test is Lindon and Malek's (2022): a Bayes factor against the intended multinomial is a martingale, so it
may be read at every look. The prior here tilts one variant's odds, in all blocks or in one, so that evidence
adds up while the intended shares change.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from fewtrials.arrays import Floats, Ints
from fewtrials.rules import CONTROL
from fewtrials.search.control.reasons import Readout
from fewtrials.search.rounds import draw_counts
from fewtrials.search.strategy import Assessment, History, Proposal, Strategy, Traffic
from fewtrials.space.space import Space

TILTS = np.r_[CONTROL.tilts, np.negative(CONTROL.tilts)]
# Of the prior, for a fault that lasts one block.
BRIEF = 0.1
# Counts that contradict their split leave a verdict below even odds.
DOUBTED = 0.499


@dataclass(frozen=True)
class Departure:
    variant: int
    share: float
    meant: float
    visitors: int
    where: int | None  # the block, if it is one alone


def _running(traffic: Traffic) -> tuple[Floats, Floats]:
    """The counts and the shares, for each split that a block may have had."""
    counts, shares = traffic.counts[traffic.block], traffic.splits[traffic.split]
    # A variant that was not running in a block takes no part in its comparisons.
    shares = shares * ((counts > 0) | (counts.sum(axis=1, keepdims=True) * shares < CONTROL.absent))
    shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    return counts * (shares > 0), shares


def likeliest(traffic: Traffic) -> tuple[Ints, Floats, Floats]:
    """The blocks in which a split was meant, their counts, and their shares.

    Where a block may have had several splits, each share is as near to its counts as any of them allow.
    """
    counts, shares = _running(traffic)
    blocks, starts = np.unique(traffic.block, return_index=True)
    counts, ends = np.maximum.reduceat(counts, starts), (np.minimum, np.maximum)
    seen = counts / counts.sum(axis=1, keepdims=True).clip(1)
    shares = np.clip(seen, *(end.reduceat(shares, starts) for end in ends))
    return blocks, counts, shares / shares.sum(axis=1, keepdims=True).clip(1e-300)


def shortfalls(traffic: Traffic) -> Floats:
    """The part of its visitors that each variant may have lost, where it has doubtfully few."""
    _, counts, shares = likeliest(traffic)
    meant = counts.sum(axis=1, keepdims=True) * shares
    seen, short, variance = (x.sum(axis=0) for x in (counts, meant - counts, meant * (1 - shares)))
    # The visitors that it lost are missing from the total too, of which it was meant to have its share.
    lost = short * (seen + short) / variance.clip(1e-300)
    doubtful = short > CONTROL.doubtful * np.sqrt(variance.clip(1))
    return np.asarray(np.divide(lost, seen + lost, out=np.zeros(len(seen)), where=doubtful))


def departure(traffic: Traffic) -> Departure | None:
    counts, shares = _running(traffic)
    if not counts.any():
        return None
    totals, starts = counts.sum(axis=1, keepdims=True), np.flatnonzero(np.diff(traffic.block, prepend=-1))
    order = np.arange(1, len(starts) + 1)[:, None]
    lasting, brief = [], np.full((len(starts), counts.shape[1]), -np.inf)
    for tilt in TILTS:
        # Where a block may have had any of several splits, the least of their ratios is still evidence.
        logs = np.minimum.reduceat(tilt * counts - totals * np.log1p(shares * np.expm1(tilt)), starts)
        lasting.append(logs.sum(axis=0))
        brief = np.logaddexp(brief, logs)
    brief += np.log(BRIEF / order / (order + 1))
    whole = logsumexp(lasting, axis=0) + np.log(1 - BRIEF)
    if np.logaddexp(logsumexp(whole), logsumexp(brief)) < np.log(len(TILTS) * len(whole) / CONTROL.alarm):
        return None
    block = None if whole.max() >= brief.max() else int(brief.max(axis=1).argmax())
    rows: Ints = np.r_[starts[1:], len(counts)] - 1  # the latest split of each block
    rows = rows if block is None else rows[[block]]
    seen, meant = counts[rows].sum(axis=0), (totals * shares)[rows].sum(axis=0)
    if np.count_nonzero(meant) == 2:  # each departs as far as the other, so name the one that is short
        variant = int((seen - meant).argmin())
    else:
        variant = int((np.abs(seen - meant) / np.sqrt(np.maximum(meant, 1)) - 1e-9 * (seen > meant)).argmax())
    total = float(seen.sum())
    label = None if block is None else int(traffic.labels[traffic.block[rows[0]]])
    return Departure(variant, seen[variant] / total, meant[variant] / total, int(total), label)


class SplitChecked:
    """A strategy whose traffic keeps to a stated split, and whose counts are checked against what was meant.

    If that `binds`, a departure holds the verdict back; otherwise the user is only told.
    """

    def __init__(self, strategy: Strategy, space: Space, split: Floats | None, *, binds: bool) -> None:
        self._strategy, self._space, self._split, self._binds = strategy, space, split, binds

    def propose(self, history: History, batch: int | None, rng: np.random.Generator) -> Proposal:
        proposal = self._strategy.propose(history, batch, rng)
        return proposal if self._split is None else split_as(self._space, self._split, proposal, rng)

    def assess(self, history: History) -> Assessment:
        found = self._strategy.assess(history)
        if history.traffic is None or (off := departure(history.traffic)) is None:
            return found
        if not self._binds:
            return replace(found, reasons=(*found.reasons, Readout.OFF_PLAN(**vars(off))))
        return replace(
            found,
            settled=False,
            rivals=found.shown.available,
            probability=None if found.probability is None else min(found.probability, DOUBTED),
            runs_to_go=None,
            margin=None,
            reasons=(Readout.BROKEN_SPLIT(**vars(off)), *found.reasons),
        )


def split_as(space: Space, split: Floats, proposal: Proposal, rng: np.random.Generator) -> Proposal:
    """As much traffic as was proposed, in these shares of the space's points."""
    shares = split[space.available] / split[space.available].sum()
    return Proposal(space.candidates, draw_counts(shares, int(proposal.counts.sum()), rng), shares)
