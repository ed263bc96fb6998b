"""A policy's two codings, of its arms' features and of its contexts, and the rows that they give together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import InputError
from fewtrials.online.arms import ArmSet
from fewtrials.online.coding import FeatureCoding
from fewtrials.online.inputs import State
from fewtrials.online.named import Named


@dataclass(frozen=True, eq=False)
class Codings:
    """Either is empty where the policy has been given only arrays, or nothing."""

    features: FeatureCoding
    context: FeatureCoding

    @classmethod
    def empty(cls, max_indicators: int) -> "Codings":
        return cls(FeatureCoding(max_indicators), FeatureCoding(max_indicators))

    def read(
        self, rows: Named, side: str, arms: ArmSet, *, grow: bool, in_use: bool
    ) -> tuple[Floats, "Codings"]:
        """The rows as a matrix, and the codings that it is under: these, or grown ones to adopt."""
        coding: FeatureCoding = getattr(self, side)
        width = arms.context_width if side == "context" else arms.feature_width
        unnamed = width and not len(coding)
        matrix, novel = coding.encode(rows)
        if not unnamed and not (novel and (grow or width is None)):
            return matrix, self
        grown = coding.grown(rows, in_use=in_use and not unnamed)
        if unnamed and (len(grown) != width or grown.indicators.any()):
            raise InputError(
                f"This policy's {width} features have had no names so far. To name them, give {width} "
                "columns of numbers in their order, with none missing; not "
                f"{', '.join(map(str, grown.places)) or 'none'}."
            )
        return grown.encode(rows)[0], replace(self, **{side: grown})

    def joined(self, arms: ArmSet, other: "Codings", other_arms: ArmSet) -> "Codings":
        return Codings(
            _joined(self.features, arms.feature_width, other.features, other_arms.feature_width),
            _joined(self.context, arms.context_width, other.context, other_arms.context_width),
        )

    def maps_to(self, later: "Codings", arms: ArmSet) -> tuple[Floats, Floats]:
        """The matrices that recode a whole row, and an arm's own [1, features]."""
        of_context = _map(self.context, later.context, arms.context_width)
        of_features = _map(self.features, later.features, arms.feature_width)
        arms.require_room(of_context.shape[1] * of_features.shape[1] - 1)  # before the product is made
        return np.asarray(np.kron(of_context, of_features), dtype=np.float64), of_features

    def indicators(self, arms: ArmSet) -> Mask:
        """Which of a whole row's features are 0 or 1 by construction."""
        context, features = (
            np.append(True, coding.indicators if len(coding) else np.zeros(width or 0, dtype=bool))
            for coding, width in ((self.context, arms.context_width), (self.features, arms.feature_width))
        )
        return np.outer(context, features).ravel()[1:]

    def labels(self, arms: ArmSet) -> list[str]:
        context, features = (
            ["", *(map(str, coding.places) if len(coding) else (f"x{place}" for place in range(width or 0)))]
            for coding, width in ((self.context, arms.context_width), (self.features, arms.feature_width))
        )
        return [":".join(filter(None, (one, other))) for one in context for other in features][1:]

    def to_dict(self) -> State:
        return {"features": self.features.to_dict(), "context": self.context.to_dict()}

    @classmethod
    def from_dict(cls, state: Any, max_indicators: int) -> "Codings":
        return cls(
            *(FeatureCoding.from_dict(state[side], max_indicators) for side in ("features", "context"))
        )


def _map(coding: FeatureCoding, later: FeatureCoding, width: int | None) -> Floats:
    if len(coding) or not width:
        return coding.map_to(later)
    if len(later) not in (0, width):
        raise InputError(f"A policy of {width} features without names cannot merge one of {len(later)}.")
    return np.eye(width + 1)


def _joined(
    ours: FeatureCoding, width: int | None, theirs: FeatureCoding, their_width: int | None
) -> FeatureCoding:
    """Features without names are taken to be in the order of the other side's."""
    if not len(theirs) and their_width != 0:
        return ours
    return ours.joined(theirs, in_use=bool(len(ours)) or width == 0)
