"""Cases for each of TOSA's operators, with results from NumPy formulas that follow its specification."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy import float16 as f16
from numpy import float32 as f32
from numpy import int8 as i8
from numpy import int16 as i16
from numpy import int32 as i32
from numpy import int64 as i48

ELEMENTS = {"bool": "i1", "int8": "i8", "int16": "i16", "int32": "i32", "int64": "i48"}
ELEMENTS |= {"float16": "f16", "float32": "f32"}
RANDOM = np.random.default_rng(8)


@dataclass
class Constant:
    value: np.ndarray


def scalar(value, dtype):
    return Constant(np.array([value]).astype(dtype))


def type_of(x):
    """A list is a shape."""
    if isinstance(x, list):
        return f"!tosa.shape<{len(x)}>"
    x = x.value if isinstance(x, Constant) else x
    return f"tensor<{'x'.join([*map(str, x.shape), ELEMENTS[x.dtype.name]])}>"


def spell(name, value, generic):
    if generic and name.endswith("mode"):
        return f"#tosa.{'resize_mode' if name == 'mode' else name}<{value}>"
    if isinstance(value, list):
        return f"array<i64: {', '.join(map(str, value))}>"
    return str(value).lower() if isinstance(value, bool) else value


class Case:
    """One operation. Its operands are inputs, unless they are constants or shapes."""

    def __init__(self, operator, operands, expected, **attributes):
        self.operator, self.operands, self.attributes = operator, operands, attributes
        self.inputs = [x for x in operands if isinstance(x, np.ndarray)]
        self.expected = list(expected) if isinstance(expected, tuple) else [expected]

    def text(self, generic=False):
        """Every release of MLIR reads the generic form."""

        def operation(results, name, operands, attributes, types):
            middle = (
                f'"tosa.{name}"({operands}) <{{{attributes}}}>'
                if generic
                else f"tosa.{name} {operands} {{{attributes}}}"
            )
            return f"{results} = {middle.removesuffix(' <{}>')} : {types}"

        arguments, lines = [], []
        for i, x in enumerate(self.operands):
            if isinstance(x, list):
                values = f"dense<{x}> : tensor<{len(x)}xindex>"
                lines.append(
                    operation(f"%{i}", "const_shape", "", f"values = {values}", f"() -> {type_of(x)}")
                )
            elif isinstance(x, Constant):
                values = f"dense<{x.value.tolist()}> : {type_of(x)}"
                lines.append(f'%{i} = "tosa.const"() <{{values = {values}}}> : () -> {type_of(x)}')
            else:
                arguments.append(f"%{i}: {type_of(x)}")
        operands = ", ".join(f"%{i}" for i in range(len(self.operands)))
        attributes = ", ".join(
            f"{name} = {spell(name, value, generic)}" for name, value in self.attributes.items()
        )
        results = ", ".join(f"%y{i}" for i in range(len(self.expected)))
        takes, gives = (", ".join(map(type_of, side)) for side in (self.operands, self.expected))
        lines.append(operation(results, self.operator, operands, attributes, f"({takes}) -> ({gives})"))
        lines.append(f"return {results} : {gives}")
        return f"func.func @main({', '.join(arguments)}) -> ({gives}) {{\n" + "\n".join(lines) + "\n}\n"

    def check(self, results):
        for result, expected in zip(results, self.expected, strict=True):
            if expected.dtype.kind == "f":
                tolerance = 20 * np.finfo(expected.dtype).eps
                np.testing.assert_allclose(result, expected, tolerance, tolerance, strict=True)
            else:
                np.testing.assert_array_equal(result, expected, strict=True)


def sample(dtype, shape=(3, 37), low=None, high=None):
    """Integers include both ends of their range."""
    if dtype is bool:
        return RANDOM.random(shape) < 0.5
    if np.dtype(dtype).kind == "f":
        return RANDOM.uniform(-2 if low is None else low, high or 2, shape).astype(dtype)
    low, high = np.iinfo(dtype).min if low is None else low, np.iinfo(dtype).max if high is None else high
    x = RANDOM.integers(low, high, shape, dtype, endpoint=True)
    x.flat[0], x.flat[-1] = low, high
    return x


def with_nan(shape):
    x = np.where(RANDOM.random(shape) < 0.4, np.nan, sample(f32, shape))
    x[0] = np.nan
    x.flat[-2:] = np.inf, -np.inf
    return x.astype(f32)


def wide(x):
    return x.astype(np.float64 if x.dtype.kind == "f" else np.int64)


def saturated(x, dtype):
    return np.clip(x, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def scaled(x, multiplier, shift, twice=False):
    x, shift = wide(x), np.asarray(shift, np.int64)
    nudge = np.where(x >= 0, 2**30, -(2**30)) * (twice & (shift > 31))
    return (x * multiplier + (1 << (shift - 1)) + nudge) >> shift


def elementwise():
    x, y, positive = sample(f32), sample(f32, (1, 37)), sample(f32, low=0.1)
    unary = {"abs": abs, "ceil": np.ceil, "cos": np.cos, "exp": np.exp, "floor": np.floor, "sin": np.sin}
    unary |= {"tanh": np.tanh, "erf": np.vectorize(math.erf), "sigmoid": lambda x: 1 / (1 + np.exp(-x))}
    for name, function in unary.items():
        yield Case(name, [x], function(x).astype(f32))
    for name, function in {"log": np.log, "reciprocal": np.reciprocal, "rsqrt": lambda x: x**-0.5}.items():
        yield Case(name, [positive], function(positive))
    yield Case("pow", [positive, y], positive**y)

    a, b = sample(i32, low=-9, high=9), sample(i32, (3, 1), 1, 4)
    binary = {"add": np.add, "sub": np.subtract, "maximum": np.maximum, "minimum": np.minimum}
    binary |= {"equal": np.equal, "greater": np.greater, "greater_equal": np.greater_equal}
    for (name, function), operands in itertools.product(binary.items(), [[x, y], [a, b]]):
        yield Case(name, operands, function(*operands))
    yield Case("intdiv", [a, -b], np.trunc(a / -b).astype(i32))

    p, q = sample(bool), sample(bool)
    for name in ("and", "or", "xor"):
        yield Case(f"logical_{name}", [p, q], getattr(np, f"logical_{name}")(p, q))
        yield Case(f"bitwise_{name}", [a, b], getattr(np, f"bitwise_{name}")(a, b))
    yield Case("logical_not", [p], ~p)
    yield Case("bitwise_not", [a], ~a)
    yield Case("select", [p, x, y], np.where(p, x, y))

    yield Case("mul", [x, y, scalar(0, i8)], x * y)
    yield Case("negate", [x, scalar(0, f32), scalar(0, f32)], -x)
    yield Case("clamp", [a.astype(i8)], a.clip(-3, 5).astype(i8), min_val="-3 : i8", max_val="5 : i8")


def nan_modes():
    x, y, image = with_nan((5, 4)), with_nan((4, 5)).T.copy(), with_nan((2, 4, 4, 3))
    for mode, most, least in [("PROPAGATE", np.maximum, np.minimum), ("IGNORE", np.fmax, np.fmin)]:
        yield Case("maximum", [x, y], most(x, y), nan_mode=mode)
        yield Case("minimum", [x, y], least(x, y), nan_mode=mode)
        bounds = {"min_val": "-1.0 : f32", "max_val": "0.5 : f32"}
        yield Case("clamp", [x], least(most(x, f32(-1)), f32(0.5)), nan_mode=mode, **bounds)
        yield Case("reduce_max", [x], most.reduce(x, 1, keepdims=True), axis="1 : i32", nan_mode=mode)
        yield Case("reduce_min", [x], least.reduce(x, 1, keepdims=True), axis="1 : i32", nan_mode=mode)
        first = np.argmax(x if mode == "PROPAGATE" else x == np.fmax.reduce(x, 1, keepdims=True), 1)
        yield Case("argmax", [x], first.astype(i32), axis="1 : i32", nan_mode=mode)
        pooled = most.reduce(image.reshape(2, 2, 2, 2, 2, 3), (2, 4))
        yield Case("max_pool2d", [image], pooled, kernel=[2, 2], stride=[2, 2], pad=[0] * 4, nan_mode=mode)


def bits():
    for dtype in (i8, i16, i32):
        x, count = sample(dtype), sample(dtype, low=0, high=np.iinfo(dtype).bits - 1)
        yield Case("logical_left_shift", [x, count], x << count)
        yield Case("logical_right_shift", [x, count], (unsigned(x) >> unsigned(count)).view(dtype))
        yield Case("arithmetic_right_shift", [x, count], x >> count, round=False)
        nearest = (wide(x) + ((1 << wide(count)) >> 1)) >> count
        yield Case("arithmetic_right_shift", [x, count], nearest.astype(dtype), round=True)
        y = sample(dtype)
        yield Case("mul", [x, y, scalar(0, i8)], (wide(x) * y).astype(i32))

    x, y = sample(i32, low=-(2**20), high=2**20), sample(i32, low=-(2**20), high=2**20)
    yield Case("mul", [x, y, scalar(11, i8)], scaled(x, y, 11).astype(i32))
    yield Case("mul", [x, y, np.array([13], i8)], scaled(x, y, 13).astype(i32))
    x = sample(i32) >> sample(i32, low=0, high=31)
    yield Case("clz", [x], np.vectorize(lambda n: 32 - int(n).bit_length())(unsigned(x)).astype(i32))
    x = sample(i8)
    yield Case("negate", [x, scalar(-20, i8), scalar(7, i8)], saturated(7 - (wide(x) + 20), i8))

    table = sample(i8, 256)
    yield Case("table", [x, Constant(table)], table[wide(x) + 128])
    x, table = sample(i16), sample(i16, 513, -16000, 16000)
    line = np.interp(x, np.arange(-32768, 32769, 128), table)
    yield Case("table", [x, Constant(table)], (line * 128).astype(i32))


def casts():
    x = np.array([0.5, 1.5, -2.5, -0.7, 127.5, -129, 4e4, -4e4, 2**31 - 128, 2**31, -3e9, np.inf], f32)
    for dtype in (i8, i16, i32):
        yield Case("cast", [x], saturated(np.rint(wide(x)), dtype))
    yield Case("cast", [x[:8].astype(f16)], np.rint(x[:8]).astype(i32))
    for source, target in [(i32, i8), (i8, i32), (i16, bool), (bool, i8), (i32, f32), (f32, f16)]:
        x = sample(source)
        yield Case("cast", [x], x.astype(target))


def rescale(x, dtype, multiplier, shift, zeros=(0, 0), mode="SINGLE_ROUND", signs=(False, False), fixed=True):
    read = wide(unsigned(x) if signs[0] else x) - zeros[0]
    y = scaled(read, multiplier, shift, mode == "DOUBLE_ROUND") + zeros[1]
    y = saturated(y, f"u{np.dtype(dtype).itemsize}").view(dtype) if signs[1] else saturated(y, dtype)
    parameters = [
        Constant(multiplier),
        Constant(i8(shift)),
        scalar(zeros[0], x.dtype),
        scalar(zeros[1], dtype),
    ]
    return Case(
        "rescale",
        [x, *(each if fixed else each.value for each in parameters)],
        y,
        scale32=multiplier.dtype == i32,
        rounding_mode=mode,
        per_channel=len(shift) > 1,
        input_unsigned=signs[0],
        output_unsigned=signs[1],
    )


def rescales():
    # With so round a multiplier, many results are ties, where the modes differ.
    near, far, half = np.arange(-300, 300, dtype=i32), sample(i32, (9, 37), -(2**16), 2**16), i32([2**30])
    each = sample(i32, 37, 2**30), sample(i8, 37, 29, 42)
    for mode in ("SINGLE_ROUND", "DOUBLE_ROUND"):
        yield rescale(near, i8, half, [32], (0, -5), mode)
        yield rescale(near, i16, half, [31], mode=mode)
        yield rescale(far, i8, *each, (0, 11), mode)
        yield rescale(far, i32, *each, mode=mode, fixed=False)
    yield rescale(near, i8, half, [30], mode="INEXACT_ROUND")
    yield rescale(sample(i8), i32, i32([1234567890]), [11], (-17, 0))
    yield rescale(sample(i8), i8, i32([1234567890]), [30], (200, -3), signs=(True, False), fixed=False)
    yield rescale(sample(i8), i8, i32([1234567890]), [30], (-3, 130), signs=(False, True))
    yield rescale(sample(i16), i16, half, [30], (32768, 0), signs=(True, False))
    yield rescale(sample(i48, low=-(2**40), high=2**40), i16, i16([23456]), [39])


def taps(x, size, stride, pad, dilation, fill=0):
    """Each tap's place in the window, and the image that it sees."""
    x = np.pad(x, [(0, 0), *zip(pad[::2], pad[1::2], strict=True), (0, 0)], constant_values=fill)
    for tap in np.ndindex(*size):
        axes = zip(tap, size, dilation, stride, x.shape[1:], strict=False)
        yield tap, x[:, *(slice(t * d, n - (k - 1 - t) * d, s) for t, k, d, s, n in axes)]


