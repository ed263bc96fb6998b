"""What a program between a user and a study needs: dry runs, keys, refusals as data, and files as bytes."""

import pickle

import pytest

import fewtrials as ft
from fewtrials.tables.reading import Upload


@pytest.fixture
def study(tmp_path):
    return ft.Study({"ligand": ["a", "b"], "temp": [60, 80]}, maximize="yield", path=tmp_path / "s", seed=0)


def test_a_key_does_its_work_once_in_any_process(study):
    sheet, results = study.next_columns(4, key="k"), {"run": [1, 2], "yield": [5, 6]}
    assert study.add(results, again=True, key="k").changes
    study.cancel(3, key="k")
    other = ft.Study.open(study.path)
    assert other.next_columns(4, key="k") == sheet
    assert not other.add({"ligand": ["a"], "temp": [60], "yield": [7]}, key="k").changes
    assert not other.cancel(key="k").changes
    assert other.pending_columns() == {name: cells[3:] for name, cells in sheet.items()}
    assert other.next_columns(1, key="another")["run"] == [5]


def test_a_dry_run_counts_nothing(study):
    upload = Upload("/etc/hosts", b"ligand;temp;yield\na;60;4,5\nb;80;failed\n")
    assert study.add(upload, dry_run=True).message == "Would add 1 result; 1 failed."
    assert study.export().empty
    assert study.add(upload).message == "Added 1 result; 1 failed."


def test_a_refusal_has_its_cell_and_its_choices(study):
    study.next(2)
    with pytest.raises(ft.InputError) as caught:
        study.add(Upload("r.csv", b"run,yield\n1,5\n2,five\n"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.row, error.column, error.choices) == (3, "yield", ())
    assert str(error) == f"In r.csv, row 3, column 'yield' (cell B3): {error.cause}"
    study.add({"run": [1], "yield": [5]})
    with pytest.raises(ft.InputError) as caught:
        study.add({"run": [1], "yield": [6]})
    assert "1 corrected" in study.add({"run": [1], "yield": [6]}, **caught.value.choices[0]).message
