"""Which of the options for the data's shape go together."""

from fewtrials.errors import InputError
from fewtrials.record.settings import Settings
from fewtrials.remedies import Remedy
from fewtrials.space.syntax import nearest


def require_a_shape(settings: Settings) -> None:
    _require_summaries(settings)
    for option in ("covariate", "per"):
        if getattr(settings, option) and settings.trials:
            raise InputError(f"{option} needs a row for each unit, so it cannot go with {settings.trials!r}.")
        if getattr(settings, option) and settings.control is None:
            raise InputError(f"{option} serves a comparison with a control; name one {Remedy.CONTROL}.")
    if settings.per and settings.rate:
        raise InputError(f"For a ratio, give maximize={settings.rate[0]!r} with per, and no rate.")
    if settings.unit and settings.count:
        raise InputError("unit is for a row for each unit, and count for rows that sum up many; give one.")
    if settings.period and not settings.block:
        raise InputError(f"period groups the timestamps in the block's column; name that {Remedy.BLOCK}.")
    options = [name for name in ("count", "unit", "covariate", "per") if getattr(settings, name)]
    if settings.model != "auto" and options and not (settings.rate and options == ["unit"]):
        raise InputError(
            f"The model {settings.model} proves its verdict from runs that it has planned, or from a rate. "
            f"With {options[-1]}, use the default model, auto."
        )


def _require_summaries(settings: Settings) -> None:
    if settings.sd is not None and not settings.trials:
        raise InputError("sd is for rows that sum up many outcomes; name the column of how many with count=.")
    if settings.count and settings.rate:
        raise InputError(f"rate has its trials in {settings.trials!r}, so leave out count.")
    guardrails = [one.name for one in settings.measured[1:]]
    if settings.rate and isinstance(settings.sd, str) and len(guardrails) > 1:
        raise InputError(f"Say whose sd it is, as in sd={{{guardrails[0]!r}: {settings.sd!r}}}.")
    for one in settings.measured if settings.trials else ():
        if not one.rate and one.sd is None and one.sigma is None:
            raise InputError(
                f"A mean of {one.name} needs its standard deviation. Name that column "
                f"{Remedy.SD.of(one.name)}, or give the noise {Remedy.SIGMA}."
            )
        if one.rate and not one.objective and any(abs(limit.constant) > 1 for limit in one.limits):
            raise InputError(
                f"Beside a rate, {one.name} is a count out of {settings.trials}, and its limit is a share of "
                f"them, such as 0.02. {as_mean(one.name)}"
            )


def require_sds_used(settings: Settings) -> None:
    """At the start only, since an outcome may be dropped later and come back."""
    means = [one.name for one in settings.measured if not one.rate]
    if isinstance(settings.sd, str) and not means:
        raise InputError("A rate's noise follows from its counts; leave out sd.")
    for name in settings.sd if isinstance(settings.sd, dict) else ():
        if name not in means:
            raise InputError(f"sd names {name!r}, which is no outcome with a mean; {nearest(name, means)}.")


def as_mean(name: str) -> str:
    return (
        f"If it is a mean, name the column of its standard deviations {Remedy.SD.of(name)}, "
        f"or give its noise {Remedy.SIGMA}."
    )
