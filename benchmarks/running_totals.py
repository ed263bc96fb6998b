"""ASOS's A/B tests, added as the running totals that they were published as.

python -m benchmarks.running_totals asos.csv.gz

The data are by Liu, Cardoso, Couturier and McCoy (2021): 78 tests, each with four metrics.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

import fewtrials as ft

CONTROL = "control"


def asos_tests(path) -> Iterator[tuple[str, int, pd.DataFrame]]:
    """Each test and metric, with a row for each variant and time: day, variant, users, value, sd."""
    for (test, metric), rows in pd.read_csv(path, dtype={"experiment_id": str}).groupby(
        ["experiment_id", "metric_id"]
    ):
        sides = [
            pd.DataFrame(
                {
                    "day": rows["time_since_start"].round(3),
                    "variant": variant,
                    "users": rows[f"count_{side}"].astype(int),
                    "value": rows[f"mean_{side}"],
                    "sd": np.sqrt(rows[f"variance_{side}"]),
                }
            )
            for side, variant in (("c", CONTROL), ("t", "variant " + rows["variant_id"].astype(str)))
        ]
        yield (
            test,
            metric,
            pd.concat(sides).drop_duplicates(["day", "variant"]).sort_values("day", ignore_index=True),
        )


def asos_study(totals: pd.DataFrame, **options) -> ft.Study:
    """An empty study that takes `totals`, whole or a day at a time, with `cumulative=True`."""
    settings = {"maximize": "value", "count": "users", "sd": "sd", "block": "day", "control": CONTROL}
    return ft.Study({"variant": sorted(set(totals["variant"]))}, **settings | options)


def held_totals(study: ft.Study) -> pd.DataFrame:
    rows = study.export().assign(total=lambda rows: rows["users"] * rows["value"])
    return rows.groupby("variant")[["users", "total"]].sum()


def main(path) -> None:
    notes = {
        "a fallen total": "A total fell",
        "late changes": "Late conv",
        "rows without an sd": "lacks an sd",
    }
    notes |= {"a change of split": "compared apart", "one that could not be cut": "could mislead"}
    seen, start = Counter(), time.process_time()
    for _, _, totals in asos_tests(path):
        whole, daily = asos_study(totals), asos_study(totals)
        receipt = str(whole.add(totals, cumulative=True))
        for _, look in totals.groupby("day"):
            daily.add(look, cumulative=True)
        seen.update(["studies", *(name for name, words in notes.items() if words in receipt)])
        usable = totals[~totals["day"].isin(totals["day"][totals["sd"].isna()])]
        last = usable.groupby("variant").last()
        for study in (whole, daily) if len(last) else ():
            expected = np.column_stack([last["users"], last["users"] * last["value"]])
            np.testing.assert_allclose(held_totals(study), expected, rtol=1e-9)
    print(f"None was refused, and each holds its last totals ({time.process_time() - start:.0f} s).")
    for name, count in seen.items():
        print(f"{name}: {count}")


if __name__ == "__main__":
    main(sys.argv[1])
