"""One replay of a campaign by one tool at its defaults, from a first batch that depends only on the seed.

A player is a function: given the results of the last batch and a size, it returns the next batch.
"""

import time

import numpy as np
import pandas as pd

import fewtrials as ft
from benchmarks.campaign_problems import OUTCOME, SURFACES, rows_of, several_outcomes

TABLE_BATCH, TABLE_RUNS = 12, 96


class Timed:
    """A player that counts its own CPU time, so that the lab's is left out."""

    def __init__(self, player, *arguments):
        self.seconds = 0
        self.play = self._timed(player, *arguments)

    def __call__(self, results, size):
        return self._timed(self.play, results, size)

    def _timed(self, function, *arguments):
        started = time.process_time()
        result = function(*arguments)
        self.seconds += time.process_time() - started
        return result


def study_of(surface, **settings):
    factors = {name: ft.Range(*ends) for name, ends in surface.ranges.items()} | surface.categories
    return ft.Study(factors, minimize=OUTCOME, mixture=surface.mixture, **settings)


def playing(study):
    def play(results, size):
        study.add(results)
        return pd.DataFrame(study.next_columns(size))

    return play


def baybe_playing(space, objective, seed):
    from baybe import Campaign, active_settings

    active_settings.random_seed = seed
    campaign = Campaign(space, objective)

    def play(results, size):
        campaign.add_measurements(results)
        return campaign.recommend(size)

    return play


def baybe_on_ranges(surface, seed):
    from baybe.parameters import CategoricalParameter, NumericalContinuousParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    parameters = [NumericalContinuousParameter(*one) for one in surface.ranges.items()]
    parameters += [CategoricalParameter(*one) for one in surface.categories.items()]
    return baybe_playing(SearchSpace.from_product(parameters), NumericalTarget(OUTCOME, minimize=True), seed)


def baybe_on_table(table, seed):
    from baybe.objectives import ParetoObjective
    from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    parameters = [
        (NumericalDiscreteParameter if column.dtype.kind in "if" else CategoricalParameter)(
            name, column.unique().tolist()
        )
        for name, column in table.candidates.items()
    ]
    objective = ParetoObjective([NumericalTarget(name) for name in table.truth])
    return baybe_playing(SearchSpace.from_dataframe(table.candidates, parameters), objective, seed)


def optuna_on_ranges(surface, seed):
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {name: FloatDistribution(*ends) for name, ends in surface.ranges.items()}
    space |= {name: CategoricalDistribution(levels) for name, levels in surface.categories.items()}
    study, out = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed)), []

    def play(results, size):
        if not out:
            for run in results[list(space)].to_dict("records"):
                study.enqueue_trial(run)
                out.append(study.ask(space))
        for trial, value in zip(out, results[OUTCOME], strict=True):
            study.tell(trial, value)
        out[:] = [study.ask(space) for _ in range(size)]
        return pd.DataFrame([trial.params for trial in out])

    return play


ON_RANGES = {
    "fewtrials": lambda surface, seed: playing(study_of(surface, seed=seed)),
    "BayBE": baybe_on_ranges,
    "Optuna": optuna_on_ranges,
}
ON_TABLES = {
    "fewtrials": lambda table, seed: playing(
        ft.Study(table.candidates, maximize=list(table.truth), seed=seed)
    ),
    "BayBE": baybe_on_table,
}


def ranges(folder, tool, problem, seed, noise):
    """The true loss of each run."""
    surface, rng = SURFACES[problem], np.random.default_rng([13, seed])
    play = Timed(ON_RANGES[tool], surface, seed)
    runs = surface.draw(surface.start, rng)
    losses = surface.loss(runs).tolist()
    while len(losses) < surface.budget:
        measured = rng.normal(surface.function(runs), noise * surface.span)
        runs = play(runs.assign(**{OUTCOME: measured}), surface.batch)[list(runs)]
        losses += surface.loss(runs).tolist()
    return {"runs": losses, "seconds": play.seconds}


def tradeoffs(folder, tool, problem, seed, outcomes, rows):
    """The table's row of each run, without noise."""
    table = several_outcomes(folder, problem, outcomes, rows)
    play, known = Timed(ON_TABLES[tool], table, seed), table.candidates.join(table.truth)
    made = np.random.default_rng([17, seed]).choice(len(known), TABLE_BATCH, replace=False).tolist()
    while len(made) < TABLE_RUNS:
        made += rows_of(table, play(known.iloc[made[-TABLE_BATCH:]], TABLE_BATCH)).tolist()
    return {"runs": made, "seconds": play.seconds}
