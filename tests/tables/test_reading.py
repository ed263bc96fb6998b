import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewtrials.errors import InputError
from fewtrials.tables import reading
from fewtrials.tables import workbook as workbook_module
from fewtrials.tables.reading import read_table
from fewtrials.tables.sheets import column_letters
from tests.tables.files import rewritten, text_file, workbook

LIGANDS, CONCS = ["XPhos", "µ-Cl", "NA"], [0.5, 2]
CLEAN = "ligand,conc,yield\nXPhos,0.5,45.5\nµ-Cl,2,0\nNA,0.5,\nXPhos,2,1234.25\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [
    ["ligand", "conc", "yield"],
    ["XPhos", 0.5, 45.5],
    ["µ-Cl", 2, 0],
    ["NA", 0.5, None],
    ["XPhos", 2, 1234.25],
]
COLUMNS = {name: list(cells) for name, *cells in zip(*ROWS, strict=True)}
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\r\n" + EUROPEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Screen 3, March\n\n" + CLEAN,
    "padded title": "Screen 3;;\nOperator:;AB;\n;;\n" + EUROPEAN,
    "title that is a heading": "Yield\n" + CLEAN,
    "comments": "# exported by the plate reader, v2, site 4\n" + CLEAN + "# end\n",
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("yield,", "yield"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\N{NO-BREAK SPACE}\n"),
    "quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "short row": CLEAN.replace("0.5,\n", "0.5\n"),
    "joined files": CLEAN.replace("NA,", "ligand,conc,yield\nNA,"),
    "index": pd.DataFrame(COLUMNS).to_csv(),
}


def assert_clean(source):
    table = read_table(source, ["yield"], ["ligand", "conc", "run"])
    assert sorted(table.names) == ["conc", "ligand", "yield"]
    assert table.match("ligand", LIGANDS).tolist() == [0, 1, 2, 0]
    assert table.match("conc", CONCS).tolist() == [0, 1, 0, 1]
    np.testing.assert_array_equal(table.numbers("yield"), [45.5, 0, np.nan, 1234.25])


