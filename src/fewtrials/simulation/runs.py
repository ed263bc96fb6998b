"""One run of one policy, batch or online, through the calls that a user would make."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_counts
from fewtrials.errors import InputError
from fewtrials.search.rounds import apportion
from fewtrials.simulation.entrants import Entrant
from fewtrials.simulation.instances import ContextInstance, Instance
from fewtrials.simulation.world import World
from fewtrials.threads import one_blas_thread

# Points on a regret curve: smooth on a linear axis as well as a logarithmic one, yet a small table.
CURVE_POINTS = 200
# An online policy takes microseconds a step, so one longer run would take most of an hour.
MAX_ONLINE_HORIZON = 10**8
# Steps whose contexts are drawn at once: fewer NumPy calls against more memory.
STEPS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Run:
    samples: int
    rounds: int
    named: int | None  # the answer; where the best arm changes with the context there is none
    loss: float  # how far the answer is below the best
    settled: bool | None  # None for an online policy, which never stops
    times: Ints  # regret grows evenly between these
    regret: Floats


def curve_times(last: int) -> Ints:
    return np.unique(np.rint(np.geomspace(1, max(last, 1), CURVE_POINTS)).astype(np.int64))


@one_blas_thread
def play(entrant: Entrant, world: World, seed: np.random.SeedSequence) -> Run:
    noise, choices = map(np.random.default_rng, seed.spawn(2))
    policy = entrant.make(choices)
    if hasattr(policy, "ask") and isinstance(world.instance, Instance):
        return _play_batch(policy, world, world.instance, noise)
    if not hasattr(policy, "choose"):
        raise InputError(
            f"{entrant.label} made a {type(policy).__name__}, which is no policy for this instance: "
            "one needs ask and tell on fixed arms, or choose and update."
        )
    if world.horizon is None or world.horizon > MAX_ONLINE_HORIZON:
        raise InputError(
            f"{entrant.label} plays one arm at a time and never stops: "
            f"set a horizon of at most {MAX_ONLINE_HORIZON:,}."
        )
    if isinstance(world.instance, Instance):
        return _play_online(policy, world, world.instance, curve_times(world.horizon), noise)
    return _play_contexts(policy, world, world.instance, curve_times(world.horizon), noise)


def _play_batch(policy: Any, world: World, instance: Instance, rng: np.random.Generator) -> Run:
    means, gaps = world.mean(instance.means), world.losses(instance.means)
    times, regret = [0], [0.0]
    while not policy.done and times[-1] != world.horizon:
        counts = as_counts(policy.ask(), "the result of ask()", length=len(means))
        if not counts.any():
            raise InputError("The policy asked for no pulls, but is not done; it must do one or the other.")
        if world.horizon is not None and times[-1] + counts.sum() > world.horizon:
            counts = apportion(counts, world.horizon - times[-1])
        policy.tell(world.outcomes.tally(counts, means, rng))
        times.append(times[-1] + int(counts.sum()))
        regret.append(regret[-1] + float(counts @ gaps))
    samples, rounds, named = times[-1], len(times) - 1, int(policy.best)
    loss = float(world.losses(instance.values)[named])
    if world.horizon is not None and samples < world.horizon:  # it lives with its answer from then on
        times.append(world.horizon)
        regret.append(regret[-1] + loss * (world.horizon - samples))
    return Run(samples, rounds, named, loss, bool(policy.settled), np.array(times), np.array(regret))


def _play_online(policy: Any, world: World, instance: Instance, times: Ints, rng: np.random.Generator) -> Run:
    means, gaps, draw = world.mean(instance.means).tolist(), world.losses(instance.means), world.outcomes.draw
    pulls, regret = np.zeros(len(means)), []
    for steps in np.diff(times, prepend=0):
        for _ in range(steps):
            choice = policy.choose()
            policy.update(choice, draw(means[choice.arm], rng))
            pulls[choice.arm] += 1
        regret.append(gaps @ pulls)
    horizon, named = int(times[-1]), int(pulls.argmax())
    return Run(horizon, horizon, named, float(gaps[named]), None, times, np.array(regret))


def _play_contexts(
    policy: Any, world: World, instance: ContextInstance, times: Ints, rng: np.random.Generator
) -> Run:
    regret = np.zeros(len(times))
    for point, steps in enumerate(np.diff(times, prepend=0)):
        for start in range(0, steps, STEPS_AT_ONCE):
            contexts = instance.contexts(min(STEPS_AT_ONCE, steps - start), rng)
            offers = world.mean(contexts @ instance.parameters.T).tolist()
            for context, means in zip(contexts, offers, strict=True):
                choice = policy.choose(context=context)
                policy.update(choice, world.outcomes.draw(means[choice.arm], rng))
                regret[point] += max(means) - means[choice.arm]
    return Run(int(times[-1]), int(times[-1]), None, np.nan, None, times, regret.cumsum())
