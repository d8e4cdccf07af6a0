"""Translates a functional graph of ATen's operators to a Program.

PyTorch has typed every node, in `meta["val"]`. So no entry of the table repeats its rules of promotion, and
each result's shape is rewritten in PyTorch's dims, so shapes that PyTorch has proved equal are equal here.
"""

import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ingot._native import Builder, Dim, DType, Error, Program, Term
from ingot._torch import guards, operators  # noqa: F401 (the operators fill the table)
from ingot._torch.pairs import Complex
from ingot._torch.scalars import FUNCTIONS, SYMBOLIC, Symbols, expression_of
from ingot._torch.sizes import LONGEST_AXIS, Size
from ingot._torch.table import (
    COMPLEX_ENTRIES,
    Call,
    arguments_of,
    dtype_of,
    entry_for,
    find_entry,
    has_complex_values,
)

_DTYPES = """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64
    float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz complex64 complex128
""".split()  # noqa: SIM905

# PyTorch can decompose these too, though it does not on the way to Core ATen.
_FURTHER_DECOMPOSED = """
    _batch_norm_no_update _batch_norm_with_update_functional _native_batch_norm_legit
    _native_batch_norm_legit_functional batch_norm_backward native_batch_norm
    addmv dist narrow_copy permute_copy unbind_copy view_copy
"""


@dataclass(frozen=True)
class Input:
    """What a placeholder becomes: an input, or with a value a weight that shares the tensor's memory."""

    name: str
    value: torch.Tensor | None = None
    # A trainer leaves a frozen weight alone.
    frozen: bool = False
    # The first value of an input that is a running statistic, which a trainer keeps as a weight.
    statistic: torch.Tensor | None = None

    def copied(self) -> "Input":
        value, statistic = (
            None if tensor is None else tensor.detach().clone(memory_format=torch.contiguous_format)
            for tensor in (self.value, self.statistic)
        )
        return replace(self, value=value, statistic=statistic)


@functools.cache
def all_decompositions() -> dict[Any, Any]:
    further = [getattr(torch.ops.aten, name) for name in _FURTHER_DECOMPOSED.split()]
    table: dict[Any, Any] = torch._decomp.get_decompositions(further)
    return table | dict(torch.export.default_decompositions().decomp_table)


def decompositions() -> dict[Any, Any]:
    """Returns the rules that decompose a graph into the operators of the table, and leave those whole."""
    return {
        target: rule
        for target, rule in all_decompositions().items()
        if find_entry(target) is None and find_entry(target, COMPLEX_ENTRIES) is None
    }


def is_supported(node: torch.fx.Node) -> bool:
    """Whether torch.compile may give a node to Ingot. Random nodes stay with PyTorch's own generator."""
    return not any(obstacles(node)) and not is_random(node)


def is_random(node: torch.fx.Node) -> bool:
    """Whether a node, or a graph that it runs, draws random numbers."""
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        entry = find_entry(node.target)
        return entry is None or entry.draws is None or entry.draws(node)
    inner = [attribute_of(operand) for operand in node.all_input_nodes if operand.op == "get_attr"]
    return any(
        is_random(member)
        for each in inner
        if isinstance(each, torch.fx.GraphModule)
        for member in each.graph.nodes
    )


def obstacles(node: torch.fx.Node) -> Iterator[tuple[str, torch.fx.Node]]:
    """Yields what Ingot lacks for a node and the graphs that it runs, each with the node that needs it."""
    name = str(getattr(node.target, "__name__", node.target))
    name = str(node.target) if isinstance(node.target, torch._ops.OperatorBase) else name
    if node.op == "call_function" and node.target is not operator.getitem and node.target not in FUNCTIONS:
        entry = entry_for(node)
        if entry is None and has_complex_values(node):
            yield f"{name} on complex tensors", node
            return
        if entry is None:
            yield name, node
            return
        if entry.unless is not None and (reason := entry.unless(node)):
            yield f"{name} {reason}", node
            return
    elif node.op in ("call_method", "call_module"):
        yield name, node
    for operand in [node, *node.all_input_nodes] if node.op == "call_function" else []:
        if kind := _foreign_kind(operand):
            yield f"{name} on {kind} tensors", node
            return
        if operand.op == "get_attr" and isinstance(inner := attribute_of(operand), torch.fx.GraphModule):
            for member in inner.graph.nodes:
                yield from obstacles(member)


def refuse_obstacles(module: torch.fx.GraphModule, subject: str) -> None:
    """Raises one error that names everything that Ingot lacks for a graph."""
    found: dict[str, list[str]] = {}
    for node in module.graph.nodes:
        for obstacle, culprit in obstacles(node):
            found.setdefault(obstacle, []).append(culprit.name)
    if not found:
        return
    listed = "; ".join(
        f"{obstacle} (node{'s' * (len(names) > 1)} {', '.join(names[:3])}{', ...' * (len(names) > 3)})"
        for obstacle, names in sorted(found.items())
    )
    count = "an operator" if len(found) == 1 else f"{len(found)} operators"
    raise Error(f"{subject} uses {count} that Ingot lacks: {listed}")


