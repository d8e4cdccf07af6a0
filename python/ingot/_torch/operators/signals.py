"""Fourier transforms and windows. PyTorch reduces torch.fft, torch.stft and torch.istft to these."""

from collections.abc import Sequence

from ingot._native import DType, FourierTransform, Term
from ingot._torch.pairs import Complex
from ingot._torch.sizes import Size, product
from ingot._torch.table import COMPLEX_ENTRIES, Call, enter_all, translates


def normalized(x: Term, lengths: Sequence[Size], normalization: int, is_inverse: bool) -> Term:
    """PyTorch divides by the number of points to the power 0, 1/2 or 1. An inverse has divided once."""
    exponent = is_inverse - normalization / 2
    return x if exponent == 0 else x * x.builder.term(product(lengths), DType.float64) ** exponent


def transform(x: Complex, dims: Sequence[int], is_inverse: bool) -> Complex:
    for dim in dims:
        x = Complex.from_pairs(x.pairs().fourier_transform(FourierTransform(dim, is_inverse=is_inverse)))
    return x


def complex_to_complex(
    _: Call, x: Complex, dims: Sequence[int], normalization: int, forward: bool
) -> Complex:
    y = transform(x, [dim % len(x.shape) for dim in dims], is_inverse=not forward)
    return y.map(lambda part: normalized(part, [x.shape[dim] for dim in dims], normalization, not forward))


def real_to_complex(_: Call, x: Term, dims: Sequence[int], normalization: int, onesided: bool) -> Complex:
    *others, last = (dim % x.rank for dim in dims)
    half = Complex.from_pairs(x.unsqueeze(-1).fourier_transform(FourierTransform(last, is_onesided=onesided)))
    y = transform(half, others, is_inverse=False)
    return y.map(lambda part: normalized(part, [x.shape[dim] for dim in dims], normalization, False))


def complex_to_real(call: Call, x: Complex, dims: Sequence[int], normalization: int, length: Size) -> Term:
    *others, last = (dim % len(x.shape) for dim in dims)
    half = transform(x, others, is_inverse=True).pairs()
    y = half.fourier_transform(FourierTransform(last, length, is_inverse=True, is_onesided=True))
    return normalized(y.reshape(y.shape[:-1]), [call.shape[dim] for dim in dims], normalization, True)


def cosine_window(call: Call, periodic: bool, *amplitudes: float) -> Term:
    """In PyTorch, a window of one point is 1."""
    window = call.builder.cosine_window(call.shape[0], amplitudes, periodic)
    return window.where(window.like(call.shape[0]) > 1, 1)


@translates("hann_window")
def hann(call: Call, _: Size, periodic: bool = True) -> Term:
    return cosine_window(call, periodic, 0.5, -0.5)


@translates("blackman_window")
def blackman(call: Call, _: Size, periodic: bool = True) -> Term:
    return cosine_window(call, periodic, 0.42, -0.5, 0.08)


@translates("bartlett_window")
def bartlett(call: Call, _: Size, periodic: bool = True) -> Term:
    steps = call.builder.iota(call.shape[0]).cast(DType.float64)
    count = steps.like(call.shape[0])
    return (1 - abs(2 * steps / (count if periodic else count - 1) - 1)).where(count > 1, 1)


@translates("hamming_window")
def hamming(call: Call, _: Size, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46) -> Term:
    return cosine_window(call, periodic, alpha, -beta)


@translates("fft_fftfreq")
def frequencies(call: Call, count: Size, spacing: float) -> Term:
    bins = call.builder.iota(count)
    return bins.where(bins < (count + 1) // 2, bins - count).cast(DType.float64) / spacing / count


@translates("fft_rfftfreq")
def onesided_frequencies(call: Call, count: Size, spacing: float) -> Term:
    return call.builder.iota(call.shape[0]).cast(DType.float64) / spacing / count


enter_all(
    {"_fft_c2c": complex_to_complex, "_fft_r2c": real_to_complex, "_fft_c2r": complex_to_real},
    COMPLEX_ENTRIES,
)