def products(dtypes, zeros):
    given, weights, sums = dtypes
    common = {"acc_type": ELEMENTS[np.dtype(sums).name]}
    points = [scalar(zeros[0], given), scalar(zeros[1], weights)]

    def operands(image, kernel, outputs):
        x, w, bias = sample(given, image), sample(weights, kernel), sample(sums, outputs, -2, 2)
        return [x, Constant(w), Constant(bias), *points], wide(x) - zeros[0], wide(w) - zeros[1], bias

    plane = {"stride": [2, 1], "pad": [1, 2, 0, 1], "dilation": [1, 2]}
    space = {"stride": [1, 2, 1], "pad": [0, 1, 1, 2, 1, 0], "dilation": [2, 1, 1]}
    for name, window, image, size in [
        ("conv2d", plane, (6, 7), (3, 2)),
        ("conv3d", space, (4, 6, 3), (2, 3, 2)),
    ]:
        every, x, w, bias = operands((2, *image, 5), (6, *size, 5), 6)
        y = sum(seen @ w[:, *tap].T for tap, seen in taps(x, size, **window)) + bias
        yield Case(name, every, y.astype(sums), **window, **common)

    for multiplier in (1, 2):
        every, x, w, bias = operands((2, 6, 7, 5), (3, 2, 5, multiplier), 1 if multiplier == 1 else 10)
        y = sum(seen[..., None] * w[tap] for tap, seen in taps(x, (3, 2), **plane))
        yield Case(
            "depthwise_conv2d", every, (y.reshape(*y.shape[:3], -1) + bias).astype(sums), **plane, **common
        )

    every, x, w, bias = operands((2, 3, 4, 5), (6, 3, 2, 5), 6)
    y = np.zeros((2, 7, 11, 6), x.dtype)
    for row, column in np.ndindex(3, 2):
        y[:, row : row + 5 : 2, column : column + 10 : 3] += x @ w[:, row, column].T
    y = np.pad(y, [(0, 0), (0, 2), (1, 0), (0, 0)])[:, 1:, :-1] + bias
    yield Case("transpose_conv2d", every, y.astype(sums), stride=[2, 3], out_pad=[-1, 2, 1, -1], **common)

    a, b = sample(given, (2, 5, 9)), sample(given, (2, 9, 7))
    y = ((wide(a) - zeros[0]) @ (wide(b) - zeros[1])).astype(sums)
    points = [scalar(zero, given) for zero in zeros]
    yield Case("matmul", [a, b, *points], y)
    yield Case("matmul", [a, b, *(point.value for point in points)], y)


