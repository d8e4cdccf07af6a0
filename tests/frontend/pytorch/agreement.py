"""Holds a compiled model against eager PyTorch."""

import ingot
import numpy as np
import torch
from torch.utils import _pytree as pytree

TOLERANCES = {torch.bfloat16: 3e-2, torch.float16: 4e-3, torch.float32: 1e-4, torch.float64: 1e-7}


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def to_tensor(array):
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def as_pairs(value):
    """A model takes and gives a complex tensor as a real one, with one more axis."""
    is_complex = isinstance(value, torch.Tensor) and value.is_complex()
    return torch.view_as_real(value.resolve_conj()) if is_complex else value


def assert_same(arrays, expected):
    leaves = [as_pairs(leaf) for leaf in pytree.tree_leaves(expected) if leaf is not None]
    wanted = [leaf if isinstance(leaf, torch.Tensor) else torch.from_numpy(np.array(leaf)) for leaf in leaves]
    arrays = arrays if isinstance(arrays, tuple) else [arrays]
    for array, tensor in zip(arrays, wanted, strict=True):
        tolerance = TOLERANCES.get(tensor.dtype, 0)
        torch.testing.assert_close(
            to_tensor(array), tensor.detach(), rtol=tolerance, atol=tolerance, equal_nan=True
        )


def export(module, *inputs, dynamic=None):
    """`dynamic` has an entry for each input."""
    if not isinstance(module, torch.nn.Module):
        module, dynamic = Function(module), dynamic and (tuple(dynamic),)
    return torch.export.export(module, inputs, dynamic_shapes=dynamic)


def agrees(module, example, *others, dynamic=None, target="cpu"):
    """Exports for the example, and runs the model on that and on the other inputs."""
    model = ingot.compile(export(module, *example, dynamic=dynamic), target=target)
    for inputs in (example, *others):
        assert_same(model(*map(as_pairs, inputs)), module(*inputs))
    return model
