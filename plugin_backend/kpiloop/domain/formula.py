"""Arithmetic over fields, such as `100 * (a + b) / c`. It is parsed into a tree, and never run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

MOST_TOKENS = 400
TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))|(?P<field>\w[\w.]*)"""
    r"""|(?P<quote>["'`])(?P<quoted>.+?)(?P=quote)|(?P<sign>[-+*/()])|(?P<other>\S))"""
)
SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
HELP = 'use fields, numbers, + - * / and brackets, and quote other names, as in 100 * ok / "calls (all)"'


class Operation(NamedTuple):
    sign: str
    left: "Node"
    right: "Node"


Node = Operation | str | float  # text is a field


@dataclass(frozen=True)
class Formula:
    tree: Node

    @staticmethod
    def parse(text: str) -> "Formula":
        """Python's parser sees only signs and placeholders, since a field may be called `in` or `RRC.Att`."""
        leaves: list[Node] = []
        parts = []
        for count, token in enumerate(TOKEN.finditer(text.strip())):
            if count == MOST_TOKENS:
                raise ValueError(f"the formula has over {MOST_TOKENS} names, numbers and signs; shorten it")
            if token["other"]:
                raise ValueError(f"a formula cannot contain {token['other']!r}; {HELP}")
            parts.append(token["sign"] or f"x{len(leaves)}")
            if not token["sign"]:
                leaves.append(
                    float(token["number"]) if token["number"] else token["field"] or token["quoted"]
                )
        try:
            formula = Formula(_tree(ast.parse(" ".join(parts), mode="eval").body, leaves))
        except SyntaxError:
            raise ValueError(f"the formula cannot be read; {HELP}") from None
        if not formula.fields:
            raise ValueError(f"the formula names no field; {HELP}")
        return formula

    @cached_property
    def fields(self) -> tuple[str, ...]:
        found = self._fold(lambda name: [name], lambda _: [], lambda _, left, right: left + right)
        return tuple(dict.fromkeys(found))

    @cached_property
    def divisors(self) -> tuple["Formula", ...]:
        """Those that contain a field."""
        if not isinstance(self.tree, Operation):
            return ()
        left, right = Formula(self.tree.left), Formula(self.tree.right)
        return (*left.divisors, *([right] if self.tree.sign == "/" and right.fields else right.divisors))

    @cached_property
    def is_ratio(self) -> bool:
        """Whether doubling every field leaves the result as it is, as in `100 * (1 - a / b)`."""
        scales = np.array([1e12, 2e12])  # so large that the 1 in `a / (b + 1)` does not matter
        once, twice = self.evaluate(lambda name: scales * math.sqrt(self.fields.index(name) + math.pi))
        return bool(self.divisors) and math.isclose(once, twice, rel_tol=1e-6)

    def evaluate(self, field: Callable[[str], Any]) -> Any:
        """On numbers or arrays. A division by zero is not finite."""
        with np.errstate(all="ignore"):
            return self._fold(field, np.float64, lambda sign, left, right: OPERATIONS[sign](left, right))

    def render(self, field: Callable[[str], str]) -> str:
        """As text for a query, with each field written by `field`."""
        return str(
            self._fold(field, lambda x: np.format_float_positional(x, trim="0"), "({1} {0} {2})".format)
        )

    def _fold(
        self, field: Callable[[str], Any], number: Callable[[float], Any], operation: Callable[..., Any]
    ) -> Any:
        def visit(node: Node) -> Any:
            if isinstance(node, Operation):
                return operation(node.sign, visit(node.left), visit(node.right))
            return field(node) if isinstance(node, str) else number(node)

        return visit(self.tree)


def _tree(node: ast.expr, leaves: list[Node]) -> Node:
    match node:
        case ast.Name(name):
            return leaves[int(name[1:])]
        case ast.BinOp(left, sign, right):
            return Operation(SIGNS[type(sign)], _tree(left, leaves), _tree(right, leaves))
        case ast.UnaryOp(sign, operand):
            return Operation("-" if isinstance(sign, ast.USub) else "+", 0.0, _tree(operand, leaves))
    raise SyntaxError
