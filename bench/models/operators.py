"""One small ONNX model for each family of operators, at the shapes of real models.

A case is written in ONNX's text syntax. The operands `a` to `f` are inputs, the others are initializers, and
the outputs are `y` and `z`. Its operands are a function of a scale `n`, with which its work grows linearly.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import onnx.parser

from bench.models.inputs import Arrays

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "f64": np.float64,
    "i64": np.int64,
    "i32": np.int32,
    "i8": np.int8,
    "u8": np.uint8,
    "bool": np.bool_,
}


@dataclass(frozen=True)
class Random:
    """Uniform numbers in [low, high). Without a dtype of their own, they have the case's."""

    shape: tuple[int, ...]
    low: float
    high: float
    dtype: str = ""

    def draw(self, generator: np.random.Generator, dtype: str) -> Any:
        kind = DTYPES[self.dtype or dtype]
        numbers = generator.random(self.shape, np.float32) * (self.high - self.low) + self.low
        if kind is np.bool_:
            return numbers > 0
        # Fractions would all be 0 as integers.
        is_fraction = not self.dtype and not np.issubdtype(kind, np.floating)
        return (
            (numbers * 100 if is_fraction else numbers).astype(np.int64 if is_fraction else kind).astype(kind)
        )


def values(*shape: int, dtype: str = "") -> Random:
    return Random(shape, -1, 1, dtype)


def positive(*shape: int) -> Random:
    return Random(shape, 0.5, 2)


def above(least: float) -> Callable[..., Random]:
    return lambda *shape: Random(shape, least, least + 1)


def weights(*shape: int) -> Random:
    return Random(shape, -0.05, 0.05)


def indices(extent: int, *shape: int) -> Random:
    return Random(shape, 0, extent - 0.5, "i64")


def octets(*shape: int, dtype: str = "u8") -> Random:
    """Seven bits, with which ONNX Runtime's products do not saturate on any CPU."""
    return Random(shape, *((0, 127) if dtype == "u8" else (-63, 63)), dtype)


def boxes(count: int) -> Any:
    corners = np.random.default_rng(0).uniform(0, 600, (count, 2)).astype(np.float32)
    return np.concatenate([corners, corners + 40], 1)


def distinct(extent: int, count: int) -> Any:
    return np.random.default_rng(0).permutation(extent)[:count]


Operands = Callable[[int], Mapping[str, object]]


@dataclass(frozen=True)
class Case:
    nodes: str
    operands: Operands
    dtypes: str = "f32"
    opset: int = 21
    symbolic_axes: tuple[int, ...] = ()  # of every input

    def build(self, dtype: str, scale: int) -> tuple[onnx.ModelProto, Arrays]:
        generator = np.random.default_rng(0)
        arrays = {
            name: operand.draw(generator, dtype) if isinstance(operand, Random) else np.asarray(operand)
            for name, operand in self.operands(scale).items()
        }
        inputs = {name: array for name, array in arrays.items() if name in set("abcdef")}
        outputs = ", ".join(sorted(set(re.findall(r"\b[yz]\b", self.nodes))))
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": {self.opset}, "com.microsoft": 1]>'
            f"case () => ({outputs}) {{ {self.nodes} }}"
        )
        for name, array in arrays.items():
            if name in inputs:
                kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
                dims = [f"d{axis}" if axis in self.symbolic_axes else n for axis, n in enumerate(array.shape)]
                model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, dims))
            else:
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return model, inputs


def one(*shape: int, draw: Callable[..., Random] = values, **constants: object) -> Operands:
    """One input, whose first axis grows."""
    return lambda n: {"a": draw(shape[0] * n, *shape[1:]), **constants}


def two(*shape: int, second: Callable[..., Random] = values) -> Operands:
    return lambda n: {"a": values(shape[0] * n, *shape[1:]), "b": second(shape[0] * n, *shape[1:])}


def conv(attributes: str, image: Sequence[int], filters: Sequence[int], dtypes: str = "f32") -> Case:
    return Case(f"y = Conv<{attributes}>(a, w)", one(*image, w=weights(*filters)), dtypes)


def resize(attributes: str, image: Sequence[int], factor: float, dtypes: str = "f32") -> Case:
    scales = np.array([1, 1, factor, factor], np.float32)
    return Case(f'y = Resize<{attributes}>(a, "", scales)', one(*image, scales=scales), dtypes)


