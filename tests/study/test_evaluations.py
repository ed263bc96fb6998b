"""Variants on shared examples: each pair is graded once, and the proof holds however scores come back."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fewtrials as ft
from fewtrials.cli.main import app
from fewtrials.search.examples import bets, race
from fewtrials.search.examples.scores import NEVER, Scores

PAIR = ["prompt", "example"]


def study_of(table, **options):
    levels = {"prompt": [f"p{row}" for row in range(len(table))], "example": range(table.shape[1])}
    usual = {"maximize": "score", "across": "example", "model": "independent", "seed": 0}
    return ft.Study(levels, **usual | options)


def marks(chances, examples=200):
    """Passes and fails, on examples that are hard for all or easy for all."""
    rng = np.random.default_rng(1)
    shape = (len(chances), examples)
    luck = np.where(rng.random(shape) < 0.6, rng.random(examples), rng.random(shape))
    return (luck < np.array(chances)[:, None]).astype(float)


def grader(table):
    return lambda row: table[int(row["prompt"][1:]), row["example"]]


def graded(table, sheet):
    return sheet.assign(score=[grader(table)(row) for row in sheet.to_dict("records")])


def long(table):
    pairs = [(f"p{row}", example) for row, example in np.ndindex(table.shape)]
    return pd.DataFrame(pairs, columns=PAIR).assign(score=table.ravel())


@pytest.mark.parametrize("batch", [None, 7, 250])
def test_the_best_is_proven_on_part_of_the_table(batch):
    table = marks([0.3, 0.45, 0.8, 0.2, 0.5])
    verdict = (study := study_of(table, within=0.02)).run(grader(table), batch=batch)
    assert (verdict.settled, verdict.basis, verdict.leader) == (True, "proof", {"prompt": "p2"})
    assert verdict.observations <= table.size / 2
    assert verdict.interval[0] <= table[2].mean() <= verdict.interval[1]
    assert (len(verdict.ranking), "example" in verdict.ranking) == (5, False)
    record = study.export()
    assert not record.duplicated(PAIR).any()
    assert set(record["example"]) == set(record["example"][record["prompt"] == "p2"])
    assert study.next().empty


@pytest.mark.parametrize(("scale", "bounds"), [(1, None), (4, (0, 4))])
def test_minimizing_mirrors_maximizing(scale, bounds):
    table = marks([0.3, 0.8, 0.5])
    up = study_of(table, within=0.05).run(grader(table))
    study = study_of(table, maximize=None, minimize="score", bounds=bounds, within=0.05 * scale)
    down = study.run(grader(scale * (1 - table)))
    assert (down.leader, down.observations) == (up.leader, up.observations)
    assert down.estimate == pytest.approx(scale * (1 - up.estimate))


def test_a_rival_need_not_see_a_long_round_out():
    table = marks([0.8, 0.3], 1000)
    study = study_of(table, within=0.2)
    first = study.next(600)
    assert (first.groupby("example").size() == 2).all()
    study.add(graded(table, first[first["prompt"] == "p0"]))
    study.add(long(table[:1]).query("example not in @first.example"), again=True)
    study.cancel()
    assert study.run(grader(table), batch=10).observations < 1000 + 50


def test_exact_ties_end_with_the_examples():
    scores = np.random.default_rng(0).random(30)
    table = np.array([scores, scores[::-1], scores])
    verdict = study_of(table, bounds=(0, 1)).run(grader(table))
    assert (verdict.settled, verdict.observations) == (True, 90)
    assert "tied exactly with 2 variants" in str(verdict)


@pytest.mark.parametrize("bounds", [None, (-5, 50)])
def test_a_full_table_gives_the_exact_answer(bounds):
    table = np.random.default_rng(0).normal(20, 3, (4, 25))
    study = study_of(table, bounds=bounds, within=5)
    study.add(long(table))
    verdict = study.best()
    assert (verdict.settled, verdict.leader) == (True, {"prompt": f"p{table.mean(1).argmax()}"})
    assert verdict.interval == pytest.approx([table.mean(1).max()] * 2)
    assert list(verdict.ranking["estimate"]) == pytest.approx(sorted(table.mean(1), reverse=True))
    assert study.predict({"prompt": "p1"})["estimate"][0] == pytest.approx(table[1].mean())
    assert study.predict({"prompt": "p1", "example": 3})["high"][0] == pytest.approx(table[1, 3])
    assert "certain" in str(verdict)
    assert "interval" not in str(verdict)
    assert study.next(5).empty


def test_scores_without_bounds_are_told_what_they_need():
    table = 1 + 4 * marks([0.1, 0.9], 40)
    with pytest.warns(UserWarning, match="warning"):
        verdict = (study := study_of(table)).run(grader(table))
    assert "bounds=(low, high)" in verdict.warnings[0]
    assert study.run(grader(table), budget=1000).observations == table.size


@pytest.mark.parametrize(
    "options",
    [{"block": "day"}, {"goal": "earn"}, {"maximize": None, "rate": ("won", "tries")}],
    ids=str,
)
def test_options_that_do_not_fit_are_refused(options):
    with pytest.raises(ft.FewtrialsError, match="leave out"):
        study_of(np.zeros((2, 3)), **options)


def test_a_range_of_examples_is_not_thinned_to_a_grid():
    options = {"maximize": "score", "across": "example", "model": "independent"}
    for step in (None, 1):
        with pytest.raises(ft.FewtrialsError, match="listed levels"):
            ft.Study({"prompt": ["a", "b"], "example": ft.Range(1, 200, step=step)}, **options)


def test_a_flattering_import_proves_nothing_and_is_not_asked_for_again():
    table = np.zeros((2, 200))
    table[0, :60], table[1, 60:] = 1, 1
    study, imported = study_of(table), long(table).query("example < 60")
    study.add(imported)
    assert (study.best().settled, study.best().leader) == (False, {"prompt": "p0"})
    assert study.run(grader(table)).leader == {"prompt": "p1"}
    assert not study.export().duplicated(PAIR).any()


def test_scores_imported_for_their_values_do_not_bias_the_intervals():
    table = marks([0.5, 0.75, 0.65])
    study = study_of(table)
    study.add(long(table).query("(prompt == 'p0' and score == 1) or (prompt == 'p1' and score == 0)"))
    for budget in (0, 60, 200):
        ranking = study.run(grader(table), budget=budget).ranking.sort_values("prompt")
        assert ((ranking["low"] <= table.mean(1)) & (table.mean(1) <= ranking["high"]))[:2].all()
    assert ranking["estimate"].iloc[0] == pytest.approx(table[0].mean())


def test_a_few_scores_that_are_all_alike_give_a_wide_interval():
    table = np.tile([[1.0], [0.0]], 1000)
    verdict = (study := study_of(table)).run(grader(table), budget=10, batch=10)
    assert verdict.interval == pytest.approx((0.51, 1), abs=0.01)
    assert list(study.predict({"prompt": "p0", "example": 0}).iloc[0][["low", "high"]]) == [0, 1]


def test_a_new_variant_is_compared_with_those_already_graded():
    table = marks([0.7, 0.6, 0.3])
    study = study_of(table[:2])
    study.add(long(table[:2]))
    study.change(add={"prompt": ["p2"]})
    assert not study.best().settled
    verdict = study.run(grader(table))
    assert (verdict.settled, verdict.leader) == (True, {"prompt": "p0"})
    assert verdict.observations < 400 + 50


def test_the_set_of_variants_and_examples_may_change():
    table = np.c_[marks([0.9, 0.5, 0.1], 40), np.tile([[0], [1], [1]], 60)]
    study = study_of(table[:, :40])
    assert study.run(grader(table)).leader == {"prompt": "p0"}
    assert study.change(add={"example": list(range(40, 100))}).restarted
    assert "did not draw" not in str(study.best())
    assert study.run(grader(table)).leader == {"prompt": "p1"}
    study.change(retire={"prompt": ["p1"]})
    assert study.run(grader(table)).leader == {"prompt": "p2"}
    study.change(retire={"example": list(range(45, 100))})
    verdict = study.run(grader(table))
    assert (verdict.settled, verdict.leader) == (True, {"prompt": "p0"})
    assert list(verdict.ranking["status"]) == ["leader", "behind", "retired"]
    assert not study.export().duplicated(PAIR).any()


def test_a_wider_within_keeps_the_evidence():
    table = marks([0.6, 0.6, 0.5], 1000)
    study = study_of(table)
    verdict = study.run(grader(table), budget=450)
    assert not verdict.settled
    assert not study.change(within=0.9 * verdict.margin).restarted
    assert not study.best().settled
    study.change(within=verdict.margin)
    assert study.best().settled


@pytest.mark.parametrize("scale", [1, 40])
def test_a_flattering_import_does_not_narrow_the_margin(scale):
    table = np.zeros((2, 200))
    table[0, :60], table[1, 60:] = scale, scale
    study = study_of(table, bounds=(0, scale))
    study.add(long(table).query("example < 60"))
    assert study.best().margin == pytest.approx(0.4 * scale)


def test_neither_order_nor_tables_nor_reopening_changes_the_verdict(tmp_path):
    table, rng = marks([0.4, 0.75, 0.5]), np.random.default_rng(0)
    plain, messy = study_of(table), study_of(table, path=tmp_path / "s.study")
    for _ in range(3):
        sheets = [pd.concat([study.next(n) for n in (1, 20, 31)]) for study in (plain, messy)]
        assert sheets[0].equals(sheets[1])
        plain.add(results := graded(table, sheets[0]))
        for part in np.array_split(np.argsort(results["score"] + rng.random(52) / 2), 4):
            messy.add(results.iloc[part])
            messy.best()
        messy.add(results)
        assert str(ft.Study.open(messy.path).best()) == str(messy.best()) == str(plain.best())


def test_cancelled_pairs_are_asked_for_again_and_only_a_first_score_counts():
    table = marks([0.5, 0.5], 3)
    study = study_of(table)
    first = study.next(10)
    assert (len(first), len(study.next(1))) == (6, 0)
    study.cancel()
    second = study.next(10)
    study.add(graded(table, first))
    study.add(graded(1 - table, second))
    verdict = study.best()
    assert (verdict.settled, verdict.observations, verdict.estimate) == (True, 6, table.mean(1).max())
    assert "leaves out 6 runs" in verdict.warnings[0]


@pytest.mark.parametrize("lost", [None, "<0.5"])
def test_failures_that_decide_the_answer_are_named_and_can_be_mended(lost):
    table = np.tile([[0.6], [0.62]], 20)
    study = study_of(table, bounds=(0, 1))
    with pytest.warns(UserWarning, match="not settled"):
        verdict = study.run(lambda row: lost if row == {"prompt": "p1", "example": 3} else grader(table)(row))
    assert "depends on 1 run with no score, above all of prompt=p1" in verdict.warnings[0]
    assert study.next(5).empty
    study.add(graded(table, study.export().query("prompt == 'p1' and example == 3")), correct=True)
    assert (study.best().settled, study.best().leader) == (True, {"prompt": "p1"})


def test_a_grader_that_always_fails_is_not_met_with_silence():
    with pytest.warns(UserWarning, match="not settled"):
        assert "No usable score came from 6 runs" in str(study_of(np.ones((2, 3))).run(lambda row: None))


@pytest.mark.parametrize("works", [0, 15])
def test_a_variant_whose_grader_is_broken_is_set_aside_and_named(works):
    table, asked = marks([0.5, 0.8, 0.78, 0.7], 2000), []

    def broken(row):
        if row["prompt"] == "p2":
            asked.append(row["example"])
        return None if row["prompt"] == "p2" and len(asked) > works else grader(table)(row)

    with pytest.warns(UserWarning, match="not settled"):
        verdict = (study := study_of(table, within=0.03)).run(broken)
    assert len(asked) < works + 40
    assert verdict.observations < 2500
    assert (verdict.leader, verdict.rivals) == ({"prompt": "p1"}, 1)
    assert "runs of prompt=p2 all failed" in verdict.warnings[0]
    sheet = study.next(4).query("prompt == 'p2'")
    study.add(graded(table, sheet))
    assert study.run(grader(table)).settled


@pytest.mark.parametrize(("examples", "rows"), [(50, 100), (5001, 0)])
def test_json_leaves_out_the_scores_of_a_large_set(examples, rows):
    verdict = study_of(table := marks([0.1, 0.9], examples), within=0.1).run(grader(table))
    assert (len(verdict.to_dict()["by_level"] or ()), len(verdict.by_level)) == (rows, 2 * examples)


def test_an_outage_of_all_sets_no_variant_aside():
    study = study_of(table := marks([0.3, 0.9], 2000), within=0.02)
    study.run(grader(table), budget=6)
    with pytest.warns(UserWarning, match="the last 50 runs all failed"):
        study.run(lambda row: None)
    assert study.run(grader(table)).settled


def test_a_table_with_holes_counts_them_at_their_worst():
    rows = long(marks([0.2, 0.9], 30)).drop([3, 40])
    study = ft.Study(rows, maximize="score", across="example", model="independent", seed=0)
    verdict = study.run(grader(marks([0.2, 0.9], 30)))
    assert (verdict.settled, verdict.leader) == (True, {"prompt": "p1"})
    assert "leave out 2 runs" in verdict.warnings[0]
    study.change(add={"prompt": ["p0", "p1"]})
    assert {("p0", 3), ("p1", 10)} <= set(study.next(60)[PAIR].itertuples(index=False, name=None))


@pytest.mark.parametrize("repeats", [0, 5])
def test_remarks_in_a_graded_table_are_not_factors(repeats):
    rng, rows = np.random.default_rng(0), long(marks([0.2, 0.9, 0.5, 0.4, 0.3, 0.1], 30)).drop([3, 40])
    rows = rows.assign(model=rows["prompt"].isin(["p0", "p1", "p2"]), judge="j", topic=rows["example"] % 2)
    rows["prompt"] = rows["prompt"].replace({"p3": "p0", "p4": "p1", "p5": "p2"})
    rows["cached"] = rng.random(len(rows)) < 0.5
    rows = pd.concat([rows, rows[:repeats]], ignore_index=True)
    rows = rows.assign(latency=rng.random(len(rows)), question=rows["example"].map("Why {}?".format))
    study = ft.Study(rows, maximize="score", across="example", model="independent")
    study.add(rows)
    verdict = study.best()
    assert (verdict.settled, verdict.leader) == (True, {"prompt": "p1", "model": True, "judge": "j"})
    assert {"topic", "cached", "latency", "question"} < set(study.export())


def test_the_factors_of_a_sparse_table_are_kept():
    rows = long(marks([0.5] * 60, 100)).sample(300, random_state=0).assign(judge="j")
    study = ft.Study(rows, maximize="score", across="example", model="independent")
    study.add(rows)
    assert len(study.best().ranking) == rows["prompt"].nunique()


def test_the_command_says_why_nothing_is_left_to_grade(tmp_path):
    study = study_of(np.ones((2, 3)), path=tmp_path / "s.study")
    study.add(study.next(6).assign(score="failed"))
    said = CliRunner().invoke(app, ["next", str(study.path), "-n", "3"]).stderr
    assert said.startswith("No runs were planned. Not settled")
    assert "No usable score" in said


def test_one_variant_or_one_example_settles():
    for table in (np.ones((1, 5)), np.array([[0.0], [1.0]])):
        assert study_of(table).run(grader(table)).estimate == 1


def test_the_report_is_written(tmp_path):
    table = marks([0.3, 0.8])
    (study := study_of(table)).run(grader(table))
    ft.write_report(study, tmp_path / "report.html")
    assert "Settled: prompt=p1 is the best" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("imported", [0, 2])
def test_every_bet_on_the_best_is_exactly_fair_and_a_missing_score_never_helps(imported):
    table = np.array([[0.9, 0.1, 0.7, 0.3, 0.6], [0.2, 0.8, 0.0, 1.0, 0.4]])
    arrivals = np.full(table.shape, 2)
    arrivals[0, :imported], arrivals[1, 1 : 1 + imported] = 1, 1
    hidden = (np.arange(10).reshape(2, 5) % 3 == 0) & (arrivals == 2)
    whole = Scores(table, arrivals, True)
    holed = Scores(np.where(hidden, np.nan, table), np.where(hidden, NEVER, arrivals), True)
    terms = 1, np.array([0]), bets.SLOPES, table[0].mean() - bets.SLOPES * table[1].mean()

    def wealth(scores, order):
        placed = bets.PairedBets(scores, np.array(order), 1)
        return np.exp(
            sum(placed.log_factors(span, *terms).sum(axis=-1) for span in (slice(0, 1), slice(1, 4)))
        )

    ideal, real = (np.array([wealth(s, order) for order in permutations(range(5))]) for s in (whole, holed))
    assert ideal.mean(axis=0) == pytest.approx(1)
    assert (real <= ideal + 1e-12).all()
    for variants in (2, 3, 50):
        planned, steady = bets.shares(variants, 500)
        assert planned.sum() + (variants - 1) * steady.sum() == pytest.approx(1)


def wrong_verdicts(studies, *, adversary):
    """The second prompt is better by a hair over `within`, thanks to a few examples. 30% may be wrong."""
    table = np.zeros((2, 2000))
    table[0, :1660], table[1, 1660:] = 0.2, 1
    wrong = 0
    for seed in range(studies):
        study, held = study_of(table, bounds=(0, 1), within=0.0039, confidence=0.7, seed=seed), []
        for size in (26, 14, 24):
            sheet = study.next_columns(size)
            runs = [(run, int(p[1]), x) for run, p, x in zip(*map(sheet.get, ["run", *PAIR]), strict=True)]
            # What speaks for the better prompt fails, or comes a batch late.
            late = [run for run in runs if adversary and run[2] >= 1660]
            sent = [(run, table[p, x]) for run, p, x in [*held[::2], *(set(runs) - set(late))]]
            sent, held = sent + [(run[0], "failed") for run in held[1::2]], late
            if sent:
                study.add(dict(zip(["run", "score"], map(list, zip(*sent, strict=True)), strict=True)))
            if (verdict := study.best()).settled:
                wrong += verdict.leader == {"prompt": "p0"}
                break
    return wrong


def test_the_error_rate_holds_where_it_is_tight(monkeypatch):
    assert 3 <= wrong_verdicts(60, adversary=False) <= 18
    credited = bets.PairedBets.log_factors
    monkeypatch.setattr(bets.PairedBets, "log_factors", lambda *given: credited(*given[:-1], given[-1] + 0.2))
    assert wrong_verdicts(20, adversary=False) > 10


def test_the_error_rate_holds_when_failures_and_delays_favour_the_worse(monkeypatch):
    assert wrong_verdicts(20, adversary=True) <= 6

    def missing_as_zero(scores, order, through):
        return bets.PairedBets(Scores(np.nan_to_num(scores.values), scores.arrivals, True), order, through)

    monkeypatch.setattr(race, "PairedBets", missing_as_zero)
    assert wrong_verdicts(20, adversary=True) > 10


def test_bounds_that_were_forgotten_can_be_stated_later():
    study = ft.Study({"v": ["a", "b"], "e": range(60)}, maximize="y", across="e", model="independent", seed=0)
    study.run(lambda run: 4 if run["v"] == "a" else 2, budget=8)
    with pytest.raises(ValueError, match="is 4, outside"):
        study.change(bounds=(1, 3))
    study.change(bounds=(1, 5))
    verdict = study.run(lambda run: 4 if run["v"] == "a" else 2)
    assert (verdict.settled, verdict.leader) == (True, {"v": "a"})
    assert verdict.observations < 120


def test_a_rate_of_one_column_is_a_score():
    study = ft.Study({"v": ["a", "b"], "e": range(60)}, rate="ok", across="e", model="independent", seed=0)
    verdict = study.run(lambda run: run["v"] == "b")
    assert (verdict.settled, verdict.leader) == (True, {"v": "b"})


@pytest.mark.parametrize("first", [["run", *PAIR], PAIR])
def test_a_score_without_its_run_takes_the_place_of_a_failure(first):
    study = study_of(table := marks([0.3, 0.8]))
    plan = study.next(6)
    study.add(failures := plan[first].assign(score="failed"))
    assert study.best().failed == 6
    study.add(scores := graded(table, plan)[[*PAIR, "score"]])
    assert (study.best().failed, study.best().observations) == (0, 6)
    assert study.export().sort_values(PAIR)["score"].tolist() == scores.sort_values(PAIR)["score"].tolist()
    study.add(failures[[*PAIR, "score"]], again=True)
    assert (study.best().failed, len(study.export())) == (0, 6)


def test_a_log_of_retries_holds_each_pair_once():
    study = study_of(marks([0.3, 0.8]))
    study.add({"prompt": ["p0"] * 4, "example": [1, 1, 2, 2], "score": ["failed", 1, "failed", "failed"]})
    assert study.export_columns()["score"] == [1, "failed"]
