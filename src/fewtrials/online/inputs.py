"""Checks on what arrives with each call, at a cost that a ten-microsecond decision can bear."""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import ddot

from fewtrials.arrays import Floats, Mask
from fewtrials.checks import as_floats, as_indices, as_matrix, as_number, as_vector, as_whole, require_finite
from fewtrials.errors import InputError
from fewtrials.online.choice import Choice, Choices

# Products of four such values, which the variance of a prediction can hold, still fit in a float.
LARGEST = 1e60
# BLAS works on vectors up to this length with one thread.
SHORT = 10_000

State: TypeAlias = dict[str, Any]  # saved, as nested lists


def _require_moderate(array: Floats, name: str) -> None:
    flat = array.ravel("K")
    if 0 < len(flat) <= SHORT and ddot(flat, flat) < LARGEST * LARGEST:  # the cheapest test for a NaN
        return
    if not -LARGEST <= flat.min(initial=0.0) <= flat.max(initial=0.0) <= LARGEST:
        require_finite(array, name)
        raise InputError(f"{name} holds a value past the limit of {LARGEST:g}; use larger units.")


def as_rows(values: ArrayLike, name: str, columns: int | None) -> Floats:
    rows = as_matrix(values, name, columns=columns, finite=False)
    _require_moderate(rows, name)
    return rows


def as_context(values: Any, length: int | None) -> Floats:
    clean = type(values) is np.ndarray and values.shape == (length,) and values.dtype.char == "d"
    if clean and 0 < len(values) <= SHORT and ddot(values, values) < LARGEST * LARGEST:
        return values  # type: ignore[no-any-return]
    context = as_vector(values, "context", length=length, finite=False)
    _require_moderate(context, "context")
    return context


def as_reward(value: Any, logistic: bool) -> float:
    reward = float(value) if isinstance(value, float) else as_number(value, "reward")
    if not (0 <= reward <= 1 if logistic else -LARGEST <= reward <= LARGEST):
        as_number(reward, "reward")
        as_rewards([reward], 1, logistic)
    return reward


def as_rewards(values: ArrayLike, length: int | None, logistic: bool) -> Floats:
    rewards = as_vector(values, "rewards", length=length, finite=False)
    _require_moderate(rewards, "rewards")
    outside = rewards[(rewards < 0) | (rewards > 1)]
    if logistic and len(outside):
        raise InputError(
            f"A logistic model takes rewards from 0 to 1, not {outside[0]:g}; for others use model='linear'."
        )
    return rewards


def as_available(values: Any, size: int, name: str = "available") -> Mask:
    """From one index or several, or from one True or False for each arm."""
    if type(values) is np.ndarray and values.dtype == bool and values.shape == (size,):
        return values.copy()
    if isinstance(values, Set | Iterator):
        values = list(values)
    elif isinstance(values, int | np.integer):
        values = [values]
    numbers = as_floats(values, name)
    if np.asarray(values).dtype == bool:
        return as_vector(numbers, name, length=size, finite=False) > 0
    indices = as_indices(numbers, name, size)
    mask = np.zeros(size, dtype=bool)
    mask[indices] = True
    if len(indices) == size > 2 and not mask[2:].any():
        raise InputError(f"{name} has a 0 or 1 for each arm; give True and False, or the arms' indices.")
    return mask


def as_choice(value: Any) -> Choice:
    try:
        number, arm = _id_and_arm(value)
    except (TypeError, LookupError):
        raise InputError(
            f"update takes the Choice that choose returned, not {value!r}. "
            "For many choices use update_many, and for a reward with no choice, inform."
        ) from None
    return Choice(as_whole(number, "choice.id", at_least=0), arm)


def _id_and_arm(choice: Any) -> tuple[Any, Any]:
    return (choice["id"], choice["arm"]) if isinstance(choice, Mapping) else (choice[0], choice[1])


def as_choices(values: Choices | Iterable[Any]) -> Choices:
    if isinstance(values, Choices):
        return values
    try:
        pairs = [_id_and_arm(choice) for choice in values]
    except (TypeError, LookupError):
        raise InputError("choices must be what choose_many returned, or a list of what choose did.") from None
    return Choices([pair[0] for pair in pairs], [pair[1] for pair in pairs])


def read_floats(state: State, key: str, *shape: int) -> Floats:
    values = np.array(as_floats(state[key], key)).reshape(shape)
    require_finite(values.ravel(), key)
    return values
