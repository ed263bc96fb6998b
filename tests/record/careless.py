"""A user who re-adds, sorts, mends, fills, trims and grows sheets, played against a list of true results."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import fewtrials as ft

RATE, SUMMARY = {"rate": ("y", "n")}, {"maximize": "y", "count": "n", "sd": "sd"}
KINDS = {
    "measured": {"maximize": "y"},
    "rounded": {"maximize": "y"},
    "counts": RATE,
    "daily counts": RATE | {"block": "day"},
    "two outcomes": {"maximize": "y", "require": "z <= 2"},
    "guarded counts": RATE | {"block": "day", "require": "z >= 0.5"},
    "summaries": SUMMARY,
    "daily summaries": SUMMARY | {"block": "day"},
    "units": {"maximize": "y", "unit": "id"},
}
COLUMNS = ("v", "y", "z", "n", "sd", "day")


@dataclass
class CarelessUser:
    """Each step checks that the study holds every true result once, or has refused and changed nothing.

    After a refusal the user takes the remedy that fits what they did.
    """

    kind: str
    rng: np.random.Generator
    sheets: list = field(default_factory=list)  # each a list of rows, which are dicts shared with `truth`
    truth: list = field(default_factory=list)
    fresh_tables: int = 0
    needless_refusals: int = 0

    def __post_init__(self):
        self.variants = list("ABCDEFGH"[: self.rng.integers(2, 9)])
        self.means = dict(zip(self.variants, self.rng.normal(50, 4, len(self.variants)), strict=True))
        self.options, self.days, self.numbers = KINDS[self.kind], 0, 1000
        self.counted = "rate" in self.options or "count" in self.options
        self.study = ft.Study({"v": self.variants}, seed=self.rng, **self.options)

    def new_sheet(self, size, planned, numbered):
        if planned:
            plan = self.study.next_columns(1000 if self.counted else size)
            rows = [
                self._measure(v) | ({"run": run} if numbered else {})
                for run, v in zip(plan["run"], plan["v"], strict=True)
            ]
            self.days += 1
        else:
            rows = self._further(size, numbered)
        self.sheets.append(rows)
        self._add(rows, new=rows)

    def repeat(self, sheet, *, sort=False, trim=0, mend=False, grow=0, strip=False):
        rows = self.sheets[sheet % len(self.sheets)]
        new = self._further(grow, "run" in rows[0]) if grow else []
        # What is left of a sheet must be enough to know it by.
        trim = trim if len(rows) >= 8 and not mend else 0
        mended = rows[self.rng.integers(len(rows))] if mend and len(rows) >= 8 else None
        if mended:
            mended["y"] += 1
        for row in rows[trim:]:
            if row.get("z", 0) is None and self.rng.random() < 0.5:
                row["z"] = self._second(row)
        shown = rows[trim:] + new
        rows += new
        if sort:
            shown = sorted(shown, key=lambda row: row["y"])
        if strip:
            shown = [{name: value for name, value in row.items() if name != "run"} for row in shown]
        self._add(shown, new=new, old=True, mended=mended)

    def _further(self, size, numbered):
        variants = self.variants if self.counted else self.rng.choice(self.variants, size).tolist()
        rows = [self._measure(variant) for variant in variants]
        self.days += 1
        for row in rows if numbered else ():
            # Numbers with too many digits for the study's own numbering to go on from.
            row["run"] = self.numbers = max(self.numbers, 10**10) + 1
        return rows

    def _measure(self, variant):
        row = {"v": variant} | ({"day": f"day {self.days}"} if "block" in self.options else {})
        if self.counted:
            row["n"] = int(self.rng.integers(800, 1200))
        if "rate" in self.options:
            row["y"] = int(self.rng.binomial(row["n"], self.means[variant] / 1000))
        else:
            row["y"] = round(self.rng.normal(self.means[variant], 2), 1 if self.kind == "rounded" else 4)
        if "sd" in self.options:
            row["sd"] = round(self.rng.normal(60, 1), 2)
        if "unit" in self.options:
            row["id"] = self.rng.bytes(8).hex()
        if "require" in self.options:  # it often comes later
            row["z"] = self._second(row) if self.rng.random() < 0.5 else None
        return row

    def _second(self, row):
        return int(self.rng.binomial(row["n"], 0.6)) if self.counted else round(self.rng.random() * 3, 1)

    def _add(self, shown, *, new, old=False, mended=None):
        held, table = self._held(), pd.DataFrame(shown)
        self.fresh_tables += not old
        try:
            self.study.add(table)
        except ft.InputError:
            assert self._held() == held
            self.needless_refusals += not old
            remedy = "correct" if mended else "only_new" if old else "again"
            try:
                self.study.add(table, **{remedy: True}, cumulative=False)
            except ft.InputError as error:
                raise AssertionError("The remedy was refused.") from error
        self.truth += new
        assert self._held() == Counter(tuple(map(row.get, COLUMNS)) for row in self.truth)

    def _held(self):
        record = self.study.export_columns()
        columns = (record.get(name, [None] * len(record["y"])) for name in COLUMNS)
        return Counter(row for row in zip(*columns, strict=True) if row[1] is not None)
