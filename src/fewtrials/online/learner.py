"""The learning half of an online policy: a quick update for each reward, and a full refit now and then."""

import math

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import as_whole
from fewtrials.online.clicks import linearized
from fewtrials.online.fitting import fit
from fewtrials.online.history import RewardHistory
from fewtrials.online.inputs import State
from fewtrials.online.learned_prior import WARM_UP
from fewtrials.online.lineage import Lineage
from fewtrials.online.moments import FeatureMoments
from fewtrials.online.posterior import OnlinePosterior
from fewtrials.online.reward_model import RewardModel
from fewtrials.online.summary import RewardSummary
from fewtrials.threads import one_blas_thread

# Refits come when the rewards have grown by GROWTH, or have doubled while under EARLY for each coefficient.
GROWTH, EARLY = 0.25, 8
# With forgetting, they also come this often in a half-life. Old rewards lose weight only at a refit.
REFITS_IN_HALF_LIFE = 8
# Distinct rows kept unfolded. A linear model needs them only to compare the noise of arms that share a group.
# A logistic one is exact for these, and takes the rest at the curvature they had when they were folded.
LINEAR_LINES, LOGISTIC_LINES = 256, 8192
# From this many coefficients BLAS would spread an update over threads, at a loss.
THREADED_WIDTH = 90


class Learner:
    def __init__(self, model: RewardModel, n_arms: int | None, moments: FeatureMoments) -> None:
        """With `n_arms`, each arm is a group with coefficients of its own."""
        self.model = model
        self.n_groups = n_arms or 1
        self.moments = moments
        self.width = len(moments.center) + 1
        self.history = RewardHistory(self.width, model.half_life, self._compact)
        self.posterior: OnlinePosterior | None = None
        self._lines = LOGISTIC_LINES if model.logistic else 0 if n_arms else LINEAR_LINES
        self._set_due(0)

    def observe(self, group: int, row: Floats, reward: float) -> bool:
        """True if it led to a refit."""
        if self.history.add(group, row, reward) >= self._due:
            self.refit()
            return True
        if self.posterior is not None:
            if self.width < THREADED_WIDTH:
                self.posterior.observe(group, row, reward)
            else:
                with one_blas_thread:
                    self.posterior.observe(group, row, reward)
        return False

    @one_blas_thread
    def observe_many(self, groups: Ints, rows: Floats, rewards: Floats) -> bool:
        """True if they led to a refit, which for many rewards costs less than an update for each."""
        due = self.history.count + len(rewards) >= self._due
        if due or len(rewards) >= max(self._lines, LINEAR_LINES, self.n_groups * self.width) // 2:
            self.history.add_many(groups, rows, rewards, self._refitted)
            return True
        for group, row, reward in zip(groups.tolist(), rows, rewards.tolist(), strict=True):
            self.observe(group, row, reward)
        return False

    @one_blas_thread
    def fitted(self, summary: RewardSummary | None = None) -> OnlinePosterior | None:
        summary = self.history.summary() if summary is None else summary
        return fit(summary.distinct() if self._lines else summary, self.n_groups, self.moments, self.model)

    def refit(self, summary: RewardSummary | None = None) -> None:
        self.posterior = self.fitted(summary)
        count, half_life = self.history.count, self.model.half_life
        if self.posterior is None:
            wait = WARM_UP - count if count < WARM_UP else GROWTH * count / 2
        else:
            wait = max(GROWTH * count, min(count, EARLY * self.n_groups * self.width))
        self._set_due(count + math.ceil(min(wait, half_life / REFITS_IN_HALF_LIFE) if half_life else wait))

    def _refitted(self, summary: RewardSummary) -> RewardSummary:
        """Compacted. That comes last where lines are kept, as a logistic fold needs a good estimate."""
        self.refit(summary := summary if self._lines else self._compact(summary))
        return self._compact(summary)

    def merge(self, others: list[Lineage]) -> None:
        self.history.merge(others, self._refitted)

    def recode(self, matrix: Floats, indicators: Mask) -> None:
        """Turn every row into row @ matrix, which has more features."""
        self.moments, self.width = self.moments.recoded(matrix, indicators), matrix.shape[1]
        self.history.recode(matrix)
        new = np.count_nonzero(matrix, axis=0) == 0
        # No reward bears on a new category yet, so its prior is its posterior, and a refit can wait.
        only_categories = len(matrix) + new.sum() == self.width and indicators[new[1:]].all()
        if only_categories and self.posterior is not None and self.posterior.indicator_sd:
            self.posterior = self.posterior.widened(new)
            self._set_due(self._due)  # log_time follows the width, as it does in a loaded copy
        else:
            self.refit()

    def _set_due(self, due: int) -> None:
        half_life = self.model.half_life
        remembered = min(due, half_life / math.log(2)) if half_life else due
        self._due = due
        # Starts at 1, and grows as the logarithm of the rewards for each coefficient.
        self.log_time = math.log(math.e + remembered / (self.n_groups * self.width))

    @one_blas_thread
    def _compact(self, summary: RewardSummary) -> RewardSummary:
        return summary.compacted(self._lines, self._gaussian)

    def _gaussian(self, summary: RewardSummary) -> RewardSummary:
        if not self.model.logistic:
            return summary
        means = np.zeros((self.n_groups, self.width)) if self.posterior is None else self.posterior.means
        return linearized(summary, means)

    def to_dict(self) -> State:
        return {
            "moments": self.moments.to_dict(),
            "history": self.history.to_dict(),
            "posterior": None if self.posterior is None else self.posterior.to_dict(),
            "due": self._due,
        }

    def restore(self, state: State) -> None:
        self.moments = FeatureMoments.from_dict(state["moments"], self.width - 1)
        self.history.restore(state["history"])
        self._set_due(as_whole(state["due"], "due", at_least=0))
        saved, logistic = state["posterior"], self.model.logistic
        self.posterior = (
            None if saved is None else OnlinePosterior.from_dict(saved, self.n_groups, self.width, logistic)
        )
