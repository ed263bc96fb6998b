"""Planning a batch, its sheet, and cancelling runs."""

from fewtrials.record.settings import RUN
from fewtrials.report.json_values import as_records
from fewtrials.report.phrases import counted
from fewtrials.service.pages.factors import chosen_settings
from fewtrials.service.pages.options import given, read
from fewtrials.service.pages.rendering import address, redirect
from fewtrials.service.pages.visit import FieldError, Visit, as_number
from fewtrials.service.replies import Reply, table_reply

MOST_SHOWN = 1_000


def batch(visit: Visit) -> Reply:
    study, needed = visit.study, None
    if visit.sent:
        with visit.trying():
            if visit.action.startswith("cancel"):
                return _cancel(visit)
            if visit.action != "size":
                return _plan(visit)
            needed = _size(visit)
    sheet = study.pending_columns()
    rows = as_records({name: cells[:MOST_SHOWN] for name, cells in sheet.items()})
    last = max((run for run in sheet[RUN] if isinstance(run, int)), default=0)
    return visit.page("batch", last=last, names=list(sheet), rows=rows, out=len(sheet[RUN]), needed=needed)


def _plan(visit: Visit) -> Reply:
    study = visit.study
    options = read(visit, "n", "split") | given(same=visit.texts("same"), fix=chosen_settings(visit))
    runs = study.next_columns(**options, key=visit.key(options))[RUN]
    if not runs:
        why = "The study is settled" if study.best().settled else "The study needs no more runs than are out"
        raise FieldError("n", f"{why}, so none were planned. To plan more all the same, say how many.")
    if set(runs).isdisjoint(study.pending_columns()[RUN]):
        told = "That form had been sent before, so nothing more was planned. For more runs, use this page."
    elif study.settings.traffic:
        told = "Planned a new split."
    else:
        numbers = f"{runs[0]} to {runs[-1]}" if len(runs) > 1 else runs[0]
        told = f"Planned {counted(len(runs), 'run')}: {numbers}."
    return redirect(address(visit.name, "batch"), told)


def _cancel(visit: Visit) -> Reply:
    """All means all that were out when the page was made, which a colleague's new runs are not."""
    runs = visit.texts("run")
    key = visit.key(visit.action, runs)
    if visit.action == "cancel all":
        last = visit.number("last", whole=True) or 0
        runs = [run for run in visit.study.pending_columns()[RUN] if not isinstance(run, int) or run <= last]
    elif not runs:
        raise FieldError("run", "Tick the runs to cancel first.")
    return redirect(address(visit.name, "batch"), visit.study.cancel(runs, key=key))


def _size(visit: Visit) -> int:
    if (lift := visit.number("lift", percent=True)) is None:
        raise FieldError("lift", "Give the lift that you hope to find.")
    if visit.study.settings.rate:
        baseline = visit.number("baseline", percent=True)
    else:
        baseline = [as_number("baseline", part) for part in visit.names("baseline")] or None
    return visit.study.visitors_needed(lift, baseline, **read(visit, "power"))


def sheet(visit: Visit) -> Reply:
    study = visit.study
    return table_reply(
        f"{visit.name} runs", visit.text("format"), study.pending_columns(), study.settings.entry_columns
    )