def translate(
    module: torch.fx.GraphModule,
    inputs: Sequence[Input],
    outputs: Sequence[str] | None = None,
    assumptions: Sequence[str] = (),
) -> Program:
    """Takes an Input for each placeholder. One that is a constant, or a size that shapes give, is left out.

    A complex input or output is real, with its two parts on one more axis, as `torch.view_as_real` gives it.
    The outputs are the graph's flat results but for any None, and by default are named by their positions.
    A run checks the `assumptions`, which are an exported program's guards.
    """
    refuse_obstacles(module, "the graph")
    builder = Builder()
    symbols = Symbols(builder)
    arguments = _declare(symbols, module.graph.find_nodes(op="placeholder"), inputs)
    named = {given.name: value for given, value in zip(inputs, arguments, strict=True) if given.value is None}
    for guard in assumptions:
        guards.require(builder, guard, named)
    results = _Region(symbols).translate(module, arguments)
    names = outputs or [f"output_{position}" for position in range(len(results))]
    terms = {name: term for name, term in zip(names, results, strict=True) if term is not None}
    for given in inputs:
        if given.statistic is not None:
            weight, latest = (
                _constant(builder, given.statistic, given.name, True),
                terms[f"{given.name}.next"],
            )
            terms[f"{given.name}.next"] = latest.track_statistic(weight, latest)
    return builder.finish(terms)


