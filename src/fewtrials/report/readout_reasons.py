"""The sentence for each reason of a test against a control, or of the check of a split."""

from fewtrials.search.control.reasons import Readout
from fewtrials.search.reasons import Kind

_DEPARTURE = "{variant} had {share:.2%} of {visitors:,} visitors{where}, where {meant:.2%} was meant"
READOUT_SENTENCES: dict[Kind, str] = {
    Readout.BROKEN_SPLIT: (
        f"The split is broken (a sample ratio mismatch): {_DEPARTURE}, and chance does not explain that. If "
        "visitors were lost or sent astray, the rest mislead, so mend the cause and the counts. If another "
        'split was meant, change split to that, or to "free".'
    ),
    Readout.DOUBTFUL_SPLIT: (
        "It would be settled, but {variant} is {part:.1%} short of its share. That may be chance; if "
        "visitors were lost, they could account for the result."
    ),
    Readout.NO_CONTROL: "The control has no results yet.",
    Readout.NOT_COMPARED: "No {block} yet has results of both the control and {variant}{and_others}.",
    Readout.NO_SPREAD: (
        "Too few values of {outcome} differ to show how much it varies; if it has known limits, state "
        "them as its bounds."
    ),
    Readout.OFF_PLAN: (
        f"The traffic departs from the planned split: {_DEPARTURE}. If that was not by choice, visitors may "
        "have been lost, and the rest mislead."
    ),
    Readout.COVARIATE_DIFFERS: (
        "The covariate of {variant} differs from the control's by more than chance explains. If it was not "
        "known before assignment, taking it out biases the lift."
    ),
    Readout.EVERY_LOOK: (
        "The intervals hold together, at every look, by a large-sample approximation. This assumes that each "
        "{subject} counts once and was given a variant at random."
    ),
    Readout.WITHIN_BLOCKS: (
        "Variants are compared within each of {blocks}{as_they_came}, and a lift is the average over those."
    ),
    Readout.NO_RARER: "It also assumes no outcome far rarer and larger than those seen.",
    Readout.COVARIATE: "The covariate removes {part:.0%} of the variance, and must predate assignment.",
}
