"""An online policy's whole state: how it is saved, copied and merged."""

import copy
import threading
from typing import Any, NamedTuple, Self

import numpy as np

from fewtrials.arrays import Seed
from fewtrials.checks import as_indices, as_number, as_whole
from fewtrials.errors import InputError
from fewtrials.online.arm_names import ArmNames
from fewtrials.online.arms import ArmSet
from fewtrials.online.codings import Codings
from fewtrials.online.formats import FORMAT, VERSION, policy_name, upgraded
from fewtrials.online.inputs import State
from fewtrials.online.learning import LearningPolicy
from fewtrials.online.lineage import Lineage
from fewtrials.online.moments import FeatureMoments


class _Report(NamedTuple):
    """What another policy has learned, as of one moment."""

    lineage: Lineage
    moments: FeatureMoments
    codings: Codings
    arms: ArmSet


class PolicyState(LearningPolicy):
    def spawn(self, rng: Seed = None) -> Self:
        """A worker: a copy that knows the same, with random numbers of its own and no open choices."""
        worker = self.from_dict(self.to_dict())
        # With the seed alone, a worker would repeat the draws of its own earlier life.
        worker._seed(rng, worker._pending.next, worker.samples)
        worker._forget_choices()
        worker._files = list(self._files)
        if worker._learner.posterior is not None:
            worker._learner.posterior.spare_normals.clear()
        return worker

    def _frozen(self) -> Self:
        """Gives `probabilities` and `predict` as of now, without waiting while this one learns. No more."""
        with self._lock:
            frozen = object.__new__(type(self))
            vars(frozen).update(vars(self))
            frozen._lock, frozen._arms = threading.RLock(), copy.copy(self._arms)
            frozen._learner = copy.copy(self._learner)
            if (posterior := self._learner.posterior) is not None:
                frozen._learner.posterior = posterior.with_blocks(posterior.blocks.copy())
            return frozen

    def merge(self, *others: "PolicyState") -> None:
        """Learn what the others have learned. A reward counts once, however many know of it."""
        for other in others:
            self._require_alike(other)
        reports, files = [], []
        for other in others:
            with other._lock:
                files += other._files
                if other.samples:
                    learner = other._learner
                    arms = copy.copy(other._arms)
                    reports.append(_Report(learner.history.lineage(), learner.moments, other._codings, arms))
        with self._lock:
            if reports:
                self._learn_from(reports)
            self._files = list(dict.fromkeys([*files, *self._files]))

    def _learn_from(self, reports: list[_Report]) -> None:
        codings = self._codings
        for report in reports:
            codings = codings.joined(self._arms, report.codings, report.arms)
        maps = [report.codings.maps_to(codings, report.arms)[0] for report in reports]
        widths = {matrix.shape[1] - 1 for matrix in maps}
        if self._arms.n_features is not None:
            widths.add(self._codings.maps_to(codings, self._arms)[0].shape[1] - 1)
        if len(widths) > 1:
            raise InputError(f"A policy of {min(widths)} features cannot merge one of {max(widths)}.")
        if codings.to_dict() != self._codings.to_dict():
            self._adopt(codings)
        self._fix_width(widths.pop())
        learner = self._learner
        if not learner.moments.count:
            learner.moments = reports[0].moments.recoded(maps[0], learner.moments.indicators)
        lineages = [report.lineage.recoded(matrix) for report, matrix in zip(reports, maps, strict=True)]
        learner.merge(lineages)

    def _require_alike(self, other: object) -> None:
        if not isinstance(other, PolicyState):
            raise InputError(f"merge takes policies, as in merge(*workers); not {type(other).__name__}.")
        if self._model.half_life or other._model.half_life:
            raise InputError(
                "Policies with a half_life cannot be merged, since their rewards have no common order. "
                "Send all rewards to one policy."
            )
        ours, theirs = self._arms, other._arms
        if self._model.logistic != other._model.logistic:
            raise InputError("A linear and a logistic policy cannot be merged.")
        if ours.own != theirs.own or (ours.own and self.arms != other.arms):
            raise InputError(
                "Policies can be merged only if they have the same n_arms, or the same names in the same "
                "order; add the same arms to each."
            )
        if theirs.n_crossed and not ours.count:
            raise self._arms.takes_no("a context")
        named = any(
            len(side) for one in (self, other) for side in (one._codings.features, one._codings.context)
        )
        if (
            not named
            and None not in (ours.n_features, theirs.n_features)
            and ours.n_features != theirs.n_features
        ):
            raise InputError(
                f"A policy of {ours.n_features} features cannot merge one of {theirs.n_features}."
            )

    def _options(self) -> State:
        return {
            **self._model.to_dict(),
            "floor": self._floor,
            "expiry": self._expiry,
            "max_categories": self._codings.context.max_indicators,
        }

    def to_dict(self) -> State:
        """The whole state as dicts, lists, strings and numbers, ready for JSON."""
        with self._lock:
            stream = self._rng.bit_generator.state["state"]
            return {
                "format": FORMAT,
                "version": VERSION,
                "policy": type(self).__name__,
                "options": self._options(),
                **self._arms.to_dict(),
                "codings": self._codings.to_dict(),
                "rng": {key: hex(number) for key, number in stream.items()},
                "query_seed": self._query_seed,
                "next_look": self._next_look,
                "learner": self._learner.to_dict(),
                "pending": self._pending.to_dict(),
            }

    @classmethod
    def from_dict(cls, state: State) -> Self:
        """The policy that gave `state`. It goes on to choose the same arms, under new ids."""
        if (name := policy_name(state)) != cls.__name__:
            raise InputError(f"This is the state of a {name} policy, not of a {cls.__name__}.")
        try:
            return cls._restored(upgraded(state))
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise InputError(
                f"The policy's state is damaged ({error!r}); go back to an earlier copy."
            ) from None

    @classmethod
    def _restored(cls, state: State) -> Self:
        options = dict(state["options"])
        floor = as_number(options.pop("floor", 0), "floor", at_least=0)  # it need not fit the removed arms
        policy = cls(state["arms"], n_arms=state["n_arms"], **options)
        arms = policy._arms
        codings = Codings.from_dict(state["codings"], policy._codings.context.max_indicators)
        policy._floor, policy._codings = floor, codings
        arms.names = None if state["names"] is None else ArmNames(state["names"])
        arms.set_removed(np.isin(np.arange(arms.count), as_indices(state["removed"], "removed", arms.count)))
        if arms.rows is not None and len(codings.context):
            arms.n_crossed = len(codings.context)
            arms.fix_width((arms.n_crossed + 1) * arms.rows.shape[1] - 1)
            policy._begin()
        stream = {key: int(digits, 16) for key, digits in state["rng"].items()}
        policy._rng.bit_generator.state = {**policy._rng.bit_generator.state, "state": stream}
        policy._query_seed = as_whole(state["query_seed"], "query_seed", at_least=0)
        policy._next_look = as_whole(state["next_look"], "next_look", at_least=0)
        policy._learner.restore(state["learner"])
        policy._pending.restore(state["pending"])
        return policy

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_dict, (self.to_dict(),), {"_files": list(self._files)}
