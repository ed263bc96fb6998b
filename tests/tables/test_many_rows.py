"""Cells are read by their forms and rows in batches. Neither may show in a result or a refusal."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fewtrials.errors import InputError
from fewtrials.tables.cells import as_text
from fewtrials.tables.column import CellProblem
from fewtrials.tables.matching import Matcher
from fewtrials.tables.numbers import read_numbers, split_limits
from fewtrials.tables.reading import read_table
from fewtrials.tables.stock import PART
from tests.tables.files import column, text_file, workbook

PATTERNS = [
    *(
        "d",
        "dd",
        "ddd",
        "-d",
        "+d",
        " d ",
        "d.d",
        "d.dd",
        "d.ddd",
        "dd.ddd",
        "0.ddd",
        "d,d",
        "d,ddd",
        "ddd,ddd",
    ),
    *(
        "d.0",
        "d,00",
        "d.000",
        "d,ddd.d",
        "d ddd",
        "d.de-d",
        "d,ddde-d",
        "dedd",
        "deddd",
        "<d.d",
        ">= d",
        "\u2264d",
    ),
    *(
        "d%",
        "0.d%",
        "d.ddd %",
        "\u2212d",
        ".d",
        "d.",
        "d" * 10,
        "d" * 15,
        "d" * 17,
        "rd",
        "d-d",
        "",
        "failed",
    ),
]


def random_cells(rng, size):
    patterns = rng.choice(PATTERNS, rng.integers(1, 4))
    return [
        re.sub("(?<!faile)d", lambda _: rng.choice(list("0012589")), p) for p in rng.choice(patterns, size)
    ]


def assert_as_cell_by_cell(read, one_by_one):
    try:
        expected = one_by_one()
    except CellProblem as problem:
        with pytest.raises(InputError, match=re.escape(f"B{problem.index + 2}): {problem}")):
            read()
    else:
        np.testing.assert_array_equal(read(), expected)


@pytest.mark.parametrize("seed", range(150))
def test_a_form_reads_as_each_of_its_cells_would(tmp_path, seed):
    rng = np.random.default_rng(seed)
    cells, name, whole = random_cells(rng, 150), str(rng.choice(["y", "y %"])), rng.random() < 0.3
    table = column(tmp_path, cells, str(rng.choice([",", ";"])), name)
    bare, sides = split_limits(cells)
    assert_as_cell_by_cell(
        lambda: table.limited(name, ["failed"], whole=whole),
        lambda: (read_numbers(bare, name, ["failed"], table._mark(bare, whole), whole=whole), sides),
    )
    levels = [0, 0.05, 0.5, 1, 1.2, 1.259, 8, 12, 1000, 2589]
    for missing in (-1, None):
        assert_as_cell_by_cell(
            lambda missing=missing: table.match(name, levels, missing=missing),
            lambda missing=missing: Matcher(name, levels, table.marks.of(cells)).find_all(cells, missing),
        )
    serial = re.compile(r"[0-9]{1,9}|[1-9][0-9]{9,14}").fullmatch
    texts = list(map(as_text, cells))
    assert table.serials(name).tolist() == [int(t) if serial(t) else -2 if t else -1 for t in texts]


def test_limits(tmp_path):
    table = column(tmp_path, ["<0.5", "<= 0,5", "\u22640.5", ">100", "\u2265 100", "-3", "failed"])
    numbers, sides = table.limited("y", ["failed"])
    np.testing.assert_array_equal(numbers, [0.5, 0.5, 0.5, 100, 100, -3, np.nan])
    assert sides.tolist() == [-1, -1, -1, 1, 1, 0, 0]
    for cell in ("<", "<LOD", "<failed", "<<5", "<5 mg"):
        with pytest.raises(InputError, match=f"cell B3.*'{cell}'"):
            column(tmp_path, ["1", cell]).limited("y", ["failed"])


def test_run_numbers_in_memory():
    runs = [6, 7.0, 0, None, -1, 1.5, True, 10**15 - 1, 10**15, 10**400, "007", "0123456789", "a\0b"]
    found = read_table({"run": runs, "y": [1] * len(runs)}).serials("run")
    assert found.tolist() == [6, 7, 0, -1, -2, -2, -2, 10**15 - 1, -2, -2, 7, -2, -2]
    table = read_table({"run": np.array([3, np.nan, 2.5, 4, -2, np.inf]), "y": np.ones(6)})
    assert table.serials("run").tolist() == [3, -1, -2, 4, -2, -2]


def test_texts_and_blocks_as_codes(tmp_path):
    table = column(tmp_path, ["plate a", " 6", "6.0", "Plate A", ""])
    (texts, codes), (blocks, places) = table.coded_texts("y"), table.coded_blocks("y", ["PLATE A"])
    assert (texts, codes.tolist()) == (["plate a", "6", "Plate A", ""], [0, 1, 1, 2, 3])
    assert (blocks, places.tolist()) == (["PLATE A", "6", ""], [0, 1, 1, 0, 2])


def kept(table, name="y"):
    cells, codes = table.kept(name)
    return json.dumps([cells[code] for code in codes], allow_nan=False)


def test_kept_cells(tmp_path):
    cells = ["12", "1.5", "007", "", "1e3", "1e-05", "64,32", "wet", "9" * 20, "+1", "13"]
    assert kept(column(tmp_path, cells)) == json.dumps([12, 1.5, "007", None, "1e3", 1e-5, *cells[6:10], 13])
    assert kept(column(tmp_path, ["1,5", "2,25"], ";")) == "[1.5, 2.25]"
    assert kept(column(tmp_path, ["3.9", "3.10"])) == '["3.9", "3.10"]'
    frame = {"y": [pd.Timestamp("2026-03-05"), np.inf, True, "12", None, [1], 2], "run": range(7)}
    assert kept(read_table(frame)) == '["2026-03-05", "inf", true, "12", null, "[1]", 2]'


def test_other_columns_have_no_say(tmp_path):
    text = "note,a,y,note,note (2)\nwet,x,1,p,q\nalone,,,,\nnote,a,y,other,\n,z,2,,\n"
    table = read_table(text_file(tmp_path, text), ["y"], ["a"], others=True)
    assert table.names == ["note", "a", "y", "note (3)", "note (2)"]
    assert table.texts("a") == ["x", "z"]
    assert len(read_table(text_file(tmp_path, "a\nx\n\nz"), optional=["y"], others=True)) == 2
    sheets = {"Notes": [["y", "unit"], ["a", "mg"]], "Runs": [["a", "y", "cost"], ["x", 1, "=1/0"]]}
    table = read_table(workbook(tmp_path, sheets), ["y"], ["a"], others=True)
    assert kept(table, "cost") == '["(formula)"]'


@pytest.mark.parametrize("kind", ["file", pd.DataFrame, pl.DataFrame, dict])
def test_a_long_table(tmp_path, kind):
    rng, size = np.random.default_rng(0), 2 * PART + 17
    temp = np.where(np.arange(size) % 3, rng.normal(70, 5, size), 80)
    columns = {"run": np.arange(size), "a": rng.choice(["x", "z"], size), "temp": temp}
    source = (
        text_file(tmp_path, pd.DataFrame(columns).to_csv(index=False)) if kind == "file" else kind(columns)
    )
    table = read_table(source)
    codes, order = table.match("temp", [60, 80], missing=-1), rng.permutation(size)
    np.testing.assert_array_equal(table.serials("run"), columns["run"])
    np.testing.assert_array_equal(table.match("a", ["x", "z"]), columns["a"] == "z")
    np.testing.assert_array_equal(codes, np.where(temp == 80, 1, -1))
    np.testing.assert_array_equal(table.take(codes < 0).numbers("temp"), temp[temp != 80])
    assert table.take(order).texts("run") == list(map(str, order))


@pytest.mark.parametrize("before", [4233, 4234, 4235, 4236, 70_000])
@pytest.mark.parametrize(
    ("last", "message"), [("x,n/a", "not a finite"), ("x,1,5", "too many"), ('x,"1', "stray")]
)
def test_a_fault_far_down_is_named(tmp_path, before, last, message):
    clean = "a,y\r\n" + "".join(f"x,{n}\r\n" for n in range(before))
    assert len(read_table(text_file(tmp_path, clean), ["y"])) == before
    with pytest.raises(InputError, match=rf"row {before + 2}\b.*{message}"):
        read_table(text_file(tmp_path, clean + last), ["y"]).numbers("y")
