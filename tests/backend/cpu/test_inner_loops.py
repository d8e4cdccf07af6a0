"""The assembly of the register tiles, for processors that cannot be timed here."""

import re
from dataclasses import dataclass

import ingot
import pytest

from tests.helpers.command import output_of
from tests.helpers.quantizable import linear, network, normal


@dataclass(frozen=True)
class Arithmetic:
    """A pattern for a multiply-add, and the fewest of them in an iteration of the tallest tile's loop."""

    pattern: str
    fewest: int


FMLA = Arithmetic(r"fmla\s+v\d+\.4s, v\d+\.4s, v\d+\.s\[\d\]", 64)
FMA_512 = Arithmetic(r"vfmadd\d+ps\s.*%zmm", 24)

# In f32, and in int8.
TARGETS = {
    "x86-64-v2": (Arithmetic(r"mulps\s", 12), Arithmetic(r"pmaddwd\s", 12)),
    "x86-64-v3": (Arithmetic(r"vfmadd\d+ps\s.*%ymm", 12), Arithmetic(r"vpmaddwd\s.*%ymm", 12)),
    "x86-64-v4": (FMA_512, Arithmetic(r"vpmaddwd\s.*%zmm", 24)),
    "x86-64-v4+avx512vnni": (FMA_512, Arithmetic(r"vpdpbusd\s.*%zmm", 24)),
    "aarch64": (FMLA, Arithmetic(r"smlal2?\s.*\.h\[\d\]", 128)),
    "aarch64:neoverse-n1": (FMLA, Arithmetic(r"sdot\s.*\.4b\[\d\]", 64)),
    "aarch64:neoverse-v1": (FMLA, Arithmetic(r"usmmla\s", 32)),
}

COMMENT = re.compile(r"\s(#|//)\s.*")
STACK = re.compile(r"\(%rsp[,)]|\[sp\b")


def inner_loops(assembly):
    """Each run of instructions from a label to a branch back to it."""
    start, body = None, []
    for line in (COMMENT.sub("", line).strip() for line in assembly.splitlines()):
        if line.endswith(":"):
            start, body = line.removesuffix(":"), []
        elif line and line[0].isalpha():
            body.append(line)
            if line.split()[-1] == start:
                yield body.copy()


def assert_tight(arguments, arithmetic):
    loops = inner_loops(output_of(f"show {arguments} --stage asm"))
    counts = [(sum(bool(re.match(arithmetic.pattern, line)) for line in loop), loop) for loop in loops]
    assert max(count for count, _ in counts) >= arithmetic.fewest
    for count, loop in counts:
        assert count == 0 or not any(map(STACK.search, loop)), "\n".join(loop)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    matmul = network("m (float[120, 192] x) => (float[120, 96] y) { y = MatMul(x, w) }", w=(192, 96))
    # Strides keep it from Winograd's algorithm.
    conv = network(
        "c (float[1, 32, 25, 21] x) => (float[1, 48, 12, 10] y) { y = Conv<strides = [2, 2]>(x, w) }",
        w=(48, 32, 3, 3),
    )
    for name, model, x in [("matmul", matmul, normal(120, 192)), ("conv", conv, normal(1, 32, 25, 21))]:
        ingot.read(model).save(folder / f"{name}.f32.graph")
        ingot.quantize(model, "int8", [{"x": x}], by_layer=False).program.save(folder / f"{name}.int8.graph")
    ingot.read(linear(normal(128, 256))).save(folder / "rows.graph")
    return folder


@pytest.mark.parametrize("model", ["matmul", "conv"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_tile_multiplies_vectors_and_spills_nothing(files, target, model):
    for precision, arithmetic in zip(["f32", "int8"], TARGETS[target], strict=True):
        assert_tight(f"{files}/{model}.{precision}.graph --target {target}", arithmetic)


@pytest.mark.parametrize(
    ("options", "arithmetic"),
    [
        ("--target aarch64", FMLA),
        ("--target aarch64 --precision w4", Arithmetic(FMLA.pattern, 48)),
        ("--target aarch64 --precision w4 --dim n=1", Arithmetic(r"fmla\s.*\.4s", 16)),
        ("--target aarch64+dotprod --precision int8 --dim n=1", Arithmetic(r"sdot\s", 32)),
        ("--target aarch64+i8mm --precision int8 --dim n=1", Arithmetic(r"(us|su)dot\s", 32)),
        ("--target aarch64+bf16 --precision bf16", Arithmetic(r"bfmmla\s", 32)),
    ],
)
def test_nor_does_neon_with_one_row_or_any_number(files, options, arithmetic):
    assert_tight(f"{files}/rows.graph {options}", arithmetic)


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
    assembly = output_of(f"show {path} --stage asm --target {target}")
    loops = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)+?)\tj\w+\t\1$", assembly, re.MULTILINE)
    inner = max((body for _, body in loops), key=lambda body: body.count(multiply))
    assert len(re.findall(rf"{multiply}.*%{register}", inner)) >= sums
    assert "%rsp" not in inner
