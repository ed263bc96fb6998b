"""`fewtrials simulate`: policies side by side on a problem whose answer is known."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from fewtrials.cli import options
from fewtrials.errors import InputError

if TYPE_CHECKING:
    from fewtrials.arrays import Floats

INSTANCES = (
    "soare5, soare10, circle, sphere, layout, transductive, unrelated, "
    "random100x10, random1000x32, random10000x64 or context."
)
POLICIES = (
    "best-arm, pair-elimination, phased-elimination, one-shot, shrinkage, linucb or thompson. "
    "Repeat it to compare; the default is the first two."
)
PLOT_FORMATS = (".png", ".svg", ".pdf")


def _file(description: str, *names: str) -> Any:
    return Option(*names, metavar="FILE", help=description, readable=False)


def simulate(
    instance: Annotated[str | None, Argument(metavar="INSTANCE", help=INSTANCES)] = None,
    policy: Annotated[list[str] | None, Option("-p", "--policy", metavar="NAME", help=POLICIES)] = None,
    arms: Annotated[Path | None, _file("Your own arms: a row each, a column for each feature.")] = None,
    theta: Annotated[str | None, Option(metavar="A,B,...", help="The truth, a number a column.")] = None,
    items: Annotated[Path | None, _file("The rows to choose among, if not the arms.")] = None,
    outcomes: Annotated[str, Option(metavar="KIND", help="gaussian, bernoulli or logistic.")] = "gaussian",
    sigma: Annotated[float | None, Option(metavar="S", help="The Gaussian noise; 1 if left out.")] = None,
    learn_sigma: Annotated[bool, Option("--learn-sigma", help="Hide it where it can be learned.")] = False,
    horizon: Annotated[float | None, Option(metavar="T", help="The most pulls in a run: 1e6.")] = None,
    delta: Annotated[float, Option(metavar="P", help="The error rate allowed.")] = 0.05,
    within: Annotated[float, Option(metavar="X", help="Any arm this close to the best will do.")] = 0,
    repeats: Annotated[int, Option(metavar="N", help="Runs of each policy.")] = 100,
    seed: options.SeedOption = None,
    workers: options.Workers = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    output: Annotated[Path | None, _file("Write a row for each run.", "-o", "--output")] = None,
    curves: Annotated[Path | None, _file("Write the regret curves.")] = None,
    plot: Annotated[Path | None, _file("Draw the plots, as PNG, SVG or PDF.")] = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Run policies many times against a known truth, and compare them."""
    if (instance is None) == (arms is None) or (arms is None) != (theta is None):
        raise typer.BadParameter("Name an instance, such as soare5, or give both --arms and --theta.")
    from fewtrials.atomic import replacing
    from fewtrials.simulation.simulate import simulate as run
    from fewtrials.tables.writing import write_table

    _require_outputs([output, curves], plot, force)
    names, rows = _read_rows(arms, encoding) if arms else ([], None)
    result = run(
        policy or ["best-arm", "pair-elimination"],
        str(instance) if rows is None else rows,
        None if theta is None else _parse_theta(theta),
        items=_read_rows(items, encoding, names)[1] if items else None,
        outcomes=outcomes,
        sigma=sigma,
        learn_sigma=learn_sigma,
        horizon=horizon,
        delta=delta,
        within=within,
        repeats=repeats,
        seed=seed,
        workers=workers,
        cluster=cluster,
    )
    print(result.to_json() if as_json else result)
    for table, path in ((result.runs, output), (result.curves, curves)):
        if path:
            write_table({name: table[name].tolist() for name in table.columns}, path, overwrite=True)
    if plot:
        from fewtrials.report.plots import overview

        with replacing(plot) as temporary:
            overview(result).savefig(temporary, dpi=150)


def _require_outputs(tables: list[Path | None], plot: Path | None, force: bool) -> None:
    """Refuse now, and not after a long simulation."""
    from fewtrials.atomic import require_replaceable
    from fewtrials.tables.writing import require_writable

    paths = [path.resolve() for path in (*tables, plot) if path]
    if len(set(paths)) < len(paths):
        raise InputError("-o, --curves and --plot each need a file of their own.")
    for path in filter(None, tables):
        require_writable(path, overwrite=force)
    if plot:
        if plot.suffix.lower() not in PLOT_FORMATS:
            raise InputError(f"The name for --plot must end in {', '.join(PLOT_FORMATS)}; not {plot.name}.")
        require_replaceable(plot)


def _read_rows(
    path: Path, encoding: str | None, names: list[str] | None = None
) -> tuple[list[str], "Floats"]:
    import numpy as np

    from fewtrials.tables.reading import read_table

    table = read_table(path, names or (), encoding=encoding)
    names = names or table.names
    rows = np.column_stack([table.numbers(name) for name in names])
    if np.isnan(rows).any():
        row, column = np.argwhere(np.isnan(rows))[0]
        raise InputError(f"{table.where(row, names[column])} is blank; every feature needs a number.")
    return names, rows


def _parse_theta(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"--theta takes numbers with commas between, as in 1,0,-0.5; not {text!r}."
        ) from None
