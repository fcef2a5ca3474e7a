"""Walking a formula in Python's notation. It is parsed, and never run as code."""

import ast
from collections.abc import Callable
from functools import lru_cache

_NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.USub: "neg",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
}
_parse = lru_cache(256)(ast.parse)


def fold[T](text: str, leaf: Callable[[str | float], T], call: Callable[[str, list[T]], T]) -> T:
    """Reduce it from the leaves up, with `a + 1` as `add(a, 1)`. Raises SyntaxError."""

    def visit(node: ast.expr) -> T:
        match node:
            case ast.Name(value) | ast.Constant(int() | float() as value):
                return leaf(value)
            case ast.UnaryOp(ast.UAdd(), operand):
                return visit(operand)
            case ast.UnaryOp(op, operand) if type(op) in _NAMES:
                return call(_NAMES[type(op)], [visit(operand)])
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in _NAMES:
                return call(_NAMES[type(op)], [visit(a), visit(b)])
            case ast.Call(ast.Name(name), arguments, []):
                return call(name, list(map(visit, arguments)))
            case ast.Tuple(items):
                return call("Tuple", list(map(visit, items)))
        raise SyntaxError(f"{ast.unparse(node)!r:.40} is not a formula")

    return visit(_parse(text, mode="eval").body)
