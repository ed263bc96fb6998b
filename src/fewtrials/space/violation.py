"""How far points are from being allowed, which leads a search to a region too thin to hit by chance."""

import ast
from typing import TYPE_CHECKING

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.errors import InputError
from fewtrials.space.expressions import Evaluator, parse_condition

if TYPE_CHECKING:
    from fewtrials.space.space import Space


def violation(space: "Space", points: Floats) -> Floats:
    """0 exactly where a point is allowed."""
    lows, highs = space.ends
    total = np.abs(points - points.clip(lows, highs)).sum(axis=1)
    factors, columns = space.for_conditions(points)
    for text in space.forbid:
        source, node = parse_condition(text, tuple(factor.name for factor in factors))
        total += _distance(Evaluator(factors, columns, source), node, to=False)
    return np.where(space.allows(points), 0.0, 1 + total)


def _distance(evaluator: Evaluator, node: ast.expr, *, to: bool) -> Floats:
    """How far the numbers in a condition must move for it to be `to`."""
    match node:
        case ast.UnaryOp(op=ast.Not()):
            return _distance(evaluator, node.operand, to=not to)
        case ast.BoolOp():
            parts = np.array([_distance(evaluator, part, to=to) for part in node.values])
            return np.asarray(parts.sum(axis=0) if isinstance(node.op, ast.And) == to else parts.min(axis=0))
        case ast.Compare(ops=[_, _, *_]):
            sides = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
            pairs: list[ast.expr] = [ast.Compare(left, [sign], [right]) for left, sign, right in sides]
            return _distance(evaluator, ast.BoolOp(ast.And(), pairs), to=to)
    wrong = np.ones(len(evaluator.points))
    try:
        wrong = 1.0 * (evaluator.column(node, condition=True) != to)
        if isinstance(node, ast.Compare):
            wrong *= np.abs(evaluator.column(node.left) - evaluator.column(node.comparators[0]))
    except InputError:  # labels have no distance, and a guarded part may be undefined
        pass
    return wrong