def recurrent(operator: str, gates: int) -> Case:
    operands = one(50, 1, 128, w=weights(1, gates * 256, 128), r=weights(1, gates * 256, 256))
    return Case(f"y = {operator}<hidden_size = 256>(a, w, r)", operands)


FLOATS = "f32 f16"
NUMBERS = "f32 f16 f64 i32 i64"
TOKENS = (1, 128, 768)
HEADS = (1, 12, 128, 128)
FEATURES = (1, 64, 56, 56)
PHOTOGRAPH = (1, 3, 224, 224)
SAME = "pads = [1, 1, 1, 1]"
SCALE = np.float32(0.02)
# The scales are powers of two, so that both engines round alike.
REQUANTIZING = {"s": np.float32(2**-6), "t": np.float32(2**-2), "u": np.uint8(64), "i": np.int8(0)}

ELEMENTWISE = {
    "add": Case("y = Add(a, b)", two(*TOKENS), NUMBERS),
    "add-bias": Case("y = Add(a, w)", one(*TOKENS, w=values(768)), FLOATS),
    "scale-channels": Case("y = Mul(a, w)", one(*FEATURES, w=values(64, 1, 1)), FLOATS),
    "scale-pixels": Case("y = Mul(a, w)", one(1, 224, 224, 3, w=values(3))),
    "divide": Case("y = Div(a, b)", two(*TOKENS, second=positive), NUMBERS),
    "modulo": Case("y = Mod(a, b)", two(*TOKENS, second=positive), "i32 i64"),
    "fmod": Case("y = Mod<fmod = 1>(a, b)", two(*TOKENS, second=positive)),
    "power": Case("y = Pow(b, a)", two(*TOKENS, second=positive)),
    "maximum": Case("y = Max(a, b)", two(*TOKENS), "f32 i64"),
    "less": Case("y = Less(a, b)", two(*TOKENS), "f32 i64"),
    "and": Case("y = And(a, b)", two(*TOKENS), "bool"),
    "xor": Case("y = BitwiseXor(a, b)", two(*TOKENS), "u8 i64"),
    "where": Case(
        "y = Where(c, a, b)", lambda n: {**two(*HEADS)(n), "c": values(128, 128, dtype="bool")}, FLOATS
    ),
    "clip": Case("y = Clip(a, least)", one(*FEATURES, least=values()), "f32 u8"),
    "relu": Case("y = Relu(a)", one(*FEATURES), FLOATS),
    "prelu": Case("y = PRelu(a, w)", one(*FEATURES, w=values(64, 1, 1))),
    "gelu": Case("y = Gelu(a)", one(*TOKENS), FLOATS),
    "sigmoid": Case("y = Sigmoid(a)", one(*TOKENS), "f32 f16 f64"),
    "exp": Case("y = Exp(a)", one(*TOKENS), "f32 f64"),
    **{
        name.lower(): Case(f"y = {name}(a)", one(*TOKENS, draw=positive))
        for name in ("Tanh", "Erf", "Log", "Sqrt", "Sin", "Atan", "Softplus", "Mish", "HardSwish", "Round")
    },
    "cast-to-f32": Case("y = Cast<to = 1>(a)", one(*TOKENS), "f16 u8 i64 bool"),
    "cast-to-f16": Case("y = Cast<to = 10>(a)", one(*TOKENS)),
    "round-to-bf16": Case("r = Cast<to = 16>(a) y = Cast<to = 1>(r)", one(*TOKENS)),
    # The engines draw different numbers, so the outputs must not depend on which.
    "random-uniform": Case("r = RandomUniformLike(a) y = Max(r, a)", one(*TOKENS, draw=above(1))),
    "random-normal": Case("r = RandomNormalLike(a) y = Max(r, a)", one(*TOKENS, draw=above(10))),
    "cast-to-i64": Case("y = Cast<to = 7>(a)", one(*TOKENS, draw=positive)),
}

