"""Stand-alone libraries for other processors, linked with no C library and run in emulators and in Node."""

import json
import re

import ingot
import numpy as np
import pytest

from tests.backend.standalone import scalar_operators
from tests.helpers import platforms, quantizable
from tests.helpers.command import error_of, output_of
from tests.helpers.libraries import Library, RunError
from tests.helpers.onnx_models import floats
from tests.helpers.paths import ROOT
from tests.helpers.small_models import model_of

DIGITS = ROOT / "examples/digits"

on_each_target = pytest.mark.parametrize("target", [*platforms.FOREIGN_TARGETS, "riscv64:spacemit-x60"])


def program(text):
    return ingot.parse("ingot 1\n" + text)


def symbols_of(path, kind):
    listing = platforms.output_of(["llvm-nm", f"--{kind}-only", "--format=just-symbols", path]).decode()
    return {line for line in listing.split() if not line.endswith(":")}


def library_for(target, source, folder, **options):
    library = Library(source, folder, target=target, **options)
    needed = symbols_of(library.path, "undefined") - symbols_of(library.path, "defined")
    assert needed <= {"memcpy", "memset", "__stack_pointer", "__indirect_function_table"}
    return library


@on_each_target
def test_a_convolutional_network_of_any_batch_on_a_lent_pool(tmp_path, target):
    library = library_for(target, quantizable.residual_network(), tmp_path, embed_weights=False)
    library.assert_agrees(quantizable.images(3), workers=3)


CHECK_WEIGHTS = """
#include "net.h"

void test_write(const void* data, size_t bytes);

static unsigned char weights[] __attribute__((aligned(64))) = {%s};

static void check(size_t bytes) {
  const char status = (char)net_check_weights(weights, bytes);
  test_write(&status, 1);
}

int test_main(void) {
  check(sizeof weights);
  check(sizeof weights - 1);
  for (size_t i = 0; i < sizeof weights; ++i) {
    weights[i] ^= 0x80;
    check(sizeof weights);
    weights[i] ^= 0x80;
  }
  return 0;
}
"""


@pytest.mark.parametrize(
    ("target", "count"),
    [("cpu", 0), ("cpu", 13), *((each, 111) for each in ["cpu", *platforms.FOREIGN_TARGETS])],
)
def test_damage_to_any_byte_of_the_weights_is_found(tmp_path, target, count):
    source = program(f"fn main(x: u8[{count}], w: u8[{count}]) {{ x + w }}")
    source = source.with_weights({"w": np.arange(count, dtype=np.uint8)})
    library = library_for(target, source, tmp_path, embed_weights=False)
    weights = (tmp_path / "net.weights").read_bytes()
    (tmp_path / "check.c").write_text(CHECK_WEIGHTS % ",".join(map(str, weights)))
    sound, short, *damaged = platforms.run(target, [tmp_path / "check.c"], [library.path], tmp_path)
    assert (sound, short, damaged) == (0, 1, [1] * len(weights))


@pytest.fixture(scope="module")
def quantized():
    return ingot.quantize(
        quantizable.residual_network(), "int8", [quantizable.images()], by_layer=False
    ).program


@on_each_target
def test_int8(tmp_path, quantized, target):
    library, feeds = library_for(target, quantized, tmp_path, dims={"n": 2}), quantizable.images(2, seed=1)
    # The interpreter multiplies floats, so a few quantized values round the other way.
    assert quantizable.relative_error(library.run(feeds)["y"], library.reference.run(feeds)["y"]) < 2e-3


@pytest.mark.parametrize("target", ["riscv64+v", "wasm32", "cortex-m4"])
def test_products_of_integers_are_exact(tmp_path, target):
    model = model_of("""
    products (int8[5, 19] a, uint8[5, 19] b, int8[19, 9] w) => (int32[5, 9] signed, int32[5, 9] unsigned) {
        signed = MatMulInteger(a, w)
        unsigned = MatMulInteger(b, w)
    }""")
    stored_integers = np.random.default_rng(0).integers(-128, 128, (19, 19), np.int8)
    a, b, w = stored_integers[:5], stored_integers[5:10].view(np.uint8), stored_integers[:, 10:]
    outputs = library_for(target, model, tmp_path).run({"a": a, "b": b, "w": w})
    np.testing.assert_array_equal(list(outputs.values()), np.stack([a, b]) @ w.astype(np.int32))


