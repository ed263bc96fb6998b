"""The result of a one-off design: its runs, and its quality in numbers and in words."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fewtrials.atomic import FilePath
from fewtrials.report.design_words import Appraisal
from fewtrials.report.fit_call import FitCall
from fewtrials.report.json_values import as_records, plain
from fewtrials.tables.cells import printable
from fewtrials.tables.writing import as_frame
from fewtrials.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

    from fewtrials.report.page import Page

ROWS_SHOWN = 60
FIGURES = ("efficiency", "max_variance", "mean_variance", "parameters", "candidates", "earlier")
WORDS = ("aliased", "warnings", "summary", "details", "sentences")


@dataclass(frozen=True, eq=False)
class RunSheet:
    appraisal: Appraisal
    fit_call: FitCall
    group_names: tuple[str, str] = ("block", "plot")
    last_groups: tuple[int, int] = (0, 0)  # the numbers that earlier blocks and plots have taken

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """The new runs, in the order in which to make them."""
        return {name: cells[self.earlier :] for name, cells in self._all_runs.items()}

    @cached_property
    def table(self) -> "pd.DataFrame":
        # A range's 150 and 150.5 are both just numbers, where listed levels keep their own types.
        factors = self.appraisal.quality.region.space.factors
        mixed = [f.name for f in factors if f.range and {*map(type, self.columns[f.name])} != {int}]
        return as_frame(self.columns).astype(dict.fromkeys(mixed, float))

    @property
    def model(self) -> str:
        return self.appraisal.quality.region.model

    @property
    def criterion(self) -> str:
        return self.appraisal.criterion

    @property
    def efficiency(self) -> float | None:
        """A certified lower bound, earlier runs included."""
        return self.appraisal.efficiency

    @property
    def max_variance(self) -> float:
        """Of a prediction, in units of one run's noise variance."""
        return self.appraisal.quality.max_variance

    @property
    def mean_variance(self) -> float:
        return self.appraisal.quality.mean_variance

    @property
    def parameters(self) -> int:
        return self.appraisal.quality.region.rank

    @property
    def candidates(self) -> int | None:
        """How many are allowed, where that is known."""
        region = self.appraisal.quality.region
        if region.space.has_ranges:
            return None
        return len(region.points) if region.listed else None if region.space.tied.any() else region.space.size

    @property
    def earlier(self) -> int:
        return self.appraisal.earlier

    @property
    def aliased(self) -> tuple[str, ...]:
        """Terms that the candidates, or these runs, cannot wholly separate from the others."""
        return tuple(dict.fromkeys([*self.appraisal.quality.region.terms.aliased, *self.appraisal.lost]))

    @property
    def warnings(self) -> list[str]:
        return self.appraisal.warnings

    @property
    @one_blas_thread
    def summary(self) -> list[str]:
        """The runs, their power and the next step, after any warnings."""
        return [*self.appraisal.summary, self.appraisal.next_step(self.fit_call.in_python())]

    @property
    @one_blas_thread
    def details(self) -> list[str]:
        return self.appraisal.details

    @property
    def sentences(self) -> list[str]:
        return self.summary + self.details

    @cached_property
    def power(self) -> "pd.DataFrame":
        return as_frame(self._power).set_index("term")

    def write_report(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Power, correlations between terms, prediction variance and the runs, as one HTML page."""
        self.page().write(path, overwrite=overwrite)

    @one_blas_thread
    def page(self) -> "Page":
        from fewtrials.report.design_page import design_page

        return design_page(self.appraisal, self._all_runs)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON has them, with `runs` and `power` as lists of rows."""
        fields = {name: plain(getattr(self, name)) for name in ("model", "criterion", *FIGURES, *WORDS)}
        return {"runs": as_records(self.columns), **fields, "power": as_records(self._power)}

    def __len__(self) -> int:
        return len(self.appraisal.quality.points) - self.earlier

    def __getitem__(self, factor: str) -> "pd.Series[Any]":
        return self.table[factor]

    def __repr__(self) -> str:
        shown = (
            self.table.to_string(index=False, max_rows=ROWS_SHOWN) if len(self) else self.power.to_string()
        )
        return "\n".join(map(printable, [*self.summary, "", *shown.split("\n"), "", *self.details]))

    def _repr_html_(self) -> str:
        shown = self.table.to_html(index=False, max_rows=ROWS_SHOWN) if len(self) else self.power.to_html()
        return paragraphs(self.summary) + shown + paragraphs(self.details)

    @cached_property
    def _all_runs(self) -> dict[str, list[Any]]:
        runs = self.appraisal.quality
        groups = {}
        for name, labels, last in zip(
            self.group_names, (runs.groups.blocks, runs.groups.plots), self.last_groups, strict=True
        ):
            if labels is not None:
                old, new = labels[: self.earlier] + 1, labels[self.earlier :] + 1
                groups[name] = [*old.tolist(), *(new + max(last - old.max(initial=0), 0)).tolist()]
        settings = runs.region.space.columns(runs.points)
        return groups | {name: list(map(plain, cells)) for name, cells in settings.items()}

    @cached_property
    def _power(self) -> dict[str, list[Any]]:
        terms, sought = self.appraisal.powers, self.appraisal.sought
        return {
            "term": [term.name for term in terms],
            "power": [term.power(sought.change) for term in terms],
            "error": [term.error * sought.sigma for term in terms],
            "df": [term.df_error for term in terms],
        }


def paragraphs(sentences: list[str]) -> str:
    return "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)
