"""Designs with no list of candidates: ranges, mixtures, groups, screens and power."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from benchmarks.design_problems import PROBLEMS
from fewtrials.designs.groups import Groups
from fewtrials.record.candidates import parse_factors

TABLET = parse_factors(["api=5..20", "mcc=20..60", "lactose=20..60", "ccs=2..8", "mgst=0.5..2"])
SPLIT = pd.DataFrame(
    {
        "plot": np.repeat(range(6), 4),
        "A": np.repeat([-1, 1] * 3, 4),
        "B": [-1, 1] * 12,
        "C": [-1, -1, 1, 1] * 6,
    }
)


def cube(count, levels=None):
    return {f"x{i + 1}": levels or ft.Range(-1, 1) for i in range(count)}


@pytest.mark.parametrize(
    ("name", "reached"),
    [("a", 20.394), ("b", 19.033), ("c", 0.6215), ("d", 96.6), ("e", 245), ("g", -72.1), ("h", 5.5898)],
)
def test_the_standard_problems(name, reached):
    problem = PROBLEMS[name]
    score = problem.score(problem.design(effort=0.5, seed=0).table)
    assert problem.ranked([score, reached])[0] == score


def test_the_mean_variance_of_a_published_split_plot():
    """Jones and Goos (2012) give 0.717 for the I-optimal design in 4 plots of 5."""
    sheet = ft.design(cube(2), 20, model="quadratic", criterion="I", hard="x1", plots=4, effort=0.5, seed=0)
    assert sheet.mean_variance == pytest.approx(0.717, abs=1e-3)


def test_the_mean_variance_over_a_simplex_is_exact():
    shares = {name: ft.Range(0, 1) for name in "abcd"}
    sheet = ft.design(shares, 4, mixture=(shares, 1), criterion="I", effort=0, seed=0)
    assert sheet.mean_variance == pytest.approx(2 / 5, rel=1e-12)


@pytest.mark.parametrize(("factors", "runs"), [*((n - 1, n) for n in range(4, 49, 4)), (14, 24), (6, 44)])
def test_a_screen_is_orthogonal(factors, runs):
    sheet = ft.design(cube(factors, [-1, 1]), runs, seed=0)
    rows = np.c_[np.ones(runs), sheet.table]
    assert (rows.T @ rows == runs * np.eye(factors + 1)).all()
    assert sheet.efficiency == pytest.approx(1)


@pytest.mark.parametrize(
    ("factors", "runs", "options", "resolution"),
    [
        (4, 16, {}, 5),
        (4, 8, {}, 4),
        (8, 16, {}, 4),
        (12, 24, {}, 4),
        (6, 32, {}, 6),
        (4, 16, {"blocks": 2}, 5),
    ],
)
def test_of_equal_designs_the_least_aliased_is_given(factors, runs, options, resolution):
    for seed in range(2):
        table = ft.design(cube(factors), runs, seed=seed, effort=0.2, **options).table[[*cube(factors)]]
        words = (word for size in range(1, resolution) for word in itertools.combinations(table, size))
        assert not any(table[list(word)].prod(axis=1).sum() for word in words)


def test_nine_factors_in_32_runs_have_minimum_aberration():
    table = ft.design(cube(9), 32, seed=0).table.to_numpy()
    assert sum(table[:, word].prod(axis=1).mean() ** 2 for word in itertools.combinations(range(9), 4)) == 6


def test_a_mixed_level_factorial_is_full():
    sheet = ft.design({"a": [*"pqr"], "b": [*"uv"], "c": [0, 1], "d": [5, 6]}, 24, seed=0)
    assert not sheet.table.duplicated().any()


@pytest.mark.parametrize(
    ("factors", "runs", "model"), [(cube(10, [1, 2, 3, 4, 5]), 70, "quadratic"), (cube(14), 30, "main")]
)
def test_spaces_too_large_to_list(factors, runs, model):
    sheet = ft.design(factors, runs, model=model, effort=0.1, seed=0)
    assert (len(sheet), sheet.warnings, sheet.max_variance < np.inf) == (runs, [], True)
    assert sheet.efficiency is None if model == "quadratic" else 0.97 < sheet.efficiency < 1


@pytest.mark.parametrize("summing", [{"mixture": (TABLET, 100)}, {"forbid": " + ".join(TABLET) + " != 100"}])
def test_every_component_varies_and_the_sum_is_exact(summing):
    sheet = ft.design(TABLET, 20, center=1, effort=0.2, seed=0, **summing)
    assert {sum(Fraction(str(x)) for x in run) for run in zip(*sheet.columns.values(), strict=True)} == {100}
    assert (sheet.table.max() - sheet.table.min()).tolist() == [15, 40, 40, 6, 1.5]


def test_a_factor_that_cannot_vary_is_named_first():
    sheet = ft.design({**cube(3), "g": ["p", "q"]}, 6, forbid="g == 'q'", effort=0, seed=0)
    assert sheet.sentences[0].startswith("g (always p) never varies")


def test_runs_reach_the_corners_of_a_slanting_boundary():
    sheet = ft.design(cube(3), 4, forbid="x1 + 2*x2 + 2*x3 > -4.5", effort=0.3, seed=0)
    corners = {(-1, -1, -1), (-0.5, -1, -1), (-1, -0.75, -1), (-1, -1, -0.75)}
    assert set(zip(*sheet.columns.values(), strict=True)) == corners


def test_a_log_range_is_spread_in_ratios():
    sheet = ft.design({"dose": ft.Range(0.1, 10, log=True)}, 3, model="quadratic", seed=0)
    assert sorted(sheet["dose"]) == [0.1, 1, 10]


@pytest.mark.parametrize("listed", [False, True])
def test_groups_are_even_together_and_hold_the_hard_factors(listed):
    factors = {"oven": [150, 175, 200], "tin": [*"pq"], "time": [10, 20, 30]}
    candidates = pd.DataFrame(itertools.product(*factors.values()), columns=factors) if listed else factors
    options = {"hard": ["oven"], "plots": 6, "blocks": 2, "forbid": "oven + time > 215", "replicates": False}
    table = ft.design(candidates, 13, effort=0.2, seed=0, **options).table
    assert list(table) == ["block", "plot", *factors]
    assert (table[["block", "plot"]].diff()[1:] >= 0).all(axis=None)
    assert sorted(table.groupby("plot").size()) == [2, 2, 2, 2, 2, 3]
    assert (table.groupby("plot")[["block", "oven"]].nunique() == 1).all(axis=None)
    assert (table["oven"] + table["time"]).max() <= 215
    assert not table[[*factors]].duplicated().any()


def test_a_hard_component_of_a_mixture():
    table = ft.design(TABLET, 16, mixture=(TABLET, 100), hard="api", plots=4, effort=0.1, seed=0).table
    assert table.groupby("plot")["api"].unique().map(tuple).sort_values().tolist() == [
        (5,),
        (5,),
        (20,),
        (20,),
    ]
    assert table[[*TABLET]].sum(axis=1).tolist() == pytest.approx([100] * 16, abs=1e-12)


@pytest.mark.parametrize("options", [{"hard": "t", "plots": 6}, {"criterion": "G"}])
def test_a_mixture_beside_other_factors_has_no_redundant_term(options):
    factors = {**dict.fromkeys("abc", ft.Range(0, 1)), "t": [1, 2, 3], "g": ["u", "v"]}
    sheet = ft.design(factors, 24, model="quadratic", mixture=([*"abc"], 1), effort=0, seed=0, **options)
    assert (sheet.parameters, sheet.warnings) == (14, [])
    assert ft.fit(sheet.table.assign(y=range(24)), "y", model="quadratic").aliased == {}


def test_seven_treatments_in_blocks_of_three_meet_once_each():
    table = ft.design({"g": [*"abcdefg"]}, 21, blocks=7, effort=0.5, seed=0).table
    incidence = pd.crosstab(table["g"], table["block"]).to_numpy()
    assert (incidence @ incidence.T == 2 * np.eye(7) + 1).all()


def test_the_gradient_polishes_many_settings_and_keeps_the_plots(monkeypatch):
    options = {"model": "quadratic", "criterion": "I", "hard": "x1", "plots": 8, "effort": 0, "seed": 0}
    monkeypatch.setattr("fewtrials.designs.exchange.search.PASSES", 1)
    monkeypatch.setattr("fewtrials.designs.exchange.search.FINE_STEPS", 0)
    polished = ft.design(cube(7), 48, **options)
    monkeypatch.setattr("fewtrials.designs.exchange.search.MANY_SETTINGS", np.inf)
    assert polished.mean_variance < 0.99 * ft.design(cube(7), 48, **options).mean_variance
    assert (polished.table.groupby("plot")["x1"].nunique() == 1).all()


def test_centre_points_are_added_to_each_block():
    table = ft.design({"a": [10, 20], "b": ft.Range(40, 125)}, 8, blocks=2, center=2, effort=0, seed=0).table
    assert (len(table), table.query("a == 15 and b == 82.5")["block"].tolist()) == (10, [1, 2])


def test_new_groups_follow_the_earlier_ones():
    first = ft.design(cube(3), 8, blocks=2, effort=0, seed=0)
    more = ft.design(cube(3), 8, model="quadratic", have=first, blocks=1, effort=0.1, seed=0)
    assert (set(more["block"]), more.earlier, more.warnings) == ({3}, 8, [])
    lost = first.table.assign(y=[1] * 4 + [None] * 4)
    assert set(ft.design(cube(3), 4, have=lost, outcome="y", blocks=1, effort=0)["block"]) == {3}


@pytest.mark.parametrize(("detect", "power"), [(2, 0.821278), (1, 0.309145)])
def test_the_power_of_a_plackett_burman_design(detect, power):
    sheet = ft.design(cube(5), 12, detect=3 * detect, sigma=3, seed=0)
    assert sheet.power["power"].to_dict() == pytest.approx(dict.fromkeys(cube(5), power), abs=1e-6)


@pytest.mark.parametrize("candidates", [None, SPLIT, {name: [-1, 1] for name in "ABC"}])
def test_the_power_of_a_split_plot_of_ones_own(candidates):
    power = ft.design(candidates, 0, have=SPLIT, model="interactions", detect=2).power
    assert power.loc[["A", "B"], ["power", "df"]].to_numpy().ravel() == pytest.approx(
        [0.388625, 4, 0.994652, 13], abs=1e-6
    )


def test_the_power_of_a_category_is_that_of_its_hardest_pair():
    """As R's power.anova.test gives for means of -1, 0 and 1 in groups of 5."""
    from scipy import stats

    expected = stats.ncf.sf(stats.f.isf(0.05, 2, 12), 2, 12, 10)
    assert ft.design({"g": [*"pqr"]}, 15, detect=2).power["power"]["g"] == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"hard": "x1"}])
