"""A proof holds through a study: whatever the order, the split into tables, the timing or the reopening."""

import copy

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from fewtrials.record.intake import news

PAIR = {"v": ["A", "B"]}


def proof(seed=0, **options):
    return ft.Study(
        PAIR, model="independent", seed=seed, **({} if "rate" in options else {"maximize": "y"}) | options
    )


def named(verdict):
    return verdict.leader["v"] if verdict.settled else None


@pytest.mark.parametrize("tables", [1, 2])
def test_a_month_of_one_variant_alone_is_not_pooled_with_a_later_week(tables):
    for seed in range(10):
        trials = np.array([50_000, 10_000, 10_000])
        wins = np.random.default_rng(seed).binomial(trials, [0.04, 0.062, 0.06])
        rows = pd.DataFrame({"v": list("AAB"), "y": wins, "n": trials, "period": ["month", "week", "week"]})
        study = proof(rate=("y", "n"))
        for part in (
            [rows] if tables == 1 else (rows[:1].drop(columns="period"), rows[1:].drop(columns="period"))
        ):
            study.add(part)
        assert named(study.best()) != "B"


def test_the_order_of_a_table_of_counts_changes_nothing():
    wins = np.random.default_rng(0).binomial(5000, 0.05, 180)
    rows = pd.DataFrame({"v": ["A", "B"] * 90, "day": np.arange(180) // 2, "y": wins, "n": 5000})
    verdicts = []
    for table in (rows, rows.sort_values(["v", "y"]), rows.sort_values("y", ascending=False)):
        (study := proof(rate=("y", "n"), block="day")).add(table)
        verdicts.append(study.best())
    assert not verdicts[0].settled
    assert verdicts[0].sentences == verdicts[1].sentences == verdicts[2].sentences


def sorted_parts(seed, numbered, ahead):
    """A is better, but its lowest outcomes come first. `ahead` plans every sheet before any comes back."""
    study, rng = proof(seed, bounds=(0, 100)), np.random.default_rng(seed)
    for sizes in [(20, 20, 400)] if ahead else [(20,), (20,), (400,)]:
        sheet = pd.concat([study.next(size) for size in sizes])
        sheet["y"] = np.where(
            sheet["v"] == "A", rng.uniform(2, 100, len(sheet)), rng.uniform(48, 52, len(sheet))
        )
        sheet = sheet.sort_values("y").drop(columns=[] if numbered else "run")
        for part in np.array_split(np.arange(len(sheet)), 4):
            study.add(sheet.iloc[part])
    return named(study.best())


@pytest.mark.parametrize(("numbered", "ahead"), [(True, False), (False, False), (False, True)])
def test_sheets_that_come_back_in_order_of_outcome_favour_neither_variant(numbered, ahead):
    assert sum(sorted_parts(seed, numbered, ahead) == "B" for seed in range(16)) <= 1


def test_that_test_notices_rows_that_fill_the_earliest_round(monkeypatch):
    class InOrder:
        def permutation(self, rows):
            return rows

    answers = news._answers

    def first_come(ledger, rows, found):
        by_round = np.argsort(ledger.runs.round, kind="stable")
        with monkeypatch.context() as patch:
            patch.setattr(
                InOrder,
                "permutation",
                lambda _, x: (
                    x[np.argsort(np.argsort(by_round)[x])] if len(x) == len(ledger.runs.pending) else x
                ),
            )
            patch.setattr(news.np.random, "default_rng", lambda _: InOrder())
            return answers(ledger, rows, found)

    monkeypatch.setattr(news, "_answers", first_come)
    assert sum(sorted_parts(seed, False, False) == "B" for seed in range(16)) >= 3


@pytest.mark.parametrize("noise", [{}, {"sigma": 1}, {"bounds": (-9, 9)}])
def test_order_splits_timing_and_reopening_give_the_same_bets(noise, monkeypatch):
    """So the error rate of planned runs is that of whole rounds, which the tests of BestArm hold to delta."""
    for seed in range(4):
        rng, whole = np.random.default_rng(seed), proof(seed, **noise)
        sheet = pd.concat([whole.next(size) for size in (5, 30, 9, 60)], ignore_index=True)
        sheet["y"] = rng.normal(0.6 * (sheet["v"] == "A"))
        pieces = copy.deepcopy(whole)
        whole.add(sheet)
        for part in np.array_split(np.argsort(sheet["y"].to_numpy() * (-1) ** seed), 7):
            pieces.add(sheet.iloc[part])
            pieces.best()
        with monkeypatch.context() as patch:
            patch.setattr(np.random, "default_rng", lambda *_: np.random.Generator(np.random.MT19937(99)))
            balances = []
            for study in (whole, pieces, copy.deepcopy(pieces)):
                study.best()
                with study._record.current() as ledger:
                    balances.append(ledger.strategy._evidence.search._accounts.balances(np.arange(2)))
        np.testing.assert_allclose(balances[1:], [balances[0]] * 2, atol=1e-9)


def until_settled(study, measure, rng, batches=12):
    for _ in range(batches):
        sheet = study.next_columns(30)
        study.add(sheet | {"y": [measure(variant, rng) for variant in sheet["v"]]})
        if (verdict := study.best()).settled:
            break
    return verdict


@pytest.mark.parametrize("model", ["independent", "auto"])
@pytest.mark.parametrize(
    "measure",
    [
        lambda variant, rng: 100 * (rng.random() < (0.97 if variant == "A" else 0.99)),
        lambda variant, rng: int(
            rng.choice([5, 4, 1], p=[0.85, 0, 0.15] if variant == "A" else [0.5, 0.5, 0])
        ),
    ],
    ids=["passes", "stars"],
)
def test_tied_repeats_are_no_proof_that_there_is_no_noise(model, measure):
    studies = (ft.Study(PAIR, maximize="y", model=model, seed=seed) for seed in range(25))
    verdicts = [
        until_settled(study, measure, np.random.default_rng(seed), 3) for seed, study in enumerate(studies)
    ]
    assert "A" not in map(named, verdicts)


@pytest.mark.parametrize("noise", [{}, {"sigma": 10}])
def test_failures_that_depend_on_the_variant_hold_the_verdict_back(noise):
    def measure(variant, rng):
        value = rng.normal(50, 1) if variant == "A" else rng.normal(48, 10)
        return "failed" if variant == "B" and value < 45 else value

    for seed in range(4):
        verdict = until_settled(proof(seed, **noise), measure, np.random.default_rng(seed))
        assert not verdict.settled
        assert "v=B" in verdict.warnings[0]


def test_the_checks_go_on_after_a_verdict():
    study = proof()
    assert (
        named(until_settled(study, lambda v, rng: rng.normal(50 + 5 * (v == "A")), np.random.default_rng(0)))
        == "A"
    )
    study.add({"v": ["B"] * 3, "y": [500, 900, 700]})
    verdict = study.best()
    assert not verdict.settled
    assert "Later results put v=B ahead" in verdict.warnings[0]
    assert "do not contradict" not in str(verdict)
