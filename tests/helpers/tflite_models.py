"""Makes and takes apart TFLite models, and compares Ingot with LiteRT's reference kernels."""

import copy
from collections import Counter
from dataclasses import dataclass

import flatbuffers
import ingot
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.helpers.paths import TESTS

STORED = TESTS / "frontend/tflite/stored"
OPERATORS = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}


def draw_weights(random, *shape):
    return random.normal(0, 0.5, shape).astype(np.float32)


def unpack(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def pack(model, path):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def name_of(model, operator):
    code = model.operatorCodes[operator.opcodeIndex]
    return OPERATORS[max(code.builtinCode, code.deprecatedBuiltinCode)]


def operators_in(model):
    return {name_of(model, operator) for graph in model.subgraphs for operator in graph.operators}


@dataclass
class Tensor:
    """An input or an output, given a shape, or a constant, given an array."""

    content: tuple | np.ndarray
    dtype: str = "float32"
    scale: float | None = None
    zero: int = 0
    is_variable: bool = False


class Writer:
    """Writes one subgraph of a model. The first writer makes the model, and the later ones take it."""

    def __init__(self, model=None):
        self.model = model or schema.ModelT(3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.number = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)

    def tensor(self, given, is_input=True):
        """Gives the index of a new tensor. An index stays as it is, and `None` is an omitted input."""
        if given is None or isinstance(given, int):
            return -1 if given is None else given
        given = given if isinstance(given, Tensor) else Tensor(given)
        index, is_constant = len(self.graph.tensors), isinstance(given.content, np.ndarray)
        dtype = given.content.dtype.name if is_constant else given.dtype
        tensor = schema.TensorT(
            shape=given.content.shape if is_constant else given.content,
            type=getattr(schema.TensorType, dtype.upper()),
            name=f"t{index}",
            isVariable=given.is_variable,
        )
        if given.scale is not None:
            tensor.quantization = schema.QuantizationParametersT(scale=[given.scale], zeroPoint=[given.zero])
        if is_constant:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(given.content.tobytes(), np.uint8)))
        elif is_input and not given.is_variable:
            self.graph.inputs.append(index)
        self.graph.tensors.append(tensor)
        return index

    def __call__(self, name, inputs, outputs, kind=None, **options):
        """Adds an operator, and gives its outputs. `kind` names the table of the options."""
        number = getattr(schema.BuiltinOperator, name)
        operator = schema.OperatorT(len(self.model.operatorCodes), [self.tensor(each) for each in inputs])
        self.model.operatorCodes.append(schema.OperatorCodeT(min(number, 127), builtinCode=number))
        operator.outputs = [self.tensor(each, is_input=False) for each in outputs]
        if kind:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            operator.builtinOptions = getattr(schema, f"{kind}OptionsT")(**options)
        self.graph.operators.append(operator)
        return operator.outputs

    def handle(self, name, container=""):
        [handle] = self(
            "VAR_HANDLE", [], [Tensor((), "resource")], "VarHandle", container=container, sharedName=name
        )
        return handle

    def read(self, name, tensor):
        return self("READ_VARIABLE", [self.handle(name)], [tensor])[0]

    def assign(self, name, value):
        self("ASSIGN_VARIABLE", [self.handle(name), value], [])

    def initialize(self, **values):
        """Adds a CALL_ONCE of a new subgraph that assigns those constants."""
        initializer = Writer(self.model)
        for name, value in values.items():
            initializer.assign(name, value)
        self("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=initializer.number)

    def give(self, *outputs):
        self.graph.outputs = list(outputs)
        return self.model


def single_operator(name, inputs, outputs, kind=None, **options):
    write = Writer()
    return write.give(*write(name, inputs, outputs, kind, **options))


def make_sparse(model, tensor, compressed, blocks=None, order=None, index_type="Int32"):
    """Stores a constant in TFLite's sparse format.

    `blocks` has the size for each axis that is cut into blocks. `order` lists the axes, and then the blocks,
    as they are traversed. `compressed` has the levels that list their indices.
    """
    blocks, buffer, rank = blocks or {}, model.buffers[tensor.buffer], len(tensor.shape)
    dense = buffer.data.reshape(*tensor.shape, -1)
    for axis, size in blocks.items():
        cut = dense.reshape(*dense.shape[:axis], -1, size, *dense.shape[axis + 1 :])
        dense = np.moveaxis(cut, axis + 1, -2)
    order = order or list(range(rank + len(blocks)))
    nodes, levels = [dense.transpose(*order, -1)], []
    for level, axis in enumerate(order):
        kept = [
            [i for i, child in enumerate(node) if level not in compressed or child.any()] for node in nodes
        ]
        nodes = [node[i] for node, indices in zip(nodes, kept, strict=True) for i in indices]
        if level in compressed:
            kind, vector = (
                getattr(schema.SparseIndexVector, f"{index_type}Vector"),
                getattr(schema, f"{index_type}VectorT"),
            )
            segments, indices = np.cumsum([0, *map(len, kept)]).tolist(), [i for each in kept for i in each]
            levels.append(schema.DimensionMetadataT(1, 0, kind, vector(segments), kind, vector(indices)))
        else:
            levels.append(schema.DimensionMetadataT(0, dense.shape[axis]))
    tensor.sparsity = schema.SparsityParametersT(order, list(blocks) or None, levels)
    buffer.data = np.concatenate(nodes)
    return model


def alone(model, operator):
    """The model of one operator of the first subgraph."""
    used = [index for index in [*operator.inputs, *operator.outputs] if index >= 0]
    used = list(dict.fromkeys(used + list([] if operator.intermediates is None else operator.intermediates)))
    graph = schema.SubGraphT([copy.copy(model.subgraphs[0].tensors[index]) for index in used], [])
    operator = copy.copy(operator)
    for field in ["inputs", "outputs", "intermediates"]:
        if (indices := getattr(operator, field)) is not None:
            setattr(operator, field, [used.index(index) if index >= 0 else -1 for index in indices])
    graph.operators, graph.outputs = [operator], operator.outputs
    for index in set(operator.inputs) - {-1}:
        if model.buffers[graph.tensors[index].buffer].data is None:
            graph.inputs.append(index)
    return schema.ModelT(3, model.operatorCodes, [graph, *model.subgraphs[1:]], buffers=list(model.buffers))


def draw_inputs(path, seed=1, dims=(3, 7)):
    """`dims` are for the first two axes, where the model leaves them open."""
    random = np.random.default_rng(seed)

    def draw(port):
        shape = [dims[axis] if dim < 0 else dim for axis, dim in enumerate(port["shape_signature"])]
        if port["quantization"][0]:
            limits = np.iinfo(port["dtype"])
            return random.integers(limits.min, limits.max, shape, port["dtype"], endpoint=True)
        is_float = np.issubdtype(port["dtype"], np.floating)
        return (random.standard_normal(shape) if is_float else random.integers(3, size=shape)).astype(
            port["dtype"]
        )

    return [draw(port) for port in Interpreter(str(path)).get_input_details()]


class Reference:
    def __init__(self, path, keeps_tensors=False, kernels=OpResolverType.BUILTIN_REF):
        self.interpreter = Interpreter(
            str(path),
            experimental_op_resolver_type=kernels,
            experimental_preserve_all_tensors=keeps_tensors,
        )

    def __call__(self, inputs):
        ports = [port["index"] for port in self.interpreter.get_input_details()]
        for port, array in zip(ports, inputs, strict=True):
            self.interpreter.resize_tensor_input(port, array.shape)
        self.interpreter.allocate_tensors()
        for port, array in zip(ports, inputs, strict=True):
            self.interpreter.set_tensor(port, array)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(port["index"]) for port in self.interpreter.get_output_details()]


