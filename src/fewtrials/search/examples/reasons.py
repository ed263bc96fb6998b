"""Why the verdict of an evaluation is as it is. `report/examples.py` has the sentence for each."""

from enum import auto

from fewtrials.search.reasons import Kind, Role


class Graded(Kind):
    UNBOUNDED = (Role.OBJECTION, auto())
    STALLED = (Role.OBJECTION, auto())
    FAILING = (Role.OBJECTION, auto())

    LEADER_ALONE = (Role.WAIT, auto())
    IMPORTED = (Role.WAIT, auto())
    AWAITED = (Role.WAIT, auto())

    FAILED = (Role.WARNING, auto())
    BARRED = (Role.WARNING, auto())
    REGRADED = (Role.WARNING, auto())
    STRAYS = (Role.WARNING, auto())

    TIED = (Role.ASSUMPTION, auto())
    EXACT = (Role.ASSUMPTION, auto())
    THESE_EXAMPLES = (Role.ASSUMPTION, auto())
