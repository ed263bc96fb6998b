"""Limits on outcomes, such as `impurity <= 2` or `latency <= 1.05 * control`. Nothing is run."""

import ast
import re
from typing import NamedTuple

from fewtrials.errors import InputError

CONTROL = "control"
_COMPARISON = re.compile(r"(<=|>=|=<|=>|≤|≥|<|>)(?=(?:[^`]*`[^`]*`)*[^`]*$)")
_AND = re.compile(r"\s(?:and|AND|&&?)\s(?=(?:[^`]*`[^`]*`)*[^`]*$)")
MAX_LENGTH = 1_000


class Limit(NamedTuple):
    """side x (the outcome's true mean - constant - scale x the control's) >= 0."""

    outcome: str
    side: int
    constant: float
    scale: float = 0.0

    def signed(self, sign: int) -> "Limit":
        """The same limit, on the outcome times this sign."""
        return self._replace(side=sign * self.side, constant=sign * self.constant)

    def __str__(self) -> str:
        bound = f"{self.constant:.10g}"
        if self.scale:
            bound = CONTROL if self.scale == 1 else f"{self.scale:.10g} * {CONTROL}"
            if self.constant:
                bound += f" {'+-'[self.constant < 0]} {abs(self.constant):.10g}"
        return f"{self.outcome} {'>=' if self.side > 0 else '<='} {bound}"


def parse_limits(text: str) -> list[Limit]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"A requirement has {len(text):,} characters, past the limit of {MAX_LENGTH:,}.")
    limits = []
    for clause in _AND.split(text):
        parts = [part.strip() for part in _COMPARISON.split(clause)]
        if len(parts) == 1:
            raise _unreadable(text)
        for left, comparison, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            side, bounds = 1 if {*comparison} & {*">≥"} else -1, (_bound(left), _bound(right))
            name, bound = (left, bounds[1]) if bounds[0] is None else (right, bounds[0])
            if bound is None or None not in bounds or not _is_name(name):
                raise _unreadable(text)
            limits.append(Limit(name.strip("`"), side if bounds[0] is None else -side, *bound))
    return limits


def _is_name(text: str) -> bool:
    """A sum of outcomes, or a choice between limits, would otherwise pass for one outcome's name."""
    return bool(
        re.fullmatch(r"`[^`]+`", text) or (text and not re.search(r"\s[-+*/]\s|\s(or|OR)\s|[=|`]", text))
    )


def _unreadable(text: str) -> InputError:
    return InputError(
        f"Cannot read the requirement {text!r}. Compare one outcome with a plain number or with the control, "
        "as in 'impurity <= 2', '110 <= viscosity <= 130' or 'latency <= 1.05 * control'."
    )


def _bound(text: str) -> tuple[float, float] | None:
    """The constant and the control's multiple, if the text is no more than their sum."""
    try:
        constant, scale = _affine(ast.parse(text.replace("#", "?"), mode="eval").body)
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        return None
    return (constant, scale) if abs(constant) + abs(scale) < 1e100 else None


def _affine(node: ast.expr) -> tuple[float, float]:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number), 0.0
        case ast.Name(id=name) if name.casefold() == CONTROL:
            return 0.0, 1.0
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _affine(
                ast.BinOp(ast.Constant(0), ast.Sub() if type(sign) is ast.USub else ast.Add(), operand)
            )
        case ast.BinOp(left=left, op=operator, right=right):
            (a, b), (c, d) = _affine(left), _affine(right)
            match operator:
                case ast.Add():
                    return a + c, b + d
                case ast.Sub():
                    return a - c, b - d
                case ast.Mult() if not b * d:
                    return a * c, a * d + b * c
                case ast.Div() if not d:
                    return a / c, b / c
    raise ValueError(node)
