"""Rows of two tables, paired by equal keys. Pairs are two rows of positions, one in each table."""

from collections.abc import Iterable

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.models.observations import numbered


def paired(new: Ints, old: Ints) -> Ints:
    """As many pairs of equal keys as there can be, the first with the first, as two rows of positions."""
    new, old = joint_codes([new], [old])
    counts, turn = np.bincount(old, minlength=new.max(initial=0) + 1), turns(new)
    rows = np.flatnonzero(turn < counts[new])
    return np.array([rows, stable_order(old)[(np.cumsum(counts) - counts)[new[rows]] + turn[rows]]])


def paired_in_turn(keys: Iterable[tuple[Ints, Ints]]) -> Ints:
    """Pairs by the first keys, then among those left over by the next, and so on."""
    pairs = np.zeros((2, 0), np.int64)
    for new, old in keys:
        ours, theirs = np.delete(np.arange(len(new)), pairs[0]), np.delete(np.arange(len(old)), pairs[1])
        more = paired(new[ours], old[theirs])
        pairs = np.hstack([pairs, [ours[more[0]], theirs[more[1]]]])
        if pairs.shape[1] == min(len(new), len(old)):
            break
    return pairs


def turns(keys: Ints) -> Ints:
    """How many equal keys come before each. Keys are 0 or more."""
    order, places = stable_order(keys), np.arange(len(keys))
    firsts = np.where(np.diff(keys[order], prepend=-1) > 0, places, 0)
    ranks = np.empty(len(keys), np.int64)
    ranks[order] = places - np.maximum.accumulate(firsts)
    return ranks


def row_codes(*columns: np.ndarray) -> Ints:
    """Numbers from 0 that are equal where the rows are."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if column.dtype.kind == "i":
            values, places = numbered(column - column.min(initial=0))
        else:
            values, places = np.unique(column, return_inverse=True)
        if len(values) > 1:
            codes = numbered(codes * len(values) + places)[1] if codes.any() else places
    return codes


def joint_codes(first: list[np.ndarray], second: list[np.ndarray]) -> tuple[Ints, Ints]:
    """The `row_codes` of two tables of the same columns."""
    codes = row_codes(*map(np.concatenate, zip(first, second, strict=True)))
    return codes[: len(first[0])], codes[len(first[0]) :]


def stable_order(keys: Ints) -> Ints:
    """Of keys from 0. Sorting them with their positions attached is several times as quick as `argsort`."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.asarray(np.sort(keys << bits | np.arange(len(keys))) & (2**bits - 1))


def apart_from(rows: Ints, others: Ints) -> Ints:
    """As `np.setdiff1d` without its sort and its search for repeats, which take a second a million."""
    return rows[~np.isin(rows, others)]
