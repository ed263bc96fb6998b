"""What many replays of a study came to."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.record.settings import Settings
from fewtrials.report.aims import aims
from fewtrials.report.phrases import counted, listed, variant
from fewtrials.simulation.truth import Truth
from fewtrials.space.factor import Level
from fewtrials.space.space import Space
from fewtrials.tables.cells import printable

# Rows of the loss curve that are printed; `curve` holds them all.
ROWS_SHOWN = 15


class Repeat(NamedTuple):
    losses: Floats  # a row for each loss of a `Point`, a column for each batch
    breaks: Floats  # likewise whether the study, and random search, named a variant that breaks a limit
    settled_after: int | None  # runs
    wrong: bool


@dataclass(frozen=True, repr=False)
class Mean:
    """Over the repeats. Either figure is None where there are too few."""

    mean: float | None
    error: float | None  # its standard error

    @classmethod
    def of(cls, values: Floats) -> "Mean":
        values = values[~np.isnan(values)]
        error = float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else None
        return cls(float(values.mean()) if len(values) else None, error)

    def __repr__(self) -> str:
        if self.mean is None:
            return "-"
        if not self.error:
            return f"{self.mean:.4g}"
        decimals = min(max(0, 1 - math.floor(math.log10(self.error))), 12)
        return f"{self.mean:.{decimals}f} +- {self.error:.{decimals}f}"


@dataclass(frozen=True)
class Point:
    """Losses after so many runs: how far a true value falls short of the table's best."""

    runs: int
    found: Mean  # of the best variant that was run
    leader: Mean  # of the variant that the study names
    random_found: Mean
    random_leader: Mean  # of the variant with the best observed mean


@dataclass(frozen=True, repr=False)
class Replay:
    model: str
    within: float
    factors: tuple[str, ...]
    candidates: int
    best: dict[str, Level]
    best_value: float
    repeats: int
    settled: int  # repeats that settled
    wrong: int  # those of them whose claim is false
    runs_to_settle: Mean  # among those that settled
    curve: tuple[Point, ...]  # a study that has settled makes no more runs, and keeps its losses

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        opening = (
            f"{counted(self.repeats, 'replay')} under model {self.model}, on "
            f"{counted(self.candidates, 'variant')} of {', '.join(self.factors)}."
        )
        lines = [opening, *self._truth(), self._verdicts(), "", f"{self._loss}, +- its standard error:"]
        return "\n".join(map(printable, [*lines, *self._table()]))

    def _truth(self) -> list[str]:
        return [f"The best is {variant(self.best)}, at {self.best_value:.6g}."]

    @property
    def _claim(self) -> str:
        return f"a variant within {self.within:g} of the best" if self.within else "the best"

    @property
    def _loss(self) -> str:
        return "Mean loss against the best"

    @property
    def _headings(self) -> dict[str, str]:
        return {
            "runs": "runs",
            "found": "best run",
            "leader": "leader",
            "random_found": "random: best run",
            "random_leader": "random: leader",
        }

    def _verdicts(self) -> str:
        if not self.settled:
            return f"None settled within {counted(self.curve[-1].runs, 'run')}."
        return (
            f"{self.settled:,} settled, after {self.runs_to_settle} runs on average; "
            f"{self.settled - self.wrong:,} of those named {self._claim}, and {self.wrong:,} did not."
        )

    def _table(self) -> list[str]:
        def cell(point: Point, name: str) -> str:
            value = getattr(point, name)
            return str(value) if not name.endswith("breaks") or value.mean is None else f"{value.mean:.0%}"

        shown = self.curve[:: -math.ceil(len(self.curve) / ROWS_SHOWN)][::-1]
        rows = [list(self._headings.values())]
        rows += [[cell(point, name) for name in self._headings] for point in shown]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["   ".join(map(str.rjust, row, widths)) for row in rows]


