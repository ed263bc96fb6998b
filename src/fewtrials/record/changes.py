"""A change to a running study as a journal entry: settings, factors, candidates added, candidates retired."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import InputError
from fewtrials.record.adoption import adopted
from fewtrials.record.candidates import as_space
from fewtrials.record.control import control_place
from fewtrials.record.definition import known_outcomes
from fewtrials.record.descriptors import described
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.points import as_typed, points_to_json, read_factor
from fewtrials.record.runs import State
from fewtrials.record.settings import Settings
from fewtrials.remedies import Remedy
from fewtrials.space.factor import Factor
from fewtrials.space.mixture import Mixture
from fewtrials.space.points import PointIndex, distinct
from fewtrials.space.range import Range
from fewtrials.space.space import Space, factor_to_json, require_listable
from fewtrials.tables.cells import fold
from fewtrials.tables.reading import read_table


def change_entry(
    ledger: Ledger,
    settings: Body,
    add: Any,
    retire: Any,
    was: Any,
    describe: Any,
    encoding: str | None,
    mixture: Any = None,
) -> Body | None:
    """None where the study is already as asked."""
    space, checked = ledger.space, ledger.settings.changed(settings)
    entry: Body = {"settings": {}, "factors": None, "added": None, "restored": None, "retired": None}
    factors = space.factors
    if was is not None or (isinstance(add, Mapping) and not set(add) <= set(space.names)):
        new, entry["was"] = _new_factors(space, add, was)
        factors += new
        if checked.control is not None and "control" not in settings:
            levels = space.describe(space.points[control_place(space, checked.control)])
            checked = checked.changed({"control": levels | dict(was)})
    elif add is not None and (ranged := _as_ranges(ledger, add)):
        factors = ranged
    elif add is not None:
        given = _given(space, add, encoding, exact=True)
        factors = tuple((dict(zip(space.names + given.names, factors + given.factors, strict=True))).values())
        entry |= _added(space, given, factors) if _goes_by_list(ledger) else _restored(space, given)
    outcomes = [response.name for response in checked.responses]
    if (factors := described(factors, describe, encoding, outcomes)) != space.factors or entry["added"]:
        entry["factors"] = list(map(factor_to_json, factors))
    if mixture is not None:
        entry["mixture"] = _with_new_parts(space, Mixture.of(factors, mixture), entry.get("was", {}))
    space = ledger.changed(entry)[0]
    if retire is not None:
        # A level that is retired must not live on in the candidates that have just been added.
        entry["retired"] = _retired(
            space, _given(space, retire, encoding, exact=False), _goes_by_list(ledger)
        )
    before, after = ledger.settings.to_json(), checked.changed({"known": known_outcomes(space, checked)})
    if measured := set(after.known) & set(ledger.settings.outcome_columns):
        raise InputError(f"{measured.pop()!r} is an outcome of the study, so rename that descriptor.")
    entry["settings"] = {name: value for name, value in after.to_json().items() if value != before[name]}
    entry |= adopted(ledger, after)
    if "bounds" in settings:
        _require_bounded(ledger, after)
    if after.needs_list and (gridded := [factor.name for factor in factors if factor.range]):
        entry["gridded"] = gridded
    return entry | {"by_levels": not _goes_by_list(ledger)} if any(entry.values()) else None


def _require_bounded(ledger: Ledger, after: Settings) -> None:
    runs = ledger.runs
    for response in after.measured:
        if response.bounds and not response.rate and response.name in runs.columns:
            values = runs.value[runs.state == State.DONE, runs.columns.index(response.name)]
            if (outside := values[(values < response.bounds[0]) | (values > response.bounds[1])]).size:
                raise InputError(f"A result of {response.name} is {outside[0]:g}, outside those bounds.")


def _goes_by_list(ledger: Ledger) -> bool:
    return ledger.space.listed or ledger.settings.needs_list


def _as_ranges(ledger: Ledger, add: Any) -> tuple[Factor, ...] | None:
    """The factors, where a range takes the place of listed numbers. A list can only gain a few of them."""
    space = ledger.space
    if not isinstance(add, Mapping):
        return None
    listed = [one for one in space.factors if isinstance(add.get(one.name), Range) and one.range is None]
    if labels := [one.name for one in listed if not one.numeric]:
        raise InputError(f"The levels of {labels[0]} are labels, so it cannot take a range.")
    crossed = space.table is None and space.retired is None and not ledger.settings.needs_list
    if not crossed or len(listed) < len(add) or any(one.descriptors or add[one.name].step for one in listed):
        return None
    ranged = {one.name: _widened(one, add[one.name], one) for one in listed}
    return tuple(ranged.get(one.name, one) for one in space.factors)


def _new_factors(space: Space, add: Any, was: Any) -> tuple[tuple[Factor, ...], Body]:
    """The factors, and the setting of each that the runs so far had."""
    if not isinstance(add, Mapping) or not isinstance(was := was or {}, Mapping):
        raise InputError('was goes with a new factor, as in add={"base": [...]}, was={"base": "K2CO3"}.')
    for name in dict.fromkeys([*add, *was]):
        if name in space.names:
            raise InputError(f"{name} is a factor already. Add a new factor in a change of its own.")
        if name not in add:
            raise InputError(f"was names {name!r}, so add must give that factor's levels.")
        if name not in was:
            raise InputError(
                f"The study has no factor {name!r}; its factors are {', '.join(space.names)}. To add one, "
                f"say which level the runs so far had, {Remedy.WAS.of(name)}."
            )
    factors, table = _levels(add).factors, read_table({name: [level] for name, level in was.items()})
    for factor in factors:
        if not factor.numeric and table.match(factor.name, factor.levels, missing=-1)[0] < 0:
            raise _not_among(factor, was)
    earlier = np.column_stack([read_factor(table, factor) for factor in factors])
    for factor, value in zip(factors, earlier.T, strict=True):
        if not factor.holds(value)[0]:
            raise _not_among(factor, was)
    return factors, points_to_json(factors, earlier)


def _not_among(factor: Factor, was: Mapping[str, Any]) -> InputError:
    return InputError(f"The runs so far had {factor.name}={was[factor.name]}, so its levels must too.")


def _with_new_parts(space: Space, mixture: Mixture, was: Body) -> list[Any]:
    """The runs so far must be blends of the new mixture too."""
    old = space.mixture
    kept = [name for name in mixture.names if name not in was or np.any(was[name])]
    if old is None or (old.names, old.total) != (kept, mixture.total) or kept == mixture.names:
        raise InputError(
            "A mixture can only gain a new factor that the runs so far had none of, as in "
            'add={"starch": Range(0, 10)}, was={"starch": 0}. It keeps its other parts and its total.'
        )
    if space.table is not None:
        raise InputError("This study lists its blends, so its mixture cannot change. Start a new study.")
    return [mixture.names, mixture.total]


def _added(space: Space, given: Space, factors: tuple[Factor, ...]) -> Body:
    wanted = Space(factors, _completed(space, given))
    new, retired = space.find(wanted.points) < 0, space.is_retired(wanted.points)
    return {"added": _by_value(wanted, new), "restored": _by_value(wanted, retired)}


def _restored(space: Space, given: Space) -> Body:
    """With no list, candidates are retired by their levels alone."""
    places = [space.names.index(name) for name in given.names]
    retired = given.points[:0] if space.retired is None else space.retired[:, places]
    return {"restored": _by_value(given, PointIndex(retired).find(given.points) >= 0)}


def _retired(space: Space, given: Space, by_list: bool) -> Body | None:
    places = [space.names.index(name) for name in given.names]
    if by_list:
        rows = given.find(space.points[:, places])
        found, retired = np.isin(np.arange(given.size), rows), _by_value(space, (rows >= 0) & space.available)
    elif ranged := [factor.name for factor in given.factors if factor.continuous]:
        raise InputError(f"{ranged[0]} is a range. Leave a part of it out {Remedy.FORBID}.")
    else:
        found = Space(tuple(space.factors[place] for place in places)).within(given.points)
        retired = _by_value(given, found)
    if not found.all():
        levels = as_typed(given.describe(given.points[found.argmin()]))
        raise InputError(f"The study has no candidate with {levels} to retire.")
    return retired


def _by_value(space: Space, chosen: Mask) -> Body | None:
    return points_to_json(space.factors, space.points[chosen]) if chosen.any() else None


def _levels(levels: Mapping[str, Any]) -> Space:
    """A verdict's leader, with one level a factor, names a candidate too."""
    return as_space({name: [x] if np.isscalar(x) else x for name, x in levels.items()}, ranges=True)


