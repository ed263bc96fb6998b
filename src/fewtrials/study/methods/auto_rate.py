"""The default model, for counts of successes."""

from collections.abc import Iterator

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import MAX_COUNT
from fewtrials.search.rates.counts import Counts
from fewtrials.search.rates.judgement import RateJudgement, RateQuestion
from fewtrials.search.rates.model import RateModel
from fewtrials.search.rates.periods import periods
from fewtrials.search.rates.traffic import earning_shares, even_shares, searching_shares, trials_to_go
from fewtrials.search.rounds import draw_counts
from fewtrials.study.methods.fitted import FittedMethod
from fewtrials.study.methods.method import Outcomes, Proposal
from fewtrials.study.phrases import counted

# Unasked, a plan covers a typical block's traffic, and at least this many trials for each main effect.
TRIALS_PER_TERM = 500
# Past this, variation between blocks outweighs the noise of the counts, and the verdict says so.
TELLING_DISPERSION = 2.0


class AutoRateMethod(FittedMethod[RateModel | None, RateJudgement]):
    def propose(self, runs: int | None, pending: Ints, rng: np.random.Generator) -> Proposal:
        """A new split replaces the last, so what is pending changes nothing."""
        shares = self._shares()
        return Proposal(draw_counts(shares, runs or self._period(), rng), shares)

    def _fit(self, rows: Outcomes) -> tuple[RateModel | None, RateJudgement | None]:
        if not len(rows):
            return None, None
        setup = self._setup
        block = rows.block if setup.blocked else periods(rows.block, rows.candidate, rows.trials)
        counts = Counts.of(rows.candidate, block, rows.total, rows.trials)
        model = RateModel(self._kernel, counts, varies=setup.blocked)
        if not setup.available[counts.candidates].any():
            return model, None
        ideal = 1.0 if setup.ideal is None else setup.ideal
        question = RateQuestion(self._kernel, setup.available, setup.within, setup.delta, ideal, setup.seed)
        return model, RateJudgement(question, model)

    def _intervals(self, fit: RateModel | None) -> tuple[Floats, Floats, Floats]:
        size = len(self._setup.space)
        if fit is None:
            return np.full(size, np.nan), np.zeros(size), np.ones(size)
        return fit.intervals(self._setup.delta)

    def _runs_to_go(self, judgement: RateJudgement) -> int:
        return trials_to_go(judgement, self._shares() if self._setup.goal == "earn" else None)

    def _shares(self) -> Floats:
        judgement = self._current()[1]
        if judgement is None:
            return even_shares(self._setup.available)
        if self._setup.goal == "best":
            return searching_shares(judgement)
        return earning_shares(judgement, np.random.default_rng(self._setup.seed))

    def _period(self) -> int:
        model = self._current()[0]
        typical = 0 if model is None else int(np.median(model.counts.block_trials))
        return min(max(typical, TRIALS_PER_TERM * self._kernel.terms), MAX_COUNT)

    def _assumptions(self, judgement: RateJudgement) -> Iterator[str]:
        model, blocks = judgement.model, len(judgement.model.counts.block_trials)
        block = "block" if self._setup.blocked else "period"
        if (judgement.duels.unlinked & judgement.rivals).any():
            yield f"Some rivals never ran in the same {block} as the leader, so they cannot be compared yet."
        elif not judgement.settled and model.dispersion[judgement.leader] > TELLING_DISPERSION:
            yield f"A lead can vary by {block}, so further {block}s will help more than larger ones."
        if judgement.settled and judgement.vouched_for:
            yield (
                f"The model rules out {counted(judgement.vouched_for, 'variant')} from the results of "
                "similar ones; a lone exception among them would show only with more trials of its own."
            )
        if blocks > 1:
            cause = "" if self._setup.blocked else ", as the tables of results came in"
            yield (
                f"Variants are compared within each of {counted(blocks, block)}{cause}; "
                f"rates are for an average {block}."
            )
        if judgement.near_ideal and self._setup.ideal is not None:
            yield "This assumes that no variant's true rate is above the stated ideal."
        yield "This assumes that trials are independent, and that each was given its variant at random."
