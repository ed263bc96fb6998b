"""A study through the command."""

import errno
import io
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

INIT = "init s.study ligand=X,S,P temp=60..100:3 --maximize yield --within 1 --seed 0"


def best(run):
    return json.loads(run("best s.study --json").out)


@pytest.mark.parametrize("model", ["auto", "main"])
def test_init_next_add_best_export(run, model):
    run(f"{INIT} --model {model}")
    rng = np.random.default_rng(0)
    while len(sheet := pd.read_csv(io.StringIO(run("next s.study").out))):
        truth = sheet["ligand"].map({"X": 10, "S": 4, "P": 0}) + sheet["temp"] / 5
        sheet.assign(**{"yield": rng.normal(truth)}).to_csv("results.csv", index=False)
        assert f"Added {len(sheet)} result" in run("add s.study results.csv").out
    verdict = best(run)
    assert verdict["settled"]
    assert json.dumps(verdict["leader"]) == '{"ligand": "X", "temp": 100}'
    assert len(verdict["ranking"]) == 9
    assert run("best s.study").out.startswith("Settled: ligand=X, temp=100")
    run("export s.study -o all.xlsx")
    assert "Added 0 results" in run("add s.study all.xlsx").out
    assert best(run) == verdict


def test_change(run):
    run(INIT)
    assert "3 candidates were added" in run("change s.study --add ligand=R --within 2").out
    assert "4 candidates were retired" in run("change s.study --retire temp=60").out
    assert len(best(run)["ranking"]) == 8


def test_a_sheet_that_cannot_be_written_plans_nothing(run):
    run(INIT)
    Path("filled.csv").write_text("run,ligand,temp,yield\n1,X,60,5\n")
    for output in ("filled.csv", "s.study", "s.study --force", "missing/runs.csv"):
        run(f"next s.study -o {output}", status=1)
    assert best(run)["pending"] == 0
    assert Path("filled.csv").read_text().endswith("1,X,60,5\n")


@pytest.mark.parametrize(
    "line",
    [
        INIT,
        "add s.study nothing.csv",
        "best nothing.study",
        "next s.study -n 0",
        "init t.study a=1,2 --maximize y --confidence 2",
        "init t.study a=1,2 --maximize y --bounds 0-100",
        "init t.study a=1,2 --rate a/b/c",
        "init t.study a --maximize y",
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(run, line):
    run(INIT)
    before = Path("s.study").read_bytes()
    printed = run(line, status=1)
    assert (printed.out, len(printed.err.splitlines())) == ("", 1)
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("s.study", before)]


@pytest.mark.parametrize(
    "line", ["init s a=1,2", "init s --maximize y", "init a=1,2 b=1,2 --maximize y", "next", "frobnicate"]
)
def test_wrong_usage(run, line):
    assert "Usage" in run(line, status=2).err


def test_runs_whose_sheet_was_lost_to_a_full_disk_can_be_had_again(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(INIT)
    monkeypatch.setattr("fewtrials.tables.writing._encoded", full)
    assert "fewtrials export s.study" in run("next s.study -n 3 -o runs.csv", status=1).err
    assert len(run("export s.study -o -").out.splitlines()) == 4


def test_a_guarded_label_matches_when_its_sheet_comes_back_as_a_workbook(run):
    run("init s.study v=+Mg,-Mg,=1+1 --maximize y")
    sheet = pd.read_csv(io.StringIO(run("next s.study -n 3").out))
    sheet.assign(y=[1, 2, 3]).to_excel("r.xlsx")
    assert "Added 3 results" in run("add s.study r.xlsx").out


def test_version(run):
    assert run("--version").out == f"fewtrials {version('fewtrials')}\n"


def test_markup_in_labels_stays_text(run):
    run("init s.study 'v=[bold]x,:smile:' --maximize y")
    Path("r.csv").write_text("v,y\n[bold]x,2\n:smile:,1\n")
    run("add s.study r.csv")
    printed = run("best s.study").out
    assert printed.count("[bold]x") == 2
    assert ":smile:" in printed


def test_ctrl_c_leaves_no_traceback(run, monkeypatch):
    def interrupt(path):
        raise KeyboardInterrupt

    monkeypatch.setattr("fewtrials.study.study.Study.open", interrupt)
    assert run("best s.study", status=130).err.strip() == ""


def test_nothing_heavy_loads_before_it_is_needed(run):
    run(INIT)
    code = (
        "import sys, fewtrials.cli.main; assert 'numpy' not in sys.modules\n"
        "import fewtrials as ft; print(ft.Study.open('s.study').best())\n"
        "assert not {'pandas', 'matplotlib', 'scipy.stats'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
