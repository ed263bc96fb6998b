"""Reference values are those of R's rsm 2.10.6 (on its ChemReact data) and lmerTest 3.2.1."""

import itertools
import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.anova import anova_lm

import fewtrials as ft
from benchmarks.split_plot_size import simulated

X1 = np.array([-1, -1, 1, 1, 0, 0, 0, 0, 0, 0, 1.414, -1.414, 0, 0])
X2 = np.array([-1, 1, -1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1.414, -1.414])
YIELD = [80.5, 81.5, 82.0, 83.5, 83.9, 84.3, 84.0, 79.7, 79.8, 79.5, 78.4, 75.6, 78.5, 77.0]
COMPOSITE = pd.DataFrame({"block": np.repeat([1, 2], 7), "x1": X1, "x2": X2, "y": YIELD})
SPLIT = pd.DataFrame(
    {
        "plot": np.repeat(range(1, 7), 4),
        "A": np.repeat([-1, 1] * 3, 4),
        "B": [-1, 1] * 12,
        "C": [-1, -1, 1, 1] * 6,
    }
).assign(
    y=[
        *(46.1, 49.8, 45.2, 51.0, 52.3, 58.9, 53.5, 58.1, 49.4, 51.6, 48.8, 53.9),
        *(50.2, 55.7, 49.1, 57.4, 44.0, 47.9, 45.6, 47.3, 54.8, 59.6, 53.7, 61.5),
    ]
)


def close(expected):
    return pytest.approx(expected, rel=5e-5, abs=1e-6)


def test_a_blocked_central_composite():
    fit = ft.fit(COMPOSITE, "y", model="quadratic")
    assert fit.equation == close(
        {"intercept": 84.095427, "x1": 0.932541, "x2": 0.577712, "x1:x2": 0.125}
        | {"x1^2": -1.308555, "x2^2": -0.933442, "block[2]": -4.457530}
    )
    errors = fit.coefficients["error"] / [1, 1, 1.414, 1.414, *[1.414**2] * 3]
    assert errors.tolist() == close([0.079631, 0.087226, 0.057699, 0.057699, 0.081592, 0.060064, 0.060064])
    assert (fit.r_squared, fit.lack_of_fit.F, fit.lack_of_fit["p"]) == close((0.998082, 0.530712, 0.685088))
    assert fit.anova["sum_sq"].tolist()[-3:] == close([0.186405, 0.053071, 0.133333])
    assert fit.optimum() == close({"x1": 0.372295, "x2": 0.334380})
    best = [fit.predict(fit.optimum() | block)["estimate"][0] for block in ({"block": 1}, {})]
    assert best == close([84.3656, 84.3656 - 4.45753 / 2])


def test_a_balanced_split_plot_needs_no_option():
    fit = ft.fit(SPLIT, "y", model="interactions")
    found = fit.coefficients.loc[["A", "B", "A:B", "B:C"]]
    assert found["estimate"].tolist() == close([3.508333, 2.5, 0.633333, 0.275])
    assert found["error"].tolist() == close([0.929503, 0.186339, 0.186339, 0.186339])
    assert found["df"].tolist() == close([4, 13, 13, 13])
    assert found["p"].tolist() == pytest.approx([0.019530, 5.4226e-09, 0.004753, 0.163803], rel=1e-4)
    assert (fit.plot_sigma**2, fit.sigma**2, fit.anova["F"]["A"]) == close((4.975521, 0.833333, 14.2462))
    assert ft.fit(SPLIT, "y", model="interactions", ignore="plot").anova["p"]["A"] < 2e-6


