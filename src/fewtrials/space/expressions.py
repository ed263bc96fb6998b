"""Arithmetic and conditions on the candidates' factors. The syntax tree is walked; no text is ever run."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.space.factor import Factor, describe
from fewtrials.space.syntax import Source, nearest

# Numbers that agree to this share of their size are equal, so that 0.1 + 0.2 > 0.3 is false.
ROUNDING = 1e-14


def _difference(left: Floats, right: Floats) -> Floats:
    gap = left - right
    return np.where((left == right) | (np.abs(gap) < ROUNDING * np.abs(left)), 0.0, gap)


def _quotient(left: Floats, right: Floats) -> Floats:
    """As in decimals, where 0.3 // 0.1 is 3."""
    whole = np.rint(left / right)
    return np.asarray(whole - (_difference(left / right, whole) < 0))


FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sin": np.sin,
    "cos": np.cos,
    "min": np.minimum,
    "max": np.maximum,
}
_ARITHMETIC: dict[type[ast.operator], Callable[[Floats, Floats], Floats]] = {
    ast.Add: lambda left, right: _difference(left, -right),
    ast.Sub: _difference,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: _quotient,
    ast.Mod: lambda left, right: _difference(left, right * _quotient(left, right)),
    ast.Pow: np.power,
}
_ORDERINGS: dict[type[ast.cmpop], np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


@dataclass(frozen=True)
class _Categories:
    factor: Factor
    codes: Ints


@dataclass(frozen=True)
class _Truth:
    """1, 0, or NaN where undefined, which lets `x > 0 and log(x) < 1` be false at x = -1."""

    values: Floats

    def __invert__(self) -> "_Truth":
        return _Truth(1 - self.values)

    def __and__(self, other: "_Truth") -> "_Truth":
        return _Truth(np.where((self.values == 0) | (other.values == 0), 0.0, self.values * other.values))

    def __or__(self, other: "_Truth") -> "_Truth":
        return ~(~self & ~other)


_Value: TypeAlias = Floats | _Categories | _Truth | str


def forbidden(factors: Sequence[Factor], points: Floats, forbid: str | Iterable[str] | None) -> Mask:
    """The points for which any of the conditions holds."""
    ruled_out = np.zeros(len(points), dtype=bool)
    for text in as_conditions(forbid):
        source, node = parse_condition(text, tuple(factor.name for factor in factors))
        ruled_out |= Evaluator(factors, points, source).column(node, condition=True) == 1
    return ruled_out


@lru_cache(maxsize=256)  # a search asks thousands of times
def parse_condition(text: str, names: tuple[str, ...]) -> tuple[Source, ast.expr]:
    source = Source(text, names, "condition")
    return source, source.parse(source.masked)


def factors_in(source: Source, node: ast.expr) -> list[int]:
    names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return [position for name, position in source.factors.items() if name in names]


def as_conditions(forbid: Any) -> list[str]:
    if forbid is None:
        return []
    texts = list(forbid) if np.iterable(forbid) and not isinstance(forbid, str) else [forbid]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(
            f"forbid must be text such as 'temp + time > 250', or a list of such; not {forbid!r}."
        )
    return texts


@dataclass(frozen=True)
class Evaluator:
    factors: Sequence[Factor]
    points: Floats
    source: Source

    def column(self, node: ast.expr, *, condition: bool = False) -> Floats:
        """A finite number for each point."""
        try:
            with np.errstate(all="ignore"):
                values = self._truth(node).values if condition else self._number(node)
        except (RecursionError, OverflowError):
            raise self.source.refuse("a number or the nesting is too large; write it more simply.") from None
        values = np.broadcast_to(values, len(self.points))
        if not np.isfinite(values).all():
            where = describe(self.factors, self.points[np.isfinite(values).argmin()])
            raise self._refuse(node, f"is undefined at {where}; change it, or those levels.")
        return values

    def _value(self, node: ast.expr) -> _Value:
        match node:
            case ast.Constant(value=bool() | int() | float() as number):
                return np.array(float(number))
            case ast.Name(id=name):
                return self._named(name)
            case ast.UnaryOp(op=ast.Not()):
                return ~self._truth(node.operand)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                return self._number(node.operand) * (-1 if isinstance(node.op, ast.USub) else 1)
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                return _ARITHMETIC[type(node.op)](self._number(node.left), self._number(node.right))
            case ast.BoolOp():
                join = _Truth.__and__ if isinstance(node.op, ast.And) else _Truth.__or__
                return reduce(join, map(self._truth, node.values))
            case ast.Compare():
                lefts = [node.left, *node.comparators]
                return reduce(_Truth.__and__, map(self._compare, lefts, node.ops, node.comparators))
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in FUNCTIONS:
                return self._call(FUNCTIONS[name], node)
        raise self._refuse(
            node,
            "is not allowed; use factors, numbers, quoted levels, arithmetic, comparisons, and, or, not, in, "
            f"and the functions {', '.join(FUNCTIONS)}.",
        )

    def _named(self, name: str) -> _Value:
        if name in self.source.labels:
            return self.source.labels[name]
        if name not in self.source.factors:
            raise self.source.unknown(name)
        position = self.source.factors[name]
        factor, column = self.factors[position], self.points[:, position]
        return factor.numbers(column) if factor.numeric else _Categories(factor, column.astype(np.int64))

    def _number(self, node: ast.expr) -> Floats:
        match value := self._value(node):
            case _Truth():
                return value.values
            case _Categories() if _is_switch(value.factor):
                return np.array(value.factor.levels, np.float64)[value.codes]
            case str():
                raise self._refuse(node, "is in quotes, where a number is needed.")
            case _Categories():
                raise self._refuse(node, "is not numeric; compare labels with ==, != or in.")
        return value

    def _truth(self, node: ast.expr) -> _Truth:
        match value := self._value(node):
            case _Truth():
                return value
            case _Categories() if _is_switch(value.factor):
                return _Truth(np.array(value.factor.levels, np.float64)[value.codes])
        raise self._refuse(node, "is not true or false; compare it with something, as in temp > 100.")

    def _call(self, function: np.ufunc, node: ast.Call) -> Floats:
        arguments = [self._number(argument) for argument in node.args]
        if function.nin == 1 == len(arguments):
            return np.asarray(function(arguments[0]))
        if function.nin == 2 <= len(arguments):
            return reduce(function, arguments)
        raise self._refuse(node, f"needs {'one value' if function.nin == 1 else 'two or more values'}.")

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> _Truth:
        if type(operator) in _ORDERINGS:
            return self._order(left, _ORDERINGS[type(operator)], right)
        listed = isinstance(operator, ast.In | ast.NotIn)
        options = right.elts if listed and isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
        equal = reduce(_Truth.__or__, (self._equal(left, option) for option in options), _Truth(np.zeros(())))
        return ~equal if isinstance(operator, ast.NotEq | ast.NotIn | ast.IsNot) else equal

    def _order(self, left: ast.expr, ordering: np.ufunc, right: ast.expr) -> _Truth:
        gap = _difference(self._compared(left, right), self._compared(right, left))
        return _Truth(np.where(np.isnan(gap), np.nan, ordering(gap, 0)))

    def _compared(self, node: ast.expr, other: ast.expr) -> Floats:
        """Beside a plain number a level is as it is printed, so that a third is 0.3333 as well as 1/3."""
        numbers = self._number(node)
        plain = isinstance(other.operand if isinstance(other, ast.UnaryOp) else other, ast.Constant)
        if plain and isinstance(node, ast.Name) and self.factors[self.source.factors[node.id]].unrounded:
            return self.points[:, self.source.factors[node.id]]
        return numbers

    def _equal(self, left: ast.expr, right: ast.expr) -> _Truth:
        match self._value(left), self._value(right):
            case _Categories() as first, _Categories() as second:
                places = {level: code for code, level in enumerate(second.factor.levels)}
                translated = np.array([places.get(level, -1) for level in first.factor.levels])
                return _Truth(1.0 * (translated[first.codes] == second.codes))
            case (_Categories() as column, level) | (level, _Categories() as column) if (
                isinstance(level, str | np.ndarray | np.floating) and np.ndim(level) == 0
            ):
                return _Truth(1.0 * (column.codes == self._code(column.factor, level)))
        return self._order(left, np.equal, right)

    def _code(self, factor: Factor, wanted: Any) -> int:
        text = wanted if isinstance(wanted, str) else f"{wanted:g}"
        for code, level in enumerate(factor.levels):
            if str(level) == text or (not isinstance(level, str) and level == wanted):
                return code
        hint = nearest(text, map(str, factor.levels))
        raise self.source.refuse(f"{text!r} is not a level of {factor.name!r}; {hint}.")

    def _refuse(self, node: ast.expr, problem: str) -> InputError:
        return self.source.refuse(f"{self.source.show(node)} {problem}")


def _is_switch(factor: Factor) -> bool:
    return all(isinstance(level, bool) for level in factor.levels)
