"""Every kind of verdict leads with the decision and the next step, in five lines at most."""

import re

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


def test_the_next_step_is_the_outcome_that_is_missing():
    study = ft.Study({"c": list("ab")}, maximize="y", require="z <= 1")
    study.add({"c": list("abab"), "y": [8, 2, 9, 3]})
    assert study.best().summary[-1].startswith("Next: add the results of z")
    test = ft.Study({"c": list("ab")}, rate=("y", "n"), control="a", require="z <= control + 0.01")
    test.add({"c": list("ab"), "y": [400, 600], "n": [10_000, 10_000]})
    assert test.best().summary[0].startswith("Not settled: add the results of z")


@pytest.mark.parametrize(("written", "told"), [("<0.5", "overstates"), (">7", "understates")])
@pytest.mark.parametrize("aim", ["maximize", "minimize"])
def test_results_beyond_a_value_are_not_told_as_that_value(aim, written, told):
    study = ft.Study({"c": ["a"]}, **{aim: "y"})
    study.add({"c": ["a"] * 4, "y": [written, written, written, 3]})
    assert re.fullmatch(f"Its y was {written} in 3 of its 4 runs.* {told} it.", study.best().summary[1])


@pytest.mark.parametrize(("target", "missed"), [(30, True), (9.5, False)])
def test_a_target_that_is_out_of_reach_is_said_to_be_missed(target, missed):
    study = ft.Study({"t": [1, 2, 3]}, target={"y": target}, within=1, sigma=0)
    verdict = study.run(lambda row: row["t"] ** 2)
    assert ("misses the target by about 21" in verdict.summary[1]) == missed
    assert ("reach the target" in verdict.summary[-1]) == missed


def test_a_chance_that_caution_holds_down_is_told_as_a_least_one():
    study, visitors = ft.Study({"page": list("ab")}, rate=("y", "n"), block="day"), 10**6
    rates = np.array([0.08, 0.07, 0.03, 0.02, 0.03, 0.02])
    study.add({"day": [1, 1, 2, 2, 3, 3], "page": list("ababab"), "y": rates * visitors, "n": [visitors] * 6})
    summary = " ".join(study.best().summary)
    assert "is at least 49%" in summary
    assert "further blocks will help" in summary


def test_a_fit_does_not_credit_one_of_the_terms_that_it_cannot_tell_apart():
    runs = ft.design({name: ft.Range(0, 10) for name in "ab"}, 8, center=4, seed=0).table
    runs["y"] = np.random.default_rng(0).normal(runs["a"] - (runs["b"] - 5) ** 2, 0.1)
    main, quadratic = (ft.fit(runs, "y", model=model).summary for model in ("main", "quadratic"))
    assert "one or more of (a^2, b^2)" in " ".join(quadratic)
    assert main[-1] == quadratic[-1]
    assert main[-1].startswith("Next: tell a^2 and b^2 apart with a few more runs")
