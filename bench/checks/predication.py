"""Times an LSTM on batches of equal and of very unequal lengths, with predication and without."""

from functools import partial
from statistics import median

import ingot
import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.models.inputs import Arrays
from bench.report import cpu_name
from bench.timing import median_ratio, time_calls, time_in_rounds

STEPS = 128
BATCH = 32
WIDTH = 256
ROUNDS = 7


def lstm(random: np.random.Generator) -> onnx.ModelProto:
    weights = [
        numpy_helper.from_array(random.standard_normal((1, 4 * WIDTH, WIDTH), np.float32) / WIDTH, name)
        for name in "wr"
    ]
    inputs = [
        helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["steps", "batch", WIDTH]),
        helper.make_tensor_value_info("lengths", onnx.TensorProto.INT32, ["batch"]),
    ]
    node = helper.make_node("LSTM", ["x", "w", "r", "", "lengths"], ["y"], hidden_size=WIDTH)
    graph = helper.make_graph([node], "lstm", inputs, [helper.make_empty_tensor_value_info("y")], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def main() -> None:
    random = np.random.default_rng(0)
    model = lstm(random)
    compiled = {
        "with": ingot.compile(model, threads=1),
        "without": ingot.compile(model, threads=1, disable=["predicate"]),
    }
    x = random.standard_normal((STEPS, BATCH, WIDTH), np.float32)
    batches = {
        "equal": np.full(BATCH, STEPS),
        "one is half as long": np.array([STEPS // 2] + [STEPS] * (BATCH - 1)),
        "evenly spread": np.linspace(1, STEPS, BATCH),
        "few are long": np.geomspace(2, STEPS, BATCH),
    }
    print(f"LSTM of width {WIDTH}, {BATCH} items of up to {STEPS} steps, one thread of {cpu_name()}\n")
    print("| Lengths | Active rows | With, ms | Without, ms | Speed-up |\n|---|---|---|---|---|")
    for name, lengths in batches.items():
        inputs: Arrays = {"x": x, "lengths": random.permutation(lengths).astype(np.int32)}
        results = [each.run(inputs)["y"] for each in compiled.values()]
        np.testing.assert_allclose(results[0], results[1], atol=1e-6)
        times = time_in_rounds(
            {key: partial(time_calls, each.run, inputs) for key, each in compiled.items()}, ROUNDS
        )
        print(
            f"| {name} | {inputs['lengths'].mean() / STEPS:.0%} | {median(times['with']):.1f} "
            f"| {median(times['without']):.1f} | {median_ratio(times['without'], times['with']):.2f} |"
        )


if __name__ == "__main__":
    main()
