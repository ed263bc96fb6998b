"""A change to a running study as a journal entry: settings, candidates added, candidates retired."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.errors import InputError
from fewtrials.study.factors.candidates import as_space, require_listable
from fewtrials.study.factors.space import Factor, Space
from fewtrials.study.phrases import counted, variant
from fewtrials.study.record.ledger import Body, Ledger
from fewtrials.study.settings import Settings
from fewtrials.tables.reading import read_table


def change_entry(ledger: Ledger, settings: dict[str, Any], add: Any, retire: Any) -> Body | None:
    """None where the study is already as asked."""
    checked = vars(Settings.of(**vars(ledger.settings) | settings))
    changed = {name: checked[name] for name in settings if checked[name] != getattr(ledger.settings, name)}
    entry: Body = {"settings": changed, "added": None, "restored": [], "retired": []}
    told = [f"{name} was set to {str(value).removesuffix('.0')}" for name, value in changed.items()]
    if add is not None:
        wanted = _completed(ledger, _given(ledger.space, add))
        places = ledger.space.find(wanted.codes)
        entry["restored"] = [place for place in places.tolist() if place in ledger.retired]
        if (places < 0).any():
            entry["added"] = wanted.take(np.flatnonzero(places < 0)).to_json()
        told += _told(len(entry["restored"]) + int((places < 0).sum()), "added")
    if retire is not None:
        # A level that is retired must not live on in the candidates that have just been added.
        space, available = ledger.space, ledger.available.copy()
        available[entry["restored"]] = True
        if entry["added"]:
            space = space.extended(Space.from_json(entry["added"]))
            available = np.pad(available, (0, len(space) - len(available)), constant_values=True)
        entry["retired"] = np.flatnonzero(_matching(space, _given(space, retire)) & available).tolist()
        told += _told(len(entry["retired"]), "retired")
    return entry | {"summary": " and ".join(told)} if told else None


def _told(number: int, verb: str) -> list[str]:
    return [f"{counted(number, 'candidate')} {'was' if number == 1 else 'were'} {verb}"] if number else []


def _given(space: Space, candidates: Any) -> Space:
    """Candidates that name some of the study's factors, in its codes, with any new levels after its own."""
    if isinstance(candidates, Mapping):
        unknown = [name for name in candidates if name not in space.names]
        if unknown:
            raise InputError(
                f"The study has no factor {unknown[0]!r}; its factors are {', '.join(space.names)}."
            )
        # A verdict's leader, with one level a factor, names a candidate too.
        given = as_space(
            {name: [levels] if np.isscalar(levels) else levels for name, levels in candidates.items()}
        )
    else:
        given = as_space(read_table(candidates, space.names))
    own = dict(zip(space.names, space.factors, strict=True))
    merged = [_merged(own[factor.name], factor) for factor in given.factors]
    codes = [places[codes] for (_, places), codes in zip(merged, given.codes.T, strict=True)]
    return Space(tuple(factor for factor, _ in merged), np.column_stack(codes))


def _merged(own: Factor, given: Factor) -> tuple[Factor, Ints]:
    places = read_table({own.name: list(given.levels)}).match(own.name, own.levels, missing=-1)
    new = Factor(
        own.name, tuple(level for level, place in zip(given.levels, places, strict=True) if place < 0)
    )
    if own.numeric and not new.numeric:
        raise InputError(f"{own.name} is numeric, so its new levels must be numbers; {new.levels} are not.")
    places[places < 0] = len(own.levels) + np.arange(len(new.levels))
    return Factor(own.name, own.levels + new.levels), places


def _completed(ledger: Ledger, given: Space) -> Space:
    """Each given row with every combination of the other factors that the study still runs."""
    space = ledger.space
    named = [space.names.index(name) for name in given.names]
    others = space.codes[ledger.available]
    others[:, named] = 0
    others = np.unique(others, axis=0)
    require_listable(len(space) + len(given) * len(others))
    codes = np.tile(others, (len(given), 1))
    codes[:, named] = np.repeat(given.codes, len(others), axis=0)
    factors = dict(zip(space.names + given.names, space.factors + given.factors, strict=True))
    return Space(tuple(factors.values()), codes)


def _matching(space: Space, given: Space) -> Mask:
    rows = given.find(space.codes[:, [space.names.index(name) for name in given.names]])
    unmatched = np.setdiff1d(np.arange(len(given)), rows)
    if len(unmatched):
        raise InputError(
            f"The study has no candidate with {variant(given.describe(unmatched[0]))} to retire."
        )
    return rows >= 0
