"""A study: named factors and tables in, plans and a verdict out, all kept in a journal."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from fewtrials.arrays import Seed
from fewtrials.checks import as_generator, as_names
from fewtrials.errors import InputError
from fewtrials.record.changes import change_entry
from fewtrials.record.definition import defined, read_candidates
from fewtrials.record.intake.columns import results_table
from fewtrials.record.intake.entries import results_entry
from fewtrials.record.intake.matching import Old
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.limits import require_workable
from fewtrials.record.plans import cancel_entry, plan_entry
from fewtrials.record.queries import asked_points
from fewtrials.record.record import Record
from fewtrials.record.runs import State
from fewtrials.record.settings import RUN, Settings
from fewtrials.record.sheets import Columns, beside, pending_sheet, plan_sheet, record_sheet, shown_sheet
from fewtrials.report.definition import definition
from fewtrials.report.receipt import ALREADY_DONE, Receipt
from fewtrials.space.space import Space
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table
from fewtrials.tables.writing import as_frame
from fewtrials.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

    from fewtrials.report.checkpoints import Checkpoint
    from fewtrials.report.verdict import Verdict

Names: TypeAlias = str | Sequence[str] | None
Levels: TypeAlias = Mapping[str, Any] | None


class Study:
    """Plans runs over `candidates`, takes their results, and says which candidate is best.

    `candidates` maps each factor to its levels, or is a table with a candidate a row, of which `factors` or
    `ignore` may pick the columns. Name the outcome with `maximize`, `minimize`, `target` or `rate`. With a
    `path`, the study lives in that file; see `Study.open`.
    """

    def __init__(
        self,
        candidates: Any,
        *,
        maximize: Names = None,
        minimize: Names = None,
        target: Mapping[str, float] | None = None,
        rate: str | tuple[str, str] | None = None,
        require: Names = None,
        model: str = "auto",
        within: float | Mapping[str, float] = 0,
        confidence: float = 0.95,
        goal: str = "best",
        block: str | None = None,
        sigma: float | Mapping[str, float] | None = None,
        bounds: tuple[float, float] | Mapping[str, tuple[float, float]] | None = None,
        ideal: float | Mapping[str, float] | None = None,
        forbid: Names = None,
        mixture: tuple[Sequence[str], float] | None = None,
        describe: Mapping[str, Any] | None = None,
        across: Names = None,
        control: Any = None,
        split: Any = None,
        count: str | None = None,
        sd: str | Mapping[str, str] | None = None,
        unit: str | None = None,
        covariate: str | None = None,
        per: str | None = None,
        period: str | None = None,
        factors: Names = None,
        ignore: Names = (),
        encoding: str | None = None,
        path: str | os.PathLike[str] | None = None,
        seed: Seed = None,
    ) -> None:
        settings = Settings.of(
            maximize=maximize,
            minimize=minimize,
            target=target,
            rate=rate,
            require=require,
            model=model,
            within=within,
            confidence=confidence,
            goal=goal,
            block=block,
            sigma=sigma,
            bounds=bounds,
            ideal=ideal,
            forbid=forbid,
            across=across,
            control=control,
            split=split,
            count=count,
            sd=sd,
            unit=unit,
            covariate=covariate,
            per=per,
            period=period,
            seed=int(as_generator(seed, "seed").integers(2**53)),
        )
        space, self._unadded = read_candidates(
            candidates, settings, as_names(factors, "factors"), as_names(ignore, "ignore"), encoding
        )
        self._gridded = [factor.name for factor in space.factors if factor.range and settings.needs_list]
        space, settings = defined(space, settings, mixture, describe, encoding)
        first = {"settings": settings.to_json(), "space": space.to_json()}
        self._record = Record.create(
            path, first, lambda ledger: require_workable(ledger, ledger.space, settings)
        )

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        study = cls.__new__(cls)
        study._record, study._unadded, study._gridded = Record.open(path), 0, []
        return study

    @property
    def path(self) -> Path | None:
        return self._record.journal.path

    @property
    def settings(self) -> Settings:
        with self._record.current() as ledger:
            return ledger.settings

    @property
    def space(self) -> Space:
        with self._record.current() as ledger:
            return ledger.space

    @property
    def has_totals(self) -> bool:
        """Whether it has been given running totals."""
        with self._record.current() as ledger:
            return bool(ledger.looks)

    def next(
        self,
        n: int | None = None,
        *,
        same: Names = (),
        fix: Levels = None,
        split: Any = None,
        key: str | None = None,
    ) -> "pd.DataFrame":
        """Plans n runs, or as many as the study sees fit: a table with empty outcome columns to fill in.

        All share one setting of the factors `same`, which the study chooses, and the settings in `fix`. For
        traffic, `split` sets this plan's shares, as a step of a ramp does. The same `key` again gives the
        same table, and plans nothing.
        """
        sheet = as_frame(self.next_columns(n, same=same, fix=fix, split=split, key=key))
        # A column of floats would refuse "failed", or a block's name, in a single cell.
        return sheet.astype(dict.fromkeys(self.settings.entry_columns, object))

    @one_blas_thread
    def next_columns(
        self,
        n: int | None = None,
        *,
        same: Names = (),
        fix: Levels = None,
        split: Any = None,
        key: str | None = None,
    ) -> Columns:
        """`next` as plain lists, without pandas."""
        shared = as_names(same, "same")

        def build(ledger: Ledger) -> tuple[Body | None, Columns]:
            if ("plan", key) in ledger.keys:
                return None, plan_sheet(ledger, next(one for one in ledger.plans if one.get("key") == key))
            return (plan := plan_entry(ledger, n, shared, fix, split)), plan_sheet(ledger, plan)

        return self._record.append("plan", build, key)

    def pending_columns(self) -> Columns:
        """The runs still out, as a sheet to fill in."""
        with self._record.current() as ledger:
            return pending_sheet(ledger)

    def add(
        self,
        results: Any,
        *,
        only_new: bool = False,
        correct: bool = False,
        again: bool = False,
        cumulative: bool | None = None,
        ignore: str | Sequence[str] = (),
        encoding: str | None = None,
        dry_run: bool = False,
        key: str | None = None,
    ) -> Receipt:
        """Takes a table of results, or a file's path: all of it, or on any fault none.

        Rows that look like results added before are refused, unless `only_new` leaves them out, `correct`
        lets the table replace them, or `again` counts them all. `cumulative` says whether counts are
        totals so far. Other columns are kept, but for those in `ignore`. A `dry_run` only says what would
        be counted. Once results were added under a `key`, a call with that key adds nothing.
        """
        if only_new and (correct or again):
            raise InputError("only_new leaves the old rows out, so it cannot go with correct or again.")
        old: Old = "again" if again else "correct" if correct else "skip" if only_new else "refuse"
        table = self.read_results(results, ignore=ignore, encoding=encoding)

        def build(ledger: Ledger) -> tuple[Body | None, Receipt]:
            if ("results", key) in ledger.keys:
                return None, Receipt(ALREADY_DONE, changes=False)
            entry, taken = results_entry(ledger, table, old, correct, cumulative)
            receipt = replace(Receipt.of_results(taken, dry_run), changes=entry is not None)
            return None if dry_run else entry, receipt

        receipt = self._record.append("results", build, key)
        if not dry_run:
            self._unadded = 0
        return receipt

    def read_results(self, results: Any, *, ignore: Names = (), encoding: str | None = None) -> Table:
        """The table as `add` finds it in a file or a frame."""
        with self._record.current() as ledger:
            return results_table(ledger, results, as_names(ignore, "ignore"), encoding)

    def cancel(
        self, runs: int | str | Iterable[int | str] | None = None, *, key: str | None = None
    ) -> Receipt:
        """Withdraws planned runs, by default all that are out, with no mark against their variants."""
        listed = None if runs is None else [runs] if np.isscalar(runs) else list(runs)  # type: ignore[arg-type]
        table = None if listed is None else read_table({RUN: listed}, [RUN])

        def build(ledger: Ledger) -> tuple[Body | None, Receipt]:
            if ("cancel", key) in ledger.keys:
                return None, Receipt(ALREADY_DONE, changes=False)
            entry, cancelled = cancel_entry(ledger, table)
            return entry, Receipt.of_cancelling(cancelled)

        return self._record.append("cancel", build, key)

    @one_blas_thread
    def best(self) -> "Verdict":
        from fewtrials.report.verdict import Verdict  # only a verdict or a plan needs the models

        with self._record.current() as ledger:
            return Verdict.of(ledger, self.path)

    def run(
        self, measure: Callable[[dict[str, Any]], Any], *, batch: int | None = None, budget: int | None = None
    ) -> "Verdict":
        """Plans, measures and adds until the study settles, or has made `budget` runs in all.

        `measure` takes a run's factors as a dict, and returns a number, a dict of outcomes, or None if the
        run failed. Runs still out are made first, and whatever was measured before an exception is kept.
        """
        from fewtrials.study.loop import Loop

        Loop(self._record, self.add, measure).run(batch, budget)
        return self.best()

    def visitors_needed(self, lift: float, baseline: Any = None, *, power: float = 0.8) -> int:
        """In all, for a test against a control to show this lift (0.05 is 5%) with at least this chance.

        `baseline` is the control's rate, or its mean and standard deviation; by default, those so far.
        """
        from fewtrials.record.sizing import size_of

        with self._record.current() as ledger:
            return size_of(ledger, lift, baseline, power)

    def predict(self, table: Any, *, encoding: str | None = None) -> "pd.DataFrame":
        """Each row's estimate and interval, whether it was run or not."""
        return as_frame(self.predicted_columns(table, encoding=encoding))

    @one_blas_thread
    def predicted_columns(self, table: Any, *, encoding: str | None = None) -> Columns:
        """`predict` as plain lists, without pandas."""
        from fewtrials.report.standings import Standings

        with self._record.current() as ledger:
            asked, points = asked_points(ledger, table, encoding)
            if not any(len(own.observations) for own in (ledger.history, *ledger.history.others)):
                raise InputError("The study has no results to predict from; add some first.")
            return beside(asked.columns(points), Standings.of(ledger).predicted(points))

    def change(
        self,
        *,
        add: Any = None,
        retire: Any = None,
        was: Levels = None,
        mixture: tuple[Sequence[str], float] | None = None,
        describe: Mapping[str, Any] | None = None,
        forbid: Names = None,
        require: Names = None,
        model: str | None = None,
        within: float | Mapping[str, float] | None = None,
        goal: str | None = None,
        sigma: float | Mapping[str, float] | None = None,
        bounds: tuple[float, float] | Mapping[str, tuple[float, float]] | None = None,
        ideal: float | Mapping[str, float] | None = None,
        control: Any = None,
        split: Any = None,
        period: str | None = None,
        encoding: str | None = None,
    ) -> Receipt:
        """Changes what is given and keeps all results.

        `add` and `retire` take a table of candidates, or levels of some factors, which stand for every
        candidate that has them: `add={"ligand": ["RuPhos"]}`. A new factor needs `was`, the level that the
        runs so far had. `forbid` and `require` replace those that the study has.
        """
        named: Body = {"model": model, "within": within, "goal": goal, "sigma": sigma, "ideal": ideal}
        named |= {"forbid": forbid, "require": require, "control": control, "split": split}
        named |= {"bounds": bounds, "period": period}
        settings = {name: value for name, value in named.items() if value is not None}

        def build(ledger: Ledger) -> tuple[Body | None, Receipt]:
            if entry := change_entry(ledger, settings, add, retire, was, describe, encoding, mixture):
                require_workable(ledger, *ledger.changed(entry))
            voided = entry is not None and ledger.has_evidence and not ledger.keeps_evidence(entry)
            return entry, Receipt.of_change(entry, voided and model != "auto")

        return self._record.append("change", build)

    def export(self) -> "pd.DataFrame":
        """Every run, done, failed or still out, as a table that `add` accepts."""
        return as_frame(self.export_columns())

    def export_columns(self) -> Columns:
        """`export` as plain lists, without pandas."""
        with self._record.current() as ledger:
            return record_sheet(ledger)

    def shown_of(self, table: Table) -> Columns | None:
        """All that the study's sheets have shown of each row's run; None unless every row names one."""
        with self._record.current() as ledger:
            return shown_sheet(ledger, table)

    def latest_runs(self, count: int) -> tuple[Columns, int]:
        """The last rows of `export_columns`, and how many it has."""
        with self._record.current() as ledger:
            return record_sheet(ledger, last=count), int((ledger.runs.state != State.CLOSED).sum())

    @one_blas_thread
    def progress(self) -> "list[Checkpoint]":
        """The verdict as it stood after each table of results, or after a spread of them if they are many."""
        from fewtrials.report.checkpoints import checkpoints

        with self._record.current() as ledger:
            return checkpoints(self._record.journal.read()[: ledger.mark.sequence], ledger)

    def __repr__(self) -> str:
        with self._record.current() as ledger:
            return definition(ledger, self._unadded, self._gridded, self.path)
