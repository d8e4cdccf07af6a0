"""Graphs of the operators that a quantized model is realized as, with random constants."""

import ingot
import numpy as np

DTYPES = {"u8": np.uint8, "i8": np.int8, "i32": np.int32, "f32": np.float32}


class IntegerNetwork:
    """Each node is named after its result."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.parameters, self.lines, self.nodes, self.feed = [], [], [], {}

    def between(self, low, high, count=None):
        return self.random.integers(low, high + 1, count).tolist()

    def choose(self, *options):
        return options[self.between(0, len(options) - 1)]

    def quantized(self, dtype, shape):
        return self.random.integers(0, 256, shape).astype(DTYPES[dtype])

    def input(self, dtype, shape, **dims):
        name = f"x{len(self.feed)}"
        self.parameters.append(f"{name}: {dtype}[{', '.join(map(str, shape))}]")
        self.feed[name] = self.quantized(dtype, [dims.get(dim, dim) for dim in shape])
        return name

    def constant(self, dtype, values):
        array = np.asarray(values, DTYPES[dtype])
        name = f"c{len(self.lines)}"
        self.lines.append(
            f'{name} = constant(value = {dtype}{list(array.shape)} hex "{array.tobytes().hex()}")'
        )
        return name

    def node(self, operator, *operands, **attributes):
        name = f"n{len(self.lines)}"
        arguments = [*operands, *(f"{key} = {value}" for key, value in attributes.items())]
        self.lines.append(f'{name} = {operator}({", ".join(arguments)}) from ["{name}"]')
        self.nodes.append(name)
        return name

    def conv(self, x, weights, *, strides=None, dilations=None, before=None, after=None, groups=1):
        ones, zeros = [1] * (len(weights) - 2), [0] * (len(weights) - 2)
        window = {"strides": strides or ones, "dilations": dilations or ones}
        window |= {"before": before or zeros, "after": after or zeros}
        weights = self.constant("i8", self.quantized("i8", weights))
        return self.node("conv", x, weights, **window, groups=groups, widens="true")

    def matmul(self, x, weights):
        return self.node("matmul", x, self.constant("i8", self.quantized("i8", weights)), widens="true")

    def with_row(self, x, operator, dtype, row):
        """The row is on either side, and may be a scalar."""
        row = self.constant(dtype, self.choose(row, row, row[0]))
        return self.node(operator, *self.choose((x, row), (row, x)))

    def requantize(self, x, dtype, multipliers):
        least = np.iinfo(DTYPES[dtype]).min
        return self.node(
            "requantize",
            x,
            self.constant("f32", multipliers),
            self.constant(dtype, least + self.between(100, 150)),
            to=dtype,
            low=least + self.choose(0, 90),
            high=least + self.choose(255, 170),
            rounding=self.choose('"even"', '"away"', '"up"', '"down"'),
        )

    def program(self, *outputs):
        body = "\n".join(self.lines)
        head = f"function main({', '.join(self.parameters)})"
        return ingot.parse(f"ingot 1\n{head} {{\n{body}\nreturn {', '.join(outputs)}\n}}")
