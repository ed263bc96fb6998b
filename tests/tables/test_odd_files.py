"""Files and frames from which rows or values could be lost, or misread, in silence."""

import re
import tracemalloc

import numpy as np
import pytest

from fewtrials.errors import InputError
from fewtrials.record.candidates import as_space
from fewtrials.tables.reading import read_table
from tests.tables.files import column, rewritten, text_file, workbook


def both_kinds(folder, text):
    lines = text.split("|")
    rows = [[int(cell) if cell.isdigit() else cell for cell in line.split(",")] for line in lines]
    return text_file(folder, "\n".join(lines)), workbook(folder, {"S": rows})


@pytest.mark.parametrize(
    "text",
    [
        "ligand,temp,|XPhos,60,in stock|SPhos,80,ordered|PPh3,60,in stock",
        "ligand,temp,|XPhos,low,in stock|SPhos,high,ordered|PPh3,mid,gone",
        "Screen 3,,||ligand,temp,||XPhos,60,in stock|SPhos,80,ordered|PPh3,60,in stock",
        "ligand,temp,,,|XPhos,60,,stock,grams|SPhos,80,,KOH,5|PPh3,60,,CsF,2",
        "ligand,temp,,,|XPhos,60,,,|SPhos,80,,stock,grams|PPh3,60,,CsF,2|,,,KOH,1",
        "Operator,AB,|ligand,temp,note|XPhos,60,a|SPhos,80,b|PPh3,60,c",
    ],
)
def test_notes_beside_the_rows_do_not_move_the_header(tmp_path, text):
    for path in both_kinds(tmp_path, text):
        table = read_table(path)
        assert table.names[:2] == ["ligand", "temp"]
        assert table.texts("ligand") == ["XPhos", "SPhos", "PPh3"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("l,y|A,1|B,2|A,3|B,4||run,l,y|1,A,5", "1 and 7"),
        ("l,y (%)|A,1|run,l,y|1,A,5", "1 and 3"),
        ("variant,y|A,1||l,y|A,5", "1 and 4"),
        ("l,y,,|A,1,,|,,l,y|,,B,2", "1 and 3"),
        ("run,l,y|1,A,5||l,y|A,1", "1 and 4"),
        ("l,y,,|" + "A,1,,|" * 500 + "|,,l,y|,,B,2", "1 and 503"),
    ],
    ids=lambda value: value[:20],
)
def test_a_second_table_with_other_columns_is_refused(tmp_path, text, rows):
    for path in both_kinds(tmp_path, text):
        with pytest.raises(InputError, match=f"rows {rows} each head a table"):
            read_table(path, ["y"], ["run", "l"])


@pytest.mark.parametrize(
    "text", ["l,y|A,1||l,y|B,2", "Outcome:,y|Plate:,3|l,y|A,1|B,2", "l,y,,|A,1,,mean y|B,2,,3|,,,4"]
)
def test_what_only_looks_like_a_second_table(tmp_path, text):
    for path in both_kinds(tmp_path, text):
        assert read_table(path, ["y"], ["run", "l"]).numbers("y").tolist() == [1, 2]


@pytest.mark.parametrize(
    "header", [["temp", "yield (%)"], ["temp", "Yield %"], ["temp", "yeild"], ["Temp [C]", "yield"]]
)
def test_a_sheet_that_nearly_fits_is_not_passed_over(tmp_path, header):
    def read(second):
        path = workbook(tmp_path, {"Monday": [["temp", "yield"], [60, 1]], "Tuesday": second})
        return read_table(path, ["yield"], ["temp"], usable=lambda table: "temp" in table)

    with pytest.raises(InputError, match="'Tuesday' would be left out"):
        read([header, [80, 2]])
    assert len(read([header, [80, None]])) == len(read([["temp", "cost"], [80, 2]])) == 1


def test_truth_values_are_levels_as_in_a_frame(tmp_path):
    assert repr(column(tmp_path, ["True", "FALSE", " true"]).levels("y")[0]) == "(True, False)"
    assert column(tmp_path, ["True", "False", "maybe"]).levels("y")[0] == ("True", "False", "maybe")


def test_a_fraction_beside_a_percentage_is_refused(tmp_path):
    assert column(tmp_path, ["45%", "52", "0", "0.5%"], name="y %").numbers("y %").tolist() == [
        45,
        52,
        0,
        0.5,
    ]
    with pytest.raises(InputError, match=r"cell B4.*52% or 0\.52%"):
        column(tmp_path, ["45%", "7.25", "0.52"], name="y %").numbers("y %")
    table = read_table(workbook(tmp_path, {"S": [["y %"], [(0.45, "0%")], [0.52]]}))
    with pytest.raises(InputError, match=r"cell A3.*52% or 0\.52%"):
        table.numbers("y %")


