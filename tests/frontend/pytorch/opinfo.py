"""Checks the importer on PyTorch's own samples of its operators, the OpInfo database.

A case is an operator, a dtype and a route. By the route `export` a sample goes through torch.export, by
`traced` through the graph that torch.compile would hand over, and by `gradient` so does its backward pass.
Samples are interpreted, and the first of each exported case is compiled too. A sample that Ingot refuses by
name is no failure. opinfo_expected_failures.toml gives the reason for each case that is one.
"""

import argparse
import collections
import logging
import os
import random
import re
import sys
import tomllib
import warnings
from pathlib import Path

import ingot
import torch
from ingot._torch import graph
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from tests.frontend.pytorch.agreement import Function, as_pairs, assert_same, to_tensor

KINDS = [
    ("export", torch.float32),
    ("traced", torch.float32),
    ("gradient", torch.float32),
    ("traced", torch.int64),
    ("traced", torch.bool),
    ("traced", torch.bfloat16),
    ("traced", torch.complex64),
]
EXPECTED = tomllib.loads(Path(__file__).with_name("opinfo_expected_failures.toml").read_text())

LACKING = collections.Counter()


def name_of(op, route, dtype):
    return f"{op.full_name} {route} {str(dtype).removeprefix('torch.')}"


def expected_reason(case):
    return next(
        (entry["reason"] for entry in EXPECTED["failure"] if re.fullmatch(entry["cases"], case)), None
    )


def cases_of(op):
    for route, dtype in KINDS:
        has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        if op.supports_dtype(dtype, "cpu") and (route != "gradient" or has_gradient):
            yield op, route, dtype


CASES = [case for op in op_db for case in cases_of(op)]


def as_function(op, sample, route):
    """A function of the sample's tensors, and those."""
    leaves, structure = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
    tensors = [leaf.detach() for leaf in leaves if isinstance(leaf, torch.Tensor)]

    def forward(*tensors):
        given = iter(tensors)
        filled = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        first, others, named = pytree.tree_unflatten(filled, structure)
        return pytree.tree_leaves(op.op(first, *others, **named))

    def backward(first, *others):
        def floats(first):
            return [result for result in map(as_pairs, forward(first, *others)) if result.is_floating_point()]

        results, pull_back = torch.func.vjp(floats, first)
        ramps = [torch.arange(result.numel()).reshape(result.shape) % 5 * 0.5 - 0.75 for result in results]
        return list(pull_back([ramp.to(result.dtype) for ramp, result in zip(ramps, results, strict=True)]))

    return (backward if route == "gradient" else forward), tensors


def capture(function, tensors, route):
    if route == "export":
        return torch.export.export(Function(function), tuple(tensors))
    module = make_fx(function, graph.decompositions(), tracing_mode="fake")(*tensors)
    if any(
        getattr(getattr(node.target, "_schema", None), "is_mutable", False) for node in module.graph.nodes
    ):
        module = make_fx(torch.func.functionalize(module), graph.decompositions(), tracing_mode="fake")(
            *tensors
        )
    module.graph.eliminate_dead_code()
    return module


def check_sample(op, sample, route, compiles):
    """Says how it went, or raises."""
    function, tensors = as_function(op, sample, route)
    try:
        expected = function(*[tensor.clone() for tensor in tensors])
        captured = capture(function, tensors, route)
    except Exception:
        return "not captured by PyTorch"
    try:
        inputs = [graph.Input(f"x{position}") for position in range(len(tensors))]
        program = ingot.read(captured) if route == "export" else graph.translate(captured, inputs)
    except ingot.Error as error:
        if "that Ingot lacks" in str(error) or "Ingot has no dtype" in str(error):
            LACKING.update(re.findall(r"(?:aten|prims)\.[^(]+", str(error)))
            return "refused"
        if "PyTorch cannot decompose" in str(error):
            return "not captured by PyTorch"
        raise
    for target in ["interpreter", "cpu"] if compiles else ["interpreter"]:
        model = ingot.compile(program, target=target, threads=1)
        names = [port.name for port in model.outputs]
        inputs = [as_pairs(tensor) for tensor in tensors]
        outputs = model(*inputs) if len(names) > 1 else [model(*inputs)]
        results = [output for name, output in zip(names, outputs, strict=True) if not name.endswith(".next")]
        if any(map(graph.is_random, captured.graph.nodes)):  # test_random.py tests the distributions
            assert [(to_tensor(x).dtype, x.shape) for x in results] == [(y.dtype, y.shape) for y in expected]
        else:
            assert_same(tuple(results), expected)
    return "compiled and agree" if compiles else "agree"


def check_case(op, route, dtype, most):
    """The outcome of each sample that is tried, and the error of the first that fails."""
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cpu", dtype))
    chosen = random.Random(name_of(op, route, dtype)).sample(samples, min(most, len(samples)))
    outcomes, fault = collections.Counter(), None
    for position, sample in enumerate(chosen):
        try:
            outcomes[check_sample(op, sample, route, compiles=route == "export" and position == 0)] += 1
        except Exception as error:
            outcomes["fail"] += 1
            fault = fault or f"{' '.join(str(error).split())[:300]} <- {sample.summary()[:300]}"
    return outcomes, fault


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pattern", nargs="?", default="", help="check only the cases whose names match")
    parser.add_argument("--samples", type=int, default=2, help="the most for each case; default: 2")
    parser.add_argument("--exports", type=int, default=1, help="the same by the slow route; default: 1")
    parser.add_argument(
        "--verbose", action="store_true", help="print each case's outcomes, and what was refused"
    )
    arguments = parser.parse_args()
    os.environ.update(INGOT_CACHE="0", INGOT_VERIFY="1")
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)

    totals, by_operator, surprises = collections.Counter(), collections.defaultdict(set), 0
    for op, route, dtype in CASES:
        name = name_of(op, route, dtype)
        if not re.search(arguments.pattern, name):
            continue
        outcomes, fault = check_case(
            op, route, dtype, arguments.exports if route == "export" else arguments.samples
        )
        totals += outcomes
        by_operator[op.full_name] |= outcomes.keys()
        if arguments.verbose:
            print(f"{name}: {dict(outcomes)}", flush=True)
        if fault and not expected_reason(name):
            surprises += 1
            print(f"FAILED {name}: {fault}", flush=True)
    if arguments.verbose:
        print("lacking:", ", ".join(name.strip() for name in sorted(LACKING)))
    print("samples:", ", ".join(f"{count} {outcome}" for outcome, count in totals.most_common()))
    worst_first = ["fail", "refused", "agree", "compiled and agree", "not captured by PyTorch"]
    verdicts = collections.Counter(
        min(found, key=worst_first.index) for found in by_operator.values() if found
    )
    print(
        "operators, each by its worst:",
        ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
    )
    print(f"{surprises} cases fail unexpectedly")
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main())
