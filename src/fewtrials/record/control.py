"""A test's control and its intended split, matched to the study's levels as a table's cells are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.checks import as_number
from fewtrials.errors import InputError
from fewtrials.record.points import as_typed, factor_places
from fewtrials.space.factor import Factor
from fewtrials.space.space import Space
from fewtrials.space.syntax import nearest
from fewtrials.tables.reading import read_table

FREE, EVEN = "free", "even"
# Shares that were typed to two digits miss their total by up to this part of it.
TYPED_SHARES = 0.021


def as_control(control: Any) -> Any:
    """As JSON will give it back."""
    if isinstance(control, Mapping) and control:
        return {str(name): _as_level(level, "control") for name, level in control.items()}
    return None if control is None else _as_level(control, "control")


def as_split(split: Any) -> Any:
    """Likewise. Shares sum to 1 or to 100, or else are whole parts, as in 2 to 1."""
    if split is None or (isinstance(split, str) and split in (FREE, EVEN)):
        return split
    if not isinstance(split, Mapping) or not split:
        raise InputError(
            f'split maps levels to shares, such as {{"old": 0.9, "new": 0.1}}, or is "even" or "free"; '
            f"not {split!r}."
        )
    shares = {
        str(_as_level(level, "split")): as_number(share, f"The share of {level}", at_least=0)
        for level, share in split.items()
    }
    total = sum(shares.values())
    parts = 0 < total < 50 and all(float(share).is_integer() for share in shares.values())
    if not parts and min(abs(total - 1), abs(total / 100 - 1)) > TYPED_SHARES:
        raise InputError(f"The shares in split must sum to 1 or to 100, and these sum to {total:.6g}.")
    return shares


def control_place(space: Space, control: Any) -> int:
    """Its position among the space's points."""
    if not isinstance(control, dict):
        control = {_factor_of(space, [control], "control").name: control}
    chosen = np.ones(len(space.points), bool)
    for place, level in zip(factor_places(space, control, "control"), control.values(), strict=True):
        chosen &= _having(space, space.factors[place], level, "control")
    told = as_typed(control)
    if not (chosen := chosen & space.available).any():
        raise InputError(
            f"The control, {told}, must be one of the variants that the study runs, and neither retired "
            "nor forbidden. To drop it, name another control in the same change."
        )
    if chosen.sum() > 1:
        missing = ", ".join(name for name in space.names if name not in control)
        raise InputError(
            f"The control is one variant, but {chosen.sum():,} have {told}. Give its {missing} too."
        )
    return int(chosen.argmax())


def split_shares(space: Space, split: Any, *, whole: bool = True) -> Floats | None:
    """For each of the space's points; None if nothing was meant. A level's share is even among its variants.

    A `whole` split must name every level that is run.
    """
    if split is None or split == FREE:
        return None
    running = space.available | (space.is_retired(space.points) if len(space.factors) == 1 else False)
    if split == EVEN:
        return running / float(running.sum())
    factor = _factor_of(space, list(split), "split")
    shares, named = np.zeros(len(running)), np.zeros(len(running), bool)
    for level, share in split.items():
        if (named & (having := _having(space, factor, level, "split"))).any():
            raise InputError(f"split names {factor.name}={level} twice.")
        shares[having & running], named = share / max((having & running).sum(), 1), named | having
    if whole and (left := space.available & ~named).any():
        level = space.describe(space.points[left.argmax()])[factor.name]
        raise InputError(
            f"split has no share for {factor.name}={level}. Give the split with a share for each."
        )
    if whole and not shares[space.available].any():
        raise InputError("split gives no traffic to any variant that the study runs.")
    return shares / (shares.sum() or 1)


def _as_level(level: Any, option: str) -> Any:
    level = level.item() if isinstance(level, np.generic) else level
    if not isinstance(level, str | int | float) or level != level:
        raise InputError(f'{option} takes levels of the factors, such as "old", not {level!r}.')
    return level


def _having(space: Space, factor: Factor, level: Any, option: str) -> Mask:
    if (place := _place(factor, level)) < 0:
        levels = [str(one) for one in factor.levels]
        raise InputError(
            f"{option} names {level!r}, which is no level of {factor.name}; {nearest(str(level), levels)}."
        )
    return np.asarray(space.points[:, space.names.index(factor.name)] == factor.values[place])


def _place(factor: Factor, level: Any) -> int:
    if level == "":
        return factor.levels.index("") if "" in factor.levels else -1
    return int(read_table({factor.name: [level]}).match(factor.name, factor.levels, missing=-1)[0])


def _factor_of(space: Space, levels: list[Any], option: str) -> Factor:
    """The one that has these levels, or else the one that has the most of them."""
    found = [sum(_place(factor, level) >= 0 for level in levels) for factor in space.factors]
    best = [factor for factor, count in zip(space.factors, found, strict=True) if count == max(found)]
    if len(best) > 1:
        told = ", ".join(map(repr, levels))
        how = " Give a level of each factor, by name." if option == "control" else ""
        which = f"both {best[0].name} and {best[1].name} have" if max(found) else "no factor has"
        raise InputError(f"{option} names {told}, which {which}.{how}")
    return best[0]