def run(model, inputs):
    return model.run({port.name: array for port, array in zip(model.inputs, inputs, strict=True)})


def assert_agrees(path, *input_sets, reference=None, tolerance=1e-5, **options):
    """Floats agree to `tolerance` of the largest, and anything else exactly."""
    model = ingot.compile(path, **options)
    for inputs in input_sets or [draw_inputs(path)]:
        model.reset()
        expected = Reference(reference or path)(inputs)
        for (name, ours), theirs in zip(run(model, inputs).items(), expected, strict=True):
            scale = (
                np.abs(theirs[np.abs(theirs) < np.float64(1e30)]).max(initial=0)
                if theirs.dtype.kind == "f"
                else 0
            )
            np.testing.assert_allclose(
                ours, theirs, rtol=0, atol=tolerance * scale, err_msg=name, strict=True
            )


def with_float_weights(model):
    """The model whose weights are the dequantized weights of a dynamic-range one."""
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            if tensor.type == schema.TensorType.INT8:
                buffer, parameters = model.buffers[tensor.buffer], tensor.quantization
                along = [
                    -1 if axis == parameters.quantizedDimension else 1 for axis in range(len(tensor.shape))
                ]
                reals = buffer.data.view(np.int8).reshape(tensor.shape) * parameters.scale.reshape(along)
                tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
                tensor.buffer = len(model.buffers)
                model.buffers.append(schema.BufferT(data=reals.ravel().view(np.uint8)))
    return model


def layer_differences(path, folder):
    """Counts, for each kind of operator, the results that differ from LiteRT's by each number of steps.

    The layers are cut apart, so that each reads the reference's own values.
    """
    reference = Reference(path, keeps_tensors=True)
    reference(draw_inputs(path))
    model = unpack(path)
    graph = model.subgraphs[0]
    computed = {*graph.inputs, *(output for operator in graph.operators for output in operator.outputs)}
    inputs, kinds = [], []
    graph.inputs, graph.outputs, model.signatureDefs = [], [], None

    def fed(index):
        tensor = graph.tensors[index]
        if index not in computed or tensor.type == schema.TensorType.INT32:
            return index
        inputs.append(reference.interpreter.get_tensor(index))
        graph.inputs.append(len(graph.tensors))
        graph.tensors.append(copy.copy(tensor))
        return graph.inputs[-1]

    for port in reference.interpreter.get_input_details():
        if port["dtype"] == np.int32:
            graph.inputs.append(port["index"])
            inputs.append(reference.interpreter.get_tensor(port["index"]))
    for operator in graph.operators:
        operator.inputs = [fed(index) for index in operator.inputs]
        graph.outputs += list(operator.outputs)
        kinds += [name_of(model, operator)] * len(operator.outputs)

    results = run(ingot.compile(pack(model, folder / "apart.tflite")), inputs).values()
    differences = {}
    for kind, index, ours in zip(kinds, graph.outputs, results, strict=True):
        theirs = reference.interpreter.get_tensor(index)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), kind
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, err_msg=kind)
        else:
            steps, counts = np.unique(np.abs(ours.astype(np.int64) - theirs), return_counts=True)
            differences.setdefault(kind, Counter()).update(
                dict(zip(steps.tolist(), counts.tolist(), strict=True))
            )
    return differences


def assert_within_one_step(differences):
    assert differences
    assert {kind: counts for kind, counts in differences.items() if max(counts) > 1} == {}
