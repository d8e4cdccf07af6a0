"""A process looks for CUDA once, so the tests on its emulator need processes of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from command import COMMAND

EMULATOR = COMMAND.parents[1] / "cuda-emulator"


@pytest.mark.parametrize("tests", ["emulated_graphs.py"])
def test_on_the_emulator(tests):
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name(tests)],
        env=os.environ | {"LD_LIBRARY_PATH": f"{EMULATOR}:{EMULATOR / 'libraries'}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
