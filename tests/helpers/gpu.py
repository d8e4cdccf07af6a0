"""Runs the command in an environment that chooses what stands in for a GPU."""

import os
import subprocess
from importlib.metadata import distribution

from tests.helpers.command import COMMAND
from tests.helpers.paths import BUILD

EMULATOR = {"LD_LIBRARY_PATH": str(BUILD / "cuda-emulator")}
NVRTC = {"LD_LIBRARY_PATH": str(distribution("nvidia-cuda-nvrtc-cu12").locate_file("nvidia/cuda_nvrtc/lib"))}
NO_DEVICES = {"OCL_ICD_VENDORS": os.devnull, "CUDA_VISIBLE_DEVICES": ""}


def command(*words, environment=None, through=()):
    return subprocess.run(
        [*through, COMMAND, *map(str, words)],
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        check=False,
    )