CONTROL = """
fn main(x: f32[n], iterations: i64, planes: u8[4, n]) {
  fn grow(rows, left) { if left == 0 { rows } else { grow(concat(rows, rows * 2, axis = 0), left - 1) } }
  fn count_up(k) { if k == 0 { Nil } else { Cons(k, count_up(k - 1)) } }
  let step = if sum(x) > 0 { fn(v) => v + x[iterations] } else { fn(v) => v / 2 };
  (
    grown = grow(x, iterations % 8),
    total = List.fold(fn(total, k) => step(total) * cast(k, f32), 1.0, count_up(iterations)),
    pixels = transpose(planes),
  )
}
"""


@on_each_target
def test_control_flow_recursion_and_failures(tmp_path, target):
    library = library_for(target, program(CONTROL), tmp_path)
    feeds = {"x": floats(21) ** 2, "planes": np.arange(84, dtype=np.uint8).reshape(4, 21)}
    library.assert_agrees(feeds | {"iterations": np.int64(4)})
    with pytest.raises(RunError, match="recursion is too deep"):
        library.run(feeds | {"iterations": np.int64(1 << 20)})


AWKWARD = {
    "f32": [
        "floor(x)",
        "round(x)",
        "x % y",
        "sin(x)",
        "cast(x, f64)",
        "cast(x, f16)",
        "cast(x, bf16)",
        scalar_operators.to_integer("i64"),
    ],
    "f64": [
        "x - y",
        "x * y",
        "x / y",
        "sqrt(x)",
        "x <= y",
        "ceil(x)",
        "exp(x)",
        "cast(x, f32)",
        scalar_operators.to_integer("u64"),
    ],
    "i64": [
        "x / divisor",
        "x % 7",
        "cast(x, f32)",
        "cast(x, f64)",
        "bitcast(x, u64) / bitcast(divisor, u64)",
    ],
}


@on_each_target
@pytest.mark.parametrize("dtype", AWKWARD)
def test_what_toolchains_leave_to_their_libraries(tmp_path, target, dtype):
    library = library_for(target, scalar_operators.program_of(dtype, AWKWARD[dtype]), tmp_path)
    scalar_operators.assert_all_agree(library, dtype, AWKWARD[dtype], 500)


def test_a_vector_of_bytes_is_stored_as_aligned_to_a_byte(tmp_path):
    """No emulator traps this on RISC-V, where a processor may."""
    program("fn main(planes: u8[4, 64]) { transpose(planes) }").save(tmp_path / "pixels.graph")
    text = output_of(f"show {tmp_path}/pixels.graph --target riscv64+v --stage llvm")
    assert set(re.findall(r"store <\d+ x i\d+> .* align (\d+)", text)) == {"1"}


@pytest.mark.parametrize(
    ("target", "marks"),
    [("riscv64", ["double-float ABI"]), ("cortex-m4", ["AAPCS VFP", "ARM v7E-M"])],
)
def test_every_object_names_its_float_abi(tmp_path, target, marks):
    """GNU's linker refuses to mix those."""
    path = ingot.export_library(program("fn main(x: f32[3]) { x * [1.0, 2, 3] }"), tmp_path, target=target)[
        -1
    ]
    objects = (
        platforms.output_of(["llvm-readelf", "--file-header", "--arch-specific", path])
        .decode()
        .split("File: ")[1:]
    )
    assert len(objects) > 3
    assert all(mark in each for each in objects for mark in marks)


def digit_samples():
    samples = np.loadtxt(DIGITS / "samples.txt", dtype=np.float32)
    return samples[:, 0], samples[:, 1:].reshape(-1, 1, 8, 8) / 16


FIRMWARE = """
#include "digits.h"

void test_write(const void* data, size_t bytes);

static const float pixels[] = {%s};
static char workspace[DIGITS_WORKSPACE_BYTES] __attribute__((aligned(64)));

int test_main(void) {
  for (size_t i = 0; i < sizeof pixels / sizeof(float); i += DIGITS_PIXELS_ELEMENTS) {
    float probabilities[DIGITS_PROBABILITIES_ELEMENTS];
    if (digits_run(pixels + i, probabilities, workspace) != DIGITS_OK) return 1;
    test_write(probabilities, sizeof probabilities);
  }
  return 0;
}
"""


def test_the_int8_digit_classifier_fits_in_64_kb_of_ram(tmp_path):
    labels, pixels = digit_samples()
    quantized = ingot.quantize(
        DIGITS / "digits.onnx", "int8", [{"pixels": pixels}], target="cortex-m4"
    ).program
    path = ingot.export_library(quantized, tmp_path, "digits", target="cortex-m4", dims={"batch": 1})[-1]
    assert b"smlad" in platforms.output_of(["llvm-objdump", "--disassemble", path])
    source = tmp_path / "firmware.c"
    source.write_text(FIRMWARE % ", ".join(map(str, pixels.ravel())))

    def run(ram_bytes, stack_bytes):
        return platforms.run(
            "cortex-m4", [source], [path], tmp_path, platform=platforms.board(ram_bytes, stack_bytes)
        )

    probabilities = np.frombuffer(run(64 << 10, 2 << 10), np.float32).reshape(-1, 10)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), labels)
    np.testing.assert_allclose(
        probabilities, ingot.compile(quantized, target="interpreter")(pixels), atol=1e-3
    )
    with pytest.raises(AssertionError, match="will not fit in region 'ram'"):
        run(64 << 10, 63 << 10)
    with pytest.raises(AssertionError, match="qemu-system-arm ended"):
        run(64 << 10, 256)


