"""Operators that make a tensor from its shape alone. Memory that PyTorch leaves undefined holds zeros."""

from collections.abc import Callable

from ingot._native import DType, Term, is_float
from ingot._torch.sizes import Number
from ingot._torch.table import Call, enter_all, translates


def filled(call: Call, value: Term | Number) -> Term:
    return call.builder.full(call.shape, value, call.dtype)


def all_of(value: int) -> Callable[..., Term]:
    return lambda call, *_: filled(call, value)


@translates("arange.start_step")
def arange(call: Call, start: Term | Number, end: Term | Number, step: Term | Number) -> Term:
    steps = call.builder.iota(call.shape[0]).cast(DType.float64 if is_float(call.dtype) else DType.int64)
    steps = steps if step == 1 else steps * step
    return steps if start == 0 else steps + start


enter_all(
    {
        "empty empty_like empty_permuted empty_strided new_empty new_empty_strided": all_of(0),
        "_efficientzerotensor zeros zeros_like new_zeros": all_of(0),
        "ones ones_like new_ones": all_of(1),
        "full full_like fill": lambda call, _, value: filled(call, value),
        "scalar_tensor": filled,
        "prims::iota": lambda call, length, start, step, _: arange(call, start, length, step),
    }
)
