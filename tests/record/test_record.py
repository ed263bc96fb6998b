"""What a study takes beside plain results, and gives back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft

FACTORS = {"ligand": ["a", "b", "c"], "temp": [60, 80, 100]}
LIGANDS = {"a": 30, "b": 22, "c": 5}


def runs_to_settle(model, miss, seed):
    study, rng = (
        ft.Study(FACTORS, maximize="y", model=model, within=3, seed=seed),
        np.random.default_rng(seed),
    )
    while not (verdict := study.best()).settled:
        sheet = study.next(8)
        sheet["temp"] = (sheet["temp"] * rng.normal(1, miss, 8)).round(1)
        study.add(sheet.assign(y=rng.normal(sheet["ligand"].map(LIGANDS) + sheet["temp"] / 2, 2)))
    assert verdict.leader == {"ligand": "a", "temp": 100}
    return verdict.observations


@pytest.mark.parametrize("model", ["auto", "main"])
def test_settings_that_miss_their_plan_by_a_percent_cost_few_runs(model):
    on_grid, weighed = (
        np.mean([runs_to_settle(model, miss, seed) for seed in range(5)]) for miss in (0, 0.01)
    )
    assert weighed < 1.25 * on_grid


@pytest.mark.parametrize("model", ["auto", "main"])
def test_a_result_off_the_grid_is_kept_and_informs_the_model_where_it_lies(model):
    study = ft.Study({"temp": [60, 80, 100]}, maximize="y", model=model)
    temps = [61.5, 58.8, 70, 81.8, 82, 90, 97.5, 98]
    assert "Off the grid, and kept as given: 8" in str(study.add({"temp": temps, "y": temps}))
    assert study.export()["temp"].tolist() == temps
    ranking = study.best().ranking.set_index("temp")
    assert ranking.loc[[60, 80, 100], "estimate"].tolist() == pytest.approx([60, 80, 100], abs=1)
    assert ranking.loc[[70, 80], ["runs", "status"]].to_numpy().tolist()[0] == [1, "off grid"]
    assert ranking.loc[80, "runs"] == 2


def test_a_setting_far_outside_the_levels_or_at_another_one_is_a_likely_slip():
    study = ft.Study({"temp": [60, 80, 100]}, maximize="y", seed=0)
    with pytest.raises(ft.InputError, match=r"row 0, column 'temp'.*800 is far outside"):
        study.add({"temp": [800], "y": [1]})
    sheet = study.next(3).sort_values("temp").assign(y=[1, 2, 3])
    with pytest.raises(ft.InputError, match="is temp=60, but this row has temp=80"):
        study.add(sheet.assign(temp=[80, 80, 100]))
    study.add(sheet.assign(temp=[70, 79.6, 100]))
    assert (study.best().observations, study.best().pending) == (3, 0)


def test_other_columns_are_kept_and_may_be_written_in_later(tmp_path):
    study = ft.Study(FACTORS, maximize="y", path=tmp_path / "s", seed=0)
    sheet = study.next(3).assign(y=[1, 2, 3], lot=["007", "008", None], purity=[0.5, 1, 2], secret="x")
    assert "Kept for export: lot, purity." in str(study.add(sheet, ignore="secret"))
    study.add(sheet.assign(lot=[None, "009", "010"]), ignore=["secret"])
    record = ft.Study.open(tmp_path / "s").export()
    assert record[["lot", "purity"]].to_dict("list") == {"lot": ["007", "009", "010"], "purity": [0.5, 1, 2]}
    assert "secret" not in record
    with pytest.raises(ft.InputError, match="no column 'secrets'"):
        study.add(sheet, ignore="secrets")


def test_a_rate_study_keeps_nothing_else_of_its_visitors(tmp_path):
    study = ft.Study({"v": ["A", "B"]}, rate=("y", "n"), path=tmp_path / "s")
    study.add({"v": ["A", "B"], "y": [0, 1], "n": [1, 1], "email": ["ann@example.org", "bo@example.org"]})
    assert b"example.org" not in (tmp_path / "s").read_bytes()


def test_a_result_beyond_a_limit_counts_as_the_limit_and_proves_nothing():
    study = ft.Study({"v": ["A", "B"]}, maximize="y", model="independent", sigma=0.1, seed=0)
    sheet = study.next(40)
    assert "Written with < or >" in str(
        study.add(sheet.assign(y=np.where(sheet["v"] == "A", "> 100", "<0,5")))
    )
    assert set(study.export()["y"]) == {">100", "<0.5"}
    assert study.best().ranking["estimate"].tolist() == [100, 0.5]
    assert not study.best().settled


@pytest.mark.parametrize("model", ["auto", "main"])
def test_cancelled_runs_leave_no_mark(model):
    study = ft.Study(FACTORS, maximize="y", model=model, seed=0)
    sheet = study.next(9)
    assert str(study.cancel([1, "2"])) == "Cancelled 2 runs."
    for runs, cause in (([1], "is not out"), (99, "is no run")):
        with pytest.raises(ft.InputError, match=cause):
            study.cancel(runs)
    assert study.export()["run"].tolist() == list(range(3, 10))
    study.cancel()
    assert (study.best().pending, study.best().failed, len(study.export())) == (0, 0, 0)
    study.add(sheet[:1].assign(y=5))
    assert study.best().observations == 1
    assert study.next(2)["run"].tolist() == [10, 11]


def test_a_results_file_serves_as_candidates(run):
    Path("r.csv").write_text("Run,ligand,temp,Plate,note,Yield\n1,a,60,p,x,5\n2,b,60,p,y,7\n3,b,80,q,z,\n")
    printed = run("init s --candidates r.csv --maximize yield --block plate --ignore note").out
    assert "3 candidates of ligand, temp" in printed
    assert "ligand: 'a', 'b'\n  temp: 60, 80\n" in printed
    assert "also holds 2 results, not yet counted. To add them: fewtrials add s" in printed
    assert "Added 2 results" in run("add s r.csv").out
    assert "2 candidates of ligand;" in run("init t --candidates r.csv --maximize yield --factors ligand").out


def test_a_stated_encoding_reaches_every_reader(run):
    Path("c.csv").write_text("фиги,y\nжд,1\nшщ,2\n", "cp1251")
    run("init s --candidates c.csv --maximize y --encoding cp1251")
    run("add s c.csv --encoding cp1251")
    assert "фиги=шщ leads" in run("best s --top 1").out
    assert "Nothing changed" in run("change s --candidates c.csv --encoding cp1251").out
    assert "фиги=шщ" in run("replay c.csv --maximize y --encoding cp1251 --repeats 1 --batches 1").out


def test_a_level_that_differs_in_letter_case_is_a_new_one():
    study = ft.Study({"m": ["Co", "Ni"]}, maximize="y")
    assert "1 candidate was added" in str(study.change(add={"m": ["CO"]}))
    study.add({"m": ["CO", "Co"], "y": [2, 1]})
    assert study.best().leader == {"m": "CO"}


def test_a_level_cannot_control_the_terminal(run):
    forged = "x\x1b[2J\nSettled: y"
    study = ft.Study({"v": [forged, "b"]}, maximize="y", path="s")
    study.add({"v": [forged, "b"], "y": [2, 1]})
    for printed in (run("best s").out, repr(study), str(study.best())):
        assert "\x1b" not in printed
        assert "\nSettled" not in printed
    assert study.best().leader == {"v": forged}


@pytest.mark.parametrize(
    "option",
    [{"sigma": 1e200}, {"sigma": 1e-200}, {"within": 1e308}, {"ideal": -1e200}, {"bounds": (0, 1e300)}],
)
def test_settings_too_large_to_work_with_are_refused(option):
    with pytest.raises(ft.InputError, match=r"limited to 1e.100"):
        ft.Study(FACTORS, maximize="y", **option)


@pytest.mark.parametrize("model", ["auto", "main"])
@pytest.mark.parametrize("size", [1e-100, 1e100])
@pytest.mark.parametrize("option", ["sigma", "within"])
def test_the_extremes_that_are_accepted_work(model, option, size):
    study = ft.Study(FACTORS, maximize="y", model=model, seed=0, **{option: size})
    for _ in range(2):
        study.add(study.next(12).assign(y=np.sin(np.arange(12))))
        assert study.best().leader


def test_lack_of_memory_changes_nothing(run, monkeypatch):
    run("init s v=a,b --maximize y")
    Path("r.csv").write_text("v,y\na,1\n")
    with monkeypatch.context() as patch:
        patch.setattr("fewtrials.record.ledger.Ledger.apply", lambda *_: bytearray(10**15))
        run("add s r.csv")  # nothing is left to do once the rows are stored
    with monkeypatch.context() as patch:
        patch.setattr("fewtrials.store.entry.json.dumps", lambda *_, **__: bytearray(10**15))
        run("add s r.csv --again", status=1)
    assert ft.Study.open("s").best().observations == 1


@pytest.mark.parametrize("block", [None, "day"])
@pytest.mark.parametrize("kind", [{"maximize": "y"}, {"minimize": "y", "goal": "earn"}, {"rate": ("y", "n")}])
def test_an_export_gives_the_same_verdict_in_a_new_study(kind, block, tmp_path):
    study, twin = (ft.Study(FACTORS, block=block, within=0.01, seed=seed, **kind) for seed in (0, 1))
    rng = np.random.default_rng(0)
    for day in range(6):
        sheet = study.next([50, 9000][day % 2] if "rate" in kind else 8).assign(
            day=f"day {9 - day}", note=day
        )
        means = (sheet["ligand"].map(LIGANDS) + sheet["temp"] / 2) / 200
        sheet["y"] = (rng.binomial(sheet["n"], means) if "rate" in kind else rng.normal(means, 0.02)).astype(
            object
        )
        sheet.loc[0, "y"], sheet["temp"] = (
            ["failed", 0 if "rate" in kind else "<0.1"][day % 2],
            sheet["temp"] + day % 3 / 10,
        )
        study.add(sheet.drop(columns=["run"] * (day == 2) + ["day"] * (block is None)), cumulative=False)
    study.export().to_csv(tmp_path / "all.csv", index=False)
    twin.add(tmp_path / "all.csv")
    ours, theirs = study.best(), twin.best()
    assert (theirs.leader, theirs.settled, theirs.observations, theirs.failed) == (
        ours.leader,
        ours.settled,
        ours.observations,
        3,
    )
    assert theirs.probability == pytest.approx(ours.probability, rel=1e-6)
    pd.testing.assert_frame_equal(theirs.ranking, ours.ranking)
    assert "Added 0 results" in str(study.add(tmp_path / "all.csv"))
