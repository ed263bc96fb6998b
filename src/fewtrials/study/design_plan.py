"""All that is asked of a one-off design but its size, and the search for the least size that will do."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.designs.centres import centres
from fewtrials.designs.choosing import MOST_EXCHANGED_RUNS, DesignRequest
from fewtrials.designs.exact import NoDesignError
from fewtrials.designs.groups import Groups
from fewtrials.designs.quality import DesignQuality
from fewtrials.designs.region import Region
from fewtrials.errors import InputError
from fewtrials.report.design_words import Appraisal, Sought, share
from fewtrials.report.phrases import listed

# The table has a row a run, and a spreadsheet holds about this many.
MAX_RUNS = 1_000_000
# Where the plots are not counted out, each has about this many runs, and two plots are spare for the tests.
PLOT_SIZE, SPARE_PLOTS = 4, 2
# A size that takes searches to find is settled to one part in this many.
SIZES_TOLD_APART = 100
# A ratio at which the runs' own noise no longer matters, as with endless runs in each plot.
ENDLESS = 1e6


@dataclass(frozen=True, eq=False)
class DesignPlan:
    region: Region
    criterion: str
    earlier: Floats
    earlier_groups: Groups
    blocks: int | None
    plots: int | None
    hard: Mask
    replicates: bool
    centres: int
    sought: Sought
    effort: float
    advance: Callable[[int, int], None]

    def judged(self) -> Appraisal:
        """The earlier runs, as a design of their own."""
        quality = DesignQuality(self.region, self.earlier, self.earlier_groups)
        nothing = np.zeros((0, self.region.rank))
        request = DesignRequest(self.region, self.earlier_groups, self.criterion, self.hard, nothing, True)
        efficiency = request.efficiency(self.earlier) if quality.root is not None else None
        return Appraisal(
            quality, self.criterion, efficiency, self.sought, len(self.earlier), hard=self._hard_names
        )

    def of_size(self, runs: int, rng: np.random.Generator) -> Appraisal:
        region, groups = self.region, self._groups(runs)
        middle = centres(region, self.centres, self.hard)
        fixed = np.vstack(
            [self.earlier_groups.whitened(region.terms.rows(self.earlier)), region.terms.rows(middle)]
        )
        request = DesignRequest(region, groups, self.criterion, self.hard, fixed, self.replicates)
        points, efficiency = request.choose(self.effort, rng, self.advance)
        order, groups = groups.with_centres(self.centres).shuffled(rng)
        points = np.vstack([self.earlier, np.vstack([points, middle])[order]])
        quality = DesignQuality(region, points, self.earlier_groups.followed_by(groups))
        return Appraisal(
            quality,
            self.criterion,
            efficiency,
            self.sought,
            len(self.earlier),
            self.centres,
            self._hard_names,
        )

    def smallest(self, rng: np.random.Generator) -> Appraisal:
        """Brackets the size with quick searches, and settles it with full ones, each from the same seed."""
        if len(self.earlier) and not (made := self.judged()).short and not made.lost:
            return replace(made, least=True)

        @cache
        def tried(runs: int, effort: float) -> Appraisal | None:
            try:
                return replace(self, effort=effort).of_size(runs, copy.deepcopy(rng))
            except NoDesignError:
                return None

        def enough(runs: int, effort: float) -> bool:
            return (found := tried(runs, effort)) is not None and not found.short

        by_list = self.region.listed and not self.earlier_groups.labels
        most = MAX_RUNS if by_list else MOST_EXCHANGED_RUNS
        most = min(most, len(self.region.points)) if self.region.listed and not self.replicates else most
        fewest = max(self.region.rank - len(self.earlier) - self.centres, self.plots or 1, self.blocks or 1)
        low, high = fewest - 1, min(fewest + 1, most)
        while not enough(high, 0):
            self._require_hope(tried(high, 0), high, most)
            low, high = high, min(max(2 * high, self._likely_size(tried(high, 0), high)), most)
        guessing = True
        # Where each try is a search, a large size is worth knowing only to a small share of itself.
        while high - low > (slack := 1 if by_list else max(high // SIZES_TOLD_APART, 1)):
            guess = self._likely_size(tried(high, 0), high) if guessing else 0
            middle = min(guess, high - slack) if guess > low else (low + high) // 2
            guessing = enough(middle, 0)
            low, high = (low, middle) if guessing else (middle, high)
        # The best design for the criterion need not have the most power, so a quick one may be the only one.
        found = tried(high, self.effort if enough(high, self.effort) else 0)
        # A longer search saves a run or two of a small design, and next to nothing of a large one.
        while slack == 1 and (
            smaller := next((n for n in (high - 1, high - 2) if n >= fewest and enough(n, self.effort)), 0)
        ):
            high, found = smaller, tried(smaller, self.effort)
        assert found is not None
        return replace(found, least=True)

    def _likely_size(self, found: Appraisal | None, runs: int) -> int:
        """Were errors to fall as the root of the runs. It is 0 for a design too small to go by."""
        if found is None or runs < SIZES_TOLD_APART:
            return 0
        ratio = max(term.least_change(self.sought.power) for term in found.main_effects) / self.sought.change
        if not math.isfinite(ratio):
            return 0
        others = len(self.earlier) + self.centres
        return math.ceil((runs + others) * ratio**2) - others

    def _require_hope(self, found: Appraisal | None, runs: int, most: int) -> None:
        sought, ratio = self.sought, self.earlier_groups.ratio
        aim = f"{share(sought.power)} power for a change of {sought.detect:g}"
        if (
            found is not None
            and self.plots is not None
            and ratio
            and runs >= PLOT_SIZE * self.plots + self.region.rank
        ):
            change = sought.change * math.sqrt(ENDLESS / ratio)
            if stuck := [
                t.name for t in found.powers_at(ENDLESS) if t.main and t.power(change) < sought.power
            ]:
                raise InputError(
                    f"In {self.plots} plots, no number of runs gives {listed(stuck)} {aim}. "
                    "Ask for more plots, or leave their number out."
                )
        # An error falls as the root of the runs at best, and a test needs a change of about two errors.
        hopeless = (
            found is not None
            and sought.power >= 0.5
            and 1.9 / (sought.change * math.sqrt(most + len(self.earlier)) / 2) > 1
        )
        if runs >= most or hopeless:
            raise InputError(
                f"No design of up to {most:,} runs was found with {aim} at a noise of {sought.sigma:g}. "
                "Check that detect and sigma are in the same units, or ask for less."
            )

    def _groups(self, runs: int) -> Groups:
        plots, needed = self.plots, self._plots_needed
        if plots is None and self.hard.any():
            plots = min(max(runs // PLOT_SIZE, needed + SPARE_PLOTS + (self.blocks or 1) - 1), runs)
        elif plots is None and self.earlier_groups.plots is not None:
            plots = runs  # with nothing held, each run is set afresh
        for kind, count in (("blocks", self.blocks), ("plots", plots)):
            if count is not None and count > runs:
                raise NoDesignError(
                    f"{runs:,} runs cannot fill {count:,} {kind}. Ask for more runs, or fewer {kind}."
                )
        if plots is not None and plots < (self.blocks or 0):
            raise InputError(
                f"A block holds whole plots, so {self.blocks} blocks need as many plots, not {plots}."
            )
        if self.plots is not None and self.plots < needed and not (len(self.earlier) or self.centres):
            raise InputError(
                f"The terms in {listed(self._hard_names)} change only between plots, "
                f"so at least {needed} plots are "
                f"needed, not {plots}; and {needed + SPARE_PLOTS} or more to test them."
            )
        return Groups.even(runs, self.blocks, plots, self.earlier_groups.ratio)

    @cached_property
    def _plots_needed(self) -> int:
        """The parameters that depend on the hard factors alone, and the constant."""
        terms = self.region.terms
        held = (
            width
            for product, width in zip(terms.products, terms.widths, strict=True)
            if product and all(self.hard[terms.coding.positions(variable)].all() for variable in product)
        )
        return min(1 + sum(held), self.region.rank)

    @property
    def _hard_names(self) -> tuple[str, ...]:
        return tuple(name for name, held in zip(self.region.space.names, self.hard, strict=True) if held)
