"""Several designs that change one run at a time, in step, so that they share Python's overhead.

Changing a run's row by d changes M by d u' + u d' + w d d', where u is that run's row of precision @ X and
w its diagonal entry of precision. That has rank two, whatever the groups are.
"""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.designs.exchange.goal import ExchangeGoal
from fewtrials.designs.exchange.moves import Moves

# Lets a singular start be improved like any other, as a share of one run's information.
RIDGE = 1e-4
# A move that shrinks the determinant more than this would cost the updates their accuracy.
LEAST_RATIO = 1e-2
# The inverse is computed afresh after this many updates.
RENEWED_EVERY = 64
# A smaller fall in log loss is rounding error, or not worth a step.
PROGRESS = 1e-9
# A factor that was changed stays so for up to so many steps. Each walker draws its limit between these.
SHORT_STAY, LONG_STAY = 8, 24
# The offer of the least useful runs is blurred by this many times their spread, so that none is left out.
BLUR = 2.0
# Usefulness changes slowly, so it is worked out once in this many steps.
WEIGHED_EVERY = 8
_CROSSING, _COFACTORS = np.array([[0, 1], [1, 0]]), np.array([[-1, 1], [1, -1]])


def ridged(goal: ExchangeGoal, information: Floats) -> Floats:
    return information + RIDGE * float(goal.precision.sum()) / goal.runs * np.eye(goal.rank)


