"""Several designs that change one run at a time, in step, so that they share Python's overhead.

Changing a run's row by d changes M by d u' + u d' + w d d', where u is that run's row of precision @ X and
w its diagonal entry of precision. That has rank two, whatever the groups are.
"""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.designs.exchange.goal import ExchangeGoal
from fewtrials.designs.exchange.menus import Menus
from fewtrials.designs.exchange.moves import Moves

# Lets a singular start be improved like any other, as a share of one run's information.
RIDGE = 1e-4
# A move that shrinks the determinant more than this would cost the updates their accuracy.
LEAST_RATIO = 1e-2
# The inverse is computed afresh after this many updates, or one for each parameter.
RENEWED_EVERY = 64
# A smaller fall in log loss is rounding error, or not worth a step.
PROGRESS = 1e-9
# Two products of one point with a key differ by at most this share, from rounding.
SAME_KEY = 1e-14
# A factor that was changed stays so for up to so many steps. Each walker draws its limit between these.
SHORT_STAY, LONG_STAY = 8, 24
# The offer of the least useful runs is blurred by this many times their spread, so that none is left out.
BLUR = 2.0
# Usefulness changes slowly, so it is worked out once in this many steps, or more where runs are many.
WEIGHED_EVERY = 8
_CROSSING, _COFACTORS = np.array([[0, 1], [1, 0]]), np.array([[-1, 1], [1, -1]])


def ridged(goal: ExchangeGoal, information: Floats) -> Floats:
    return information + RIDGE * goal.mean_weight * np.eye(goal.rank)


