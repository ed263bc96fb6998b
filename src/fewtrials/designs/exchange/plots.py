"""Moves of a whole plot, whose hard factors change for all its runs at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.designs.exchange.goal import ExchangeGoal
from fewtrials.designs.exchange.moves import Moves
from fewtrials.designs.exchange.walkers import PROGRESS, ridged

# Each setting that is tried costs a factorisation, so a long menu is sampled.
MOST_SETTINGS = 24


@dataclass(frozen=True, eq=False)
class PlotMoves:
    hard: Mask
    menus: Sequence[Moves]  # which offer other hard settings
    easy: Moves  # which fits the runs to them

    def held(self, designs: Floats, leaders: Floats, rng: np.random.Generator) -> Floats:
        """Each run with the hard settings of its leader, which is an allowed point."""
        shape, leaders = designs.shape, np.broadcast_to(leaders, designs.shape).reshape(-1, len(self.hard))
        points, fits = self.easy.fitting(np.where(self.hard, leaders, designs.reshape(leaders.shape)), rng)
        return np.where(fits[:, None], points, leaders).reshape(shape)

    def descend(self, goal: ExchangeGoal, designs: Floats, rng: np.random.Generator) -> Floats:
        """One pass over the plots, each of which takes its best setting."""
        assert goal.plots is not None
        designs, rows, each = designs.copy(), goal.rows(designs), np.arange(len(designs))
        information = ridged(goal, goal.information(rows))
        losses = goal.log_loss(information)
        for plot in rng.permutation(goal.plots.max() + 1):
            runs = np.flatnonzero(goal.plots == plot)
            options, allowed = self._options(designs[:, runs], rng)
            if not allowed.any():
                continue
            changes = np.where(allowed[..., None, None], goal.rows(options) - rows[:, None, runs], 0)
            among = goal.precision[np.ix_(runs, runs)]
            weighted = (goal.precision[runs] @ rows)[:, None] + among @ changes / 2
            gained = changes.mT @ weighted
            tried = information[:, None] + gained + gained.mT
            reached = np.where(allowed, goal.log_loss(tried), np.inf)
            if not goal.replicates:
                reached[_repeats(np.delete(designs, runs, axis=1), options)] = np.inf
            better = each[reached.min(axis=1) < losses - PROGRESS]
            best = better, reached.argmin(axis=1)[better]
            designs[np.ix_(better, runs)] = options[best]
            rows[np.ix_(better, runs)] += changes[best]
            information[better], losses[better] = tried[best], reached[best]
        return designs

    def _options(self, plots: Floats, rng: np.random.Generator) -> tuple[Floats, Mask]:
        """For each walker, its plot under other hard settings."""
        offers = [moves.around(plots[:, 0], rng) for moves in self.menus]
        menus, allowed = (np.concatenate(part, axis=1) for part in zip(*offers, strict=True))
        allowed &= (menus != plots[:, :1])[..., self.hard].any(axis=2)
        kept = rng.permutation(np.flatnonzero(allowed.any(axis=0)))[:MOST_SETTINGS]
        options = np.where(self.hard, menus[:, kept, None], plots[:, None])
        points, fits = self.easy.fitting(options.reshape(-1, len(self.hard)), rng)
        fits = fits.reshape(options.shape[:3]).all(axis=2) & allowed[:, kept]
        return np.where(fits[..., None, None], points.reshape(options.shape), plots[:, None]), fits


def _repeats(others: Floats, options: Floats) -> Mask:
    among = (options[:, :, :, None] == options[:, :, None]).all(axis=4).sum(axis=3) > 1
    elsewhere = (options[:, :, :, None] == others[:, None, None]).all(axis=4).any(axis=3)
    return np.asarray((among | elsewhere).any(axis=2))
