"""The csv module is the oracle for where cells begin and end."""

import csv
import io

import numpy as np
import pytest

from fewtrials.errors import InputError
from fewtrials.tables import splitting, texts
from fewtrials.tables.reading import read_table
from tests.tables.files import text_file


def by_csv_module(text, delimiter):
    """The whole rows, and whether a quotation stays open."""
    lines = io.StringIO(text + ("" if text.endswith(("\n", "\r")) else "\n") + "END", newline="")
    *rows, last = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    return [[] if row == [""] else row for row in rows], last != ["END"]


def by_splitting(text, delimiter):
    rows = []
    try:
        for batch in splitting.split(text, delimiter):
            rows += batch.rows()
    except splitting.EndlessCell:
        return rows, True
    return rows, False


@pytest.mark.parametrize("delimiter", ",\t \N{SECTION SIGN}")
@pytest.mark.parametrize("piece", [3, 1000])
def test_any_text_splits_as_the_csv_module_has_it(monkeypatch, delimiter, piece):
    for name in ("FIRST_PIECE", "PIECE"):
        monkeypatch.setattr(splitting, name, piece)
    monkeypatch.setattr(splitting, "FEWEST_ROWS", 0)
    rng, signs = np.random.default_rng(piece), [*'a\xe9""" \n\r', delimiter, delimiter]
    for _ in range(400):
        text = "".join(rng.choice(signs, rng.integers(1, 25)))
        assert by_splitting(text, delimiter) == by_csv_module(text, delimiter), repr(text)


def test_texts_that_share_a_slot_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "_SLOT_BITS", 1)
    rng = np.random.default_rng(0)
    cells = ["\xe9" * rng.choice([0, 3, 4, 40, 900]) + f"{rng.integers(9)}x" for _ in range(500)]
    table = read_table(text_file(tmp_path, "a,y\n" + "".join(f"{cell},1\n" for cell in cells)))
    assert table.texts("a") == cells
    assert table.levels("a")[0] == tuple(dict.fromkeys(cells))


def test_a_cell_past_the_limit_is_named(tmp_path):
    with pytest.raises(InputError, match=r"row 3: .* far too long"):
        read_table(text_file(tmp_path, f"a,y\nx,1\n{'z' * (splitting.LONGEST_CELL + 1)},2\nx,3"))


def test_too_many_columns_are_refused(tmp_path):
    names = [f"c{n}" for n in range(16_385)]
    for source in (text_file(tmp_path, ",".join(names) + "\n1,2"), dict.fromkeys(names, 1)):
        with pytest.raises(InputError, match="more than 16,384 columns"):
            read_table(source)