def test_without_n_the_design_is_the_smallest_with_the_power(options):
    options |= {"detect": 2 + len(options), "effort": 0.1, "seed": 0}
    least = ft.design(cube(5), **options)
    assert (
        least.power["power"].min() >= 0.8 > ft.design(cube(5), len(least) - 1, **options).power["power"].min()
    )
    assert len(least) == 12 or "hard" in options


def test_a_design_of_ones_own_that_cannot_estimate_a_term_says_so_first():
    own = {"a": [0, 1, 0, 1] * 2, "b": [0, 0, 1, 1] * 2, "c": [1, 0, 0, 1] * 2, "d": [0] * 8}
    sheet = ft.design({name: [0, 1] for name in own}, 0, have=own, model="a*b + c + d")
    assert sheet.sentences[0].startswith("d (always 0) never varies")
    assert "a:b (aliased with c)" in sheet.sentences[1]
    assert (sheet.power["power"] > 0).to_dict() == {"a": True, "b": True, "c": True, "d": False, "a:b": False}
    assert (sheet.efficiency, sheet.to_dict()["max_variance"]) == (None, None)


def test_a_blank_means_that_a_factor_does_not_apply():
    rows = [("heat", time, None) for time in (10, 20, 30)] + [("light", None, dose) for dose in (1, 2, 3)]
    sheet = ft.design(pd.DataFrame(rows, columns=["method", "time", "dose"]), 8, seed=0)
    assert set(zip(*sheet.columns.values(), strict=True)) == {rows[i] for i in (0, 2, 3, 5)}
    filled = sheet.table.assign(
        y=lambda t: t["time"].fillna(0).astype(float) + 4 * t["dose"].fillna(0).astype(float)
    )
    assert ft.fit(filled, "y").optimum() == {"method": "heat", "time": 30, "dose": None}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": None}, "Give n"),
        ({"n": 0}, "unless have"),
        ({"hard": "x9"}, "'x9' is not a factor"),
        ({"plots": 3}, "Plots need hard"),
        ({"hard": ["x1", "x2"], "plots": 2}, "at least 3 plots"),
        ({"blocks": 9}, "cannot fill 9 blocks"),
        ({"blocks": 2, "criterion": "G"}, "D, A or I"),
        ({"n": None, "detect": 1, "hard": "x1", "plots": 4}, "no number of runs gives x1"),
        ({"n": None, "detect": 1e-4}, "same units"),
        ({"n": 0, "have": SPLIT.set_axis(["load", *cube(3)], axis=1), "hard": "x1"}, "no column 'plot'"),
        ({"n": 3}, "at least 4 runs"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ft.InputError, match=message):
        ft.design(cube(3), **{"n": 8, **options})