@pytest.mark.parametrize("lost", [None, "failed", "PENDING"])
def test_a_split_plot_with_a_lost_run(lost):
    table = SPLIT.assign(y=[*SPLIT["y"][:-1], lost]).rename(columns={"plot": "Whole Plot"})
    fit = ft.fit(table, "y", model="interactions")
    found = fit.coefficients[["estimate", "error", "df", "p"]]
    assert found.loc["A"].tolist() == pytest.approx([3.460611, 0.907720, 3.999, 0.018906], rel=2e-4)
    assert found.loc["A:B"].tolist() == pytest.approx([0.585611, 0.196081, 12.022, 0.011326], rel=1e-4)
    assert (fit.plot_sigma**2, fit.sigma**2) == close((4.71305, 0.85765))
    assert "leaving out 1 with no result" in str(fit)


def unbalanced(seed):
    rng = np.random.default_rng(seed)
    runs = rng.integers(40, 70)
    table = pd.DataFrame({"a": rng.choice([-1, 0.2, 1], runs), "b": rng.uniform(-1, 1, runs).round(1)})
    table.loc[:1, ["a", "b"]] = [[-1, -1], [1, 1]]
    table["g"], table["day"] = rng.permutation(np.resize([*"pqr"], runs)), rng.integers(7, size=runs)
    shifts = 2 * rng.normal(size=7)[table["day"]]
    return table.assign(y=table["a"] + (table["g"] == "p") + shifts + rng.normal(size=runs))


@given(st.integers(0, 10**6))
def test_least_squares_agrees_with_statsmodels(seed):
    table = unbalanced(seed)
    ours = ft.fit(table, "y", model="a*b + a*g + b^2", block="day")
    theirs = smf.ols("y ~ C(day, Sum) + a*b + a*C(g, Sum) + I(b**2)", table).fit()
    names = {"a": "a", "a:b": "a:b", "b^2": "I(b ** 2)", "a:g[q]": "a:C(g, Sum)[S.q]"}
    expected = pd.concat([theirs.params, theirs.bse, theirs.pvalues, theirs.conf_int()], axis=1)
    assert ours.coefficients.drop(columns="df").loc[[*names]].to_numpy() == close(
        expected.loc[[*names.values()]].to_numpy()
    )
    tests = anova_lm(theirs, typ=3).loc[
        ["C(day, Sum)", "C(g, Sum)", "a:C(g, Sum)"], ["sum_sq", "F", "PR(>F)"]
    ]
    assert ours.anova.loc[["day", "g", "a:g"], ["sum_sq", "F", "p"]].to_numpy() == close(tests.to_numpy())
    predicted = theirs.get_prediction(table).summary_frame()[["mean", "mean_ci_lower", "mean_ci_upper"]]
    assert ours.predict(table)[["estimate", "low", "high"]].to_numpy() == close(predicted.to_numpy())


