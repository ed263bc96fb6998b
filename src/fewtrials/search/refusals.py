"""What every batch policy refuses, whether or not it works in rounds."""

from collections.abc import Hashable

from fewtrials.arrays import Ints
from fewtrials.checks import MAX_COUNT
from fewtrials.errors import FewtrialsError, InputError


def search_done(*, settled: bool) -> FewtrialsError:
    reason = "it has settled" if settled else "its budget is spent"
    return FewtrialsError(f"The search is done: {reason}. Read `best`, or start another search.")


def inseparable(active: Ints, noun: str) -> FewtrialsError:
    return FewtrialsError(
        f"{noun.capitalize()}s {active[:5].tolist()} cannot be told apart in {MAX_COUNT:.0e} pulls, and "
        f"may be tied. Set `within` to accept any {noun} that close to the best, or set a `budget`."
    )


def require_label(block: object) -> None:
    if not isinstance(block, Hashable):
        raise InputError(f"block must be a label such as a string or a number, not {block!r}.")