def test_a_webassembly_module_imports_nothing(tmp_path):
    path = ingot.export_library(DIGITS / "digits.onnx", tmp_path, "net", target="wasm32", shared=True)[-1]
    pixels = digit_samples()[1]
    script = f"""
      const code = new WebAssembly.Module(require("fs").readFileSync(process.argv[1]));
      const {{ exports }} = new WebAssembly.Instance(code);
      const {{ memory, __heap_base, net_workspace_bytes, net_run_with }} = exports;
      memory.grow(16);
      const dims = (__heap_base.value + 63) & ~63, job = dims + 8, input = dims + 64;
      const output = input + 4096, workspace = output + 4096;
      new BigInt64Array(memory.buffer, dims).set([10n]);
      new Uint32Array(memory.buffer, job).set([workspace, net_workspace_bytes(dims, 1)]);
      new Float32Array(memory.buffer, input).set({pixels.ravel().tolist()});
      process.exitCode = net_run_with(dims, input, output, job);
      console.log(JSON.stringify([...new Float32Array(memory.buffer, output, 100)]));
    """
    actual = json.loads(platforms.output_of(["node", "--eval", script, path]))
    expected = ingot.compile(DIGITS / "digits.onnx", target="interpreter")(pixels)
    np.testing.assert_allclose(actual, expected.ravel(), rtol=1e-4)


def test_a_workspace_that_32_bits_cannot_count(tmp_path):
    source = program("fn main(x: f32[n]) { let y = argsort(reshape(x, [n, 1]) * x); y[0] }")
    with pytest.raises(ingot.Error, match="wasm32 can address 4 GiB"):
        ingot.export_library(source, tmp_path, target="wasm32", dims={"n": 1 << 15})
    path = ingot.export_library(source, tmp_path, "net", target="wasm32")[-1]
    (tmp_path / "user.c").write_text("""
      #include "net.h"
      int test_main(void) {
        const net_dims fitting = {1 << 13}, large = {1 << 15};
        return net_workspace_bytes(&fitting, 1) < 1 << 28 || net_workspace_bytes(&large, 1) != 0;
      }
    """)
    platforms.run("wasm32", [tmp_path / "user.c"], [path], tmp_path)


def test_refusals(tmp_path):
    compile_digits = f"compile {DIGITS}/digits.onnx -o {tmp_path}/out --target"
    for target in ("wasm32", "cortex-m4"):
        assert f"{target} has no runtime to load a module" in error_of(f"{compile_digits} {target}")
    assert "names a processor without dsp" in error_of(f"{compile_digits} cortex-m4:cortex-m3 --emit static")


@pytest.mark.parametrize("target", ["wasm32", "cortex-m4"])
def test_a_target_without_a_runtime_has_a_summary(target, tmp_path):
    model = f"{DIGITS}/digits.onnx --dim batch=1 --target {target}"
    summary = json.loads(output_of(f"show {model} --json"))
    output_of(f"compile {model} --emit static --name net -o {tmp_path}")
    assert re.search(rf"NET_WORKSPACE_BYTES {summary['workspace_bytes']}\b", (tmp_path / "net.h").read_text())


@pytest.mark.parametrize("target", [*platforms.FOREIGN_TARGETS, "aarch64+dotprod"])
def test_a_product_with_block_weights_in_integers(tmp_path, target):
    """IQ4_NL takes each target's byte shuffle as well as its dot product."""
    source = program("""function main(x: f32[n, 64], panels: u8[2, 2, 288]) {
      w = decode_blocks(panels, format = "iq4_nl", rows = 20, depth = 64)
      across = transpose(w, permutation = [1, 0])
      rounded = round_blocks(x)
      y = matmul(rounded, across)
      return y
    }""")
    random = np.random.default_rng(0)
    panels = random.integers(0, 256, (2, 2, 288), np.uint8)
    panels[..., :32] = random.uniform(-0.002, 0.002, (2, 2, 16)).astype(np.float16).view(np.uint8)
    library = library_for(target, source, tmp_path)
    for rows in (1, 11):
        library.assert_agrees({"x": random.standard_normal((rows, 64), np.float32), "panels": panels})
