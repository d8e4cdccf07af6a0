"""Block formats against the package gguf, and the numerics of products with them."""

import platform

import gguf
import ingot
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers.checkpoints import ggml_type, random_blocks
from tests.helpers.partitions import ONE_CORE, summary_of

FORMATS = ["f32", "f16", "bf16", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0"]
FORMATS += ["q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs", "tq2_0", "mxfp4"]
TARGETS = ["cpu", "x86-64-v2"] if platform.machine() == "x86_64" else ["cpu"]


@pytest.fixture
def compiled(tmp_path):
    def compile_text(inputs, body, **options):
        path = tmp_path / "model.graph"
        path.write_text(f"ingot 1\nfunction main({inputs}) {{\n{body}\nreturn y\n}}")
        return ingot.compile(path, **options)

    return compile_text


@pytest.fixture
def product(compiled):
    """Compiles a product with these panels, and returns it as a function of the rows."""

    def compile_product(format, panels, depth, rounds, **options):
        body = f"""w = decode_blocks(panels, format = "{format}", rows = {16 * len(panels)}, depth = {depth})
                   across = transpose(w, permutation = [1, 0])
                   rounded = round_blocks(x)
                   y = matmul({"rounded" if rounds else "x"}, across)"""
        model = compiled(f"x: f32[n, {depth}], panels: u8{list(panels.shape)}", body, **options)
        return lambda x: model(x, panels)

    return compile_product


def panels_of(format, count, depth, scale_at, values):
    """Returns panels with f16 scales of 1 at that offset in each block, and `values` in the other bytes."""
    elements, size = gguf.GGML_QUANT_SIZES[ggml_type(format)]
    panels = np.empty((count, depth // elements, 16 * size), np.uint8)
    panels[:] = values(panels.shape) if callable(values) else values
    panels[..., 16 * scale_at : 16 * scale_at + 32] = np.ones(16, np.float16).view(np.uint8)
    return panels


@pytest.mark.parametrize("format", FORMATS)
def test_a_format_decodes_as_in_gguf(compiled, format):
    stored = random_blocks(format, (3, 512), np.random.default_rng(0))
    blocks = stored.view(np.uint8).reshape(3, -1, gguf.GGML_QUANT_SIZES[ggml_type(format)][1])
    body = f'y = decode_blocks(blocks, format = "{format}", rows = 3, depth = 512, packed = false)'
    got = compiled(f"blocks: u8{list(blocks.shape)}", body, target="interpreter")(blocks)
    assert_array_equal(got, gguf.dequantize(blocks.reshape(3, -1), ggml_type(format)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("format", "scale_at", "byte", "weight"),
    [("q4_0", 0, 0xFF, 7), ("q5_0", 0, 0xFF, 15), ("q6_k", 208, 0xFF, -31), ("q8_0", 0, 0x7F, 127)],
)
def test_the_greatest_integers_do_not_saturate(product, target, format, scale_at, byte, weight):
    multiply = product(format, panels_of(format, 1, 256, scale_at, byte), 256, True, target=target)
    for rows in (1, 2, 20):
        x = np.full((rows, 256), 127, np.float32)
        x[1::2] *= -1
        assert_allclose(multiply(x), np.tile(256 * weight * x[:, :1], 16), rtol=1e-6)


@pytest.mark.parametrize("rounds", [False, True])
def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads(product, rounds):
    random = np.random.default_rng(0)
    panels = panels_of("q4_0", 17, 1536, 0, lambda shape: random.integers(0, 256, shape))
    x = random.standard_normal((300, 1536), np.float32)
    wanted = product("q4_0", panels, 1536, rounds, threads=2)(x)
    for threads in (1, 3, 64):
        multiply = product("q4_0", panels, 1536, rounds, threads=threads)
        for rows in (0, 1, 2, 8, 9, 17, 131):
            assert_array_equal(multiply(x[5 : 5 + rows]), wanted[5 : 5 + rows])


def test_many_experts_on_many_threads(compiled):
    random = np.random.default_rng(0)
    panels = panels_of("q4_0", 256, 64, 0, lambda shape: random.integers(0, 256, shape))
    panels = panels.reshape(128, 2, 2, 288)
    decoding = 'decode_blocks(panels, format = "q4_0", rows = 20, depth = 64)'
    weights = compiled("panels: u8[128, 2, 2, 288]", f"y = {decoding}")(panels)
    body = f"""w = {decoding}
               picked = gather(w, chosen, axis = 0)
               across = transpose(picked, permutation = [0, 1, 3, 2])
               y = matmul(x, across)"""
    model = compiled("x: f32[n, 1, 1, 64], panels: u8[128, 2, 2, 288], chosen: i32[n, 8]", body, threads=16)
    # With 16 tokens, there are as many rows as experts. Sums of small integers are exact.
    for tokens in (0, 1, 16, 17, 300):
        x = random.integers(-9, 10, (tokens, 1, 1, 64)).astype(np.float32)
        for popular in (2, 128):
            chosen = random.integers(0, popular, (tokens, 8), np.int32)
            assert_array_equal(model(x, panels, chosen), x @ weights[chosen].swapaxes(2, 3))


def test_a_model_on_several_devices_still_multiplies_integers(compiled):
    body = """w = decode_blocks(panels, format = "q4_0", rows = 16, depth = 64)
              across = transpose(w, permutation = [1, 0])
              rounded = round_blocks(x)
              y = matmul(rounded, across)"""
    model = compiled("x: f32[n, 64], panels: u8[1, 2, 288]", body, devices=[ONE_CORE, ONE_CORE])
    kernels = summary_of(model)["kernels"]
    assert [kernel["operators"] for kernel in kernels] == [["encode_activations"], ["block_product"]]
    assert_allclose(model(np.ones((3, 64), np.float32), panels_of("q4_0", 1, 64, 0, 0x99)), 64, rtol=1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_a_value_that_is_not_finite_reaches_only_its_own_row(product, target):
    multiply = product("q4_0", panels_of("q4_0", 1, 64, 0, 0x99), 64, True, target=target)
    x = np.ones((5, 64), np.float32)
    x[1, 3], x[2, 40], x[4] = np.nan, -np.inf, 0
    assert_allclose(multiply(x), np.tile([[64], [np.nan], [np.nan], [64], [0]], 16), rtol=1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_an_offset_neither_overflows_nor_absorbs_the_total(product, target):
    # Each weight is its value minus 8, over 1024.
    panels = np.empty((1, 2, 320), np.uint8)
    panels[..., :64] = np.repeat(np.float16([2**-10, -(2**-7)]), 16).view(np.uint8)
    panels[:, 0, 64:], panels[:, 1, 64:] = 0x99, 0x88
    x = np.ones((2, 64), np.float32)
    x[0], x[1, 32:] = 1e38, 1e10
    multiply = product("q4_1", panels, 64, True, target=target)
    assert_allclose(multiply(x), np.tile(x[:, :1] / 32, 16), rtol=1e-6)


def test_a_long_sum_is_taken_in_blocks(product):
    depth = 200_000
    multiply = product("f16", panels_of("f16", 1, depth, 0, 0), depth, False)
    x = np.full((17, depth), 0.1, np.float32)
    assert_allclose(multiply(x), depth * float(x[0, 0]), rtol=2e-5)
    assert_array_equal(multiply(x[:1]), multiply(x)[:1])


def test_a_matrix_of_the_wrong_size_is_refused(compiled):
    with pytest.raises(
        ingot.Error, match=r"20 rows of 64 weights in q4_0 take u8 whose last dims are \[2, 2, 288\]"
    ):
        compiled("w: u8[1, 2, 288]", 'y = decode_blocks(w, format = "q4_0", rows = 20, depth = 64)')
    with pytest.raises(ingot.Error, match='there is no block format "q7"'):
        compiled("w: u8[1, 2, 288]", 'y = decode_blocks(w, format = "q7", rows = 16, depth = 64)')
