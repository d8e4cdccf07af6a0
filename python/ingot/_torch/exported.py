"""Translates a torch.export.ExportedProgram, or its file, to a Program."""

import contextlib
import copy
import logging
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.export._trace
from torch.export.graph_signature import InputKind, OutputKind, OutputSpec
from torch.fx import Node

from ingot._native import Error, Program
from ingot._torch import archive, graph, training_mode
from ingot._torch.expansion import attempting, expand
from ingot._torch.scalars import expression_of
from ingot._torch.tracing import NeedsWholeGraphError, Tracer

# The buffers that a norm layer updates in training mode.
_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")
# The kind of output that holds the new value of each kind of input.
_MUTATIONS = {
    InputKind.BUFFER: OutputKind.BUFFER_MUTATION,
    InputKind.USER_INPUT: OutputKind.USER_INPUT_MUTATION,
}


def read_file(path: Path) -> Program:
    try:
        with _quietly():
            program, guards = archive.load(path)
    except Error as error:
        raise Error(f"cannot load {path}: {error}") from None
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise Error(f"PyTorch {torch.__version__} cannot load {path}: {_summary(cause)}") from cause
    return _translate(program, guards, str(path), copies=False)


def read(program: Any) -> Program:
    """Translates an ExportedProgram, and copies its weights, which belong to a module that may change."""
    return _translate(program, program._guards_code, "the model", copies=True)


def _translate(program: Any, guards: Sequence[str], subject: str, copies: bool) -> Program:
    guards = [*_with_input_names(guards, program), *_lower_bounds(program)]
    program = _decomposed(training_mode.preserved(program), subject)
    graph.refuse_obstacles(program.graph_module, subject)
    try:
        inputs = [each.copied() if copies else each for each in _inputs(program)]
        result = graph.translate(program.graph_module, inputs, _output_names(program), guards)
        variables = _variables(program)
        return result.with_variables(variables) if variables else result
    except Error as error:
        raise Error(f"{subject}: {error}") from None