class Walkers:
    inverse: Floats
    loss: Floats  # in logs
    _pull: Floats  # for a trace, M^-1 C C' M^-1

    def __init__(
        self, goal: ExchangeGoal, moves: Moves, designs: Floats, offered: int, rng: np.random.Generator
    ) -> None:
        """Each step weighs the moves of `offered` runs of each design."""
        self.goal, self.moves, self.rng = goal, moves, rng
        self.points, self.rows = designs.copy(), goal.rows(designs)
        self._each, self._offered = np.arange(len(designs)), min(offered, goal.runs)
        self._weights = np.diag(goal.precision)
        self._renewed_every = max(RENEWED_EVERY, goal.rank)
        self._menus = Menus(goal, moves, self.points, rng)
        self._renew()

    def descend(self, steps: int) -> Floats:
        """Makes only the moves that gain, until a whole pass finds none."""
        idle = 0
        for step in range(steps):
            runs, entries, gains = self._choose(self._in_turn(step), None, step)
            idle = 0 if (gaining := gains > PROGRESS * self.goal.rank).any() else idle + 1
            if idle * self._offered >= self.goal.runs:
                break
            if not idle:
                self._move(runs, entries, gaining, step)
        return self.points

    def tabu(self, steps: int) -> Floats:
        """Makes the best move that undoes no recent one, even at a loss. Gives each walker's best design."""
        best, lowest = self.points.copy(), self.loss.copy()
        kinds = self.moves.kinds
        open_at = np.zeros(self._menus.barred.shape, dtype=np.int32)
        stay = SHORT_STAY * (LONG_STAY / SHORT_STAY) ** self.rng.random(len(best))
        stay = np.minimum(stay, self.goal.runs * len(set(kinds.tolist())) / 2)
        for step, until in enumerate(2 + stay * self.rng.random((steps, len(best)))):
            runs, entries, gains = self._choose(self._weakest(step), open_at, step)
            self._move(runs, entries, gains > -np.inf, step)
            undoing = kinds == kinds[entries, None]
            open_at[self._each, runs] = np.where(undoing, step + until[:, None], open_at[self._each, runs])
            if (better := self.loss < lowest - PROGRESS).any():
                best[better], lowest[better] = self.points[better], self.loss[better]
        return best

    def _in_turn(self, step: int) -> Ints | None:
        if self._offered == self.goal.runs:
            return None
        return np.tile(
            (step * self._offered + np.arange(self._offered)) % self.goal.runs, (len(self._each), 1)
        )

    def _weakest(self, step: int) -> Ints | None:
        if self._offered == self.goal.runs:
            return None
        if not step % max(WEIGHED_EVERY, self.goal.runs // self.goal.rank):
            pull = self.inverse if self.goal.factor is None else self._pull
            worth = np.vecdot(self._weighted @ pull, self._weighted)
            self._worth = worth / (np.ptp(worth, axis=1, keepdims=True) + 1e-12 * worth.max())
        blurred = self._worth + BLUR * self.rng.random(self._worth.shape)
        return np.asarray(blurred.argpartition(self._offered - 1, axis=1)[:, : self._offered])

    def _choose(
        self, offered: Ints | None, open_at: np.ndarray | None, step: int
    ) -> tuple[Ints, Ints, Floats]:
        """For each walker: the run to change, the entry of its menu, and the relative gain."""
        part, menus = np.s_[:, :] if offered is None else (self._each[:, None], offered), self._menus
        changes, weighted = menus.changes[part], self._weighted[part]
        walkers, _, length, _ = changes.shape
        weights = self._weights if offered is None else self._weights[offered]
        solved = weighted @ self.inverse
        slack = (weights - np.vecdot(solved, weighted)).astype(np.float32)[..., None]
        own, cross = menus.forms(changes, self.inverse), menus.products(changes, solved)
        gains = cross * (2 + cross) + own * slack  # the determinant's ratio, less 1
        barred = menus.barred[part] | (gains < LEAST_RATIO - 1)
        if self.goal.factor is not None:
            pulled = weighted @ self._pull
            fall = slack * menus.forms(changes, self._pull) - own * np.vecdot(pulled, weighted)[..., None]
            fall += 2 * (1 + cross) * menus.products(changes, pulled)
            scale = self.goal.rank * np.exp(-self.loss)
            gains = fall / np.maximum(1 + gains, LEAST_RATIO) * scale[:, None, None]
        gains[barred if open_at is None else barred | (open_at[part] > step)] = -np.inf
        if not self.goal.replicates:
            for own_gains, keys, taken in zip(
                gains, menus.keys[part], np.sort(self.points @ menus.key), strict=True
            ):
                slip = SAME_KEY * np.abs(keys)
                own_gains[
                    taken.searchsorted(keys - slip) < taken.searchsorted(keys + slip, "right")
                ] = -np.inf
        places, entries = np.divmod(gains.reshape(walkers, -1).argmax(axis=1), length)
        runs = places if offered is None else offered[self._each, places]
        return runs, entries, gains[self._each, places, entries].astype(np.float64)

    def _move(self, runs: Ints, entries: Ints, moving: Mask, step: int) -> None:
        at, goal = (self._each, runs), self.goal
        points = np.where(moving[:, None], self._menus.targets(at, entries, self.points[at]), self.points[at])
        rows = goal.rows(points)
        sides = np.stack([rows - self.rows[at], self._weighted[at]], axis=1)
        solved = sides @ self.inverse
        core = solved @ sides.mT + _CROSSING
        core[:, 1, 1] -= self._weights[runs]
        ratio = core[:, 0, 1] * core[:, 1, 0] - core[:, 0, 0] * core[:, 1, 1]
        self.points[at], self.rows[at] = points, rows
        self._menus.renew(at, points, rows)
        if (
            step % self._renewed_every == self._renewed_every - 1
            or not LEAST_RATIO / 2 < ratio.min() <= ratio.max() < 1 / LEAST_RATIO
        ):
            self._renew()
            return
        mixing = core[:, ::-1, ::-1] * _COFACTORS / ratio[:, None, None]  # the core's inverse
        lowered = mixing @ solved
        self.inverse -= solved.mT @ lowered
        fellows = goal.fellows[runs]
        self._weighted[self._each[:, None], fellows] += (
            goal.precision[runs[:, None], fellows, None] * sides[:, :1]
        )
        if goal.factor is None:
            self.loss -= np.log(ratio) / goal.rank
            return
        pulled = sides @ self._pull
        traces = np.exp(self.loss) - np.einsum("wij,wij->w", mixing, among := pulled @ sides.mT)
        if not (traces > np.exp(self.loss) / 4).all():
            self._renew()  # the inverse was nearly singular, and rounding would spoil the update
            return
        half = pulled - among @ lowered / 2
        self._pull -= np.hstack([half, lowered]).mT @ np.hstack([lowered, half])
        self.loss = np.log(traces)

    def _renew(self) -> None:
        goal = self.goal
        self._weighted = goal.weighted(self.rows)
        information = ridged(goal, goal.prior + self.rows.mT @ self._weighted)
        self.inverse = np.asarray(np.linalg.inv(information))
        if goal.factor is None:
            self.loss = goal.log_loss(information)
        else:
            root = self.inverse @ goal.factor
            self._pull, self.loss = root @ root.mT, np.log(np.einsum("wpq,pq->w", root, goal.factor))
