"""Fourier transforms and windows. PyTorch reduces torch.fft, torch.stft and torch.istft to these."""

import math
from collections.abc import Sequence

from ingot._builder import Size, Term, product
from ingot._torch import fourier
from ingot._torch.pairs import Complex
from ingot._torch.table import COMPLEX_ENTRIES, Call, enter_all, translates


def normalized(x: Term, lengths: Sequence[Size], normalization: int, is_inverse: bool) -> Term:
    """PyTorch divides by the number of points to the power 0, 1/2 or 1. An inverse has divided once."""
    exponent = is_inverse - normalization / 2
    return x if exponent == 0 else x * x.builder.term(product(lengths), "float64") ** exponent


def complex_to_complex(
    _: Call, x: Complex, dims: Sequence[int], normalization: int, forward: bool
) -> Complex:
    lengths = [x.shape[dim] for dim in dims]
    for dim in dims:
        x = fourier.transform(x, dim, inverse=not forward)
    return x.map(lambda part: normalized(part, lengths, normalization, not forward))


def real_to_complex(_: Call, x: Term, dims: Sequence[int], normalization: int, onesided: bool) -> Complex:
    y = fourier.transform_real(x, dims[-1], onesided)
    for dim in dims[:-1]:
        y = fourier.transform(y, dim)
    return y.map(lambda part: normalized(part, [x.shape[dim] for dim in dims], normalization, False))


def complex_to_real(call: Call, x: Complex, dims: Sequence[int], normalization: int, length: Size) -> Term:
    for dim in dims[:-1]:
        x = fourier.transform(x, dim, inverse=True)
    y = fourier.real_signal(x, dims[-1], length)
    return normalized(y, [call.shape[dim] for dim in dims], normalization, True)


def phases(call: Call, periodic: bool) -> Term:
    """From 0 to 1 along a window. A window of one point has only its middle."""
    steps = call.builder.iota(call.shape[0]).cast("float64")
    count = steps.like(call.shape[0])
    return (steps / (count if periodic else count - 1)).where(count > 1, 0.5)


def cosine_window(call: Call, periodic: bool, *amplitudes: float) -> Term:
    """The sum of the harmonics with these amplitudes, from the constant one up."""
    angle = phases(call, periodic) * math.tau
    total = angle.like(amplitudes[0])
    for harmonic, amplitude in enumerate(amplitudes[1:], 1):
        total = total + (angle * harmonic).apply("cos") * amplitude
    return total.where(angle.like(call.shape[0]) > 1, 1)


@translates("hann_window")
def hann(call: Call, _: Size, periodic: bool = True) -> Term:
    return cosine_window(call, periodic, 0.5, -0.5)


@translates("blackman_window")
def blackman(call: Call, _: Size, periodic: bool = True) -> Term:
    return cosine_window(call, periodic, 0.42, -0.5, 0.08)


@translates("bartlett_window")
def bartlett(call: Call, _: Size, periodic: bool = True) -> Term:
    return 1 - abs(2 * phases(call, periodic) - 1)


@translates("hamming_window")
def hamming(call: Call, _: Size, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46) -> Term:
    return cosine_window(call, periodic, alpha, -beta)


@translates("fft_fftfreq")
def frequencies(call: Call, count: Size, spacing: float) -> Term:
    bins = call.builder.iota(count)
    return bins.where(bins < (count + 1) // 2, bins - count).cast("float64") / spacing / count


@translates("fft_rfftfreq")
def onesided_frequencies(call: Call, count: Size, spacing: float) -> Term:
    return call.builder.iota(call.shape[0]).cast("float64") / spacing / count


enter_all(
    {"_fft_c2c": complex_to_complex, "_fft_r2c": real_to_complex, "_fft_c2r": complex_to_real},
    COMPLEX_ENTRIES,
)
