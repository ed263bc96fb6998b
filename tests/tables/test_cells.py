import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewtrials.errors import InputError
from fewtrials.tables.cells import parse_level
from fewtrials.tables.reading import read_table
from tests.tables.files import column, workbook


@pytest.mark.parametrize(
    ("cells", "delimiter", "numbers"),
    [
        (["0", "", " ", "FAILED ", "-0.0"], ",", [0, np.nan, np.nan, np.nan, 0]),
        (
            ["\N{MINUS SIGN}1.5", "+2", ".5", "5.", "1e3", "1E-02", "007"],
            ",",
            [-1.5, 2, 0.5, 5, 1000, 0.01, 7],
        ),
        (["1 234,5", "1\N{NARROW NO-BREAK SPACE}234", "1'234.5"], ",", [1234.5, 1234, 1234.5]),
        (["1,234.5", "1,234,567", "1,234"], ",", [1234.5, 1234567, 1234]),
        (["1.234,5", "1.234"], ";", [1234.5, 1234]),
        (["1,234", "0,5"], "\t", [1.234, 0.5]),
        (["1,234"], ";", [1.234]),
        (["1.234"], ",", [1.234]),
        (["1.234", "0.125"], ";", [1.234, 0.125]),
        (["1,5", "2.5", "\uff11\uff0e\uff15"], ",", [1.5, 2.5, 1.5]),
        (["TRUE", "false", ""], ",", [1, 0, np.nan]),
    ],
)
def test_numbers(tmp_path, cells, delimiter, numbers):
    np.testing.assert_array_equal(column(tmp_path, cells, delimiter).numbers("y", ["failed"]), numbers)


@pytest.mark.parametrize(
    "cell",
    [
        *("45%", "1,234", "<5", "n/a", "NA", "nan", "inf", "1e999", "#DIV/0!", "FALSE", "-", "5 mg", "1_000"),
        *("4 5", "1,2,3", "1.2.3", "(5)", "5-6", "10²", "0x10", "=1+1", "2026-03-05", ".", "9" * 5000),
    ],
    ids=lambda cell: cell[:12],
)
def test_what_is_not_plainly_a_number_is_refused_by_its_cell(tmp_path, cell):
    with pytest.raises(InputError, match=r"results\.csv, row 3, column 'y' \(cell B3\)"):
        column(tmp_path, ["7", cell]).numbers("y", ["failed"])


@pytest.mark.parametrize(
    ("cells", "delimiter"), [(["1.234"], ";"), (["1,5", "2.5", "1.234"], ";"), (["1,5", "1.234"], ",")]
)
def test_an_unsettled_separator_is_refused(tmp_path, cells, delimiter):
    with pytest.raises(InputError, match=r"could mean 1234 or 1\.234"):
        column(tmp_path, cells, delimiter).numbers("y")


def test_a_count_has_no_decimals(tmp_path):
    assert column(tmp_path, ["1,234"]).numbers("y", whole=True).tolist() == [1234]
    assert column(tmp_path, ["12.000"], ";").numbers("y", whole=True).tolist() == [12000]
    with pytest.raises(InputError, match="could mean 12000 or 12"):
        column(tmp_path, ["12.000"]).numbers("y", whole=True)


def test_numbers_in_memory():
    def numbers(cells):
        return read_table({"run": range(len(cells)), "y": cells}).numbers("y")

    np.testing.assert_array_equal(numbers([None, np.nan, 0, "2.5", np.int8(3)]), [np.nan, np.nan, 0, 2.5, 3])
    assert numbers(np.array([True, False])).tolist() == [1, 0]
    for cell in (np.inf, 10**400, 1j, True, datetime.date(2026, 3, 5)):
        with pytest.raises(InputError, match="row 1"):
            numbers([1, cell])


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers())
def test_a_number_reads_back_as_it_was_written(number):
    assert repr(parse_level(str(number))) == repr(number)


