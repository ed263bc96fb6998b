"""What a study is after, in a phrase."""

from fewtrials.record.responses import Response
from fewtrials.record.settings import Settings
from fewtrials.report.phrases import listed


def aims(settings: Settings) -> str:
    """As "highest yield and lowest cost, with impurity <= 2, on average over substrate"."""

    def aim(response: Response) -> str:
        if response.target is not None:
            return f"{response.name} nearest {response.target:.10g}"
        name = " / ".join(settings.rate or [response.name])
        return f"{'highest' if response.sign > 0 else 'lowest'} {name}"

    phrase = listed([aim(response) for response in settings.responses if response.objective])
    phrase += f", with {limits(settings)}" if settings.require else ""
    return phrase + (f", on average over {listed(settings.across)}" if settings.across else "")


def limits(settings: Settings) -> str:
    return " and ".join(str(limit) for response in settings.responses for limit in response.limits)
