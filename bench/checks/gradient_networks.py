"""PyTorch's side of gradients.py. Only the worker imports PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np

from bench.engines.sessions import Session, Shapes
from bench.models.inputs import Arrays

STEPS = 3
CLASSES = 10
# Ingot's names. The epsilon is large, or Adam would make whole steps of the rounding in a zero gradient.
OPTIMIZERS: dict[str, tuple[str, dict[str, Any]]] = {
    "SGD": ("SGD", {"learning_rate": 0.05, "momentum": 0.9, "weight_decay": 0.01}),
    "Nesterov": ("SGD", {"learning_rate": 0.05, "momentum": 0.9, "nesterov": True}),
    "Adam": ("Adam", {"learning_rate": 0.01, "epsilon": 1e-3, "weight_decay": 0.01}),
    "AdamW": (
        "Adam",
        {"learning_rate": 0.01, "epsilon": 1e-3, "weight_decay": 0.1, "decoupled_weight_decay": True},
    ),
}


def convolutional() -> Any:
    from torch import nn

    network = nn.Sequential(
        *(nn.Conv2d(3, 16, 5, stride=2, padding=2), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.SiLU(), nn.Conv2d(16, 32, 1), nn.GroupNorm(4, 32)),
        *(nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1), nn.Hardswish(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 24, 3, padding=2, dilation=2, groups=2), nn.Tanh(), nn.AvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(24 * 4 * 4, CLASSES)),
    )
    nn.init.uniform_(network[1].running_mean, -1, 1)
    return network


def transformer() -> Any:
    from torch import nn

    block = nn.TransformerEncoderLayer(64, 4, 128, activation="gelu", batch_first=True, norm_first=True)
    return nn.Sequential(
        nn.Embedding(50, 64), block, nn.LayerNorm(64), nn.Flatten(), nn.Linear(12 * 64, CLASSES)
    )


NETWORKS = {"cnn": convolutional, "transformer": transformer}


def samples(name: str) -> Arrays:
    random = np.random.default_rng(0)
    x = (
        random.standard_normal((6, 3, 32, 32), np.float32)
        if name == "cnn"
        else random.integers(0, 50, (6, 12))
    )
    return {"x": x, "labels": random.integers(0, CLASSES, 6)}


def with_loss(name: str) -> Any:
    """Returns a network in inference mode. No two weights are equal, since the exporter would merge them."""
    import torch

    class Judged(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = NETWORKS[name]()

        def forward(self, x: Any, labels: Any) -> Any:
            return torch.nn.functional.cross_entropy(self.network(x), labels)

    torch.manual_seed(0)
    module = Judged().eval()
    for parameter in module.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return module


def loss_of(module: Any, inputs: Arrays) -> Any:
    import torch

    module.zero_grad()
    loss = module(*map(torch.from_numpy, inputs.values()))
    loss.backward()
    return loss


def load_gradients(name: str, path: Path, shapes: Shapes, threads: int) -> Session:
    """Also writes the network to `path`, and beside that one whose weights are inputs."""
    import torch

    module, inputs = with_loss(name), samples(name)
    for file, has_weights in ((path, True), (path.with_suffix(".open.onnx"), False)):
        torch.onnx.export(
            module,
            tuple(map(torch.from_numpy, inputs.values())),
            file,
            input_names=list(inputs),
            dynamic_axes={each: {0: "batch"} for each in inputs},
            export_params=has_weights,
            do_constant_folding=False,
            dynamo=False,
        )

    def gradients(inputs: Arrays) -> Arrays:
        loss = loss_of(module, inputs).detach().numpy()
        return {"loss": loss} | {each: weight.grad.numpy() for each, weight in module.named_parameters()}

    return Session(gradients)


def load_steps(name: str, label: str, path: Path, shapes: Shapes, threads: int) -> Session:
    """A run gives how far each weight has moved."""
    import torch

    module, (kind, settings) = with_loss(name), OPTIMIZERS[label]
    spelled = {
        {"learning_rate": "lr", "epsilon": "eps"}.get(key, key): value for key, value in settings.items()
    }
    optimizer = getattr(torch.optim, kind)(module.parameters(), **spelled)
    first = {each: weight.detach().clone() for each, weight in module.named_parameters()}

    def moves(inputs: Arrays) -> Arrays:
        for _ in range(STEPS):
            loss_of(module, inputs)
            optimizer.step()
        return {each: (weight.detach() - first[each]).numpy() for each, weight in module.named_parameters()}

    return Session(moves)
