"""Reading and adding to the decision log, over one connection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select, tuple_

from fewtrials.store.log_database import LogDatabase
from fewtrials.store.log_tables import ALIASES, BANDITS, CHOICES, REWARDS, SNAPSHOTS, STEPS

# Choices in one step, and rows purged in one transaction: few enough to keep nobody waiting.
STEP_CHOICES, PURGED_ROWS = 2000, 10_000


@dataclass(slots=True)
class BanditHead:
    """A row of the table of bandits, which describes its fields."""

    key: int
    name: str | None
    origin: str
    settings: str
    context_names: str = "[]"
    retired: bool = False
    choices: int = 0
    rewards: int = 0
    closed: int = 0
    steps: int = 0
    latest: float = 0.0
    oldest_open: float | None = None
    only_rates: bool = True


class LoggedChoice(NamedTuple):
    number: int
    id: str
    time: float
    arm: str
    probability: float
    reward: float | None = None


_BANDIT: Any = bindparam("bandit")
_KEYS: Any = bindparam("keys", expanding=True)
_STATE = [name for name in BanditHead.__slots__ if name != "key"]
_ITS_REWARD = (REWARDS.c.bandit == CHOICES.c.bandit) & (REWARDS.c.number == CHOICES.c.number)
_LOGGED = select(*(CHOICES.c[name] for name in LoggedChoice._fields[:-1]), REWARDS.c.reward)
_LOGGED = _LOGGED.select_from(CHOICES.outerjoin(REWARDS, _ITS_REWARD)).where(CHOICES.c.bandit == _BANDIT)
_IN_RUN = CHOICES.c.number.between(bindparam("first"), bindparam("last"))
# Built once, since building a statement costs more than running it.
_NAMED = select(BANDITS).where(BANDITS.c.name.in_(_KEYS)).order_by(BANDITS.c.key)
_LOCKED = _NAMED.with_for_update()
_SAVE = BANDITS.update().where(BANDITS.c.key == _BANDIT)
_BY_ID = _LOGGED.where(CHOICES.c.id.in_(_KEYS))
_BY_NUMBER = _LOGGED.where(CHOICES.c.number.in_(_KEYS))
_BY_ALIAS = select(ALIASES.c.id, ALIASES.c.number).where(ALIASES.c.bandit == _BANDIT, ALIASES.c.id.in_(_KEYS))
_BY_USER = select(CHOICES.c.user_id, *_LOGGED.selected_columns[:-1]).where(
    CHOICES.c.bandit == _BANDIT, CHOICES.c.user_id.in_(_KEYS), CHOICES.c.number > bindparam("closed")
)
_RUN = (
    select(*_LOGGED.selected_columns, CHOICES.c.context)
    .select_from(
        CHOICES.outerjoin(
            REWARDS, _ITS_REWARD & REWARDS.c.number.between(bindparam("first"), bindparam("last"))
        )
    )
    .where(CHOICES.c.bandit == _BANDIT, _IN_RUN)
    .order_by(CHOICES.c.number)
)
_TIMES = select(CHOICES.c.time).where(CHOICES.c.bandit == _BANDIT, _IN_RUN).order_by(CHOICES.c.number)
_STEPS = (
    select(STEPS.c.number, STEPS.c.closed, STEPS.c.settings)
    .where(STEPS.c.bandit == _BANDIT, STEPS.c.number.between(bindparam("first"), bindparam("last")))
    .order_by(STEPS.c.number)
)


class DecisionLog:
    """A method that changes a head needs it locked, and leaves it to be saved."""

    def __init__(self, database: LogDatabase, connection: Connection) -> None:
        self._database, self._connection = database, connection

    def _rows(self, statement: Any, head: BanditHead, **values: Any) -> Sequence[Any]:
        return self._connection.execute(statement, {"bandit": head.key, **values}).all()

    def now(self) -> float:
        return self._database.now(self._connection)

    def heads(self) -> list[BanditHead]:
        return [BanditHead(*row) for row in self._connection.execute(select(BANDITS).order_by(BANDITS.c.key))]

    def named(self, names: Collection[str], *, lock: bool) -> dict[str, BanditHead]:
        """Locks are taken in one order, so that two writers never wait for each other."""
        rows = self._connection.execute(_LOCKED if lock else _NAMED, {"keys": list(names)}).all()
        heads = {row.name: BanditHead(*row) for row in rows}
        if lock and heads:
            now = self.now()
            for head in heads.values():
                head.latest = max(head.latest, now)
        return heads

    def save(self, head: BanditHead) -> None:
        self._connection.execute(
            _SAVE, {"bandit": head.key, **{name: getattr(head, name) for name in _STATE}}
        )

    def count_under_lock(self) -> int:
        self._database.lock_names(self._connection)
        return self._connection.execute(select(func.count(BANDITS.c.name))).scalar_one()

    def create(self, head: BanditHead) -> None:
        statement = BANDITS.insert().values({name: getattr(head, name) for name in _STATE})
        inserted: Any = self._connection.execute(statement).inserted_primary_key
        head.key = inserted[0]

    def by_id(self, head: BanditHead, ids: Collection[str]) -> dict[str, LoggedChoice]:
        if not ids:
            return {}
        found = {row[1]: LoggedChoice(*row) for row in self._rows(_BY_ID, head, keys=list(ids))}
        others = [key for key in ids if key not in found]
        if others and (aliases := self._rows(_BY_ALIAS, head, keys=others)):
            numbers = [number for _, number in aliases]
            choices = {row[0]: LoggedChoice(*row) for row in self._rows(_BY_NUMBER, head, keys=numbers)}
            found |= {key: choices[number] for key, number in aliases}
        return found

    def by_user(self, head: BanditHead, users: Collection[str]) -> dict[str, list[LoggedChoice]]:
        """Their choices that no step has closed, oldest first."""
        found: dict[str, list[LoggedChoice]] = {}
        rows = self._rows(_BY_USER, head, keys=list(users), closed=head.closed) if users else ()
        for user, *choice in sorted(rows, key=lambda row: row[1]):
            found.setdefault(user, []).append(LoggedChoice(*choice))
        return found

    def run(self, head: BanditHead, after: int, last: int) -> Sequence[Any]:
        """The fields of a logged choice, and then its context."""
        return self._rows(_RUN, head, first=after + 1, last=last)

    def add_choices(self, head: BanditHead, choices: Sequence[tuple[LoggedChoice, str | None, str]]) -> None:
        """Each with its user and its context, and numbered on from the head."""
        rows = [(head.key, *choice[:-1], user, context) for choice, user, context in choices]
        self._database.append(self._connection, CHOICES, rows)
        if rows and head.choices == head.closed:
            head.oldest_open = head.latest
        head.choices += len(rows)

    def add_aliases(self, head: BanditHead, numbers: dict[str, int]) -> None:
        self._database.append(self._connection, ALIASES, [(head.key, *pair) for pair in numbers.items()])

    def add_rewards(self, head: BanditHead, rewards: dict[int, float]) -> None:
        rows = [(head.key, number, head.latest, reward) for number, reward in rewards.items()]
        self._database.append(self._connection, REWARDS, rows)
        head.rewards += len(rows)
        head.only_rates &= all(0 <= reward <= 1 for reward in rewards.values())

    def add_step(self, head: BanditHead, *, new_settings: bool) -> None:
        head.steps += 1
        row = head.key, head.steps, head.closed, head.settings if new_settings else None
        self._database.append(self._connection, STEPS, [row])

    def close_some(self, head: BanditHead, wait: float) -> bool:
        """A step's worth of the choices whose wait has ended. False if there are none."""
        if head.oldest_open is None or head.oldest_open + wait > head.latest:
            return False
        rows = self._rows(_TIMES, head, first=head.closed + 1, last=head.closed + STEP_CHOICES + 1)
        count = sum(time + wait <= head.latest for (time,) in rows[:STEP_CHOICES])
        head.closed, head.oldest_open = head.closed + count, rows[count][0] if count < len(rows) else None
        self.add_step(head, new_settings=False)
        return True

    def steps(self, head: BanditHead, after: int, last: int) -> Sequence[Any]:
        return self._rows(_STEPS, head, first=after + 1, last=last)

    def settings_history(self, head: BanditHead) -> list[tuple[int, str]]:
        """Each of the bandit's settings, with the choices that had closed before it came."""
        statement = select(STEPS.c.number, STEPS.c.closed, STEPS.c.settings)
        rows = self._rows(statement.where(STEPS.c.bandit == _BANDIT, STEPS.c.settings.is_not(None)), head)
        return [(closed, settings) for _, closed, settings in sorted(rows)]

    def snapshot(self, head: BanditHead) -> Any:
        return next(iter(self._rows(select(SNAPSHOTS).where(SNAPSHOTS.c.bandit == _BANDIT), head)), None)

    def snapshot_position(self, head: BanditHead) -> tuple[int, int]:
        """Its step, and the choices that it has learned from."""
        rows = self._rows(
            select(SNAPSHOTS.c.step, SNAPSHOTS.c.closed).where(SNAPSHOTS.c.bandit == _BANDIT), head
        )
        return (rows[0][0], rows[0][1]) if rows else (0, 0)

    def replace_snapshot(
        self, head: BanditHead, step: int, closed: int, settings: str, policy: bytes
    ) -> None:
        self._connection.execute(SNAPSHOTS.delete().where(SNAPSHOTS.c.bandit == head.key))
        self._database.append(self._connection, SNAPSHOTS, [(head.key, step, closed, settings, policy)])

    def purge_some(self, key: int) -> bool:
        """Of the rows of a bandit that has lost its name. False once all are gone."""
        for table in (SNAPSHOTS, ALIASES, REWARDS, CHOICES, STEPS):
            some = select(*table.primary_key).where(table.c.bandit == key).limit(PURGED_ROWS)
            if self._connection.execute(table.delete().where(tuple_(*table.primary_key).in_(some))).rowcount:
                return True
        self._connection.execute(BANDITS.delete().where(BANDITS.c.key == key))
        return False