@pytest.mark.parametrize("label", ["007", "NA", "None", "1e3", "nan", "inf", "1_000", "1,5", "1 000", "True"])
def test_labels_stay_text(label):
    assert parse_level(label) == label


@pytest.mark.parametrize(
    ("cells", "delimiter", "levels"),
    [
        (["6", "0.5", "6.0", "1e-3"], ",", (6, 0.5, 0.001)),
        (["007", "7", "NA", "None", "1e3", "1.50"], ",", ("007", "7", "NA", "None", "1e3", "1.50")),
        (["Co", "CO", " Co ", "a b", "a  b"], ",", ("Co", "CO", "a b")),
        (["caf\u00e9", "cafe\u0301"], ",", ("caf\u00e9",)),
        (["2,5", "10"], ";", (2.5, 10)),
        (["2,5", "0,5"], ",", (2.5, 0.5)),
        (["64,32", "128,64"], ",", ("64,32", "128,64")),
        (["3.9", "3.10", "3.11"], ",", ("3.9", "3.10", "3.11")),
        (["3.90", "3.10", "3.5"], ",", (3.9, 3.1, 3.5)),
        (["3", "5", "None"], ",", ("3", "5", "None")),
        (["total", "mean", "sum"], ",", ("total", "mean", "sum")),
    ],
)
def test_inferred_levels(tmp_path, cells, delimiter, levels):
    assert repr(column(tmp_path, cells, delimiter).levels("y")[0]) == repr(levels)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a", "b", ""], "blank"),
        (["a", "b", "Total"], "totals"),
        (["a", "a", "Average"], "totals"),
        (["3.1", "3.9", "3.10"], "the same number"),
        (["60", "80", "n/a"], "among numbers"),
        (["1", "2", "#REF!"], "error"),
        (["0", "25", "(78)"], "negative"),
    ],
)
def test_doubtful_levels_are_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=f"cell B4.*{message}"):
        column(tmp_path, cells).levels("y")


def test_a_run_number_is_the_same_with_a_decimal_point(tmp_path):
    assert column(tmp_path, [" 6", "6.0", "6,00", "6.10", "007", ""]).texts("y") == [
        "6",
        "6",
        "6",
        "6.10",
        "007",
        "",
    ]
    assert read_table({"run": [6.0, None], "y": [1, 2]}).texts("run") == ["6", ""]


def test_a_frames_levels_keep_their_types():
    assert repr(read_table({"a": ["6", 6, 0.5, True, 1]}).levels("a")[0]) == "('6', 6, 0.5, True, 1)"
    assert read_table({"a": np.array([0.1], np.float32)}).levels("a")[0] == (0.1,)


@pytest.mark.parametrize(
    ("cell", "levels", "position"),
    [
        ("60", [50.0, 60.0], 1),
        (60.0, ["50", "60"], 1),
        ("CO", ["Co", "CO"], 1),
        (" xphos ", ["SPhos", "XPhos"], 1),
        ("7", ["007", 7], 1),
        ("007", [7, "007"], 1),
        ("1e3", [10, 1000], 1),
        ("0,5", ["none", 0.5], 1),
        ("1,000", [10, 1000], 1),
        ("1.000", [1000, 1], 1),
        ("5%", [1, 5], 1),
        (0.1 + 0.2, [0.1, 0.3], 1),
        (0.1 + 0.2 - 0.3, [-1, 0, 1], 1),
        (float(np.float32(0.057)), [0.1, 0.057], 1),
        ("0.333333333", [0, 1 / 3], 1),
        ("TRUE", [False, True], 1),
        (True, ["false", "true"], 1),
        (True, [1, True], 1),
        ("5 Mar 2026", ["2026-03-04", "2026-03-05"], 1),
        ("7", ["007", "008"], -1),
        (1000, ["1e3"], -1),
        ("1e3", ["none", 1000], -1),
        (0.3001, [0.3], -1),
        (1e-13, [0, 1e-12], -1),
        (123456789012.0, [123456789013], -1),
    ],
)
def test_matching(cell, levels, position):
    assert read_table({"a": [cell]}).match("a", levels, missing=-1).tolist() == [position]


