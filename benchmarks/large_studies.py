"""CPU time of each step that reads, counts, stores or exports results, in studies of awkward shapes.

python -m benchmarks.large_studies [--scale 10] [SHAPE]...
"""

import argparse
import os
import tempfile
import time
from contextlib import chdir, contextmanager

import numpy as np
import pandas as pd

import fewtrials as ft
from fewtrials.tables.writing import require_writable, write_table

GRID = {"a": [f"A{n}" for n in range(20)], "b": [f"B{n}" for n in range(10)], "t": [60, 80, 100]}
RNG = np.random.default_rng(0)


@contextmanager
def timed(step):
    start = time.process_time()
    yield
    print(f"| {step} | {time.process_time() - start:.2f} |", flush=True)


def results(rows):
    settings = {name: RNG.choice(levels, rows) for name, levels in GRID.items()}
    return pd.DataFrame(settings | {"y": RNG.normal(50, 10, rows).round(3)})


def saved(table):
    table.to_csv("table.csv", index=False)
    return "table.csv"


def add(step, table, **options):
    path = table if isinstance(table, str) else saved(table)
    with timed(step):
        ft.Study.open("study").add(path, **options)


def export(step="export", path="all.csv"):
    with timed(step):
        write_table(ft.Study.open("study").export_columns(), path)


def unnumbered(scale):
    ft.Study(GRID, maximize="y", path="study")
    rows = 100_000 * scale
    add(f"add {rows:,} rows", table := results(rows))
    add("add them again", table, only_new=True)
    add("add them grown", table := pd.concat([table, results(rows // 10)], ignore_index=True), only_new=True)
    table.loc[::100, "y"] += 1
    add("add them corrected", table, correct=True)
    add("add as many new ones", results(rows))
    export()
    export("export over the same file")
    add("add the export", "all.csv")


def numbered(scale):
    study, rows = ft.Study(GRID, maximize="y", path="study"), 100_000 * scale
    add(f"add {rows:,} rows", table := results(rows).assign(run=range(rows)))
    add("add them again", table)
    add("correct them all", table.assign(y=table.y + 1), correct=True)
    add("add as many with labels", results(rows).assign(run=[f"r-{n}" for n in range(rows)]))
    export()
    study.add(results(24))
    with timed("export over the earlier file"):
        write_table(study.export_columns(), "all.csv", record=study.shown_of)
    write_table(study.next_columns(24), "plan.csv")
    with timed("check that a plan may be replaced"):
        require_writable("plan.csv", record=study.shown_of)
    with timed("change"):
        ft.Study.open("study").change(add={"c": ["x", "z"]}, was={"c": "x"})


def planned(scale):
    study, rows = ft.Study(GRID, maximize="y", model="main", path="study"), 100_000 * scale
    with timed(f"plan {rows:,} runs"):
        plan = study.next(rows).assign(y=results(rows).y)
    with timed("cancel a tenth by number"):
        ft.Study.open("study").cancel(plan.run[-rows // 10 :])
    add("add half without numbers", plan[: rows // 2].drop(columns="run"))
    add("add most with numbers", plan[: -rows // 5], only_new=True)
    with timed("cancel the rest"):
        ft.Study.open("study").cancel()
    export()


def entries(scale):
    study, tables = ft.Study(GRID, maximize="y", path="study"), 500 * scale
    table = results(4 * tables).assign(note="dry")
    with timed(f"add {tables:,} tables of 4 rows"):
        for start in range(0, len(table), 4):
            study.add(table[start : start + 4], again=True)
    with timed("open"):
        ft.Study.open("study").pending_columns()
    add("add one more", results(4).assign(note="wet"))
    add("add them all again", table, only_new=True)
    export()


def totals(scale):
    periods, pages = 1_000 * scale, ["old", "new", "bold"]
    visitors = RNG.poisson(1000, (periods, 3))
    hours = pd.date_range("2027-01-01", periods=periods, freq="h").repeat(3)
    counts = {"orders": RNG.binomial(visitors, 0.04), "visitors": visitors}
    table = pd.DataFrame({"time": hours, "page": pages * periods})
    table = table.assign(**{name: count.cumsum(axis=0).ravel() for name, count in counts.items()})
    for options in ({"control": "old"}, {"model": "independent"}):
        ft.Study({"page": pages}, rate=("orders", "visitors"), path="study", **options)
        add(f"add {periods:,} looks, with {next(iter(options))}", table[:-3], cumulative=True)
        add("add them and one more", table, cumulative=True)
        export(path=f"{next(iter(options))}.csv")
        os.remove("study")


def days(scale):
    ft.Study({"page": ["old", "new"]}, rate=("orders", "visitors"), block="time", path="study")
    hours = pd.date_range("2027-01-01", periods=5_000 * scale, freq="h").repeat(2)
    visitors = RNG.poisson(1000, len(hours))
    table = pd.DataFrame({"time": hours, "visitors": visitors, "orders": RNG.binomial(visitors, 0.04)})
    table["page"] = np.resize(["old", "new"], len(table))
    add(f"add {len(hours) // 2:,} hours' counts", table[:-2])
    add("add them and one more", table, only_new=True)
    export()


def wide(scale):
    ft.Study(GRID, maximize="y", path="study")
    rows = 200 * scale
    table = results(rows).join(pd.DataFrame(RNG.random((rows, 2_000)).round(4)).add_prefix("peak "))
    add(f"add {rows:,} rows with 2,000 other columns", table)
    add("add them again", table, only_new=True)
    export()


def levels(scale):
    names = [f"compound {n:x}" for n in range(50_000 * scale)]
    table = pd.DataFrame({"name": names, "y": RNG.normal(size=len(names)).round(3)})
    path = saved(table[["name"]])
    with timed(f"start with {len(names):,} levels"):
        ft.Study(path, maximize="y", path="study")
    add("add a result for each", table.assign(name=table.name.str.upper()))
    with timed("add a tenth more levels"):
        ft.Study.open("study").change(add={"name": [f"new {n}" for n in range(len(names) // 10)]})
    with timed("retire a tenth"):
        ft.Study.open("study").change(retire={"name": names[::10]})
    export()


def candidates(scale):
    rows = 100_000 * scale
    table = pd.DataFrame(RNG.integers(20, size=(rows, 5))).add_prefix("f")
    table = table.assign(f0=table.f0.map("L{}".format), x=RNG.random(rows).round(5))
    path = saved(table[: -rows // 10])
    with timed(f"start with {rows - rows // 10:,} candidates"):
        ft.Study(path, maximize="y", path="study")
    add("add 1,000 results", table[:1000].assign(y=RNG.normal(size=1000)))
    path = saved(table[-rows // 10 :])
    with timed("add a tenth more candidates"):
        ft.Study.open("study").change(add=path)
    with timed("retire a level"):
        ft.Study.open("study").change(retire={"f0": ["L3"]})
    export()


def workbook(scale):
    ft.Study(GRID, maximize="y", path="study").add(results(10_000 * scale))
    export(f"export {10_000 * scale:,} rows as XLSX", "all.xlsx")
    add("add them again", "all.xlsx")


SHAPES = [unnumbered, numbered, planned, entries, totals, days, wide, levels, candidates, workbook]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*")
    parser.add_argument("--scale", type=int, default=1)
    options = parser.parse_args()
    print("| Step | Seconds |\n|---|---|")
    for shape in SHAPES:
        if shape.__name__ in options.shapes or not options.shapes:
            print(f"| **{shape.__name__}** | |")
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                shape(options.scale)


if __name__ == "__main__":
    main()