def pools():
    for (dtype, zeros), pad in itertools.product(
        [(f32, (0, 0)), (i8, (-9, 4)), (i16, (0, 0))], [[0, 0, 0, 0], [2, 0, 1, 1]]
    ):
        x, window = sample(dtype, (2, 7, 8, 5)), {"stride": [2, 1], "pad": pad}

        def seen(image, fill=0, window=window):
            return np.array([each for _, each in taps(image, (3, 2), dilation=(1, 1), fill=fill, **window)])

        yield Case("max_pool2d", [x], seen(wide(x), -(2**20)).max(0).astype(dtype), kernel=[3, 2], **window)
        sums, counts = seen(wide(x) - zeros[0]).sum(0), seen(np.ones(x.shape, np.int64)).sum(0)
        if dtype is f32:
            y = (sums / counts).astype(f32)
        else:
            k = np.ceil(np.log2(counts)).astype(np.int64)
            y = saturated(scaled(sums, ((2**30 + 1) << k) // counts, 30 + k) + zeros[1], dtype)
        operands = [x, *(scalar(zero, dtype) for zero in zeros)]
        yield Case(
            "avg_pool2d", operands, y, kernel=[3, 2], acc_type="f32" if dtype is f32 else "i32", **window
        )


def reductions():
    x, n, flags = sample(f32, (3, 4, 5)), sample(i32, (3, 9, 5), -3, 3), sample(bool, (9, 2, 5))
    kinds = [("sum", np.sum, x), ("sum", np.sum, n), ("product", np.prod, x), ("max", np.max, n)]
    for name, function, given in [*kinds, ("min", np.min, n), ("all", np.all, flags), ("any", np.any, flags)]:
        yield Case(
            f"reduce_{name}", [given], function(given, 1, keepdims=True).astype(given.dtype), axis="1 : i32"
        )
    yield Case("argmax", [n.astype(i8)], n.argmax(1).astype(i32), axis="1 : i32")


def resizes():
    scale, offset, border = [4, 2, 3, 2], [-1, 1], [1, 2]
    for (given, sums), mode in itertools.product(
        [(f32, f32), (i8, i32), (i16, i48)], ["NEAREST_NEIGHBOR", "BILINEAR"]
    ):
        x = sample(given, (2, 4, 6, 3))
        y = wide(x)
        for axis in (0, 1):
            unit, step, last = scale[2 * axis], scale[2 * axis + 1], x.shape[axis + 1] - 1
            pixel, rest = np.divmod(np.arange(offset[axis], last * unit + border[axis] + 1, step), unit)
            first, second = (y.take(each.clip(0, last), axis + 1) for each in (pixel, pixel + 1))
            rest = rest.reshape(-1, *[1] * (2 - axis))
            if mode == "BILINEAR":
                y = (first * (unit - rest) + second * rest) / (unit if given is f32 else 1)
            else:
                y = np.where(2 * rest >= unit, second, first)
        yield Case(
            "resize", [x, scale, offset, border], y.astype(sums if mode == "BILINEAR" else given), mode=mode
        )


def transforms():
    real, imaginary = sample(f32, (2, 4, 8), -0.5, 0.5), sample(f32, (2, 4, 8), -0.5, 0.5)
    z = wide(real) + 1j * imaginary

    def parts(spectrum):
        return spectrum.real.astype(f32), spectrum.imag.astype(f32)

    yield Case("fft2d", [real, imaginary], parts(np.fft.fft2(z)), inverse=False)
    yield Case("fft2d", [real, imaginary], parts(np.fft.ifft2(z, norm="forward")), inverse=True)
    yield Case("rfft2d", [real], parts(np.fft.rfft2(z.real)))


def movements():
    x, y = sample(i8, (2, 5, 3)), sample(i8, (2, 2, 3))
    yield Case("identity", [x], x)
    yield Case("concat", [x, Constant(y), x], np.concatenate([x, y, x], 1), axis="1 : i32")
    yield Case(
        "pad",
        [x, [0, 1, 2, 0, 1, 3], scalar(-7, i8)],
        np.pad(x, [(0, 1), (2, 0), (1, 3)], constant_values=-7),
    )
    yield Case("reshape", [x, [3, 10]], x.reshape(3, 10))
    yield Case("reverse", [x], x[:, ::-1], axis="1 : i32")
    yield Case("slice", [x, [1, 2, 0], [1, 3, 2]], x[1:, 2:, :2])
    yield Case("tile", [x, [2, 1, 3]], np.tile(x, (2, 1, 3)))
    yield Case("transpose", [x], x.transpose(2, 0, 1), perms="array<i32: 2, 0, 1>")
    rows, scattered = i32([[4, 0], [1, 3]]), x.copy()
    yield Case("gather", [x, rows], np.take_along_axis(x, rows[..., None], 1))
    np.put_along_axis(scattered, rows[..., None], y, 1)
    yield Case("scatter", [x, rows, y], scattered)


CASES = [
    *elementwise(),
    *nan_modes(),
    *bits(),
    *casts(),
    *rescales(),
    *products((f32, f32, f32), (0, 0)),
    *products((i8, i8, i32), (-11, 6)),
    *products((i16, i8, i48), (0, 0)),
    *pools(),
    *reductions(),
    *resizes(),
    *transforms(),
    *movements(),
]
