"""What a call did to a study, in a sentence or two."""

from dataclasses import dataclass, field

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.record.intake.news import Taken
from fewtrials.record.intake.totals import Totals
from fewtrials.record.ledger import Body
from fewtrials.remedies import Remedy
from fewtrials.report.definition import changed
from fewtrials.report.phrases import counted
from fewtrials.tables.cells import printable

ROWS_SHOWN = 5
ALREADY_DONE = "That has been done, and only once."


@dataclass(frozen=True, repr=False)
class Receipt:
    message: str
    restarted: bool = False  # a proof's evidence had to start again
    changes: bool = field(default=True, compare=False)  # whether results gave the study anything new

    @classmethod
    def of_results(cls, taken: Taken | Totals, dry_run: bool = False) -> "Receipt":
        if isinstance(taken, Totals):
            return cls._of_totals(taken, dry_run)
        counts = {"corrected": taken.corrected, "filled in further": taken.completed, "failed": taken.failed}
        counts |= {"updated by a later row": taken.updated, "already counted": taken.known}
        told = [
            f"{'Would add' if dry_run else 'Added'} {counted(taken.added, 'result')}",
            *(f"{n:,} {what}" for what, n in counts.items() if n),
        ]
        told += [f"{counted(taken.pending, 'run')} still out"] if taken.pending else []
        switched = len(taken.switched)
        notes = {
            f"Left out, though they differ from what was counted: {counted(taken.passed_over, 'row')}; "
            f"{Remedy.CORRECTING} takes them instead": taken.passed_over,
            "Counted as new, though they may be old ones that were changed: "
            f"{counted(taken.in_doubt, 'row')}": taken.in_doubt,
            f"Replaced, and no longer counted: {counted(taken.replaced, 'earlier row')}": taken.replaced,
            f"Not counted, since a later row of the same unit differs: {counted(taken.folded, 'row')}; "
            "if they are parts of one total, as orders are, sum them first": taken.folded,
            f"Off the grid, and kept as given: {taken.off_grid:,}": taken.off_grid,
            f"Written with < or >, and counted as that value: {taken.beyond_limit:,}": taken.beyond_limit,
            f"Rows without numbers had answered {taken.second_answers:,} of these runs with other values; "
            "both count": taken.second_answers,
            f"Skipped for lack of an sd: {_rows(taken.without_sd)}": len(taken.without_sd),
            f"Seen under two variants, and counted once under the later: "
            f"{counted(switched, 'unit')}, in {_rows(taken.switched)}; check their assignment": switched,
            f"Skipped, since a blank outcome is not a zero: {_rows(taken.blank)}": len(taken.blank),
            f"Read as counts out of the same trials: {', '.join(taken.read_as_counts)}": len(
                taken.read_as_counts
            ),
            "Nearly every row has a block of its own, and so nothing to be compared with; group them "
            f"{Remedy.PERIOD}": taken.wants_a_period,
            f"Kept for export: {', '.join(taken.kept)}": len(taken.kept),
            f"Not kept: {', '.join(taken.left_out)}": len(taken.left_out),
        }
        return cls._of(
            ["; ".join(told), *(note for note, any_ in notes.items() if any_)], None, taken.restarted
        )

    @classmethod
    def _of_totals(cls, totals: Totals, dry_run: bool) -> "Receipt":
        took, now = ("Would take", "then") if dry_run else ("Took", "now")
        told = f"{took} {counted(totals.looks, 'look')} at the totals, which {now} count {totals.count:,}"
        if totals.known:
            told += f"; {counted(totals.known, 'row')} already counted"
        notes = {
            "A total fell, which is taken as a revision": totals.revised,
            "Late conversions, or other changes to earlier units, are allowed for": totals.late,
            "Skipped, since their look lacks an sd or an outcome": totals.lacking,
            "Left out, since the study has later totals": totals.stale,
            "The split changed, so what follows is compared apart": totals.cut,
            "The split changed where the totals cannot be told apart, so a drift could mislead": totals.uncut,
        }
        named = [f"{note}: {_rows(np.sort(rows))}" for note, rows in notes.items() if rows]
        return cls._of([told, *named], None, totals.restarted)

    @classmethod
    def of_change(cls, change: Body | None, restarted: bool) -> "Receipt":
        if change is None:
            return cls("Nothing changed.")
        told = [f"Changed: {changed(change)}", "All results are kept"]
        for name, column in change.get("adopted", {}).items():
            told.append(
                f"The kept column {column['from']!r} gave {counted(len(column['row']), 'value')} of {name}"
            )
            if left := column.get("left"):
                told[-1] += (
                    f"; {counted(len(left['row']), 'cell')} could not count, and stay in {left['name']!r}"
                )
        return cls._of(told, change, restarted)

    @classmethod
    def of_cancelling(cls, runs: int) -> "Receipt":
        return cls(f"Cancelled {counted(runs, 'run')}.")

    @classmethod
    def _of(cls, told: list[str], change: Body | None, restarted: bool) -> "Receipt":
        notice = f" {restart_notice(change)}" if restarted else ""
        return cls(printable(f"{'. '.join(told)}.{notice}"), restarted)

    def __repr__(self) -> str:
        return self.message


def _rows(numbers: Ints) -> str:
    shown = ", ".join(map(str, numbers[:ROWS_SHOWN].tolist()))
    if len(numbers) > ROWS_SHOWN:
        return f"{len(numbers):,} rows ({shown}, ...)"
    return f"{'row' if len(numbers) == 1 else 'rows'} {shown}"


def restart_notice(change: Body | None) -> str:
    return (
        f"The proof's evidence started again when {changed(change)}; "
        "the results from before still guide the estimates and the plans."
    )
