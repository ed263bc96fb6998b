"""What a fit and a design say when the plain answer would mislead."""

import itertools

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft


def grid(**levels):
    return pd.DataFrame(list(itertools.product(*levels.values())), columns=list(levels))


def noisy(table, mean, sigma=0.3):
    return table.assign(y=mean + np.random.default_rng(0).normal(0, sigma, len(table)))


def warned(result):
    return " ".join(result.warnings)


CUBE = grid(a=[0, 1], b=[0, 1], c=[0, 1])


@pytest.mark.parametrize("left", ["log(y)", "sqrt(y)", "c"])
def test_a_left_side_that_is_not_the_outcome_is_refused(left):
    with pytest.raises(ft.InputError, match="left side"):
        ft.fit(noisy(CUBE, 5 + CUBE.a), "y", model=f"{left} ~ a + b")


def test_a_left_side_that_is_the_outcome_is_taken():
    assert ft.fit(noisy(CUBE, CUBE.a), "y", model="Y ~ a + b").r_squared > 0.5


def test_a_best_setting_far_from_the_runs_is_flagged():
    runs = grid(a=range(5), b=range(5)).query("a + b <= 4")
    runs = noisy(runs, runs.a + runs.b)
    assert "highest" in warned(ft.fit(runs, "y", model="interactions"))
    assert not ft.fit(runs, "y", model="interactions", forbid="a + b > 4").warnings


def test_a_strong_term_outside_the_model_is_named():
    runs = noisy(CUBE, 8 * (2 * CUBE.a - 1) * (2 * CUBE.b - 1))
    assert "a:b" in warned(ft.fit(runs, "y"))
    assert not ft.fit(runs, "y", model="interactions").warnings


@pytest.mark.parametrize("heading", ["#", "No.", "trial", "Run #", "Notes"])
def test_a_count_of_the_rows_or_a_remark_is_no_factor(heading):
    runs = noisy(CUBE, CUBE.a).assign(**{heading: range(1, 9)})
    assert heading not in ft.fit(runs, "y").coefficients.index


def test_rows_pasted_twice_are_flagged():
    runs = noisy(CUBE, CUBE.a)
    assert "twice" in warned(ft.fit(pd.concat([runs, runs]), "y"))


def test_amounts_that_nearly_sum_to_a_total_are_a_mixture():
    blends = [
        (1, 0, 0),
        (0, 1, 0),
        (0, 0, 1),
        (0.5, 0.5, 0),
        (0.5, 0, 0.5),
        (0, 0.5, 0.5),
        (0.33, 0.33, 0.33),
    ]
    runs = pd.DataFrame(blends, columns=list("abc"))
    assert ft.fit(noisy(runs, 10 * runs.a), "y").optimum() == {"a": 1, "b": 0, "c": 0}


def test_a_best_setting_that_rests_on_an_alias_is_flagged():
    runs = pd.concat([CUBE, pd.DataFrame(0.5, index=range(4), columns=list("abc"))], ignore_index=True)
    runs = noisy(runs, runs.a - 9 * (runs.c - 0.5) ** 2)
    assert "highest" in warned(ft.fit(runs, "y", model="quadratic"))


def test_earlier_plots_count_when_the_new_runs_have_none():
    factors = {"t": [1, 2], "m": [1, 2]}
    have = ft.design(factors, 16, hard="t", plots=4, seed=2).table
    more = ft.design(factors, 4, have=have, seed=1)
    both = ft.design(factors, 0, have=pd.concat([have, more.table]))
    assert "cannot heed" in warned(ft.design(factors, 4, have=have, criterion="G", seed=1))
    assert sorted(more["plot"]) == [5, 6, 7, 8]
    assert more.power.loc["t", "power"] == pytest.approx(both.power.loc["t", "power"])
    assert set(ft.design(factors, 4, have=have.rename(columns={"plot": "block"}), seed=1)["block"]) == {5}


def test_an_outcome_among_the_judged_factors_is_flagged():
    assert "include y" in warned(ft.design(None, 0, have=noisy(CUBE, CUBE.a)))


def test_runs_that_are_enough_say_so():
    assert "no run is added" in str(ft.design(None, have=CUBE, detect=20))


def test_a_setting_beside_its_measured_value_is_flagged():
    runs = noisy(CUBE, 5 * CUBE.a).assign(actual=CUBE.a + np.array([1, 0, 0, -1, 0, 1, 0, 0]) / 100)
    assert "a and actual" in warned(ft.fit(runs, "y"))


@pytest.mark.filterwarnings("error")
def test_a_nearly_singular_start_leaves_the_search_sound():
    factors = {"a": [True, False], "b": list("xyz"), "c": list("xyz"), "d": ft.Range(1, 100, log=True)}
    sheet = ft.design(factors, 40, hard="b", criterion="A", model="interactions", seed=112, effort=0.1)
    assert not sheet.warnings
