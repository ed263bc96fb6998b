"""The policy that is judged on a log, in each of the three ways of giving one."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_floats
from fewtrials.errors import InputError
from fewtrials.online.arms import MAX_OWN_ARMS
from fewtrials.online.policy import OnlinePolicy
from fewtrials.study.choice_log import ChoiceLog
from fewtrials.study.function_policy import Answers, answers_of
from fewtrials.study.spellings import require_distinct_arms
from fewtrials.tables.cells import as_text

# Chances that were rounded for typing, as 0.33 three times, may miss a sum of 1 by this much.
SUM_TOLERANCE = 0.011
# Where arms share a parameter, the draws for all contexts together, and the fewest for each.
DRAWS, LEAST_DRAWS = 200_000, 200
# Each arm's chance and reward are worked out for each distinct context.
MAX_CHANCES = 10**9


class TargetPolicy:
    """`arms` are the log's, followed by any that only the policy has."""

    def __init__(self, policy: Any, log: ChoiceLog) -> None:
        self.arms = log.arms
        self._log = log
        self._named: set[str] = set()
        self._online: OnlinePolicy | None = None
        self._contexts = int(log.choices.kinds.max()) + 1
        self._require_room()
        self._table = csr_array((1, 0))  # a row for each kind of context, or one for all
        if isinstance(policy, OnlinePolicy):
            self._set_online(copy.copy(policy))
        elif callable(policy):
            self._adopt(answers_of(policy, log.contexts, self._tabulated))
        elif isinstance(policy, Mapping) or hasattr(policy, "to_dict"):
            self._adopt(self._tabulated([policy]))
        else:
            raise InputError(
                "policy must be a Thompson or LinUCB policy, a function from a context to each arm's chance, "
                f"or a dict of chances; not {type(policy).__name__}."
            )
        self._require_room()
        require_distinct_arms(self.arms, self._named)

    def chances(self, rows: Ints) -> Floats:
        log = self._log.contexts
        if self._online is None:
            table = self._table[log.kinds[rows] if self._table.shape[0] > 1 else np.zeros_like(rows)]
            return np.asarray(table.toarray())
        contexts = {name: log.served[name][rows] for name in self._online.context_columns or log.served}
        chances, draws = np.zeros((len(rows), len(self.arms))), max(DRAWS // self._contexts, LEAST_DRAWS)
        chances[:, self._columns] = self._online.probabilities(contexts=contexts, draws=draws)
        return chances

    def _require_room(self) -> None:
        arms = len(self.arms)
        if arms > MAX_OWN_ARMS:
            raise InputError(
                f"There are {arms:,} arms, past the limit of {MAX_OWN_ARMS:,}. Check the column of arms."
            )
        if arms * self._contexts > MAX_CHANCES:
            raise InputError(
                f"{arms:,} arms in {self._contexts:,} contexts are past the limit of {MAX_CHANCES:,} "
                "chances. Judge on a random part of the log, or on fewer columns of context."
            )

    def _set_online(self, policy: OnlinePolicy) -> None:
        if not policy.arms:
            raise InputError("This policy has no arms of its own. Judge it as a function of the context.")
        if not policy._arms.context_width:
            chances = policy.probabilities(draws=DRAWS)
            self._adopt(self._tabulated([dict(zip(policy.arms, chances, strict=True))]))
        elif not self._log.choices.contexts:
            raise InputError(
                "This policy needs a context. Name the log's columns for it, in order, as context."
            )
        else:
            places = self._logged_places()
            self._online, self._columns = policy, _columns_of(policy.arms, places, self._named)
            self.arms = list(places)

    def _adopt(self, answers: Answers) -> None:
        self.arms, self._named, self._table = answers

    def _logged_places(self) -> dict[str, int]:
        return {label: place for place, label in enumerate(self._log.arms)}

    def _tabulated(self, answers: Iterable[Any]) -> Answers:
        """Answers that list the same arms are converted together."""
        alike: dict[Any, tuple[list[int], list[Any]]] = {}
        for row, answer in enumerate(answers):
            arms, values = self._split(answer)
            rows, chances = alike.setdefault(arms, ([], []))
            rows.append(row)
            chances.append(values)
        parts, places, named = [], self._logged_places(), set[str]()
        for arms, (rows, chances) in alike.items():
            columns, block = np.array(_columns_of(arms, places, named), np.int64), _normalised(arms, chances)
            given = np.nonzero(block)
            parts.append((block[given], np.array(rows)[given[0]], columns[given[1]]))
        shares, *cells = map(np.concatenate, zip(*parts, strict=True))
        table: csr_array = csr_array((shares, tuple(cells)), (cells[0].max() + 1, len(places)))
        return Answers(list(places), named, table)

    def _split(self, answer: Any) -> tuple[Any, tuple[Any, ...]]:
        if type(answer) is not dict:
            if isinstance(answer, str | int | np.integer):
                return (answer,), (1.0,)
            if not hasattr(answer, "keys"):
                return self._numbered(answer)
            answer = dict(answer)
        return tuple(answer), tuple(answer.values())

    def _numbered(self, answer: Any) -> tuple[Any, tuple[Any, ...]]:
        if not hasattr(answer, "__len__") or not all(map(str.isdecimal, self._log.arms)):
            raise InputError(
                f"The policy gave {answer!r}. It must give a dict of each arm's chance, or one arm; "
                "a list of chances will do only where the arms are numbered from 0."
            )
        return range(len(answer)), tuple(answer)


def _columns_of(arms: Any, places: dict[str, int], named: set[str]) -> list[int]:
    """The arms are added to `places` and `named`."""
    labels = list(map(as_text, arms))
    named.update(labels)
    columns = [places.setdefault(label, len(places)) for label in labels]
    if len(set(columns)) < len(columns):
        raise InputError(f"A log cannot tell all of the arms {list(arms)} apart; rename them.")
    return columns


def _normalised(arms: Any, answers: list[Any]) -> Floats:
    chances = as_floats(answers, "The policy's chances")
    totals = chances.sum(axis=1)
    if not (good := (chances >= 0).all(axis=1) & (np.abs(totals - 1) <= SUM_TOLERANCE)).all():
        shown = {as_text(arm): x for arm, x in zip(arms, chances[good.argmin()].tolist(), strict=True) if x}
        raise InputError(f"The policy's chances must be at least 0 and sum to 1, but it gave {shown}.")
    return np.asarray(chances / totals[:, None])
