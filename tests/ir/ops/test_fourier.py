"""The FFT against NumPy's, for every radix and for Bluestein's algorithm."""

import json

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers.command import output_of
from tests.helpers.onnx_models import TARGETS, Case, Weight, assert_same, floats


def spectrum_of(x, inverse=False):
    signal = x[..., 0] + 1j * x[..., 1:].sum(-1, dtype=np.float64)
    y = (np.fft.ifft if inverse else np.fft.fft)(signal)
    return np.stack([y.real, y.imag], axis=-1)


@pytest.mark.parametrize("target", [*TARGETS, "x86-64-v2", "opencl"])
def test_one_kernel_transforms_every_length(target):
    model, _ = Case("DFT", floats(1, 1, 2, dtype=np.float64), axis=1, opset=17).build("symbolic")
    compiled = ingot.compile(model, target=target)
    for length in (*range(1, 18), 49, 81, 125, 128, 129, 400, 840, 1031, 2048):
        for rows, parts in ((1, 2), (11, 1), (0, 2)):
            x = floats(rows, length, parts, dtype=np.float64)
            np.testing.assert_allclose(compiled(x), spectrum_of(x), rtol=0, atol=1e-12)


@pytest.mark.parametrize(("rows", "length"), [(1, 96), (9, 105), (16, 67), (3, 3000)])
def test_the_inverse_of_a_constant_length(rows, length):
    x = floats(rows, length, 2)
    model, _ = Case("DFT", x, axis=1, inverse=1, opset=17).build()
    assert_same(ingot.compile(model)(x), spectrum_of(x, inverse=True).astype(np.float32))


@pytest.mark.parametrize("length", [100, 101])
def test_a_row_is_untouched_by_the_rows_that_share_its_vectors(length):
    x = floats(5, length, 1)
    x[1, 7], x[3] = np.nan, 1e30
    model, _ = Case("DFT", x, axis=1, opset=17).build()
    assert_same(ingot.compile(model)(x)[::2], spectrum_of(x[::2]).astype(np.float32))


def test_a_window_keeps_the_quiet_frequencies_of_a_loud_frame():
    x = np.float32(np.sin(np.arange(400) * np.pi / 10) + 1e-5 * floats(400)).reshape(1, 400, 1)
    window = np.float32(np.hanning(401)[:400])
    model, _ = Case("STFT", x, Weight(np.array(400)), Weight(window), opset=17).build()
    expected = np.fft.rfft(np.float64(x.ravel()) * window)
    np.testing.assert_allclose(ingot.compile(model)(x).view(np.complex64).ravel(), expected, rtol=2e-7)


@pytest.mark.parametrize("bins", [9, 51])
def test_a_one_sided_inverse_does_not_overflow(bins):
    x = np.zeros((1, bins, 2), np.float32)
    x[0, 3, 0] = 3e38
    model, _ = Case("DFT", x, axis=1, inverse=1, onesided=1, opset=17).build()
    expected = np.fft.irfft(np.float64(x[0, :, 0]))
    np.testing.assert_allclose(ingot.compile(model)(x).ravel(), expected, rtol=2e-7, atol=1e25)


def workspace_bytes(folder, shape, options):
    path = folder / "dft.onnx"
    onnx.save(Case("DFT", np.empty(shape, np.float32), axis=1, opset=17).build()[0], path)
    return json.loads(output_of(f"show {path} --json {options}"))["workspace_bytes"]


def test_a_gpu_takes_fewer_rows_at_a_time_if_they_are_long(tmp_path):
    assert workspace_bytes(tmp_path, (1024, 160001, 1), "--target cuda:sm_90") <= 1 << 30


def test_one_row_takes_the_scratch_memory_of_one_thread(tmp_path):
    sizes = {workspace_bytes(tmp_path, (1, 4096, 1), f"--threads {threads}") for threads in (1, 8)}
    assert len(sizes) == 1


def test_the_spectrum_of_no_samples_is_zero():
    model, _ = Case("DFT", floats(1, 1, 1), axis=1, onesided=1, opset=17).build("symbolic")
    assert_same(ingot.compile(model, target="interpreter")(floats(3, 0, 1)), np.zeros((3, 1, 2), np.float32))


@pytest.mark.parametrize(("parts", "bins", "inverse"), [(1, 7, False), (2, 13, True)])
def test_the_gradient_is_the_transposed_matrix(parts, bins, inverse):
    program = ingot.parse(f"""ingot 1
        fn main(x: f64[1, n, {parts}], w: f64[1, {bins}, 2]) {{
          sum(fourier(x, bins = {bins}, inverse = {str(inverse).lower()}) * w)
        }}""")
    x, w = floats(1, 13, parts, dtype=np.float64), floats(1, bins, 2, dtype=np.float64)
    matrix = spectrum_of(np.eye(x.size).reshape(-1, 13, parts), inverse)[:, :bins]
    *_, gradient = ingot.compile(ingot.grad(program, ["x"]), target="interpreter")(x, w)
    np.testing.assert_allclose(gradient.ravel(), (matrix * w).sum((1, 2)), rtol=0, atol=1e-12)
