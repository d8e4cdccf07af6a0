"""Checks guards: what tracing assumed of the inputs' sizes. Their Python text is parsed, and never run."""

import ast
import operator
import re
from collections.abc import Mapping
from typing import Any

from ingot._native import Builder, Error
from ingot._torch.scalars import FUNCTIONS

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.And: operator.and_,
    ast.Or: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_BY_NAME = {target.__name__: target for target in FUNCTIONS}


def require(builder: Builder, guard: str, inputs: Mapping[str, Any]) -> None:
    """Makes each run check a guard. `inputs` maps the placeholders' names to their values."""
    if re.search(r"\.(stride\(|storage_offset\(|_base\b)", guard):
        return  # Graph IR has no strides and no views
    wording = re.sub(r"L\['(\w+)'\]", r"\1", guard).replace(".size()", ".shape")

    def apply(function: Any, *operands: ast.expr) -> Any:
        return FUNCTIONS[function](builder, *map(evaluate, operands))

    def evaluate(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                # The end of an open slice is 2**63 - 1, which leaves no room for arithmetic.
                return min(number, 2**60)
            case ast.UnaryOp(how, operand):
                return apply(_OPERATORS[type(how)], operand)
            case ast.BinOp(left, how, right) | ast.Compare(left, [how], [right]):
                return apply(_OPERATORS[type(how)], left, right)
            case ast.BoolOp(how, operands):
                return apply(_OPERATORS[type(how)], *operands)
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), operands):
                return apply(_BY_NAME.get(name) or _BY_NAME[f"sym_{name}"], *operands)
            case ast.Subscript(ast.Call(ast.Attribute(source, "size")), ast.Constant(axis)):
                return evaluate(source).shape[axis]
        return inputs[re.sub(r"\W", "_", "_".join(map(str, _keys(node)))).lower()]

    try:
        holds = evaluate(ast.parse(guard, mode="eval").body)
    except (LookupError, SyntaxError):
        raise Error(f"the model was exported for {wording}, which Ingot cannot check") from None
    builder.require_equal(holds + 0, 1, f"the model was exported for {wording}")


def _keys(source: ast.expr) -> list[Any]:
    """Returns the keys of a path such as L['batch'][0].ids, which a placeholder's name joins."""
    match source:
        case ast.Subscript(outer, ast.Constant(key)):
            return [*_keys(outer), key]
        case ast.Attribute(outer, name):
            return [*_keys(outer), name]
    return []
