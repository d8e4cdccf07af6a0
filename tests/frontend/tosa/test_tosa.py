"""Whole TOSA files: their spellings, their kernels and their errors."""

import os
import re
from pathlib import Path

import ingot
import numpy as np
import pytest

from tests.frontend.tosa.cases import CASES, Constant, f32, i8, i32, sample, scaled, type_of
from tests.helpers.command import error_of, output_of

STORED = Path(__file__).parent / "stored"
TRIALS = int(os.environ.get("INGOT_TRIALS", "1"))


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "model.mlir"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def function(body, takes="tensor<2xf32>", gives="tensor<2xf32>"):
    """From %x to %y."""
    return f"func.func @main(%x: {takes}) -> {gives} {{\n{body}\nreturn %y : {gives}\n}}\n"


def constant(name, array):
    values = f"dense<{array.tolist()}> : {type_of(array)}"
    return f'%{name} = "tosa.const"() <{{values = {values}}}> : () -> {type_of(array)}\n'


@pytest.mark.parametrize("suffix", ["mlir", "mlirbc"])
def test_torch_mlir_export(suffix, tmp_path):
    stored = np.load(STORED / "exported.npz")
    np.save(tmp_path / "x.npy", stored["x"].astype(f32))
    output_of(f"run {STORED}/exported.{suffix} -i {tmp_path}/x.npy -o {tmp_path}/y.npz")
    np.testing.assert_allclose(np.load(tmp_path / "y.npz")["result0"], stored["y"], rtol=1e-4)


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_older_spelling(target):
    results = ingot.compile(STORED / "older.mlir", target)(
        f32([1, 2, 3, 5]).reshape(1, 2, 2, 1), i8([[8, 5]])
    )
    assert [result.tolist() for result in results] == [
        [[[0, 1], [-1.5, 2]]],
        [[34, 5]],
        [[-2, 8, 8], [-2, 5, 5]],
        [[[[3], [4], [5]]]],
        [[961, 0]],
    ]


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_control_flow_and_calls(target):
    model = ingot.compile(STORED / "control.mlir", target)
    for start, steps, odd in [(1, 0, 0), (6, 8, 2), (27, 111, 41)]:
        row = np.arange(start, dtype=i32)[None]
        count, rows = model(np.array(start, i32), row)
        assert count == steps
        np.testing.assert_array_equal(rows, row.repeat(odd + 1, 0), strict=True)


def test_later_spelling(write):
    image = "tensor<1x1x2x1xf32>"
    body = f"""%shape = tosa.const_shape values(dense<[1, 1, 2, 1]> : tensor<4xindex>) : () -> !tosa.shape<4>
      %0 = tosa.reshape %x, %shape : (tensor<2xf32>, !tosa.shape<4>) -> {image}
      %y = tosa.max_pool2d %0 kernel([1, 2]) stride([1, 1]) pad([0, 0, 0, 1]) nan_mode<IGNORE>
        : ({image}) -> {image}"""
    assert ingot.compile(write(function(body, gives=image)))(f32([np.nan, 3])).ravel().tolist() == [3, 3]


def test_variables():
    model = ingot.compile(STORED / "variables.mlir")
    assert [model(x) for x in (3, 0, 1, 2)] == [106, 106, 107, 110]
    assert model.state == {"total": 110, "large": 2}


def test_one_of_several_functions_is_chosen_by_name(write):
    vector = "tensor<2xf32>"
    path = write(
        "".join(
            f"func.func @{name}(%x: {vector}) -> {vector} {{\n"
            f"%y = tosa.{name} %x : ({vector}) -> {vector}\n return %y : {vector}\n}}\n"
            for name in ("floor", "ceil")
        )
    )
    with pytest.raises(ingot.Error, match='it has the public functions "floor", "ceil"; choose one'):
        ingot.read(path)
    with pytest.raises(ingot.Error, match='it has no function "round"'):
        ingot.read(path, entry="round")
    assert ingot.compile(ingot.read(path, entry="ceil"))(f32([0.5, -1.5])).tolist() == [1, -1]


@pytest.mark.parametrize("name", ["conv2d", "transpose_conv2d", "avg_pool2d", "resize", "argmax", "gather"])
def test_dynamic_dims(name, write):
    case = [case for case in CASES if case.operator == name and case.inputs[0].dtype == i8][-1]
    text = case.text()
    for x in [case.inputs[0], *case.expected]:
        text = text.replace(type_of(x), re.sub(r"\d+x(?=\d)", "?x", type_of(x)))
    model = ingot.compile(write(text))
    assert model.inputs[0].shape[0] == "arg0_dim0"
    case.check([model(*case.inputs)])


