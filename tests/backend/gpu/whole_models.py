"""Whole models on the GPU targets with no GPU, through the command, since the emulator needs a process."""

import tempfile
from pathlib import Path

import ingot
import numpy as np

from bench.comparison import check_variation, relative_error
from tests.helpers.gpu import EMULATOR, command

# Each device's target, and what it needs in the environment.
DEVICES = {"pocl": ("opencl", {}), "emulator": ("cuda", EMULATOR)}


def fixing(arrays):
    return [f"--shape={name}={'x'.join(map(str, array.shape))}" for name, array in arrays.items()]


def error_on(device, precision, source, make_inputs):
    """The relative L2 error against the CPU, on the inputs of seed 0."""
    arrays, reference = make_inputs(seed=0), ingot.compile(source, threads=1)
    expected = reference.run(arrays)
    check_variation(expected, reference.run(make_inputs(seed=1)))
    target, environment = DEVICES[device]
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        np.savez(inputs, **arrays)
        options = ["--target", target, "--precision", precision, *fixing(arrays)]
        result = command("run", source, *options, "-i", inputs, "-o", outputs, environment=environment)
        assert result.returncode == 0, result.stderr
        with np.load(outputs) as actual:
            return relative_error(dict(actual), expected)
