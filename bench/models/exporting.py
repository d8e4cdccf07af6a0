"""A PyTorch module from plain tensors to plain tensors, as the exporters want it, and its export to ONNX."""

from dataclasses import dataclass
from pathlib import Path

import torch

from bench.models import inputs
from bench.models.inputs import Arrays

Axes = dict[str, dict[int, str]]  # the symbolic dims of each input or output

BATCH = {0: "batch"}
SEQUENCES = {0: "batch", 1: "length"}
IMAGES = {0: "batch", 2: "height", 3: "width"}


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    example: Arrays
    input_axes: Axes
    outputs: Axes
    pretrained: bool = True

    def run(self, arrays: Arrays) -> Arrays:
        with torch.no_grad():
            results = self.module(*(torch.from_numpy(arrays[name]) for name in self.example))
        tensors = results if isinstance(results, tuple) else (results,)
        return {name: tensor.numpy() for name, tensor in zip(self.outputs, tensors, strict=True)}


class Positional(torch.nn.Module):
    """Passes tensors to a module of transformers by name, and picks its results by name."""

    def __init__(self, module: torch.nn.Module, arguments: Axes, results: Axes, **options: bool) -> None:
        super().__init__()
        self.module, self.arguments, self.results, self.options = module, arguments, results, options

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.module(**dict(zip(self.arguments, tensors, strict=True)), **self.options)
        return tuple(outputs[name] for name in self.results)


def by_name(module: torch.nn.Module, example: Arrays, axes: Axes, outputs: Axes, **options: bool) -> Network:
    return Network(Positional(module, axes, outputs, **options).eval(), example, axes, outputs)


def settle(module: torch.nn.Module) -> None:
    """Makes random weights meaningful. With the defaults, the signal dies out and any output would pass."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                torch.nn.init.normal_(layer.bias, std=0.05)
        elif isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, mean=0.3, std=0.2)
            layer.momentum = None  # a plain average over the batches below
        elif getattr(layer, "gamma", None) is not None:  # ConvNeXt's scale of a branch
            torch.nn.init.uniform_(layer.gamma, 0.1, 0.5)
    module.train()
    with torch.no_grad():
        for seed in range(100, 103):
            module(torch.from_numpy(inputs.pixels(4, 224, 224, seed)))


def export(network: Network, exporter: str, path: Path) -> None:
    example = tuple(map(torch.from_numpy, network.example.values()))
    shapes = torch.export.ShapesCollection()
    for name, tensor in zip(network.example, example, strict=True):
        shapes[tensor] = network.input_axes[name]
    options = {
        "torchscript": {"dynamo": False, "dynamic_axes": network.input_axes | network.outputs},
        "dynamo": {
            "dynamo": True,
            "dynamic_shapes": shapes.dynamic_shapes(network.module, example),
            "external_data": True,
        },
    }
    torch.onnx.export(
        network.module,
        example,
        path,
        input_names=list(network.example),
        output_names=list(network.outputs),
        verbose=False,
        **options[exporter],
    )
