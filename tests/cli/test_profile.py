import json
import re
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.helpers.command import error_of, output_of
from tests.helpers.small_models import convolution, identity, layers, model_of, pick, with_weights

QUICK = "--runs 3 --warmup 0 --threads 2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def profile(model, arguments="", **inputs):
    onnx.save(model, "model.onnx")
    for name, array in inputs.items():
        np.save(f"{name}.npy", array)
        arguments += f" -i {name}={name}.npy"
    return json.loads(output_of(f"profile model.onnx --json {QUICK} {arguments}"))


def kernel_with(operator, report):
    (kernel,) = (kernel for kernel in report["kernels"] if operator in kernel["operators"])
    return kernel


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(path).read_text())
        self.report = json.loads(next(text for text in self.texts if text.startswith("{")))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("arguments", ["", "--dim rows=5"])
def test_work_is_counted_at_the_dims_of_the_run(arguments):
    model = model_of("""
    dense (float[rows, 32] x) => (float[rows, 64] y) { [product] p = MatMul(x, w)  [clip] y = Relu(p) }""")
    report = profile(with_weights(model, w=(32, 64)), arguments, x=np.ones((5, 32), "f"))
    (kernel,) = report["kernels"]
    assert (kernel["operators"], kernel["origins"]) == (["matmul", "relu"], ["product", "clip"])
    assert kernel["flops"] == report["flops"] == 2 * 5 * 32 * 64 + 5 * 64
    assert kernel["weight_bytes"] == 4 * 32 * 64
    assert kernel["bytes"] == 4 * (5 * 32 + 32 * 64 + 5 * 64)
    assert (kernel["calls"], kernel["share"], report["runs"], report["threads"]) == (1, 1, 3, 2)


@pytest.mark.parametrize(("arguments", "operator"), [("", "winograd_conv"), ("--disable winograd", "conv")])
@pytest.mark.parametrize(("channels", "size"), [(64, 24), (256, 14)])
def test_a_convolution_has_its_direct_flops_whatever_the_algorithm(channels, size, arguments, operator):
    report = profile(convolution(channels, size), arguments)
    kernel = kernel_with(operator, report)
    assert kernel["flops"] == 2 * 3 * 3 * (size * channels) ** 2
    if kernel["bound"] == "compute":
        performed = kernel["roofline_share"] * kernel["seconds"] * report["roofline"]["flops_per_second"]
        assert (performed < 0.99 * kernel["flops"]) == (operator == "winograd_conv")


def test_arithmetic_names_a_kernel_before_movement_does():
    (kernel,) = profile(model_of("m (float[4, 8] x) => (float[8, 4] y) { t = Transpose(x)  y = Exp(t) }"))[
        "kernels"
    ]
    assert (kernel["main_operators"], sorted(kernel["operators"])) == (["exp"], ["exp", "transpose"])


def test_a_lookup_is_charged_for_the_rows_that_it_reads():
    model = model_of("lookup (int64[3] ids) => (float[3, 8] y) { y = Gather(table, ids) }")
    assert kernel_with("gather", profile(with_weights(model, table=(1000, 8))))["weight_bytes"] == 4 * 3 * 8


def test_the_kernels_are_those_of_an_ordinary_compile():
    report = profile(layers())
    summary = json.loads(output_of("show model.onnx --json"))
    assert sorted((k["name"], k["operators"]) for k in report["kernels"] if k["name"] != "copy") == sorted(
        (k["name"], k["operators"]) for k in summary["kernels"]
    )
    assert sum(kernel["share"] for kernel in report["kernels"]) == pytest.approx(1)
    assert "mark" not in output_of("show model.onnx --stage instr")


def test_each_kernel_is_held_against_the_slower_of_its_ceilings():
    report = profile(layers())
    peak = report["roofline"]["flops_per_second"]
    rates = [level["bytes_per_second"] for level in report["roofline"]["bandwidths"]]
    assert rates == sorted(rates, reverse=True)
    for kernel in report["kernels"]:
        least = kernel["roofline_share"] * kernel["seconds"]
        if kernel["bound"] == "memory":
            assert kernel["bytes"] / rates[0] * 0.999 <= least <= kernel["bytes"] / rates[-1] * 1.001
        else:
            assert kernel["bytes"] / rates[0] < least <= kernel["flops"] / peak * 1.001


@pytest.mark.parametrize("taken", [True, False])
def test_loops_and_branches(taken):
    model = model_of("""
    control (float[n] x, int64 iterations, bool taken) => (float[m] y) <bool yes = {1}> {
        start = Abs(x)
        grown = Loop(iterations, yes, start) <body = step (int64 i, bool go, float[k] v)
                => (bool on, float[j] w) {
            on = Identity(go)
            both = Concat<axis = 0>(v, v)
            w = Sin(both)
        }>
        y = If(taken) <then_branch = a () => (float[m] t) { t = Tanh(grown) },
                       else_branch = b () => (float[m] e) { e = Exp(grown) }>
    }""")
    report = profile(model, x=np.ones(10, "f"), iterations=np.int64(3), taken=np.bool_(taken))
    start, iteration, tanh, exp = (kernel_with(name, report) for name in ["absolute", "sin", "tanh", "exp"])
    assert (iteration["calls"], iteration["flops"]) == (3, 20 + 40 + 80)
    assert (tanh["calls"], tanh["flops"], exp["calls"]) == (taken, 80 * taken, not taken)
    assert [report["kernels"][i] for i in iteration["producers"]] == [start]
    assert [report["kernels"][i] for i in exp["producers"]] == [iteration]


