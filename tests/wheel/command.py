"""The installed command. These checks use unittest, since a bare system has no pytest."""

import subprocess

import numpy as np


def command(line):
    subprocess.run(["ingot", *line.split()], check=True, stdout=subprocess.DEVNULL)


def command_result(model, array):
    """What `ingot run` gives for a model of one input and one output."""
    np.save("input.npy", array)
    command(f"run {model} -i input.npy -o output.npz")
    (result,) = np.load("output.npz").values()
    return result
