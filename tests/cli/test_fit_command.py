import itertools
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup


def filled(path, truth):
    sheet = pd.read_csv(path)
    noise = np.random.default_rng(0).normal(scale=0.1, size=len(sheet))
    sheet.assign(y=(sheet.eval(truth) + noise).round(2)).to_csv(path, index=False)


def sections(path):
    return [section["id"] for section in BeautifulSoup(Path(path).read_text(), "html.parser")("section")]


def test_from_factors_to_a_sheet_to_a_conclusion(run):
    factors = "temp=150..200 time=10..30 'tin=<b>,glass' --model quadratic"
    words = run(
        f"design {factors} --hard temp --plots 6 -n 24 --effort 0 --detect 3 -o runs.csv --report d.html"
    ).err
    assert "24 runs in 6 plots" in words
    filled("runs.csv", "time / 5 - ((temp - 180) / 10) ** 2 + plot % 2 / 5")
    printed = run("fit runs.csv y --model quadratic --report f.html").out
    assert (
        printed.index("y depends on")
        < printed.index("temp changed only between plots")
        < printed.index("estimate")
    )
    result = json.loads(run("fit runs.csv y --model quadratic --json --predict runs.csv").out)
    best = result["optimum"]["maximize"]
    assert (best["temp"], best["time"]) == pytest.approx((180, 30), abs=1)
    assert len(result["predictions"]) == 24
    assert sections("d.html") == ["power", "correlations", "variance", "runs"]
    assert sections("f.html")[:5] == ["effects", "profiles", "interactions", "contours", "residuals"]
    assert all(
        "&lt;b&gt;" in (page := Path(name).read_text()) and "=<b>" not in page
        for name in ("d.html", "f.html")
    )


def test_a_mixture_gets_a_ternary_plot(run):
    run("design a=10..60 b=10..60 c=0..50 --mixture a+b+c=100 --model quadratic -n 10 --effort 0 -o runs.csv")
    filled("runs.csv", "a * b / 100")
    assert "Scheffé" in run("fit runs.csv y --model quadratic --report f.html").out
    assert "blends" in sections("f.html")


def test_a_report_replaces_only_an_untouched_one_of_its_kind(run):
    Path("runs.csv").write_text("x,y\n0,1\n1,2\n2,4\n")
    for _ in range(2):
        run("fit runs.csv y --report page.html")
    run("design x=0,1 -n 2 --report page.html -o new.csv", status=1)
    assert not Path("new.csv").exists()
    Path("page.html").write_text(Path("page.html").read_text().replace("<h1>", "<h1>My note"))
    assert "--force" in run("fit runs.csv y --report page.html", status=1).err
    assert "also an input" in run("fit runs.csv y --report runs.csv --force", status=1).err


def test_rows_with_no_result_are_not_yet_made(run):
    grid = pd.DataFrame(itertools.product(range(12), repeat=3), columns=[*"abc"]).sample(
        frac=1, random_state=0
    )
    grid.assign(run=range(1728), block=1, Yield=[5] * 21 + ["PENDING"] * 7 + [""] * 1700).to_csv(
        "all.csv", index=False
    )
    result = json.loads(
        run("design --candidates all.csv --have all.csv --outcome yield -n 4 --effort 0 --json").out
    )
    assert (result["earlier"], list(result["runs"][0])) == (21, ["block", *"abc"])
    assert "--outcome" in run("design --candidates all.csv -n 4", status=1).err


def test_an_encoding_is_passed_to_the_readers(run):
    Path("old.csv").write_bytes("溶媒,y\n水,1\n油,5\n水,2\n油,6\n".encode("shift_jis"))
    assert "From 溶媒 水 to 油, y rises by 4" in run("fit old.csv y --encoding shift_jis").out
    judged = run("design --candidates old.csv --have old.csv --outcome y -n 0 --encoding shift_jis").out
    assert "4 runs already made" in judged
    assert "for 溶媒" in judged


def test_control_characters_stay_text(run):
    Path("runs.csv").write_text("g,y\n" + "a\x1b[2J,1\nb,5\na\x1b[2J,2\nb,6\n")
    assert r"a\x1b[2J" in (printed := run("fit runs.csv y").out)
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("design", "term"),
    [
        ("'dose (mg)=0.1..10:log' b=0..1 --model quadratic --forbid 'b > 0.9' -n 9", "log(dose (mg))^2"),
        ("a=0..60 b=0..60 c=0..60 --mixture a+b+c=100 --model interactions -n 9", "a:b"),
        ("'oven temp=1,2,3' b=p,q --model independent -n 12", "C(oven temp)[3]:b"),
    ],
)
def test_a_design_names_the_command_that_fits_it(run, design, term):
    words = run(f"design {design} --effort 0 --seed 0 -o 'my runs.csv'").err.splitlines()
    step = next(line for line in words[:4] if line.startswith("Next: "))
    filled("my runs.csv", "1")
    call = shlex.split(step.partition("run: fewtrials ")[2].replace("OUTCOME", "y"))
    fitted = json.loads(run(shlex.join([*call, "--json"])).out)
    assert term in [row["term"] for row in fitted["coefficients"]]


def test_one_setting_is_predicted_and_one_outside_the_runs_is_warned_of(run):
    Path("runs.csv").write_text("x,g,y\n0,p,1\n1,q,2.1\n2,p,2.9\n2,q,3.2\n0,q,0.9\n")
    inside = run("fit runs.csv y --predict x=1.5 --predict g=p")
    assert (inside.out.splitlines()[1][:9], inside.err) == ("1.5,p,2.4", "")
    outside = "fit runs.csv y --predict x=9 --predict g=p"
    assert "outside the runs, at x=9, which ran from 0 to 2" in run(outside).err
    assert "outside the runs" in json.loads(run(f"{outside} --json").out)["warnings"][-1]
