"""Operators on complex tensors. Graph IR has no complex dtype, so each is a pair of real tensors."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ingot._native import DType, Term
from ingot._torch.operators import indexing, movement  # noqa: F401 (by_parts reads their entries)
from ingot._torch.operators.elementwise import copy_sign, hypotenuse
from ingot._torch.operators.reductions import Dims, axes_of, norm
from ingot._torch.pairs import Complex
from ingot._torch.table import COMPLEX_ENTRIES, ENTRIES, Call, Entry, common_dtype, enter_all, examples_of


def promoted(call: Call, x: Any, dtype: DType | None = None) -> Complex:
    """Converts any operand to a complex tensor of the result's precision."""
    real, imag = (x.real, x.imag) if isinstance(x, Complex | complex) else (x, 0)
    real = call.builder.term(real, dtype or call.dtype)
    return Complex(real, real.like(imag).broadcast(real.shape))


def promoting(formula: Callable[..., Any]) -> Callable[..., Any]:
    return lambda call, *operands: formula(*(promoted(call, x) for x in operands))


def is_real(x: Any) -> bool:
    return not isinstance(x, Complex | complex)


def by_parts(name: str, positions: Sequence[int]) -> Entry:
    """A linear operator applies its real entry to each part of the arguments at some positions."""
    real_entry = ENTRIES[name]

    def part_of(x: Any, part: str) -> Any:
        if isinstance(x, list | tuple):
            return [part_of(item, part) for item in x]
        if not is_real(x):
            return getattr(x, part)
        if part == "real" or x is None:
            return x
        return x.like(0).broadcast(x.shape) if isinstance(x, Term) else 0

    def translate(call: Call, *arguments: Any) -> Any:
        real, imag = (
            real_entry.translate(
                call, *(part_of(x, part) if i in positions else x for i, x in enumerate(arguments))
            )
            for part in ("real", "imag")
        )
        return list(map(Complex, real, imag)) if isinstance(real, list) else Complex(real, imag)

    return Entry(translate, real_entry.unless)


def multiply(call: Call, x: Any, y: Any) -> Complex:
    if is_real(x) or is_real(y):
        factor, other = (x, y) if is_real(x) else (y, x)
        return promoted(call, other).map(lambda part: part * factor)
    return promoted(call, x) * promoted(call, y)


def add(call: Call, x: Any, y: Any, alpha: Any) -> Complex:
    return promoted(call, x) + (promoted(call, y) if alpha == 1 else multiply(call, y, alpha))


def quotient(x: Complex, y: Complex) -> Complex:
    """Smith's algorithm, which squares nothing and so does not overflow on the way."""
    is_wide = abs(y.real) >= abs(y.imag)
    larger, smaller = y.real.where(is_wide, y.imag), y.imag.where(is_wide, y.real)
    ratio = (smaller / larger).where(~larger.equals(0), 0)
    real = (x.real + x.imag * ratio).where(is_wide, x.real * ratio + x.imag)
    imag = (x.imag - x.real * ratio).where(is_wide, x.imag * ratio - x.real)
    return Complex(real, imag).map(lambda part: part / (larger + smaller * ratio))


def divide(call: Call, x: Any, y: Any, rounding: None = None) -> Complex:
    if is_real(y):
        return promoted(call, x).map(lambda part: part / y)
    return quotient(promoted(call, x), promoted(call, y))


def magnitude(x: Complex) -> Term:
    return hypotenuse(x.real, x.imag)


def polar(length: Term, angle: Term) -> Complex:
    return Complex.from_angle(angle).map(lambda part: part * length)


def exponential(x: Complex) -> Complex:
    y = polar(x.real.exp(), x.imag)
    return Complex(y.real, x.imag.where(x.imag.equals(0), y.imag))  # exp(inf) is real


def logarithm(x: Complex) -> Complex:
    return Complex(magnitude(x).log(), x.imag.atan2(x.real))


def square_root(x: Complex) -> Complex:
    """The larger part comes from a sum and the smaller from a quotient, so that neither cancels."""
    larger = (magnitude(x) / 2 + abs(x.real) / 2).sqrt()
    smaller = (abs(x.imag) / (2 * larger)).where(~larger.equals(0), 0)
    is_left = x.real < 0
    return Complex(smaller.where(is_left, larger), copy_sign(larger.where(is_left, smaller), x.imag))


def power(call: Call, base: Any, exponent: Any) -> Complex:
    # The exponential magnifies the rounding of its argument.
    x, y = promoted(call, base, DType.float64), promoted(call, exponent, DType.float64)
    if isinstance(exponent, int | float) and exponent in (1, 2, 3):
        return math.prod([x] * (int(exponent) - 1), start=x)
    general = exponential(y * logarithm(x))
    # Zero has no logarithm.
    is_one = y.real.equals(0) & y.imag.equals(0)
    is_plain = is_one | (x.real.equals(0) & x.imag.equals(0) & (y.real > 0))
    return Complex(y.real.like(is_one).where(is_plain, general.real), general.imag.where(~is_plain, 0))


def direction(x: Complex) -> Complex:
    length = magnitude(x)
    return x.map(lambda part: (part / length).where(~length.equals(0), 0))


