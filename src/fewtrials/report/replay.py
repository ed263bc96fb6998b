"""What many replays of a study came to."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.report.phrases import counted, variant
from fewtrials.space.factor import Level
from fewtrials.space.space import Space
from fewtrials.tables.cells import printable

# Rows of the loss curve that are printed; `curve` holds them all.
ROWS_SHOWN = 15


class Repeat(NamedTuple):
    losses: Floats  # a row for each loss of a `Point`, a column for each batch
    settled_after: int | None  # runs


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
    wrong: int  # those of them whose leader is more than `within` from the best
    runs_to_settle: Mean  # among those that settled
    curve: tuple[Point, ...]  # a study that has settled makes no more runs, and keeps its losses

    @classmethod
    def of(
        cls,
        repeats: list[Repeat],
        space: Space,
        best: int,
        value: float,
        model: str,
        within: float,
        batch: int,
    ) -> "Replay":
        losses = np.array([repeat.losses for repeat in repeats])
        settled = [repeat for repeat in repeats if repeat.settled_after]
        tolerance = within + 1e-12 * abs(value)  # a loss of exactly `within` is right, however it rounds
        return cls(
            model=model,
            within=within,
            factors=tuple(space.names),
            candidates=space.size,
            best=space.describe(space.points[best]),
            best_value=value,
            repeats=len(repeats),
            settled=len(settled),
            wrong=sum(bool(repeat.losses[1, -1] > tolerance) for repeat in settled),
            runs_to_settle=Mean.of(np.array([repeat.settled_after for repeat in settled], float)),
            curve=tuple(Point(batch * step, *map(Mean.of, rows)) for step, rows in enumerate(losses.T, 1)),
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return "\n".join(
            printable(line)
            for line in [
                f"{counted(self.repeats, 'replay')} under model {self.model}, on "
                f"{counted(self.candidates, 'variant')} of {', '.join(self.factors)}.",
                f"The best is {variant(self.best)}, at {self.best_value:.6g}.",
                self._verdicts(),
                "",
                "Mean loss against the best, +- its standard error:",
                *self._table(),
            ]
        )

    def _verdicts(self) -> str:
        if not self.settled:
            return f"None settled within {counted(self.curve[-1].runs, 'run')}."
        claim = f"a variant within {self.within:g} of the best" if self.within else "the best"
        return (
            f"{self.settled:,} settled, after {self.runs_to_settle} runs on average; "
            f"{self.settled - self.wrong:,} of those named {claim}, and {self.wrong:,} did not."
        )

    def _table(self) -> list[str]:
        shown = self.curve[:: -math.ceil(len(self.curve) / ROWS_SHOWN)][::-1]
        rows = [["runs", "best run", "leader", "random: best run", "random: leader"]]
        rows += [[str(value) for value in vars(point).values()] for point in shown]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["   ".join(map(str.rjust, row, widths)) for row in rows]
