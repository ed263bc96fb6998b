"""Arms by name. Inside a policy an arm is its index, which never changes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.errors import InputError, first_few
from fewtrials.online.named import row_names


def listed_names(arms: Any) -> list[Any] | None:
    """The names, if `arms` is a collection with text in it and not a matrix."""
    if not isinstance(arms, Iterable) or isinstance(arms, str | bytes | dict):
        return None
    if getattr(arms, "ndim", 1) != 1 or hasattr(arms, "columns"):
        return None
    names = sorted(arms, key=str) if isinstance(arms, set | frozenset) else list(arms)
    return names if any(isinstance(name, str) for name in names) else None


def flagged_names(flags: Any) -> list[Any] | None:
    """The names that are True, if `flags` is a dict or a pandas Series of True and False by name."""
    if hasattr(flags, "iloc") and flags.ndim == 1:
        by_name = row_names(flags.to_frame()) is not None and all(map(_is_flag, flags))
        flags = flags.to_dict() if by_name else None
    if not isinstance(flags, Mapping):
        return None
    if not all(map(_is_flag, flags.values())):
        raise InputError("Arms given as a dict or a frame each need True or False. Or list their names.")
    return [name for name, flag in flags.items() if flag]


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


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
            shown = first_few(self.names, 10, repr)
            raise InputError(f"There is no arm {name!r}. The arms are {shown}.") from None

    def indices(self, names: Any) -> Ints:
        """Of one name or several."""
        several = isinstance(names, Iterable) and not isinstance(names, str)
        return np.array([self.index(name) for name in (names if several else [names])], dtype=np.int64)

    def of(self, indices: Ints) -> Any:
        return np.array(self.names, dtype=object)[indices]
