"""Chooses the inputs of a graph that are worth compiling as constants."""

from collections.abc import Iterable, Iterator

import torch
from torch.fx import GraphModule, Node

aten = torch.ops.aten

# Up to this many rows, a product is about as fast as memory, so hashing its weights would double its time.
FEW_ROWS = 16
# The compiler reads weights in place if both their dims are this many times the rows
# (src/backend/cpu/passes/in_place.cpp).
LEAST_RATIO = 8
_STREAMED = torch.float32, torch.bfloat16, torch.float16


def parameters_of(module: GraphModule, positions: Iterable[int]) -> set[Node]:
    """Returns those of the inputs at these positions that can be constants."""
    inputs = module.graph.find_nodes(op="placeholder")
    return {inputs[i] for i in positions if _can_be_constant(inputs[i].meta["val"])}


def split_tied_tables(module: GraphModule, parameters: set[Node]) -> list[int]:
    """Gives the look-ups in a table an input of their own, if its other readers need a constant.

    A constant would be stored twice, as a table and as a packed matrix. The new inputs come last, and join
    `parameters`. Returns the positions of the inputs that they repeat.
    """
    repeated = []
    inputs = module.graph.find_nodes(op="placeholder")
    last = inputs[-1] if inputs else None
    for position, table in enumerate(inputs):
        lookups = [user for user in table.users if _looks_up(user, table)] if table in parameters else []
        if lookups and not is_cheaper_in_place(table):
            with module.graph.inserting_after(last):
                last = module.graph.placeholder(f"{table.name}_rows")
            last.meta["val"] = table.meta["val"]
            for lookup in lookups:
                lookup.replace_input_with(table, last)
            parameters.add(last)
            repeated.append(position)
    return repeated


def is_weight(parameter: Node) -> bool:
    """Whether a quantizing precision may apply to a parameter."""
    return bool(parameter.meta["val"].is_floating_point() and parameter.meta["val"].ndim >= 2)


def is_cheaper_in_place(parameter: Node) -> bool:
    """Whether reading a parameter as an input costs a call less than hashing it would."""
    return all(_looks_up(reader, view) or _streams(reader, view) for reader, view in _readers_of(parameter))


def _can_be_constant(example: object) -> bool:
    if not isinstance(example, torch.Tensor):
        return False
    return all(isinstance(size, int) for size in (*example.shape, *example.stride())) and example.numel() > 0


def _readers_of(node: Node) -> Iterator[tuple[Node, Node]]:
    """Yields each reader of a node, with the view of the node that it reads."""
    for user in node.users:
        yield from _readers_of(user) if getattr(user.target, "is_view", False) else [(user, node)]


def _looks_up(reader: Node, table: Node) -> bool:
    lookups = aten.embedding.default, aten.index_select.default, aten.index.Tensor
    return reader.target in lookups and reader.args[0] is table and is_weight(table)


def _streams(reader: Node, weight: Node) -> bool:
    """Whether a reader is a linear layer on few rows. The compiler reads such weights once, in place."""
    if reader.target not in (aten.mm.default, aten.addmm.default) or reader.args[-1] is not weight:
        return False
    rows, example = reader.meta["val"].shape[0], weight.meta["val"]
    if not _can_be_constant(example):  # a view may have dynamic dims
        return False
    is_few = isinstance(rows, int) and rows <= FEW_ROWS and LEAST_RATIO * rows <= min(example.shape)
    return is_few and example.stride(0) == 1 and example.dtype in _STREAMED
