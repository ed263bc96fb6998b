"""A seed fixes the arms that are chosen, and never the ids."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest

import fewtrials as ft

COPIES = {
    "load": lambda policy: ft.Thompson.from_dict(policy.to_dict()),
    "copy": copy.copy,
    "pickle": lambda policy: pickle.loads(pickle.dumps(policy)),
    "spawn": lambda policy: policy.spawn(rng=0),
    "anew": lambda policy: ft.Thompson(n_arms=2, rng=0),
}


@pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)
def test_a_choice_of_one_copy_is_refused_by_another(copied):
    policy = ft.Thompson(n_arms=2, rng=0)
    policy.choose()
    one, other = copied(policy), copied(policy)
    lost, kept = ([each.choose(), *each.choose_many(50)] for each in (one, other))
    assert [choice.arm for choice in lost] == [choice.arm for choice in kept]
    assert all(0 <= choice.id < 2**53 for choice in lost + kept)
    for choice in lost:
        with pytest.raises(ValueError, match="not made by this policy"):
            other.update(choice, 1.0)
        with pytest.raises(ValueError, match="not made by this policy"):
            other.update_many([choice], [1.0])
    other.update_many(kept, np.ones(51))


def test_open_choices_outlive_any_number_of_reloads_and_closed_ones_leave_no_trace():
    policy, late = ft.Thompson(1, n_arms=1, sigma=1, prior=(0, 1)), []
    for step in range(100):
        late.append(policy.choose(context=[step]))
        policy = copy.copy(policy)
    policy.update_many(late[::2], range(0, 100, 2))
    for step in range(1, 100, 2):
        policy.update(late[step], step)
    assert policy.estimate().theta.item() == pytest.approx(1, abs=1e-5)
    assert len(policy.to_dict()["pending"]["id_ranges"]) == 32


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("choose", [ft.Thompson.choose, lambda policy: policy.choose_many(1)[0]])
def test_a_forked_process_gives_other_ids_and_can_close_earlier_choices(choose):
    policy, context = ft.Thompson(n_arms=1, rng=0), multiprocessing.get_context("fork")
    before, (ours, theirs) = policy.choose(), context.Pipe()

    def work():
        choice = choose(policy)
        policy.update(before, 1.0)
        theirs.send(choice)

    child = context.Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0
    choose(policy)
    with pytest.raises(ValueError, match="not made by this policy"):
        policy.update(ours.recv(), 1.0)
