"""TFLite models against LiteRT's reference kernels. export.py made the stored ones."""

import re
from functools import partial

import ingot
import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

from tests.helpers.command import error_of, output_of
from tests.helpers.paths import ROOT
from tests.helpers.tflite_models import (
    STORED,
    Reference,
    Tensor,
    Writer,
    alone,
    assert_agrees,
    assert_within_one_step,
    draw_inputs,
    draw_weights,
    layer_differences,
    make_sparse,
    name_of,
    operators_in,
    pack,
    schema,
    single_operator,
    unpack,
    with_float_weights,
)

RANDOM = np.random.default_rng(0)
weights = partial(draw_weights, RANDOM)
CLASSIFIER = STORED / "classifier.tflite"
FLOAT_MODELS = [
    *[
        "arithmetic",
        "attention",
        "classifier",
        "classifier.f16",
        "classifier.outside",
        "control",
        "counter",
        "fused_lstm",
    ],
    *["layers", "looped_lstm", "mathematics", "movement", "rare_layers", "selection", "shapes"],
]
INTEGER_MODELS = [
    *["arithmetic.int8", "classifier.int8", "classifier.uint8", "classifier.16x8", "fused_lstm.int8"],
    *["layers.int8", "movement.int8"],
]


def numbers(*values):
    return np.array(values, np.int32)


def state(*shape):
    return Tensor(shape, is_variable=True)


def memory_inputs(x, couples=False, is_plain=True):
    """Returns the operands of an LSTM of 4 cells and batch 2, which projects to 3 unless it is plain."""
    width = 4 if is_plain else 3

    def gates(*shape, count=4):
        return [None if couples else weights(*shape), *(weights(*shape) for _ in range(count - 1))]

    return [
        *[x, *gates(4, x[-1]), *gates(4, width)],
        *([None] * 3 if is_plain else gates(4, count=3)),
        *gates(4),
        *([None] * 2 if is_plain else [weights(3, 4), weights(3)]),
        *[state(2, width), state(2, 4)],
        *([None] * 4 if is_plain else gates(4)),
    ]


def composite():
    model = single_operator("STABLEHLO_COMPOSITE", [(5,)], [(5,)])
    inner = single_operator("TANH", [(5,)], [(5,)])
    inner.subgraphs[0].operators[0].opcodeIndex = 1
    model.subgraphs += inner.subgraphs
    model.operatorCodes += inner.operatorCodes
    operator = model.subgraphs[0].operators[0]
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = schema.StableHLOCompositeOptionsT("test.tanh", 1, [0])
    return model


def sparse_weights(compressed, shape=(4, 6), dtype="float32", **layout):
    values = (20 * weights(*shape) * (RANDOM.random(shape) < 0.3)).astype(dtype)
    model = single_operator("DENSIFY", [values], [Tensor(shape, dtype)])
    return make_sparse(model, model.subgraphs[0].tensors[0], compressed, **layout)


TANH, RELU = schema.ActivationFunctionType.TANH, schema.ActivationFunctionType.RELU
PLAIN_CELL = [weights(4, 3), weights(4, 4), weights(4), state(2, 4)]
POOL = {"strideW": 2, "strideH": 1, "filterWidth": 3, "filterHeight": 2}