@pytest.mark.parametrize("options", [{"blocks": 2}, {"hard": "x1"}, {"criterion": "I"}])
def test_without_replicates_there_may_be_more_runs_than_corners(options):
    table = ft.design(cube(3), 20, replicates=False, effort=0.1, seed=0, **options).table[[*cube(3)]]
    assert len(table.drop_duplicates()) == 20
    assert table.abs().to_numpy().min() > 0.8


@pytest.mark.parametrize("criterion", "DI")
def test_moves_that_change_few_columns_are_weighed_as_with_all(criterion, monkeypatch):
    factors = cube(9) | {"g": [*"pqr"]}
    options = {"model": "quadratic", "criterion": criterion, "blocks": 4, "effort": 0, "seed": 0}
    monkeypatch.setattr("fewtrials.designs.exchange.search.ExchangeSearch.polished", lambda *_: [])
    narrow = ft.design(factors, 120, **options)
    monkeypatch.setattr("fewtrials.designs.exchange.menus.MOST_KEPT", 0)
    assert narrow.mean_variance == pytest.approx(ft.design(factors, 120, **options).mean_variance, rel=1e-3)


def test_a_large_screen_is_orthogonal():
    rows = ft.design(cube(40), 264, seed=0).table.to_numpy()
    assert np.array_equal(rows.T @ rows, 264 * np.eye(40))


