"""A function's answers on a log, under every reading that the log allows.

A text file does not say whether 1 was served as a number or as text. A reading names the columns to take as
text. One is ruled out if the function fails under it, or is blind to a column that it heeds under another,
as `store == "1"` is to numbers. All the others must agree.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.online.named import NamedColumns
from fewtrials.study.log_contexts import LogContexts

# Each may cost a call for every distinct context.
MAX_READINGS = 64
# Contexts turned into Python's values at once, so that a reading which fails early costs little.
BLOCK_ROWS = 4096
ROUNDING = 1e-9

TextColumns: TypeAlias = frozenset[str]


class Answers(NamedTuple):
    arms: list[str]
    named: set[str]  # the arms that the policy named
    chances: csr_array  # a row for each answer, and a column for each arm

    def agree(self, other: "Answers") -> bool:
        return self.arms == other.arms and bool(abs(self.chances - other.chances).max() <= ROUNDING)


class _NoContext(dict[str, Any]):
    """With a plain empty dict, a rule that calls `get` would be judged on its fallback alone."""

    def get(self, name: str, default: Any = None) -> Any:
        return self[name]

    def __missing__(self, name: str) -> Any:
        raise InputError(f"The policy reads {name!r}. Name the log's columns that it needs as context.")


def _watching(read: dict[str, None]) -> type[dict[str, Any]]:
    """A kind of dict that notes in `read`, in order, the names whose values may have been looked at."""

    class Context(dict[str, Any]):
        def __getitem__(self, name: str) -> Any:
            read[name] = None
            return dict.__getitem__(self, name)

        def get(self, name: str, default: Any = None) -> Any:
            read[name] = None
            return dict.get(self, name, default)

    def reading_all(method: Callable[..., Any]) -> Callable[..., Any]:
        def noted(context: Context, *arguments: Any) -> Any:
            read.update(dict.fromkeys(dict.keys(context)))
            return method(context, *arguments)

        return noted

    others = "items values copy pop popitem setdefault __iter__ __eq__ __ne__ __or__ __ror__ __repr__"
    for name in others.split():
        setattr(Context, name, reading_all(getattr(dict, name)))
    setattr(Context, "__reduce_ex__", lambda context, _: (dict, (context.copy(),)))  # noqa: B010
    return Context


def answers_of(
    function: Callable[[dict[str, Any]], Any], log: LogContexts, tabulated: Callable[[Iterable[Any]], Answers]
) -> Answers:
    """With a row for each kind of context."""
    if not log.served:
        return tabulated([function(_NoContext())])
    firsts = np.unique(log.kinds, return_index=True)[1]

    def under(
        reading: TextColumns, context: type[dict[str, Any]] = dict, levelled: str | None = None
    ) -> Answers:
        columns = log.served | {name: log.textual[name] for name in reading}
        if levelled is not None:
            columns[levelled] = _with_one_value(columns[levelled])
        return tabulated(map(function, _contexts(columns, firsts, context)))

    return _agreed(under, list(log.textual)) if log.textual else under(frozenset())


def _agreed(under: Callable[..., Answers], doubtful: list[str]) -> Answers:
    found = _possible(under, doubtful)
    first, agreed = next(iter(found.items()))
    if all(answers.agree(agreed) for answers in found.values()):
        return agreed
    if not under(first).agree(agreed):
        raise InputError(
            "The policy gave two answers for one context. Have it give each arm's chance, and not a draw."
        )
    names = frozenset().union(*found)
    heeded = {one: {name for name in names if _heeds(under, one, name, found[one])} for one in found}
    first, *others = [one for one in found if not any(heeded[one] < more for more in heeded.values())]
    for reading in others:
        if not found[reading].agree(found[first]):
            raise _ambiguous(sorted(reading ^ first))
    return found[first]


def _possible(under: Callable[..., Answers], doubtful: list[str]) -> dict[TextColumns, Answers]:
    """Only a column that was read can have changed an outcome, so only such a one is tried as text."""
    waiting: deque[tuple[TextColumns, set[str]]] = deque([(frozenset(), set(doubtful))])
    found: dict[TextColumns, Answers] = {}
    failures: list[Exception] = []
    while waiting:
        if len(found) + len(failures) == MAX_READINGS:
            raise InputError(
                f"The file does not say which of {', '.join(map(repr, doubtful))} were text, and the policy "
                f"reads too many to try each way. Say so, as in types={{{doubtful[0]!r}: float, ...}}."
            )
        reading, undecided = waiting.popleft()
        read: dict[str, None] = {}
        try:
            found[reading] = under(reading, _watching(read))
        except Exception as error:
            failures.append(error)
        for name in [name for name in read if name in undecided]:
            undecided = undecided - {name}
            waiting.append((reading | {name}, undecided))
    if not found:
        raise failures[0]
    return found


def _heeds(under: Callable[..., Answers], reading: TextColumns, name: str, answers: Answers) -> bool:
    try:
        return not under(reading, levelled=name).agree(answers)
    except Exception:  # to fail on another value is to heed it
        return True


def _with_one_value(column: Any) -> Any:
    """Blanks stay, since they are the same under every reading."""
    column, filled = column.copy(), np.not_equal(column, None)  # type: ignore[call-overload]
    column[filled] = column[filled.argmax()]
    return column


def _ambiguous(names: list[str]) -> InputError:
    types = ", ".join(f"{name!r}: str" for name in names)
    return InputError(
        f'The file does not say whether {" and ".join(map(repr, names))} held text, as "1" or "true", or '
        "values, as 1 or True, and the policy's answer depends on it. "
        f"Say which it is served: types={{{types}}}, or int, float or bool in place of str."
    )


def _contexts(columns: NamedColumns, rows: Ints, context: type[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(rows), BLOCK_ROWS):
        block = [_with_none(column[rows[start : start + BLOCK_ROWS]]) for column in columns.values()]
        yield from (context(zip(columns, row, strict=False)) for row in zip(*block, strict=True))


def _with_none(column: Any) -> list[Any]:
    if column.dtype.kind == "f" and np.isnan(column).any():
        column = np.where(np.isnan(column), None, column)
    return list(column.tolist())