# What today's converter does not write, or not from small models.
WRITTEN = {
    "composite": composite(),
    "densify": sparse_weights([1]),
    "embedding": single_operator("EMBEDDING_LOOKUP", [Tensor((4,), "int32"), weights(3, 5)], [(4, 5)]),
    "expand_dims": single_operator("EXPAND_DIMS", [(2, 3), numbers(-2)], [(2, 1, 3)]),
    "l2_pool": single_operator("L2_POOL_2D", [(1, 4, 5, 2)], [(1, 4, 3, 2)], "Pool2D", **POOL),
    "lstm_step": single_operator(
        "LSTM", memory_inputs((2, 5)), [(2, 4)], "LSTM", fusedActivationFunction=TANH
    ),
    "lstm_with_everything": single_operator(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        memory_inputs((6, 2, 5), is_plain=False),
        [(6, 2, 3)],
        "UnidirectionalSequenceLSTM",
        **{"fusedActivationFunction": TANH, "cellClip": 0.3, "projClip": 0.5, "timeMajor": True},
    ),
    "lstm_with_coupled_gates": single_operator(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        memory_inputs((2, 6, 5), couples=True),
        [(2, 6, 4)],
        "UnidirectionalSequenceLSTM",
        fusedActivationFunction=RELU,
    ),
    "neg": single_operator("NEG", [(3,)], [(3,)]),
    "old_reshape": single_operator("RESHAPE", [(2, 6)], [(4, 3)], "Reshape", newShape=[-1, 3]),
    "prelu": single_operator("PRELU", [(2, 3, 4), weights(1, 4)], [(2, 3, 4)]),
    "relu_0_to_1": single_operator("RELU_0_TO_1", [(20,)], [(20,)]),
    "rank": single_operator("RANK", [(2, 3)], [Tensor((), "int32")]),
    "rnn": single_operator(
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        [(2, 5, 3), *PLAIN_CELL],
        [(2, 5, 4)],
        "SequenceRNN",
        fusedActivationFunction=TANH,
    ),
    "rnn_step": single_operator("RNN", [(2, 3), *PLAIN_CELL], [(2, 4)], "RNN", fusedActivationFunction=RELU),
    "softmax_with_beta": single_operator("SOFTMAX", [(2, 5)], [(2, 5)], "Softmax", beta=0.3),
    "subscripts": single_operator(
        "STRIDED_SLICE",
        [(3, 4, 5), numbers(-1, 0, 0, 3), numbers(0, 0, 0, 0), numbers(1, 1, 1, -2)],
        [(4, 1, 2)],
        "StridedSlice",
        **{"shrinkAxisMask": 1, "ellipsisMask": 2, "newAxisMask": 4, "endMask": 8},
    ),
    "svdf": single_operator(
        "SVDF", [(2, 3), weights(8, 3), weights(8, 5), weights(4), state(2, 40)], [(2, 4)], "SVDF", rank=2
    ),
    "update": single_operator(
        "DYNAMIC_UPDATE_SLICE", [(3, 4, 5), (2, 4, 2), Tensor((3,), "int32")], [(3, 4, 5)]
    ),
}


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_converted_model_agrees(name):
    path = STORED / f"{name}.tflite"
    assert_agrees(path, draw_inputs(path), draw_inputs(path, seed=2, dims=(1, 6)))


@pytest.mark.parametrize("name", WRITTEN)
def test_written_model_agrees(name, tmp_path):
    assert_agrees(pack(WRITTEN[name], tmp_path / "model.tflite"))


@pytest.mark.parametrize("name", INTEGER_MODELS)
def test_each_integer_layer_is_within_one_step(name, tmp_path):
    assert_within_one_step(layer_differences(STORED / f"{name}.tflite", tmp_path))


def test_local_response_agrees_with_the_usual_kernel():
    """The reference kernel leaves the last channel out of each window, as TensorFlow does not."""
    path = STORED / "local.tflite"
    inputs = draw_inputs(path)
    [expected] = Reference(path, kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)(inputs)
    np.testing.assert_allclose(ingot.compile(path)(*inputs), expected, atol=1e-5)


def test_every_operator_is_tested():
    page = (ROOT / "docs/reference/tflite.md").read_text()
    listed = set(re.findall(r"\w+", page.split("| Operator |")[1]))
    stored = [unpack(STORED / f"{name}.tflite") for name in [*FLOAT_MODELS, *INTEGER_MODELS, "local"]]
    models = [*stored, *WRITTEN.values()]
    # LiteRT draws other random numbers, so test_random_numbers.py checks these by their distributions.
    random = {"MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"}
    assert listed == random.union(*map(operators_in, models))


def test_dynamic_range_weights_stay_quantized_and_mean_their_floats(tmp_path):
    path = STORED / "classifier.hybrid.tflite"
    assert_agrees(path, reference=pack(with_float_weights(unpack(path)), tmp_path / "floats.tflite"))
    assert "block_product" in output_of(f"show {path} --stage fused")


