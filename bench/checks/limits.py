"""Checks size: a model of more than 2 GB loads, and compile time grows in step with the number of nodes."""

import sys
import tempfile
import time
from pathlib import Path

import ingot
import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH = 8192
LAYERS = 9
CHAIN_LENGTHS = (10_000, 100_000)
MOST_GROWTH = 15


def chain(operators: list[str], weights: list[onnx.TensorProto], width: int) -> onnx.ModelProto:
    """Each node takes the result before it and a weight of its own."""
    nodes = [
        helper.make_node(operator, [f"x{i}", weight.name], [f"x{i + 1}"])
        for i, (operator, weight) in enumerate(zip(operators, weights, strict=True))
    ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, ["batch", width])
        for i in (0, len(nodes))
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def check_large_model(folder: Path) -> bool:
    random = np.random.default_rng(0)
    x = expected = random.standard_normal((2, WIDTH), np.float32)
    weights = []
    with (folder / "large.data").open("wb") as data:
        for layer in range(LAYERS):
            matrix = (random.random((WIDTH, WIDTH), np.float32) - 0.5) * np.float32((12 / WIDTH) ** 0.5)
            expected = expected @ matrix
            weight = onnx.TensorProto(name=f"w{layer}", dims=matrix.shape, data_type=onnx.TensorProto.FLOAT)
            weight.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {
                "location": "large.data",
                "offset": data.tell(),
                "length": matrix.nbytes,
            }.items():
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            matrix.tofile(data)
    (folder / "large.onnx").write_bytes(chain(["MatMul"] * LAYERS, weights, WIDTH).SerializeToString())

    ingot.compile(folder / "large.onnx", cache=False).save(folder / "large.ingot")
    (actual,) = ingot.load(folder / "large.ingot").run({"x0": x}).values()
    error = float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    print(
        f"a module of {(folder / 'large.ingot').stat().st_size / 1e9:.2f} GB: relative L2 error {error:.1e}"
    )
    return error < 1e-4


def seconds_to_compile(length: int) -> float:
    numbers = np.random.default_rng(length).uniform(0.999, 1.001, length).astype(np.float32)
    weights = [numpy_helper.from_array(number, f"w{i}") for i, number in enumerate(numbers)]
    model = chain(["Add", "Mul", "Sub", "Div"] * (length // 4), weights, 8)
    start = time.perf_counter()
    compiled = ingot.compile(model, cache=False)
    seconds = time.perf_counter() - start

    x = expected = np.arange(8, dtype=np.float32).reshape(1, 8)
    for a, b, c, d in numbers.reshape(-1, 4):
        expected = ((expected + a) * b - c) / d
    np.testing.assert_allclose(next(iter(compiled.run({"x0": x}).values())), expected, rtol=1e-4)
    print(f"a chain of {length:,} nodes: {seconds:.1f} s")
    return seconds


def main() -> None:
    short, long = map(seconds_to_compile, CHAIN_LENGTHS)
    with tempfile.TemporaryDirectory() as folder:
        is_right = check_large_model(Path(folder))
    if not is_right or long > MOST_GROWTH * short:
        sys.exit("error: the large model is wrong, or compile time grows too fast")


if __name__ == "__main__":
    main()
