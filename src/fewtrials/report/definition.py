"""What a study is, as it was read, so that a misreading shows before any run is made; and what changed."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewtrials.record.control import control_place
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.responses import Response
from fewtrials.remedies import Remedy
from fewtrials.report.phrases import counted, listed, variant
from fewtrials.space.space import Space
from fewtrials.tables.cells import printable

# Of a factor's levels, so many are shown.
LEVELS_SHOWN = 12


def definition(ledger: Ledger, unadded: int, gridded: Sequence[str], path: Path | None) -> str:
    settings, space = ledger.settings, ledger.space
    runs = counted(ledger.runs.size - int((ledger.runs.twin >= 0).sum()), "run")
    extent = (
        counted(int(space.available.sum()), "candidate")
        if space.listed or settings.needs_list
        else "any setting"
    )
    outcomes = "/".join(settings.rate) if settings.rate else listed([one.name for one in settings.responses])
    factors = ", ".join(space.names)
    lines = [f"A study of {outcomes} under the model {settings.model}: {extent} of {factors}; {runs}."]
    lines += [f"  {factor.name}: {_levels(space, place)}" for place, factor in enumerate(space.factors)]
    if space.mixture:
        lines.append(f"  {' + '.join(space.mixture.names)} = {space.mixture.total:.15g}")
        least, most = space.mixture.reach
        if pinned := [name for name, same in zip(space.mixture.names, least == most, strict=True) if same]:
            lines.append(f"That total leaves no room to vary {listed(pinned)}.")
    lowered = settings.rate and settings.minimize
    if len(settings.responses) > 1 or settings.target or settings.require or lowered:
        lines += [f"  {one.name}: {', '.join(_aims(one, space))}" for one in settings.responses]
    if settings.control is not None:
        control = space.points[control_place(space, settings.control)]
        lines.append(f"The control is {variant(space.describe(control))}.")
    if settings.across:
        lines.append(f"Variants are judged by their mean over {listed(settings.across)}.")
    if gridded:
        needs = "A proof" if settings.model != "auto" else "A comparison of all variants"
        lines.append(f"{needs} needs a list, so only those levels of {listed(gridded)} are tried.")
    if unadded:
        how = Remedy.ADD_TO_FILE.of(shlex.quote(str(path))) if path else Remedy.ADD_TO_STUDY
        lines.append(
            f"The table also holds {counted(unadded, 'result')}, not yet counted. To add them: {how}"
        )
    return "\n".join(map(printable, lines))


def changed(change: Body | None) -> str:
    if change is None:
        return "a result was corrected"
    told = [f"{name} was set to {_value(x)}" for name, x in change["settings"].items() if name != "known"]
    sizes = {
        name: len(next(iter(change[name].values()))) if change[name] else 0
        for name in ("added", "restored", "retired")
    }
    noun = "setting" if change.get("by_levels") else "candidate"
    for verb, number in (("added", sizes["added"] + sizes["restored"]), ("retired", sizes["retired"])):
        told += [f"{counted(number, noun)} {'was' if number == 1 else 'were'} {verb}"] if number else []
    if change.get("was"):
        told.append(
            f"{listed(list(change['was']))} became a factor{' of the mixture' if 'mixture' in change else ''}"
        )
    elif change["factors"] and not sizes["added"]:
        told.append("the factors' levels or descriptors were extended")
    if gridded := change.get("gridded"):
        told.append(f"{listed(gridded)} kept only a few levels, as that needs a list")
    return " and ".join(told)


def _levels(space: Space, place: int) -> str:
    factor = space.factors[place]
    if (span := factor.range) is not None:
        steps = f"in steps of {span.step}" if span.step else "any setting"
        return f"{span.low:.15g} to {span.high:.15g}, {steps}{', by ratios' if span.log else ''}"
    levels = [level for level in factor.levels if level != ""]
    told = ", ".join(map(str if factor.numeric else repr, levels[:LEVELS_SHOWN]))
    if len(levels) > LEVELS_SHOWN:
        told += f" and {len(levels) - LEVELS_SHOWN:,} more"
    if space.table is not None:
        column = space.table[:, place]
        blank = int((np.isnan(column) | (column == factor.positions.get("", np.nan))).sum())
        if blank > 0:
            told += f"; blank in {counted(blank, 'candidate')}, to which it does not apply"
    return told + (
        f"; described by {counted(len(factor.descriptors), 'column')}" if factor.descriptors else ""
    )


def _aims(response: Response, space: Space) -> Iterator[str]:
    if response.target is not None:
        yield f"aim at {response.target:.10g}"
    elif response.objective:
        yield ("maximize" if response.sign > 0 else "minimize") + (" the rate" if response.rate else "")
    yield from (f"require {limit}" for limit in response.limits)
    if response.within:
        yield f"within {response.within:.10g}"
    if response.known:
        sources = [space.names[place] for place, _ in space.descriptors[response.name]]
        yield (
            f"known from the table of {sources[0]}" if len(sources) == 1 else f"summed over {listed(sources)}"
        )


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return listed([f"{_value(one)} in {name}" for name, one in value.items()])
    if isinstance(value, tuple | list):
        return listed(list(map(repr, value))) if value else "nothing"
    return str(value).removesuffix(".0")
