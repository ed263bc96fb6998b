"""A model's row for each candidate, from its name or its formula."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.errors import InputError
from fewtrials.study.factors.coding import BLOCK_ROWS, Coding, Product, require_size
from fewtrials.study.factors.expressions import Evaluator
from fewtrials.study.factors.formulas import Term, factor_variable, parse_formula
from fewtrials.study.factors.space import Space
from fewtrials.study.factors.syntax import Source, nearest
from fewtrials.threads import one_blas_thread

NAMED_MODELS = ("main", "interactions", "quadratic", "independent")
# A column with less than this share of its length outside the earlier columns repeats them.
REDUNDANT = 1e-10

_INTERCEPT = Term("1", ())
_OUTCOME = re.compile(r"""^\s*(`[^`]*`\s*|[^~`'"]*)~\s*""")  # a formula's left side, which is ignored


@dataclass(frozen=True)
class Model:
    matrix: Floats  # a row a candidate, of full column rank
    aliased: tuple[str, ...] = ()  # terms that these rows cannot wholly tell from the terms before them


def model_matrix(space: Space, model: str) -> Floats:
    """Columns of full rank that span the model and the constant."""
    return build_model(space, model, constant=True).matrix


@one_blas_thread
def build_model(space: Space, model: str, *, constant: bool = False, ranged: int | None = None) -> Model:
    """`constant` adds one to a formula that lacks it. The first `ranged` rows set what -1 and 1 stand for."""
    source = _source(space, model)
    if model == "independent":
        require_size(len(space), len(space))
        return Model(np.eye(len(space)))
    coding = Coding(space, Evaluator(space, source), ranged or len(space))
    named = model in NAMED_MODELS
    terms, intercept = (_named_terms(coding, model), True) if named else parse_formula(space, source)
    owners: dict[Product, Term] = {(): _INTERCEPT} if intercept else {}
    for term in terms:
        for product in _with_margins(coding, term):
            owners.setdefault(product, term)
    if not owners:
        raise source.refuse("no term is left; name at least one factor.")

    matrix = coding.matrix(owners)
    if named and len(space) == math.prod(len(factor.levels) for factor in space.factors):
        return Model(matrix)  # a full grid aliases nothing
    if constant and () not in owners:
        matrix, owners[()] = np.column_stack([matrix, np.ones(len(space))]), _INTERCEPT
    matrix, kept = _independent_columns(matrix, [coding.width(product) for product in owners])

    useful = {term for term, count in zip(owners.values(), kept, strict=True) if count}
    if not named and (redundant := [term.label for term in terms if term not in useful]):
        raise source.refuse(
            f"the term {redundant[0]} is redundant: on these candidates it adds nothing to the earlier ones. "
            "Remove it, or give more levels."
        )
    aliased = (
        owners[p].label for p, count in zip(owners, kept, strict=True) if p and count < coding.width(p)
    )
    return Model(matrix, tuple(dict.fromkeys(aliased)))


def _source(space: Space, model: object) -> Source:
    rule = f"model must be {', '.join(NAMED_MODELS)} or a formula such as 'a + b + a:b'; not {model!r}"
    if not isinstance(model, str) or not model.strip():
        raise InputError(f"{rule}.")
    if model.isidentifier() and model not in (known := [*NAMED_MODELS, *space.names]):
        raise InputError(f"{rule}: {nearest(model, known)}.")
    return Source(_OUTCOME.sub("", model), space.names, "formula")


def _named_terms(coding: Coding, model: str) -> list[Term]:
    """A factor with one level carries no term, and one with two carries no square."""
    every = (factor_variable(coding.space, position) for position in range(len(coding.space.factors)))
    variables = [variable for variable in every if len(coding.levels(variable)) > 1]
    terms = [Term(variable.label, (variable,)) for variable in variables]
    if model != "main":
        require_size(len(coding.space), math.comb(len(variables), 2))
        terms += [Term(f"{a.label}:{b.label}", tuple(sorted((a, b)))) for a, b in combinations(variables, 2)]
    if model == "quadratic":
        curved = (v for v in variables if not v.categorical and len(coding.levels(v)) > 2)
        terms += [Term(f"{variable.label}^2", (variable, variable)) for variable in curved]
    return terms


def _with_margins(coding: Coding, term: Term) -> Iterator[Product]:
    """A term has a parameter for each cell of its categories: their contrasts, and those of every subset."""
    numbers = [variable for variable in term.variables if not variable.categorical]
    categories = sorted({v for v in term.variables if v.categorical and len(coding.levels(v)) > 1})
    require_size(len(coding.space), math.prod(len(coding.levels(variable)) for variable in categories))
    for size in range(len(categories) + 1):
        for subset in combinations(categories, size):
            yield tuple(sorted([*numbers, *subset]))


def _independent_columns(matrix: Floats, widths: list[int]) -> tuple[Floats, list[int]]:
    """What each group of columns adds to the groups before it, and how many columns that is.

    A group that adds only part of itself is rotated onto that part, whatever the order of its levels.
    """
    triangle = np.zeros((0, matrix.shape[1]))
    step = max(BLOCK_ROWS, 4 * matrix.shape[1])
    for start in range(0, len(matrix), step):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, matrix[start : start + step]]), mode="r"))
    lengths = np.linalg.norm(triangle, axis=0)
    if len(triangle) == len(lengths) and (np.abs(np.diag(triangle)) > REDUNDANT * lengths).all():
        return matrix, widths

    basis, rank = np.zeros((len(triangle), len(triangle))), 0
    parts = []
    for end, width in zip(np.cumsum(widths), widths, strict=True):
        group = slice(end - width, end)
        residual = triangle[:, group]
        for _ in range(2):  # the second projection removes the first one's rounding
            residual = residual - basis[:rank].T @ (basis[:rank] @ residual)
        directions, strengths, rotation = np.linalg.svd(residual, full_matrices=False)
        count = int((strengths > REDUNDANT * lengths[group].max()).sum())
        basis[rank : rank + count] = directions[:, :count].T
        rank += count
        parts.append(matrix[:, group] if count == width else matrix[:, group] @ rotation[:count].T)
    return np.hstack(parts), [part.shape[1] for part in parts]
