"""A process looks for CUDA once, so the tests on its emulator need processes of their own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.command import COMMAND
from tests.helpers.paths import BUILD

EMULATOR = BUILD / "cuda-emulator"


@pytest.mark.parametrize(
    "tests", ["emulated_device_arrays.py", "emulated_graphs.py", "emulated_libraries.py", "emulated_parts.py"]
)
def test_on_the_emulator(tests):
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name(tests)],
        env=os.environ | {"LD_LIBRARY_PATH": f"{EMULATOR}:{EMULATOR / 'libraries'}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_saved_module_needs_only_the_driver(tmp_path):
    (graph := tmp_path / "product.graph").write_text(
        "ingot 1\nfunction main(a: f32[n, 8], b: f32[8, 8]) {\n  y = matmul(a, b)\n  return y\n}\n"
    )
    (driver := tmp_path / "driver").mkdir()
    (driver / "libcuda.so.1").symlink_to(EMULATOR / "libcuda.so.1")
    a = np.arange(64, dtype="f").reshape(8, 8)
    np.save(tmp_path / "a.npy", a)

    def run(line, *folders):
        settings = {"INGOT_CUDA_LIBRARIES": "always", "INGOT_CUDA_LOG": "1"}
        environment = os.environ | settings | {"LD_LIBRARY_PATH": ":".join(map(str, folders))}
        return subprocess.run(
            [COMMAND, *line.split()],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        ).stderr

    run(f"compile {graph} --target cuda -o product.ingot", EMULATOR)
    for folders, outcome in (
        ([driver], "runs as generated"),
        ([driver, EMULATOR / "libraries"], "runs on cuBLASLt"),
    ):
        assert outcome in run("run product.ingot -i a=a.npy -i b=a.npy -o y.npz", *folders)
        np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], a @ a)
