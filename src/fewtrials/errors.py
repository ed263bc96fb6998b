"""Every error that a user can cause. Each message names the cause and the remedy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


class FewtrialsError(Exception):
    """Something asked of fewtrials could not be done."""


class InputError(FewtrialsError, ValueError):
    """A value, array or table that cannot be used as given.

    Of a table, it may have the `row` and `column` at fault, the `cause` without that place, and `choices`:
    options of `Study.add`, any one of which would get past it.
    """

    def __init__(
        self,
        message: str,
        *,
        row: int | None = None,
        column: str | None = None,
        cause: str | None = None,
        choices: Sequence[Mapping[str, object]] = (),
    ) -> None:
        super().__init__(message)
        self.row, self.column, self.cause, self.choices = row, column, cause or message, tuple(choices)


class EmptyRegion(InputError):
    """No setting of the factors meets the conditions."""


def first_few(items: Sequence[Any], most: int, spell: Callable[[Any], str] = str) -> str:
    """For a message: "a, b, ..." where there are more."""
    return ", ".join(map(spell, items[:most])) + (", ..." if len(items) > most else "")
