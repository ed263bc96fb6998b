"""The result of a one-off design: its runs, and its quality in numbers and in words."""

import html
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fewtrials.space.factor import Level
from fewtrials.space.terms import NAMED_MODELS
from fewtrials.study.phrases import counted
from fewtrials.tables.writing import as_frame

if TYPE_CHECKING:
    import pandas as pd

AIMS = {
    "D": "the most precise estimates overall",
    "A": "the least mean variance of the estimates",
    "I": "the least mean variance of a prediction",
    "G": "the least variance of the worst prediction",
    "E": "the least variance of the worst combination of estimates",
    "pairs": "the least variance of the worst comparison of two candidates",
}
ROWS_SHOWN = 60


@dataclass(frozen=True, eq=False)
class RunSheet:
    columns: dict[str, list[Level]]  # the new runs, in the order in which to make them
    model: str
    criterion: str
    efficiency: float  # a certified lower bound, earlier runs included
    max_variance: float  # of a prediction at a candidate, in units of one run's noise variance
    mean_variance: float
    parameters: int
    candidates: int  # not forbidden
    earlier: int  # runs already made
    aliased: tuple[str, ...]  # terms that these candidates cannot wholly separate from the others

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, factor: str) -> "pd.Series[Any]":
        return self.table[factor]

    @cached_property
    def table(self) -> "pd.DataFrame":
        return as_frame(self.columns)

    @property
    def sentences(self) -> list[str]:
        model = f"the {self.model} model" if self.model in NAMED_MODELS else f"the model {self.model}"
        joining = f", to join {self.earlier:,} already made" if self.earlier else ""
        # Down, so that it stays a lower bound; only the certificate's own slack is forgiven.
        shown = (
            "100%" if self.efficiency > 0.99999 else f"at least {math.floor(self.efficiency * 1000) / 10}%"
        )
        sentences = [
            f"{counted(len(self), 'run')} in random order{joining}, chosen among "
            f"{counted(self.candidates, 'candidate')} for {model} ({counted(self.parameters, 'parameter')}).",
            f"They aim at {AIMS[self.criterion]}: their {self.criterion}-efficiency is {shown}, "
            "against an ideal that may split runs into fractions.",
            f"The prediction variance is at most {self.max_variance:.3g}, and on average "
            f"{self.mean_variance:.3g}, times the noise variance of one run.",
        ]
        if self.aliased:
            sentences.append(
                f"These candidates cannot wholly separate {', '.join(self.aliased)} from the other terms; "
                "what they cannot separate was left out."
            )
        if len(self) + self.earlier == self.parameters:
            sentences.append("No run is left over to estimate the noise or to check the model.")
        return sentences

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON has them, with `runs` as a list of rows."""
        rows = zip(*self.columns.values(), strict=True)
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "columns"}
        return {"runs": [dict(zip(self.columns, row, strict=True)) for row in rows], **fields}

    def __repr__(self) -> str:
        return "\n".join([*self.sentences, "", self.table.to_string(index=False, max_rows=ROWS_SHOWN)])

    def _repr_html_(self) -> str:
        words = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in self.sentences)
        return words + self.table.to_html(index=False, max_rows=ROWS_SHOWN)
