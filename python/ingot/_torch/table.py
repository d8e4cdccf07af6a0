"""The table of operators, which the modules of operators/ fill, and what its entries work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.utils import _pytree as pytree

from ingot._native import Builder, DType, Error, Term, arithmetic
from ingot._torch.scalars import Symbols
from ingot._torch.sizes import Number, Size

# Entries do not receive these arguments: a result's meta["val"] implies them, or they only describe memory.
_IGNORED_ARGUMENTS = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}


def dtype_of(dtype: Any) -> DType:
    """Converts a dtype of PyTorch's. A complex one becomes that of its parts."""
    name = str(dtype.to_real()).removeprefix("torch.")
    if name not in DType.__members__:
        raise Error(f"Ingot has no dtype {name}")
    return DType[name]


def common_dtype(*examples: Any) -> DType:
    """Returns the dtype that PyTorch promotes operands to, for where the result's dtype does not tell."""
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    return dtype_of(elementwise_dtypes(*examples, type_promotion_kind=kind)[1])


def arguments_of(node: Any) -> list[Any]:
    """Returns a node's arguments in the order of its operator's schema, with its defaults."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return list(node.args)
    return [
        node.args[position]
        if position < len(node.args)
        else node.kwargs.get(formal.name, formal.default_value)
        for position, formal in enumerate(node.target._schema.arguments)
        if formal.name not in _IGNORED_ARGUMENTS
    ]


def examples_of(node: Any) -> list[Any]:
    """Returns the arguments as PyTorch traced them: fake tensors, and symbolic numbers."""
    return list(torch.fx.map_arg(arguments_of(node), lambda operand: operand.meta.get("val")))


def is_wanted(node: Any, result: int) -> bool:
    return any(user.op == "output" or (user.args[1:] == (result,) and user.users) for user in node.users)


@dataclass
class Call:
    """A node that is being translated. Its dtype and shape are those of its first result."""

    node: Any
    builder: Builder
    symbols: Symbols
    # Translates a graph inside a region, given its arguments.
    inline: Callable[[Any, Sequence[Any]], list[Term]]

    @property
    def example(self) -> Any:
        value = self.node.meta["val"]
        return value[0] if isinstance(value, list | tuple) else value

    @property
    def dtype(self) -> DType:
        return dtype_of(self.example.dtype)

    @property
    def shape(self) -> list[Size]:
        return [self.symbols[extent] for extent in self.example.shape]

    def wants(self, result: int) -> bool:
        return is_wanted(self.node, result)

    def promoted(self, value: Term | Number) -> Term:
        """Converts an operand to the dtype in which the result is computed."""
        return self.builder.term(value, arithmetic(self.dtype))


@dataclass(frozen=True)
class Entry:
    """The translation of one operator.

    `translate` takes a Call and the node's arguments, and returns a result or a sequence of them.

    Results are then cast to PyTorch's dtypes, and lose or gain axes of extent 1 to have its ranks. One that
    is not wanted may be None. `unless` takes the node, and names any use of the operator that Ingot lacks.
    `draws` says whether a node draws random numbers, for an operator that does so only sometimes.
    """

    translate: Callable[..., Any]
    unless: Callable[[Any], str | None] | None = None
    draws: Callable[[Any], bool] | None = None


# A name without an overload stands for all its overloads that mutate no argument.
ENTRIES: dict[str, Entry] = {}
# These take the nodes that have a complex operand or result. Such a value is a pairs.Complex.
COMPLEX_ENTRIES: dict[str, Entry] = {}

Function = TypeVar("Function", bound=Callable[..., Any])


def translates(
    names: str,
    unless: Callable[[Any], str | None] | None = None,
    draws: Callable[[Any], bool] | None = None,
    table: dict[str, Entry] = ENTRIES,
) -> Callable[[Function], Function]:
    """A decorator that enters a function for the operators in `names`. Names without `::` are ATen's."""

    def enter(function: Function) -> Function:
        for name in names.split():
            table[name if "::" in name else f"aten::{name}"] = Entry(function, unless, draws)
        return function

    return enter


def enter_all(functions: dict[str, Callable[..., Any]], table: dict[str, Entry] = ENTRIES) -> None:
    for names, function in functions.items():
        translates(names, table=table)(function)


def find_entry(target: Any, table: dict[str, Entry] = ENTRIES) -> Entry | None:
    if isinstance(target, torch._ops.HigherOrderOperator):
        return table.get(f"higher_order::{target.name()}")
    if not isinstance(target, torch._ops.OpOverload) or target._schema.is_mutable:
        return None
    name = target._schema.name
    return table.get(f"{name}.{target._overloadname}") or table.get(name)


def is_complex(value: object) -> bool:
    return isinstance(value, complex) or (isinstance(value, torch.Tensor) and value.is_complex())


def has_complex_values(node: Any) -> bool:
    values = [each.meta.get("val") for each in (node, *node.all_input_nodes)]
    return any(map(is_complex, pytree.tree_leaves((values, node.args, node.kwargs))))


def entry_for(node: Any) -> Entry | None:
    return find_entry(node.target, COMPLEX_ENTRIES if has_complex_values(node) else ENTRIES)


def with_axis(x: Term, dim: int | None) -> tuple[Term, int]:
    """Returns a tensor and its axis `dim`. A scalar becomes a vector, as does any tensor without a dim."""
    if dim is None or x.rank == 0:
        return x.flattened(), 0
    return x, dim % x.rank
