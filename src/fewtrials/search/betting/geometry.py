"""How the arms measure the items: fits, and the pulls that bring gaps to a given precision."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.designs.minimax import minimax_weights
from fewtrials.linalg import Span, blocks, largest, spanning, squared_norms
from fewtrials.models.comparisons import Comparison, LinearComparison, separate_comparison
from fewtrials.models.observations import Cells

# A round's design is solved this well or for this many steps: the gaps that it aims at are rougher still.
DESIGN_EFFICIENCY = 0.95
DESIGN_STEPS = 30
# Only this many of the hardest gaps for each dimension shape a design. More cost time and change little.
GAPS_PER_DIMENSION = 20
# The share of every round that measures all differences, in case the rivals were misjudged.
EXPLORE_SHARE = 0.01


class Geometry(ABC):
    n_arms: int
    rank: int

    @abstractmethod
    def compare(self, cells: Cells, precision: Floats | None = None) -> Comparison: ...

    @abstractmethod
    def explore(self, active: Ints) -> Floats:
        """Weights that measure every difference about equally well."""

    @abstractmethod
    def design(
        self, champion: int, rivals: Ints, demands: Floats, variances: Floats, blocked: bool
    ) -> tuple[Floats, float]:
        """Weights and the fewest pulls that bring each rival's gap to a variance of 1 / its demand."""

    def hedged(self, weights: Floats) -> Floats:
        """A design's weights as they are run, such that they measure every difference."""
        return weights

    @abstractmethod
    def cover(self, active: Ints, weights: Floats) -> Ints:
        """A few arms, heavy ones where possible, that together measure every difference."""


class SeparateGeometry(Geometry):
    """Arms that are the items and say nothing of each other: the plain multi-armed bandit."""

    def __init__(self, n_arms: int) -> None:
        self.n_arms = self.rank = n_arms

    def compare(self, cells: Cells, precision: Floats | None = None) -> Comparison:
        precision = np.ones(self.n_arms) if precision is None else precision
        return separate_comparison(self.n_arms, cells, precision)

    def explore(self, active: Ints) -> Floats:
        return np.bincount(active, minlength=self.n_arms) / len(active)

    def design(
        self, champion: int, rivals: Ints, demands: Floats, variances: Floats, blocked: bool
    ) -> tuple[Floats, float]:
        # The champion's mean takes some of the variance allowed to every gap; try a range of shares.
        allowed = demands.max() / demands
        taken = np.geomspace(0.5 / np.sqrt(len(rivals)) / 8, 0.9, 64)[:, None]
        options = np.column_stack([variances[champion] / taken, variances[rivals] / (allowed - taken)])
        pulls = np.zeros(self.n_arms)
        pulls[np.append(champion, rivals)] = options[options.sum(axis=1).argmin()]
        return pulls / pulls.sum(), float(pulls.sum() * demands.max())

    def cover(self, active: Ints, weights: Floats) -> Ints:
        return active


class LinearGeometry(Geometry):
    def __init__(self, arms: Floats, items: Floats, span: Span) -> None:
        self.n_arms, self.rank = len(arms), span.rank
        self._arms = arms / span.scale
        self._items = self._arms if items is arms else items / span.scale
        # Designs are solved in the coordinates of a well-spread basis of arms.
        whitened = arms @ span.whitener
        change = np.linalg.inv(whitened[spanning(whitened)]) if span.rank else np.zeros((0, 0))
        self._rows, self._targets = whitened @ change, (items - items[0]) @ span.whitener @ change

    def compare(self, cells: Cells, precision: Floats | None = None) -> Comparison:
        precision = np.ones(self.n_arms) if precision is None else precision
        return LinearComparison(self._arms, self._items, cells, precision)

    def explore(self, active: Ints) -> Floats:
        return self._explore

    def design(
        self, champion: int, rivals: Ints, demands: Floats, variances: Floats, blocked: bool
    ) -> tuple[Floats, float]:
        def gaps_of(some: Ints | slice) -> Floats:
            gaps: Floats = self._targets[champion] - self._targets[rivals[some]]
            return gaps * np.sqrt(demands[some])[:, None]

        lengths = np.concatenate([squared_norms(gaps_of(some)) for some in blocks(len(rivals), self.rank)])
        gaps = gaps_of(largest(lengths, GAPS_PER_DIMENSION * self.rank))
        rows, size = self._rows, np.abs(gaps).max()
        if blocked and not self._spans_constant:  # a block's level costs one more parameter
            rows, gaps = np.column_stack([rows, np.ones(len(rows))]), np.pad(gaps, ((0, 0), (0, 1)))
        solved = minimax_weights(
            rows / np.sqrt(variances)[:, None],
            gaps / size,
            efficiency=DESIGN_EFFICIENCY,
            max_steps=DESIGN_STEPS,
        )
        return solved.weights, solved.value * size**2

    def hedged(self, weights: Floats) -> Floats:
        return (1 - EXPLORE_SHARE) * weights + EXPLORE_SHARE * self._explore

    def cover(self, active: Ints, weights: Floats) -> Ints:
        return spanning(self._rows * np.sqrt(weights + 1e-6 / self.n_arms)[:, None])

    @cached_property
    def _explore(self) -> Floats:
        spread = self._targets - self._targets.mean(axis=0)
        if not spread.any():
            return np.full(self.n_arms, 1 / self.n_arms)
        return minimax_weights(
            self._rows, spread, efficiency=DESIGN_EFFICIENCY, max_steps=DESIGN_STEPS
        ).weights

    @cached_property
    def _spans_constant(self) -> bool:
        # If any combination of the columns is constant, it is 1 on the basis arms: their sum.
        return bool(np.allclose(self._rows.sum(axis=1), 1))


def geometry_of(arms: Floats, items: Floats | None = None) -> Geometry:
    same = items is None or np.array_equal(arms, items)
    used = arms != 0
    if same and (used.sum(axis=1) == 1).all() and used.sum(axis=0).max() == 1:
        return SeparateGeometry(len(arms))  # spares a large identity its decomposition
    span = Span.of(arms)
    if same and span.rank == len(arms):
        return SeparateGeometry(len(arms))
    return LinearGeometry(arms, arms if same or items is None else items, span)
