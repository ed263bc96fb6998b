"""What there is to choose from, in each of the three ways of stating it.

An offer is an array: the policy's own `rows` for fixed arms, the caller's matrix for features that change, or
the one row [1, context] where each arm has its own parameter.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import as_floats, as_indices, as_whole
from fewtrials.errors import InputError
from fewtrials.online.inputs import State, as_available, as_context, as_rows

# A posterior holds (features + 1)^2 values for each parameter, and a refit about ten times as many.
MAX_OWN_ARMS, MAX_VALUES = 100_000, 4096**2


def with_ones(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), features])


class Arms:
    """Arms keep their numbers for good: a removed one is only never chosen again."""

    def __init__(self, arms: Any, n_arms: Any, n_features: int | None) -> None:
        self.own = n_arms is not None  # each arm has its own parameter
        self.count = as_whole(n_arms, "n_arms", at_most=MAX_OWN_ARMS) if self.own else 0
        self.rows: Floats | None = None
        self.removed: Mask | None = None
        self.n_features = n_features
        if isinstance(arms, int | np.integer):
            stated = as_whole(arms, "The number of features", at_least=0 if self.own else 1)
            if n_features not in (None, stated):
                raise InputError(f"The prior is for {n_features} features, not {stated}.")
            self.fix_width(stated)
        elif arms is not None and self.own:
            raise InputError(
                "Give either arms, which share one parameter, or n_arms, which each have their own."
            )
        elif arms is not None:
            self.add(arms)
        elif n_features is not None:
            self.fix_width(n_features)

    def fix_width(self, n_features: int) -> None:
        _require_room(self.count if self.own else 1, n_features)
        self.n_features = n_features
        self._row = np.ones(n_features + 1)
        self._tail = self._row[1:]

    def offer(self, features: ArrayLike | None, context: ArrayLike | None) -> Floats:
        if self.own:
            if context is None and features is None:
                if self.n_features:
                    raise InputError(
                        f"This policy needs a context of {self.n_features} features with each call."
                    )
                return np.ones(1)
            if context is not None and features is not None:
                raise InputError("Arms that each have their own parameter take a context and no features.")
            values = as_context(features if context is None else context, self.n_features)
            if self.n_features is None:
                return np.append(1.0, values)
            self._tail[:] = values
            return self._row
        if context is not None:
            self.require_own("a context")
        if features is not None:
            return as_rows(features, "features", self.n_features)
        if self.rows is None:
            raise InputError(
                "This policy has no arms of its own: pass features, a row for each arm, with each call."
            )
        return self.rows

    def require_own(self, what: str) -> None:
        if not self.own:
            raise InputError(
                f"Only a policy made with n_arms= takes {what}. Where arms share one parameter, "
                "work the context into their features."
            )

    def features_of(self, offer: Floats) -> Floats:
        """As a matrix, without the column of ones."""
        if offer.ndim == 1:
            return offer[None, 1:]
        return offer[:, 1:] if offer is self.rows else offer

    def row_of(self, offer: Floats, arm: int) -> Floats:
        if offer is self.rows:
            row: Floats = offer[arm]
            return row
        self._tail[:] = offer[arm]
        return self._row

    def size_of(self, offer: Floats) -> int:
        return self.count if self.own else len(offer)

    def closed(self, offer: Floats, available: Any) -> Mask | None:
        """The arms that may not be chosen, or None if all may."""
        closed = self.removed if self.own or offer is self.rows else None
        if available is not None:
            absent = ~as_available(available, self.size_of(offer))
            closed = absent if closed is None else absent | closed
        if closed is not None and closed.all():
            raise InputError("No arm is available; make one available, or add one.")
        return closed

    def past(self, arms: Any, features: Any, contexts: Any, count: int) -> tuple[Ints, Floats]:
        """The groups and features of `count` rewards that no choice asked for."""
        if contexts is not None:
            self.require_own("contexts")
        if (
            self.own
            and arms is not None
            and features is None
            and (contexts is not None or not self.n_features)
        ):
            groups = as_indices(arms, "arms", self.count)
            values = (
                np.zeros((count, 0)) if contexts is None else as_rows(contexts, "contexts", self.n_features)
            )
        elif not self.own and arms is None and features is not None:
            groups, values = np.zeros(count, dtype=np.int64), as_rows(features, "features", self.n_features)
        elif self.rows is not None and arms is not None and features is None:
            groups, values = (
                np.zeros(count, dtype=np.int64),
                self.rows[as_indices(arms, "arms", self.count), 1:],
            )
        else:
            needed = (
                "arms= and contexts=" if self.own else "arms= or features=" if self.count else "features="
            )
            raise InputError(f"Say what each reward was for, with {needed}.")
        if len(groups) != count or len(values) != count:
            raise InputError(f"There are {count} rewards, and each needs exactly one arm, row or context.")
        return groups, values

    def add(self, arms: Any) -> Ints:
        before = self.count
        if self.own:
            count = before + as_whole(arms, "The number of new arms", at_most=MAX_OWN_ARMS - before)
            _require_room(count, self.n_features or 0)
            self.count = count
        else:
            given = as_floats(arms, "arms")
            one_row = given.shape == (self.n_features,)
            features = as_rows(given[None] if one_row else given, "arms", self.n_features)
            self.fix_width(features.shape[1])
            rows = with_ones(features) if self.rows is None else np.vstack([self.rows, with_ones(features)])
            # A product with a vector, which each choice needs, is quicker by columns.
            self.rows, self.count = np.asfortranarray(rows), len(rows)
        if self.removed is not None:
            self.removed = np.pad(self.removed, (0, self.count - before))
        return np.arange(before, self.count)

    def remove(self, arms: Any) -> None:
        if not self.count:
            raise InputError(
                "This policy has no arms of its own; leave an arm out of the features that you pass."
            )
        gone = as_available(arms, self.count, "arms")
        if gone.any():
            self.removed = gone if self.removed is None else self.removed | gone

    def to_dict(self) -> State:
        """`arms` and `n_arms` are as the constructor takes them."""
        return {
            "arms": self.n_features if self.rows is None else self.rows[:, 1:].tolist(),
            "n_arms": self.count if self.own else None,
            "removed": [] if self.removed is None else np.flatnonzero(self.removed).tolist(),
        }


def _require_room(n_groups: int, n_features: int) -> None:
    if (values := n_groups * (n_features + 1) ** 2) > MAX_VALUES:
        raise InputError(
            f"With {n_features} features the posterior would hold {values:,} values, past the limit of "
            f"{MAX_VALUES:,}. Use fewer features, or fewer arms with a parameter of their own."
        )
