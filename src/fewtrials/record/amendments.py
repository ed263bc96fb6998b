"""The space and the settings that an entry of change leaves."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.record.points import points_from_json
from fewtrials.record.settings import Settings
from fewtrials.space.factor import Factor
from fewtrials.space.mixture import Mixture
from fewtrials.space.points import grid_codes
from fewtrials.space.space import Space, factor_from_json, require_listable


def amended(space: Space, settings: Settings, change: dict[str, Any]) -> tuple[Space, Settings]:
    settings = settings.changed(change["settings"])
    if change["factors"]:
        space = _with_factors(space, tuple(map(factor_from_json, change["factors"])), change["added"])
    if change.get("mixture"):
        space = replace(space, mixture=Mixture.of(space.factors, change["mixture"]))
    if change["restored"] or change["retired"]:
        restored, retired = (
            points_from_json(space.factors, change[name]) for name in ("restored", "retired")
        )
        kept = retired[:0] if space.retired is None else space.retired
        space = replace(
            space, retired=np.vstack([kept[~replace(space, retired=restored).is_retired(kept)], retired])
        )
    space = replace(space, forbid=settings.forbid)
    return space.gridded() if settings.needs_list else space, settings


def earlier_levels(space: Space, change: dict[str, Any]) -> Floats:
    """What the runs so far had of each factor that the change has added, given the space after it."""
    was = change.get("was") or {}
    return points_from_json([f for f in space.factors if f.name in was], was).reshape(-1)


def _with_factors(space: Space, factors: tuple[Factor, ...], added: dict[str, Any] | None) -> Space:
    new, table, retired = factors[len(space.factors) :], space.points if added else space.table, space.retired
    if new and table is None and retired is not None and not Space(factors).listed:
        retired = np.pad(retired, ((0, 0), (0, len(new))), constant_values=np.nan)
    elif new:
        table, retired = (None if points is None else _crossed(points, new) for points in (table, retired))
    if added and table is not None:
        if space.table is None and retired is not None:
            retired = table[Space(factors, retired=retired).is_retired(table)]
        table = np.vstack([table, points_from_json(factors, added)])
    mixture = space.mixture and Mixture.of(factors, (space.mixture.names, space.mixture.total))
    return replace(space, factors=factors, table=table, retired=retired, mixture=mixture)


def _crossed(points: Floats, factors: tuple[Factor, ...]) -> Floats:
    require_listable(len(points) * Space(factors).size)
    levels = Space(factors).at(grid_codes([len(factor.levels) for factor in factors]))
    return np.hstack([np.repeat(points, len(levels), axis=0), np.tile(levels, (len(points), 1))])
