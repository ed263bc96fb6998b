"""The `fewtrials` command. Exit status: 0 done, 1 refused, 2 wrong usage."""

import io
import sys
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from fewtrials.cli import demo, design, evaluate, fit, replay, report, serve, simulate, study
from fewtrials.cli.help import write_commands, write_parameters
from fewtrials.errors import FewtrialsError


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        write_parameters(self, ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses an option that takes one value and is given two: the parser would keep the last."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{max(option.opts, key=len)} is given more than once, but takes only one value.")
        return super().parse_args(ctx, args)


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        write_commands(self, formatter)


app = typer.Typer(
    cls=_Commands,
    help="Find the best of many variants in the fewest trials. Start with: fewtrials demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts in half the time
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "init": study.init,
    "next": study.next_runs,
    "add": study.add,
    "cancel": study.cancel,
    "best": study.best,
    "predict": study.predict,
    "change": study.change,
    "export": study.export,
    "report": report.report,
    "design": design.design,
    "fit": fit.fit,
    "replay": replay.replay,
    "simulate": simulate.simulate,
    "serve": serve.serve,
    "evaluate": evaluate.evaluate,
}
for name, command in COMMANDS.items():
    app.command(name, cls=_Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fewtrials {version('fewtrials')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a piped sheet must hold any label, whatever the locale
    try:
        app(arguments, prog_name="fewtrials")
    except FewtrialsError as error:
        refusal = str(error)
    except MemoryError:
        refusal = "There is not enough memory for this. Close other programs, or use a smaller table."
    else:
        return
    from fewtrials.tables.cells import printable

    typer.echo(f"Error: {printable(refusal)}", err=True)
    sys.exit(1)
