"""An installed Ingot beside PyTorch. trials.sh puts the models into the working folder."""

import importlib.metadata
import subprocess
import sys
import unittest

import numpy as np
from command import command, command_result

COMPILE = """
import sys, torch
layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
x = torch.rand(3, 4)
assert "ingot" not in sys.modules
with torch.no_grad():
    torch.testing.assert_close(torch.compile(layers, backend="ingot", fullgraph=True)(x), layers(x))
assert "libingot_llvm" in open("/proc/self/maps").read()
print(sys.modules["ingot"].__file__)
"""


class BesidePyTorch(unittest.TestCase):
    def test_the_command_takes_a_pt2(self):
        stored = np.load("small.npz")
        command("compile small.pt2 -o small.ingot")
        for model in ("small.pt2", "small.ingot"):
            np.testing.assert_allclose(command_result(model, stored["image"]), stored["logits"], atol=1e-5)

    def test_torch_compile_finds_the_back_end_by_its_entry_point(self):
        (entry,) = importlib.metadata.entry_points(group="torch_dynamo_backends", name="ingot")
        assert entry.dist.name == "ingot-compiler"
        assert subprocess.check_output([sys.executable, "-c", COMPILE], text=True).startswith(sys.prefix)
