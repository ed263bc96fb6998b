"""The runs of a design over a region: from whichever of the searches and constructions does best."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.designs.aliasing import aliasing, with_potential_terms
from fewtrials.designs.exact import NoDesignError, as_legs, exact_design, too_few_runs
from fewtrials.designs.exchange.goal import ExchangeGoal
from fewtrials.designs.exchange.search import TIE, ExchangeSearch
from fewtrials.designs.groups import Groups
from fewtrials.designs.region import Region
from fewtrials.designs.screens import screens
from fewtrials.designs.whole_runs.pools import WHOLE_POOL
from fewtrials.errors import InputError

# The criteria that coordinate exchange serves. The others need a list.
EXCHANGED = ("D", "A", "I")
# Exchange holds a matrix of runs by runs, and each run's moves by the parameters.
MOST_EXCHANGED_RUNS, MOST_EXCHANGED_PARAMETERS = 2_000, 600
# Past this many runs, rounding the best weights is as good as any search, and ties do not matter.
MANY_RUNS = 256
MOST_TIES = 60


@dataclass(frozen=True, eq=False)
class DesignRequest:
    region: Region
    groups: Groups  # of the new runs
    criterion: str
    hard: Mask
    fixed: Floats  # rows that carry the information of the runs that are not chosen
    replicates: bool

    def choose(
        self, effort: float, rng: np.random.Generator, advance: Callable[[int, int], None]
    ) -> tuple[Floats, float | None]:
        """The points, and a certified lower bound on their efficiency if there is one."""
        region, runs, legs = self.region, self.groups.runs, as_legs(effort)
        by_list = region.listed and not self.groups.labels
        if by_list and (self.criterion not in EXCHANGED or runs > MANY_RUNS or not self._exchangeable):
            return self._from_list(effort, rng)
        self._require_enough()
        best, ideal, starts = _Best(self.goal), self._ideal, list(self._screens(rng))
        best.offer(starts)
        if best.loss > ideal + TIE:
            if by_list:
                # Swaps over a list do better on a table or a short grid, and exchange on a long grid.
                short = len(region.points) <= WHOLE_POOL and not region.space.has_ranges
                swapping = short or region.space.table is not None
                points, efficiency = self._from_list(effort if swapping else 0, rng)
                ideal, legs = self.goal.score(points) + math.log(efficiency), 0 if swapping else legs
                starts.append(points)
                best.offer([points])
            search = ExchangeSearch(region, self.goal, self.hard, rng)
            for leg, found in enumerate(islice(search.legs(starts), 1 + legs)):
                best.offer(found)
                advance(leg, legs)
                if best.loss <= ideal + TIE:
                    break
            self._seek_less_aliased(best, search, rng)
        if best.loss == math.inf:
            raise NoDesignError(self._why_none())
        return self._least_aliased(best.ties), _efficiency(best.loss, ideal)

    def efficiency(self, points: Floats) -> float | None:
        """Of a design that was chosen elsewhere."""
        if self.groups.labels or self.criterion not in EXCHANGED or not self._exchangeable:
            return None
        ideal = self._ideal
        if ideal == -math.inf and self.region.listed:
            rounded, efficiency = self._from_list(0, np.random.default_rng(0))
            ideal = self.goal.score(rounded) + math.log(efficiency)
        return _efficiency(self.goal.score(points), ideal)

    @cached_property
    def goal(self) -> ExchangeGoal:
        whitener = self._whitener
        factor = whitener.T if self.criterion == "A" else None
        if self.criterion == "I":
            factor = root_of(whitener.T @ self.region.moments @ whitener)
        fixed, plots = self.fixed @ whitener, self.groups.plots if self.hard.any() else None
        return ExchangeGoal(
            self.region.whitened,
            self.groups.precision(),
            fixed.T @ fixed,
            factor,
            plots,
            self.replicates,
            self.region.uses,
        )

    @property
    def _whitener(self) -> Floats:
        return np.eye(self.region.rank) if self.region.whitener is None else self.region.whitener

    @property
    def _exchangeable(self) -> bool:
        return self.groups.runs <= MOST_EXCHANGED_RUNS and self.region.rank <= MOST_EXCHANGED_PARAMETERS

    @cached_property
    def _ideal(self) -> float:
        """A bound on the log loss with no list: by Hadamard's inequality, an orthogonal design is best."""
        region = self.region
        if not region.balanced_is_best or self.groups.labels or len(self.fixed):
            return -math.inf
        if self.criterion == "I" and not np.allclose(
            region.moments, np.diag(np.diag(region.moments)), atol=1e-12
        ):
            return -math.inf
        return float(self.goal.log_loss(self.groups.runs * self._whitener.T @ self._whitener))

    def _from_list(self, effort: float, rng: np.random.Generator) -> tuple[Floats, float]:
        region = self.region
        continuous = self.criterion == "I" and region.space.has_ranges
        found = exact_design(
            region.rows,
            self.groups.runs,
            self.criterion,
            targets=root_of(region.moments).T if continuous else None,
            have=self.fixed,
            replicates=self.replicates,
            effort=effort,
            rng=rng,
        )
        return region.points.repeat(found.counts, axis=0), found.efficiency

    def _screens(self, rng: np.random.Generator) -> Iterator[Floats]:
        """Orthogonal designs of the nearest sizes, trimmed or padded, and blocked by spare columns."""
        region, runs = self.region, self.groups.runs
        ends = np.array([levels[[0, -1]] for levels in region.coarse_levels])
        two_level = all(len(levels) <= 2 for levels in region.coarse_levels)
        if not (region.balanced_is_best and two_level) or self.hard.any():
            return
        varying = np.flatnonzero(region.varying)
        spare = 0 if self.groups.blocks is None else int(self.groups.blocks.max()).bit_length()
        for size in sorted({runs // 4 * 4, -(-runs // 4) * 4} - {0}) if len(varying) else []:
            for signs in screens(size, len(varying) + spare, rng):
                signs = np.resize(rng.permutation(signs), (runs, signs.shape[1]))
                signs = signs[np.lexsort(signs.T)] if spare else signs
                points = np.tile(ends[:, 0], (runs, 1))
                points[:, varying] = np.where(
                    signs[:, : len(varying)] > 0, ends[varying, 1], ends[varying, 0]
                )
                yield points

    def _seek_less_aliased(self, best: "_Best", search: ExchangeSearch, rng: np.random.Generator) -> None:
        """Looks for a design that is as good, and clearer of the products that the model leaves out."""
        region = self.region
        if (
            not region.balanced_is_best
            or not region.rank < self.groups.runs + len(self.fixed) <= MANY_RUNS // 2
        ):
            return
        # Only a design that is orthogonal or nearly so has many equals.
        many_equals = len(best.ties) > 1 or all(len(product) < 2 for product in region.terms.products)
        if many_equals and (wider := with_potential_terms(region, self.goal)) is not None:
            legs = islice(ExchangeSearch(region, wider, self.hard, rng).legs(best.ties[:2]), 2)
            best.offer(next(search.legs([design for found in legs for design in found])))

    def _least_aliased(self, ties: list[Floats]) -> Floats:
        if len(ties) == 1 or self.groups.runs > MANY_RUNS or not self.region.terms.products:
            return ties[0]
        return min(
            ties,
            key=lambda points: (aliasing(self.region, self.goal, points), -len(np.unique(points, axis=0))),
        )

    def _require_enough(self) -> None:
        region, runs = self.region, self.groups.runs
        if not self._exchangeable:
            raise InputError(
                "With groups, or too many candidates to list, a design can have up to "
                f"{MOST_EXCHANGED_RUNS:,} runs and {MOST_EXCHANGED_PARAMETERS} parameters, "
                f"not {runs:,} and {region.rank:,}. Make it in parts, or use a smaller model."
            )
        needed = region.rank - (int(np.linalg.matrix_rank(self.fixed)) if len(self.fixed) else 0)
        if runs < needed:
            raise too_few_runs(region.rank, needed, runs)
        if not self.replicates and region.listed and runs > len(region.points):
            raise InputError(
                f"{runs:,} runs without replicates need as many candidates, "
                f"but there are {len(region.points):,}. "
                "Allow replicates, or ask for fewer runs."
            )

    def _why_none(self) -> str:
        within = " in these plots" if self.hard.any() else ""
        unique = "" if self.replicates else " without replicates"
        return (
            f"No design of {self.groups.runs:,} runs was found that estimates the model{within}{unique}. "
            f"Ask for more {'plots or ' if within else ''}runs, or use a smaller model."
        )


class _Best:
    """The designs that share the lowest loss so far."""

    def __init__(self, goal: ExchangeGoal) -> None:
        self.goal, self.loss = goal, math.inf
        self.ties: list[Floats] = []

    def offer(self, designs: Iterable[Floats]) -> None:
        for design in designs:
            loss = self.goal.score(design)
            if loss < self.loss - TIE:
                self.loss, self.ties = loss, []
            if loss < self.loss + TIE:
                self.ties = [*self.ties[-MOST_TIES:], design.copy()]


def _efficiency(loss: float, ideal: float) -> float | None:
    return min(math.exp(ideal - loss), 1.0) if math.isfinite(ideal) else None


def root_of(matrix: Floats) -> Floats:
    """C with C C' = a matrix that has no negative eigenvalue."""
    strengths, axes = np.linalg.eigh(matrix)
    kept = strengths > 1e-14 * strengths[-1]
    return np.asarray(axes[:, kept] * np.sqrt(strengths[kept]))