def test_int4_weights_lie_two_to_a_byte(tmp_path):
    packed = Tensor(RANDOM.integers(-128, 128, (5, 8), np.int8), scale=0.1)
    x, y = Tensor((3, 16), "int8", 0.02, -7), Tensor((3, 5), "int8", 0.05, 4)
    model = single_operator("FULLY_CONNECTED", [x, packed, None], [y], "FullyConnected")
    vars(model.subgraphs[0].tensors[1]).update(type=schema.TensorType.INT4, shape=[5, 16])
    assert_within_one_step(layer_differences(pack(model, tmp_path / "model.tflite"), tmp_path))


@pytest.mark.parametrize(
    ("compressed", "layout"),
    [
        ([0, 1], {"dtype": "int8", "index_type": "Uint8"}),
        ([1], {"order": [1, 0], "index_type": "Uint16"}),
        ([1], {"blocks": {0: 2, 1: 3}}),
        ([1], {"blocks": {1: 2}}),
        ([3], {"shape": (3, 1, 2, 8), "dtype": "float16"}),
    ],
)
def test_sparse_layouts(compressed, layout, tmp_path):
    assert_agrees(pack(sparse_weights(compressed, **layout), tmp_path / "model.tflite"), tolerance=0)


def test_product_reads_sparse_weights(tmp_path):
    matrix, x = weights(4, 8) * (RANDOM.random((4, 8)) < 0.3), weights(2, 8)
    model = single_operator("FULLY_CONNECTED", [(2, 8), matrix, None], [(2, 4)], "FullyConnected")
    path = pack(make_sparse(model, model.subgraphs[0].tensors[1], [1], {1: 4}), tmp_path / "model.tflite")
    np.testing.assert_allclose(ingot.compile(path)(x), x @ matrix.T, atol=1e-6)


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        ("arraySegments", [0, 1], "it has too few segments"),
        ("arraySegments", [0, 99, 99, 99, 99], "its segment from 0 to 99 is not among"),
        ("arrayIndices", [6] * 24, "its index 6 is not below 6"),
        ("arrayIndices", [-1] * 24, "its index -1 is not below 6"),
    ],
)
def test_bad_sparse_index_is_named(field, values, message, tmp_path):
    model = sparse_weights([1])
    getattr(model.subgraphs[0].tensors[0].sparsity.dimMetadata[1], field).values = values
    with pytest.raises(ingot.Error, match=f'the sparse constant "t0": {message}'):
        ingot.read(pack(model, tmp_path / "model.tflite"))


def test_one_of_several_signatures_is_chosen_by_name(tmp_path):
    first = Writer()
    model = first.give(*first("NEG", [(2,)], [(2,)]))
    second = Writer(model)
    second.give(*second("SQUARE", [(2,)], [(2,)]))
    model.signatureDefs = [
        schema.SignatureDefT([], [], key, number) for number, key in enumerate(["neg", "square"])
    ]
    path, x = pack(model, tmp_path / "model.tflite"), np.float32([2, 3])
    assert 'it has the signatures "neg", "square"; choose one with --entry' in error_of(f"show {path}")
    assert 'it has no signature "cube"; it has "neg", "square"' in error_of(f"show {path} --entry cube")
    assert ingot.compile(ingot.read(path, entry="square"))(x).tolist() == [4, 9]
    model.signatureDefs[1].signatureKey = "serving_default"
    assert ingot.compile(pack(model, tmp_path / "default.tflite"))(x).tolist() == [4, 9]


def test_old_uint8_weights_have_a_zero_point(tmp_path):
    kernel = Tensor(RANDOM.integers(256, size=(4, 3, 3, 2), dtype=np.uint8), scale=0.01, zero=119)
    bias = Tensor(numbers(-900, 0, 77, 4000), scale=0.0002)
    x, y = Tensor((1, 6, 5, 2), "uint8", 0.02, 131), Tensor((1, 3, 3, 4), "uint8", 0.05, 90)
    model = single_operator("CONV_2D", [x, kernel, bias], [y], "Conv2D", strideW=2, strideH=2)
    assert_within_one_step(layer_differences(pack(model, tmp_path / "model.tflite"), tmp_path))


