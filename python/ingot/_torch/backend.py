"""The back end of torch.compile. docs/reference/pytorch.md describes it.

What Dynamo captures becomes functional graphs of ATen's operators. inference.py makes one where it can.
Otherwise AOTAutograd makes one for inference, or a forward and a backward one, and applies their mutations to
the inputs. Each graph is cut into segments that Ingot compiles, and what is left of it is an FX graph that
calls them.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

from ingot import Error, _options, compile
from ingot._torch import inference
from ingot._torch.freezing import Freezer
from ingot._torch.graph import decompositions
from ingot._torch.operators.indexing import check_one_hot_labels
from ingot._torch.parameters import is_cheaper_in_place, is_weight, parameters_of, split_tied_tables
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
        facts = TracingContext.get().fw_metadata
        return with_constants(graph, set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices))

    def with_constants(graph: GraphModule, candidates: Iterable[int]) -> Any:
        if freeze is False:
            return without_constants(graph, "freeze=False")
        constants = parameters_of(graph, candidates)
        repeated = split_tied_tables(graph, constants) if reads_in_place else []
        cheap = set(filter(is_cheaper_in_place, constants)) if reads_in_place else set()

        def make_segment(part: GraphModule, operands: Sequence[Node]) -> Freezer:
            positions = [i for i, node in enumerate(operands) if node in constants]
            required = [i for i in positions if quantizes and is_weight(operands[i])]
            in_place = [i for i in positions if operands[i] in cheap]
            if not quantizes:  # later segments leave the one copy of these parameters to this one
                constants.difference_update(set(operands) - cheap)
            return Freezer(Segment(part, compiler), positions, required, in_place, checks_contents=not freeze)

        return _lower(graph, make_segment, repeated)

    check_one_hot_labels(module)
    if (lowered := inference.to_aten(module, examples)) is not None:
        call = with_constants(lowered, inference.static_inputs(module))
        return inference.with_dynamic_results(call, lowered)
    module.recompile()
    return aot_autograd(
        fw_compiler=for_training,
        bw_compiler=for_training,
        inference_compiler=for_inference,
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
    )(module, examples)


def _lower(
    module: GraphModule, make_segment: SegmentMaker, repeated: Sequence[int] = ()
) -> Callable[[list[Any]], Any]:
    """The module's last inputs are the arguments at the positions `repeated`, once more."""
    rest, lacking = partition(module, make_segment)
    for name in sorted(lacking - _reported):
        warnings.warn(f"Ingot lacks {name}, so that runs in PyTorch", stacklevel=1)
        _reported.add(name)

    def call(arguments: list[Any]) -> Any:
        return rest.forward(*arguments, *map(arguments.__getitem__, repeated))

    call._boxed_call = True  # type: ignore[attr-defined]
    return call
