"""A study: named factors and tables in, plans and a verdict out, all kept in a journal."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fewtrials.arrays import Seed
from fewtrials.checks import as_generator
from fewtrials.errors import InputError
from fewtrials.store.journal import Journal
from fewtrials.study.factors.candidates import as_space
from fewtrials.study.phrases import counted
from fewtrials.study.record.changes import change_entry
from fewtrials.study.record.intake import results_entry
from fewtrials.study.record.keeper import Keeper
from fewtrials.study.record.ledger import Body, Ledger
from fewtrials.study.record.planning import plan_entry
from fewtrials.study.record.results import results_table
from fewtrials.study.record.sheets import Columns, plan_sheet, record_sheet
from fewtrials.study.settings import Settings
from fewtrials.study.verdict.progress import Checkpoint, checkpoints
from fewtrials.study.verdict.receipt import Receipt
from fewtrials.study.verdict.verdict import Verdict
from fewtrials.tables.writing import as_frame
from fewtrials.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd


class Study:
    """Plans runs over `candidates`, takes their results, and says which candidate is best.

    `candidates` maps each factor to its levels, or is a table with a candidate a row. Name the outcome with
    one of `maximize`, `minimize` and `rate`. With a `path`, the study lives in that file; see `Study.open`.
    """

    def __init__(
        self,
        candidates: Any,
        *,
        maximize: str | None = None,
        minimize: str | None = None,
        rate: tuple[str, str] | None = None,
        model: str = "auto",
        within: float = 0,
        confidence: float = 0.95,
        goal: str = "best",
        block: str | None = None,
        sigma: float | None = None,
        bounds: tuple[float, float] | None = None,
        ideal: float | None = None,
        forbid: str | Sequence[str] | None = None,
        path: str | os.PathLike[str] | None = None,
        seed: Seed = None,
    ) -> None:
        settings = Settings.of(
            maximize=maximize,
            minimize=minimize,
            rate=rate,
            model=model,
            within=within,
            confidence=confidence,
            goal=goal,
            block=block,
            sigma=sigma,
            bounds=bounds,
            ideal=ideal,
            forbid=forbid,
            seed=int(as_generator(seed, "seed").integers(2**53)),
        )
        definition = {"settings": vars(settings), "candidates": as_space(candidates).to_json()}
        ledger = Ledger(definition)
        _require_workable(ledger)
        self._keeper = Keeper(Journal.create(path, "define", definition), ledger)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        study = cls.__new__(cls)
        study._keeper = Keeper(Journal.open(path))
        return study

    @property
    def path(self) -> Path | None:
        return self._keeper.journal.path

    @property
    def settings(self) -> Settings:
        with self._keeper.current() as ledger:
            return ledger.settings

    def next(self, n: int | None = None) -> "pd.DataFrame":
        """Plans n runs, or as many as the study sees fit: a table with an empty outcome column to fill in."""
        # A column of floats would refuse "failed", or a block's name, in a single cell.
        return as_frame(self.next_columns(n)).astype(dict.fromkeys(self.settings.entry_columns, object))

    @one_blas_thread
    def next_columns(self, n: int | None = None) -> Columns:
        """`next` as plain lists, without pandas."""
        with self._keeper.recording("plan", lambda ledger: plan_entry(ledger, n)) as (plan, ledger):
            return plan_sheet(ledger, plan)

    def add(self, results: Any, *, again: bool = False, correct: bool = False) -> Receipt:
        """Takes a table of results, or a file's path: all of it, or on any fault none.

        `again` accepts a table without run numbers that was added before. `correct` lets rows replace the
        results of their runs.
        """
        with self._keeper.current() as ledger:
            table = results_table(ledger, results)
        build = partial(results_entry, table=table, again=again, correct=correct)
        with self._keeper.recording("results", build) as (entry, ledger):
            return Receipt.of_results(ledger, entry, table)

    @one_blas_thread
    def best(self) -> Verdict:
        with self._keeper.current() as ledger:
            return Verdict.of(ledger, self.path)

    def change(
        self,
        *,
        add: Any = None,
        retire: Any = None,
        model: str | None = None,
        within: float | None = None,
        goal: str | None = None,
        sigma: float | None = None,
        ideal: float | None = None,
    ) -> Receipt:
        """Changes what is given and keeps all results.

        `add` and `retire` take a table of candidates, or levels of some factors, which stand for every
        candidate that has them: `add={"ligand": ["RuPhos"]}`.
        """
        named = {"model": model, "within": within, "goal": goal, "sigma": sigma, "ideal": ideal}
        settings = {name: value for name, value in named.items() if value is not None}

        def build(ledger: Ledger) -> Body | None:
            entry = change_entry(ledger, settings, add, retire)
            if entry:
                _require_workable(ledger.changed(entry))
            return entry

        with self._keeper.recording("change", build) as (entry, ledger):
            return Receipt.of_change(ledger, entry)

    def export(self) -> "pd.DataFrame":
        """Every run, done, failed or still out, as a table that `add` accepts."""
        return as_frame(self.export_columns())

    def export_columns(self) -> Columns:
        """`export` as plain lists, without pandas."""
        with self._keeper.current() as ledger:
            return record_sheet(ledger)

    def record_columns(self) -> Columns:
        """All that `next` and `export` have said of each run."""
        with self._keeper.current() as ledger:
            plans = [entry.body for entry in self._keeper.journal.read() if entry.kind == "plan"]
            sheets = [*(plan_sheet(ledger, plan) for plan in plans), record_sheet(ledger)]
        runs: dict[Any, dict[str, Any]] = {}
        for sheet in sheets:
            for row in zip(*sheet.values(), strict=True):
                runs.setdefault(row[0], {}).update(zip(sheet, row, strict=True))
        names = dict.fromkeys(name for sheet in sheets for name in sheet)
        return {name: [run.get(name) for run in runs.values()] for name in names}

    @one_blas_thread
    def progress(self) -> list[Checkpoint]:
        """The verdict as it stood after each table of results, or after a spread of them if they are many."""
        with self._keeper.current() as ledger:
            return checkpoints(self._keeper.journal.read()[: ledger.sequence], ledger)

    def __repr__(self) -> str:
        with self._keeper.current() as ledger:
            settings, candidates = ledger.settings, counted(int(ledger.available.sum()), "candidate")
            return (
                f"A study of {'/'.join(settings.outcome_columns)} under the model {settings.model}: "
                f"{candidates} of {', '.join(ledger.space.names)}; {counted(len(ledger.runs), 'run')}."
            )


@one_blas_thread
def _require_workable(ledger: Ledger) -> None:
    ledger.settings.require_distinct_columns(ledger.space.names)
    if not ledger.available.any():
        raise InputError("That would leave no candidate to run: each is forbidden or retired.")
    ledger.feed.method()