REDUCTIONS = {
    "sum-rows": Case("y = ReduceSum(a, axes)", one(*TOKENS, axes=[2]), NUMBERS),
    "sum-columns": Case("y = ReduceSum(a, axes)", one(512, 768, axes=[0]), "f32 i64"),
    "sum-all": Case("y = ReduceSum(a)", one(*FEATURES, draw=positive)),
    "sum-short-rows": Case("y = ReduceSum(a, axes)", one(20000, 3, axes=[1])),
    "mean-of-tokens": Case("y = ReduceMean(a, axes)", one(*TOKENS, axes=[1]), FLOATS),
    "max-of-classes": Case("y = ReduceMax(a, axes)", one(1, 8400, 80, axes=[2]), "f32 u8"),
    "product": Case("y = ReduceProd(a, axes)", one(4096, 16, draw=positive, axes=[1])),
    "l2": Case("y = ReduceL2(a, axes)", one(*TOKENS, axes=[2])),
    "log-sum-exp": Case("y = ReduceLogSumExp(a, axes)", one(*TOKENS, axes=[2])),
    "argmax-vocabulary": Case("y = ArgMax<axis = 1>(a)", one(1, 50257), FLOATS),
    "argmax-channels": Case("y = ArgMax<axis = 1>(a)", one(1, 21, 128, 128)),
    "softmax": Case("y = Softmax(a)", one(*HEADS), "f32 f16 f64"),
    "softmax-channels": Case("y = Softmax<axis = 1>(a)", one(1, 21, 128, 128)),
    "softmax-of-two": Case("y = Softmax(a)", one(16800, 2)),
    "log-softmax": Case("y = LogSoftmax(a)", one(4, 32000)),
    "layer-norm": Case("y = LayerNormalization(a, w)", one(*TOKENS, w=values(768)), FLOATS),
    "rms-norm": Case("y = RMSNormalization(a, w)", one(*TOKENS, w=values(768)), FLOATS, opset=23),
    "batch-norm": Case("y = BatchNormalization(a, w, w, w, w)", one(*FEATURES, w=positive(64)), FLOATS),
    "instance-norm": Case("y = InstanceNormalization(a, w, w)", one(*FEATURES, w=values(64))),
    "group-norm": Case("y = GroupNormalization<num_groups = 8>(a, w, w)", one(*FEATURES, w=values(64))),
    "lrn": Case("y = LRN<size = 5>(a)", one(*FEATURES)),
    "cross-entropy": Case(
        "y = SoftmaxCrossEntropyLoss(a, b)", lambda n: {"a": values(64 * n, 1000), "b": indices(1000, 64 * n)}
    ),
}

PRODUCTS = {
    "linear": Case("y = MatMul(a, w)", one(*TOKENS, w=weights(768, 768)), "f32 f16 f64"),
    "linear-one-row": Case(
        "y = MatMul(a, w)", lambda n: {"a": values(1, 768), "w": weights(768, 768 * n)}, FLOATS
    ),
    "row-times-input": Case(
        "y = MatMul(a, b)", lambda n: {"a": values(1, 768), "b": values(768, 768 * n)}, FLOATS
    ),
    "input-times-column": Case(
        "y = MatMul(a, b)", lambda n: {"a": values(2000 * n, 384), "b": values(384, 1)}
    ),
    "similarities": Case(
        "y = Gemm<transB = 1>(a, b)", lambda n: {"a": values(8, 384), "b": values(2000 * n, 384)}
    ),
    "batched": Case(
        "y = MatMul(a, b)",
        lambda n: {"a": values(12 * n, 128, 64), "b": values(12 * n, 64, 128)},
        "f32 f16 i32",
    ),
    "batched-tiny": Case("y = MatMul(a, b)", two(4096, 4, 4)),
    "einsum": Case('y = Einsum<equation = "bqhd,bkhd->bhqk">(a, b)', two(1, 128, 12, 64)),
    "attention": Case("y = Attention<is_causal = 1>(a, b, b)", two(1, 12, 128, 64), FLOATS, opset=23),
    "attention-capped": Case("y = Attention<softcap = 5.0>(a, b, b)", two(1, 12, 128, 64), opset=23),
    "rotary": Case(
        "y = RotaryEmbedding(a, b, b)",
        lambda n: {"a": values(n, 12, 128, 64), "b": values(n, 128, 32)},
        opset=23,
    ),
    "determinant": Case("y = Det(a)", one(256, 4, 4)),
    "lstm": recurrent("LSTM", 4),
    "gru": recurrent("GRU", 3),
}