def test_shape_arithmetic(write):
    lines = ["%rows = tosa.dim %x {axis = 0 : i32} : (tensor<?x6xf32>) -> !tosa.shape<1>"]
    lines += ["%all = tosa.const_shape {values = dense<[7, 2, -1]> : tensor<3xindex>} : () -> !tosa.shape<3>"]
    lines += [constant("second", i32([1])), constant("third", i32([2]))]
    for name, start in [("two", "second"), ("rest", "third")]:
        types = "(!tosa.shape<3>, tensor<1xi32>, tensor<1xi32>)"
        lines += [f"%{name} = tosa.slice_shape %all, %{start}, %second : {types} -> !tosa.shape<1>"]
    steps = [("mul", "rows", "rows"), ("add", "mul", "two"), ("mod", "add", "rows"), ("max", "mod", "rows")]
    steps += [("div_ceil", "max", "two"), ("div_floor", "max", "two"), ("min", "div_ceil", "div_floor")]
    for name, left, right in [*steps, ("sub", "max", "min")]:
        types = "(!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>"
        lines += [f"%{name} = tosa.{name}_shape %{left}, %{right} : {types}"]
    lines += ["%shape = tosa.concat_shape %sub, %rest : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>"]
    lines += ["%y = tosa.reshape %x, %shape : (tensor<?x6xf32>, !tosa.shape<2>) -> tensor<?x?xf32>"]
    model = ingot.compile(write(function("\n".join(lines), "tensor<?x6xf32>", "tensor<?x?xf32>")))
    assert [model(np.zeros((rows, 6), f32)).shape for rows in (3, 5, 8)] == [(2, 9), (3, 10), (4, 12)]


def test_sums_along_two_axes_are_one_kernel(write):
    body = """%0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<2x3x4xi32>) -> tensor<2x1x4xi32>
      %y = tosa.reduce_sum %0 {axis = 0 : i32} : (tensor<2x1x4xi32>) -> tensor<1x1x4xi32>"""
    path, x = write(function(body, "tensor<2x3x4xi32>", "tensor<1x1x4xi32>")), sample(i32, (2, 3, 4), -9, 9)
    np.testing.assert_array_equal(ingot.compile(path)(x), x.sum((0, 1), keepdims=True))
    assert output_of(f"show {path} --stage fused").count("= fused") == 1


def test_input_without_a_rank(write):
    body = "%y = tosa.abs %x : (tensor<*xf32>) -> tensor<*xf32>"
    path = write(function(body, "tensor<*xf32>", "tensor<*xf32>"))
    with pytest.raises(ingot.Error, match="input arg0: the model gives it no rank"):
        ingot.compile(path)
    assert ingot.compile(path, shapes={"arg0": (1, 2)})(f32([[-1, 2]])).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("element", "values", "expected"),
    [
        ("i1", "[true, false, true]", [True, False, True]),
        ("i1", "true", [True] * 3),
        ("i4", "[-7, 0, 7]", [-7, 0, 7]),
        ("i48", "[-140737488355328, -1, 5]", [-(2**47), -1, 5]),
        ("ui8", "[255, 0, 1]", [255, 0, 1]),
        ("bf16", "[1.5, -2.0, 256.0]", [1.5, -2, 256]),
        ("f8E4M3FN", "[448.0, -0.5, 0.0]", [448, -0.5, 0]),
        ("f16", "0.25", [0.25] * 3),
    ],
)
def test_constants(element, values, expected, write):
    tensor = f"tensor<3x{element}>"
    body = f'%y = "tosa.const"() <{{values = dense<{values}> : {tensor}}}> : () -> {tensor}'
    assert ingot.compile(write(function(body, gives=tensor)), "interpreter")(f32([0, 0])).tolist() == expected


WINDOW = "dilation = array<i64: 1, 1>, stride = array<i64: 1, 1>"


@pytest.mark.parametrize("target", ["cpu", "cuda:sm_90", "opencl"])
def test_convolution_reshape_and_clamp_are_one_kernel(target, write):
    body = (
        constant("w", sample(f32, (16, 3, 3, 8)))
        + constant("b", sample(f32, 16))
        + constant("zero", f32([0]))
    )
    body += f"""
      %0 = tosa.conv2d %x, %w, %b, %zero, %zero {{acc_type = f32, pad = array<i64: 0, 0, 0, 0>, {WINDOW}}}
        : (tensor<1x8x8x8xf32>, tensor<16x3x3x8xf32>, tensor<16xf32>, tensor<1xf32>, tensor<1xf32>)
        -> tensor<1x6x6x16xf32>
      %shape = tosa.const_shape {{values = dense<[4, 144]> : tensor<2xindex>}} : () -> !tosa.shape<2>
      %1 = tosa.reshape %0, %shape : (tensor<1x6x6x16xf32>, !tosa.shape<2>) -> tensor<4x144xf32>
      %y = tosa.clamp %1 {{min_val = 0.0 : f32, max_val = 6.0 : f32}}
        : (tensor<4x144xf32>) -> tensor<4x144xf32>"""
    path = write(function(body, "tensor<1x8x8x8xf32>", "tensor<4x144xf32>"))
    fused = output_of(f"show {path} --stage fused --target {target}")
    assert fused.count("= fused") == 1
    assert re.search(r"= fused[^}]*conv[^}]*maximum[^}]*minimum", re.sub(r"\{.*\}", "", fused))


