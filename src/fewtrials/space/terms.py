"""A linear model's row for each point, from its name or its formula."""

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from fewtrials.arrays import Floats
from fewtrials.errors import InputError
from fewtrials.space.coding import BLOCK_ROWS, Coding, Expansion, Product, require_size
from fewtrials.space.factor import Factor, Level
from fewtrials.space.formulas import Term, Variable, factor_variable, parse_formula
from fewtrials.space.mixture import Mixture
from fewtrials.space.points import PointIndex
from fewtrials.space.syntax import Source, nearest
from fewtrials.threads import one_blas_thread

NAMED_MODELS = ("main", "interactions", "quadratic", "independent")
# A column with less than this share of its length outside the earlier columns repeats them.
REDUNDANT = 1e-10

_INTERCEPT = Term("1", ())
_OUTCOME = re.compile(r"""^\s*(`[^`]*`\s*|[^~`'"]*)~\s*""")  # a formula's left side


@dataclass(frozen=True, eq=False)
class Terms:
    """A model as it was set up on some points. It has no products if each point has a mean of its own."""

    matrix: Floats  # their rows, of full column rank
    coding: Coding
    products: dict[Product, Term]  # the groups of columns, each with the term that brought it in
    reduction: Floats | None = None  # from the products' columns to the independent ones, where they differ
    aliased: tuple[str, ...] = ()  # terms that these rows cannot wholly tell from the terms before them
    padded: bool = False  # a constant follows the products
    widths: tuple[int, ...] = ()  # each product's independent columns

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self.coding, self.products)

    def rows(self, points: Floats) -> Floats:
        """For any points. A row is NaN where the model has no parameter for one of its levels."""
        if not self.products:
            places = PointIndex(self.coding.reference).find(points)
            return np.where(places[:, None] < 0, np.nan, self.matrix[places])
        rows = self.expansion.rows(points)
        rows = np.column_stack([rows, np.ones(len(rows))]) if self.padded else rows
        return rows if self.reduction is None else rows @ self.reduction


@one_blas_thread
def model_terms(
    factors: Sequence[Factor],
    points: Floats,
    model: str,
    *,
    constant: bool = False,
    ranged: int | None = None,
    mixture: Mixture | None = None,
    crossed: bool = False,
) -> Terms:
    """From distinct points, of which the first `ranged` set what -1 and 1 stand for.

    `constant` adds one to a formula that lacks it. `crossed` says that the points are a sample of every
    combination of the levels.
    """
    source = model_source([factor.name for factor in factors], model)
    coding = Coding(factors, source, points, ranged or len(points), mixture)
    if model == "independent":
        require_size(len(points), len(points))
        return Terms(np.eye(len(points)), coding, {})
    named = model in NAMED_MODELS
    terms, owners = model_products(coding, model)
    matrix = coding.matrix(owners, points)
    widths = [coding.width(product) for product in owners]
    every = (factor_variable(factors, position) for position in range(len(factors)))
    if named and (crossed or len(points) == math.prod(len(coding.levels(variable)) for variable in every)):
        return Terms(matrix, coding, owners, widths=tuple(widths))  # a full grid aliases nothing

    if padded := constant and () not in owners:
        matrix = np.column_stack([matrix, np.ones(len(points))])
    reduction, kept = independent_columns(matrix, [*widths, 1] if padded else widths)
    kept = kept[: len(owners)]
    useful = {term for term, count in zip(owners.values(), kept, strict=True) if count}
    if not named and (redundant := [term.label for term in terms if term not in useful]):
        raise source.refuse(
            f"the term {redundant[0]} is redundant: on these candidates it adds nothing to the earlier ones. "
            "Remove it, or give more levels."
        )
    aliased = (
        owners[p].label for p, count in zip(owners, kept, strict=True) if p and count < coding.width(p)
    )
    matrix = matrix if reduction is None else matrix @ reduction
    return Terms(matrix, coding, owners, reduction, tuple(dict.fromkeys(aliased)), padded, tuple(kept))


def model_products(coding: Coding, model: str) -> tuple[list[Term], dict[Product, Term]]:
    """A model's terms, and its groups of columns, each with the term that brought it in."""
    named = model in NAMED_MODELS
    terms, intercept = (
        (_named_terms(coding, model), True) if named else parse_formula(coding.factors, coding.source)
    )
    owners: dict[Product, Term] = {(): _INTERCEPT} if intercept else {}
    for term in terms:
        for product in _with_margins(coding, term):
            owners.setdefault(product, term)
    if shares := coding.shares:
        # The shares add up to 1, so they stand in for the intercept, and their products with z for z.
        owners = {
            p: term for p, term in owners.items() if not all(tuple(sorted((*p, s))) in owners for s in shares)
        }
    if not owners:
        raise coding.source.refuse("no term is left; name at least one factor.")
    return terms, owners