WINDOWS = {
    "conv-3x3": conv(SAME, FEATURES, (64, 64, 3, 3), FLOATS),
    "conv-1x1": conv("group = 1", FEATURES, (256, 64, 1, 1), FLOATS),
    "conv-stem": conv("strides = [2, 2], pads = [3, 3, 3, 3]", PHOTOGRAPH, (64, 3, 7, 7)),
    "conv-patches": conv("strides = [16, 16]", PHOTOGRAPH, (384, 3, 16, 16)),
    "conv-depthwise": conv(f"{SAME}, group = 64", FEATURES, (64, 1, 3, 3), FLOATS),
    "conv-grouped": conv(f"{SAME}, group = 16", FEATURES, (64, 4, 3, 3)),
    "conv-dilated": conv("dilations = [4, 4], pads = [4, 4, 4, 4]", FEATURES, (64, 64, 3, 3)),
    "conv-blur": conv("pads = [2, 2, 2, 2]", (1, 1, 256, 256), (1, 1, 5, 5)),
    "conv-to-rgb": conv(SAME, FEATURES, (3, 64, 3, 3)),
    "conv-1d": conv("pads = [1, 1]", (1, 80, 1000), (384, 80, 3)),
    "conv-3d": conv("pads = [1, 1, 1, 1, 1, 1]", (1, 8, 16, 32, 32), (16, 8, 3, 3, 3)),
    "conv-transposed": Case(
        f"y = ConvTranspose<{SAME}, strides = [2, 2]>(a, w)", one(*FEATURES, w=weights(64, 32, 4, 4))
    ),
    "max-pool": Case(
        f"y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], {SAME}>(a)", one(*FEATURES), "f32 f16 u8"
    ),
    "max-pool-wide": Case("y = MaxPool<kernel_shape = [9, 9], pads = [4, 4, 4, 4]>(a)", one(1, 1, 256, 256)),
    "max-pool-indices": Case("y, z = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)", one(*FEATURES)),
    "average-pool": Case(f"y = AveragePool<kernel_shape = [3, 3], {SAME}>(a)", one(*FEATURES)),
    "global-pool": Case("y = GlobalAveragePool(a)", one(1, 2048, 7, 7), FLOATS),
    "resize-nearest": resize('mode = "nearest"', FEATURES, 2, "f32 u8"),
    "resize-linear": resize('mode = "linear"', FEATURES, 2),
    "resize-cubic": resize('mode = "cubic"', PHOTOGRAPH, 2),
    "resize-antialiased": resize('mode = "linear", antialias = 1', (1, 3, 480, 640), 0.4),
    "grid-sample": Case(
        "y = GridSample(a, b)", lambda n: {"a": values(n, 32, 64, 64), "b": values(n, 64, 64, 2)}
    ),
    "roi-align": Case(
        """y = RoiAlign<output_height = 7, output_width = 7, sampling_ratio = 2, spatial_scale = 0.08>
            (a, b, c)""",
        lambda n: {"a": values(*FEATURES), "b": boxes(50 * n), "c": indices(1, 50 * n)},
    ),
    "col2im": Case(f"y = Col2Im<{SAME}>(a, image, block)", one(1, 144, 3136, image=[56, 56], block=[3, 3])),
}