@pytest.mark.parametrize("name", ["conv2d", "depthwise_conv2d", "matmul"])
def test_integer_product_has_its_rescale_as_epilogue(name, write):
    case = next(case for case in CASES if case.operator == name and case.inputs[0].dtype == i8)
    sums, channels = type_of(case.expected[0]), case.expected[0].shape[-1]
    quantized = sums.replace("i32", "i8")
    parameters = [sample(i32, channels, 2**30), sample(i8, channels, 39, 41), i32([0]), i8([-4])]
    rescale = "".join(constant(f"p{i}", each) for i, each in enumerate(parameters))
    rescale += f"""%y = tosa.rescale %y0, %p0, %p1, %p2, %p3
      {{scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = true}}
      : ({sums}, {", ".join(type_of(Constant(each)) for each in parameters)}) -> {quantized}
      return %y : {quantized}"""
    path = write(case.text().replace(f"return %y0 : {sums}", rescale).replace(sums, quantized, 1))

    expected = np.clip(scaled(case.expected[0], *parameters[:2], twice=True) - 4, -128, 127)
    np.testing.assert_array_equal(ingot.compile(path)(*case.inputs), expected)
    last_kernel = output_of(f"show {path} --stage fused").split("= fused")[-1]
    assert "widens = true" in last_kernel
    assert "shift_right" in last_kernel


def test_unknown_operators_are_listed_together(write):
    signature = ": (tensor<2xf32>) -> tensor<2xf32>"
    body = f"""%0 = tosa.warp %x {signature}
      %1 = tosa.custom %0 {{operator_name = "Mix", domain_name = "example"}} {signature}
      %2 = "other.thing"(%1) {signature} loc("net.py":31:4)
      %y = tosa.warp %2 {signature}"""
    path = write(function(body))
    assert error_of(f"show {path}") == (
        f"error: {path} uses 3 operators that Ingot lacks: other.thing (net.py:31), "
        'tosa.custom "Mix" (line 3), tosa.warp (line 2, line 5)\n'
    )


UNARY = ": (tensor<2xf32>) -> tensor<2xf32>"
RESOURCE = '%y = "tosa.const"() <{values = dense_resource<blob> : tensor<2xf32>}> : () -> tensor<2xf32>'
NESTED = '"tosa.cond_if"() ({' * 70 + "}) : () -> ()" * 70
DOUBLING = "func.func private @f40() { return }" + "".join(
    f"func.func {'private' * (i > 0)} @f{i}() {{ {f'call @f{i + 1}() : () -> () ' * 2} return }}"
    for i in range(40)
)
FAULTS = {
    "": "it has no public function",
    "\x08\x07 not text": "line 1: unexpected character",
    function("%y = tosa.abs %x :"): "line 2: expected",
    function(f"%y = tosa.abs %z {UNARY}"): "line 2: use of undeclared SSA value",
    function(
        f"%y = tosa.abs %y {UNARY}"
    ): r"line 2 \(tosa.abs\): it uses a value that is not defined before it",
    function(f"%y = tosa.abs %x {{twice = true}} {UNARY}"): "its attribute twice is not supported",
    function(f"%y = tosa.reverse %x {UNARY}"): "its attribute axis is missing",
    function(f"%y = tosa.reverse %x {{axis = 1}} {UNARY}"): "there is no axis 1",
    function(f"%y = tosa.greater %x {UNARY}"): "it has only 1 operands",
    function(f"%y = tosa.reduce_sum %x {{axis = 0}} {UNARY}"): r'f32\[1\] where "tensor<2xf32>" is declared',
    function(f"%y = call @main(%x) {UNARY}"): "nest more than 64 deep",
    function(f"%y = call @absent(%x) {UNARY}"): 'nothing defines the function "absent"',
    function("%y = tosa.variable_read @state : tensor<2xf32>"): 'nothing declares the variable "state"',
    function(RESOURCE): 'line 2: the file lacks the data of its resource "blob"',
    function(RESOURCE)
    + '{-# dialect_resources: {builtin: {blob: "0x040000000000803F"}} #-}': "it has 4 bytes",
    "func.func @main(%x: tensor<2xi7>) { return }": 'input arg0: Ingot lacks the type "tensor<2xi7>"',
    NESTED: "regions nest more than 64 deep",
    "module attributes {a = " + "[" * 1_000_000: "nests too deeply",
    DOUBLING: "past the limit on a program's size",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=range(len(FAULTS)))
def test_an_invalid_file_is_refused_with_the_cause(text, message, write):
    with pytest.raises(ingot.Error, match=f"model.mlir: .*{message}"):
        ingot.read(write(text))


@pytest.mark.parametrize("name", ["exported.mlirbc", "older.mlir", "control.mlir"])
def test_damaged_files(name, write):
    whole, random = (STORED / name).read_bytes().rstrip(), np.random.default_rng(0)
    for size in random.integers(len(whole), size=5):
        with pytest.raises(ingot.Error, match=r"model\.mlir: "):
            ingot.read(write(whole[:size]))
    faults = []
    for _ in range(40 * TRIALS):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(len(whole))] = random.choice(damaged)
        try:
            ingot.read(write(damaged.tobytes()))
        except ingot.Error as error:
            faults.append(str(error))
    assert faults
    assert [fault for fault in faults if "model.mlir" not in fault or "internal error" in fault] == []