@dataclass(frozen=True)
class CampaignPoint(Point):
    """With several objectives, a loss is the percent of the table's hypervolume that is missed."""

    breaks: Mean  # the share of repeats whose leader, or some member of whose front, breaks a limit
    random_breaks: Mean


@dataclass(frozen=True, repr=False)
class CampaignReplay(Replay):
    """`best`, `best_value` and `within` are those of the first objective."""

    aims: str
    withins: dict[str, float]  # of each objective
    limits: tuple[str, ...]
    feasible: int  # variants that meet them
    front: tuple[dict[str, Level], ...]  # the table's best trade-offs: their factors and true outcomes
    left_out: int  # candidates with no value of some outcome

    def _truth(self) -> list[str]:
        lines = [f"The aim: {self.aims}."]
        if self.left_out:
            lines.append(
                f"Left out, for want of any value of some outcome: {counted(self.left_out, 'candidate')}."
            )
        if self.limits:
            lines.append(f"The limits are met by {counted(self.feasible, 'variant')}.")
        values = listed([f"{name} {x:.6g}" for name, x in self.front[0].items() if name not in self.factors])
        best = "The best"
        if self._trades_off:
            first = next(iter(self.withins))
            best = f"The front has {counted(len(self.front), 'trade-off')}; its best in {first}"
        return [*lines, f"{best} is {variant(self.best)}, with {values}."]

    @property
    def _trades_off(self) -> bool:
        return len(self.withins) > 1

    @property
    def _claim(self) -> str:
        if not self._trades_off:
            return super()._claim + (" that meets the limits" if self.limits else "")
        gaps = [f"{within:g} in {name}" for name, within in self.withins.items() if within]
        front = "a front" + (" within the limits" if self.limits else "")
        return f"{front} that no variant beats" + (f" by more than {listed(gaps, 'or')}" if gaps else "")

    @property
    def _loss(self) -> str:
        if self._trades_off:
            return "Mean percent of the table's hypervolume that is missed"
        return super()._loss + (
            " (to break a limit is to lose as much as the worst variant)" if self.limits else ""
        )

    @property
    def _headings(self) -> dict[str, str]:
        found, named = ("all runs", "front") if self._trades_off else ("best run", "leader")
        own = {"found": found, "leader": named} | ({"breaks": "breaks limit"} if self.limits else {})
        return {"runs": "runs"} | own | {f"random_{name}": f"random: {text}" for name, text in own.items()}


def summed_up(
    repeats: list[Repeat], variants: Space, truth: Truth, settings: Settings, batch: int, left_out: int
) -> Replay:
    settled, names = [one for one in repeats if one.settled_after], [one.name for one in settings.responses]
    shared: dict[str, Any] = {
        "model": settings.model,
        "within": settings.first.within,
        "factors": tuple(variants.names),
        "candidates": variants.size,
        "best": variants.describe(variants.points[truth.front[0]]),
        "best_value": float(truth.values[truth.front[0], 0]),
        "repeats": len(repeats),
        "settled": len(settled),
        "wrong": sum(one.wrong for one in settled),
        "runs_to_settle": Mean.of(np.array([one.settled_after for one in settled], float)),
    }
    scores = np.array([np.vstack([one.losses, one.breaks]) for one in repeats]).T
    steps = [(batch * step, list(map(Mean.of, rows))) for step, rows in enumerate(scores, 1)]
    if len(names) == 1 and not (settings.target or settings.require or settings.across):
        return Replay(**shared, curve=tuple(Point(runs, *means[:4]) for runs, means in steps))
    return CampaignReplay(
        **shared,
        curve=tuple(CampaignPoint(runs, *means) for runs, means in steps),
        aims=aims(settings),
        withins={one.name: one.within for one in settings.responses if one.objective},
        limits=settings.require,
        feasible=int(truth.feasible.sum()),
        front=tuple(
            variants.describe(variants.points[row])
            | dict(zip(names, truth.values[row].tolist(), strict=True))
            for row in truth.front
        ),
        left_out=left_out,
    )