def product_name(coding: Coding, product: Product, levels: Mapping[Variable, Level] | None = None) -> str:
    """Such as x1:x2, x1^2 or x1:ligand[XPhos], with the factors in their own order."""
    names = []
    for variable in sorted(set(product), key=lambda variable: (coding.positions(variable), variable)):
        level = f"[{levels[variable]}]" if levels and variable in levels else ""
        power = f"^{product.count(variable)}" if product.count(variable) > 1 else ""
        names.append(variable_name(variable) + level + power)
    return ":".join(names) or "intercept"


def variable_name(variable: Variable) -> str:
    return variable.label[1:-1] if isinstance(variable.node, ast.Call) else variable.label


def model_source(names: list[str], model: object) -> Source:
    rule = f"model must be {', '.join(NAMED_MODELS)} or a formula such as 'a + b + a:b'; not {model!r}"
    if not isinstance(model, str) or not model.strip():
        raise InputError(f"{rule}.")
    if model.isidentifier() and model not in (known := [*NAMED_MODELS, *names]):
        raise InputError(f"{rule}: {nearest(model, known)}.")
    return Source(_OUTCOME.sub("", model), names, "formula")


def left_side(model: str) -> str:
    found = _OUTCOME.match(model)
    return found[1].strip().strip("`") if found else ""


def _named_terms(coding: Coding, model: str) -> list[Term]:
    """A factor with one level carries no term, and one with two carries no square.

    A mixture gets Scheffé's terms: no squares, and its products with other factors in place of their own.
    """
    every = (_named_variable(coding.factors, position) for position in range(len(coding.factors)))
    variables, shares = [variable for variable in every if len(coding.levels(variable)) > 1], coding.shares
    terms = [Term(variable_name(v), (v,)) for v in (shares if shares and model != "main" else variables)]
    if model != "main":
        require_size(len(coding.reference), math.comb(len(variables), 2))
        pairs = combinations(variables, 2)
        terms += [Term(f"{variable_name(a)}:{variable_name(b)}", tuple(sorted((a, b)))) for a, b in pairs]
    if model == "quadratic":
        curved = (v for v in variables if not v.categorical and _levels(coding, v) > 2 and v not in shares)
        terms += [Term(f"{variable_name(variable)}^2", (variable, variable)) for variable in curved]
    return terms


def _levels(coding: Coding, variable: Variable) -> int:
    """A range has its square even where the points have only its ends, so that it is named as aliased."""
    factor = coding.factors[coding.positions(variable)[0]]
    return len(factor.levels if factor.range else coding.levels(variable))


def _named_variable(factors: Sequence[Factor], position: int) -> Variable:
    if (given := factors[position].range) is None or not given.log:
        return factor_variable(factors, position)
    node = ast.Call(ast.Name("log"), [ast.Name(f"_factor{position}_")], [])
    return Variable(f"(log({factors[position].name}))", False, position, node)


def _with_margins(coding: Coding, term: Term) -> Iterator[Product]:
    """A term has a parameter for each cell of its categories: their contrasts, and those of every subset."""
    numbers = [variable for variable in term.variables if not variable.categorical]
    categories = sorted({v for v in term.variables if v.categorical and len(coding.levels(v)) > 1})
    require_size(len(coding.reference), math.prod(len(coding.levels(variable)) for variable in categories))
    for size in range(len(categories) + 1):
        for subset in combinations(categories, size):
            yield tuple(sorted([*numbers, *subset]))


def independent_columns(matrix: Floats, widths: list[int]) -> tuple[Floats | None, list[int]]:
    """A map to what each group of columns adds to those before it, if any adds less, and each one's width.

    A group that adds only part of itself is rotated onto that part, whatever the order of its levels.
    """
    triangle = np.zeros((0, matrix.shape[1]))
    step = max(BLOCK_ROWS, 4 * matrix.shape[1])
    for start in range(0, len(matrix), step):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, matrix[start : start + step]]), mode="r"))
    lengths = np.linalg.norm(triangle, axis=0)
    if len(triangle) == len(lengths) and (np.abs(np.diag(triangle)) > REDUNDANT * lengths).all():
        return None, widths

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
        parts.append(np.eye(width) if count == width else rotation[:count].T)
    return block_diag(*parts), [part.shape[1] for part in parts]
