"""Each file in tests/passes is a program, the arguments of `ingot show` for it, and FileCheck lines."""

import re
import subprocess
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parents[1] / "passes").glob("*.graph"))


def show(path, *arguments):
    return subprocess.run(
        ["ingot", "show", path, *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_pass(path):
    text = show(path, *path.read_text().splitlines()[0].removeprefix("// show:").split())
    verdict = subprocess.run(["FileCheck", path], input=text, capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr


@pytest.mark.parametrize(
    ("target", "multiply", "register", "sums"),
    [
        ("x86-64-v2", "mulps", "xmm", 8),
        ("x86-64-v3", "vfmadd", "ymm", 12),
        ("x86-64-v4", "vfmadd", "zmm", 24),
    ],
)
def test_the_tile_fills_the_registers_and_spills_none(tmp_path, target, multiply, register, sums):
    path = tmp_path / "product.graph"
    path.write_text("ingot 1 function main(a: f32[360, 256], b: f32[256, 192]) { y = matmul(a, b) return y }")
    assembly = show(path, "--stage", "asm", "--target", target)
    loops = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)+?)\tj\w+\t\1$", assembly, re.MULTILINE)
    inner = max((body for _, body in loops), key=lambda body: body.count(multiply))
    assert len(re.findall(rf"{multiply}.*%{register}", inner)) >= sums
    assert "%rsp" not in inner
