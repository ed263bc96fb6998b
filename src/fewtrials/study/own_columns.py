"""The columns that people add to a run sheet for themselves."""

import re

from fewtrials.record.experiment import Experiment
from fewtrials.tables.cells import fold

_REMARKS = re.compile(r"(note|comment|remark)s?")
_SERIALS = re.compile(r"unnamed: 0|((run|trial|exp|experiment|sample|test)[ ._]*)?(#|no\.?|nr\.?|number|id)?")


def likely_factors(made: Experiment) -> list[str]:
    """Without remarks, and without a serial number that is headed as one and counts the rows."""

    def counts_rows(name: str) -> bool:
        serials = made.table.serials(name)
        return len(set(serials)) == len(serials) and bool(serials.max(initial=0) <= len(made.whole))

    return [
        name
        for name in made.others
        if not (_REMARKS.fullmatch(fold(name)) or (_SERIALS.fullmatch(fold(name)) and counts_rows(name)))
    ]
