"""A user who re-adds, sorts, mends, trims and grows sheets, played against a plain list of true results."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import fewtrials as ft

KINDS = ("measured", "rounded", "counts", "daily counts")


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
        self.counted, self.days, self.numbers = "counts" in self.kind, 0, 1000
        outcome = {"rate": ("y", "n")} if self.counted else {"maximize": "y"}
        block = "day" if self.kind == "daily counts" else None
        self.study = ft.Study({"v": self.variants}, block=block, seed=self.rng, **outcome)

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
        if not self.counted:
            value = self.rng.normal(self.means[variant], 2)
            return {"v": variant, "y": round(value, 1 if self.kind == "rounded" else 4)}
        trials = int(self.rng.integers(800, 1200))
        day = {"day": f"day {self.days}"} if self.kind == "daily counts" else {}
        return {
            "v": variant,
            "y": int(self.rng.binomial(trials, self.means[variant] / 1000)),
            "n": trials,
        } | day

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
        assert self._held() == Counter(
            (row["v"], row["y"], row.get("n"), row.get("day")) for row in self.truth
        )

    def _held(self):
        record = self.study.export_columns()
        columns = (record.get(name, [None] * len(record["y"])) for name in ("v", "y", "n", "day"))
        return Counter(row for row in zip(*columns, strict=True) if row[1] is not None)
