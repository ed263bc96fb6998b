"""The default model, for measured outcomes."""

from collections.abc import Iterator

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.search.rounds import draw_counts
from fewtrials.search.shrinkage.analysis import Analysis, Question
from fewtrials.search.shrinkage.judgement import Judgement
from fewtrials.search.shrinkage.noise import Results
from fewtrials.search.shrinkage.planning import batch_size, earning_shares, plan_runs, runs_to_go
from fewtrials.search.shrinkage.safeguards import awaits_rare_outcome
from fewtrials.study.methods.fitted import FittedMethod
from fewtrials.study.methods.method import Outcomes, Proposal
from fewtrials.study.phrases import counted, variant

NOISE_ASSUMPTIONS = {
    "stated": "This assumes independent runs, with noise no larger than the stated sigma.",
    "binary": "This assumes independent runs; their outcomes are all 0 or 1, which sets their noise.",
    "identical": "Every repeat has given the same outcome, so this assumes that there is no noise.",
    "equal": "This assumes independent runs, with roughly bell-shaped noise of one size for all variants.",
    "unequal": (
        "Some variants are noisier than others, so each is judged by its own noise. "
        "This assumes independent runs, and no rare outcome far beyond those seen."
    ),
}


class AutoMethod(FittedMethod[Analysis, Judgement]):
    def propose(self, runs: int | None, pending: Ints, rng: np.random.Generator) -> Proposal:
        analysis, judgement = self._current()
        runs = runs or batch_size(analysis, judgement, pending)
        if self._setup.goal == "best":
            return Proposal(plan_runs(analysis, judgement, runs, pending, self._failed, rng))
        shares = earning_shares(analysis, judgement, rng)
        return Proposal(draw_counts(shares, runs, rng), shares)

    def _fit(self, rows: Outcomes) -> tuple[Analysis, Judgement | None]:
        setup = self._setup
        question = Question(
            kernel=self._kernel,
            available=setup.available,
            within=setup.within,
            delta=setup.delta,
            sigma=setup.sigma,
            bounds=setup.bounds or (-np.inf, np.inf),
            ideal=np.inf if setup.ideal is None else setup.ideal,
            seed=setup.seed,
        )
        results = Results(rows.candidate, rows.block, rows.trials, rows.total, np.zeros(len(rows)))
        analysis = Analysis(question, results)
        return analysis, Judgement.of(analysis)

    def _intervals(self, fit: Analysis) -> tuple[Floats, Floats, Floats]:
        return fit.intervals()

    def _runs_to_go(self, judgement: Judgement) -> int:
        return runs_to_go(judgement)

    def _assumptions(self, judgement: Judgement) -> Iterator[str]:
        kind = judgement.noise.kind
        if judgement.sure and not judgement.settled:
            untried = int(judgement.owed[judgement.analysis.runs == 0].sum())
            repeats = int(judgement.owed.sum()) - untried
            waits = [f"{counted(untried, 'more variant')} to be tried"] if untried else []
            waits += [f"up to {counted(repeats, 'repeat run')} to check the noise"] if repeats else []
            yield f"That chance rests on few results, so the verdict waits for {' and '.join(waits)}."
            if awaits_rare_outcome(judgement.noise):
                yield "Zeros may hide a rare outcome; if there is no noise at all, set sigma to 0."
        elif not judgement.sure and judgement.probability >= 1 - judgement.allowed:
            yield "A lead this size can come and go over repeated looks, so the verdict waits for more."
        if not judgement.settled and (wild := judgement.noise.wild) is not None:
            name = variant(self._setup.space.describe(wild))
            yield f"One result of {name} makes nearly all of the noise; if it is a slip, correct it."
        if self._setup.sigma is not None and kind != "stated":
            yield "Repeats differ more than the stated sigma allows, so the noise was learned instead."
        yield NOISE_ASSUMPTIONS[kind]
        if judgement.near_ideal:
            yield "It also assumes that no variant's true value is beyond the stated ideal or bounds."
        if self._setup.blocked:
            yield "It also assumes that a block shifts all variants alike; estimates are for the average one."
