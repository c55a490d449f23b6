"""Compiles a user-defined expression, such as `AU12 > 3 and AU06 > 2`, to a function.

Conditions use three-valued logic: 1 is true, 0 is false and NaN is unknown.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from mien.core.errors import MienError
from mien.core.results import FaceResult
from mien.events.variables import Evaluator, Variable, normalize_label_name, suggest_label_name

MAX_DEPTH = 32

_GRAMMAR = r"""
?start: disjunction
?disjunction: conjunction ("or"i conjunction)*
?conjunction: negation ("and"i negation)*
?negation: "not"i negation -> logical_not | comparison
?comparison: sum (COMPARATOR sum)*
?sum: product ((PLUS | MINUS) product)*
?product: factor ((TIMES | DIVIDE) factor)*
?factor: MINUS factor -> negative | NUMBER | NAME | NAME "(" sum ("," sum)* ")" -> call | "(" disjunction ")"
COMPARATOR: ">=" | "<=" | "==" | "!=" | ">" | "<"
PLUS: "+"
MINUS: "-"
TIMES: "*"
DIVIDE: "/"
NAME: /[^\W\d]\w*/
%import common.NUMBER
%ignore /\s+/
"""
_OPERATORS: dict[str, Callable[[float, float], float]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda dividend, divisor: dividend / divisor if divisor else math.nan,
}
_FUNCTIONS: dict[str, Callable[[list[float]], float]] = {"abs": lambda values: abs(values[0]), "min": min, "max": max}
_LOGICAL_RULES = ("disjunction", "conjunction", "logical_not", "comparison")

Node = Tree[Token] | Token


def compile_expression(text: str, variables: Mapping[str, Variable]) -> Evaluator:
    """`variables` are by normalized name. Raises MienError with the position, counted from 1, of the first fault."""
    try:
        tree = _create_parser().parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedCharacters):
            position, problem = error.pos_in_stream or 0, f"unexpected {error.char!r}"
        elif isinstance(error, UnexpectedToken) and error.token.type != "$END":
            position, problem = error.token.start_pos or 0, f"unexpected {error.token.value!r}"
        else:
            position, problem = len(text), "unexpected end of the expression"
        raise MienError(f"{problem} at position {position + 1}") from error
    return _Compiler(variables).compile_condition(tree, 0)


@functools.cache
def _create_parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True)


class _Compiler:
    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self._variables = variables

    def compile_condition(self, node: Node, depth: int) -> Evaluator:
        _check_depth(node, depth)
        if isinstance(node, Token) and node.type == "NAME" and (probability := self._find_variable(node).probability):
            return lambda face: _apply_operator(operator.gt, probability(face), 0.5)
        if isinstance(node, Token) or node.data not in _LOGICAL_RULES:
            self.compile_number(node, depth)  # an unknown label is the more useful error
            raise _create_error(node, "a number is not a condition", "; compare it, as in AU12 > 2")
        if node.data == "comparison":
            operands = [self.compile_number(child, depth + 1) for child in node.children[::2]]
            comparators = [_OPERATORS[str(token)] for token in node.children[1::2]]
            pairs = [*zip(comparators, operands, operands[1:], strict=False)]
            return lambda face: _combine([_apply_operator(op, a(face), b(face)) for op, a, b in pairs], 0.0)
        conditions = [self.compile_condition(child, depth + 1) for child in node.children]
        if node.data == "logical_not":
            return lambda face: 1 - conditions[0](face)
        decisive_value = 1.0 if node.data == "disjunction" else 0.0
        return lambda face: _combine([condition(face) for condition in conditions], decisive_value)

    def compile_number(self, node: Node, depth: int) -> Evaluator:
        _check_depth(node, depth)
        if isinstance(node, Token):
            if node.type == "NAME":
                return self._find_variable(node).value
            constant = float(node)
            return lambda _: constant
        if node.data in _LOGICAL_RULES:
            return self.compile_condition(node, depth)
        if node.data == "call":
            return self._compile_call(node, depth)
        if node.data == "negative":
            operand = self.compile_number(node.children[1], depth + 1)
            return lambda face: -operand(face)
        first, *others = [self.compile_number(child, depth + 1) for child in node.children[::2]]
        steps = [*zip([_OPERATORS[str(token)] for token in node.children[1::2]], others, strict=True)]

        def evaluate_arithmetic(face: FaceResult) -> float:
            value = first(face)
            for operation, other in steps:
                value = operation(value, other(face))
            return value

        return evaluate_arithmetic

    def _compile_call(self, node: Tree[Token], depth: int) -> Evaluator:
        name, argument_nodes = str(node.children[0]).lower(), node.children[1:]
        if name not in _FUNCTIONS:
            raise _create_error(node, f"unknown function {name!r}", f"; use {', '.join(_FUNCTIONS)}")
        if name == "abs" and len(argument_nodes) != 1:
            raise _create_error(node, "abs takes one argument")
        arguments = [self.compile_number(child, depth + 1) for child in argument_nodes]

        def evaluate_call(face: FaceResult) -> float:
            values = [argument(face) for argument in arguments]
            return math.nan if any(map(math.isnan, values)) else _FUNCTIONS[name](values)

        return evaluate_call

    def _find_variable(self, token: Token) -> Variable:
        if variable := self._variables.get(normalize_label_name(token.value)):
            return variable
        suggestion = suggest_label_name(token.value, [known.name for known in self._variables.values()])
        raise _create_error(token, f"unknown label {token.value!r}", suggestion)


def _apply_operator(comparator: Callable[[float, float], Any], left: float, right: float) -> float:
    return math.nan if math.isnan(left) or math.isnan(right) else float(comparator(left, right))


def _combine(values: Sequence[float], decisive_value: float) -> float:
    """AND if `decisive_value` is 0, and OR if it is 1."""
    if decisive_value in values:
        return decisive_value
    return math.nan if math.isnan(sum(values)) else 1 - decisive_value


def _check_depth(node: Node, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _create_error(node, f"nesting exceeds the limit of {MAX_DEPTH} levels")


def _create_error(node: Node, problem: str, advice: str = "") -> MienError:
    position = node.start_pos if isinstance(node, Token) else node.meta.start_pos
    return MienError(f"{problem} at position {(position or 0) + 1}{advice}")