@pytest.mark.parametrize(
    ("cell", "levels", "message"),
    [
        ("XPhoss", ["SPhos", "XPhos"], "nearest is 'XPhos'"),
        ("95", [60, 100, 950], "nearest is '100'"),
        ("", ["a"], "blank"),
        ("co", ["Co", "CO"], "more than one level"),
        ("1,000", [1, 1000], "more than one level"),
    ],
)
def test_no_match(tmp_path, cell, levels, message):
    with pytest.raises(InputError, match=f"cell B3.*{message}"):
        column(tmp_path, [levels[0], cell]).match("y", levels)


def blocks(cells, known=()):
    return read_table({"run": range(len(cells)), "day": cells}).blocks("day", known)


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-05", "2026/3/5", "20260305", "2026-03-05T00:00:00Z", "2026-03-05 00:00:00", "5.3.2026"),
        *("05.03.26", "5 March 2026", "5-Mar-26", "Mar 5, 2026", "Thursday, March 5th, 2026", "05MAR2026"),
        *(
            "3/5/2026",
            "05/03/2026",
            "3/5/26 0:00",
            datetime.date(2026, 3, 5),
            np.datetime64("2026-03-05", "ns"),
        ),
    ],
)
def test_a_day_in_another_spelling_is_the_same_block(cell):
    assert blocks([cell], ["2026-03-04", "2026-03-05"]) == ["2026-03-05"]


def test_a_workbooks_dates_are_blocks(tmp_path):
    path = workbook(tmp_path, {"S": [["day"], [datetime.date(2026, 3, 5)], ["2026-03-05"]]})
    assert read_table(path).blocks("day") == ["2026-03-05"] * 2


def test_blocks_that_are_not_dates():
    found = blocks(["plate a", " Plate  A", 1.0, "01", None, "1.1", "1.10", "1-2-10"], ["Plate A"])
    assert found == ["Plate A", "Plate A", "1", "1", "", "1.1", "1.10", "1-2-10"]


def test_a_column_shows_its_own_order():
    assert blocks(["01/02/2026", "25/02/2026"]) == ["2026-02-01", "2026-02-25"]
    assert blocks(["01/02/2026", "02/25/2026"]) == ["2026-01-02", "2026-02-25"]


def test_an_open_date_stays_one_block_as_later_files_settle_it():
    known = blocks(["3/4/2026", "3/5/2026"])
    assert len(set(known)) == 2
    assert blocks(["03/05/2026", "3/13/2026"], known) == [known[1], "2026-03-13"]
    assert blocks(["2026-03-05"], known) == [known[1]]


@pytest.mark.parametrize(
    ("cell", "known"),
    [
        ("01/02/2026", ["2026-01-02", "2026-02-01"]),
        ("01/02/2026", ["2026-01-02", "2026-01-31"]),
        ("01/02/2026", ["02/01/2026"]),
        ("5-Mar", ["2026-03-05"]),
        ("5-Mar", ["3/5"]),
        ("2026-03-05", ["Mar 5"]),
        (46086, ["2026-03-05"]),
    ],
)
def test_a_date_that_may_or_may_not_be_a_known_day_is_refused(cell, known):
    with pytest.raises(InputError, match="row 0, column 'day'"):
        blocks([cell], known)


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y"])
@pytest.mark.parametrize("start", [datetime.date(2026, 1, 1), datetime.date(2026, 3, 2)])
def test_a_file_a_day_gives_a_block_a_day(form, start):
    known = []
    for day in range(70):
        known += blocks([(start + datetime.timedelta(day)).strftime(form)], known)
    assert len(set(known)) == 70