def assert_clean_without_names(source):
    table = read_table(source)
    assert table.names == ["ligand", "conc", "yield"]
    assert table.levels("ligand")[0] == tuple(LIGANDS)
    assert table.levels("conc")[0] == tuple(CONCS)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(tmp_path, form):
    assert_clean(text_file(tmp_path, FORMS[form]))
    assert_clean_without_names(text_file(tmp_path, FORMS[form]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert_clean(text_file(tmp_path, EUROPEAN, encoding))


def test_letter_case_column_order_and_extra_columns(tmp_path):
    frame = pd.DataFrame(COLUMNS).assign(notes='a "wet", cloudy\nsolid').iloc[:, ::-1]
    assert_clean(text_file(tmp_path, frame.to_csv(index=False).title().replace("\u039c", "µ")))


def test_an_exact_heading_wins_and_a_doubled_one_is_refused(tmp_path):
    table = read_table(text_file(tmp_path, "t,T,Run_Time\n1,2,3"), ["T", "t", "run time"])
    assert [table.texts(name) for name in ("T", "t", "run time")] == [["2"], ["1"], ["3"]]
    with pytest.raises(InputError, match="columns A and C are both 'y'"):
        read_table(text_file(tmp_path, "y,x,y\n1,2,3"), ["y"])


def test_other_columns_are_kept_on_request(tmp_path):
    assert read_table(text_file(tmp_path, CLEAN), ["YIELD"], others=True).names == ["ligand", "conc", "YIELD"]


def test_a_title_as_wide_as_the_table_is_not_its_header(tmp_path):
    assert read_table(text_file(tmp_path, "Screen 3, March\n\na,b\nx,1\ny,2\n")).names == ["a", "b"]
    assert len(read_table(text_file(tmp_path, "a,b\n\nx,p\ny,q\nz,r\n"))) == 3


def test_one_column(tmp_path):
    assert read_table(text_file(tmp_path, 'base\n"2,6-Lutidine"\na;b\nDBU\n')).texts("base")[:2] == [
        "2,6-Lutidine",
        "a;b",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("a,outcome\nx,1", "no column 'y'. The headings are 'a', 'outcome'"),
        ("a,y\nx,1\nz,12,5", r"cell C3\): '5'"),
        ("a,y,\nx,1,\nz,12,5,", r"cell C3\): '5'"),
        ("a,y,note\nx,1,\nz,12,5,", r"cell C3\): '5'"),
        ('a,y,note\nx,1,"wet\nz,2,\n', "row 2: .* stray"),
        ('a,y,note\nx,1,"\nz,2,"\nw,3,', "row 2: .* stray"),
        ("a,y\n\0\1\2", "neither delimited text nor"),
        ("PK\3\4 cut short", "cannot be read as a workbook"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(text_file(tmp_path, content), ["y"], ["a"])


def test_a_missing_file_a_folder_and_a_file_without_a_header(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)
    with pytest.raises(InputError, match="numbers, not headings"):
        read_table(text_file(tmp_path, "1,2\n3,4\n"))


@given(st.text(alphabet="ay,;\t\"\n\r 1.#'=", max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, content):
    try:
        table = read_table(text_file(tmp_path_factory.getbasetemp(), content))
    except InputError:
        return
    assert all(len(table.texts(name)) == len(table) for name in table.names)


def test_a_table_that_is_offset_on_a_later_sheet(tmp_path):
    sheets = {"Notes": [["About the yield"], ["More"]], "Data": [["Screen 3"], [], *ROWS], "Old": ROWS}
    path = workbook(tmp_path, sheets, corner=(2, 1), hidden=["Old"])
    assert_clean(path)
    assert_clean_without_names(path)
    assert read_table(path).where(1, "conc").endswith("sheet 'Data', row 7, column 'conc' (cell C7)")


def test_an_unfilled_sheet_is_passed_over_but_two_filled_ones_are_refused(tmp_path):
    assert_clean(workbook(tmp_path, {"Plan": [ROWS[0], ["XPhos", 2]], "Done": ROWS}))
    with pytest.raises(InputError, match=r"'Monday' and .*'Tuesday'"):
        read_table(workbook(tmp_path, {"Monday": ROWS, "Tuesday": ROWS}), ["yield"], ["ligand"])


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (b'<c r="B3"><f>1-1</f><v>0</v></c>', "never been calculated"),
        (b'<c r="B3"><f>1-1</f><v/></c>', "never been calculated"),
        (b'<c r="B3"><f>1-1</f></c>', "never been calculated"),
        (b'<c r="B3" t="e"><f>1/0</f><v>#DIV/0!</v></c>', "#DIV/0!"),
    ],
)
def test_a_formula_without_a_value_is_no_zero_and_no_blank(tmp_path, stored, message):
    path = workbook(tmp_path, {"S": [["a", "y"], ["x", 5], ["z", "=1-1"]]})
    table = read_table(rewritten(path, (b'<c r="B3"><f>1-1</f><v>0</v></c>', stored)))
    assert table.texts("a") == ["x", "z"]
    with pytest.raises(InputError, match=f"cell B3.*{message}"):
        table.numbers("y")


def test_calculated_formulas_give_their_values(tmp_path):
    path = workbook(tmp_path, {"S": [["a", "y"], ["x", "=1-1"], ["z", "=T(1)"]]})
    empty_text = (b'"B3"><f>T(1)</f><v>0', b'"B3" t="str"><f>T(1)</f><v>')
    rewritten(path, (b' fullCalcOnLoad="1"', b""), empty_text)
    np.testing.assert_array_equal(read_table(path).numbers("y"), [0, np.nan])


def test_a_percent_format_is_read_as_it_is_shown(tmp_path):
    rows = [["load", "y", "y (%)", "z"], [(0.05, "0%"), (0.455, "0.0%"), (0.455, "0.0%"), (45.5, '0.0"%"')]]
    table = read_table(workbook(tmp_path, {"S": rows}))
    assert table.match("load", ["1%", "5%"]).tolist() == [1]
    assert table.numbers("y (%)").tolist() == table.numbers("z").tolist() == [45.5]
    with pytest.raises(InputError, match=r"cell B2.*45\.5 or 0\.455"):
        table.numbers("y")


def test_limits(tmp_path, monkeypatch):
    path = workbook(tmp_path, {"S": [["y"], [1]]})
    cells = (f'<row><c r="{column_letters(n)}{n}"><v>1</v></c></row>' for n in range(3, 7200))
    with pytest.raises(InputError, match="50,000,000 cells"):
        read_table(rewritten(path, (b"</sheetData>", "".join(cells).encode() + b"</sheetData>")))
    monkeypatch.setattr(workbook_module, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="1,000 bytes when unpacked"):
        read_table(path)
    with pytest.raises(InputError, match="10,000,000 rows"):
        read_table(text_file(tmp_path, "y" + "\n" * 10_000_002))
    with path.open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    with pytest.raises(InputError, match="1,000,000,000 bytes"):
        read_table(path)


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype({"ligand": "category", "yield": "Float32"}),
        lambda columns: pd.DataFrame(columns).set_index(["ligand", "conc"]),
        lambda columns: pd.DataFrame(columns).to_dict("records"),
        lambda columns: pl.DataFrame(columns, strict=False),
        lambda columns: pl.LazyFrame(columns, strict=False).cast({"yield": pl.Float32}),
    ],
)
def test_tables_in_memory(make):
    assert_clean(make(COLUMNS))
    assert_clean_without_names(make(COLUMNS))


def test_a_frames_rows_are_named_as_the_user_sees_them():
    table = read_table(pd.DataFrame({"y": [1, None, "x"]}, index=[10, 11, 12]))
    with pytest.raises(InputError, match="the table, row 12, column 'y'"):
        table.take([1]).numbers("y")


@pytest.mark.parametrize("source", [5, None, np.eye(2), {"a": [1], "b": [1, 2]}, {"a": [1], "b": 2}, ""])
def test_what_is_no_table(source):
    with pytest.raises(InputError):
        read_table(source)


def test_files_need_no_pandas(tmp_path):
    script = (
        "import sys; from fewtrials.tables import reading, writing\n"
        "for name in 'a.csv', 'a.xlsx': writing.write_table({'y': [1]}, name); reading.read_table(name)\n"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
