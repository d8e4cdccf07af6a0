"""The back end of torch.compile. docs/pytorch.md describes it.

AOTAutograd turns what Dynamo captures into functional graphs: one for inference, or a forward and a backward
one. It also applies their mutations to the inputs. Each graph is cut into segments that Ingot compiles, and
what is left of it is an FX graph that calls them.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

from ingot import Error, compile
from ingot._torch.freezing import Freezer
from ingot._torch.graph import decompositions
from ingot._torch.partition import partition
from ingot._torch.segment import Compiler, Segment

OPTIONS = ("target", "precision", "threads", "rules", "disable", "cache", "tuning", "freeze")

_reported: set[str] = set()


def compile_graph(
    module: GraphModule, examples: Sequence[Any], *, options: Mapping[str, Any] = {}, mode: str | None = None
) -> Any:
    """The entry point that the name "ingot" stands for."""
    if mode is not None:
        raise Error(f"Ingot has no mode {mode!r}; leave it out, and use `options`")
    if unknown := [name for name in options if name not in OPTIONS]:
        raise Error(f"Ingot has no option {unknown[0]!r}; it has {', '.join(OPTIONS)}")
    # Dynamo calls again when PyTorch's number of threads has changed.
    settings = {"threads": torch.get_num_threads(), **options}
    freezes = settings.pop("freeze", True)
    compiler = partial(compile, **settings)

    def for_training(graph: GraphModule, _: object) -> Any:
        return _lower(graph, compiler, set())

    def for_inference(graph: GraphModule, _: object) -> Any:
        return _lower(graph, compiler, _parameters_of(graph) if freezes else set())

    return aot_autograd(
        fw_compiler=for_training,
        bw_compiler=for_training,
        inference_compiler=for_inference,
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
    )(module, examples)


def _parameters_of(module: GraphModule) -> set[Node]:
    """The inputs that are a module's parameters, buffers or attributes, and that the graph leaves alone."""
    facts = TracingContext.get().fw_metadata
    inputs = module.graph.find_nodes(op="placeholder")
    return {inputs[i] for i in set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)}


def _lower(module: GraphModule, compiler: Compiler, parameters: Set[Node]) -> Callable[[list[Any]], Any]:
    def make_segment(part: GraphModule, operands: Sequence[Node]) -> Callable[..., Sequence[Any]]:
        return Freezer(Segment(part, compiler), [i for i, node in enumerate(operands) if node in parameters])

    rest, lacking = partition(module, make_segment)
    for name in sorted(lacking - _reported):
        warnings.warn(f"Ingot lacks {name}, so that runs in PyTorch", stacklevel=1)
        _reported.add(name)

    def call(arguments: list[Any]) -> Any:
        return rest.forward(*arguments)

    call._boxed_call = True  # type: ignore[attr-defined]
    return call
