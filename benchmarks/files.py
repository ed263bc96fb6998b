"""Time to read a file of results and match it to a study's levels, beside pandas on the same file."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fewtrials.tables.reading import read_table
from fewtrials.tables.writing import write_table

FACTORS = {"ligand": [f"L{n}" for n in range(40)], "conc": [0.05, 0.1, 0.25, 1], "temp": [60, 80, 100]}
LONGEST_WORKBOOK = 100_000  # rows; a million take half a minute to write


def write_files(folder: Path, rows: int) -> dict[str, Path]:
    rng = np.random.default_rng(0)
    columns = {"run": list(range(rows))}
    columns |= {
        name: [levels[n] for n in rng.integers(len(levels), size=rows)] for name, levels in FACTORS.items()
    }
    columns["yield"] = rng.uniform(0, 100, rows).round(6).tolist()
    paths = {"CSV": folder / "a.csv", "CSV, decimal commas": folder / "b.csv"}
    write_table(columns, paths["CSV"], overwrite=True)
    if rows <= LONGEST_WORKBOOK:
        paths["XLSX"] = folder / "a.xlsx"
        write_table(columns, paths["XLSX"], overwrite=True)
    paths["CSV, decimal commas"].write_text(paths["CSV"].read_text().replace(",", ";").replace(".", ","))
    return paths


def with_fewtrials(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    table = read_table(path, ["yield"], ["run", *FACTORS])
    return [table.match(name, levels) for name, levels in FACTORS.items()], table.numbers("yield")


def with_pandas(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    form = {"sep": ";", "decimal": ","} if path.name == "b.csv" else {}
    frame = pd.read_excel(path, engine="calamine") if path.suffix == ".xlsx" else pd.read_csv(path, **form)
    codes = [pd.Index(levels).get_indexer(frame[name]) for name, levels in FACTORS.items()]
    return codes, frame["yield"].to_numpy()


def seconds(read, path: Path) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 100_000, 1_000_000])
    print("| File | Rows | fewtrials (ms) | pandas (ms) |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for rows in parser.parse_args().rows:
            for form, path in write_files(Path(folder), rows).items():
                for ours, theirs in zip(with_fewtrials(path), with_pandas(path), strict=True):
                    np.testing.assert_allclose(ours, theirs)
                times = " | ".join(
                    f"{1000 * seconds(read, path):,.1f}" for read in (with_fewtrials, with_pandas)
                )
                print(f"| {form} | {rows:,} | {times} |")


if __name__ == "__main__":
    main()