class Walkers:
    inverse: Floats
    loss: Floats  # in logs

    def __init__(
        self, goal: ExchangeGoal, moves: Moves, designs: Floats, offered: int, rng: np.random.Generator
    ) -> None:
        """Each step weighs the moves of `offered` runs of each design."""
        self.goal, self.moves, self.rng = goal, moves, rng
        self.points, self.rows = designs.copy(), goal.rows(designs)
        self._each, self._offered = np.arange(len(designs)), min(offered, goal.runs)
        self._weights = np.diag(goal.precision)
        self._key = rng.standard_normal(designs.shape[2])
        shape = (*designs.shape[:2], len(moves.kinds))
        menus = self._menus(self.points.reshape(-1, designs.shape[2]), self.rows.reshape(-1, goal.rank))
        self._targets, self._changes, self._barred = (x.reshape(*shape, *x.shape[2:]) for x in menus)
        self._renew()

    def descend(self, steps: int) -> Floats:
        """Makes only the moves that gain, until a whole pass finds none."""
        idle = 0
        for step in range(steps):
            runs, entries, gains = self._choose(self._in_turn(step), None)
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
        open_at = np.zeros(self._barred.shape, dtype=np.int32)
        stay = SHORT_STAY * (LONG_STAY / SHORT_STAY) ** self.rng.random(len(best))
        stay = np.minimum(stay, self.goal.runs * len(set(kinds.tolist())) / 2)
        for step, until in enumerate(2 + stay * self.rng.random((steps, len(best)))):
            runs, entries, gains = self._choose(self._weakest(step), open_at > step)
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
        if not step % WEIGHED_EVERY:
            pulled, factor = self._weighted @ self.inverse, self.goal.factor
            worth = (
                np.vecdot(pulled, self._weighted) if factor is None else ((pulled @ factor) ** 2).sum(axis=2)
            )
            self._worth = worth / (np.ptp(worth, axis=1, keepdims=True) + 1e-12 * worth.max())
        blurred = self._worth + BLUR * self.rng.random(self._worth.shape)
        return np.asarray(blurred.argpartition(self._offered - 1, axis=1)[:, : self._offered])

    def _choose(self, offered: Ints | None, recent: Mask | None) -> tuple[Ints, Ints, Floats]:
        """For each walker: the run to change, the entry of its menu, and the relative gain."""
        part = np.s_[:, :] if offered is None else (self._each[:, None], offered)
        changes, weighted = self._changes[part], self._weighted[part]
        walkers, _, length, rank = changes.shape
        weights = self._weights if offered is None else self._weights[offered]
        solved = weighted @ self.inverse
        slack = (weights - np.vecdot(solved, weighted)).astype(np.float32)[..., None]
        # Single precision is enough to rank the moves, and twice as quick.
        images = changes.reshape(walkers, -1, rank) @ self.inverse.astype(np.float32)
        own = np.einsum("wrkp,wrkp->wrk", images.reshape(changes.shape), changes)
        cross = (changes @ solved.astype(np.float32)[..., None])[..., 0]
        gains = cross * (2 + cross) + own * slack  # the determinant's ratio, less 1
        barred = self._barred[part] | (gains < LEAST_RATIO - 1)
        if (factor := self.goal.factor) is not None:
            pulled = (solved @ factor).astype(np.float32)
            images = (images @ factor.astype(np.float32)).reshape(*changes.shape[:3], -1)
            fall = (
                slack * np.einsum("wrkp,wrkp->wrk", images, images)
                - own * np.vecdot(pulled, pulled)[..., None]
            )
            fall += 2 * (1 + cross) * (images @ pulled[..., None])[..., 0]
            gains = fall / np.maximum(1 + gains, LEAST_RATIO) * (rank * np.exp(-self.loss))[:, None, None]
        gains[barred if recent is None else barred | recent[part]] = -np.inf
        if not self.goal.replicates:
            keys = self.points @ self._key
            gains[
                np.isclose((self._targets[part] @ self._key)[..., None], keys[:, None, None], 1e-14, 0).any(3)
            ] = -np.inf
        places, entries = np.divmod(gains.reshape(walkers, -1).argmax(axis=1), length)
        runs = places if offered is None else offered[self._each, places]
        return runs, entries, gains[self._each, places, entries].astype(np.float64)

    def _move(self, runs: Ints, entries: Ints, moving: Mask, step: int) -> None:
        at, goal = (self._each, runs), self.goal
        points = np.where(moving[:, None], self._targets[self._each, runs, entries], self.points[at])
        rows = goal.rows(points)
        sides = np.stack([rows - self.rows[at], self._weighted[at]], axis=1)
        solved = sides @ self.inverse
        core = solved @ sides.mT + _CROSSING
        core[:, 1, 1] -= self._weights[runs]
        ratio = core[:, 0, 1] * core[:, 1, 0] - core[:, 0, 0] * core[:, 1, 1]
        self.points[at], self.rows[at] = points, rows
        self._targets[at], self._changes[at], self._barred[at] = self._menus(points, rows)
        if (
            step % RENEWED_EVERY == RENEWED_EVERY - 1
            or not LEAST_RATIO / 2 < ratio.min() <= ratio.max() < 1 / LEAST_RATIO
        ):
            self._renew()
            return
        self.inverse -= solved.mT @ (core[:, ::-1, ::-1] * _COFACTORS / ratio[:, None, None] @ solved)
        self._weighted += goal.precision[runs][:, :, None] * sides[:, :1]
        if goal.factor is None:
            self.loss -= np.log(ratio) / goal.rank
        elif (traces := np.einsum("wpq,pq->w", self.inverse @ goal.factor, goal.factor)).min() > 0:
            self.loss = np.log(traces)
        else:
            self._renew()  # rounding has spoilt an inverse that was nearly singular

    def _menus(self, points: Floats, rows: Floats) -> tuple[Floats, np.ndarray, Mask]:
        targets, allowed = self.moves.around(points, self.rng)
        changes = (self.goal.rows(targets) - rows[:, None]).astype(np.float32)
        return targets, changes, ~allowed | (targets == points[:, None]).all(axis=2)

    def _renew(self) -> None:
        self._weighted = self.goal.precision @ self.rows
        information = ridged(self.goal, self.goal.prior + self.rows.mT @ self._weighted)
        self.inverse, self.loss = np.asarray(np.linalg.inv(information)), self.goal.log_loss(information)