def test_a_copy_is_a_row_too():
    (copy,) = profile(identity("f", [100]))["kernels"]
    assert (copy["name"], copy["bytes"], copy["flops"]) == ("copy", 800, 0)


def test_the_table():
    onnx.save(pick(), "model.onnx")
    heading, *lines = output_of(f"profile model.onnx --dim batch=2 {QUICK}").splitlines()
    assert heading.split()[:5] == ["kernel", "calls", "time", "share", "GFLOP/s"]
    assert any(re.search(r"f32\[2, 2\] +gather", line) for line in lines)
    assert "input      x: float32[2, 3]" in lines
    assert "the median of 3 runs" in lines[-1]


def test_the_table_is_sorted_and_totalled_and_keeps_the_ends_of_long_names():
    model = model_of("""
    chain (float[8, 256] x) => (y) { a = MatMul(x, u)  b = LogSoftmax(a)  y = MatMul(b, v) }""")
    for number, node in enumerate(model.graph.node):
        node.name = "/é" * 100 + f"/layer{number}"
    onnx.save(with_weights(model, u=(256, 256), v=(256, 1024)), "model.onnx")
    text = output_of(f"profile model.onnx {QUICK}")
    assert max(map(len, text.splitlines())) <= 120
    kernels, totals = ([line.split() for line in table.splitlines()[1:]] for table in text.split("\n\n")[:2])
    shares = [float(row[4].removesuffix("%")) for row in kernels]
    assert shares == sorted(shares, reverse=True)
    assert sorted(row[-1].rpartition("/")[2] for row in kernels) == ["layer0", "layer1", "layer2"]
    assert {row[0]: row[1] for row in totals} == {"matmul": "2", "reduce_max": "1"}


@pytest.mark.parametrize(
    ("node", "arguments", "reason"),
    [
        ("Conv(image, image)", "", ""),
        ("Conv(image, image)", "--disable pack", "no register tile"),
        ("Sin(x)", "", "costs many instructions"),
        ("GatherElements(x, i)", "", "one lane at a time"),
    ],
)
def test_a_generic_schedule_says_what_hinders_it(node, arguments, reason):
    model = model_of(
        f"m (float[64, 64] x, int64[64, 64] i, float[32, 32, 1, 1] image) => (y) {{ y = {node} }}"
    )
    hindrance = profile(model, arguments)["kernels"][-1]["hindrance"]
    assert reason in hindrance
    assert bool(hindrance) == bool(reason)


def test_the_table_explains_a_kernel_that_is_far_under_the_roofline():
    onnx.save(model_of("m (double[64, 64] x) => (y) { y = Pow(x, x) }"), "model.onnx")
    explanation = "kernel0 has a generic schedule, and one of its operators costs many instructions"
    assert explanation in output_of(f"profile model.onnx {QUICK}")


def test_the_trace_has_each_call_in_order_and_the_live_memory():
    model = model_of("""
    chain (float[8, 64] x) => (float[8, 64] y) { a = MatMul(x, u)  b = MatMul(a, v)  y = MatMul(b, u) }""")
    profile(with_weights(model, u=(64, 64), v=(64, 64)), "-o trace.JSON")
    events = json.loads(Path("trace.JSON").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert [span["name"] for span in spans] == ["matmul"] * 3
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(spans))
    first, second, third = (event["args"]["bytes"] for event in events if event["ph"] == "C")
    assert first == third == second - 4 * 8 * 64


def test_names_stay_text_and_the_page_needs_nothing_else():
    profile(pick(), "-o plain.html")
    hostile = pick()
    name = "</script><img src=x onerror=alert(1)><!--<script>REPORT\x1b[2J\u2028\"'&amp;"
    hostile.graph.node[0].name = name
    profile(hostile, "-o hostile.html")
    page = Page("hostile.html")
    assert page.tags == Page("plain.html").tags
    assert kernel_with("add", page.report)["origins"] == [name]
    assert len(page.report["timeline"]) == len(page.report["kernels"])
    assert not any(key in ("src", "href") for _, attributes in page.tags for key, _ in attributes)
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", "".join(page.texts))
    assert "\x1b" not in output_of(f"profile model.onnx {QUICK}")


def test_what_cannot_be_profiled():
    onnx.save(pick(), "model.onnx")
    output_of("compile model.onnx -o model.ingot")
    np.save("ids.npy", np.array([0, 7]))
    assert "compiled" in error_of("profile model.ingot")
    assert "choose a CPU target" in error_of("profile model.onnx --target interpreter")
    assert "neither .html nor .json" in error_of("profile model.onnx -o report.txt", status=2)
    assert "out of range" in error_of("profile model.onnx -i ids=ids.npy -o report.html")
    assert not Path("report.html").exists()