def _given(space: Space, candidates: Any, encoding: str | None, *, exact: bool) -> Space:
    """Candidates that name some of the study's factors, with any new levels after its own."""
    if isinstance(candidates, Mapping) and any(
        x is None or (isinstance(x, str) and not x) for x in candidates.values()
    ):
        candidates = [candidates]
    if not isinstance(candidates, Mapping):
        given = as_space(read_table(candidates, space.names, encoding=encoding), blanks="anywhere")
    elif unknown := [name for name in candidates if name not in space.names]:
        raise InputError(f"The study has no factor {unknown[0]!r}; its factors are {', '.join(space.names)}.")
    else:
        given = _levels(candidates)
    own = dict(zip(space.names, space.factors, strict=True))
    if not all(own[factor.name].range for factor in given.factors if factor.range):
        given = given.gridded()
    factors, values = zip(
        *(_merged(own[factor.name], factor, exact) for factor in given.factors), strict=True
    )
    codes = given.codes(given.points).T
    columns = [np.r_[of_levels, np.nan][column] for of_levels, column in zip(values, codes, strict=True)]
    return Space(factors, distinct(np.column_stack(columns))[0])


def _merged(own: Factor, given: Factor, exact: bool) -> tuple[Factor, Floats]:
    """The factor with any new levels, and what each given level is in a point."""
    if own.numeric and given.levels == ("",):
        return own, np.array([np.nan])
    if given.levels[-1:] == ("",):
        merged, values = _merged(own, replace(given, levels=given.levels[:-1]), exact)
        merged = merged if "" in merged.levels else replace(merged, levels=(*merged.levels, ""))
        return merged, np.r_[values, merged.positions[""]]
    if not given.levels:
        return own, np.zeros(0)
    if own.range is not None and given.numeric:
        return _widened(own, own.range, given), given.values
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


