"""What a point may add to the best that is known: expected improvement, of a hypervolume if need be."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri

from fewtrials.arrays import Floats
from fewtrials.search.default.band import log_inside
from fewtrials.search.default.field import Field
from fewtrials.search.default.front import Boxes
from fewtrials.search.default.scene import Scene


@dataclass(frozen=True, eq=False)
class Promise:
    """Arrays have a row for each point and a column for each objective, on its link's scale."""

    scene: Scene
    corners: Floats  # what a point must pass to matter: the front, and `within` more

    @classmethod
    def of(cls, scene: Scene) -> "Promise":
        """While nothing is likely to meet the limits, anything that does is a gain."""
        front = scene.front[scene.feasible[scene.front] >= 0.5]
        return cls(scene, _beyond(scene, np.column_stack([field.mean[front] for field in scene.objectives])))

    def after(self, means: Floats) -> "Promise":
        """Were one more point to turn out as expected."""
        return replace(self, corners=np.vstack([self.corners, _beyond(self.scene, means[None])]))

    def at(self, points: Floats) -> Floats:
        """The log of each one's gain, times its chance of meeting the limits."""
        means, variances = np.transpose(
            [field.posterior.predict(points) for field in self.scene.objectives], (1, 2, 0)
        )
        logs = self.gains(means, np.sqrt(variances))
        for band in self.scene.rivals_bands:
            logs += log_inside(band.scores_at(*band.field.posterior.predict(points)))
        return logs

    def gains(self, means: Floats, spreads: Floats) -> Floats:
        if not len(self.corners):
            return np.zeros(len(means))
        tails = [
            _log_excess(field, knots - mean[:, None], np.maximum(spread[:, None], field.rounding), knots)
            for field, knots, mean, spread in zip(
                self.scene.objectives, self._boxes.knots, means.T, spreads.T, strict=True
            )
        ]
        return tails[0][:, -1] if len(tails) == 1 else self._boxes.total(tails, self._widths)

    @cached_property
    def _boxes(self) -> Boxes:
        fields = self.scene.objectives
        if len(fields) == 1:
            return Boxes([self.corners.max(axis=0)], np.zeros((1, 1), np.int64), np.ones((1, 1), np.int64))
        worst = [field.mean[self.scene.lead.measured].min() - field.posterior.unit / 10 for field in fields]
        return Boxes.beyond(self.corners, np.array(worst))

    @cached_property
    def _widths(self) -> list[Floats]:
        """A box counts by its size in the outcomes' units."""
        widths, boxes = [], self._boxes
        for field, knots, lows, highs in zip(
            self.scene.objectives, boxes.knots, boxes.lows.T, boxes.highs.T, strict=True
        ):
            ends = np.r_[knots, knots[-1] + field.posterior.unit / 4]
            values = field.posterior.link.inverse(ends)
            widths.append((values[highs] - values[lows]) / (ends[highs] - ends[lows]))
        return widths


def escape_chances(scene: Scene, places: np.ndarray) -> Floats:
    """The log of each one's chance of beating the front by more than `within`, were that at its worst."""
    fields, front, doubt = scene.objectives, scene.front, -ndtri(scene.lead.goal.delta / 4)
    lows = np.column_stack([field.mean[front] - doubt * np.sqrt(field.variance[front]) for field in fields])
    boxes, tails = Boxes.beyond(_beyond(scene, lows), np.full(len(fields), -np.inf)), []
    for field, knots in zip(fields, boxes.knots, strict=True):
        mean = field.mean[places, None]
        spread = np.sqrt(field.variance[places, None]).clip(field.rounding / 10)
        scores = (mean - knots - field.rounding) / spread
        if field.goal.target is None:
            tails.append(log_ndtr(scores))
        else:
            tails.append(log_inside(np.array([scores, np.maximum((-knots - mean) / spread, -scores)])))
    return boxes.total(tails)


def _beyond(scene: Scene, means: Floats) -> Floats:
    columns = zip(scene.objectives, means.T, strict=True)
    return np.column_stack(
        [mean + field.posterior.link.span(mean, field.goal.within) for field, mean in columns]
    )


def _log_excess(field: Field, shortfalls: Floats, spreads: Floats, knots: Floats) -> Floats:
    """Over each knot, in the posterior's unit. Past a target the gain turns back, so it is a tent."""
    logs = log_improvement(shortfalls / field.posterior.unit, spreads / field.posterior.unit)
    if field.goal.target is None:
        return logs
    reach = np.maximum(-knots, spreads / 100) / field.posterior.unit
    away, spreads = (shortfalls - knots) / field.posterior.unit, spreads / field.posterior.unit
    near, top, far = (log_improvement(away + side * reach, spreads) for side in (-1, 0, 1))
    return np.asarray(near + np.log(np.maximum(1 - 2 * np.exp(top - near) + np.exp(far - near), 1e-12)))


def log_improvement(shortfall: Floats, spread: Floats) -> Floats:
    """log E max(0, X) for X ~ N(-shortfall, spread^2)."""
    score = np.maximum(shortfall / spread, -20)
    # Far out the exact form cancels to rounding error, and its lower bound takes over.
    far = np.where(score > 1e3, 0, 1 - score * np.sqrt(np.pi / 2) * erfcx(score / np.sqrt(2)))
    logs = np.log(spread * np.maximum(far, 1 / (score**2 + 3))) - score**2 / 2
    return np.asarray(np.where(score > -20, logs - np.log(2 * np.pi) / 2, np.log(np.abs(shortfall) + 1e-300)))
