"""Settings that a user asks about, or asks a plate to have."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.errors import EmptyRegion, InputError
from fewtrials.record.ledger import Ledger
from fewtrials.record.points import blended, factor_places, read_factor, read_points
from fewtrials.remedies import Remedy
from fewtrials.space.space import Space
from fewtrials.tables.reading import read_table


def asked_points(ledger: Ledger, table: Any, encoding: str | None) -> tuple[Space, Floats]:
    """The factors that the rows set, and their points. Those that are `across` may be left out."""
    space, across = ledger.space, ledger.settings.across
    if isinstance(table, Mapping) and not any(np.ndim(value) for value in table.values()):
        factor_places(space, table, "predict")
        table = {name: [value] for name, value in table.items()}
    rows = read_table(table, [name for name in space.names if name not in across], across, encoding=encoding)
    given = [name for name in across if name in rows]
    if given and len(given) < len(across):
        raise InputError(f"Give all of {', '.join(across)}, or none of them for the mean over their levels.")
    asked = Space(tuple(factor for factor in space.factors if factor.name in rows))
    points = read_points(rows, asked, space.sometimes_blank)
    for factor, column in zip(asked.factors, points.T, strict=True):
        if factor.range and factor.range.log:
            rows.refuse(column <= 0, factor.name, "a range by ratios holds only settings above 0.")
    if space.mixture is not None:
        positions = np.array([asked.names.index(name) for name in space.mixture.names])
        points = blended(rows, replace(space.mixture, positions=positions), points)
    return asked, points


def plate_settings(ledger: Ledger, same: list[str], fix: Any) -> tuple[Floats, list[int]]:
    """Each factor's fixed setting or NaN, and the other factors that the whole batch is to share."""
    space, settings = ledger.space, ledger.settings
    if settings.model != "auto" or settings.gives_shares:
        whose = f"the model {settings.model}" if settings.model != "auto" else "a study that gives shares"
        raise InputError(f"same and fix need runs that are planned by the default model, not by {whose}.")
    if not isinstance(fix := fix or {}, Mapping):
        raise InputError(f'fix maps factors to their settings, such as {{"temp": 80}}, not {fix!r}.')
    held, shared = np.full(len(space.factors), np.nan), factor_places(space, same, "same")
    for place, (name, value) in zip(factor_places(space, fix, "fix"), fix.items(), strict=True):
        factor = space.factors[place]
        if np.ndim(value) or value is None:
            raise InputError(f"fix takes one setting of {name}, not {value!r}.")
        held[place] = read_factor(read_table({name: [value]}), factor)[0]
        if not factor.holds(held[[place]])[0]:
            raise InputError(
                f"{name}={value} is no setting of this study. To run it, first add it {Remedy.ADD}."
            )
    if fix:
        narrowed = replace(space, held=held)
        try:
            narrowed.require_candidates() if space.listed else narrowed.draw(1, np.random.default_rng(0))
        except EmptyRegion:
            fixed = " and ".join(f"{name}={value}" for name, value in fix.items())
            raise InputError(f"No allowed variant has {fixed}; fix another setting.") from None
    return held, [place for place in shared if np.isnan(held[place])]
