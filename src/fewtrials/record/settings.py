"""What a study is after and what its user knows, checked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fewtrials.checks import as_bounds, as_number, as_option, as_probability
from fewtrials.errors import InputError
from fewtrials.tables.cells import fold

GOALS = ("best", "earn")
RUN = "run"
SHARE = "share"
PERIOD = "period"
FAILED = "failed"
ROUND = "round"
CORRECTED = "corrected from"
# What a plan or an export has beside the factors and the results.
OUR_COLUMNS = (SHARE, ROUND, CORRECTED, f"{ROUND}_", f"{CORRECTED}_")
# Squares of outcomes, summed over many runs, must stay finite.
LARGEST = 1e100


@dataclass(frozen=True)
class Settings:
    maximize: str | None
    minimize: str | None
    rate: tuple[str, str] | None
    model: str
    within: float
    confidence: float
    goal: str
    block: str | None
    sigma: float | None
    bounds: tuple[float, float] | None
    ideal: float | None
    forbid: tuple[str, ...]
    seed: int

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        """From a user's arguments, or from their JSON form."""
        raw = cls(**given)
        if sum(target is not None for target in (raw.maximize, raw.minimize, raw.rate)) != 1:
            raise InputError("Name the outcome with exactly one of maximize, minimize and rate.")
        settings = replace(
            raw,
            maximize=None if raw.maximize is None else _text(raw.maximize, "maximize"),
            minimize=None if raw.minimize is None else _text(raw.minimize, "minimize"),
            rate=None if raw.rate is None else _rate_columns(raw.rate),
            model=_text(raw.model, "model"),
            within=as_number(raw.within, "within", at_least=0),
            confidence=as_probability(raw.confidence, "confidence"),
            goal=as_option(raw.goal, "goal", GOALS),
            block=None if raw.block is None else _text(raw.block, "block"),
            sigma=None if raw.sigma is None else as_number(raw.sigma, "sigma", at_least=0),
            bounds=None if raw.bounds is None else as_bounds(raw.bounds),
            ideal=None if raw.ideal is None else as_number(raw.ideal, "ideal"),
            forbid=_expressions(raw.forbid),
        )
        settings._require_consistent()
        return settings

    @property
    def sign(self) -> int:
        """Outcomes times this are better when larger."""
        return -1 if self.minimize else 1

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return self.rate or (str(self.maximize or self.minimize),)

    @property
    def entry_columns(self) -> tuple[str, ...]:
        """The columns of a sheet that are blank until the user fills them in."""
        return ((self.block,) if self.block else ()) + self.outcome_columns[:1]

    @property
    def gives_shares(self) -> bool:
        return self.rate is not None or self.goal == "earn"

    def block_column(self, factors: Sequence[str]) -> str | None:
        """Rates drift, so with no block named, counts are compared within periods, which a table may name."""
        return self.block or (unused_name(PERIOD, [*factors, *self.rate]) if self.rate else None)

    def require_distinct_columns(self, factors: Sequence[str]) -> None:
        # Headers are matched whatever their letter case, so names must differ by more than that.
        taken = {RUN: "the run numbers"} | ({SHARE: "the traffic shares"} if self.gives_shares else {})
        roles = [(name, "a factor") for name in factors]
        roles += [(name, "the outcome") for name in self.outcome_columns]
        roles += [(self.block, "the block")] if self.block else []
        for name, role in roles:
            key = fold(name)
            if taken.get(key) == role:
                raise InputError(f"Two columns are named {name!r}, letter case aside; rename one.")
            if key in taken:
                raise InputError(f"The column {name!r} cannot be both {taken[key]} and {role}; rename one.")
            taken[key] = role

    def _require_consistent(self) -> None:
        if self.confidence < 0.5:
            raise InputError(
                f"confidence is the chance of being right, such as 0.95; {self.confidence:g} is below a half."
            )
        sizes: dict[str, Any] = {
            "within": [self.within],
            "sigma": [self.sigma],
            "ideal": [self.ideal],
            "bounds": self.bounds,
        }
        for name, values in sizes.items():
            if any(abs(value or 0) > LARGEST for value in values or ()):
                raise InputError(
                    f"{name} is limited to {LARGEST:g} in size, as outcomes are; use larger units."
                )
        if 0 < (self.sigma or 0) < 1 / LARGEST:
            raise InputError(
                f"sigma is limited to {1 / LARGEST:g} at the least; give 0 if there is no noise."
            )
        if self.rate and (self.sigma is not None or self.bounds not in (None, (0, 1))):
            raise InputError("A rate's noise and bounds follow from its counts; leave out sigma and bounds.")
        if self.rate and self.within >= 1:
            raise InputError(
                f"within is a difference of rates, so 0.003 means 0.3 points; {self.within:g} is too large."
            )
        bounds = (0, 1) if self.rate else self.bounds
        if bounds and self.ideal is not None and not bounds[0] <= self.ideal <= bounds[1]:
            raise InputError(
                f"ideal is {self.ideal:g}, but outcomes lie between {bounds[0]:g} and {bounds[1]:g}."
            )


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Where one of our columns has the name of one of the user's, ours gives way and takes an underscore."""
    folded = set(map(fold, taken))
    while name in folded:
        name += "_"
    return name


def _text(value: object, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{name} must be text that is not blank, not {value!r}.")
    return value


def _rate_columns(rate: object) -> tuple[str, str]:
    if not isinstance(rate, tuple | list) or len(rate) != 2:
        raise InputError(f'rate must name two count columns, such as ("orders", "visitors"), not {rate!r}.')
    return _text(rate[0], "rate's successes column"), _text(rate[1], "rate's trials column")


def _expressions(forbid: object) -> tuple[str, ...]:
    if forbid is None:
        return ()
    return tuple(_text(one, "forbid") for one in (forbid if isinstance(forbid, tuple | list) else [forbid]))
