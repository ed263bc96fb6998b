"""How --help is laid out: commands and options in groups, with the common ones first, and an example."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Layout(NamedTuple):
    example: str
    groups: Mapping[str, str] = {}  # each heading's options; the others follow


COMMAND_GROUPS = {
    "To begin": "demo serve",
    "A study, round by round": "init next add best",
    "More on a study": "report predict change cancel export",
    "One experiment, all at once": "design fit",
    "What would have happened": "replay evaluate simulate",
}
_KNOWN = "--model --confidence --sigma --bounds --ideal"
LAYOUTS = {
    "demo": Layout("demo --keep demo"),
    "serve": Layout("serve my-studies"),
    "init": Layout(
        "init my.study ligand=XPhos,SPhos temp=40..120 --maximize yield --within 3",
        {
            "Common options": "--maximize --minimize --rate --within --block --control --candidates",
            "Campaigns": "--require --target --forbid --mixture --describe --across",
            "Tests on traffic": "--split --lift --baseline --goal",
            "Rows that are not single runs": "--unit --count --sd --covariate --per --period",
            "The model, and what you know": _KNOWN,
            "Reading --candidates": "--factors --ignore --encoding",
        },
    ),
    "next": Layout(
        "next my.study -n 12 -o plate1.xlsx",
        {
            "Common options": "-n --output",
            "Plates": "--same --fix",
            "Tests on traffic": "--split --lift --baseline",
        },
    ),
    "add": Layout(
        "add my.study plate1.xlsx",
        {
            "Common options": "--dry-run --correct --only-new --again",
            "Reading the file": "--cumulative --ignore --encoding",
        },
    ),
    "best": Layout("best my.study --top 10"),
    "report": Layout("report my.study -o report.html"),
    "predict": Layout("predict my.study ligand=XPhos temp=75"),
    "change": Layout(
        "change my.study --add ligand=RuPhos --within 2",
        {
            "Common options": "--add --retire --within --require --forbid",
            "New factors and candidates": "--was --mixture --describe --candidates --encoding",
            "Tests on traffic": "--control --split --goal --period",
            "The model, and what you know": "--model --sigma --bounds --ideal",
        },
    ),
    "cancel": Layout("cancel my.study 13 14"),
    "export": Layout("export my.study -o all-runs.xlsx"),
    "design": Layout(
        "design temp=150..200 time=10..60 resin=A,B -n 20 --model quadratic -o runs.xlsx",
        {
            "Common options": "-n --model --output --report",
            "What can be run": "--candidates --forbid --mixture --replicates --center",
            "Blocks and split plots": "--blocks --hard --plots --ratio",
            "Power": "--detect --sigma --power",
            "Runs already made": "--have --outcome --block --plot --ignore --encoding",
        },
    ),
    "fit": Layout(
        "fit runs.xlsx strength --model quadratic --report fit.html",
        {
            "Common options": "--model --report --predict",
            "How the runs were made": "--block --plot --mixture --forbid",
            "Reading the file": "--factors --ignore --encoding",
        },
    ),
    "replay": Layout(
        "replay screen.csv --maximize yield --within 3 --batch 12",
        {
            "Common options": "--maximize --minimize --within --batch --batches --repeats --noise",
            "Campaigns": "--require --target --block --across --describe --same",
            "The model, and what you know": _KNOWN,
            "Reading the table": "--factors --ignore --encoding",
        },
    ),
    "evaluate": Layout(
        "evaluate log.csv --policy plain=0.2,offer=0.8 --reward click",
        {
            "Common options": "--policy --context",
            "Reading the log": "--arm --reward --probability --encoding",
        },
    ),
    "simulate": Layout(
        "simulate soare5 -p best-arm -p pair-elimination",
        {
            "Common options": "--policy --repeats --horizon --delta --within",
            "Your own problem": "--arms --theta --items --encoding",
            "The noise": "--outcomes --sigma --learn-sigma",
            "Output": "--output --curves --plot --json --force",
        },
    ),
}


def write_parameters(command: Any, ctx: Any, formatter: Any) -> None:
    layout, arguments, options = LAYOUTS[command.name], [], {}
    for parameter in command.get_params(ctx):
        if parameter.param_type_name == "argument":
            arguments.append((parameter.metavar, parameter.help))
        else:
            options[max(parameter.opts, key=len)] = parameter.get_help_record(ctx)
    with formatter.section("Example"):
        formatter.write(f"  fewtrials {layout.example}\n")
    _write_section(formatter, "Arguments", arguments)
    _write_groups(formatter, layout.groups, options.pop)
    _write_section(formatter, "Other options" if layout.groups else "Options", list(options.values()))


def write_commands(group: Any, formatter: Any) -> None:
    _write_groups(formatter, COMMAND_GROUPS, lambda name: (name, group.commands[name].help))


def _write_groups(formatter: Any, groups: Mapping[str, str], row: Callable[[str], tuple[str, str]]) -> None:
    for heading, names in groups.items():
        _write_section(formatter, heading, list(map(row, names.split())))


def _write_section(formatter: Any, heading: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(heading):
            formatter.write_dl(rows)
