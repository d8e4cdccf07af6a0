"""Branches, loops, sizes, and what a graph asserts of them."""

from collections.abc import Sequence
from typing import Any

from ingot._native import DType, Term
from ingot._torch.sizes import Size, product
from ingot._torch.table import Call, enter_all, examples_of, translates


def as_condition(call: Call, value: Term | Size) -> Term:
    return call.builder.term(value, DType.bool).reshape([])


@translates("higher_order::cond")
def cond(
    call: Call, condition: Term | Size, if_true: Any, if_false: Any, operands: Sequence[Any]
) -> list[Term]:
    return call.builder.branch(
        as_condition(call, condition),
        lambda: call.inline(if_true, operands),
        lambda: call.inline(if_false, operands),
    )


@translates("higher_order::while_loop")
def while_loop(
    call: Call, test: Any, body: Any, initial: Sequence[Any], constants: Sequence[Any]
) -> list[Term]:
    def tested(carried: Sequence[Term]) -> list[Term]:
        return [as_condition(call, call.inline(test, [*carried, *constants])[0]), *carried]

    start = [value if isinstance(value, Term) else call.builder.term(value, DType.int64) for value in initial]
    return call.builder.loop(
        tested(start), lambda _, *carried: tested(call.inline(body, [*carried, *constants]))
    )[1:]


@translates("_assert_scalar _assert_async")
def require(call: Call, condition: Term | Size, message: str = "an assertion fails") -> None:
    holds = (
        call.builder.read(as_condition(call, condition), 0, 1) if isinstance(condition, Term) else condition
    )
    call.builder.require_equal(holds + 0, 1, message)


def require_within(call: Call, size: Size, low: int | None, high: int | None) -> None:
    if low is not None:
        call.builder.require_at_most(low, size, f"a size is less than {low}")
    if high is not None:
        call.builder.require_at_most(size, high, f"a size is greater than {high}")


enter_all(
    {
        "_local_scalar_dense item": lambda _, x: x,
        "sym_size.int": lambda _, x, dim: x.shape[dim],
        "sym_numel": lambda _, x: product(x.shape),
        # Graph IR has no strides, so these are the ones that PyTorch would have.
        "sym_stride.int": lambda call, _, dim: call.symbols[examples_of(call.node)[0].stride(dim)],
        "sym_storage_offset sym_is_contiguous": lambda call, _: call.symbols[call.example],
        "sym_constrain_range": require_within,
        "sym_constrain_range_for_size": lambda call, size, low, high: require_within(
            call, size, low or 0, high
        ),
        # Tracing has checked this, and the inputs' types are fixed.
        "_assert_tensor_metadata": lambda *_: None,
    }
)
