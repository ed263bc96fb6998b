import copy
import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fewtrials as ft
from tests.online.worlds import World

FROZEN = Path(__file__).with_name("policy_v1.json")
GO_ON = """
import sys, fewtrials as ft
policy = ft.load_policy(sys.argv[1])
policy.update((int(sys.argv[2]), int(sys.argv[3])), 1.0)
for step in range(100):
    choice = policy.choose()
    policy.update(choice, step % 7 + choice.arm / 10)
    print(choice.arm)
"""


@pytest.fixture
def saved(tmp_path):
    world = World("fixed", noise=3)
    policy = world.policy(ft.Thompson)
    world.play(policy, range(40))
    ft.save_policy(policy, tmp_path / "policy.json")
    return policy, tmp_path / "policy.json"


def test_another_process_goes_on_with_the_same_choices(saved):
    policy, path = saved
    late = policy.choose()
    ft.save_policy(policy, path)
    command = [sys.executable, "-c", GO_ON, str(path), str(late.id), str(late.arm)]
    theirs = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    policy.update(late, 1.0)
    for step, arm in enumerate(theirs):
        choice = policy.choose()
        policy.update(choice, step % 7 + choice.arm / 10)
        assert choice.arm == int(arm)
    assert len(theirs) == 100 > len(set(theirs)) > 1


def test_a_file_of_the_first_format_still_opens_and_goes_on():
    """Three arms, the last removed, with a context of one feature, the prior N(0, 1) and noise 1."""
    policy = ft.load_policy(FROZEN)
    assert (type(policy), policy.samples, policy.pending) == (ft.LinUCB, 3, 1)
    # (context, reward) was (1, 2) and (2, 1) for arm 0, and (1, -1) for arm 1, whose open choice had context
    # 3.
    policy.update((4027308250847503, 1), 4.0)
    np.testing.assert_allclose(policy.predict(context=[1]), [4 / 6, 11 / 11, 0], atol=1e-12)
    policy.merge(ft.load_policy(FROZEN))
    assert policy.samples == 4
    assert policy.choose(context=[-1]).arm == 0


def test_a_state_written_by_its_owner_loads(saved):
    policy, path = saved
    path.write_text(json.dumps(policy.to_dict(), indent=1))
    assert ft.load_policy(path).to_dict() == policy.to_dict()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data.replace(b'"count":40', b'"count":41'), "changed since it was saved"),
        (lambda data: data.replace(b'"version":2', b'"version":3'), "format 3.*upgrade"),
        (lambda data: b"", "not a saved policy"),
        (lambda data: b"\x80\x04\x95 a pickle", "not a saved policy"),
        (lambda data: b'{"arms": []}', "not a saved policy"),
        (lambda data: b"[" * 100_000, "not a saved policy"),
        (lambda data: b'{"format": "fewtrials.policy", "version": 1, "policy": "LinUCB"}', "damaged"),
    ],
)
def test_a_spoiled_file_is_refused_by_name(saved, spoil, message):
    _, path = saved
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ft.FewtrialsError, match=f"policy.json.*{message}"):
        ft.load_policy(path)