MOVEMENT = {
    "transpose": Case("y = Transpose(a)", one(768, 768), "f32 f16 u8 i64"),
    "transpose-heads": Case("y = Transpose<perm = [0, 2, 1, 3]>(a)", one(1, 128, 12, 64), FLOATS),
    "to-channels-last": Case("y = Transpose<perm = [0, 2, 3, 1]>(a)", one(*FEATURES)),
    "to-planes": Case("y = Transpose<perm = [0, 3, 1, 2]>(a)", one(1, 224, 224, 3), "f32 u8"),
    "to-pixels": Case("y = Transpose<perm = [0, 2, 3, 1]>(a)", one(*PHOTOGRAPH), "f32 u8"),
    "depth-to-space": Case('y = DepthToSpace<blocksize = 2, mode = "CRD">(a)', one(*FEATURES)),
    "space-to-depth": Case("y = SpaceToDepth<blocksize = 2>(a)", one(*FEATURES)),
    "concat-channels": Case("y = Concat<axis = 1>(a, b)", two(*FEATURES), FLOATS),
    "concat-short-rows": Case("y = Concat<axis = 1>(a, b)", two(25200, 2)),
    "split": Case("y, z = Split<axis = 2, num_outputs = 2>(a)", one(*TOKENS)),
    "slice-strided": Case(
        "y = Slice(a, zero, end, axes, step)", one(*TOKENS, zero=[0], end=[768], axes=[2], step=[2])
    ),
    "flip": Case("y = Slice(a, last, end, axes, last)", one(*FEATURES, last=[-1], end=[-99], axes=[3])),
    "tile": Case("y = Tile(a, repeats)", one(1, 64, 100, repeats=[1, 4, 8]), "f32 i64"),
    "expand": Case("y = Expand(a, shape)", one(1, 1, 1, 128, shape=[1, 12, 128, 128]), "f32 bool"),
    "pad": Case("y = Pad(a, pads)", one(*FEATURES, pads=[0, 0, 1, 1] * 2), "f32 u8"),
    **{
        f"pad-{mode}": Case(f'y = Pad<mode = "{mode}">(a, pads)', one(*FEATURES, pads=[0, 0, 3, 3] * 2))
        for mode in ("reflect", "edge")
    },
    "trilu": Case("y = Trilu(a)", one(*HEADS)),
    "one-hot": Case(
        "y = OneHot(a, depth, pair)",
        lambda n: {"a": indices(1000, 128 * n), "depth": 1000, "pair": values(2)},
    ),
}

INDEXING = {
    "embedding": Case(
        "y = Gather(w, a)", lambda n: {"a": indices(8000, 128 * n), "w": values(8000, 768)}, FLOATS
    ),
    "gather-columns": Case("y = Gather<axis = 1>(a, w)", one(128, 768, w=indices(768, 384))),
    "gather-elements": Case(
        "y = GatherElements<axis = 1>(a, b)",
        lambda n: {"a": values(128 * n, 512), "b": indices(512, 128 * n, 512)},
    ),
    "gather-nd": Case(
        "y = GatherND(a, b)", lambda n: {"a": values(64, 64, 32), "b": indices(64, 2000 * n, 2)}
    ),
    "scatter-nd": Case(
        "y = ScatterND(a, b, c)",
        lambda n: {
            "a": values(1024 * n, 256),
            "b": distinct(1024 * n, 256 * n)[:, None],
            "c": values(256 * n, 256),
        },
    ),
    "scatter-add": Case(
        'y = ScatterElements<reduction = "add">(a, b, c)',
        lambda n: {"a": values(512 * n, 64), "b": indices(512 * n, 2048 * n, 64), "c": values(2048 * n, 64)},
    ),
    "top-50": Case("y, z = TopK(a, k)", lambda n: {"a": values(1, 50257 * n), "k": [50]}, "f32 f16 i64"),
    "top-2-of-8": Case("y, z = TopK(a, k)", one(2048, 8, k=[2])),
    "sort": Case("y, z = TopK(a, k)", lambda n: {"a": values(8192 * n), "k": [8192 * n]}),
    "suppression": Case(
        "y = NonMaxSuppression(a, b, most, overlap, least)",
        lambda n: {
            "a": boxes(840 * n)[None],
            "b": values(1, 80, 840 * n),
            "most": [100],
            "overlap": np.array([0.5], np.float32),
            "least": np.array([0.95], np.float32),
        },
    ),
    "running-sum": Case("y = CumSum(a, axis)", one(128, 1024, draw=positive, axis=1), "f32 i64"),
    "running-sum-down": Case("y = CumSum(a, axis)", one(128, 1024, draw=positive, axis=0)),
    "nonzero": Case("y = NonZero(a)", one(256, 256), "bool"),
    "compress": Case(
        "y = Compress<axis = 0>(a, b)",
        lambda n: {"a": values(8400 * n, 6), "b": values(8400 * n, dtype="bool")},
    ),
    "unique": Case("y = Unique(a)", lambda n: {"a": indices(1000 * n, 4096 * n)}, "i64"),
    "dft": Case("y = DFT<axis = 1>(a)", one(16, 1024, 2), opset=17),
    "stft": Case(
        "y = STFT(a, step, window)",
        lambda n: {"a": values(1, 16000 * n, 1), "step": 160, "window": positive(400)},
    ),
}

