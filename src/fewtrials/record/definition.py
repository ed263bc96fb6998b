"""A new study's space, from the user's candidates and what they say of them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fewtrials.errors import InputError
from fewtrials.record.candidates import as_space, factor_table
from fewtrials.record.descriptors import described
from fewtrials.record.gradings import remarks
from fewtrials.record.settings import OUR_COLUMNS, PERIOD, RUN, Settings
from fewtrials.record.shapes import require_sds_used
from fewtrials.remedies import Remedy
from fewtrials.space.space import Space
from fewtrials.tables.cells import fold


def read_candidates(
    candidates: Any, settings: Settings, factors: list[str], ignore: list[str], encoding: str | None
) -> tuple[Space, int]:
    """A study's space, and how many results its table held. The study's own columns are never factors."""
    if isinstance(candidates, Space | Mapping):
        if factors or ignore:
            raise InputError(
                "factors and ignore pick the columns of a table; here, leave the factor out instead."
            )
        return as_space(candidates, ranges=True), 0
    own = [RUN, *settings.result_columns, *([settings.block] if settings.block else [])]
    table = factor_table(candidates, [], own, factors, ignore, encoding)
    # An export has further columns of the study's making.
    own += [*OUR_COLUMNS, *([PERIOD] if settings.traffic else [])] if RUN in table else []
    outcome = settings.outcome_columns[0]
    results = int((~table.says(outcome, "")).sum()) if outcome in table else 0
    without = [*ignore, *(name for name in own if name not in factors)]
    if settings.evaluates and not factors:
        without += remarks(table, [name for name in table.names if name not in without], settings.across)
    return as_space(table, without=without, blanks="anywhere"), results


def defined(
    space: Space, settings: Settings, mixture: Any, describe: Any, encoding: str | None
) -> tuple[Space, Settings]:
    require_sds_used(settings)
    outcomes = [response.name for response in settings.responses]
    space = replace(space, factors=described(space.factors, describe, encoding, outcomes))
    space = as_space(space, ranges=True, mixture=mixture).constrained(settings.forbid)
    settings = settings.changed({"forbid": space.forbid, "known": known_outcomes(space, settings)})
    for factor in space.factors if settings.evaluates else ():
        if factor.range and factor.name in settings.across:
            raise InputError(
                f"across takes listed levels, and {factor.name} is a range. List its levels, as in "
                f"range(200) or {factor.name}=1..200:200."
            )
    return space.gridded() if settings.needs_list else space, settings


def known_outcomes(space: Space, settings: Settings) -> tuple[str, ...]:
    for response in settings.responses:
        if response.name not in space.descriptors:
            _require_measurable(response.name, space)
    return tuple(response.name for response in settings.responses if response.name in space.descriptors)


def _require_measurable(name: str, space: Space) -> None:
    """What the study knows already must not turn into a column that every sheet asks for."""
    if spelled := [one for one in space.descriptors if fold(one) == fold(name)]:
        raise InputError(f"{name!r} is spelled {spelled[0]!r} in its table; write it so, or rename one.")
    parts = [fold(part) for part in re.split(r"[-+*/^()]", name) if part.strip()]
    named = [part for part in parts if not re.fullmatch(r"[\d.]+", part)]
    if len(parts) > 1 and named and {*named} <= {*map(fold, [*space.names, *space.descriptors])}:
        raise InputError(
            f"{name!r} follows from the settings, and is no outcome to measure. Limit it "
            f'{Remedy.FORBID}, as in "{name} > 10".'
        )
