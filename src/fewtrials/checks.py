"""Users' arguments as clean values, or an error that names the argument. Inputs are never modified."""

import math
import sys
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints, Seed
from fewtrials.errors import InputError

# Past this, a float no longer tells one count from the next.
MAX_COUNT = 2**53


def as_floats(values: ArrayLike, name: str) -> Floats:
    """Real numbers in any shape, not yet checked to be finite. Float64 input is not copied."""
    if type(values) is not np.ndarray:
        refuse_masked(values, name)
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold only numbers, in rows of equal length ({error}).") from None
    raise InputError(f"{name} must hold real numbers, not complex ones.")


def refuse_masked(values: Any, name: str) -> None:
    """NumPy drops a mask when it converts, and what lay under it would count. Rows may have their own."""
    parts = values if isinstance(values, list | tuple) else [values]
    # numpy.ma is slow to import, and without it nothing can be masked.
    masked = sys.modules.get("numpy.ma")
    if not masked or not any(issubclass(kind, masked.MaskedArray) for kind in set(map(type, parts))):
        return
    if any(map(masked.is_masked, parts)):
        raise InputError(f"{name} has masked values; leave them out, or fill them in.")


def require_finite(array: Floats, name: str) -> None:
    if np.isfinite(array).all():
        return
    index = np.argwhere(~np.isfinite(array))[0]
    place = f"row {index[0]}, column {index[1]}" if array.ndim == 2 else f"position {index[0]}"
    raise InputError(f"{name} has {array[tuple(index)]} at {place}; every value must be a finite number.")


def as_matrix(values: ArrayLike, name: str, *, columns: int | None = None, finite: bool = True) -> Floats:
    """A non-empty 2-D array. With `finite=False` the caller finds NaNs in a pass that it makes anyway."""
    matrix = as_floats(values, name)
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(
            f"{name} must be a 2-D array with at least a row and a column, but its shape is {matrix.shape}."
        )
    if columns is not None and matrix.shape[1] != columns:
        raise InputError(f"{name} has {matrix.shape[1]} columns, but needs {columns}, one for each feature.")
    if finite:
        require_finite(matrix, name)
    return matrix


def as_vector(values: ArrayLike, name: str, *, length: int | None = None, finite: bool = True) -> Floats:
    vector = as_floats(values, name)
    if vector.ndim != 1:
        raise InputError(f"{name} must be a 1-D array, but its shape is {vector.shape}.")
    if length is not None and len(vector) != length:
        raise InputError(f"{name} has {len(vector)} values, but needs {length}.")
    if finite:
        require_finite(vector, name)
    return vector


def as_counts(values: ArrayLike, name: str, *, length: int | None = None) -> Ints:
    vector = as_vector(values, name, length=length)
    bad = (vector < 0) | (vector != np.floor(vector)) | (vector > MAX_COUNT)
    if bad.any():
        position = int(bad.argmax())
        raise InputError(
            f"{name} has {vector[position]:g} at position {position}; "
            "every value must be a whole number from 0 to 2^53."
        )
    return vector.astype(np.int64)


def as_indices(values: ArrayLike, name: str, size: int) -> Ints:
    indices = as_counts(values, name)
    if len(indices) and indices.max() >= size:
        raise InputError(f"{name} holds {indices.max()}, but the arms are numbered 0 to {size - 1}.")
    return indices


def as_number(value: Any, name: str, *, at_least: float = -math.inf, above: float = -math.inf) -> float:
    try:
        number = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if number < at_least:
        raise InputError(f"{name} must be at least {at_least:g}, not {number:g}.")
    if number <= above:
        raise InputError(f"{name} must be above {above:g}, not {number:g}.")
    return number


def as_whole(value: Any, name: str, *, at_least: int = 1, at_most: int = MAX_COUNT) -> int:
    """A whole number, which may be written as a float such as 1e9."""
    number = as_number(value, name, at_least=at_least)
    if not number.is_integer():
        raise InputError(f"{name} must be a whole number, not {number:g}.")
    if number > at_most:
        raise InputError(f"{name} is {number:,.0f}, past the limit of {at_most:,}.")
    return int(number)


def as_probability(value: Any, name: str) -> float:
    number = as_number(value, name)
    if not 0 < number < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {number:g}.")
    return number


def as_bounds(value: Any) -> tuple[float, float]:
    low, high = as_vector(value, "bounds", length=2)
    if low >= high:
        raise InputError(f"bounds must be (low, high) with low below high, not ({low:g}, {high:g}).")
    return float(low), float(high)


def as_option(value: Any, name: str, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}; not {value!r}.")
    return value


def as_generator(seed: Seed, name: str = "rng") -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a whole number from 0, a Generator or None, not {seed!r}."
        ) from None


def as_names(given: Any, name: str) -> list[str]:
    """From one column's name, several or None."""
    names = (
        [] if given is None else list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    )
    if not all(isinstance(one, str) for one in names):
        raise InputError(f"{name} must be a column's name or a list of them, not {given!r}.")
    return names
