"""What there is to choose from, in each of the ways of stating it.

An offer is an array: the policy's own `rows` for fixed arms, a matrix for features that change, or the one
row [1, context] where each arm has its own parameter. Fixed arms that share a parameter are crossed with a
context: their features are then all products of [1, context] and [1, the arm's features].
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import as_floats, as_indices, as_whole
from fewtrials.errors import InputError
from fewtrials.online.arm_names import ArmNames, flagged_names
from fewtrials.online.inputs import State, as_available, as_context, as_rows

# A posterior holds (features + 1)^2 values for each parameter, and a refit about ten times as many.
MAX_OWN_ARMS, MAX_VALUES = 100_000, 4096**2


def with_ones(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), features])


def crossed(contexts: Floats, rows: Floats) -> Floats:
    """The features of each of `rows` in its own context, or all in the one context."""
    products = with_ones(contexts)[:, :, None] * rows[:, None, :]
    return products.reshape(len(rows), -1)[:, 1:]


class ArmSet:
    """Arms keep their numbers for good: a removed one is only never chosen again."""

    def __init__(self, n_arms: Any, n_features: int | None) -> None:
        self.own = n_arms is not None  # each arm has its own parameter
        self.count = as_whole(n_arms, "n_arms", at_most=MAX_OWN_ARMS) if self.own else 0
        self.names: ArmNames | None = None
        self.rows: Floats | None = None
        self.removed: Mask | None = None
        self.n_features = n_features
        self.n_crossed = 0  # the context's features, where the arms share a parameter
        if n_features is not None:
            self.fix_width(n_features)

    def fix_width(self, n_features: int) -> None:
        self.require_room(n_features)
        self.n_features = n_features
        self._row = np.ones(n_features + 1)
        self._tail = self._row[1:]

    def require_room(self, n_features: int, more_arms: int = 0) -> None:
        if (values := (self.count + more_arms if self.own else 1) * (n_features + 1) ** 2) > MAX_VALUES:
            raise InputError(
                f"With {n_features} features the posterior would hold {values:,} values, past the limit of "
                f"{MAX_VALUES:,}. Use fewer features, or fewer arms with a parameter of their own."
            )

    @property
    def context_width(self) -> int | None:
        return self.n_features if self.own else self.n_crossed

    @property
    def feature_width(self) -> int | None:
        return 0 if self.own else self.n_features if self.rows is None else self.rows.shape[1] - 1

    def offer(self, features: ArrayLike | None, context: ArrayLike | None) -> Floats:
        if self.own:
            if context is None and features is None:
                if self.n_features:
                    raise self._needs_context()
                return np.ones(1)
            if context is not None and features is not None:
                raise InputError("Arms that each have their own parameter take a context and no features.")
            values = as_context(features if context is None else context, self.n_features)
            if self.n_features is None:
                return np.append(1.0, values)
            self._tail[:] = values
            return self._row
        if context is not None or self.n_crossed:
            return self._crossed_offer(features, context)
        if features is not None:
            return as_rows(features, "features", self.n_features)
        if self.rows is None:
            raise InputError(
                "This policy has no arms of its own: pass features, a row for each arm, with each call."
            )
        return self.rows

    def _crossed_offer(self, features: ArrayLike | None, context: ArrayLike | None) -> Floats:
        if context is None or (features is not None and self.n_crossed):
            raise self._needs_context()
        (values,) = self.as_contexts(as_floats(context, "context")[None], "a context")
        assert self.rows is not None
        return crossed(values[None], self.rows) if self.n_crossed else self.rows

    def _needs_context(self) -> InputError:
        return InputError(
            f"This policy needs a context of {self.context_width} features with each call, and no features."
        )

    def as_contexts(self, values: ArrayLike, what: str = "contexts") -> Floats:
        matrix = as_floats(values, "contexts")
        blank = matrix.ndim == 2 and len(matrix) and not matrix.shape[1] and not self.context_width
        if not self.own and not self.n_crossed and not (blank and self.count):
            raise self.takes_no(what)
        return matrix if blank else as_rows(matrix, "contexts", self.context_width)

    def takes_no(self, what: str) -> InputError:
        return InputError(
            f"Only a policy made with names or n_arms= takes {what} as an array, and fixed arms with "
            "features take one by name. Where features come with each call, work the context into them."
        )

    def features_of(self, offer: Floats) -> Floats:
        """As a matrix, without the column of ones."""
        if offer.ndim == 1:
            return offer[None, 1:]
        return offer[:, 1:] if offer is self.rows else offer

    def factored(self, offer: Floats) -> tuple[Floats | None, Floats]:
        """The [1, context] that it is crossed with, if any, and what is crossed."""
        if self.rows is None or not self.n_crossed:
            return None, offer
        return np.append(1.0, offer[0])[:: self.rows.shape[1]], self.rows

    def row_of(self, offer: Floats, arm: int) -> Floats:
        if offer is self.rows:
            row: Floats = offer[arm]
            return row
        self._tail[:] = offer[arm]
        return self._row

    def size_of(self, offer: Floats) -> int:
        return self.count if self.own else len(offer)

    def closed(self, available: Any, offered: int | None = None, contexts: int | None = None) -> Mask | None:
        """The arms that may not be chosen, or None if all may.

        `offered` counts features that stand in for the fixed arms. Each of `contexts` may have its own row.
        """
        closed, size = (self.removed, self.count) if offered is None else (None, offered)
        if available is not None:
            if hasattr(available, "columns") and self.names is not None:
                available = [dict(zip(available.columns, row, strict=True)) for row in available.to_numpy()]
            by_row = contexts and isinstance(available, list | np.ndarray) and len(available) == contexts
            if by_row and (isinstance(available[0], dict | set) or np.ndim(available[0]) == 1):
                absent = ~self._masks(available)
            else:
                absent = ~(self.mask(available) if offered is None else as_available(available, size))
            closed = absent if closed is None else absent | closed
        if closed is not None and closed.all(axis=-1).any():
            raise InputError("No arm is available; make one available, or add one.")
        return closed

    def _masks(self, available: Any) -> Mask:
        if type(available) is np.ndarray and available.dtype == bool and available.shape[1] == self.count:
            return available
        return np.array([self.mask(row) for row in available])

    def mask(self, arms: Any, name: str = "available") -> Mask:
        if self.names is None:
            return as_available(arms, self.count, name)
        if (flagged := flagged_names(arms)) is not None:
            arms = flagged
        given = [arms] if isinstance(arms, str) or not hasattr(arms, "__iter__") else list(arms)
        if given and all(isinstance(value, bool | np.bool_) for value in given):
            return as_available(given, self.count, name)
        return np.bincount(self.names.indices(given), minlength=self.count) > 0

    def indices(self, arms: Any) -> Ints:
        return as_indices(arms, "arms", self.count) if self.names is None else self.names.indices(arms)

    def labels(self, indices: Ints) -> Any:
        return indices if self.names is None else self.names.of(indices)

    def past(self, arms: Ints | None, features: Any, contexts: Any, count: int) -> tuple[Ints, Floats]:
        """The groups and features of `count` rewards that no choice asked for."""
        shared = np.zeros(count, dtype=np.int64)
        if contexts is not None:
            contexts = self.as_contexts(contexts)
        elif not self.context_width:
            contexts = np.zeros((count, 0))
        if arms is not None and features is None and contexts is not None and self.count:
            if self.rows is None:
                return arms, contexts
            return shared, crossed(contexts, self.rows[arms])
        if not self.own and not self.n_crossed and arms is None and features is not None:
            return shared, as_rows(features, "features", self.n_features)
        with_contexts = self.own or self.n_crossed
        needed = (
            "arms= and contexts=" if with_contexts else "arms= or features=" if self.count else "features="
        )
        raise InputError(f"Say what each reward was for, with {needed}.")

    def add_own(self, number: Any) -> None:
        more = as_whole(number, "The number of new arms")
        if self.count + more > MAX_OWN_ARMS:
            raise InputError(
                f"That would make {self.count + more:,} arms, past the limit of {MAX_OWN_ARMS:,}."
            )
        self.require_room(self.n_features or 0, more)
        self._count_up(self.count + more)

    def add_rows(self, arms: Any) -> None:
        given = as_floats(arms, "arms")
        one_row = given.shape == (self.feature_width,)
        features = as_rows(given[None] if one_row else given, "arms", self.feature_width)
        if self.n_features is None:
            self.fix_width(features.shape[1])
        rows = with_ones(features) if self.rows is None else np.vstack([self.rows, with_ones(features)])
        # A product with a vector, which each choice needs, is quicker by columns.
        self.rows = np.asfortranarray(rows)
        self._count_up(len(rows))

    def _count_up(self, count: int) -> None:
        if self.removed is not None:
            self.removed = np.pad(self.removed, (0, count - self.count))
        self.count = count

    def set_removed(self, removed: Mask) -> None:
        self.removed = removed if removed.any() else None

    def remove(self, arms: Any) -> None:
        if not self.count:
            raise InputError(
                "This policy has no arms of its own; leave an arm out of the features that you pass."
            )
        gone = self.mask(arms, "arms")
        self.set_removed(gone if self.removed is None else self.removed | gone)

    def to_dict(self) -> State:
        """`arms` and `n_arms` are as the constructor takes them."""
        return {
            "arms": self.n_features if self.rows is None else self.rows[:, 1:].tolist(),
            "n_arms": self.count if self.own else None,
            "names": None if self.names is None else list(self.names.names),
            "removed": [] if self.removed is None else np.flatnonzero(self.removed).tolist(),
        }
