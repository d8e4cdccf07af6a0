"""Rewrites what PyTorch's decompositions would hide from a trainer.

They turn alpha dropout into plain arithmetic on random numbers, which inference could no longer leave out,
and they inline a `torch.no_grad()` block, through which gradients would then pass.
"""

import copy
from typing import Any

import torch
from torch.fx import Node

_ALPHA = 1.7580993408473766  # SELU's alpha times its scale


def preserved(program: Any) -> Any:
    """Returns an equivalent exported program, and leaves the given one unchanged."""
    if not any(_is_alpha_dropout(node) or _is_without_gradients(node) for node in program.graph.nodes):
        return program
    program = copy.copy(program)
    program._graph_module = copy.deepcopy(program.graph_module)
    for node in list(program.graph.nodes):
        if _is_alpha_dropout(node):
            by_channel = node.target.overloadpacket is torch.ops.aten.feature_alpha_dropout
            node.target, node.args = _alpha_dropout, (*node.args[:2], by_channel)
        elif _is_without_gradients(node):
            for result in list(node.users):
                _detach(result)
    program.graph_module.recompile()
    return program


def _is_alpha_dropout(node: Node) -> bool:
    aten = torch.ops.aten
    is_one = node.target in (aten.alpha_dropout.default, aten.feature_alpha_dropout.default)
    return is_one and bool(node.args[2]) and node.args[1] not in (0, 1)


def _is_without_gradients(node: Node) -> bool:
    return node.target is torch.ops.higher_order.wrap_with_set_grad_enabled and not node.args[0]


def _alpha_dropout(x: torch.Tensor, probability: float, by_channel: bool) -> torch.Tensor:
    shape = [*x.shape[:2], *[1] * (x.ndim - 2)] if by_channel else x.shape
    # Plain dropout leaves a 1 as it is only in inference.
    noise = torch.native_dropout(torch.ones(shape), probability, True)[0]
    scale = ((_ALPHA**2 * probability + 1) * (1 - probability)) ** -0.5
    dropped = (torch.where(noise == 0, -_ALPHA, x) + _ALPHA * probability) * scale
    return torch.where(noise == 1, x, dropped)


def _detach(node: Node) -> None:
    if not isinstance(node.meta.get("val"), torch.Tensor):
        return
    with node.graph.inserting_after(node):
        detached = node.graph.call_function(torch.ops.aten.detach.default, (node,))
    detached.meta = dict(node.meta)
    node.replace_all_uses_with(detached, lambda user: user is not detached and user.op != "output")
