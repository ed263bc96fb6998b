import numpy as np
import pandas as pd
import pytest

from fewtrials.errors import InputError
from fewtrials.record.candidates import as_space, parse_factors


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("x=6,6.5, 12", [6, 6.5, 12]),
        ("x=007,NA,1e3", ["007", "NA", "1e3"]),
        ('x=DBU,"2,6-Lutidine",a=b', ["DBU", "2,6-Lutidine", "a=b"]),
        ("x=0.1..0.5:5", [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("x=-1..1:5", [-1, -0.5, 0, 0.5, 1]),
        ("x=1.0..3.0:3", [1.0, 2.0, 3.0]),
        ("x=1000..1001:4", [1000, 1000.3333, 1000.6667, 1001]),
        ("x=1e-9..3e-9:3", [1e-9, 2e-9, 3e-9]),
    ],
)
def test_levels_keep_their_type_and_ranges_are_tidy(text, levels):
    assert repr(parse_factors([text])) == repr({"x": levels})


@pytest.mark.parametrize(("factors", "levels"), [(4, 11), (5, 5), (7, 3), (12, 3)])
def test_ranges_thin_out_as_the_grid_grows(factors, levels):
    assert {len(f.levels) for f in as_space(parse_factors(f"f{i}=0..1" for i in range(factors))).factors} == {
        levels
    }


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["temp"], "not a factor"),
        (["x=1,2", "x=3,4"], "twice"),
        (["x=5..1"], "low to high"),
        (["x=1..5:1"], "at least 2"),
        (["x=1..5:many"], "not a range"),
        (["x=0,5..2,5"], "not a range"),
        (["x=a,,b"], "blank level"),
        (["x=0..1:1000000000"], "1,000,000,000 candidates, past the limit of 3,000,000"),
    ],
)
def test_bad_factor_texts(texts, message):
    with pytest.raises(InputError, match=message):
        as_space(parse_factors(texts))


def test_a_grid_holds_every_combination_in_python_types():
    space = as_space({"a": np.array([6, 12]), "b": np.float32([0.1, 0.2]), "c": {"y", "x"}, "d": [np.True_]})
    assert len(np.unique(space.points, axis=0)) == space.size == 8
    assert repr(space.describe(space.points[0])) == "{'a': 6, 'b': 0.1, 'c': 'x', 'd': True}"


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ({}, "no factors"),
        ({"a": "xyz"}, "must be a list"),
        ({"a": 5}, "must be a list"),
        ({"a": []}, "no levels"),
        ({"a": [1, 1.0]}, "both 1 and 1.0"),
        ({"a": [6, "6 "]}, "only once"),
        ({"a": [1, np.nan]}, "level nan"),
        ({"a": [1, None]}, "level None"),
        ({3: [1, 2]}, "name must be text"),
        ({"a": range(10**6), "b": range(10**6)}, "1,000,000,000,000 candidates"),
    ],
)
def test_bad_candidates(candidates, message):
    with pytest.raises(InputError, match=message):
        len(as_space(candidates).points)


def test_repeated_rows_of_a_table_are_merged(tmp_path):
    path = tmp_path / "candidates.csv"
    path.write_text("lot,size,yield\n007,12,1\n008,6,2\n007,12,3\n007,6,4\n")
    expected = {"lot": ["007", "008", "007"], "size": [12, 6, 6]}
    for table in (path, pd.read_csv(path, dtype={"lot": str})):
        space = as_space(table, without=["yield"])
        assert repr(space.columns(space.points)) == repr(expected)


def test_versions_stay_text():
    assert parse_factors(["python=3.9,3.10,3.11"]) == {"python": ["3.9", "3.10", "3.11"]}


def test_numbers_beside_a_label_stay_text():
    assert parse_factors(["seeds=1,2,local"]) == {"seeds": ["1", "2", "local"]}