def _widened(own: Factor, old: Range, given: Factor) -> Factor:
    ends: list[Any] = [old.low, old.high, *given.levels]
    if (
        old.step is not None
        and not Factor(own.name, own.levels, range=replace(old, low=min(ends))).holds(own.values).all()
    ):
        raise InputError(f"{own.name} goes in steps of {old.step} from {old.low}, which miss {min(ends)}.")
    new = replace(old, low=min(ends), high=max(ends))
    return replace(own, levels=new.levels, unrounded=(), range=new)


def _completed(space: Space, given: Space) -> Floats:
    """Each given row with every combination of the other factors that the study still runs."""
    named, others = [space.names.index(name) for name in given.names], space.candidates
    if len(named) < len(space.factors):
        _require_free(space, given, named)
    others[:, named] = 0
    others = distinct(others)[0]
    require_listable(space.size + given.size * len(others))
    points = np.tile(others, (given.size, 1))
    points[:, named] = np.repeat(given.points, len(others), axis=0)
    return points


def _require_free(space: Space, given: Space, named: list[int]) -> None:
    """A column that follows from the given ones describes them, and a new level has its own value there."""
    if (PointIndex(space.points[:, named]).find(given.points) >= 0).all():
        return
    settings = len(distinct(space.points[:, named])[0])
    following = [
        name
        for place, name in enumerate(space.names)
        if place not in named
        and len(distinct(space.points[:, [place]])[0]) > 1
        and len(distinct(space.points[:, [*named, place]])[0]) == settings
    ]
    if following:
        more = " and more" if len(following) > 8 else ""
        raise InputError(
            f"Each {' and '.join(given.names)} has its own {', '.join(following[:8])}"
            f"{more}, so a new one needs its own too. "
            f"{Remedy.ADD_WHOLE.of(following[0])}"
        )