QUANTIZED = {
    "quantize": Case(
        "y = QuantizeLinear(a, scale, zero)", one(*TOKENS, scale=np.float32(2**-6), zero=np.uint8(128))
    ),
    "dequantize": Case("y = DequantizeLinear(a, scale)", one(*TOKENS, scale=SCALE), "u8 i8"),
    "quantize-dynamic": Case(
        "q, scale, zero = DynamicQuantizeLinear(a) y = DequantizeLinear(q, scale, zero)", one(*TOKENS)
    ),
    "matmul-integer": Case(
        "y = MatMulInteger(a, w)", one(*TOKENS, draw=octets, w=octets(768, 768, dtype="i8")), "u8"
    ),
    "conv-integer": Case(
        f"y = ConvInteger<{SAME}>(a, w)", one(*FEATURES, draw=octets, w=octets(64, 64, 3, 3)), "u8"
    ),
    "matmul-requantized": Case(
        "y = QLinearMatMul(a, s, u, w, s, i, t, u)",
        one(*TOKENS, draw=octets, w=octets(768, 768, dtype="i8"), **REQUANTIZING),
        "u8",
    ),
    "conv-requantized": Case(
        f"y = QLinearConv<{SAME}>(a, s, u, w, s, i, t, u)",
        one(*FEATURES, draw=octets, w=octets(64, 64, 3, 3, dtype="i8"), **REQUANTIZING),
        "u8",
    ),
    "matmul-4-bits": Case(
        "y = com.microsoft.MatMulNBits<K = 768, N = 768, bits = 4, block_size = 32>(a, w, scales)",
        one(1, 768, w=octets(768, 24, 16), scales=weights(768 * 24)),
    ),
}

CONTROL = {
    "branch": Case(
        """y = If(b) <then_branch = first () => (p) { p = Relu(a) },
            else_branch = second () => (q) { q = Neg(a) }>""",
        one(*TOKENS, b=True),
    ),
    "loop": Case(
        """y = Loop(b, go, a) <body = step (int64 i, bool k, float[1, 256] h) => (bool l, float[1, 256] o) {
            l = Identity(k) p = MatMul(h, w) q = Add(p, a) o = Tanh(q) }>""",
        lambda n: {"a": values(1, 256), "b": 50 * n, "go": True, "w": weights(256, 256)},
    ),
    "scan": Case(
        """y, z = Scan(b, a) <num_scan_inputs = 1, body = step (float[256] h, float[256] x) => (next, row) {
            next = Add(h, x) row = Tanh(next) }>""",
        lambda n: {"a": values(200 * n, 256), "b": values(256)},
    ),
    "growing-sequence": Case(
        """empty = SequenceEmpty()
        all = Loop(b, go, empty) <body = step (int64 i, bool k, seq(float[1, 1024]) s) => (l, t) {
            l = Identity(k) t = SequenceInsert(s, a) }>
        y = ConcatFromSequence<axis = 0>(all)""",
        lambda n: {"a": values(1, 1024), "b": 100 * n, "go": True},
    ),
}

FIXED = ELEMENTWISE | REDUCTIONS | PRODUCTS | WINDOWS | MOVEMENT | INDEXING | QUANTIZED | CONTROL

# Some cases are repeated with the dims that exporters leave symbolic: the batch, and a text's length or an
# image's size.
SYMBOLIC = {
    f"symbolic-{name}": replace(FIXED[name], symbolic_axes=axes, dtypes="f32")
    for axes, names in {
        (0, 1): "add layer-norm mean-of-tokens linear transpose-heads running-sum",
        (0, 2, 3): """softmax conv-3x3 conv-depthwise max-pool resize-nearest resize-linear instance-norm
            to-channels-last depth-to-space concat-channels pad pad-reflect""",
        (0, 2): "attention tile",
    }.items()
    for name in names.split()
}

# Each name is a case and a dtype, such as softmax/f16.
CASES = {
    f"{name}/{dtype}": case for name, case in (FIXED | SYMBOLIC).items() for dtype in case.dtypes.split()
}
