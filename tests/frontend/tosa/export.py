"""Makes stored/exported.* with torch-mlir. Run it in .toolchain/pytorch after `./dev check tosa`."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch_mlir import fx

torch.manual_seed(0)
network = nn.Sequential(
    *[nn.Conv2d(3, 4, 3, 2, 1, bias=False), nn.BatchNorm2d(4), nn.ReLU6()],
    *[nn.Conv2d(4, 4, 3, 1, 1, groups=4), nn.ReLU(), nn.MaxPool2d(3, 2, 1)],
    *[nn.AvgPool2d(2), nn.Flatten(), nn.Linear(16, 5), nn.GELU(), nn.LayerNorm(5), nn.Softmax(-1)],
)
x = 4 * torch.randn(1, 3, 16, 16)
network(x)  # moves the batch norm's statistics
network.eval()

stem = Path(__file__).parent / "stored/exported"
module = fx.export_and_import(network, x, output_type="tosa")
stem.with_suffix(".mlir").write_text(str(module))
with stem.with_suffix(".mlirbc").open("wb") as file:
    module.operation.write_bytecode(file)
x = x.half()  # to keep the file small
np.savez(stem, x=x.numpy(), y=network(x.float()).detach().numpy())
