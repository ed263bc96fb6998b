"""Models, terms and p-values as a design's and a fit's sentences write them."""

import math
from collections.abc import Mapping, Sequence

from fewtrials.report.phrases import listed
from fewtrials.space.space import Space
from fewtrials.space.terms import NAMED_MODELS


def model_name(model: str, space: Space) -> str:
    if model not in NAMED_MODELS:
        return f"the model {model}"
    return f"the {model} {'model' if space.mixture is None else 'mixture model'}"


def alias_sentence(aliases: Mapping[str, Sequence[str]]) -> str:
    def hidden(name: str, others: Sequence[str]) -> str:
        others = ["the intercept" if other == "intercept" else other for other in others]
        return (
            f"{name} (aliased with {listed(others) if len(others) <= 3 else 'several terms'})"
            if others
            else name
        )

    return f"These runs cannot estimate {listed([hidden(*item) for item in aliases.items()])}."


def p_value(p: float) -> str:
    return "-" if math.isnan(p) else "<0.0001" if p < 0.0001 else f"{p:.2g}" if p < 0.01 else f"{p:.3f}"


def p_equals(p: float) -> str:
    return "< 0.0001" if p < 0.0001 else f"= {p_value(p)}"


def never_varies(names: Sequence[str]) -> str:
    return f"{listed(names)} never {'varies' if len(names) == 1 else 'vary'}"


def figure(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return "-"
    return f"{value:z.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:z.{digits}g}"


def aligned(table: Mapping[str, Sequence[str]]) -> list[str]:
    """Lines of text, with names to the left and figures to the right."""
    columns = [[name, *cells] for name, cells in table.items()]
    widths = [max(map(len, column)) for column in columns]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in zip(*columns, strict=True)
    ]
