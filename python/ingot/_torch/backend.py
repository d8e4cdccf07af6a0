"""The back end of torch.compile. docs/reference/pytorch.md describes it.

AOTAutograd turns what Dynamo captures into functional graphs: one for inference, or a forward and a backward
one. It also applies their mutations to the inputs. Each graph is cut into segments that Ingot compiles, and
what is left of it is an FX graph that calls them.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node

from ingot import Error, _options, compile
from ingot._torch.freezing import Freezer
from ingot._torch.graph import decompositions
from ingot._torch.operators.indexing import check_one_hot_labels
from ingot._torch.parameters import is_cheaper_in_place, is_weight, parameters_of
from ingot._torch.partition import SegmentMaker, partition
from ingot._torch.segment import Segment

# Each segment is a model of its own. One seed would give them all the same random numbers.
OPTIONS = (
    *(name for name, row in _options.OPTIONS.items() if not row.needs_whole_model and row.kind != "running"),
    "freeze",
)
_FLOAT_PRECISIONS = ("f32", "bf16", "f16", "tf32")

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
    freeze = settings.pop("freeze", None)
    if not isinstance(freeze, bool | None):
        raise Error(f"the option freeze is True, False or None, not {freeze!r}")
    compiler = partial(compile, **settings)
    precisions = [settings.get("precision", "f32"), *(settings.get("rules") or {}).values()]
    quantizes = any(precision not in _FLOAT_PRECISIONS for precision in precisions)
    # On a GPU an input is uploaded in each call, and in bf16 it is rounded in each.
    reads_in_place = settings.get("target", "cpu") == "cpu" and all(each == "f32" for each in precisions)

    def without_constants(graph: GraphModule, reason: str) -> Any:
        if quantizes:
            raise Error(f"this precision quantizes weights as it compiles them, which {reason} rules out")
        unfrozen = partial(Freezer, parameters=[], required=[], in_place=[], checks_contents=False)
        return _lower(graph, lambda part, _: unfrozen(Segment(part, compiler)))

    def for_training(graph: GraphModule, _: object) -> Any:
        return without_constants(graph, "a call outside torch.no_grad()")

    def for_inference(graph: GraphModule, _: object) -> Any:
        if freeze is False:
            return without_constants(graph, "freeze=False")
        constants = parameters_of(graph)
        cheap = set(filter(is_cheaper_in_place, constants)) if reads_in_place and not freeze else set()

        def make_segment(part: GraphModule, operands: Sequence[Node]) -> Freezer:
            positions = [i for i, node in enumerate(operands) if node in constants]
            required = [i for i in positions if quantizes and is_weight(operands[i])]
            in_place = [i for i in positions if operands[i] in cheap]
            return Freezer(Segment(part, compiler), positions, required, in_place, checks_contents=not freeze)

        return _lower(graph, make_segment)

    check_one_hot_labels(module)
    return aot_autograd(
        fw_compiler=for_training,
        bw_compiler=for_training,
        inference_compiler=for_inference,
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
    )(module, examples)


def _lower(module: GraphModule, make_segment: SegmentMaker) -> Callable[[list[Any]], Any]:
    rest, lacking = partition(module, make_segment)
    for name in sorted(lacking - _reported):
        warnings.warn(f"Ingot lacks {name}, so that runs in PyTorch", stacklevel=1)
        _reported.add(name)

    def call(arguments: list[Any]) -> Any:
        return rest.forward(*arguments)

    call._boxed_call = True  # type: ignore[attr-defined]
    return call
