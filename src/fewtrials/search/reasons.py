"""Why a verdict is as it is. `report/reasons.py` has the sentence for each."""

from enum import Enum, auto
from typing import Any, NamedTuple


class Role(Enum):
    OBJECTION = auto()  # the results contradict what the verdict would rest on
    REQUEST = auto()  # what the user must do, besides more runs
    WAIT = auto()  # what it still waits for
    CHECK = auto()
    WARNING = auto()
    ASSUMPTION = auto()


class Kind(Enum):
    """Members are a role and a number. A strategy with reasons of its own has a subclass."""

    def __call__(self, **figures: Any) -> "Reason":
        return Reason(self, figures)


class Why(Kind):
    MISFIT = (Role.OBJECTION, auto())
    RATES_MISFIT = (Role.OBJECTION, auto())
    SIGMA_TOO_SMALL = (Role.OBJECTION, auto())
    UNEVEN_LOSSES = (Role.OBJECTION, auto())
    CAPPED_RIVAL = (Role.OBJECTION, auto())
    ONLY_BOUNDS = (Role.OBJECTION, auto())
    NONE_FEASIBLE = (Role.OBJECTION, auto())
    UPSET = (Role.OBJECTION, auto())
    FAILING_REGION = (Role.OBJECTION, auto())

    UNSEEN_OUTCOME = (Role.REQUEST, auto())
    NEEDS_WITHIN = (Role.REQUEST, auto())
    ALL_ALIKE = (Role.REQUEST, auto())
    UNLINKED = (Role.REQUEST, auto())
    VARIATION = (Role.REQUEST, auto())
    OPEN_ROUND = (Role.REQUEST, auto())

    NONE_FEASIBLE_YET = (Role.WAIT, auto())
    NEAR_LIMIT = (Role.WAIT, auto())
    NEVER_RUN_FRONT = (Role.WAIT, auto())
    REPEATS = (Role.WAIT, auto())
    RARE_OUTCOME = (Role.WAIT, auto())
    LOOKS = (Role.WAIT, auto())
    NEVER_RUN = (Role.WAIT, auto())
    UNPROVEN = (Role.WAIT, auto())
    UNPLANNED = (Role.WAIT, auto())

    UNCHECKED = (Role.CHECK, auto())
    CHECKED = (Role.CHECK, auto())

    SLIP = (Role.WARNING, auto())
    SIGMA_SET_ASIDE = (Role.WARNING, auto())
    CAPPED_LEADER = (Role.WARNING, auto())
    CONFOUNDED = (Role.WARNING, auto())

    STATED_NOISE = (Role.ASSUMPTION, auto())
    TWO_VALUES = (Role.ASSUMPTION, auto())
    NO_NOISE = (Role.ASSUMPTION, auto())
    EQUAL_NOISE = (Role.ASSUMPTION, auto())
    UNEQUAL_NOISE = (Role.ASSUMPTION, auto())
    RARE_VALUES = (Role.ASSUMPTION, auto())
    RANDOM_TRIALS = (Role.ASSUMPTION, auto())
    BLOCKS = (Role.ASSUMPTION, auto())
    PERIODS = (Role.ASSUMPTION, auto())
    IDEAL = (Role.ASSUMPTION, auto())
    POOL = (Role.ASSUMPTION, auto())
    BORROWED = (Role.ASSUMPTION, auto())
    NAMED_MODEL = (Role.ASSUMPTION, auto())
    FIXED_SPLITS = (Role.ASSUMPTION, auto())
    BOUNDED = (Role.ASSUMPTION, auto())
    BINARY = (Role.ASSUMPTION, auto())
    GAUSSIAN = (Role.ASSUMPTION, auto())
    IRREGULAR = (Role.ASSUMPTION, auto())
    LOSSES = (Role.ASSUMPTION, auto())
    NEAR_SETTINGS = (Role.ASSUMPTION, auto())


class Reason(NamedTuple):
    why: Kind
    figures: dict[str, Any]  # a `variant` is a position among the points shown

    @property
    def role(self) -> Role:
        role: Role = self.why.value[0]
        return role
