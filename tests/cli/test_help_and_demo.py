import inspect
import re
import shlex

import pytest
import typer

import fewtrials as ft
from fewtrials.cli.help import LAYOUTS
from fewtrials.cli.main import COMMANDS, app

PARSERS = typer.main.get_command(app).commands


def options_of(name):
    return {max(one.opts, key=len) for one in PARSERS[name].params if one.param_type_name == "option"}


def test_help_lists_every_command_once(run):
    assert sorted(re.findall(r"^  (\w+)  ", run("--help").out, re.MULTILINE)) == sorted(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_every_option_once_with_the_common_ones_first(name, run):
    printed = run(f"{name} --help").out
    listed = re.findall(r"^  (?:-\w, )?(-[-\w]+)", printed, re.MULTILINE)
    assert sorted(listed) == sorted([*options_of(name), "--help"])
    if len(listed) > 8:
        assert (
            re.search(r"^(?!Usage|Example|Arguments)(\w.*):$", printed, re.MULTILINE)[1] == "Common options"
        )


@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_in_help_parses(name):
    command, *arguments = shlex.split(LAYOUTS[name].example)
    assert command == name
    PARSERS[name].make_context(name, arguments)


@pytest.mark.parametrize(
    ("name", "function", "python_only"),
    [
        ("init", ft.Study, "path"),
        ("next", ft.Study.next, "self key"),
        ("add", ft.Study.add, "self results key"),
        ("change", ft.Study.change, "self"),
        ("design", ft.design, ""),
        ("fit", ft.fit, "table outcome"),
        ("replay", ft.replay, "table"),
        ("evaluate", ft.evaluate, "log types"),
    ],
)
def test_an_idea_has_one_name_in_python_and_the_command(name, function, python_only):
    options = {option.lstrip("-").replace("-", "_") for option in options_of(name)}
    assert set(inspect.signature(function).parameters) - options == set(python_only.split())


def test_the_demo_comes_close_to_the_truth_and_keeps_its_studies(run):
    printed = run("demo --keep kept").out
    assert printed.count("Settled:") == 3
    found, impurity, best = map(
        float,
        re.search(r"yield of ([\d.]+) and an impurity of ([\d.]+)\. .* is ([\d.]+)\.", printed).groups(),
    )
    assert found >= best - 3
    assert impurity <= 2
    assert "Settled: ship page=new" in printed
    assert (
        re.search(r"Settled: prompt=(\S+)", printed)[1] == re.search(r"The truth: (\S+) is best", printed)[1]
    )
    assert ft.Study.open("kept/lab.study").best().settled
    assert "already exists" in run("demo test --keep kept", status=1).err


def test_outcomes_with_a_comma_between_are_pointed_out(run):
    assert "is one column" in run("init a.study x=a,b --minimize cost,time").out
    assert "is one column" not in run("init b.study x=a,b --maximize 1,4-adduct").out


def test_a_dry_run_adds_nothing(run):
    run("init a.study x=a,b --maximize y")
    with open("r.csv", "w") as file:
        file.write("x,y\na,1\n")
    assert run("add a.study r.csv --dry-run").out.startswith("Would add 1 result")
    assert ft.Study.open("a.study").best().observations == 0