def test_a_damaged_state_is_refused(saved):
    policy, _ = saved
    for spoil in (
        lambda state: state["learner"]["posterior"]["blocks"][0].pop(),
        lambda state: state["learner"]["moments"].update(center=[0, 0, float("nan")]),
        lambda state: state.update(rng=None),
    ):
        spoil(state := policy.to_dict())
        with pytest.raises(ValueError, match="damaged"):
            ft.Thompson.from_dict(state)
    with pytest.raises(ValueError, match="Thompson policy, not of a LinUCB"):
        ft.LinUCB.from_dict(policy.to_dict())


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    policy, path = saved
    before = path.read_bytes()

    def half_written(self, data):
        self.write_text("{")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", half_written)
    with pytest.raises(ft.FewtrialsError, match="disk is full"):
        ft.save_policy(policy, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_wrong_arguments_are_named(saved):
    policy, path = saved
    with pytest.raises(ValueError, match="policy first"):
        ft.save_policy(path, policy)
    with pytest.raises(ValueError, match=r"Cannot read.*missing"):
        ft.load_policy(path.with_name("missing"))


def test_a_policy_of_the_first_format_is_saved_over_its_own_file_with_its_open_choice(tmp_path):
    path = Path(shutil.copyfile(FROZEN, tmp_path / "policy.json"))
    policy = ft.load_policy(path)
    fresh = policy.choose(context=[1])
    assert abs(fresh.id - 4027308250847504) > 10**6
    ft.save_policy(policy, path)
    assert json.loads(path.read_text())["version"] == 2
    policy = ft.load_policy(path)
    policy.update_many([(4027308250847503, 1), fresh], [4.0, 0.0])
    with pytest.raises(ValueError, match="already"):
        policy.update((4027308250847502, 1), 1.0)


def test_the_second_of_two_workers_is_refused_until_it_has_merged(saved):
    _, path = saved
    first, second = ft.load_policy(path), ft.load_policy(path).spawn(1)
    for worker in (first, second):
        worker.update(worker.choose(), 1.0)
    ft.save_policy(first, path)
    with pytest.raises(ft.FewtrialsError, match="another has saved since"):
        ft.save_policy(second, path)
    assert ft.load_policy(path).to_dict() == first.to_dict()
    second.merge(ft.load_policy(path))
    ft.save_policy(second, path)
    assert ft.load_policy(path).samples == 42


def test_of_workers_that_save_at_once_exactly_one_succeeds(saved):
    _, path = saved
    workers, start = [ft.load_policy(path).spawn(seed) for seed in range(6)], threading.Barrier(6)

    def saves(worker):
        start.wait()
        try:
            ft.save_policy(worker, path)
        except ft.FewtrialsError:
            return False
        return True

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(saves, workers)) == 1


def test_a_policy_saves_over_the_files_that_it_descends_from(saved):
    policy, path = saved
    backup = path.with_name("backup.json")
    for renewed in (lambda same: same, copy.deepcopy, lambda _: ft.load_policy(backup).spawn(0)):
        policy = renewed(policy)
        for target in (path, path, backup):
            policy.update(policy.choose(), 1.0)
            ft.save_policy(policy, target)
    assert ft.load_policy(backup).samples == 49


@pytest.mark.parametrize("text", ["arm,reward\n0,1\n", FROZEN.read_text()], ids=["table", "policy"])
def test_another_file_is_replaced_only_on_request(saved, text):
    policy, path = saved
    path.write_text(text)
    with pytest.raises(ft.FewtrialsError, match="overwrite=True"):
        ft.save_policy(policy, path)
    assert path.read_text() == text
    ft.save_policy(policy, path, overwrite=True)
    assert ft.load_policy(path).samples == 40


def test_a_file_of_the_second_format_still_opens_and_goes_on():
    """Named arms under the prior N(0, 1), with an open choice from before a reload and one from after."""
    policy = ft.load_policy(FROZEN.with_name("policy_v2.json"))
    assert (policy.arms, policy.context_columns) == (["plain", "offer", "video"], ["visits", "channel"])
    # (visits, reward) was (1, 2) and (2, 1) for plain. The open contexts were 3 visits by web, and app alone.
    policy.update_many([(4118152336334402, "offer"), (2346513134004551, "video")], [11, 4])
    contexts = [{"visits": 1}, {"channel": "web", "visits": 0}, {"channel": "app"}]
    np.testing.assert_allclose(
        policy.predict(contexts=contexts), [[4 / 6, 3, 1], [0, 1, 0], [4 / 6, 3, 3]], atol=1e-12
    )
    assert policy.probabilities(context={"visits": 100}) == pytest.approx([0.1, 0.9, 0], abs=1e-3)


def test_a_file_that_was_only_laid_out_anew_opens(tmp_path):
    (path := tmp_path / "policy.json").write_text(json.dumps(json.loads(FROZEN.read_text()), indent=2))
    assert ft.load_policy(path).samples == ft.load_policy(FROZEN).samples
