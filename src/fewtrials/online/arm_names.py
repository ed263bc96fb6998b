"""Arms by name. Inside a policy an arm is its index, which never changes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.errors import InputError


def listed_names(arms: Any) -> list[Any] | None:
    """The names, if `arms` is a collection with text in it and not a matrix."""
    if (
        not isinstance(arms, Iterable)
        or isinstance(arms, str | bytes | dict)
        or getattr(arms, "ndim", 1) != 1
    ):
        return None
    if hasattr(arms, "columns"):
        return None
    names = sorted(arms, key=str) if isinstance(arms, set | frozenset) else list(arms)
    return names if any(isinstance(name, str) for name in names) else None


class ArmNames:
    def __init__(self, names: Iterable[Any]) -> None:
        self.names: list[str | int] = []
        self._indices: dict[Any, int] = {}
        for given in names:
            name = given.item() if isinstance(given, np.generic) else given
            if isinstance(name, bool) or not isinstance(name, str | int) or name == "":
                raise InputError(f"An arm's name must be text or a whole number, not {name!r}.")
            if name in self._indices:
                raise InputError(f"Two arms are named {name!r}; each needs a name of its own.")
            self._indices[name] = len(self.names)
            self.names.append(name)

    def __contains__(self, name: object) -> bool:
        return name in self._indices

    def index(self, name: Any) -> int:
        try:
            return self._indices[name]
        except (KeyError, TypeError):
            shown = ", ".join(map(repr, self.names[:10])) + (", ..." if len(self.names) > 10 else "")
            raise InputError(f"There is no arm {name!r}. The arms are {shown}.") from None

    def indices(self, names: Any) -> Ints:
        """Of one name or several."""
        several = isinstance(names, Iterable) and not isinstance(names, str)
        return np.array([self.index(name) for name in (names if several else [names])], dtype=np.int64)

    def of(self, indices: Ints) -> Any:
        return np.array(self.names, dtype=object)[indices]
