import copy
import json
import multiprocessing
import pickle

import numpy as np
import pytest

import fewtrials as ft
from fewtrials.online.lineage import KEPT_WRITERS
from tests.online.worlds import MODES, World, assert_same_belief

OPTIONS = {"sigma": 1, "prior": (0, 1)}


class Fleet:
    """Feeds policies, and one reference that is told each reward exactly once."""

    def __init__(self, mode="fixed", **options):
        self.world, self.options, self.clock = World(mode), options or OPTIONS, 0
        self.reference = self.new()

    def new(self):
        return self.world.policy(ft.Thompson, **self.options)

    def feed(self, policy, count):
        steps, self.clock = range(self.clock, self.clock + count), self.clock + count
        past = self.world.past(steps, self.world.play(policy, steps, lambda y: y > 0))
        self.reference.inform(**{**past, "rewards": np.array(past["rewards"]) > 0})
        return policy

    def check(self, policy):
        assert policy.samples == self.reference.samples
        assert_same_belief(policy, self.reference, 1e-6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("options", [OPTIONS, {"model": "logistic", "prior": (0, 1)}])
def test_what_workers_shared_before_they_parted_counts_once(mode, options):
    fleet = Fleet(mode, **options)
    parent = fleet.feed(fleet.new(), 40)
    workers = [parent.spawn(1), copy.deepcopy(parent), pickle.loads(pickle.dumps(parent)), fleet.new()]
    for _ in range(2):
        for policy in (parent, *workers):
            fleet.feed(policy, 15)
        parent.merge(*workers)
        parent.merge(workers[0], parent)
        fleet.check(parent)
        workers[0].merge(parent)
        fleet.check(workers[0])


@pytest.mark.parametrize("mode", MODES)
def test_a_blank_policy_can_gather_long_runs(mode):
    fleet = Fleet(mode)
    first = fleet.feed(fleet.new(), 1100)
    stale = first.spawn()
    hub = fleet.new()
    hub.merge(fleet.feed(first, 1100), stale, fleet.feed(fleet.new(), 10))
    fleet.check(hub)


def test_the_default_prior_is_refitted_to_the_merged_rewards():
    fleet = Fleet(expiry=10)
    one, other = fleet.feed(fleet.new(), 50), fleet.feed(fleet.new(), 50)
    one.merge(other)
    fleet.check(one)


def restarted(fleet, policy, times):
    for _ in range(times):
        policy = fleet.feed(policy.spawn(0), 1)
    return policy


def test_many_restarts_keep_the_state_small_and_mergeable():
    fleet = Fleet()
    parent = fleet.feed(fleet.new(), 10)
    often, seldom = restarted(fleet, parent, KEPT_WRITERS + 10), restarted(fleet, parent, 2)
    assert len(often.to_dict()["learner"]["history"]["lineage"]["parts"]) == KEPT_WRITERS + 1
    seldom.merge(often)
    fleet.check(seldom)
    apart = restarted(fleet, parent, KEPT_WRITERS + 2)
    before = often.to_dict()
    with pytest.raises(ValueError, match="merge more often"):
        often.merge(apart)
    assert often.to_dict() == before


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_is_a_worker_of_its_own(tmp_path):
    fleet, path = Fleet(), tmp_path / "child.json"
    parent = fleet.feed(fleet.new(), 20)

    def work():
        parent.inform([1.0, 2.0], arms=[0, 1])
        path.write_text(json.dumps(parent.to_dict()))

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    fleet.reference.inform([1.0, 2.0], arms=[0, 1])
    fleet.feed(parent, 5).merge(ft.Thompson.from_dict(json.loads(path.read_text())))
    fleet.check(parent)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"arms": 2, "half_life": 100}, "half_life"),
        ({"arms": 2, "model": "logistic"}, "logistic"),
        ({"arms": 3}, "2 features"),
        ({"arms": 2, "n_arms": 2}, "n_arms"),
    ],
)
def test_unlike_policies_are_not_merged(other, message):
    with pytest.raises(ValueError, match=message):
        ft.LinUCB(2).merge(ft.LinUCB(**other))


def test_workers_with_one_seed_never_take_each_others_rewards():
    parent = ft.Thompson(np.ones((1, 1)), rng=0)  # with one arm, only its id tells a choice from another
    stale = [parent.choose()]
    for _ in range(2):  # the worker restarts, from a parent that has gathered its rewards
        worker = parent.spawn(rng=0)
        fresh = worker.choose()
        for choice in stale:
            with pytest.raises(ft.FewtrialsError, match="not made by this policy"):
                worker.update(choice, 1.0)
        worker.update(fresh, 1.0)
        stale.append(fresh)
        parent.merge(worker)
    assert parent.spawn(rng=0).choose().id != parent.spawn(rng=0).choose().id
