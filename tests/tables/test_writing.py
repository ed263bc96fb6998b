import csv
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewtrials.errors import FewtrialsError
from fewtrials.study.study import Study
from fewtrials.tables.reading import read_table
from fewtrials.tables.writing import as_frame, require_writable, write_table
from tests.tables.files import workbook

SUFFIXES = [".csv", ".tsv", ".xlsx"]
AWKWARD = [
    *(
        "=1+1",
        "'=1+1",
        "+Mg",
        "-",
        "@home",
        "<b>",
        "<r>x</r>",
        "007",
        "1e3",
        "NA",
        "None",
        "1-2",
        "5%",
        "a,b",
    ),
    *(
        "a;b",
        '"',
        " a",
        "a",
        "a\rb",
        "a\nb",
        "_x000D_",
        "#N/A",
        "# 1",
        "µ",
        6,
        -0.5,
        1 / 3,
        10**18 + 1,
        10**18,
        True,
    ),
]
PLAN = {"run": [1, 2], "a": ["x", 6], "y": [None, None]}


def shown(record):
    def of(table):
        if "run" not in table or not set(runs := table.serials("run").tolist()) <= set(record["run"]):
            return None
        return {name: [cells[record["run"].index(run)] for run in runs] for name, cells in record.items()}

    return of


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_awkward_levels_match_when_the_sheet_comes_back(tmp_path, suffix):
    path = tmp_path / f"plan{suffix}"
    write_table({"=a": AWKWARD, "y": [None] * len(AWKWARD)}, path, entry=["y"])
    assert read_table(path, ["y"], ["=a"]).match("=a", AWKWARD).tolist() == list(range(len(AWKWARD)))


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0")).filter(str.strip),
        min_size=1,
        unique=True,
    )
)
def test_any_label_matches_when_the_sheet_comes_back(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_table({"run": range(len(labels)), "a": labels}, path, overwrite=True)
    assert read_table(path, ["run", "a"]).match("a", labels).tolist() == list(range(len(labels)))


def test_no_cell_is_a_formula(tmp_path):
    columns = {"=a": ["=1+1", "+Mg", "-1+1", "@x", " =1", "\t=1", "{=1}"]}
    write_table(columns, tmp_path / "a.csv")
    write_table(columns, tmp_path / "a.xlsx")
    with (tmp_path / "a.csv").open(newline="") as file:
        assert [row[0][0] for row in csv.reader(file)] == list("'''''''{")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml")


def test_levels_are_written_as_given(capsys):
    columns = {"a": [6, 0.5, -2], "b": [1, None, 3], "c": ["-", "+", "-5"], "y": np.array([6.0, np.nan, 0])}
    write_table(columns)
    assert capsys.readouterr().out == "a,b,c,y\n6,1,-,6.0\n0.5,,+,\n-2,3,-5,0.0\n"
    assert as_frame(columns).to_csv(index=False, lineterminator="\n").startswith("a,b,c,y\n6,1,-,6.0\n")


def test_an_empty_column_of_a_frame_takes_numbers():
    frame = as_frame(PLAN)
    frame.loc[0, "y"] = 2.5
    assert (frame["y"].dtype, frame["run"].dtype) == (np.float64, np.int64)


def test_a_workbook_is_ready_for_the_bench(tmp_path):
    write_table(PLAN, tmp_path / "a.xlsx", entry=["y"])
    archive = zipfile.ZipFile(tmp_path / "a.xlsx")
    sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert all(part in sheet for part in ('state="frozen"', "customWidth", "fitToPage", '<c r="C3" s='))
    assert b"Print_Titles" in archive.read("xl/workbook.xml")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_only_what_is_on_record_is_overwritten(tmp_path, suffix):
    path, later = tmp_path / f"plan{suffix}", {"run": [3], "a": ["z"], "y": [None]}
    record = {"run": [1, 2, 3], "a": ["x", 6, "z"], "y": [1 / 3, None, None]}
    path.touch()
    for ours in (PLAN, record, {"run": [2]}):
        write_table(ours, path, record=shown(record))
    for changed in (
        *({"y": [None, 0]}, {"y": ["failed", None]}, {"y": [0.33, None]}, {"notes": [None, None]}),
        *({"run": [1, 4]}, {"run": [1, None]}, {"a": ["x", 7]}),
    ):
        write_table(PLAN | changed, path, overwrite=True)
        before = path.read_bytes()
        with pytest.raises(FewtrialsError, match="--force"):
            write_table(later, path, record=shown(record))
        assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_without_a_record_only_the_same_table_is_overwritten(tmp_path, suffix):
    path, design = tmp_path / f"design{suffix}", {"a": ["=x", True], "b": [1 / 3, 2]}
    write_table(design, path)
    write_table(design, path)
    for other in (design | {"b": [1, 2]}, {"a": ["=x"], "b": [1 / 3]}):
        with pytest.raises(FewtrialsError, match="--force"):
            write_table(other, path)


def test_other_files_are_not_overwritten(tmp_path):
    (tmp_path / "thesis.txt").write_text("Chapter 1")
    (tmp_path / "photo.csv").write_bytes(b"\0\1")
    sheets = {"Plan": [list(PLAN)], "Mine": [list(PLAN), [1, "x", 5]]}
    for path in (
        tmp_path / "thesis.txt",
        tmp_path / "photo.csv",
        workbook(tmp_path, sheets, hidden=["Mine"]),
    ):
        with pytest.raises(FewtrialsError, match="may hold results"):
            require_writable(path, record=shown(PLAN))


def test_a_study_is_not_overwritten_even_by_force(tmp_path):
    study = Study({"a": [1, 2]}, maximize="y", path=tmp_path / "a.csv")
    with pytest.raises(FewtrialsError, match="never overwritten"):
        write_table(PLAN, tmp_path / "a.csv", overwrite=True)
    assert study.best().observations == 0


def test_a_large_workbook_comes_back_as_a_small_one(tmp_path, monkeypatch):
    monkeypatch.setattr("fewtrials.tables.bench_sheet.MOST_IN_MEMORY", 0)
    test_awkward_levels_match_when_the_sheet_comes_back(tmp_path, ".xlsx")
    test_a_workbook_is_ready_for_the_bench(tmp_path)
    monkeypatch.setattr("fewtrials.tables.bench_sheet.MAX_CELLS", 5)
    with pytest.raises(FewtrialsError, match="at most 5 cells"):
        write_table(PLAN, tmp_path / "b.xlsx")
    assert not (tmp_path / "b.xlsx").exists()
