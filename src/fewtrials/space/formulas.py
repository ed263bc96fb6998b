"""R-style formulas, read into terms."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TypeAlias

from fewtrials.space.factor import Factor
from fewtrials.space.syntax import Source

# The solvers' time grows as the cube of the number of parameters.
MAX_PARAMETERS = 5_000
# Higher powers cannot be told apart in double precision.
MAX_DEGREE = 30
# Products of two terms, repeats included, that one formula may take to multiply out: under a second's work.
MAX_PRODUCTS = 500_000


@dataclass(frozen=True, order=True)
class Variable:
    """A factor, by its position, or a number computed from the factors."""

    label: str
    categorical: bool
    position: int | None = field(default=None, compare=False)
    node: ast.expr | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Term:
    label: str
    variables: tuple[Variable, ...]  # multiplied together; sorted, with a square listed twice


# While parsing, a term is a set of atoms, since a:a is a. Dicts serve as sets that keep their order.
_Terms: TypeAlias = dict[frozenset[Term], None]
_ONE: frozenset[Term] = frozenset()
_ZERO = frozenset([Term("0", ())])


def factor_variable(factors: Sequence[Factor], position: int) -> Variable:
    factor = factors[position]
    return Variable(factor.name, not factor.numeric, position)


def parse_formula(factors: Sequence[Factor], source: Source) -> tuple[list[Term], bool]:
    """The terms, simplest first, and whether there is an intercept."""
    parser = _Parser(factors, source)
    try:
        terms = parser.sum({_ONE: None})
    except RecursionError:
        raise source.unreadable() from None
    if parser.tokens:
        raise source.unreadable()
    products = [
        Term(
            ":".join(sorted(atom.label for atom in atoms)),
            tuple(sorted(variable for atom in atoms for variable in atom.variables)),
        )
        for atoms in terms
        if atoms != _ONE
    ]
    return sorted(products, key=lambda term: len(term.variables)), _ONE in terms


class _Parser:
    """Recursive descent. From loosest to tightest: + and -, * and /, :, ^."""

    def __init__(self, factors: Sequence[Factor], source: Source) -> None:
        self.factors, self.source = factors, source
        self.tokens = list(re.finditer(r"\*\*|[\w.]+|\S", source.masked))[::-1]
        self._work = 0

    def sum(self, terms: _Terms) -> _Terms:
        sign = self._accept("+", "-") or "+"
        while sign:
            for atoms in self._crossing():
                adding = (sign == "+") != (atoms == _ZERO)
                term = _ONE if atoms == _ZERO else atoms
                if adding:
                    terms[term] = None
                else:
                    terms.pop(term, None)
            sign = self._accept("+", "-")
        return terms

    def _crossing(self) -> _Terms:
        left = self._interaction()
        while operator := self._accept("*", "/"):
            right = self._interaction()
            if operator == "*":
                left = left | right | self._multiply(left, right)
            else:
                left = left | self._multiply({_ONE.union(*left): None}, right)
        return left

    def _interaction(self) -> _Terms:
        left = self._power()
        while self._accept(":"):
            left = self._multiply(left, self._power())
        return left

    def _power(self) -> _Terms:
        base = terms = self._operand()
        if not self._accept("^", "**"):
            return base
        degree = self._degree(self.source.parse(self._take()))
        if len(base) == 1:
            # R reads x^2 as x, which is never what was meant.
            return {frozenset(self._raised(atom, degree) for atom in atoms): None for atoms in base}
        for _ in range(degree - 1):
            terms = terms | self._multiply(terms, base)
        return terms

    def _operand(self) -> _Terms:
        token = self._take()
        if token == "(":
            terms = self.sum({})
            if not self._accept(")"):
                raise self.source.unreadable()
            return terms
        if token in ("0", "1"):
            return {_ONE if token == "1" else _ZERO: None}
        if token == ".":
            atoms = [self._atom(ast.Name(identifier)) for identifier in self.source.factors]
        elif token == "{":
            atoms = self._atoms(self.source.parse(f"I({self._until('{', '}')})"))
        elif self._accept("("):
            atoms = self._atoms(self.source.parse(f"{token}({self._until('(', ')')})"))
        else:
            atoms = self._atoms(self.source.parse(token))
        return {frozenset([atom]): None for atom in atoms}

    def _atoms(self, node: ast.expr) -> list[Term]:
        label = self.source.show(node)
        match node:
            case ast.Call(func=ast.Name(id="C" | "factor"), args=[ast.Name() as name], keywords=[]):
                (variable,) = self._variables(name)
                if not variable.categorical:
                    variable = Variable(label, True, variable.position)
                return [Term(label, (variable,))]
            case ast.Call(func=ast.Name(id="poly"), args=[base, degree], keywords=[]):
                match degree:
                    case ast.Compare(left=ast.Name(id="degree"), ops=[ast.Eq()], comparators=[named]):
                        degree = named  # degree=2, whose = was read as ==
                atom = Term(self.source.show(base), self._variables(base, numeric=True))
                return [self._raised(atom, power + 1) for power in range(self._degree(degree))]
            case ast.Call(func=ast.Name(id="I"), args=[inner], keywords=[]):
                return [Term(label, self._variables(inner, numeric=True))]
        return [self._atom(node)]

    def _atom(self, node: ast.expr) -> Term:
        return Term(self.source.show(node), self._variables(node))

    def _variables(self, node: ast.expr, *, numeric: bool = False) -> tuple[Variable, ...]:
        """Products and whole powers are taken apart, so that their factors can be put in coded units."""
        match node:
            case ast.Name(id=name) if name in self.source.factors:
                variable = factor_variable(self.factors, self.source.factors[name])
                if not (numeric and variable.categorical):
                    return (variable,)
            case ast.Name(id=name) if name not in self.source.labels:
                raise self.source.unknown(name)
            case ast.BinOp(op=ast.Mult()) if not any(
                isinstance(x, ast.Constant) for x in (node.left, node.right)
            ):
                left, right = (self._variables(side, numeric=True) for side in (node.left, node.right))
                return self._bounded(left + right)
            case ast.BinOp(left=ast.Name(), op=ast.Pow(), right=ast.Constant(value=int(degree))) if degree:
                return self._variables(node.left, numeric=True) * self._degree(node.right)
        return (Variable(f"({self.source.show(node)})", False, node=node),)

    def _degree(self, node: ast.expr) -> int:
        if isinstance(node, ast.Constant) and isinstance(node.value, int) and 1 <= node.value <= MAX_DEGREE:
            return node.value
        raise self.source.refuse(
            f"the power {self.source.show(node)} must be a whole number from 1 to {MAX_DEGREE}."
        )

    def _raised(self, atom: Term, degree: int) -> Term:
        if degree == 1 or any(variable.categorical for variable in atom.variables):
            return atom
        return Term(f"{atom.label}^{degree}", self._bounded(atom.variables * degree))

    def _bounded(self, variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        if len(variables) > MAX_DEGREE:
            raise self.source.refuse(f"a term's degree passes the limit of {MAX_DEGREE}; use lower powers.")
        return variables

    def _multiply(self, left: _Terms, right: _Terms) -> _Terms:
        self._work += len(left) * len(right)
        if self._work <= MAX_PRODUCTS:
            terms: _Terms = dict.fromkeys(first | second for first, second in product(left, right))
            if len(terms) <= MAX_PARAMETERS:
                return terms
        raise self.source.refuse(
            f"it multiplies out past the limit of {MAX_PARAMETERS:,} terms; use a smaller model."
        )

    def _accept(self, *options: str) -> str:
        return self._take() if self.tokens and self.tokens[-1][0] in options else ""

    def _take(self) -> str:
        if not self.tokens:
            raise self.source.unreadable()
        return self.tokens.pop()[0]

    def _until(self, opening: str, closing: str) -> str:
        """The text, as it was written, up to the bracket that closes the one just taken."""
        ahead, depth = self.tokens[::-1], 1
        for token in ahead:
            self.tokens.pop()
            depth += (token[0] == opening) - (token[0] == closing)
            if not depth:
                return self.source.masked[ahead[0].start() : token.start()]
        raise self.source.unreadable()