def _summary(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Holds back PyTorch's warnings about its own workings."""

    def drop(_: logging.LogRecord) -> bool:
        return False

    loggers = [logging.getLogger(name) for name in ("torch.export", "torch._export.serde.serialize")]
    for logger in loggers:
        logger.addFilter(drop)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger in loggers:
            logger.removeFilter(drop)


def _decomposed(program: Any, subject: str) -> Any:
    """Decomposes what the table lacks, which also makes the graph functional."""
    obstructed = {node: found for node in program.graph.nodes if (found := list(graph.obstacles(node)))}
    if not obstructed:
        return program
    rules = _rules_for({culprit.target for found in obstructed.values() for _, culprit in found})
    program = copy.copy(program)
    with _quietly():
        with attempting():
            return _expanded(program, obstructed, rules)
        # PyTorch would run the guards as it traces, and those about an example's base then fail.
        program._guards_code = []
        try:
            return program.run_decompositions(rules)
        except Exception as error:
            raise Error(f"PyTorch cannot decompose {subject}: {_summary(error)}") from error


def _rules_for(lacking: Collection[Any]) -> dict[Any, Any]:
    # An operator of the table is decomposed too, if some node uses it in a way that the table lacks.
    rules = {target: rule for target, rule in graph.all_decompositions().items() if target in lacking}
    if any(getattr(target, "namespace", "aten") != "aten" for target in lacking):
        # Other libraries' operators may be loaded at any time, and looking for them is slow.
        every = torch.export.default_decompositions().materialize()
        rules |= {target: rule for target, rule in every.items() if target.namespace != "aten"}
    return graph.decompositions() | rules


def _expanded(program: Any, nodes: Collection[Node], rules: Mapping[Any, Any]) -> Any:
    """Does to some nodes, in the same modes, what `run_decompositions` does to all. Updates the program."""
    if not all(isinstance(node.target, torch._ops.OperatorBase) for node in nodes):
        raise NeedsWholeGraphError("a call may enter a global mode, such as vmap's, that a later one leaves")
    internals, signature = torch.export.exported_program, program.graph_signature
    composites, others = internals._split_decomp_table_to_cia_and_python_decomp(dict(rules))
    examples = [node.meta["val"] for node in program.graph.find_nodes(op="placeholder")]
    fake_mode = torch._guards.detect_fake_mode([node.meta.get("val") for node in program.graph.nodes])
    with (
        torch.no_grad(),
        torch.export._trace._ignore_backend_decomps(),
        torch._export.utils._compiling_state_context(),
        internals._override_composite_implicit_decomp(composites),
    ):
        module, written = expand(
            program.graph_module,
            examples,
            Tracer(fake_mode, others, is_export=True),
            keeps=lambda node: node not in nodes,
            writable=[i for i in _unaliased(examples) if signature.input_specs[i].kind in _MUTATIONS],
        )
    mutations = [
        OutputSpec(_MUTATIONS[spec.kind], spec.arg, spec.target or spec.arg.name)
        for spec in map(signature.input_specs.__getitem__, written)
    ]
    program._graph_signature = replace(signature, output_specs=[*mutations, *signature.output_specs])
    program._graph_module = module
    return program


def _unaliased(examples: Sequence[Any]) -> list[int]:
    """Returns the positions of the tensors that share their memory with no other."""
    storages = {i: each.untyped_storage() for i, each in enumerate(examples) if torch.is_tensor(each)}
    counts = Counter(storages.values())
    return [i for i, storage in storages.items() if counts[storage] == 1]


def _with_input_names(guards: Sequence[str], program: Any) -> list[str]:
    """Puts the inputs' names in guards, where strict tracing has put their positions."""
    names = [
        spec.arg.name for spec in program.graph_signature.input_specs if spec.kind == InputKind.USER_INPUT
    ]
    return [
        re.sub(r"L\['flat_args'\]\[(\d+)\]", lambda found: f"L['{names[int(found[1])]}']", guard)
        for guard in guards
    ]


def _lower_bounds(program: Any) -> Iterator[str]:
    """Yields guards for `Dim(min=1)`. Tracing takes every dim to be at least 2, so the graph lacks these."""
    names = program.graph_signature.user_inputs
    for node in program.graph.find_nodes(op="placeholder"):
        for axis, extent in enumerate(getattr(node.meta["val"], "shape", ()) if node.name in names else ()):
            if (bounds := program.range_constraints.get(expression_of(extent))) and bounds.lower == 1:
                yield f"L['{node.name}'].size()[{axis}] >= 1"


def _inputs(program: Any) -> list[graph.Input]:
    """Describes each placeholder. A mutated buffer is an input; other buffers and parameters are weights."""
    signature = program.graph_signature
    changed = {spec.target for spec in signature.output_specs if spec.kind != OutputKind.USER_OUTPUT}
    stored = {**program.constants, **program.state_dict}
    # A module in which nothing requires a gradient was frozen for inference, and says nothing about training.
    parameters = set(signature.parameters)
    trainable = {name for name in parameters if stored[name].requires_grad} or parameters
    inputs = []
    for spec in signature.input_specs:
        if spec.kind in (InputKind.CUSTOM_OBJ, InputKind.TOKEN):
            raise Error(f'"{spec.arg.name}" is an object or an effect, and Ingot has only tensors')
        if spec.kind == InputKind.USER_INPUT:
            inputs.append(graph.Input(spec.arg.name))
        elif spec.target in changed:
            is_statistic = spec.target.rpartition(".")[2] in _STATISTICS
            inputs.append(graph.Input(spec.target, statistic=stored[spec.target] if is_statistic else None))
        else:
            inputs.append(graph.Input(spec.target, stored[spec.target], frozen=spec.target not in trainable))
    return inputs


def _variables(program: Any) -> dict[str, torch.Tensor]:
    """Returns the initial value of each buffer or parameter that the model changes."""
    stored = {**program.constants, **program.state_dict}
    variables = {}
    for spec in program.graph_signature.output_specs:
        if spec.kind in (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION):
            value = stored[spec.target].detach()
            if value.is_meta or isinstance(value, torch._subclasses.FakeTensor):
                raise Error(f'the buffer "{spec.target}" has no values; export the model with real weights')
            value = torch.view_as_real(value) if value.is_complex() else value
            # NumPy lacks the narrow floats. They are exact in float32, and the program converts them back.
            is_narrow = value.is_floating_point() and value.itemsize < 4
            variables[spec.target] = (value.float() if is_narrow else value).cpu()
    return variables


def _output_names(program: Any) -> list[str]:
    """A result is named by its path in what `forward` returns, and the new value of `x` is `x.next`."""
    results = iter(_paths(program.call_spec.out_spec))
    names: list[str] = []
    for spec in program.graph_signature.output_specs:
        is_result = spec.kind in (OutputKind.USER_OUTPUT, OutputKind.LOSS_OUTPUT)
        is_gradient = spec.kind in (OutputKind.GRADIENT_TO_PARAMETER, OutputKind.GRADIENT_TO_USER_INPUT)
        name = next(results) if is_result else f"{spec.target}.{'grad' if is_gradient else 'next'}"
        while name in names:
            name += "_"
        names.append(name)
    return names


def _paths(tree: Any, path: str = "") -> Iterator[str]:
    if tree.is_leaf():
        yield path or "output"
        return
    # A dict's context is its keys, a dataclass's starts with them, and a named tuple's is its type.
    keys = getattr(tree.context, "_fields", tree.context)
    if isinstance(keys, list) and keys and isinstance(keys[0], list):
        keys = keys[0]
    has_keys = isinstance(keys, list | tuple) and len(keys) == tree.num_children
    for position in range(tree.num_children):
        if has_keys:
            step = f"{path}.{keys[position]}" if path else str(keys[position])
        else:
            step = f"{path}.{position}" if path else f"output_{position}"
        yield from _paths(tree.child(position), step)
