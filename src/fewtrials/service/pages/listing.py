"""The folder's studies, each with its state in a line. No slow or damaged one keeps the list from showing."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from fewtrials.errors import FewtrialsError
from fewtrials.report.aims import aims
from fewtrials.report.phrases import counted
from fewtrials.report.verdict import Verdict
from fewtrials.service.folder import Stamp, open_study, stamp, study_files
from fewtrials.service.pages.visit import Visit
from fewtrials.service.replies import Reply
from fewtrials.store.decision_log import BanditHead

# Seconds for one study's verdict, and after which no further one is begun.
PATIENCE = 5.0


class Listed(NamedTuple):
    kind: str = "unread"
    line: str = "Open it to see its verdict."
    aims: str = ""


_states: dict[str, tuple[Stamp, Listed]] = {}


def home(visit: Visit) -> Reply:
    deadline = time.monotonic() + PATIENCE
    stamps = {name: stamp(path) for name, path in study_files().items()}
    states = {name: state for name, (as_of, state) in _states.items() if stamps.get(name) == as_of}
    for name in sorted(set(stamps) - set(states), key=lambda name: stamps[name].size):
        if time.monotonic() < deadline:
            states[name] = _judged(name)
            _states[name] = stamps[name], states[name]
    latest_first = sorted(stamps, key=lambda name: -stamps[name].changed)
    studies = [(name, _day(stamps[name]), states.get(name, Listed())) for name in latest_first]
    return visit.page("home", studies=studies)


def bandit_states(heads: list[BanditHead]) -> dict[str, str]:
    states = {}
    for head in heads:
        counts = f"{counted(head.choices, 'choice')} made, and {counted(head.rewards, 'reward')} sent."
        states[str(head.name)] = f"Retired. {counts}" if head.retired else counts
    return states


def remember(name: str, as_of: Stamp, verdict: Verdict) -> None:
    _states[name] = as_of, _state(verdict)


def _judged(name: str) -> Listed:
    try:
        with _within(PATIENCE):
            return _state(open_study(name).best())
    except FewtrialsError as error:
        return Listed("damaged", str(error))
    except _OutOfTime:
        return Listed()
    except Exception:
        logging.exception("The study %s could not be judged.", name)
        return Listed()


def _state(verdict: Verdict) -> Listed:
    settings = verdict.standings.settings
    out = f" {counted(verdict.pending, 'run')} out." if verdict.pending and not settings.traffic else ""
    if not verdict.observations:
        return Listed("new", f"No results yet.{out}", aims(settings))
    return Listed("settled" if verdict.settled else "open", verdict.sentences[0] + out, aims(settings))


def _day(as_of: Stamp) -> str:
    return f"{datetime.fromtimestamp(as_of.changed / 1e9, UTC).astimezone():%d %b %Y}".lstrip("0")


class _OutOfTime(BaseException):
    """Like Ctrl-C, which an open study is made to survive."""


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise _OutOfTime

    if sys.platform == "win32":  # it has no such timer
        yield
        return
    earlier = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
