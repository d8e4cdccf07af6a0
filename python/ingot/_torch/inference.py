"""Lowers a graph of Dynamo's without AOTAutograd, if it records no gradients and writes to no input.

Such a graph needs only what expansion.py does, which takes a fraction of AOTAutograd's time.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._dynamo  # which must precede runtime_wrappers, since they import each other
from torch._functorch._aot_autograd import runtime_wrappers
from torch._guards import TracingContext
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from ingot._torch.expansion import attempting, expand
from ingot._torch.graph import decompositions
from ingot._torch.operators.movement import base_of
from ingot._torch.tracing import Tracer


def to_aten(module: GraphModule, examples: Sequence[Any]) -> GraphModule | None:
    """Returns a functional graph of ATen's operators, or None if only AOTAutograd can make one."""
    if torch._C._is_any_autocast_enabled():
        return None
    _erase_inert_calls(module)
    if not all(map(_is_plain, module.graph.nodes)):
        return None
    context = TracingContext.get()
    with attempting():
        tracer = Tracer(context.fake_mode, decompositions(), is_export=False)
        lowered, _ = expand(module, [_to_fake(example, context) for example in examples], tracer)
        # AOTAutograd replays a view of such an input, to give it the right place in autograd's graph.
        bases = [base_of(result).meta["val"] for result in lowered.graph.output_node().all_input_nodes]
        if not any(getattr(base, "requires_grad", False) for base in bases):
            return lowered
    return None


def static_inputs(module: GraphModule) -> list[int]:
    """Returns the positions of the inputs that Dynamo found to be parameters, buffers or attributes."""
    return [
        position
        for position, node in enumerate(module.graph.find_nodes(op="placeholder"))
        if node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    ]


def with_dynamic_results(call: Callable[[list[Any]], Any], module: GraphModule) -> Callable[..., Any]:
    """Wraps a lowered graph for Dynamo, and marks its results' dynamic dims as AOTAutograd does.

    A later graph that takes such a result is then dynamic at once, which saves a recompile.
    """
    dynamic = {
        position: axes
        for position, result in enumerate(module.graph.output_node().args[0])
        if (axes := _dynamic_axes(result))
    }
    mark = getattr(runtime_wrappers, "mark_dynamo_propagated_dynamic_indices", None)

    def run(*arguments: Any) -> Any:
        results = call(list(arguments))
        for position, axes in dynamic.items():
            mark(results[position], axes)  # type: ignore[misc]
        return results

    return run if mark else lambda *arguments: call(list(arguments))


def _dynamic_axes(result: object) -> set[int]:
    shape = getattr(result.meta["val"], "shape", ()) if isinstance(result, Node) else ()
    return {axis for axis, size in enumerate(shape) if not isinstance(size, int)}


def _erase_inert_calls(module: GraphModule) -> None:
    """Erases logging, and the regions that disable autocast in a graph that never enables it."""
    enter, leave = torch.amp._enter_autocast, torch.amp._exit_autocast
    regions = module.graph.find_nodes(op="call_function", target=enter)
    is_never_enabled = all(region.args[2:3] == (False,) for region in regions)
    for target in torch._C._log_api_usage_once, *((leave, enter) if is_never_enabled else ()):
        for node in module.graph.find_nodes(op="call_function", target=target):
            if not node.users:
                module.graph.erase_node(node)


def _is_plain(node: Node) -> bool:
    """Whether a node only computes on ordinary tensors and sizes, and records no gradient.

    A node without such a value may switch a global mode, such as autocast, and so must not even be traced.
    """
    if node.op in ("get_attr", "output") or node.target is operator.setitem:
        return True
    values = [each for each in pytree.tree_leaves(node.meta.get("example_value")) if each is not None]
    return node.op != "call_module" and bool(values) and all(map(_is_plain_value, values))


def _is_plain_value(value: Any) -> bool:
    if type(value) is FakeTensor:
        return not (value.requires_grad and torch.is_grad_enabled())
    return isinstance(value, torch.SymInt | torch.SymBool | torch.Size)


def _to_fake(example: Any, context: Any) -> Any:
    """Converts an input as Dynamo did, so that its sizes have the same symbols."""
    if not isinstance(example, torch.Tensor):
        return example
    symbols = context.tensor_to_context[example]
    return context.fake_mode.from_tensor(
        example, static_shapes=False, symbolic_context=symbols, source=symbols.tensor_source, trace=False
    )
