"""Each outcome's results against what its model predicts for them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fewtrials.arrays import Floats, spaced
from fewtrials.models.gp.averaged import Averaged
from fewtrials.models.gp.process import ProcessPosterior
from fewtrials.report.axis import Axis
from fewtrials.report.curves import MOST_DOTS, Curves, Marker, curve
from fewtrials.report.phrases import Units, percent, variant
from fewtrials.report.standings import Standings
from fewtrials.space.factor import Level
from fewtrials.space.space import Space

# Fewer dots would show nothing.
LEAST_DOTS = 4


@dataclass(frozen=True, eq=False)
class _Dots:
    space: Space
    points: Floats
    predicted: Floats
    observed: Floats
    inside: float | None = None  # the share within their intervals, where each was left out


def model_checks(standings: Standings) -> list[Curves]:
    found = ((one, _left_out(one) or _fitted(one)) for one in standings.outcomes if len(one.results))
    leader = standings.describe(standings.front[0]) if len(standings.front) else {}
    return [_chart(outcome, dots, leader) for outcome, dots in found if len(dots.points) >= LEAST_DOTS]


def _left_out(outcome: Standings) -> _Dots | None:
    posterior, sign = outcome.assessment.posterior, outcome.response.sign
    posterior = posterior.pairs if isinstance(posterior, Averaged) else posterior
    if not isinstance(posterior, ProcessPosterior) or posterior.likelihood is None:
        return None
    cells = posterior.likelihood.cells
    observed = cells.by_arm(cells.tally.counts * cells.tally.means) / cells.by_arm(cells.tally.counts)
    inside = np.abs(posterior.surprises) <= -ndtri((1 - outcome.settings.confidence) / 2)
    predicted = posterior.link.inverse(posterior.left_out)
    return _Dots(outcome.whole_space, posterior.measured, sign * predicted, sign * observed, inside.mean())


def _fitted(outcome: Standings) -> _Dots:
    rows = np.isfinite(outcome.observed + outcome.estimates)
    return _Dots(outcome.space, outcome.points[rows], outcome.estimates[rows], outcome.observed[rows])


def _chart(outcome: Standings, dots: _Dots, leader_levels: dict[str, Level]) -> Curves:
    predicted, observed, value = dots.predicted, dots.observed, outcome.units.value
    rows = np.argsort(observed - predicted)[spaced(len(observed), MOST_DOTS)]  # keeps the worst misses
    axis = Axis.around([*predicted[rows], *observed[rows]], rate=outcome.response.rate)
    leader, markers = leader_levels.items(), []
    for row in rows.tolist():
        levels = dots.space.describe(dots.points[row])
        kind = "leader" if leader and leader <= levels.items() else "point"
        label = f"{variant(levels)}: observed {value(observed[row])}, predicted {value(predicted[row])}"
        markers.append(Marker.at(axis, axis, [predicted[row]], [observed[row]], kind, label))
    notes = [f"{len(rows):,} of {len(observed):,} are shown."] if len(rows) < len(observed) else []
    if dots.inside is not None:
        miss = float(np.sqrt(np.mean((observed - predicted) ** 2)))
        plain = float(observed.std()) * len(observed) / (len(observed) - 1)
        gap = Units(outcome.response.rate, miss).gap
        notes.append(
            f"Predictions miss by {gap(miss)} (root mean square), and a plain mean by {gap(plain)}. "
            f"The {percent(outcome.settings.confidence)} intervals hold {dots.inside:.0%} of the dots."
        )
    ends = np.array([axis.low, axis.high])
    return Curves(
        outcome.response.name if len(outcome.settings.responses) > 1 else "",
        "estimated" if dots.inside is None else "predicted from the others",
        axis.ticks(),
        axis.ticks(),
        [curve("", axis, axis, ends, ends)],
        up_label="observed",
        markers=sorted(markers, key=lambda marker: marker.kind == "leader"),
        note=" ".join(notes),
    )