@given(st.integers(0, 10**6))
def test_reml_agrees_with_statsmodels(seed):
    table = unbalanced(seed)
    ours = ft.fit(table, "y", model="a*b", plot="day")
    with warnings.catch_warnings(action="ignore"):
        theirs = smf.mixedlm("y ~ a*b", table, groups="day").fit(method="powell", xtol=1e-9, ftol=1e-12)
    assert ours.coefficients["estimate"].tolist() == pytest.approx(theirs.fe_params.tolist(), abs=1e-4)
    variances = (theirs.scale, theirs.cov_re.iloc[0, 0])
    assert (ours.sigma**2, ours.plot_sigma**2) == pytest.approx(variances, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("ratio", [0.25, 4])
def test_intervals_cover_and_the_hard_factor_keeps_its_size(ratio):
    p, covered = simulated(ratio, 1000)
    assert all(25 <= misses <= 77 for misses in (~covered).sum(axis=0))
    assert 25 <= (p[:, 1] < 0.05).sum() <= 77
    # The same count notices a fit that ignores the plots.
    assert (simulated(ratio, 1000, plots=None)[0][:, 1] < 0.05).sum() > 77


def test_units_and_row_order_do_not_matter():
    table = unbalanced(1).assign(a=lambda t: t["a"].round())
    moved = table.assign(a=table["a"] + 10**9 + 1, b=table["b"] * 1e-7, y=table["y"] + 1e6)[::-1]
    first, second = (ft.fit(t, "y", model="quadratic", plot="day") for t in (table, moved))
    assert second.coefficients[1:].to_numpy() == close(first.coefficients[1:].to_numpy())
    assert second.optimum()["a"] - 10**9 - 1 == pytest.approx(first.optimum()["a"], abs=1e-3)


def test_the_equation_gives_the_predictions_in_natural_units():
    table = unbalanced(2).drop(columns="day").assign(a=lambda t: 175 + 25 * t["a"], b=lambda t: 3 + t["b"])
    fit = ft.fit(table, "y", model="quadratic")
    values = {"intercept": 1, "a": 160, "b": 2.5, "a^2": 160**2, "b^2": 2.5**2, "g[q]": 1}
    total = sum(
        x * np.prod([values.get(part, 0) for part in term.split(":")]) for term, x in fit.equation.items()
    )
    assert total == close(fit.predict({"a": 160, "b": 2.5, "g": "q"})["estimate"][0])


def test_aliased_terms_are_named_and_a_saturated_fit_says_why_it_has_no_p_values():
    half = {"a": [0, 1, 0, 1], "b": [0, 0, 1, 1], "c": [1, 0, 0, 1], "d": [5] * 4, "y": [1, 4, 2, 9]}
    fit = ft.fit(half, "y", model="interactions")
    assert fit.aliased == {"a:b": ["c"], "a:c": ["b"], "b:c": ["a"]}
    assert fit.coefficients["estimate"].tolist() == close([4, 2.5, 1.5, 1])
    assert fit.coefficients["p"].isna().all()
    assert [
        words in text
        for words, text in zip(
            ["d never", "a:b (aliased with c)", "no p-values"], fit.sentences, strict=False
        )
    ] == [True] * 3
    assert fit.optimum() == {"a": 1, "b": 1, "c": 1, "d": 5}
    json.dumps(fit.to_dict(), allow_nan=False)


def test_what_the_groups_hide_is_said():
    assert ft.fit(SPLIT.rename(columns={"plot": "block"}), "y").aliased == {"A": ["the blocks"]}
    two_plots = ft.fit(SPLIT[:8], "y")
    assert two_plots.coefficients["p"].isna().tolist() == [True, True, False, False]
    assert "no p-value for A" in two_plots.warnings[0]


def test_a_mixture_is_found_and_gets_scheffe_terms():
    blends = (
        pd.DataFrame([b for b in itertools.product(range(4), repeat=3) if sum(b) == 3], columns=[*"abc"]) / 3
    )
    table = (100 * blends).round(1).assign(y=blends @ [10, 12, 5] + 8 * blends["a"] * blends["b"])
    fit = ft.fit(table, "y", model="quadratic")
    expected = {"a": 10, "b": 12, "c": 5, "a:b": 8, "a:c": 0, "b:c": 0}
    assert fit.coefficients["estimate"].to_dict() == pytest.approx(expected, abs=0.02)
    assert fit.optimum() == pytest.approx({"a": 37.5, "b": 62.5, "c": 0}, abs=0.1)
    assert sum(fit.optimum().values()) == pytest.approx(100, abs=1e-12)
    with pytest.raises(ft.InputError, match="make 150, not 100"):
        fit.predict({"a": 50, "b": 50, "c": 50})


def test_linear_blending_is_tested_before_the_products():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(30, 36, (20, 2)), columns=[*"ab"]).eval("c = 100 - a - b")
    table["y"] = table["a"] + rng.normal(size=20)
    fit = ft.fit(table, "y", model="quadratic")
    assert fit.anova["sum_sq"]["linear blending"] == close(smf.ols("y ~ a + b", table).fit().ess)
    assert "From a 30 to 35, y rises" in str(fit)


def test_a_number_taken_as_a_category_has_its_best_at_a_level():
    fit = ft.fit({"x": [1, 2, 7] * 2, "y": [1, 5, 2, 2, 6, 3]}, "y", model="C(x)")
    assert (fit.optimum(), fit.coefficients["estimate"]["C(x)[2]"]) == ({"x": 2}, close(7 / 3))