@pytest.mark.parametrize(
    "name", ["classifier.int8", "classifier.uint8", "classifier.16x8", "fused_lstm.int8"]
)
def test_every_product_is_of_integers(name):
    fused = output_of(f"show {STORED / name}.tflite --stage fused")
    products = re.findall(r"= (?:conv|matmul)\b.*", fused)
    assert len(products) >= 3
    assert all("widens = true" in product for product in products)


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_quantize_rounds_halves_away_from_zero(target, tmp_path):
    ties = np.arange(-140, 140, dtype=np.float32) + 0.5
    x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)]) / 4
    model = single_operator("QUANTIZE", [x.shape], [Tensor(x.shape, "int8", 0.25, 3)])
    assert_agrees(pack(model, tmp_path / "model.tflite"), [x], target=target)


def test_average_rounds_away_from_the_integer_zero(tmp_path):
    x, y = Tensor((1, 8, 8, 5), "int8", 0.1, -100), Tensor((1, 4, 4, 5), "int8", 0.1, -100)
    window = {"strideW": 2, "strideH": 2, "filterWidth": 2, "filterHeight": 2}
    assert_agrees(
        pack(single_operator("AVERAGE_POOL_2D", [x], [y], "Pool2D", **window), tmp_path / "a.tflite")
    )


def test_mean_of_quantized_values_that_cancel_is_zero(tmp_path):
    half = RANDOM.integers(-100, 100, (50, 32))
    x = RANDOM.permuted(np.hstack([half, -half]) + 5, axis=1).astype(np.int8)
    model = single_operator(
        "MEAN", [Tensor(x.shape, "int8", 0.03, 5), numbers(1)], [Tensor((50,), "int8", 8e-9, -1)], "Reducer"
    )
    assert_agrees(pack(model, tmp_path / "model.tflite"), [x])


def test_product_of_a_shape_is_a_dim():
    assert "read_dim" not in str(ingot.read(STORED / "attention.tflite"))
    assert " = attention(" in output_of(f"show {STORED}/attention.tflite --stage fused")


def test_inputs_and_outputs_have_the_names_and_the_open_dims_of_the_signature():
    model = ingot.compile(CLASSIFIER, target="interpreter")
    assert [(port.name, port.shape) for port in model.inputs + model.outputs] == [
        ("x", ("x_dim0", 12, 12, 3)),
        ("output_0", ("x_dim0", 32)),
    ]


def test_constant_reshape_refuses_another_batch(tmp_path):
    written = single_operator("RESHAPE", [(1, 2, 3), numbers(1, 6)], [(1, 6)])
    written.subgraphs[0].tensors[0].shapeSignature = [-1, 2, 3]
    model = ingot.compile(pack(written, tmp_path / "model.tflite"))
    assert model(weights(1, 2, 3)).shape == (1, 6)
    with pytest.raises(ingot.Error, match=r"the elements do not fill \[1, 6\]"):
        model(weights(2, 2, 3))


def test_loop_of_keras_has_static_shapes_and_constant_weights():
    assert "read_dim" not in str(ingot.read(STORED / "looped_lstm.tflite"))
    fused = output_of(f"show {STORED}/looped_lstm.tflite --stage fused")
    assert (fused.count("= unpack("), fused.count("= concat(")) == (5, 0)


def test_command_runs_a_model(tmp_path):
    [x] = draw_inputs(CLASSIFIER)
    np.save(tmp_path / "x.npy", x)
    output_of(f"run {CLASSIFIER} -i {tmp_path}/x.npy -o {tmp_path}/y.npz")
    np.testing.assert_allclose(
        np.load(tmp_path / "y.npz")["output_0"], Reference(CLASSIFIER)([x])[0], atol=1e-5
    )


