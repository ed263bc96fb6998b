"""Every kind of verdict leads with the decision and the next step, in five lines at most."""

import numpy as np
import pytest

import fewtrials as ft

FACTORS = {"a": ["p", "q", "r"], "t": [1, 2, 3]}
KINDS = {
    "screen": {"maximize": "y", "within": 1},
    "limit": {"maximize": "y", "require": ["z <= 2.5", "w <= 9"], "within": 1},
    "front": {"maximize": "y", "minimize": ["z", "w"], "within": 1},
    "target": {"target": {"y": 6}, "within": 1},
    "across": {"maximize": "y", "across": "t", "within": 1},
    "proof": {"maximize": "y", "model": "main", "sigma": 0.1},
}


def measured(runs, rng):
    truth = 3 * runs["a"].map(FACTORS["a"].index) + runs["t"]
    outcomes = {"y": truth, "z": runs["t"], "w": truth / 2}
    return runs.assign(**{name: rng.normal(x, 0.1) for name, x in outcomes.items() if name in runs})


@pytest.mark.parametrize("kind", KINDS)
def test_from_the_first_plan_to_the_end(kind):
    study, rng, steps = ft.Study(FACTORS, **KINDS[kind], seed=0), np.random.default_rng(0), []

    def look():
        verdict = study.best()
        assert len(verdict.summary) <= 5
        assert verdict.summary[0].startswith("Settled: " if verdict.settled else "Not settled: ")
        assert not set(verdict.summary) & set(verdict.assumptions)
        assert str(verdict).split("\n\n")[0].splitlines() == list(verdict.summary)
        steps.append(verdict.summary[-1])
        return verdict

    while not look().settled:
        runs = study.next(6)
        look()
        study.add(measured(runs, rng))
    assert steps[0].startswith("Next: plan the first runs")
    assert steps[1].startswith("Next: add the results of the 6 runs still out")
    assert steps[2].startswith("Next: run another batch")
    assert steps[-1].endswith("no more runs are needed.")
    assert study.best().assumptions


def test_a_warning_and_a_request_are_not_buried():
    study = ft.Study({"t": ft.Range(0, 10)}, maximize="y", seed=0)
    study.add({"t": [1, 3, 5, 7, 9], "y": [1, 3, 4, 3, 1]})
    assert any("how close is close enough" in line for line in study.best().summary)
    study = ft.Study({"c": ["A", "B"]}, minimize="y", within=0.02)
    study.add({"c": ["A", "B"] * 6, "y": ["<0.5", 0.2, "<0.5", 0.21, "<0.5", 0.19] * 2})
    verdict = study.best()
    assert verdict.warnings[0] in verdict.summary
    assert verdict.summary[-1] == "Next: see to that, before you go on."


def test_a_bench_with_a_control_has_no_visitors():
    study, rng = (
        ft.Study({"c": ["old", "new"]}, maximize="y", control="old", seed=0),
        np.random.default_rng(0),
    )
    verdict = study.run(lambda row: rng.normal(10 + 5 * (row["c"] == "new")), budget=200)
    assert verdict.summary[0].startswith("Settled: switch to c=new.")
    assert "visitor" not in str(verdict)
    assert "The control is c=old." in str(study)


def test_outcomes_whose_noise_differs_in_kind_are_named():
    study, rng = ft.Study({"c": list("abc")}, maximize="y", require="z <= 9"), np.random.default_rng(0)
    study.add({"c": list("abc") * 12, "y": rng.normal([1, 2, 3] * 12), "z": [4, 5, 6] * 12})
    of_y, of_z = study.best().assumptions
    assert " in y" in of_y
    assert "the same outcome in z," in of_z
