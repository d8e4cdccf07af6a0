"""The assembly of the register tiles of RISC-V, WebAssembly and Cortex-M."""

import re

import pytest

from tests.backend.cpu import test_inner_loops
from tests.backend.cpu.test_inner_loops import Arithmetic
from tests.helpers.command import output_of

files = test_inner_loops.files

# In f32, and in int8.
TARGETS = {
    "riscv64": (Arithmetic(r"fmadd\.s", 24), Arithmetic(r"mul\s", 9)),
    "riscv64:spacemit-x60": (Arithmetic(r"vfmacc\.vf", 24), Arithmetic(r"vwmacc\.vx", 24)),
    "wasm32": (Arithmetic(r"f32x4\.mul", 12), Arithmetic(r"i32x4\.dot_i16x8_s", 12)),
    "cortex-m4": (Arithmetic(r"vfma\.f32", 12), Arithmetic(r"smlad\s", 8)),
}

# RISC-V spills a vector by moving a whole register.
SPILL = re.compile(r"\(sp\)|^v[ls]\dr|\[sp\b|\.store")


def inner_loops(assembly):
    plain = re.sub(r"\s[@#] .*", "", assembly)
    return test_inner_loops.inner_loops(re.sub(r"(?m)^\s+loop\s*$", "end_loop:", plain))


@pytest.mark.parametrize("model", ["matmul", "conv"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_tile_keeps_its_sums_in_registers(files, target, model):
    for precision, arithmetic in zip(["f32", "int8"], TARGETS[target], strict=True):
        loops = inner_loops(
            output_of(f"show {files}/{model}.{precision}.graph --target {target} --stage asm")
        )
        tiles = [
            loop
            for loop in loops
            if sum(bool(re.match(arithmetic.pattern, line)) for line in loop) >= arithmetic.fewest
        ]
        assert tiles
        # Two rows by two columns of bytes take all of a Cortex-M's registers, so one address is loaded again.
        allowed = ["ldr"] if (target, precision) == ("cortex-m4", "int8") else []
        for loop in tiles:
            assert [line[:3] for line in loop if SPILL.search(line)] in ([], allowed), "\n".join(loop)
