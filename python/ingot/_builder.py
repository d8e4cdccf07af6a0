"""What an importer that is written in Python builds Graph IR with. A dtype is its name in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ingot import _native
from ingot._native import Dim, Error, Program, greatest, least

Size = int | Dim
Shape = Sequence[Size]
Number = bool | int | float | Dim

LONGEST_AXIS = 2**40 - 1


def clamp(size: Size, low: Size, high: Size) -> Size:
    return least(greatest(size, low), high)


def is_less(left: Size, right: Size) -> Size:
    """1 or 0, which is how a dim holds a truth."""
    return clamp(right - left, 0, 1)


def product(shape: Shape) -> Size:
    return math.prod(shape)


def is_float(dtype: str) -> bool:
    return "float" in dtype


def arithmetic(dtype: str) -> str:
    """The dtype in which a formula of several steps computes, so that it rounds once."""
    if dtype == "bool":
        return "uint8"
    return "float32" if is_float(dtype) and dtype != "float64" else dtype


def _binary(name: str, swapped: bool = False) -> Callable[[Term, Term | Number], Term]:
    def method(x: Term, y: Term | Number) -> Term:
        other = x.like(y)
        return other.apply(name, x) if swapped else x.apply(name, other)

    return method


class Term:
    """A tensor that the program computes. A number beside one becomes a scalar of its dtype."""

    def __init__(self, builder: Builder, number: int) -> None:
        self.builder = builder
        self.number = number
        self.dtype, self.shape = builder.native.type_of(number)
        self.rank = len(self.shape)

    def apply(self, name: str, *others: Term, **attributes: object) -> Term:
        """An operator of Graph IR, with this as its first operand."""
        return self.builder.apply(name, self, *others, **attributes)

    def lower(self, name: str, *others: Term | None, **settings: object) -> Term:
        """The first result of a shared lowering, with this as its first input."""
        return self.builder.lower(name, [self, *others], 1, **settings)[0]

    def like(self, value: Term | Number) -> Term:
        return self.builder.term(value, self.dtype)

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", swapped=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", swapped=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", swapped=True)
    __lt__, __gt__ = _binary("less"), _binary("less", swapped=True)
    __le__, __ge__ = _binary("less_equal"), _binary("less_equal", swapped=True)
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __pow__, equals = _binary("power"), _binary("equal")
    maximum, minimum = _binary("maximum"), _binary("minimum")

    def __neg__(self) -> Term:
        return self.apply("negate")

    def __abs__(self) -> Term:
        return self.apply("absolute")

    def __invert__(self) -> Term:
        return self.apply("not")

    def __matmul__(self, other: Term) -> Term:
        return self.apply("matmul", other)

    def where(self, condition: Term, otherwise: Term | Number) -> Term:
        return condition.apply("select", self, self.like(otherwise))

    def cast(self, dtype: str) -> Term:
        return self if dtype == self.dtype else self.apply("cast", to=dtype)

    def widened(self) -> Term:
        return self.cast(arithmetic(self.dtype))

    def reshape(self, shape: Shape) -> Term:
        return self if tuple(shape) == self.shape else self.apply("reshape", shape=shape)

    def broadcast(self, shape: Shape) -> Term:
        return self if tuple(shape) == self.shape else self.apply("broadcast", shape=shape)

    def flattened(self, first: int = 0) -> Term:
        """Joins the axes from `first` on."""
        return self.reshape([*self.shape[:first], product(self.shape[first:])])

    def with_rank(self, rank: int) -> Term:
        """Adds leading axes of extent 1."""
        return self.reshape([1] * (rank - self.rank) + [*self.shape])

    def unsqueeze(self, axis: int) -> Term:
        axis %= self.rank + 1
        return self.reshape([*self.shape[:axis], 1, *self.shape[axis:]])

    def along(self, axis: int, rank: int) -> Term:
        """A vector, shaped to broadcast along an axis of a tensor of that rank."""
        return self.reshape([product(self.shape) if other == axis else 1 for other in range(rank)])

    def transpose(self, permutation: Sequence[int]) -> Term:
        return self.apply("transpose", permutation=list(permutation))

    def move_axis(self, source: int, destination: int) -> Term:
        order = list(range(self.rank))
        order.insert(destination % self.rank, order.pop(source))
        return self.transpose(order)

    def slice(self, axis: int, start: Size, count: Size, step: Size = 1) -> Term:
        starts: list[Size] = [0] * self.rank
        steps: list[Size] = [1] * self.rank
        shape = list(self.shape)
        starts[axis], steps[axis], shape[axis] = start, step, count
        return self.apply("slice", starts=starts, steps=steps, shape=shape)

    def crop(self, shape: Shape) -> Term:
        """The first so many elements along each axis."""
        if tuple(shape) == self.shape:
            return self
        return self.apply("slice", starts=[0] * self.rank, steps=[1] * self.rank, shape=shape)

    def reduce(self, how: str, axes: Sequence[int]) -> Term:
        """By sum, product, max or min. The axes stay, with extent 1."""
        return self.apply(f"reduce_{how}", axes=sorted(axis % self.rank for axis in axes))

    def mean(self, axes: Sequence[int]) -> Term:
        return self.reduce("sum", axes) / product([self.shape[axis] for axis in axes])

    def positions(self, axis: int) -> Term:
        """0, 1, 2, ... along one of its axes."""
        return self.builder.iota(self.shape[axis]).along(axis % self.rank, self.rank)


Body = Callable[..., Sequence[Term]]


class Builder:
    def __init__(self) -> None:
        self.native = _native.Importer()

    def input(self, name: str, dtype: str, shape: Shape) -> Term:
        return Term(self, self.native.input(name, dtype, shape))

    def constant(
        self, dtype: str, shape: Sequence[int], data: Any, name: str = "", frozen: bool = False
    ) -> Term:
        """Shares a vector of bytes. With a name, it is a weight, and a trainer takes it unless frozen."""
        return Term(self, self.native.constant(dtype, shape, data, name, frozen))

    def term(self, value: Term | Number, dtype: str) -> Term:
        """Converts as C does."""
        if isinstance(value, Term):
            return value.cast(dtype)
        if isinstance(value, Dim):
            return Term(self, self.native.integer(value, dtype))
        if is_float(dtype):
            return Term(self, self.native.real(float(value), dtype))
        return Term(self, self.native.integer(int(bool(value) if dtype == "bool" else value), dtype))

    def full(self, shape: Shape, value: Term | Number, dtype: str) -> Term:
        return self.term(value, dtype).broadcast(shape)

    def iota(self, extent: Size) -> Term:
        return self.apply("iota", extent=extent)

    def sizes(self, values: Shape) -> Term:
        """A vector of dims, as lowerings take them."""
        return self.apply("dims", shape=[len(values)], values=values)

    def apply(self, name: str, *operands: Term, **attributes: object) -> Term:
        return Term(self, self.native.apply(name, _numbers(operands), attributes))

    def lower(self, name: str, inputs: Sequence[Term | None], outputs: int, **settings: object) -> list[Term]:
        """A lowering of src/frontend/lowerings/lowerings.hpp, by ONNX's names."""
        for key, setting in settings.items():
            if any(
                isinstance(item, Dim | Term) for item in (setting if isinstance(setting, list) else [setting])
            ):
                raise Error(f"its {key} must be constant")
        numbers = [None if term is None else term.number for term in inputs]
        flags = {key: int(setting) for key, setting in settings.items() if isinstance(setting, bool)}
        return self._terms(self.native.lower(name, numbers, settings | flags, outputs))

    def read(self, scalar: Term, low: int = -(2**63), high: int = 2**63 - 1) -> Size:
        """The value of an integer scalar, as a dim."""
        return self.native.read(scalar.number, low, high)

    def branch(self, condition: Term, if_true: Body, if_false: Body) -> list[Term]:
        return self._terms(
            self.native.branch(condition.number, lambda: _numbers(if_true()), lambda: _numbers(if_false()))
        )

    def loop(self, initial: Sequence[Term], body: Body) -> list[Term]:
        """Carries values through `body` while the first of them is true."""
        return self._terms(self.native.loop(_numbers(initial), self._region(body)))

    def pull_back(
        self, function: Callable[..., Term], variables: Sequence[Term], adjoint: Term
    ) -> list[Term]:
        """The gradient for each variable, if `adjoint` is that of the function's result."""
        body = self._region(
            lambda *arguments: [function(*arguments).cast(adjoint.dtype).reshape(adjoint.shape)]
        )
        return self._terms(self.native.pull_back(_numbers(variables), body, adjoint.number))

    def finish(self, outputs: dict[str, Term]) -> Program:
        return self.native.finish(list(outputs), _numbers(list(outputs.values())))

    def _terms(self, numbers: Sequence[int]) -> list[Term]:
        return [Term(self, number) for number in numbers]

    def _region(self, body: Body) -> Callable[[list[int]], list[int]]:
        return lambda arguments: _numbers(body(*self._terms(arguments)))


def _numbers(terms: Sequence[Term]) -> list[int]:
    return [term.number for term in terms]