@pytest.mark.parametrize("first", [["A", 1.5], ["A", "1,5"], ["0,5", "12"]])
def test_a_workbooks_text_does_not_assume_the_decimal_point(tmp_path, first):
    with pytest.raises(InputError, match=r"cell B3.*1200 or 1\.2"):
        read_table(workbook(tmp_path, {"S": [["a", "y"], first, ["B", "1.200"]]})).numbers("y")


def test_a_stated_encoding(tmp_path):
    path = text_file(tmp_path, "a,y\n\u6eb6\u5a92,1\n", "shift_jis")
    assert read_table(path, encoding="shift_jis").texts("a") == ["\u6eb6\u5a92"]
    for encoding, message in (
        ("utf-8", "not in the encoding"),
        ("klingon", "no encoding"),
        ("hex", "no encoding"),
    ):
        with pytest.raises(InputError, match=message):
            read_table(path, encoding=encoding)
    assert read_table(text_file(tmp_path, "a\n1", "utf-8-sig"), encoding="utf-8").names == ["a"]


@pytest.mark.parametrize("kind", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize("wrap", [lambda cells: cells, list])
def test_a_masked_cell_is_blank(kind, wrap):
    masked = np.ma.masked_equal(np.array([1, -999], kind), -999)
    np.testing.assert_array_equal(read_table({"run": [1, 2], "y": wrap(masked)}).numbers("y"), [1, np.nan])


def test_cells_without_addresses(tmp_path):
    path = workbook(tmp_path, {"S": [["a", "y", "z"], ["x", 5, (0.45, "0%")], ["w", "=1-1", 1]]})
    places = [f' r="{letter}{row}"'.encode() for letter in ("A", "B", "C", "") for row in (1, 2, 3)]
    table = read_table(rewritten(path, *((place, b"") for place in places)))
    assert (table.texts("a"), table.texts("z")) == (["x", "w"], ["45%", "1"])
    with pytest.raises(InputError, match=r"cell B3.*never been calculated"):
        table.numbers("y")


@pytest.mark.parametrize("cell", [(1e12, "[h]:mm"), (1e9, "[h]:mm"), (-1e300, "h:mm"), (1e12, "yyyy-mm-dd")])
def test_a_number_too_large_for_its_time_format_is_a_number(tmp_path, cell):
    table = read_table(workbook(tmp_path, {"S": [["y", "t"], [5, cell], [6, (46086, "yyyy-mm-dd")]]}))
    assert table.numbers("y").tolist() == [5, 6]
    assert table.kept("t")[0] == [cell[0], "2026-03-05"]


@pytest.mark.parametrize("far", ["AT1048576", "XFD1048576"])
def test_a_stray_cell_far_away_costs_nothing(tmp_path, far):
    path = workbook(tmp_path, {"S": [["a", "y"], ["x", 5], ["z", "?"]]}, corner=(300, 30))
    stray = f'<row r="1048576"><c r="{far}"><v>1</v></c></row></sheetData>'
    rewritten(path, (b"</sheetData>", stray.encode()))
    tracemalloc.start()
    try:
        table = read_table(path, ["y"], ["a"])
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    assert table.texts("a") == ["x", "z"]
    with pytest.raises(InputError, match=re.escape("row 303, column 'y' (cell AF303)")):
        table.numbers("y")


@pytest.mark.parametrize("units", [",-,-", ",\N{DEGREE SIGN}C,mol/L", "-,(K),mM", ",h,"])
def test_a_row_of_units_is_no_candidate(tmp_path, units):
    rows = "\nXPhos,60,0.5\nSPhos,80,0.25"
    with pytest.raises(InputError, match=r"cell B2.*looks like a unit"):
        as_space(text_file(tmp_path, f"ligand,temp,conc\n{units}{rows}"), blanks="anywhere")
    for first in ("none,-,-", "M,60,0.5", "-,none,none"):
        assert as_space(text_file(tmp_path, f"ligand,temp,conc\n{first}{rows}")).size == 3


def test_a_fence_is_no_row(tmp_path):
    table = read_table(text_file(tmp_path, "```csv\na,b\nx,1\nz,2\n```\n"))
    assert (table.texts("a"), table.row_numbers.tolist()) == (["x", "z"], [3, 4])
