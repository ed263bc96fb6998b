"""A change to a running study as a journal entry: settings, candidates added, candidates retired."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import InputError
from fewtrials.record.candidates import as_space
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.points import points_to_json
from fewtrials.record.settings import Settings
from fewtrials.space.factor import Factor
from fewtrials.space.points import PointIndex, distinct
from fewtrials.space.space import Space, factor_to_json, require_listable
from fewtrials.tables.cells import fold
from fewtrials.tables.reading import read_table


def change_entry(ledger: Ledger, settings: Body, add: Any, retire: Any, encoding: str | None) -> Body | None:
    """None where the study is already as asked."""
    checked, space = vars(Settings.of(**vars(ledger.settings) | settings)), ledger.space
    changed = {name: checked[name] for name in settings if checked[name] != getattr(ledger.settings, name)}
    entry: Body = {"settings": changed, "factors": None, "added": None, "restored": None, "retired": None}
    if add is not None:
        wanted = _completed(space, _given(space, add, encoding, exact=True))
        new = space.find(wanted.points) < 0
        retired = (
            PointIndex(wanted.points[:0] if space.retired is None else space.retired).find(wanted.points) >= 0
        )
        entry |= {"added": _by_value(wanted, new), "restored": _by_value(wanted, retired)}
        entry["factors"] = list(map(factor_to_json, wanted.factors)) if new.any() else None
        space = ledger.changed(entry)[0]
    if retire is not None:
        # A level that is retired must not live on in the candidates that have just been added.
        entry["retired"] = _by_value(
            space, _matching(space, _given(space, retire, encoding, exact=False)) & space.available
        )
    return entry if any(entry.values()) else None


def _by_value(space: Space, chosen: Mask) -> Body | None:
    return points_to_json(space.factors, space.points[chosen]) if chosen.any() else None


def _given(space: Space, candidates: Any, encoding: str | None, *, exact: bool) -> Space:
    """Candidates that name some of the study's factors, with any new levels after its own."""
    if isinstance(candidates, Mapping):
        if unknown := [name for name in candidates if name not in space.names]:
            raise InputError(
                f"The study has no factor {unknown[0]!r}; its factors are {', '.join(space.names)}."
            )
        # A verdict's leader, with one level a factor, names a candidate too.
        given = as_space(
            {name: [levels] if np.isscalar(levels) else levels for name, levels in candidates.items()}
        )
    else:
        given = as_space(read_table(candidates, space.names, encoding=encoding))
    own = dict(zip(space.names, space.factors, strict=True))
    factors, values = zip(
        *(_merged(own[factor.name], factor, exact) for factor in given.factors), strict=True
    )
    columns = [of_levels[codes] for of_levels, codes in zip(values, given.codes(given.points).T, strict=True)]
    return Space(factors, distinct(np.column_stack(columns))[0])


def _merged(own: Factor, given: Factor, exact: bool) -> tuple[Factor, Floats]:
    """The factor with any new levels, and what each given level is in a point."""
    places = read_table({own.name: list(given.levels)}).match(own.name, own.levels, missing=-1)
    for position, level in enumerate(given.levels):
        # A result may be sloppy about letter case, but here CO is as distinct from Co as it was at the start.
        spelled = str(own.levels[places[position]])
        if (
            exact
            and isinstance(level, str)
            and fold(level) == fold(spelled)
            and level.strip() != spelled.strip()
        ):
            places[position] = -1
    new = tuple(level for level, place in zip(given.levels, places, strict=True) if place < 0)
    merged = replace(own, levels=own.levels + new)
    if own.numeric and not merged.numeric:
        raise InputError(f"{own.name} is numeric, so its new levels must be numbers; {new} are not.")
    places[places < 0] = len(own.levels) + np.arange(len(new))
    return merged, merged.values[places]


def _completed(space: Space, given: Space) -> Space:
    """Each given row with every combination of the other factors that the study still runs."""
    named, others = [space.names.index(name) for name in given.names], space.candidates
    others[:, named] = 0
    others = distinct(others)[0]
    require_listable(space.size + given.size * len(others))
    points = np.tile(others, (given.size, 1))
    points[:, named] = np.repeat(given.points, len(others), axis=0)
    factors = dict(zip(space.names + given.names, space.factors + given.factors, strict=True))
    return Space(tuple(factors.values()), points)


def _matching(space: Space, given: Space) -> Mask:
    rows = given.find(space.points[:, [space.names.index(name) for name in given.names]])
    if len(unmatched := np.setdiff1d(np.arange(given.size), rows)):
        levels = ", ".join(
            f"{name}={level}" for name, level in given.describe(given.points[unmatched[0]]).items()
        )
        raise InputError(f"The study has no candidate with {levels} to retire.")
    return rows >= 0
