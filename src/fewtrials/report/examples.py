"""The sentence for each reason that an evaluation on shared examples can give."""

from fewtrials.search.examples.reasons import Graded
from fewtrials.search.reasons import Kind

SENTENCES: dict[Kind, str] = {
    Graded.UNBOUNDED: (
        "The outcomes are not all 0 or 1 and have no stated bounds, so any example not yet graded could "
        "change the answer, and only grading everything will settle it. To stop sooner, state them "
        "{Remedy.BOUNDS}."
    ),
    Graded.STALLED: (
        "Nothing that could settle it is left to grade: the answer depends on {runs} with no score, above "
        "all of {variant}. Add scores for those (export shows the failed ones), retire their examples or "
        "that variant, or widen within."
    ),
    Graded.FAILING: (
        "The last {runs} of {variant} all failed, and a variant cannot be ruled out without scores. Retire "
        "it, or mend its grader and add a score of it (export shows the failed runs, and next gives more)."
    ),
    Graded.LEADER_ALONE: (
        "The scores of {variants} should suffice once the leader has met more examples, so they are not "
        "being graded."
    ),
    Graded.IMPORTED: (
        "The study did not draw the examples of {runs}. Those scores count and are not asked for again, but "
        "prove nothing of the other examples."
    ),
    Graded.AWAITED: "Until a pending score is added, the proof counts it at its worst.",
    Graded.FAILED: (
        "No usable score came from {runs}, {most:,} of {variant}. The proof counts each at its worst, which "
        "slows it. They are not asked for again, but their scores may still be added."
    ),
    Graded.BARRED: (
        "The candidates leave out {runs} of a variant on an example that others meet, {most:,} of {variant}. "
        "The proof counts each at its worst. To have them graded, add the variants again "
        "{Remedy.ADD}; to leave them out for all, retire those examples."
    ),
    Graded.REGRADED: (
        "Only a variant's first score on an example counts, which leaves out {runs}. To replace a score, add "
        "it under its run {Remedy.CORRECT}."
    ),
    Graded.STRAYS: "Left out, as their variant or example is none of the study's: {runs}.",
    Graded.TIED: "It is tied exactly with {variants} besides.",
    Graded.EXACT: (
        "On this set of examples ({examples:,}) the answer is certain: no score is missing that could change "
        "it. It says nothing of other examples."
    ),
    Graded.THESE_EXAMPLES: (
        "The verdict is about the mean over this set of examples ({examples:,}). It assumes that a score "
        "does not depend on when it is asked for."
    ),
}
