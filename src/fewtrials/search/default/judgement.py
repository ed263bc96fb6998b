"""The one verdict rule: settled is when the chance of the whole claim reaches the confidence.

The claim is that the front meets the limits, and that any rival which does is matched to `within`, in every
objective, by some member of the front. With one objective the front is the leader alone.
"""

from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.rules import VERDICT
from fewtrials.search.default.band import Band
from fewtrials.search.default.field import Field
from fewtrials.search.default.hidden import Watch, hidden_risk
from fewtrials.search.default.looks import EVEN_ODDS
from fewtrials.search.default.promise import escape_chances
from fewtrials.search.default.race import Race, races_of
from fewtrials.search.default.scene import Scene
from fewtrials.search.default.untried import Untried
from fewtrials.search.losses import chance_of_losses


class Judgement:
    """The risk is the largest of the model's, of repeated looks', and of outcomes' that have yet to show.

    Arrays run over the points shown. `rough` sums the measured rivals' chances in place of drawing them.
    """

    def __init__(self, scene: Scene, races: list[Race], *, rough: bool = False) -> None:
        self.scene, self.races, self.rough = scene, races, rough
        self.front, self.leader, self.delta = scene.front, int(scene.front[0]), scene.lead.goal.delta
        self.rivals = scene.shown.available.copy()
        self.rivals[self.front] = False
        # The log of each rival's chance of beating its member of the front, whatever the limits.
        self.beating, self.measured = np.full(len(self.rivals), -np.inf), self.rivals.copy()
        for race in races:
            self.beating[race.rivals] = np.logaddexp(self.beating[race.rivals], log_ndtr(-race.scores))
            self.measured[race.rivals] &= race.measured
        self.beating = self.beating.clip(max=0)
        self.logs = self.beating.copy()
        if len(races) > 1 and len(places := np.flatnonzero(self.rivals & ~self.measured)):
            self.logs[places] = np.minimum(self.logs[places], escape_chances(scene, places))
        for band in scene.rivals_bands:
            # A rival has been measured if it has been in the outcome that does most to rule it out.
            self.measured = (
                np.where(band.log_chances < self.logs, band.field.measured, self.measured) & self.rivals
            )
        self.logs += scene.relevance
        self.never_run = self.rivals & ~self.measured

    @classmethod
    def of(cls, scene: Scene) -> "Judgement":
        rivals = np.setdiff1d(np.flatnonzero(scene.shown.available), scene.front)
        return cls(scene, races_of(scene.objectives, scene.front, rivals))

    def at(self, within: float) -> "Judgement":
        """Roughly, had the one objective another `within`."""
        return Judgement(self.scene, [race.at(within) for race in self.races], rough=True)

    @cached_property
    def pairing(self) -> tuple[Ints, dict[Field, Floats]]:
        """Each point's member, as a position in the front, and its covariance with that in each objective."""
        front, members = self.front.tolist(), np.zeros(len(self.rivals), np.int64)
        shared = {field: field.variance.copy() for field in self.scene.objectives}
        members[front] = np.arange(len(front))
        for race in self.races:
            if not race.mirrored:
                members[race.rivals] = front.index(race.leader)
                shared[race.field][race.rivals] = race.with_leader
        return members, shared

    @cached_property
    def risk(self) -> float:
        hidden = max((float(watch.risks.max()) for watch in self.watches), default=0.0)
        held = self.losing_runs is not None or bool(self.unseen or self.scene.undecided) or self.needs_within
        return max(self.apparent_risk, hidden, EVEN_ODDS * held)

    @property
    def settled(self) -> bool:
        return 1 - self.risk >= 1 - self.delta

    @cached_property
    def needs_within(self) -> bool:
        """In a range, some setting nearby is always a little better."""
        exacting = any(not (race.within or race.field.posterior.exact) for race in self.races)
        return exacting and any(f.continuous for f in self.scene.shown.space.factors) and not self.near_ideal

    @cached_property
    def unseen(self) -> list[int]:
        """The outcomes in which some of the front has no result."""
        return [
            place for place, field in enumerate(self.scene.fields) if not field.measured[self.front].all()
        ]

    @cached_property
    def losing_runs(self) -> int | None:
        """One of the front whose runs fail more often than others'. If its worst do, the rest flatter it."""
        failed, runs = self.scene.failed, self.scene.shown.runs
        losing = (
            x
            for x in self.front.tolist()
            if failed[x] and chance_of_losses(failed, runs, x) < VERDICT.loss_level
        )
        return next(losing, None)

    @cached_property
    def apparent_risk(self) -> float:
        """If the noise is as it looks."""
        if not self.scene.bands:
            return self.rival_risk
        broken = 1 - (1 - self.rival_risk) * float(self.scene.feasible[self.front].prod())
        return max(broken, float(self.limit_risks.max()))

    @cached_property
    def rival_risk(self) -> float:
        """No rival can beat a leader that is near the ideal."""
        return min(max(self.model_risk, float(self.look_risks.max())), self.ideal_risk)

    @property
    def near_ideal(self) -> bool:
        return self.ideal_risk <= min(self.rival_risk, self.delta)

    @cached_property
    def model_risk(self) -> float:
        if self.rough:
            measured = float(np.exp(self.logs[self.measured]).sum())
        else:
            measured = sum(race.risk(self._scores(race)) for race in self.races if len(race.rivals))
        return 1 - (1 - min(measured, 1)) * (1 - self.untried_risk)

    @cached_property
    def untried(self) -> Untried:
        scene, near, field = self.scene, self.measured & (self.scene.feasible > 0.5), self.scene.lead
        for race in self.races:
            near[race.rivals] &= race.field.means[race.leader] - race.field.means[race.rivals] <= race.within
        with np.errstate(divide="ignore"):
            logs = (self.logs + np.log(scene.weights))[self.never_run]
        surprises = field.posterior.surprises[field.arms[self.front]] * (
            field.goal.objective and field.goal.target is None
        )
        dimensions = field.posterior.dimensions if field.posterior.kernel.smooth else None
        return Untried(logs, near.sum() / len(self.front), float(surprises.max()), dimensions)

    @cached_property
    def untried_risk(self) -> float:
        return max(self.untried.risk, self.flat_risk, self.unforeseen_risk) if self.never_run.any() else 0.0

    @cached_property
    def unforeseen_risk(self) -> float:
        """However sure the model is, n variants cannot show an exception that is rarer than 1 in n."""
        return min(
            VERDICT.unforeseen * self._untried_share / len(self.scene.lead.posterior.measured), EVEN_ODDS
        )

    @cached_property
    def flat_risk(self) -> float:
        """Where the results hardly differ, a model of them is sure that none will."""
        risks = [
            float(hidden_risk(VERDICT.flat, 0, len(own.means)))
            for race in self.races[: len(self.scene.objectives)]
            if (own := race.field.own)
            and np.ptp(own.means) <= 2 * race.within + 4 * np.sqrt(own.variances.max())
        ]
        return self._untried_share * max(risks, default=0.0)

    @cached_property
    def few(self) -> bool:
        """Among few variants, each must stand or fall on its own results."""
        limit = max(VERDICT.few, 2 * self.scene.lead.posterior.kernel.terms)
        return int(self.rivals.sum()) < limit

    @cached_property
    def duelled(self) -> Mask:
        """The rivals that must lose on their own results, with no help from their neighbours."""
        if self.few:
            return self.measured
        # At within=0 a tie must be noticed, even one that the model does not expect.
        duelled = np.zeros(len(self.rivals), bool)
        for race in self.races:
            duelled[self._nearest(race, 0 if race.within else VERDICT.few)] = True
        return duelled

    @cached_property
    def look_risks(self) -> Floats:
        """A rival must be shown to lose in every objective, or else to break a limit."""
        risks = np.zeros(len(self.rivals))
        for race in self.races:
            if len(race.rivals):
                risks[race.rivals] = np.maximum(
                    risks[race.rivals], race.look_risks(self.duelled[race.rivals])
                )
        risks *= self.measured
        if len(places := np.flatnonzero(risks)):
            for band in self.scene.rivals_bands:
                risks[places] = np.minimum(
                    risks[places], band.look_risks(places, inside=False, alone=self.few)
                )
        return risks

    @cached_property
    def limit_risks(self) -> Floats:
        """Likewise for each of the front, that it breaks a limit."""
        risks = [band.look_risks(self.front, inside=True, alone=self.few) for band in self.scene.bands]
        return np.asarray(np.max([np.zeros(len(self.front)), *risks], axis=0).clip(max=EVEN_ODDS))

    @cached_property
    def ideal(self) -> Band | None:
        """Where the leader would be good enough whatever its rivals are."""
        field, within = self.races[0].field, self.races[0].within
        if len(self.scene.objectives) > 1 or np.isinf(field.goal.ceiling):
            return None
        return Band(field, field.goal.ceiling - within, np.inf if field.goal.target is None else within)

    @cached_property
    def ideal_risk(self) -> float:
        return float(self.ideal.look_risks(self.front, inside=True, alone=True)[0]) if self.ideal else 1.0

    @cached_property
    def watches(self) -> list[Watch]:
        """Over the front and its nearest measured rivals, in each outcome that the claim rests on."""
        watches = [
            watch
            for band in (*self.scene.bands, *([self.ideal] if self.ideal and self.near_ideal else []))
            for member in self.front[~band.counted[self.front], None]
            for watch in Watch.of(band.field, member, band.slack(member))
        ]
        whole = int(self.rivals.sum()) < VERDICT.few and not self.never_run.any()
        for race in [] if self.near_ideal else self.races:
            if len(race.rivals) and not race.mirrored:
                rivals = self._nearest(race, VERDICT.few if whole else VERDICT.watched - 1)
                means = race.field.means
                slack = means[race.leader] - means[rivals] + race.within
                places, slack = np.r_[race.leader, rivals], np.r_[slack.min(initial=np.inf), slack]
                watches += Watch.of(race.field, places, slack, whole=whole)
        return watches

    @cached_property
    def open(self) -> Mask:
        """The rivals in the way: by their own risk, and the likeliest until the rest are no threat."""
        delta, open_ = self.delta, np.zeros(len(self.rivals), bool)
        if self.apparent_risk <= delta:
            for watch in self.watches:
                open_[watch.places[watch.risks > delta]] = True
            return open_ & self.rivals
        if self.near_ideal:
            return open_
        places = np.flatnonzero(self.measured)
        places = places[np.argsort(self.logs[places], kind="stable")]
        open_[places] = np.cumsum(np.exp(self.logs[places])) > delta / 2
        if self.untried_risk > delta / 2:
            every = self.flat_risk > delta / 2 or self.unforeseen_risk > delta
            open_[self.never_run] = self.untried.threats(delta / 2) | every
        return open_ | (self.look_risks > delta)

    @property
    def _untried_share(self) -> float:
        never_run = float(self.scene.weights[self.never_run].sum())
        return never_run / max(never_run + self.measured.sum(), 1e-300)

    def _scores(self, race: Race) -> Floats:
        """Of the measured rivals, raised as far as the limits may rule them out."""
        relevance = self.scene.relevance[race.rivals]
        scores = race.scores if not relevance.any() else -ndtri_exp(log_ndtr(-race.scores) + relevance)
        return np.where(self.measured[race.rivals], scores, np.inf)

    def _nearest(self, race: Race, count: int) -> Ints:
        """Among those that the race, and no limit, is to rule out."""
        racing = self.scene.relevance[race.rivals] >= np.minimum(self.beating[race.rivals], np.log(0.5))
        measured = np.flatnonzero(race.measured & racing)
        return race.rivals[measured[np.argsort(race.scores[measured], kind="stable")[:count]]]
