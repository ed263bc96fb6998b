"""The few arms that a solver works on at a time, and what it proposes for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.linalg import lapack

from fewtrials.arrays import Floats, Ints
from fewtrials.designs.criteria import Dual, Form
from fewtrials.linalg import inverse_root, triangle_of

F = TypeVar("F", bound=Form, covariant=True)


@dataclass(frozen=True, eq=False)
class ArmPool(Generic[F]):
    """Each arm x has the information fixed'fixed + x x', so a design's is linear in its weights."""

    rows: Floats
    fixed: Floats
    form: F

    @property
    def rank(self) -> int:
        return int(self.rows.shape[1])

    def subset(self, index: Ints) -> "ArmPool[F]":
        return ArmPool(self.rows.take(index, axis=0), self.fixed, self.form)

    def information(self, weights: Floats) -> Floats:
        information: Floats = (self.rows.T * weights) @ self.rows
        if len(self.fixed):
            information += weights.sum() * (self.fixed.T @ self.fixed)
        return information

    def root(self, weights: Floats) -> Floats | None:
        """U with U U' = information^-1, or None if that is singular."""
        return inverse_root(self.information(weights))

    def careful_root(self, weights: Floats) -> Floats:
        """The same, for weights on arms that span but of which some are minute."""
        rows = np.concatenate([self.rows * np.sqrt(weights)[:, None], self.fixed * math.sqrt(weights.sum())])
        root: Floats = lapack.dtrtri(triangle_of(rows))[0]
        return root

    def scores(self, root: Floats) -> Floats:
        """tr(root' A_i root) for each arm's information A_i."""
        product = root.T @ self.rows.T
        scores: Floats = np.einsum("ij,ij->j", product, product)
        if len(self.fixed):
            scores += np.square(self.fixed @ root).sum()
        return scores

    def curvature(self, left: Floats, right: Floats) -> Floats:
        """tr(A_i P A_j Q), where P = left left' and Q = right right'."""
        first, second = self.rows @ left, self.rows @ right
        # The copies turn a symmetric product, which NumPy would then mirror, into a faster plain one.
        curvature: Floats = first @ first.T.copy()
        curvature *= curvature if right is left else second @ second.T.copy()
        if len(self.fixed):
            between = (self.fixed @ left).T @ (self.fixed @ right)
            mixed = np.einsum("ij,ij->i", first @ between, second) + np.vdot(between, between) / 2
            curvature += mixed[:, None] + mixed
        return curvature


@dataclass(frozen=True, eq=False)
class Iterate:
    """Weights on a pool. The dual's level equals `loss`, so the highest score is 1 + the relative gap."""

    weights: Floats
    loss: float  # for the largest variance, over the dual's directions only
    dual: Dual


@dataclass(frozen=True)
class Method:
    """A solver, and how the search feeds it."""

    improve: Callable[[ArmPool[Any], Iterate, float], Iterate]  # the float is the gap to stop at
    intake: Callable[[int, int], int]  # (rank, arms kept) -> the most arms, and directions, to add in a round
    sparse: bool  # an arm that is not wanted gets a weight of exactly zero
    resumes: bool  # it goes on from the last weights, where others start afresh


def with_floor(weights: Floats, share: float) -> Floats:
    """A start with no zeros: about this share of the weight is spread evenly."""
    mixed = weights + share / len(weights)
    return mixed / float(mixed.sum())
