"""Every operator and dtype as a library for RISC-V, WebAssembly and Cortex-M, for `./dev check cross`.

With INGOT_SAMPLE=N, each target takes a different one in N of ONNX's tests and of the random graphs.
"""

import os
import warnings
from functools import cache

import ingot
import numpy as np
import pytest
from ingot import _onnx_values, onnx_backend
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

from tests.backend.standalone import scalar_operators
from tests.helpers import libraries, quantizable
from tests.helpers.conformance import as_array, assert_similar, is_listed, model_and_data
from tests.helpers.random_graphs import RandomGraph

pytestmark = pytest.mark.long

TARGETS = ("riscv64", "riscv64+v", "wasm32", "cortex-m4")
SAMPLE = int(os.environ.get("INGOT_SAMPLE", 1))


class Library(libraries.Library):
    def run(self, feeds, **how):
        try:
            return super().run(feeds, **how)
        except AssertionError as error:
            if "decode_save_opc" in str(error):
                pytest.xfail(
                    "QEMU 7.2 aborts at a vfcvt.rtz that is the first float instruction of its block"
                )
            raise


def sampled(names):
    return [
        (target, name)
        for i, target in enumerate(TARGETS)
        for name in names[i * SAMPLE // len(TARGETS) :: SAMPLE]
    ]


@cache
def node_tests():
    with warnings.catch_warnings(action="ignore"):
        return {case.name.removeprefix("test_"): case for case in load_model_tests(kind="node")}


def pytest_generate_tests(metafunc):
    """ONNX takes many seconds to generate its tests, so they are listed only where they can be selected."""
    if metafunc.function is test_an_onnx_node:
        is_deselected = metafunc.config.option.markexpr == "not long"
        names = [] if is_deselected else [name for name in sorted(node_tests()) if not is_listed(name)]
        metafunc.parametrize(("target", "name"), sampled(names))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [*scalar_operators.FLOATS, *scalar_operators.INTEGERS])
@pytest.mark.parametrize("kind", ["function", "cast"])
def test_every(tmp_path, target, dtype, kind):
    expressions = [
        each for each in scalar_operators.expressions_of(dtype) if each.startswith("cast") == (kind == "cast")
    ]
    library = Library(scalar_operators.program_of(dtype, expressions), tmp_path, target=target)
    scalar_operators.assert_all_agree(library, dtype, expressions, 3000)


@pytest.mark.parametrize("target", TARGETS)
def test_every_value_of_the_narrow_dtypes(tmp_path, target):
    dtypes = {
        dtype: 16 if dtype.endswith("16") else int(dtype[1])
        for dtype in scalar_operators.NARROW_FLOATS + scalar_operators.NARROW_INTEGERS
    }
    parameters = ", ".join(f"of_{dtype}: {dtype}[{1 << bits}]" for dtype, bits in dtypes.items())
    expressions = [f"cast(of_{dtype}, {to})" for dtype in dtypes for to in scalar_operators.FLOATS]
    library = Library(
        ingot.parse(f"ingot 1\nfn main({parameters}) {{ ({', '.join(expressions)}) }}"),
        tmp_path,
        target=target,
    )
    feeds = {
        port.name: np.arange(int(port.dims[0]), dtype=f"u{port.dtype.itemsize}").view(port.dtype)
        for port in library.inputs
    }
    for each in zip(
        library.run(feeds).values(), library.reference.run(feeds).values(), expressions, strict=True
    ):
        scalar_operators.assert_same_numbers(*each)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("precision", ["int8", "w8", "w4", "w4a8"])
def test_every_precision(tmp_path, target, precision):
    calibration = [quantizable.tokens()] if precision == "int8" else None
    quantized = ingot.quantize(
        quantizable.language_model(), precision, calibration, by_layer=False, target=target
    ).program
    library = Library(quantized, tmp_path, target=target)
    for feeds in (quantizable.tokens(1), quantizable.tokens(13)):
        error = quantizable.relative_error(
            library.run(feeds)["logits"], library.reference.run(feeds)["logits"]
        )
        assert error < (2e-3 if precision == "int8" else 1e-5)


@pytest.mark.parametrize(("target", "seed"), sampled(range(200)))
def test_a_random_graph(tmp_path, target, seed):
    graph = RandomGraph(seed)
    library = Library(graph.model, tmp_path, target=target)
    for actual, expected in zip(
        library.run(graph.feeds[0]).values(), graph.reference(graph.model)[0], strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


def test_an_onnx_node(tmp_path, target, name):
    case = node_tests()[name]
    model, [(inputs, outputs), *_] = model_and_data(case)
    values = {port.name: as_array(value) for port, value in zip(model.graph.input, inputs, strict=True)}
    known = type(model)()
    known.CopyFrom(model)
    for axes in onnx_backend.prepare(model, target="interpreter").given_axes:
        known.graph.initializer.append(numpy_helper.from_array(np.asarray(values.pop(axes)), axes))
    library = Library(known, tmp_path, target=target)
    ports = {port.name: port for port in library.reference.inputs}
    feeds = {}
    for port, value in values.items():
        feeds |= _onnx_values.take_apart(port, value, ports)
    results = library.run(feeds, spare_bytes=4 << 20)
    assert_similar([_onnx_values.assemble(port.name, results) for port in model.graph.output], outputs, case)