def matmul(call: Call, left: Any, right: Any) -> Complex:
    return promoted(call, left).product(promoted(call, right), operator.matmul)


def add_product(call: Call, addend: Any, x: Any, y: Any, beta: Any, alpha: Any) -> Complex:
    product = matmul(call, x, y) if alpha == 1 else multiply(call, matmul(call, x, y), alpha)
    return product if beta == 0 else add(call, product, addend, beta)


def linear(call: Call, x: Complex, weight: Complex, bias: Complex | None) -> Complex:
    y = matmul(call, x, weight.map(lambda part: part.move_axis(0, -1)))
    return y if bias is None else y + bias


def equals(call: Call, left: Any, right: Any) -> Term:
    x, y = (promoted(call, side, common_dtype(*examples_of(call.node))) for side in (left, right))
    return x.real.equals(y.real) & x.imag.equals(y.imag)


def convert(call: Call, x: Any, *_: Any) -> Complex | Term:
    """As in PyTorch, a real dtype takes the real part, and a boolean tells whether either part is nonzero."""
    if call.example.is_complex():
        return promoted(call, x)
    return x.real.cast(DType.bool) | x.imag.cast(DType.bool) if call.dtype == DType.bool else x.real  # type: ignore[no-any-return]


def filled(call: Call, value: Any) -> Complex | Term:
    """The result may be real, where only the operand that gives its shape is complex."""
    y = value if isinstance(value, Complex) else promoted(call, value)
    return convert(call, y.map(lambda part: part.broadcast(call.shape)))


def vector_norm(call: Call, x: Any, order: float, dims: Dims, keeps: bool) -> Term:
    lengths = magnitude(promoted(call, x))
    return norm(lengths, order, axes_of(lengths, dims))


def refuses_real_results(node: torch.fx.Node) -> str | None:
    return None if node.meta["val"].is_complex() else "from complex to real"


# The operators that move or add elements, by the positions of the arguments that hold those.
_LINEAR = {
    (0,): """
        alias clone detach lift_fresh lift_fresh_copy neg _neg_view
        view.default _unsafe_view reshape flatten.using_ints unflatten.int squeeze unsqueeze expand repeat
        permute transpose t flip slice select split_with_sizes cat diagonal unfold unfold_backward tril triu
        as_strided as_strided_copy reflection_pad1d reflection_pad2d reflection_pad3d
        replication_pad1d replication_pad2d replication_pad3d
        index _unsafe_index index_select gather embedding
    """,
    (0, 1): "slice_scatter select_scatter diagonal_scatter as_strided_scatter",
    (0, 2): "constant_pad_nd index_put _unsafe_index_put",
    (0, 3): "scatter_add",
    (1, 2): "where.self",
}
COMPLEX_ENTRIES.update(
    (f"aten::{name}", by_parts(f"aten::{name}", positions))
    for positions, names in _LINEAR.items()
    for name in names.split()
)
COMPLEX_ENTRIES.update(
    (name, Entry(by_parts(name, [0]).translate, refuses_real_results))
    for name in ("aten::sum", "aten::mean", "aten::cumsum")
)

enter_all(
    {
        # Between real and complex.
        "complex": lambda call, x, y: Complex(x.broadcast(call.shape), y.broadcast(call.shape)),
        "polar": lambda _, length, angle: polar(length, angle),
        "view_as_complex": lambda _, x: Complex.from_pairs(x),
        "view_as_real": lambda _, x: x.pairs(),
        "real": lambda _, x: x.real,
        "imag": lambda _, x: x.imag,
        "abs": lambda _, x: magnitude(x),
        "angle": lambda _, x: x.imag.atan2(x.real),
        "linalg_vector_norm": vector_norm,
        "_to_copy prims::convert_element_type": convert,
        # Generators.
        "empty empty_like empty_permuted empty_strided new_empty new_empty_strided "
        "_efficientzerotensor zeros zeros_like new_zeros": lambda call, *_: filled(call, 0),
        "ones ones_like new_ones": lambda call, *_: filled(call, 1),
        "full full_like fill copy": lambda call, _, value: filled(call, value),
        "scalar_tensor": filled,
        # Arithmetic.
        "_conj _conj_physical conj_physical": lambda _, x: x.conjugate(),
        "add": add,
        "sub": lambda call, x, y, alpha: add(call, x, y, alpha * -1),
        "mul": multiply,
        "div": divide,
        "reciprocal": lambda call, x: divide(call, 1, x),
        "pow": power,
        "sgn": promoting(direction),
        "exp": promoting(exponential),
        "log": promoting(logarithm),
        "sqrt": promoting(square_root),
        "matmul mm.default bmm.default mv dot": matmul,
        "addmm.default baddbmm.default": add_product,
        "linear": linear,
        # Booleans and sizes.
        "eq": equals,
        "ne": lambda call, x, y: ~equals(call, x, y),
        "isnan": lambda _, x: x.real.is_nan() | x.imag.is_nan(),
        "sym_size.int": lambda _, x, dim: x.shape[dim],
        "sym_numel": lambda _, x: math.prod(x.shape),
        "_assert_tensor_metadata": lambda *_: None,
    },
    COMPLEX_ENTRIES,
)
