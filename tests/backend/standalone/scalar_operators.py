"""Programs of elementwise operators on awkward numbers, where targets differ most in what they can do."""

import ingot
import numpy as np

FLOATS = {"f32": np.float32, "f64": np.float64}
INTEGERS = {
    f"{kind[0]}{bits}": np.dtype(f"{kind}{bits}").type for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}
NARROW_FLOATS = [
    "f16",
    "bf16",
    "f8e4m3fn",
    "f8e4m3fnuz",
    "f8e5m2",
    "f8e5m2fnuz",
    "f8e8m0",
    "f6e2m3",
    "f6e3m2",
    "f4e2m1",
]
NARROW_INTEGERS = ["i4", "u4", "i2", "u2"]

# Their last digits depend on whether a target fuses its multiply-adds. All other results are exact.
ELEMENTARY = ("exp", "log", "expm1", "log1p", "sin", "cos", "atan", "tanh", "erf", "sigmoid", "power")


def scattered(dtype, count, random):
    """Random bits. Of floats, half are of moderate size. Integers have any number of digits."""
    numbers = np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype).copy()
    if np.issubdtype(dtype, np.integer):
        return numbers >> random.integers(np.iinfo(dtype).bits, size=count).astype(dtype)
    numbers[::2] = (random.standard_normal(count) * 2 ** random.uniform(-8, 8, count))[::2]
    return numbers


def edges(dtype):
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.max, limits.max // 2 + 1, 0, 1, 7, max(limits.min, -1)], dtype)
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, 1 + limits.eps, 2.5, 1 / limits.eps - 0.5]
    sizes = np.array([*sizes, limits.max, np.inf], dtype)
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def operands(dtype, count):
    """`x` and `y` meet in every pair of edges. `unit` lies in (-1, 1), and `divisor` is not 0."""
    random = np.random.default_rng(0)
    x, y = (
        np.append(side, scattered(dtype, count, random)) for side in np.meshgrid(edges(dtype), edges(dtype))
    )
    if np.issubdtype(dtype, np.integer):
        return {"x": x, "y": y, "divisor": np.where(y == 0, dtype(3), y)}
    unit = random.uniform(-0.99, 0.99, x.size) * 2.0 ** -random.integers(64, size=x.size)
    return {"x": x, "y": y, "unit": unit.astype(dtype)}


def to_integer(dtype):
    """A float that does not fit gives any integer, so these all fit."""
    size = "unit" if dtype.startswith("i") else "absolute(unit)"
    return f"cast({size} * {float(np.iinfo(INTEGERS[dtype]).max)!r}, {dtype})"


def expressions_of(dtype):
    """Every function, and every cast."""
    shared = ["x + y", "x - y", "x * y", "-x", "absolute(x)", "relu(x)", "minimum(x, y)", "maximum(x, y)"]
    shared += ["x == y", "x < y", "x <= y", "x != y", "select(x < y, x, -y)"]
    shared += [f"cast(x, {to})" for to in ["bool", *FLOATS, *NARROW_FLOATS] if to != dtype]
    if dtype in INTEGERS:
        own = ["x / divisor", "x % divisor", "x / 7", "x % 7", "x / 8", "x % 8", "power(x, y & 7)"]
        own += ["x & y", "x | y", "x ^ y", "shift_left(x, y)", "shift_right(x, y)"]
        return shared + own + [f"cast(x, {to})" for to in [*INTEGERS, *NARROW_INTEGERS] if to != dtype]
    own = ["x / y", "x % y", "sqrt(x)", "floor(x)", "ceil(x)", "round(x)", *map(to_integer, INTEGERS)]
    return shared + own + [f"{name}(x, y)" if name == "power" else f"{name}(x)" for name in ELEMENTARY]


def program_of(dtype, expressions):
    parameters = ", ".join(
        f"{name}: {dtype}[n]" for name in ("x", "y", "unit" if dtype in FLOATS else "divisor")
    )
    return ingot.parse(f"ingot 1\nfn main({parameters}) {{ ({', '.join(expressions)},) }}")


def assert_same_numbers(actual, expected, expression):
    assert actual.dtype == expected.dtype, expression
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, expression)
    elif expression.startswith(ELEMENTARY):
        limits = np.finfo(expected.dtype)
        np.testing.assert_allclose(
            actual, expected, 4 * limits.eps, 4 * limits.smallest_subnormal, err_msg=expression
        )
    else:
        with np.errstate(invalid="ignore"):
            actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_array_equal(actual, expected, expression)
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]), expression)


def assert_all_agree(library, dtype, expressions, count):
    feeds = operands((FLOATS | INTEGERS)[dtype], count)
    actual, expected = library.run(feeds).values(), library.reference.run(feeds).values()
    for each in zip(actual, expected, expressions, strict=True):
        assert_same_numbers(*each)
