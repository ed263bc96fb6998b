"""Why a test against a control stands as it does. `report/readout_reasons.py` has the sentences."""

from enum import auto

from fewtrials.search.reasons import Kind, Role


class Readout(Kind):
    BROKEN_SPLIT = (Role.OBJECTION, auto())

    NO_CONTROL = (Role.REQUEST, auto())
    NOT_COMPARED = (Role.REQUEST, auto())
    NO_SPREAD = (Role.REQUEST, auto())

    DOUBTFUL_SPLIT = (Role.WAIT, auto())

    OFF_PLAN = (Role.WARNING, auto())
    COVARIATE_DIFFERS = (Role.WARNING, auto())

    EVERY_LOOK = (Role.ASSUMPTION, auto())
    WITHIN_BLOCKS = (Role.ASSUMPTION, auto())
    NO_RARER = (Role.ASSUMPTION, auto())
    COVARIATE = (Role.ASSUMPTION, auto())
