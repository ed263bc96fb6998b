"""The library's remedies in the pages' words: where on them each option is found."""

from fewtrials.remedies import Remedy

_UNDER_RESULTS = "upload it again under Results."
_AUTOMATIC = "choose the model auto under Settings."
PLACES = {
    Remedy.CORRECT: "as a correction",
    Remedy.CORRECTING: "a correction",
    Remedy.OLD_ROWS: "Choose below which of them are to count.",
    Remedy.ONLY_NEW: "with only its new rows counted",
    Remedy.AGAIN: "with every row counted",
    Remedy.AS_TOTALS: "as totals so far",
    Remedy.AS_PERIODS: "as each period's own counts",
    Remedy.NOT_AS_TOTALS: "say so below",
    Remedy.IGNORE: "under “Columns to leave out”",
    Remedy.IGNORE_RUN: "with the button below",
    Remedy.ADD_TO_FILE: _UNDER_RESULTS,
    Remedy.ADD_TO_STUDY: _UNDER_RESULTS,
    Remedy.ADD: "under Settings",
    Remedy.ADD_WHOLE: "Upload a table of the new combinations.",
    Remedy.WAS: "under “Add a factor”",
    Remedy.DESCRIBE: "under “Known properties”",
    Remedy.BOUNDS: "under Settings, as the possible values",
    Remedy.PERIOD: "under Settings, by day or by week",
    Remedy.AUTO_IN_FILE: _AUTOMATIC,
    Remedy.AUTO_IN_STUDY: _AUTOMATIC,
    Remedy.BASELINE: "as the baseline",
    Remedy.MEAN_AND_SD: "as in 1.05, 15",
    Remedy.FORBID: "under “Never run”",
    Remedy.CONTROL: "under “Control”",
    Remedy.BLOCK: "under “Column of days”",
    Remedy.PLOT: "under “Column of plots”",
    Remedy.BLOCK_BY_DAY: "with {!r} as its column of days, grouped by day",
    Remedy.COUNTS: "in a new study whose rows are counts",
    Remedy.SD: "under “Standard deviations”, as in {} = its column",
    Remedy.SIGMA: "under “Known noise”",
    Remedy.PER: "with the amount {!r}, and {!r} under “Divide by”",
    Remedy.FACTORS: "under “Factors”, as in name = A, B",
    Remedy.HAVE: "from Design, under “Build on runs already made”",
    Remedy.OUTCOME: "under “What you measure”",
}
