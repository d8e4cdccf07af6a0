"""The peers' quantizers, each with a few settings. Each file is made once, and kept beside its model."""

import io
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from bench.engines.sessions import shapes_of
from bench.models.catalog import Kind, Model
from bench.models.on_demand import made
from bench.models.samples import samples_for


@contextmanager
def hushed() -> Iterator[None]:
    """The quantizers remark on each layer, and on the range of a mask that they leave alone."""
    logging.disable(logging.WARNING)
    try:
        with redirect_stdout(io.StringIO()), np.errstate(invalid="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


@dataclass(frozen=True)
class Recipe:
    name: str
    suffix: str
    write: Callable[[Model, Path], None]

    def path(self, model: Model) -> Path:
        return made(f"{model.name}.{self.suffix}", hushed()(partial(self.write, model)))


def preprocess(model: Model, path: Path) -> Path:
    """Preprocesses a model as ONNX Runtime recommends, and fixes its shapes to those of the samples."""
    from onnxruntime.quantization import quant_pre_process
    from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

    proto = onnx.load(model.path())
    for name, shape in shapes_of(samples_for(model).calibration[0]).items():
        make_input_shape_fixed(proto.graph, name, shape)
    quant_pre_process(proto, path)
    return path


def masking_nodes(graph: onnx.GraphProto) -> list[str]:
    """Returns the nodes that see an attention mask, whose infinities cannot be quantized."""
    masks = {node.output[0] for node in graph.node if node.op_type == "Where"}
    return [
        node.name
        for node in graph.node
        if node.op_type in ("Where", "Softmax") or (node.op_type == "Add" and masks.intersection(node.input))
    ]


def write_static(
    model: Model, path: Path, method: str = "MinMax", operators: Sequence[str] = (), **options: object
) -> None:
    """Unsigned activations and signed weights are what ONNX Runtime's x86 kernels are fastest on."""
    from onnxruntime import quantization

    source = preprocess(model, path.with_name("prepared.onnx"))
    quantization.quantize_static(
        source,
        path,
        SimpleNamespace(get_next=partial(next, iter(samples_for(model).calibration), None)),
        op_types_to_quantize=operators,
        nodes_to_exclude=masking_nodes(onnx.load(source).graph),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=quantization.CalibrationMethod[method],
        extra_options=options,
    )


def write_dynamic(model: Model, path: Path) -> None:
    """After the optimizer that ONNX Runtime recommends for transformers, whose other levels need PyTorch."""
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    fused = path.with_name("prepared.onnx")
    optimize_model(str(model.path()), "bert", opt_level=0).save_model_to_file(str(fused))
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}  # shape inference stops at fused operators
    quantize_dynamic(fused, path, per_channel=True, extra_options=options)


def write_nncf(model: Model, path: Path) -> None:
    import nncf
    import openvino

    calibration = samples_for(model).calibration
    source = openvino.Core().read_model(model.path())
    source.reshape({name: list(shape) for name, shape in shapes_of(calibration[0]).items()})
    kind = nncf.ModelType.TRANSFORMER if model.kind is Kind.TEXT_ENCODER else None
    quantized = nncf.quantize(
        source, nncf.Dataset(calibration), subset_size=len(calibration), model_type=kind
    )
    openvino.save_model(quantized, path, compress_to_fp16=False)


def split_gemms(graph: onnx.GraphProto) -> None:
    """Turns each plain Gemm into a MatMul and an Add, since the quantizer of weights passes over a Gemm."""
    nodes = []
    for node in graph.node:
        if node.op_type == "Gemm" and all(each.f == 1 for each in node.attribute):
            product = f"{node.output[0]}/product"
            nodes.append(helper.make_node("MatMul", node.input[:2], [product], product))
            nodes.append(helper.make_node("Add", [product, node.input[2]], node.output, node.name))
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)


def write_blocks(model: Model, path: Path, bits: int, last_bits: int = 0, **options: object) -> None:
    """`last_bits` is for the product that gives the logits, which is by far the most sensitive."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    proto = onnx.load(model.path())
    split_gemms(proto.graph)
    last = [node.name for node in proto.graph.node if "logits" in node.output]
    for width, excluded in ((bits, last), (last_bits or bits, [])):
        quantizer = MatMulNBitsQuantizer(proto, width, nodes_to_exclude=excluded, **options)
        quantizer.process()
        proto = quantizer.model.model
    quantizer.model.save_model_to_file(str(path))


def static(label: str, tag: str, **options: Any) -> Recipe:
    return Recipe(f"static, {label}", f"ort-{tag}.onnx", partial(write_static, **options))


def blocks(label: str, tag: str, bits: int, **options: Any) -> Recipe:
    return Recipe(label, f"ort-w{bits}-{tag}.onnx", partial(write_blocks, bits=bits, **options))


def small_blocks(bits: int) -> list[Recipe]:
    return [
        blocks("symmetric, blocks of 32", "symmetric", bits, block_size=32, is_symmetric=True),
        blocks("asymmetric, blocks of 32", "asymmetric", bits, block_size=32),
    ]


PRODUCTS = ("MatMul", "Gemm")
OPERANDS_ONLY: dict[str, Any] = {
    "operators": (*PRODUCTS, "Gather"),
    "OpTypesToExcludeOutputQuantization": PRODUCTS,
}

STATIC = Recipe("static", "ort-int8.onnx", write_static)
DYNAMIC = Recipe("dynamic", "ort-dynamic.onnx", write_dynamic)
NNCF = Recipe("NNCF", "nncf-int8.xml", write_nncf)

# ONNX Runtime's settings for speed. Its dynamic convolutions are slower than those in float32.
FAST = {Kind.IMAGE_CLASSIFIER: [STATIC], Kind.TEXT_ENCODER: [STATIC, DYNAMIC]}
FAST_WEIGHTS = {
    f"w{bits}": blocks(
        "blocks of 128, int8 products", "fast", bits, block_size=128, is_symmetric=True, accuracy_level=4
    )
    for bits in (8, 4)
}

# Its settings for accuracy, by kind of model and precision.
CAREFUL: dict[Kind, dict[str, list[Recipe]]] = {
    Kind.IMAGE_CLASSIFIER: {
        "int8": [
            STATIC,
            static("moving average", "average", CalibMovingAverage=True),
            static("percentile 99.999", "percentile", method="Percentile"),
            static("percentile 99.99", "narrower", method="Percentile", CalibPercentile=99.99),
        ]
    },
    Kind.TEXT_ENCODER: {
        "int8": [
            STATIC,
            static("operands of products", "operands", **OPERANDS_ONLY),
            static("the same, percentile 99.999", "percentile", method="Percentile", **OPERANDS_ONLY),
            DYNAMIC,
        ]
    },
    Kind.GPT2: {
        "w8": [FAST_WEIGHTS["w8"], *small_blocks(8)],
        "w4": [
            FAST_WEIGHTS["w4"],
            *small_blocks(4),
            blocks("the same, last product in 8 bits", "mixed", 4, last_bits=8, block_size=32),
        ],
    },
}
