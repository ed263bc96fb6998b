"""Labels in a log that may be one label, written in two ways."""

import unicodedata
from collections.abc import Collection, Hashable, Iterable

from fewtrials.errors import InputError
from fewtrials.tables.cells import fold, readings


def likeness(label: str) -> Hashable:
    """Equal for Web and web., and for 1.50 and 1.5: what typing or a spreadsheet makes of one label."""
    folded = fold(label).removesuffix(".")
    return next(iter(readings(folded).values()), folded)


def lookalikes(labels: Iterable[str]) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for label in labels:
        groups.setdefault(likeness(label), []).append(label)
    return groups


def require_distinct_arms(arms: Iterable[str], named: Collection[str] = ()) -> None:
    """Only a policy that has `named` each of two lookalikes shows that they are two arms."""
    for group in lookalikes(arms).values():
        if len(group) > 1 and not all(arm in named for arm in group):
            look_equal = len({unicodedata.normalize("NFC", arm) for arm in group}) < len(group)
            shown = " and ".join(map(ascii if look_equal else repr, group[:5]))
            raise InputError(
                f"{shown} look like one arm. If so, spell it one way in the log "
                "and the policy. If not, give each a chance of its own in the policy, even if 0."
            )
