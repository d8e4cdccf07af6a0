"""PyTorch's symbolic numbers. An integer or a boolean becomes a dim, and a float becomes a float64 scalar."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch

from ingot._native import Builder, DType, Error, Term, greatest, least
from ingot._torch.sizes import Number, Size, is_less, product

Scalar = Term | Number
SYMBOLIC = (torch.SymInt, torch.SymBool, torch.SymFloat)


def _real(builder: Builder, x: Scalar) -> Term:
    return builder.term(x, DType.float64)


def _either(
    on_sizes: Callable[..., Size], on_reals: Callable[..., Term] | None = None
) -> Callable[..., Scalar]:
    """Returns a function of two or more operands, which computes on dims unless one of them is a float."""

    def function(builder: Builder, *operands: Any) -> Scalar:
        if not any(isinstance(operand, Term | float) for operand in operands):
            sizes: list[Size] = [x + 0 for x in operands]
            return functools.reduce(on_sizes, sizes)
        result: Term = functools.reduce(on_reals or on_sizes, [_real(builder, x) for x in operands])  # type: ignore[arg-type]
        return builder.read(result, 0, 1) if result.dtype == DType.bool else result

    return function


def _differs(x: Size, y: Size) -> Size:
    return least(greatest(x - y, y - x), 1)


def _power(builder: Builder, base: Any, exponent: Any) -> Scalar:
    if isinstance(exponent, int) and exponent >= 0 and not isinstance(base, Term):
        return product([base] * exponent)
    return _real(builder, base) ** _real(builder, exponent)


def _whole(rounding: Callable[[Term], Term] | None) -> Callable[[Builder, Scalar], Scalar]:
    def function(builder: Builder, x: Scalar) -> Scalar:
        if not isinstance(x, Term):
            return x
        return builder.read((rounding(x) if rounding else x).cast(DType.int64))

    return function


def _floor_divide(x: Term, y: Term) -> Term:
    return (x / y).floor()


# Each function goes by the names of its classes in sympy, and by what a graph's node calls for it.
_ROWS: list[tuple[str, list[Any], Callable[..., Scalar]]] = [
    ("Add", [operator.add], _either(operator.add)),
    ("", [torch.sym_sum], lambda builder, terms: _either(operator.add)(builder, *terms)),
    ("", [operator.sub], _either(operator.sub)),
    ("Mul", [operator.mul], _either(operator.mul)),
    ("FloorDiv CleanDiv", [operator.floordiv], _either(operator.floordiv, _floor_divide)),
    ("Mod PythonMod", [operator.mod], _either(operator.mod, lambda x, y: x.floor_modulo(y))),
    ("Min And", [torch.sym_min, min, operator.and_], _either(least, Term.minimum)),
    ("Max Or", [torch.sym_max, max, operator.or_], _either(greatest, Term.maximum)),
    ("StrictLessThan", [operator.lt], _either(is_less, operator.lt)),
    ("StrictGreaterThan", [operator.gt], _either(lambda x, y: is_less(y, x), operator.gt)),
    ("LessThan", [operator.le], _either(lambda x, y: is_less(x, y + 1), operator.le)),
    ("GreaterThan", [operator.ge], _either(lambda x, y: is_less(y, x + 1), operator.ge)),
    ("Equality", [operator.eq], _either(lambda x, y: 1 - _differs(x, y), Term.equals)),
    ("Unequality", [operator.ne], _either(_differs, lambda x, y: ~x.equals(y))),
    ("Not", [torch.sym_not, operator.not_], lambda _, x: 1 - x),
    ("", [torch.sym_ite], lambda _, flag, x, y: y + flag * (x - y)),
    ("", [operator.neg], lambda _, x: x * -1),
    ("Identity", [operator.pos], lambda _, x: x),
    ("Abs", [operator.abs], lambda _, x: abs(x) if isinstance(x, Term) else greatest(x, 0 - x)),
    ("Pow PowByNatural FloatPow", [operator.pow, math.pow], _power),
    ("IntTrueDiv FloatTrueDiv", [operator.truediv], lambda builder, x, y: _real(builder, x) / y),
    ("ToFloat", [torch.sym_float], _real),
    ("OpaqueUnaryFn_sqrt", [torch._sym_sqrt, math.sqrt], lambda builder, x: _real(builder, x).sqrt()),
    ("TruncToInt", [torch.sym_int, math.trunc], _whole(None)),
    ("FloorToInt floor", [math.floor], _whole(Term.floor)),
    ("CeilToInt ceiling", [math.ceil], _whole(Term.ceil)),
    ("RoundToInt", [round], _whole(Term.round)),
]
_BY_CLASS = {name: function for names, _, function in _ROWS for name in names.split()}
FUNCTIONS = {target: function for _, targets, function in _ROWS for target in targets}


def expression_of(number: Any) -> Any:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


class Symbols:
    """What PyTorch's expressions stand for, within one region."""

    def __init__(self, builder: Builder, outer: "Symbols | None" = None) -> None:
        self.builder = builder
        self.values: dict[Any, Scalar] = dict(outer.values) if outer else {}

    def knows(self, number: Any) -> bool:
        return not isinstance(number, SYMBOLIC) or self._knows(number.node.expr)

    def __getitem__(self, number: Any) -> Any:
        return self.evaluate(number.node.expr) if isinstance(number, SYMBOLIC) else number

    def agree(self, number: Any, size: Size, otherwise: str) -> Size:
        """Binds an unknown SymInt to `size`, or emits a check that a known one equals `size`.

        `otherwise` is the check's message. Returns the size as an expression of PyTorch's symbols.
        """
        if not self.knows(number):
            self._solve(number.node.expr, size)
        stated: Size = self[number]
        if stated != size:
            self.builder.require_equal(stated, size, otherwise)
        return stated

    def evaluate(self, expression: Any) -> Any:
        if expression not in self.values:
            self.values[expression] = self._compute(expression)
        return self.values[expression]

    def _knows(self, expression: Any) -> bool:
        return expression in self.values or (
            not expression.is_Symbol and all(map(self._knows, expression.args))
        )

    def _solve(self, expression: Any, size: Size) -> None:
        """Binds the one unknown of a linear expression. Any other expression is bound as a whole."""
        unknown, *more = expression.free_symbols - self.values.keys()
        offset, scaled = expression.as_independent(unknown, as_Add=True)
        slope, rest = scaled.as_coeff_Mul()
        if more or rest != unknown or not slope.is_Integer:
            self.values[expression] = size
        else:
            self.values[unknown] = (size - self.evaluate(offset)) // int(slope)

    def _compute(self, expression: Any) -> Scalar:
        if expression.is_Integer or expression in (sympy.true, sympy.false):
            return int(expression if expression.is_Integer else bool(expression))
        if expression.is_Number:
            return float(expression)
        if expression.is_Piecewise:
            *cases, (result, _) = [[self.evaluate(part) for part in case] for case in expression.args]
            for value, condition in reversed(cases):
                result = result + condition * (value - result)
            return result  # type: ignore[no-any-return]
        function = _BY_CLASS.get(type(expression).__name__)
        if function is None:
            raise Error(f"Ingot cannot compute the size {expression} from the inputs")
        return function(self.builder, *map(self.evaluate, expression.args))
