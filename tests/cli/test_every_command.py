import sys
from pathlib import Path

import pytest
import typer

from fewtrials.cli.main import COMMANDS, app
from fewtrials.tables.cells import printable
from fewtrials.tables.writing import write_table

FORGERY = "a\x1b[2J\nSettled\u202e\x9b"


@pytest.mark.parametrize("name", COMMANDS)
def test_no_option_is_dropped_when_given_twice(run, name):
    for option in typer.main.get_command(app).commands[name].params:
        if option.opts[0].startswith("-") and not option.multiple and not option.is_flag:
            printed = run(f"{name} {option.opts[0]} 1 {option.opts[-1]} 2", status=2)
            assert "more than once" in printed.err


def test_lists_and_flags_may_be_repeated(run):
    printed = run("design a=1,2,3,4 -n 2 --forbid a==1 --forbid a==4 --force --force")
    assert sorted(printed.out.split()) == ["2", "3", "a"]


def test_control_characters_are_shown_as_text(run, capsys, monkeypatch):
    shown = r"a\x1b[2J\nSettled\u202e\x9b"
    assert printable(FORGERY + " \u00b5\u6eb6") == shown + " \u00b5\u6eb6"
    error = run(f"design -n 2 --candidates '{FORGERY}'", status=1).err
    assert shown in error
    assert error.count("\n") == 1
    write_table({"a": [FORGERY]})
    assert FORGERY in capsys.readouterr().out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table({FORGERY: [FORGERY]})
    assert capsys.readouterr().out.splitlines() == [shown, shown]


def test_a_lack_of_memory_is_a_refusal(run, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("fewtrials.tables.reading.read_sheets", exhausted)
    error = run("design -n 2 --candidates a.csv", status=1).err
    assert "not enough memory" in error
    assert error.count("\n") == 1


def test_a_design_replaces_only_itself(run):
    for _ in range(2):
        run("design a=1..9:9 b=x,y -n 6 --seed 0 -o design.csv")
    before = Path("design.csv").read_bytes()
    for other in ("-n 6", "-n 7 --seed 0"):
        assert "--force" in run(f"design a=1..9:9 b=x,y {other} -o design.csv", status=1).err
    assert Path("design.csv").read_bytes() == before


def test_next_replaces_only_its_own_untouched_sheet(run):
    Path("pages.csv").write_text("page\nA\nB\n")
    run("init s.study --candidates pages.csv --rate orders/visitors")
    assert "--force" in run("next s.study -n 100 -o pages.csv", status=1).err
    for _ in range(2):
        run("next s.study -n 100 -o sheet.csv")
    Path("sheet.csv").write_text(Path("sheet.csv").read_text().rstrip() + "7\n")
    assert "--force" in run("next s.study -n 100 -o sheet.csv", status=1).err


def test_truth_values_in_a_file_of_candidates(run):
    Path("c.csv").write_text("feed,temp\nTrue,1\nFalse,1\nFalse,2\n")
    printed = run("design --candidates c.csv -n 2 --forbid 'feed == True'")
    assert sorted(printed.out.split()[1:]) == ["False,1", "False,2"]
