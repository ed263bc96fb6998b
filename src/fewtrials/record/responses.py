"""What a study asks of each of its outcomes, and what its user knows of it."""

from dataclasses import dataclass

from fewtrials.errors import InputError
from fewtrials.space.requirements import Limit

# Squares of outcomes, summed over many runs, must stay finite.
LARGEST = 1e100


@dataclass(frozen=True)
class Response:
    name: str
    sign: int  # outcomes times this are better when larger
    objective: bool  # or else it only has limits
    target: float | None
    limits: tuple[Limit, ...]
    within: float
    sigma: float | None
    bounds: tuple[float, float] | None
    ideal: float | None
    rate: bool
    known: bool  # exactly, from a table that describes a factor; it is never measured
    sd: str | None = None  # the column of its standard deviations, where rows are summaries

    def __post_init__(self) -> None:
        sizes: dict[str, tuple[float | None, ...] | list[float | None]] = {
            "within": [self.within],
            "sigma": [self.sigma],
            "ideal": [self.ideal],
            "target": [self.target],
        }
        for name, values in (*sizes.items(), ("bounds", self.bounds)):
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
        for name, value in (("ideal", self.ideal), ("target", self.target)):
            if bounds and value is not None and not bounds[0] <= value <= bounds[1]:
                raise InputError(
                    f"{name} is {value:g}, but outcomes lie between {bounds[0]:g} and {bounds[1]:g}."
                )
        if self.ideal is not None and (self.target is not None or not self.objective):
            raise InputError(f"ideal is for an outcome to maximize or minimize, and {self.name!r} is none.")
        low, high = self.allowed
        if low >= high or (bounds and (low > bounds[1] or high < bounds[0])):
            beside = f", which lies between {bounds[0]:g} and {bounds[1]:g}," if bounds and low < high else ""
            raise InputError(f"No {self.name}{beside} can meet {' and '.join(map(str, self.limits))}.")

    @property
    def allowed(self) -> tuple[float, float]:
        """The ends that the limits leave, those against a control aside."""
        lows, highs = (
            [x.constant for x in self.limits if x.side == side and not x.scale] for side in (1, -1)
        )
        return max(lows, default=float("-inf")), min(highs, default=float("inf"))
