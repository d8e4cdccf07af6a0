"""Writes small.pt2 beside this script, and small.npz with an input and what PyTorch gives for it."""

from pathlib import Path

import numpy as np
import torch


class Small(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Conv2d(1, 4, 3, stride=2)
        self.norm = torch.nn.LayerNorm(4)
        self.head = torch.nn.Linear(4, 3)

    def forward(self, image):
        tokens = self.norm(self.convolution(image).relu().flatten(2).transpose(1, 2))
        mixed = torch.nn.functional.scaled_dot_product_attention(tokens, tokens, tokens)
        return {"logits": self.head(mixed.mean(1))}


torch.manual_seed(0)
module, folder = Small().eval(), Path(__file__).parent
program = torch.export.export(
    module, (torch.randn(2, 1, 7, 7),), dynamic_shapes=({0: torch.export.Dim("batch")},)
)
for node in program.graph.nodes:
    node.meta.pop("stack_trace", None)  # which names this machine's folders
torch.export.save(program, folder / "small.pt2")
image = torch.randn(3, 1, 7, 7)
np.savez(folder / "small.npz", image=image.numpy(), logits=module(image)["logits"].detach().numpy())
