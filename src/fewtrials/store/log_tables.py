"""The tables of the service's decision log, version 1.

Choices, rewards and steps are only ever added. A bandit's row says how far they go, and each writer locks
that row first. So its choices and steps are numbered in the order of their commits, with no gaps, which the
numbers from a PostgreSQL sequence would not be.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

VERSION = 1
METADATA = MetaData()


def _column(name: str, kind: Any, **more: Any) -> Column[Any]:
    return Column(name, kind, **{"nullable": False, **more})


def _of_a_bandit(name: str, *parts: Any, **options: Any) -> Table:
    return Table(
        name, METADATA, _column("bandit", Integer, primary_key=True, autoincrement=False), *parts, **options
    )


FORMAT = Table("fewtrials_format", METADATA, _column("version", Integer))
BANDITS = Table(
    "fewtrials_bandits",
    METADATA,
    _column("key", Integer, primary_key=True),  # never given out again, unlike a name
    _column("name", Text, nullable=True, unique=True),  # none while its log is being purged
    _column("origin", Text),  # random, and so also unlike that of a bandit in another database
    _column("settings", Text),  # JSON
    _column("context_names", Text),  # JSON
    _column("retired", Boolean),
    _column("choices", BigInteger),
    _column("rewards", BigInteger),
    _column("closed", BigInteger),  # choices up to this number have had their wait
    _column("steps", BigInteger),
    _column("latest", Double),  # no later write is given an earlier time
    _column("oldest_open", Double, nullable=True),  # the time of choice closed + 1
    _column("only_rates", Boolean),  # every reward has been from 0 to 1
    sqlite_autoincrement=True,
)
CHOICES = _of_a_bandit(
    "fewtrials_choices",
    _column("number", BigInteger, primary_key=True),
    _column("id", Text),
    _column("time", Double),
    _column("arm", Text),
    _column("probability", Double),
    _column("user_id", Text, nullable=True),
    _column("context", Text),  # JSON
    Index("fewtrials_choices_id", "bandit", "id", unique=True),
)
Index(
    "fewtrials_choices_user",
    CHOICES.c.bandit,
    CHOICES.c.user_id,
    CHOICES.c.number,
    sqlite_where=CHOICES.c.user_id.is_not(None),
    postgresql_where=CHOICES.c.user_id.is_not(None),
)
REWARDS = _of_a_bandit(
    "fewtrials_rewards",
    _column("number", BigInteger, primary_key=True),  # of the choice
    _column("time", Double),
    _column("reward", Double),
    sqlite_with_rowid=False,
)
# The id of a request that was answered with its user's open choice.
ALIASES = _of_a_bandit(
    "fewtrials_aliases",
    _column("id", Text, primary_key=True),
    _column("number", BigInteger),
    sqlite_with_rowid=False,
)
# What every worker learns from, in order: a run of choices that has closed, or new settings.
STEPS = _of_a_bandit(
    "fewtrials_steps",
    _column("number", BigInteger, primary_key=True),
    _column("closed", BigInteger),
    _column("settings", Text, nullable=True),
)
Index(
    "fewtrials_steps_settings",
    STEPS.c.bandit,
    STEPS.c.closed,
    sqlite_where=STEPS.c.settings.is_not(None),
    postgresql_where=STEPS.c.settings.is_not(None),
)
# A saved policy as of one step. It only saves time, and may be deleted.
SNAPSHOTS = _of_a_bandit(
    "fewtrials_snapshots",
    _column("step", BigInteger),
    _column("closed", BigInteger),
    _column("settings", Text),
    _column("policy", LargeBinary),
)
