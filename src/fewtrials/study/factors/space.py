"""A study's candidates: named factors, their levels as the user gave them, and a row of codes a candidate."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Ints

Level: TypeAlias = str | int | float | bool


@dataclass(frozen=True)
class Factor:
    name: str
    levels: tuple[Level, ...]

    @cached_property
    def numeric(self) -> bool:
        return not any(isinstance(level, str | bool) for level in self.levels)

    @cached_property
    def values(self) -> Floats:
        """The levels of a numeric factor, in natural units."""
        return np.array(self.levels, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Space:
    factors: tuple[Factor, ...]
    codes: Ints  # candidates x factors: each candidate's position among each factor's levels

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    def take(self, candidates: Ints) -> "Space":
        return Space(self.factors, self.codes[candidates])

    def describe(self, candidate: int) -> dict[str, Level]:
        return {
            factor.name: factor.levels[code]
            for factor, code in zip(self.factors, self.codes[candidate], strict=True)
        }

    def columns(self, candidates: Ints) -> dict[str, list[Level]]:
        return {
            factor.name: np.array(factor.levels, dtype=object)[codes].tolist()
            for factor, codes in zip(self.factors, self.codes[candidates].T, strict=True)
        }

    def find(self, codes: Ints) -> Ints:
        """The candidate that has each row of codes, or -1 where there is none."""
        keys, order = self._index
        wanted = _row_keys(codes)
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[places] == wanted, order[places], -1)

    def extended(self, more: "Space") -> "Space":
        """With further candidates, whose factors list these levels first and any new ones after them."""
        return Space(more.factors, np.concatenate([self.codes, more.codes]))

    def to_json(self) -> dict[str, Any]:
        sizes = [len(factor.levels) for factor in self.factors]
        whole_grid = len(self) == prod(sizes) and np.array_equal(self.codes, grid_codes(sizes))
        return {
            "factors": [[factor.name, list(factor.levels)] for factor in self.factors],
            "codes": None if whole_grid else self.codes.T.tolist(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Space":
        factors = tuple(Factor(name, tuple(levels)) for name, levels in data["factors"])
        if data["codes"] is None:
            return cls(factors, grid_codes([len(factor.levels) for factor in factors]))
        return cls(factors, np.array(data["codes"], np.int64).T)

    @cached_property
    def _index(self) -> tuple[np.ndarray, Ints]:
        keys = _row_keys(self.codes)
        order = np.argsort(keys, kind="stable")
        return keys[order], order


def grid_codes(sizes: list[int]) -> Ints:
    """Every combination of levels, with the last factor changing fastest."""
    codes = np.empty((len(sizes), prod(sizes)), np.int64)
    for position, size in enumerate(sizes):
        codes[position].reshape(prod(sizes[:position]), size, -1)[:] = np.arange(size)[:, None]
    return codes.T


def _row_keys(codes: Ints) -> np.ndarray:
    # Big-endian bytes sort as the rows do, so a grid arrives already sorted.
    packed = np.ascontiguousarray(codes, dtype=">u4")
    return packed.view(f"V{packed.shape[1] * 4}").ravel()