def test_one_error_names_all_that_is_lacking(tmp_path):
    model = unpack(STORED / "lacking.flex.tflite")
    for number, custom in [
        (schema.BuiltinOperator.SKIP_GRAM, None),
        (32, "Warp\x1b"),
        (32, "Warp\x1b"),
        (999, None),
    ]:
        model.subgraphs[0].operators.append(schema.OperatorT(len(model.operatorCodes), [], [0]))
        model.operatorCodes.append(schema.OperatorCodeT(builtinCode=number, customCode=custom))
    model.subgraphs[0].tensors[0].name = "x"
    error = error_of(f"show {pack(model, tmp_path / 'model.tflite')}")
    assert "model.tflite uses 5 operators that Ingot lacks: SKIP_GRAM (node x), " in error
    for name in ["TensorFlow's FlexErf", "TensorFlow's FlexMatrixDeterminant", "builtin operator 999"]:
        assert name in error
    assert r'custom "Warp\x1b" (nodes x, x)' in error


def kernel_of(model):
    return model.subgraphs[0].tensors[model.subgraphs[0].operators[1].inputs[1]]


@pytest.mark.parametrize(
    ("part", "changes", "message"),
    [
        (lambda model: model, {"version": 4}, "version 4 of the schema is not supported"),
        (lambda model: model, {"subgraphs": []}, "it refers to subgraph 0, and has 0"),
        (lambda model: model.subgraphs[0], {"outputs": [99]}, "it refers to tensor 99"),
        (lambda model: model.subgraphs[0], {"operators": []}, "nothing defines the tensor"),
        (lambda model: model.subgraphs[0].operators[1], {"opcodeIndex": 50}, "it refers to operator code 50"),
        (
            lambda model: model.subgraphs[0].operators[1].builtinOptions,
            {"strideW": 0},
            r"\(CONV_2D\): the strides",
        ),
        (
            lambda model: model.buffers[1],
            {"offset": 64, "size": 2**64 - 8},
            "the buffer of .* leaves the file",
        ),
        (kernel_of, {"buffer": 1000}, "it refers to buffer 1000"),
        (kernel_of, {"shape": [8, 3, 3, 4]}, "has 216 bytes of data, but .* takes 288"),
        (kernel_of, {"type": schema.TensorType.STRING}, "has the data type STRING"),
        (kernel_of, {"sparsity": schema.SparsityParametersT()}, "the sparse constant .* one for each axis"),
        (lambda model: kernel_of(model).quantization, {"zeroPoint": [300]}, "has the zero point 300"),
        (lambda model: kernel_of(model).quantization, {"scale": [np.nan] * 8}, "has the scale nan"),
    ],
)
def test_an_invalid_model_is_refused_with_the_cause(part, changes, message, tmp_path):
    model = unpack(STORED / "classifier.int8.tflite")
    vars(part(model)).update(changes)
    with pytest.raises(ingot.Error, match=f"model.tflite: .*{message}"):
        ingot.read(pack(model, tmp_path / "model.tflite"))


class NewerSoftmaxOptions(schema.SoftmaxOptionsT):
    """Has a second field, as a later schema might."""

    def Pack(self, builder):
        builder.StartObject(2)
        builder.PrependFloat32Slot(0, 1.0, 0.0)
        builder.PrependInt32Slot(1, 7, 0)
        return builder.EndObject()


@pytest.mark.parametrize(
    ("kind", "options", "option"),
    [("Softmax", NewerSoftmaxOptions(), "1"), ("Gather", schema.GatherOptionsT(axis=1), "axis")],
    ids=["newer than the schema", "of another operator"],
)
def test_option_that_is_not_read_is_refused(kind, options, option, tmp_path):
    model = single_operator("SOFTMAX", [(2, 3)], [(2, 3)], kind)
    model.subgraphs[0].operators[0].builtinOptions = options
    with pytest.raises(ingot.Error, match=rf"\(SOFTMAX\): its option {option} is not supported"):
        ingot.read(pack(model, tmp_path / "model.tflite"))


