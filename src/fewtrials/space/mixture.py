"""Factors that are the shares of one whole."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import as_number
from fewtrials.errors import InputError
from fewtrials.space.expressions import factors_in, parse_condition
from fewtrials.space.factor import Factor
from fewtrials.space.range import exact
from fewtrials.space.syntax import nearest

# Sums that agree to this share of the total differ only by the rounding of floats.
ROUNDING = 1e-14
# Exchanges between two components, for each component, that make a draw as good as uniform.
STIRS = 6


@dataclass(frozen=True, eq=False)
class Mixture:
    components: tuple[Factor, ...]
    positions: Ints  # among all the factors
    total: float

    @classmethod
    def of(cls, factors: Sequence[Factor], given: Any) -> "Mixture":
        """From the user's (names, total)."""
        match given:
            case (names, total) if np.iterable(names) and not isinstance(names, str):
                names, total = list(names), as_number(total, "A mixture's total", above=0)
            case _:
                raise InputError(f"mixture must be names and a total, as (['a', 'b'], 100); not {given!r}.")
        known = [factor.name for factor in factors]
        for name in names:
            if name not in known:
                raise InputError(f"The mixture's {name!r} is not a factor; {nearest(str(name), known)}.")
            if not (factor := factors[known.index(name)]).numeric or factor.values.min() < 0:
                raise InputError(f"The mixture's {name!r} must be an amount: numbers from 0 up.")
            if factor.range is not None and factor.range.log:
                raise InputError(f"The mixture's {name!r} cannot have a log range, as amounts are added.")
        if len(set(names)) < max(len(names), 2):
            raise InputError("A mixture needs at least two factors, each named once.")
        positions = sorted(map(known.index, names))
        mixture = cls(tuple(factors[place] for place in positions), np.array(positions), total)
        least, most = (sum(map(exact, ends.tolist())) for ends in (mixture.lows, mixture.highs))
        if not least <= exact(total) <= most:
            raise InputError(
                f"{' + '.join(names)} cannot make {total:.15g}: they sum to at least {float(least):.15g} and "
                f"at most {float(most):.15g}. Change their ranges, or the total."
            )
        return mixture

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.components]

    @cached_property
    def lows(self) -> Floats:
        return np.array([factor.values.min() for factor in self.components])

    @cached_property
    def highs(self) -> Floats:
        return np.array([factor.values.max() for factor in self.components])

    @cached_property
    def reach(self) -> tuple[Floats, Floats]:
        """The least and most of each component that the others leave room for."""
        return (
            self.rounded(np.maximum(self.lows, self.total - self.highs.sum() + self.highs)),
            self.rounded(np.minimum(self.highs, self.total - self.lows.sum() + self.lows)),
        )

    def rounded(self, amounts: Floats) -> Floats:
        """Sums and differences of settings, as decimals give them."""
        return np.round(amounts, self._decimals) + 0.0

    def holds(self, points: Floats) -> Mask:
        holds: Mask = np.abs(points[:, self.positions].sum(axis=1) - self.total) <= ROUNDING * self.total
        return holds

    def filler(self, free: Mask) -> int | None:
        """The position of the free component that can best take up what the others leave."""
        ranks = [
            (factor.continuous, np.ptp(factor.values), int(place))
            for factor, place in zip(self.components, self.positions, strict=True)
            if free[place]
        ]
        return max(ranks)[2] if ranks else None

    def close(self, points: Floats, filler: int, held: Floats | None = None) -> None:
        """Gives one component the remainder, whether or not that lies in its range.

        A share that is `held` may have more decimals than any that is planned.
        """
        fixed = [] if held is None else np.nan_to_num(held[self.positions]).tolist()
        remainder = points[:, filler] + self.total - points[:, self.positions].sum(1)
        points[:, filler] = np.round(remainder, max([self._decimals, *map(_decimals_of, fixed)])) + 0.0

    def made_up(self, points: Floats) -> Floats:
        """Weighed shares, scaled to the total. The one with the most room takes up what rounding leaves."""
        points, shares = points.copy(), points[:, self.positions]
        scaled = shares * self.total / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
        shares = np.column_stack(
            [f.nearest(column) for f, column in zip(self.components, scaled.T, strict=True)]
        )
        left = self.total - shares.sum(axis=1, keepdims=True)
        room = np.where(left > 0, self.highs - shares, shares - self.lows) * [
            f.continuous for f in self.components
        ]
        shares[np.arange(len(shares)), room.argmax(axis=1)] += left[:, 0]
        points[:, self.positions] = self.rounded(shares)
        return points

    def stir(self, points: Floats, free: Mask, rng: np.random.Generator) -> None:
        """Shares what the other components leave among the free ones, evenly over all the ways, unrounded."""
        moving = free[self.positions]
        places, lows, widths = self.positions[moving], self.lows[moving], (self.highs - self.lows)[moving]
        left = self.total - lows.sum() - points[:, self.positions[~moving]].sum(axis=1)
        above = np.outer(widths, np.clip(left / (widths.sum() or 1), 0, 1))
        for _ in range(STIRS * len(places) if len(places) > 1 else 0):
            first, second = rng.choice(len(places), 2, replace=False)
            both = above[first] + above[second]
            least, most = np.maximum(both - widths[second], 0), np.minimum(both, widths[first])
            above[first] = least + (most - least) * rng.random(len(both))
            above[second] = both - above[first]
        points[:, places] = lows + above.T

    @cached_property
    def _decimals(self) -> int:
        numbers = {self.total, *(x for factor in self.components for x in factor.values.tolist())}
        return max(map(_decimals_of, numbers))


def _decimals_of(number: float) -> int:
    return -int(Decimal(str(number)).as_tuple().exponent)


def mixture_in(factors: Sequence[Factor], condition: str) -> Mixture | None:
    """The mixture that is left by forbidding `a + b + c != 100`, if that is what the condition says."""
    source, node = parse_condition(condition, tuple(factor.name for factor in factors))
    match node:
        case ast.Compare(
            left=ast.BinOp() as summed, ops=[ast.NotEq()], comparators=[ast.Constant(value=total)]
        ):
            parts = list(ast.walk(summed))
            components = [factors[place] for place in factors_in(source, summed)]
            plain = all(isinstance(part, ast.BinOp | ast.Add | ast.Name | ast.Load) for part in parts)
            once = len(components) == sum(isinstance(part, ast.Name) for part in parts)
            amounts = all(
                f.numeric and f.values.min() >= 0 and not (f.range and f.range.log) for f in components
            )
            if plain and once and amounts and any(factor.range for factor in components):
                return Mixture.of(factors, ([factor.name for factor in components], total))
    return None