def test_a_large_size_is_found_to_within_a_hundredth():
    sheet = ft.design(cube(2), blocks=2, detect=0.25, effort=0, seed=0)
    # With no other loss, 80% power needs a change of 2.8016 errors, and the error is 2 / sqrt(n).
    assert sheet.power["power"].min() >= 0.8
    assert len(sheet) == pytest.approx((2 * 2.8016 / 0.25) ** 2, rel=0.02)


def test_whitened_runs_have_the_information_of_their_nested_groups():
    groups = Groups(9, np.array([0] * 5 + [1] * 4), np.array([0, 0, 0, 1, 1, 2, 3, 3, 3]), 2.5)
    whitened = groups.whitened(np.eye(9))
    assert whitened.T @ whitened == pytest.approx(groups.precision())


def test_the_call_in_the_next_step_fits_the_sheet():
    factors = {"a b": ft.Range(1, 100, log=True), "c": ft.Range(0, 1)}
    sheet = ft.design(factors, 9, model="quadratic", forbid="c > 0.9", effort=0, seed=0)
    table = sheet.table.assign(y=np.log10(sheet["a b"]) ** 2 + sheet["c"])
    fit = eval(sheet.summary[-1].partition("run: ")[2], {"ft": ft, "table": table, "OUTCOME": "y"})
    assert fit.r_squared == pytest.approx(1)


def test_ranges_that_are_run_only_at_their_ends_are_named_unless_it_is_a_screen():
    def told(count, **options):
        return "No curve can show" in " ".join(ft.design(cube(count), 20, effort=0, **options).summary)

    assert [told(3), told(3, center=2), told(3, model="quadratic"), told(12)] == [True, False, False, False]


def test_the_report_of_factors_with_many_levels(tmp_path):
    factors = {name: [f"{name}{level}" for level in range(75)] for name in "ab"}
    ft.design(factors, 300, effort=0, seed=0).write_report(tmp_path / "design.html")
    assert 'id="correlations"' in (tmp_path / "design.html").read_text()


def test_sizes_that_no_search_could_hold_are_refused():
    with pytest.raises(ft.InputError, match="With no list, a design needs criterion D, A or I"):
        ft.design(cube(40), 48, criterion="E")
    with pytest.raises(ft.InputError, match="2,001 blocks, past the limit"):
        ft.design(cube(1), 4, have={"x1": [0] * 2001, "block": range(2001)})
    with pytest.raises(ft.InputError, match="5,001 columns are past the limit"):
        ft.optimal_design(np.ones((2, 5001)))