@pytest.mark.parametrize(
    ("name", "kind", "operands", "options"),
    [
        ("ADD", "Add", 2, {"potScaleInt16": False}),
        ("SUB", "Sub", 2, {"potScaleInt16": False}),
        ("BATCH_MATMUL", "BatchMatMul", 2, {"asymmetricQuantizeInputs": True}),
        ("CAST", "Cast", 1, {"inDataType": schema.TensorType.INT32, "outDataType": schema.TensorType.INT32}),
    ],
)
def test_option_that_changes_no_result_is_accepted(name, kind, operands, options, tmp_path):
    square = Tensor((3, 3), "int32" if name == "CAST" else "float32")
    model = single_operator(name, [square] * operands, [square], kind, **options)
    assert_agrees(pack(model, tmp_path / "model.tflite"))


def test_subgraph_that_calls_itself_is_refused(tmp_path):
    model = composite()
    model.subgraphs[0].operators[0].builtinOptions2.decompositionSubgraphIndex = 0
    with pytest.raises(ingot.Error, match="subgraph 0 calls itself"):
        ingot.read(pack(model, tmp_path / "model.tflite"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a TFLite model"),
        (b"<html>404</html>", "not a TFLite model"),
        (None, "damaged or cut short"),
    ],
)
def test_other_file_is_refused(content, message, tmp_path):
    (tmp_path / "model.tflite").write_bytes(CLASSIFIER.read_bytes()[:3000] if content is None else content)
    assert message in error_of(f"show {tmp_path}/model.tflite")


def assert_plain_error_or_none(path):
    try:
        ingot.compile(path, target="interpreter")
    except ingot.Error as error:
        assert "internal error" not in str(error)  # noqa: PT017


def assert_survives_damage(trials, folder):
    random = np.random.default_rng(0)
    for source in sorted(STORED.iterdir()):
        for _ in range(trials):
            data = np.fromfile(source, np.uint8)
            places = random.integers(len(data) // 4, size=random.integers(1, 5)) * 4
            places += random.choice([0, 0, 0, 2, 3], len(places))
            data[places] = random.choice([0, 1, 2, 4, 9, 127, 255])
            data[: random.integers(len(data)) if random.random() < 0.1 else None].tofile(
                folder / "model.tflite"
            )
            assert_plain_error_or_none(folder / "model.tflite")


def assert_survives_odd_operands(trials, folder):
    """Takes each kind of operator by itself, and changes the ranks, dtypes and values of its tensors."""
    random = np.random.default_rng(0)
    seen = set()
    for model in [*WRITTEN.values(), *map(unpack, sorted(STORED.glob("*.tflite")))]:
        graph = model.subgraphs[0]
        for operator in graph.operators:
            if len(operator.outputs) == 0:
                continue
            kind = name_of(model, operator), graph.tensors[operator.outputs[0]].type
            if kind in seen:
                continue
            seen.add(kind)
            for _ in range(trials):
                odd = alone(model, operator)
                for _ in range(random.integers(1, 3)):
                    disturb(odd, random)
                assert_plain_error_or_none(pack(odd, folder / "model.tflite"))


def disturb(model, random):
    tensors = model.subgraphs[0].tensors
    tensor = tensors[random.integers(len(tensors))]
    shape = random.choice([0, 1, 1, 2, 4], random.integers(5))
    tensor.shape = tensor.shapeSignature = shape
    if random.random() < 0.2:
        tensor.type = random.choice([0, 2, 4, 6, 8, 9])
    if random.random() < 0.3:
        tensor.buffer, tensor.shapeSignature = 0, np.where(random.random(len(shape)) < 0.3, -1, shape)
        model.subgraphs[0].inputs.append(tensors.index(tensor))
    elif tensor.buffer:
        values = random.choice([-(2**31), -2, -1, 0, 1, 1, 2, 3, 2**31 - 1], 2 * shape.prod()).astype(
            np.int32
        )
        model.buffers[tensor.buffer] = schema.BufferT(data=values.view(np.uint8))


@pytest.mark.parametrize(("damaged", "odd"), [(10, 2), pytest.param(300, 50, marks=pytest.mark.long)])
def test_damage_gives_only_plain_errors(tmp_path, damaged, odd):
    assert_survives_damage(damaged, tmp_path)
    assert_survives_odd_operands(odd, tmp_path)
