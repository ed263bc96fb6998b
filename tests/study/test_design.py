import numpy as np
import pandas as pd
import pytest

import fewtrials as ft

SQUARE = {"a": [0, 1], "b": [0, 1]}


def rows(sheet):
    return sorted(zip(*sheet.columns.values(), strict=True))


def test_natural_units_give_the_coded_design_and_its_variances():
    sheet = ft.design({"x": [1000, 1250, 1500, 1750, 2000]}, 9, model="quadratic", seed=0)
    assert rows(sheet) == [(1000,)] * 3 + [(1500,)] * 3 + [(2000,)] * 3
    assert (sheet.max_variance, sheet.mean_variance) == pytest.approx((1 / 3, (3 + 2 * 0.71875) / 15))
    assert "D-efficiency is 100%" in str(sheet)


def test_a_forbidden_corner_leaves_the_other_three():
    sheet = ft.design(SQUARE, 3, forbid="a + b == 2", seed=0)
    assert rows(sheet) == [(0, 0), (0, 1), (1, 0)]
    assert "No run is left over" in str(sheet)


def test_an_earlier_run_in_the_forbidden_region_counts():
    sheet = ft.design(SQUARE, 3, model="interactions", have={"a": [1], "b": [1]}, forbid="a*b > 0", seed=0)
    assert (rows(sheet), sheet.parameters, sheet.earlier) == ([(0, 0), (0, 1), (1, 0)], 4, 1)


def test_a_term_lost_to_the_forbidden_region_is_named():
    assert "cannot wholly separate a:b" in str(ft.design(SQUARE, 3, model="interactions", forbid="a*b > 0"))


def test_earlier_runs_may_lie_off_the_grid():
    sheet = ft.design({"x": [-1, 0, 1]}, 2, have=pd.DataFrame({"X ": [-0.9, -1.2], "y": [3, 4]}), seed=0)
    assert rows(sheet) == [(1,), (1,)]
    made, arms = np.vander([-0.9, -1.2, 1, 1], 2), np.vander([-1, 0, 1], 2)
    assert sheet.max_variance == pytest.approx(np.diag(arms @ np.linalg.inv(made.T @ made) @ arms.T).max())


@pytest.mark.parametrize("criterion", ["D", "A", "I", "G", "E", "pairs"])
def test_units_and_the_order_of_levels_do_not_matter(criterion):
    first, second = (
        ft.design({"x": x, "g": g}, 7, model="x + I(x**2) + g", criterion=criterion, effort=0.5, seed=0)
        for x, g in (([1, 2, 4], ["p", "q", "r"]), ([7400, 7100, 7200], ["r", "p", "q"]))
    )
    assert first.efficiency == pytest.approx(second.efficiency, abs=1e-3)


def test_the_order_is_random_and_repeats_with_the_seed():
    first, again, other = (ft.design(SQUARE, 12, seed=seed) for seed in (0, 0, 1))
    assert first.columns == again.columns != other.columns
    assert rows(first) == rows(other)


def test_labels_come_back_as_given_and_stay_text():
    sheet = ft.design({"<i>": ["<b>", "007"], "x": [6, 6.5]}, 4, model="`<i>` + x", seed=0)
    assert {repr(level) for level in sheet.table["x"]} == {"6", "6.5"}
    page = sheet._repr_html_()
    assert ("<b>" in page, "<i>" in page, "&lt;b&gt;" in page) == (False, False, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 2}, "at least 3 runs"),
        ({"n": 10**7}, "limit of 1,000,000"),
        ({"forbid": "x >= 0"}, "All 4 candidates are forbidden"),
        ({"criterion": "c"}, "criterion must be one of"),
        ({"model": "auto"}, "model must be"),
        ({"have": {"x": [0], "g": ["uu"]}}, "'u'"),
        ({"have": {"x": [0, None], "g": ["u", "v"]}}, "row .*blank"),
        ({"have": {"x": [0]}}, "'g'"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ft.FewtrialsError, match=message):
        ft.design({"x": [0, 1], "g": ["u", "v"]}, **{"n": 4, **arguments})


def test_a_sheet_gives_its_columns_and_serves_as_earlier_runs():
    first = ft.design(SQUARE, 3, seed=0)
    assert first["a"].tolist() == first.columns["a"]
    assert sorted(rows(first) + rows(ft.design(SQUARE, 1, have=first))) == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_numbers_that_a_float_cannot_tell_apart_serve_only_as_categories():
    lots = {"lot": [2**60, 2**60 + 1]}
    assert sorted(ft.design(lots, 2).columns["lot"]) == lots["lot"]
