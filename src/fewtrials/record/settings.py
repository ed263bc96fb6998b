"""What a study is after and what its user knows, checked."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

from fewtrials.checks import as_bounds, as_names, as_number, as_option, as_probability
from fewtrials.errors import InputError
from fewtrials.record.control import as_control, as_split
from fewtrials.record.responses import Response
from fewtrials.space.requirements import parse_limits
from fewtrials.space.syntax import nearest
from fewtrials.tables.cells import fold

T = TypeVar("T")
# One value for every objective, or a value for each outcome that is named.
ByOutcome: TypeAlias = T | dict[str, T]

GOALS = ("best", "earn")
PERIODS = ("day", "week")
RUN = "run"
SHARE = "share"
MEANT = "meant share"
PERIOD = "period"
PLATE = "planned plate"
FAILED = "failed"
ROUND = "round"
CORRECTED = "corrected from"
# What a plan or an export has beside the factors and the results.
OUR_COLUMNS = (SHARE, MEANT, PLATE, ROUND, CORRECTED, f"{ROUND}_", f"{CORRECTED}_")
# A front's boxes, and so the cost of a verdict, grow as a power of the number of objectives.
MAX_OBJECTIVES = 5
MAX_OUTCOMES = 12
BY_OUTCOME = ("within", "sigma", "bounds", "ideal")


@dataclass(frozen=True, kw_only=True)
class Settings:
    maximize: tuple[str, ...] = ()
    minimize: tuple[str, ...] = ()
    target: dict[str, float] = field(default_factory=dict)
    rate: tuple[str, ...] | None = None
    require: tuple[str, ...] = ()
    known: tuple[str, ...] = ()  # outcomes that a table of descriptors gives
    model: str = "auto"
    within: ByOutcome[float] = 0.0
    confidence: float = 0.95
    goal: str = "best"
    block: str | None = None
    sigma: ByOutcome[float] | None = None
    bounds: ByOutcome[tuple[float, float]] | None = None
    ideal: ByOutcome[float] | None = None
    forbid: tuple[str, ...] = ()
    across: tuple[str, ...] = ()
    control: Any = None
    split: Any = None
    count: str | None = None
    sd: ByOutcome[str] | None = None
    unit: str | None = None
    covariate: str | None = None
    per: str | None = None
    period: str | None = None
    seed: int

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        """From a user's arguments, or from their JSON form."""
        raw, not_negative = cls(**given), partial(as_number, at_least=0)
        if raw.target is not None and not isinstance(raw.target, Mapping):
            raise InputError(f'target maps outcomes to values, such as {{"pH": 7}}, not {raw.target!r}.')
        settings = replace(
            raw,
            maximize=_texts(raw.maximize, "maximize"),
            minimize=_texts(raw.minimize, "minimize"),
            target=_by_outcome(raw.target or {}, "target", as_number),
            rate=None if raw.rate is None else _rate_columns(raw.rate),
            require=_texts(raw.require, "require"),
            known=tuple(raw.known),
            model=_text(raw.model, "model"),
            within=_by_outcome(raw.within, "within", not_negative),
            confidence=as_probability(raw.confidence, "confidence"),
            goal=as_option(raw.goal, "goal", GOALS),
            block=None if raw.block is None else _text(raw.block, "block"),
            sigma=None if raw.sigma is None else _by_outcome(raw.sigma, "sigma", not_negative),
            bounds=None
            if raw.bounds is None
            else _by_outcome(raw.bounds, "bounds", lambda x, _: as_bounds(x)),
            ideal=None if raw.ideal is None else _by_outcome(raw.ideal, "ideal", as_number),
            forbid=_texts(raw.forbid, "forbid"),
            across=tuple(dict.fromkeys(as_names(raw.across, "across"))),
            control=as_control(raw.control),
            split=as_split(raw.split),
            sd=None if raw.sd is None else _by_outcome(raw.sd, "sd", _text),
            period=None if raw.period is None else as_option(raw.period, "period", PERIODS),
        )
        for option in ("count", "unit", "covariate", "per"):
            if getattr(raw, option) is not None:
                _text(getattr(raw, option), option)
        if settings.count and len(settings.rate or ()) == 1:
            settings = replace(settings, rate=(*(settings.rate or ()), settings.count), count=None)
        if settings.evaluates and settings.rate and len(settings.rate) == 1:  # a score that is 0 or 1
            directed = {} if settings.maximize or settings.minimize else {"maximize": settings.rate}
            settings = replace(settings, rate=None, bounds=(0.0, 1.0), **directed)  # type: ignore[arg-type]
        settings._require_consistent()
        return settings

    def to_json(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A value for one outcome leaves the others' as they are."""
        changed = self.to_json() | dict(changes)
        for option in BY_OUTCOME:
            held = {
                one.name: getattr(one, option) for one in self.responses if getattr(one, option) is not None
            }
            if isinstance(changed[option], Mapping) and "require" in changes:
                kept = Settings.of(**changed | {name: {} for name in BY_OUTCOME}).responses
                held = {one.name: held[one.name] for one in kept if one.name in held}
                if option not in changes:
                    changed[option] = {name: held[name] for name in held if name in changed[option]}
            if isinstance(changes.get(option), Mapping):
                changed[option] = held | dict(changes[option])
        return Settings.of(**changed)

    @cached_property
    def responses(self) -> tuple[Response, ...]:
        """The objectives, and then the outcomes that only have limits."""
        signs = dict.fromkeys(self._objectives, 1) | dict.fromkeys(self.minimize, -1)
        limits = [limit for text in self.require for limit in parse_limits(text)]
        if self.rate and self.trials:  # refunds/visitors is how one would write the rate of refunds
            per_trial = re.compile(rf"/{re.escape(self.trials)}$", re.IGNORECASE)
            limits = [limit._replace(outcome=per_trial.sub("", limit.outcome)) for limit in limits]
        for limit in limits:
            if fold(limit.outcome) not in map(fold, signs):
                signs[limit.outcome] = limit.side
        stated = {name: getattr(self, name) for name in BY_OUTCOME}
        for option, values in stated.items():
            for name in values if isinstance(values, dict) else ():
                if name not in signs:
                    raise InputError(f"{option} names {name!r}, which is no outcome; {nearest(name, signs)}.")

        sds = self._sd_columns([name for name in signs if name not in self.known])

        def response(name: str) -> Response:
            objective = name in self._objectives
            own: dict[str, Any] = {
                option: values.get(name) if isinstance(values, dict) else values if objective else None
                for option, values in stated.items()
            }
            own["within"] = own["within"] or 0.0
            # Beside counts, an outcome is a count out of the same trials unless its spread is given.
            counted = self.trials is not None and name not in (*sds, *self.known) and own["sigma"] is None
            rate = self.rate is not None and (objective or counted)
            return Response(
                name,
                1 if rate and not objective else signs[name],  # counts stay counts under any limit
                objective,
                self.target.get(name),
                tuple(limit for limit in limits if fold(limit.outcome) == fold(name)),
                **own,
                rate=rate,
                known=name in self.known,
                sd=sds.get(name),
            )

        return tuple(map(response, signs))

    def _sd_columns(self, outcomes: list[str]) -> dict[str, str]:
        """One name is that of the first mean's column; beside `count`, the others' are like `latency sd`."""
        means = outcomes[self.rate is not None :]
        if not isinstance(self.sd, str):
            return {name: column for name, column in (self.sd or {}).items() if name in means}
        others = {} if self.rate else {name: f"{name} sd" for name in means}
        stated = self.sigma if isinstance(self.sigma, dict) else {}
        return {x: others[x] for x in others if x not in stated} | dict.fromkeys(means[:1], self.sd)

    @property
    def first(self) -> Response:
        """The first objective, by which variants are ranked."""
        return self.responses[0]

    @property
    def measured(self) -> tuple[Response, ...]:
        """The outcomes that a table of results gives."""
        return tuple(response for response in self.responses if not response.known)

    @property
    def sign(self) -> int:
        return self.first.sign

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(self.rate or ()), *(response.name for response in self.measured)]))

    @cached_property
    def value_columns(self) -> tuple[str, ...]:
        """The numbers that a run holds: its measured outcomes, and then what goes with them."""
        names = [one.name for one in self.measured] + [one.sd for one in self.measured]
        return tuple(dict.fromkeys(name for name in (*names, self.per, self.covariate) if name))

    @property
    def result_columns(self) -> tuple[str, ...]:
        """All that a table of results may have beside the run, the factors and the block."""
        return tuple(name for name in (self.unit, *self.value_columns, self.trials) if name)

    @property
    def trials(self) -> str | None:
        """The column that says how many outcomes each row sums up. Without one, a row is one outcome."""
        return self.rate[1] if self.rate and len(self.rate) > 1 else self.count

    @property
    def counted(self) -> bool:
        """Whether a result is known by its variant and its block."""
        return self.rate is not None or self.count is not None

    @property
    def traffic(self) -> bool:
        """Whether variants are given shares, and are compared within periods."""
        return self.plans_splits or self.control is not None

    @property
    def plans_splits(self) -> bool:
        """Whether units come as they will, so that a plan is a split and not a list of runs."""
        return self.counted or self.by_user

    @property
    def by_user(self) -> bool:
        """Whether an option says that each row is one user's."""
        return bool(self.unit or self.covariate or self.per)

    @property
    def has_split(self) -> bool:
        """Whether the numbers of results are checked against the shares that were meant."""
        return (self.traffic or self.split is not None) and not self.across

    @property
    def _objectives(self) -> tuple[str, ...]:
        named, rate = (*self.maximize, *self.minimize, *self.target), (self.rate or ())[:1]
        return named if named == rate and not self.target else (*rate, *named)

    @property
    def entry_columns(self) -> tuple[str, ...]:
        """The columns of a sheet that are blank until the user fills them in."""
        return tuple(name for name in (self.block, self.unit, *self.value_columns) if name)

    @property
    def gives_shares(self) -> bool:
        return self.traffic or self.goal == "earn"

    @property
    def evaluates(self) -> bool:
        """Each variant meets each example once at most, and the proof is about that set of examples."""
        return bool(self.across) and self.model == "independent"

    @property
    def needs_list(self) -> bool:
        """A proof, a split of the traffic and a table of lifts each go through every variant."""
        return self.model != "auto" or self.gives_shares or self.split is not None

    def block_column(self, factors: Sequence[str]) -> str:
        """With no block named, traffic is compared within periods and runs within plates, as exported."""
        return self.block or unused_name(PERIOD if self.traffic else PLATE, [*factors, *self.result_columns])

    def require_distinct_columns(self, factors: Sequence[str]) -> None:
        # Headers are matched whatever their letter case, so names must differ by more than that.
        taken = {RUN: "the run numbers"} | ({SHARE: "the traffic shares"} if self.gives_shares else {})
        roles = [(name, "a factor") for name in factors]
        outcomes = [one.name for one in self.measured]
        roles += [(name, "the outcome") for name in outcomes]
        roles += [(one.sd, f"the sd of {one.name}") for one in self.measured if one.sd]
        options = {"block": self.block, "count": self.trials, "unit": self.unit, "covariate": self.covariate}
        # What the objective is divided by may have a limit of its own.
        options["divisor"] = None if self.per in outcomes[1:] else self.per
        roles += [(name, f"the {role}") for role, name in options.items() if name]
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
        objectives = self._objectives
        if not objectives or (self.rate and len(objectives) > 1):
            raise InputError("Name the outcome with maximize, minimize or target, or else with rate alone.")
        if self.rate and self.minimize and self.control is None:
            raise InputError(
                "To minimize a rate, name a control, or else give the count of the other outcome."
            )
        if twice := [
            name for place, name in enumerate(objectives) if fold(name) in map(fold, objectives[:place])
        ]:
            raise InputError(f"{twice[0]!r} is named twice among maximize, minimize and target; keep one.")
        if len(objectives) > 1 and self.ideal is not None and not isinstance(self.ideal, dict):
            raise InputError(f"Say whose ideal it is, as in ideal={{{objectives[0]!r}: {self.ideal:g}}}.")
        if len(objectives) > MAX_OBJECTIVES or len(self.responses) > MAX_OUTCOMES:
            raise InputError(
                f"A study takes at most {MAX_OBJECTIVES} objectives, and {MAX_OUTCOMES} outcomes in all. "
                "Turn the lesser objectives into limits, with require."
            )
        if not self.measured:
            raise InputError(
                f"{self.first.name!r} is known from its table, so name an outcome to measure too."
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


def _rate_columns(rate: object) -> tuple[str, ...]:
    if not 1 <= len(columns := _texts(rate, "Each of rate's columns")) <= 2 or (
        isinstance(rate, str) and "/" in rate
    ):
        raise InputError(
            'rate must name a column of 0 and 1, or two count columns, such as ("orders", "visitors"); '
            f"not {rate!r}."
        )
    return columns


def _texts(given: object, name: str) -> tuple[str, ...]:
    if given is None:
        return ()
    return tuple(_text(one, name) for one in (given if isinstance(given, tuple | list) else [given]))


def _by_outcome(given: Any, name: str, check: Callable[[Any, str], T]) -> Any:
    if not isinstance(given, Mapping):
        return check(given, name)
    return {
        _text(key, f"An outcome in {name}"): check(value, f"{name} of {key}") for key, value in given.items()
    }
