"""The parts of messages that say how an option is used, which depends on where their reader is.

A message names its cause in its own words, and takes its remedy from here. That is worded for Python and the
command, unless another front door has put its own words in force, as a translation would be.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, unique


@unique
class Remedy(Enum):
    """Write one into a message as it is raised or told, and never into a constant."""

    # Of results
    CORRECT = "with correct=True (--correct)"
    CORRECTING = "correct=True (--correct)"
    OLD_ROWS = (
        "Add the table with only_new=True (--only-new) to count only the new rows, correct=True "
        "(--correct) to let it replace the old ones, or again=True (--again) to count every row."
    )
    ONLY_NEW = "with only_new=True (--only-new)"
    AGAIN = "with again=True (--again)"
    AS_TOTALS = "with cumulative=True (--cumulative)"
    AS_PERIODS = "with cumulative=False (--no-cumulative)"
    NOT_AS_TOTALS = "leave out cumulative=True (--cumulative)"
    IGNORE = "with ignore= (--ignore)"
    IGNORE_RUN = "with ignore='run' (--ignore run)"
    ADD_TO_FILE = "fewtrials add {} FILE"
    ADD_TO_STUDY = "study.add(table)"
    # Of a study that exists
    ADD = "with change(add=...) (fewtrials change --add)"
    ADD_WHOLE = (
        "Give them beside it, as in --add {}=VALUE, or give a table of the new candidates "
        "(--candidates FILE)."
    )
    WAS = "with was= (--was {}=LEVEL)"
    DESCRIBE = "with describe= (--describe {}=FILE)"
    BOUNDS = "with change(bounds=(low, high)) (fewtrials change --bounds)"
    PERIOD = 'with change(period="day") (fewtrials change --period day), or "week"'
    AUTO_IN_FILE = "run: fewtrials change {} --model auto"
    AUTO_IN_STUDY = 'run: study.change(model="auto")'
    BASELINE = "with baseline= (--baseline)"
    MEAN_AND_SD = "as in baseline=(1.05, 15) (--baseline 1.05,15)"
    # Of a new study, design or fit
    FORBID = "with forbid= (--forbid)"
    CONTROL = "with control= (--control)"
    BLOCK = "with block= (--block)"
    PLOT = "with plot= (--plot)"
    BLOCK_BY_DAY = "with block={!r} and period='day'"
    COUNTS = "as in rate=({!r}, 'visitors')"
    SD = "with sd={{{0!r}: COLUMN}} (--sd {0}=COLUMN)"
    SIGMA = "with sigma= (--sigma)"
    PER = "with maximize={!r} and per={!r}"
    FACTORS = "with factors= (--factors)"
    HAVE = "from design, with have= (--have)"
    OUTCOME = "with outcome= (--outcome)"

    def of(self, *names: object) -> str:
        wording = _wording.get()
        return (self.value if wording is None else wording[self]).format(*names)

    def __str__(self) -> str:
        return self.of()


_wording: ContextVar[Mapping[Remedy, str] | None] = ContextVar("wording", default=None)


@contextmanager
def worded(wording: Mapping[Remedy, str]) -> Iterator[None]:
    token = _wording.set(wording)
    try:
        yield
    finally:
        _wording.reset(token)
