"""Complex tensors and Fourier transforms, by torch.export and by torch.compile."""

import copy

import ingot
import pytest
import torch
from torch import fft, nn
from torch.export import Dim
from torch.testing import assert_close

from tests.frontend.pytorch.agreement import agrees, export

pytestmark = pytest.mark.filterwarnings("error:Ingot lacks")


@pytest.fixture(autouse=True)
def seeded():
    torch.compiler.reset()
    torch.manual_seed(0)


def complex_noise(*shape):
    return torch.view_as_complex(torch.randn(*shape, 2))


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_every_transform_with_every_norm(norm):
    def function(x, z):
        return [
            *(transform(x, norm=norm) for transform in (fft.fft, fft.rfft, fft.ihfft, fft.rfft2, fft.ihfftn)),
            *(transform(z, norm=norm) for transform in (fft.fft, fft.ifftn, fft.irfft, fft.hfft, fft.irfft2)),
            fft.rfft(x, 8, 1, norm),
            fft.irfft(z, 7, 0, norm),
            fft.ifftshift(fft.hfft2(z, norm=norm)),
            fft.fftshift(z, 1),
        ]

    agrees(function, [torch.randn(2, 5, 6), complex_noise(3, 5, 4)], target="interpreter")


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_long_transform_whose_length_is_prime_or_dynamic(is_dynamic):
    def function(x):
        spectrum = fft.rfft(x, dim=0, norm="ortho")
        return spectrum, fft.irfft(spectrum * 1j, x.shape[0], dim=0, norm="ortho")

    others = [[torch.randn(length, 2)] for length in (4, 7, 64) if is_dynamic]
    agrees(function, [torch.randn(20_011, 2)], *others, dynamic=[{0: Dim.DYNAMIC}] if is_dynamic else None)


def test_a_spectrogram_of_any_length():
    def function(x):
        spectrum = torch.stft(
            x, 400, 160, window=torch.hann_window(400), return_complex=True, normalized=True
        )
        return spectrum.abs() ** 2

    dynamic = [{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}]
    agrees(function, [torch.randn(2, 1600)], [torch.randn(3, 2345)], dynamic=dynamic)


@pytest.mark.parametrize(("size", "hop"), [(16, 4), (16, 6)])
def test_a_signal_is_masked_and_resynthesized(size, hop):
    def function(x):
        window = torch.hamming_window(size)
        spectrum = torch.stft(x, size, hop, window=window, return_complex=True)
        masked = torch.polar(spectrum.abs().sqrt(), spectrum.angle())
        return torch.istft(masked, size, hop, window=window, length=x.shape[-1])

    agrees(function, [torch.randn(2, 70)])


def test_windows_and_frequencies():
    windows = torch.hann_window, torch.hamming_window, torch.blackman_window, torch.bartlett_window

    def function(x):
        made = [window(size, periodic) for window in windows for size in (1, 6) for periodic in (False, True)]
        return [x + vector for vector in (*made, fft.fftfreq(5, 0.1), fft.fftfreq(6), fft.rfftfreq(7, 2.0))]

    agrees(function, [torch.zeros(1)], target="interpreter")


def test_arithmetic_on_mixed_operands():
    def function(z, w, x):
        return [
            *(z * w.conj(), z / w, x / z, z / x, (1 - 2j) * x, 3 - z, torch.sub(z, x, alpha=1j), z @ w.mH),
            *(z.exp(), z.log(), z.sqrt(), z.sgn(), z**2, z**0.5, z**w, z.reciprocal(), z.conj().imag),
            *(
                z.mean(0),
                torch.cat([z, x])[1:],
                torch.where(x > 0, z, 2),
                z == z.flip(0),
                z.to(torch.cdouble),
            ),
            nn.functional.pad(z, (1, 2), value=3),
            torch.view_as_real(torch.complex(x, z.real)),
        ]

    agrees(function, [complex_noise(3, 4), complex_noise(3, 4), torch.randn(3, 4)], target="interpreter")


def test_magnitudes_and_quotients_neither_overflow_nor_vanish():
    z = torch.tensor([3e30 + 4e30j, 3e-30 - 4e-30j, -4 + 0j])
    agrees(lambda z, w: (z.abs().log(), z / w, z.sqrt().log()), [z, z * 1j], target="interpreter")


def test_a_rotary_embedding_by_complex_products():
    class Rotary(nn.Module):
        def __init__(self):
            super().__init__()
            angles = torch.outer(torch.arange(32.0), 1e4 ** -(torch.arange(0, 8, 2) / 8))
            self.register_buffer("turns", torch.polar(torch.ones_like(angles), angles))

        def forward(self, x):
            pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2))
            return torch.view_as_real(pairs * self.turns[: x.shape[1], None]).flatten(3)

    dynamic = [{1: Dim("tokens", max=31)}]
    agrees(Rotary(), [torch.randn(2, 5, 3, 8)], [torch.randn(2, 9, 3, 8)], dynamic=dynamic)


def test_a_spectral_convolution_trains_and_follows_its_complex_weights():
    class Spectral(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(complex_noise(3, 3, 4))

        def forward(self, x):
            spectrum = torch.zeros(2, 3, 7, dtype=torch.complex64)
            spectrum[..., :4] = torch.einsum("bix,iox->box", fft.rfft(x)[..., :4], self.weight)
            return fft.irfft(spectrum)

    eager, x = Spectral(), torch.randn(2, 3, 12)
    module = copy.deepcopy(eager)
    ours = torch.compile(module, backend="ingot", fullgraph=True)
    for each in ours, eager:
        each(x).square().mean().backward()
    assert_close(module.weight.grad, eager.weight.grad)
    with torch.no_grad():
        for _ in range(2):
            assert_close(ours(x), module(x))
            module.weight.data[1, 2, 3] += 1j


def test_complex_tensors_of_any_layout_cross_to_and_from_pytorch():
    def function(z, w):
        return z * 2j, (z + w).conj(), w.sum()

    inputs = complex_noise(3, 4).t(), complex_noise(4, 3).conj()
    assert_close(torch.compile(function, backend="ingot")(*inputs), function(*inputs), check_stride=True)


def test_any_other_operator_on_complex_tensors_is_refused_by_name():
    with pytest.raises(ingot.Error, match=r"aten.tanh.default on complex tensors \(node tanh\)"):
        ingot.read(export(torch.tanh, complex_noise(2)))


def test_a_complex_parameter_is_trained():
    class Filter(nn.Module):
        def __init__(self):
            super().__init__()
            self.gains = nn.Parameter(complex_noise(5))

        def forward(self, x):
            return fft.irfft(fft.rfft(x) * self.gains)

    module, x, labels = Filter(), torch.randn(3, 8), torch.randn(3, 8)
    trainer = ingot.Trainer(export(module, x), ingot.SGD(0.1), "mean_squared_error", target="interpreter")
    trainer.step({"x": x}, labels)
    nn.functional.mse_loss(module(x), labels).backward()
    torch.optim.SGD(module.parameters(), 0.1).step()
    assert_close(torch.from_numpy(trainer.weights["gains"]), torch.view_as_real(module.gains.detach()))


def test_a_complex_buffer_lasts_between_calls():
    class Rotor(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("phase", complex_noise(3))

        def forward(self, x):
            self.phase.mul_(1j)
            return self.phase.real * x

    module, x = Rotor(), torch.randn(3)
    model = ingot.compile(export(module, x), "interpreter")
    for _ in range(3):
        assert_close(torch.from_numpy(model(x)), module(x))
