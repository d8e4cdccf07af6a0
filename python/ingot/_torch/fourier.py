"""Discrete Fourier transforms along one axis. As in ONNX, an inverse transform divides by its length.

The shared lowering splits a constant length into its factors, and multiplies by a matrix for each. That
matrix would be huge for a long length that is prime or dynamic, so such a transform becomes a circular
convolution of a square length, by Bluestein's algorithm.
"""

import math

import sympy

from ingot._builder import Size, Term
from ingot._native import least
from ingot._torch.pairs import Complex

LARGEST_FACTOR = 512


def transform(x: Complex, axis: int, inverse: bool = False) -> Complex:
    return _lowered(x, axis, inverse) if _is_smooth(x.shape[axis]) else _bluestein(x, axis, inverse)


def transform_real(x: Term, axis: int, onesided: bool) -> Complex:
    """A one-sided spectrum leaves out the frequencies that mirror others."""
    length = x.shape[axis]
    if _is_smooth(length):
        return Complex.from_pairs(_dft(x.unsqueeze(-1), axis, onesided=onesided))
    y = _bluestein(Complex.from_real(x), axis, False)
    return y.map(lambda part: part.slice(axis, 0, length // 2 + 1)) if onesided else y


def real_signal(x: Complex, axis: int, length: Size) -> Term:
    """The inverse of a one-sided transform."""
    if _is_smooth(length):
        y = _dft(x.pairs(), axis, length, inverse=True, onesided=True)
        return y.reshape(y.shape[:-1])
    half = x.map(
        lambda part: _resized(part.slice(axis, 0, least(x.shape[axis], length // 2 + 1)), axis, length)
    )
    # Each frequency also stands for its mirror image, unless it is its own.
    frequency = half.real.positions(axis)
    is_own_image = frequency.equals(0) | (frequency * 2).equals(length)
    return _bluestein(half.map(lambda part: part.where(is_own_image, part * 2)), axis, True).real


def _is_smooth(length: Size) -> bool:
    return isinstance(length, int) and max(sympy.primefactors(length), default=1) <= LARGEST_FACTOR


def _dft(x: Term, axis: int, length: Size | None = None, **settings: bool) -> Term:
    """The last axis of `x` holds each number's parts, and `axis` does not count it."""
    given = None if length is None else x.builder.term(length, "int64")
    return x.lower("DFT", given, x.builder.term(axis % (x.rank - 1), "int64"), **settings)


def _lowered(x: Complex, axis: int, inverse: bool = False) -> Complex:
    return Complex.from_pairs(_dft(x.pairs(), axis, inverse=inverse))


def _resized(x: Term, axis: int, length: Size) -> Term:
    after: list[Size] = [0] * x.rank
    after[axis] = length - x.shape[axis]
    return x.apply("pad", x.like(0), before=[0] * x.rank, after=after)


def _turns(steps: Term, period: Size) -> Complex:
    """exp(-2πi * steps / period). The remainder comes first, so that a large angle loses no digits."""
    return Complex.from_angle(
        steps.apply("remainder", steps.like(period)).cast("float64") * -math.tau / period
    )


def _bluestein(x: Complex, axis: int, inverse: bool) -> Complex:
    """Since jk = (j² + k² - (k - j)²) / 2, the transform is a convolution between two chirps."""
    builder, length = x.real.builder, x.shape[axis]
    root = builder.term(2 * length, "float64").apply("sqrt").apply("ceil")
    side = builder.read(root.cast("int64"), 1, 2**21)

    def chirp(positions: Term) -> Complex:
        return _turns(positions * positions * (-1 if inverse else 1), 2 * length)

    rows = x.map(lambda part: part.move_axis(axis, -1).cast("float64")) * chirp(builder.iota(length))
    places = builder.iota(side * side)
    kernel = chirp(places.minimum(side * side - places)).conjugate()
    convolved = _convolve(rows.map(lambda part: _resized(part, -1, side * side)), kernel, side)
    y = convolved.map(lambda part: part.slice(-1, 0, length)) * chirp(builder.iota(length))
    return y.map(lambda part: (part / length if inverse else part).cast(x.real.dtype).move_axis(-1, axis))


def _convolve(x: Complex, kernel: Complex, side: Size) -> Complex:
    """A circular convolution along a last axis of side² points, by the four-step FFT."""
    numbers = x.real.builder.iota(side)
    twiddles = _turns(numbers.unsqueeze(1) * numbers, side * side)

    def spectrum(y: Complex) -> Complex:
        square = y.map(lambda part: part.reshape([*part.shape[:-1], side, side]))
        return _lowered(_lowered(square, -2) * twiddles, -1)

    halfway = _lowered(spectrum(x) * spectrum(kernel), -1, inverse=True) * twiddles.conjugate()
    return _lowered(halfway, -2, inverse=True).map(lambda part: part.reshape(x.shape))