def row_major(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the tensor if Ingot can read it in place, or else a dense and aligned copy."""
    dense = tensor.resolve_conj().resolve_neg().contiguous()
    return dense.clone() if dense.data_ptr() % dense.itemsize else dense


def attribute_of(node: torch.fx.Node) -> Any:
    return operator.attrgetter(node.target)(node.graph.owning_module)


def _foreign_kind(node: torch.fx.Node) -> str | None:
    for value in pytree.tree_leaves(node.meta.get("val")):
        if isinstance(value, torch.Tensor):
            if (dtype := str(value.dtype).removeprefix("torch.")) not in _DTYPES:
                return dtype
            if value.is_nested or value.layout != torch.strided:
                return "nested" if value.is_nested else "sparse"
    return None


def _constant(builder: Builder, tensor: torch.Tensor, name: str = "", frozen: bool = False) -> Term | Complex:
    if tensor.is_meta or isinstance(tensor, torch._subclasses.FakeTensor):
        raise Error(f'the weight "{name}" has no values; export the model with real weights')
    dtype, shape = dtype_of(tensor.dtype), list(tensor.shape)
    data = row_major(tensor.detach().cpu()).as_strided([tensor.numel()], [1]).view(torch.uint8).numpy()
    if tensor.is_complex():
        return Complex.from_pairs(builder.constant(dtype, [*shape, 2], data, name, frozen))
    return builder.constant(dtype, shape, data, name, frozen)


def _declare(symbols: Symbols, placeholders: Sequence[torch.fx.Node], inputs: Sequence[Input]) -> list[Any]:
    """Declares the program's inputs. Each dynamic dim must be a symbol, so a formula gets its own."""
    builder = symbols.builder
    pairs = [(node.meta.get("val"), given) for node, given in zip(placeholders, inputs, strict=True)]
    named: dict[Any, tuple[Any, Dim]] = {}
    for example, given in pairs:
        for axis, extent in enumerate(getattr(example, "shape", ()) if given.value is None else ()):
            if not expression_of(extent).is_number:
                name = "".join(letter if letter.isalnum() else "_" for letter in given.name)
                named.setdefault(expression_of(extent), (extent, Dim.symbol(f"{name}_dim{axis}")))
    symbols.values |= {expression: dim for expression, (_, dim) in named.items() if expression.is_Symbol}

    def declare(example: Any, given: Input) -> Any:
        if given.value is not None:
            # As from ONNX, only floats are named. The rest then fold, and training leaves them alone.
            is_weight = given.value.is_floating_point() or given.value.is_complex()
            return _constant(
                builder, given.value, given.name if is_weight else "", is_weight and given.frozen
            )
        if isinstance(example, torch.Tensor):
            extents = map(expression_of, example.shape)
            shape = [int(extent) if extent.is_number else named[extent][1] for extent in extents]
            if example.is_complex():
                return Complex.from_pairs(builder.input(given.name, dtype_of(example.dtype), [*shape, 2]))
            return builder.input(given.name, dtype_of(example.dtype), shape)
        if symbols.knows(example):
            return example
        return builder.input(given.name, _scalar_dtype(example), [])

    arguments = [declare(example, given) for example, given in pairs]
    # Scalars come first, since a formula may have several unknowns.
    for position, (example, given) in enumerate(pairs):
        if isinstance(example, SYMBOLIC):
            argument = arguments[position]
            arguments[position] = _conform(symbols, argument, example) if isinstance(argument, Term) else None
            if isinstance(example, torch.SymInt) and isinstance(argument, Term):
                _require_range(builder, example, arguments[position], given.name)
        elif given.value is not None:
            arguments[position] = _conform(symbols, arguments[position], example)
    for expression, (extent, dim) in named.items():
        stated = symbols.agree(extent, dim, f"the model was exported for {dim} of the form {expression}")
        _require_range(builder, extent, stated, dim)
    return [
        symbols[example] if argument is None else argument
        for argument, (example, _) in zip(arguments, pairs, strict=True)
    ]


def _require_range(builder: Builder, extent: Any, size: Size, name: Dim | str) -> None:
    bounds = extent.node.shape_env.bound_sympy(extent.node.expr)
    # PyTorch traces as if no dim were 0 or 1, and then allows both.
    if bounds.lower > 2:
        builder.require_at_most(
            int(bounds.lower), size, f"the model was exported for {name} >= {bounds.lower}"
        )
    if bounds.upper < LONGEST_AXIS:
        builder.require_at_most(
            size, int(bounds.upper), f"the model was exported for {name} <= {bounds.upper}"
        )


def _scalar_dtype(example: Any) -> DType:
    if isinstance(example, bool | torch.SymBool):
        return DType.bool
    return DType.float64 if isinstance(example, float | torch.SymFloat) else DType.int64


def _conform(symbols: Symbols, value: Any, example: Any) -> Any:
    """Converts a value to the type that PyTorch inferred, and binds the symbols that depend on data."""
    mismatch = "a size is not what PyTorch inferred"
    if value is None or example is None:
        return value
    if isinstance(example, list | tuple):
        return [_conform(symbols, *pair) for pair in zip(value, example, strict=True)]
    if isinstance(value, Complex):
        return value.map(lambda part: _conform(symbols, part, example))
    if isinstance(example, torch.Tensor):
        term = value.cast(dtype_of(example.dtype))
        if term.rank != example.ndim:
            return term.reshape([symbols[extent] for extent in example.shape])
        return term.crop(
            [symbols.agree(*pair, mismatch) for pair in zip(example.shape, term.shape, strict=True)]
        )
    if not isinstance(example, (*SYMBOLIC, int, float)):
        return value
    dtype = _scalar_dtype(example)
    if isinstance(value, Term):
        value = value.reshape([]).cast(dtype)
        if dtype != DType.float64:
            value = symbols.builder.read(value, 0, 1) if dtype == DType.bool else symbols.builder.read(value)
    if dtype == DType.int64:
        return symbols.agree(example, value, mismatch)
    if not symbols.knows(example):
        # An unknown boolean is traced as the question whether an integer is 1.
        unknowns = expression_of(example).free_symbols - symbols.values.keys()
        symbols.values |= dict.fromkeys(unknowns, value)
    return value


class _Region:
    """Translates one graph. The symbols that the graph defines are not visible outside it."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = Symbols(symbols.builder, symbols)
        self.builder = symbols.builder
        self.values: dict[torch.fx.Node, Any] = {}

    def translate(self, module: torch.fx.GraphModule, arguments: Sequence[Any]) -> list[Any]:
        self.values = dict(zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True))
        *nodes, output = module.graph.nodes
        for node in nodes:
            self.builder.set_origin(node.name)
            try:
                self.values[node] = _conform(self.symbols, self._compute(node), node.meta.get("val"))
            except Error as error:
                raise Error(f'node "{node.name}" ({node.target}): {error}') from None
        return [self._result(result) for result in pytree.tree_leaves(output.args[0])]

    def _compute(self, node: torch.fx.Node) -> Any:
        if node.op == "placeholder":
            return self.values[node]
        if node.op == "get_attr":
            value = attribute_of(node)
            return _constant(self.builder, value) if isinstance(value, torch.Tensor) else value
        arguments = torch.fx.map_arg(arguments_of(node), self.values.__getitem__)
        if node.target is operator.getitem:
            return operator.getitem(*arguments)
        if (entry := entry_for(node)) is None:
            return FUNCTIONS[node.target](self.builder, *arguments)
        return entry.translate(Call(node, self.builder, self.symbols, self._inline), *arguments)

    def _inline(self, module: torch.fx.GraphModule, arguments: Sequence[Any]) -> list[Term]:
        return _Region(self.symbols).translate(module, arguments)

    def _result(self, result: Any) -> Term | None:
        is_node = isinstance(result, torch.fx.Node)
        value, example = (self.values[result], result.meta.get("val")) if is_node else (result, result)
        if isinstance(value, Complex):
            return value.pairs()
        if value is None or isinstance(value, Term):
            return value
        if isinstance(value, str):
            raise Error("a result is a string, and Ingot has only tensors")
        return self.builder.term(value, _scalar_dtype(example))