def test_an_exact_fit_and_a_label_that_was_never_run():
    table = {"x": [1, 2, 3, 4, 7], "g": [*"pqpqp"], "y": [0.3, 0.5, 0.7, 0.9, 1.5]}
    fit = ft.fit(table, "y", factors={"x": None, "g": [*"rpq"]})
    assert (fit.coefficients["estimate"]["g"], "exactly" in fit.warnings[0]) == (0, True)
    assert fit.predict(fit.optimum())["estimate"][0] == close(1.5)


def test_a_studys_export_is_fitted_as_it_is():
    study = ft.Study({"a": [0, 1, 2], "g": ["p", "q"]}, maximize="y", seed=0)
    for _ in range(2):
        study.add(study.next(6).assign(y=lambda runs: runs["a"] + runs["run"] % 3 / 10))
    study.next(2)
    assert list(ft.fit(study.export(), "y").coefficients.index) == ["intercept", "a", "g"]


def test_the_best_settings_keep_out_of_what_is_forbidden():
    fit = ft.fit(COMPOSITE, "y", model="quadratic", forbid="x1 + x2 > 0")
    assert fit.optimum() == pytest.approx({"x1": 0.075, "x2": -0.075}, abs=0.03)


def test_lack_of_fit_and_an_outlier_are_told():
    assert "does not fit" in ft.fit(COMPOSITE, "y").warnings[0]
    assert ft.fit(SPLIT, "y").lack_of_fit["df"] == 4
    slipped = SPLIT.assign(y=SPLIT["y"].mask(SPLIT.index == 5, 5.89))
    assert "(y 5.89) lies further" in ft.fit(slipped, "y").warnings[-1]
    assert "one run has C=tim" in ft.fit(SPLIT.assign(C=["tim", *"ab" * 11, "a"]), "y").warnings[-2]
    assert "include cost" in ft.fit(SPLIT.assign(cost=SPLIT["y"] ** 0.5), "y").warnings[-2]
    assert (
        ft.fit(SPLIT.assign(C=SPLIT["C"].map({-1: "Co", 1: "CO"})), "y", model="interactions").warnings == []
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SPLIT.assign(label=[f"n{i}" for i in range(24)]), {}, "'label'.*ignore"),
        (SPLIT.assign(B=[None, *SPLIT["B"][1:]]), {}, "'B'.*blank"),
        (SPLIT.assign(plot=[None, *SPLIT["plot"][1:]]), {}, "'plot'.*blank"),
        (SPLIT.assign(C=["Glass.", *["glass", "tin"] * 11, "tin"]), {}, "nearly the same as 'glass'"),
        (SPLIT.assign(C=["ca. 1", *SPLIT["C"][1:]]), {}, "'ca. 1' is among numbers"),
        (SPLIT.assign(y=None), {}, "at least two results"),
        (SPLIT, {"ignore": "plott"}, "nearest is 'plot'"),
        (SPLIT, {"model": "A + D"}, "'D' is not a factor"),
        (SPLIT, {"block": "day"}, "no column 'day'"),
        (SPLIT, {"factors": ["A", "y"]}, "only one of"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(ft.InputError, match=message):
        ft.fit(table, "y", **options)


def test_many_unequal_plots_in_blocks_agree_with_dense_generalised_least_squares():
    rng = np.random.default_rng(0)
    plot = np.repeat(range(90), np.resize([2, 3, 5], 90))
    table = pd.DataFrame({"plot": plot, "block": plot // 30, "a": plot % 2, "b": rng.integers(0, 2, 300)})
    table["y"] = table["a"] + rng.normal(size=90)[plot] + rng.normal(size=300)
    fit = ft.fit(table, "y")
    rows = np.c_[np.ones(300), plot // 30 == 1, plot // 30 == 2, 2 * table[["a", "b"]] - 1]

    def dense(sigma, plot_sigma):
        covariance = sigma**2 * np.eye(300) + plot_sigma**2 * (plot[:, None] == plot)
        weighted = np.linalg.solve(covariance, np.c_[rows, table["y"]])
        information, scores = rows.T @ weighted[:, :-1], rows.T @ weighted[:, -1]
        theta = np.linalg.solve(information, scores)
        deviance = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1]
        return deviance + table["y"] @ weighted[:, -1] - scores @ theta, theta, information

    least, theta, information = dense(fit.sigma, fit.plot_sigma)
    assert fit.coefficients["estimate"].tolist() == close(theta.tolist())
    assert fit.coefficients["error"].tolist() == close(np.sqrt(np.diag(np.linalg.inv(information))).tolist())
    for own, between in ((1.002, 1), (0.998, 1), (1, 1.002), (1, 0.998)):
        assert dense(own * fit.sigma, between * fit.plot_sigma)[0] > least
    assert fit.predict(table)["estimate"].tolist() == close((rows @ theta).tolist())


def test_plots_past_the_limit_of_blocks_are_fitted_and_each_limit_is_named():
    rng, pair = np.random.default_rng(0), np.arange(6000) // 2
    table = pd.DataFrame({"plot": pair, "a": [0, 1] * 3000, "y": rng.normal(size=6000)})
    table["y"] += 3 * rng.normal(size=3000)[pair]
    paired = np.diff(table["y"].to_numpy().reshape(-1, 2))[:, 0] / 2
    found = ft.fit(table, "y").coefficients.loc["a", ["estimate", "error", "df"]]
    assert found.tolist() == close([paired.mean(), paired.std(ddof=1) / 3000**0.5, 2999])
    with pytest.raises(ft.InputError, match="3,000 blocks, past the limit of 2,000"):
        ft.fit(table, "y", block="plot")
    with pytest.raises(ft.InputError, match="3,001 parameters, past the limit of 2,000"):
        ft.fit(table.rename(columns={"plot": "c"}), "y", model="a + C(c)")


def test_a_prediction_far_from_the_runs_is_warned_of():
    fit = ft.fit(COMPOSITE, "y", model="quadratic")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit.predict(COMPOSITE)
        fit.predict({"x1": 1.45, "x2": 0})
    with pytest.warns(UserWarning, match="lie") as told:
        fit.predict({"x1": [0, 5, 1.414, -3], "x2": [0, 0, 1.414, 0]})
    outside, corner = (str(one.message) for one in told)
    assert "lie outside the runs, as in x1=5.0, which ran from -1.414 to 1.414" in outside
    assert "lies far from the settings that were run" in corner


@pytest.mark.parametrize(
    ("table", "model", "step"),
    [
        (COMPOSITE, "quadratic", "confirm the setting"),
        (COMPOSITE, "x1 + x2", "find what the model misses"),
        (SPLIT.assign(y=SPLIT["y"] + 5 * SPLIT["B"] * SPLIT["C"]), "main", "fit the interactions model"),
        (SPLIT.assign(y=SPLIT["y"].mask(SPLIT.index == 5, 5.89)), "main", "check row"),
        (SPLIT[["C", "y"]], "main", "add runs"),
        (SPLIT[:3].drop(columns=["plot", "A"]), "main", "fit a smaller model"),
    ],
)
def test_the_summary_ends_with_the_next_step(table, model, step):
    fit = ft.fit(table, "y", model=model)
    assert fit.summary[-1].startswith(f"Next: {step}")
    assert len(fit.summary) - len(fit.warnings) == 4
    assert repr(fit).split("\n\n")[0].splitlines() == fit.summary


@pytest.mark.parametrize("lost", [None, "failed"])
def test_a_level_whose_runs_were_all_lost_is_named(lost):
    table = {"x": [0, 1] * 3 + [0], "g": [*"ppqqrrp"], "y": [1, 2, 3, 5, lost, lost, 1.5]}
    assert "No run with g=r has a result" in " ".join(ft.fit(table, "y").warnings)
