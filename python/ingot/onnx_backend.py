"""Ingot behind the standard onnx.backend interface. It needs the onnx package."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ingot import _onnx_values
from ingot._compiler import compile, read
from ingot._native import Error, Model
from ingot._options import OPTIONS

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _axis_sources(model: onnx.ModelProto) -> set[str]:
    """Returns the tensors whose values reach an operand that ONNX calls `axes` or `axis`."""
    nodes = list(_nodes(model.graph))
    pending = [
        name
        for node in nodes
        if onnx.defs.has(node.op_type, node.domain)
        for name, formal in zip(
            node.input, onnx.defs.get_schema(node.op_type, node.domain).inputs, strict=False
        )
        if formal.name in ("axes", "axis")
    ]
    operands = {
        name: node.input for node in nodes if node.op_type not in ("Shape", "Size") for name in node.output
    }
    sources: set[str] = set()
    while pending:
        if (name := pending.pop()) and name not in sources:
            sources.add(name)
            pending += operands.get(name, [])
    return sources


class BackendRep(base.BackendRep):
    """A compiled model.

    Axes decide ranks, so Ingot must know them as it compiles. Where a model takes them as inputs, this
    compiles it at the first run with each of their values, and `given_axes` names those inputs.
    """

    def __init__(
        self, model: onnx.ModelProto, target: str = "cpu", threads: int | None = None, **options: Any
    ) -> None:
        constants = {tensor.name for tensor in model.graph.initializer}
        constants |= {tensor.values.name for tensor in model.graph.sparse_initializer}
        self._model = model
        self._shapes = dict(options.pop("shapes", None) or {})
        self._options: dict[str, Any] = options | {"target": target, "threads": threads}
        self._inputs = [value.name for value in model.graph.input if value.name not in constants]
        self._defaults = [value.name for value in model.graph.input if value.name in constants]
        self._compiled: dict[tuple[str, ...], Model] = {}
        self.given_axes: list[str] = []
        try:
            self._compile_for({}, {})
        except Error:
            sources = _axis_sources(model)
            self.given_axes = [name for name in self._inputs if name in sources]
            if not self.given_axes:
                raise

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list, a dict or one array. A sequence is a list, and an absent optional is None.

        A dict may also name an input that has an initializer, and then overrides that.
        """
        feed = self._by_name(inputs)
        overridden = {name: np.shape(feed[name]) for name in self._defaults if name in feed}
        compiled = self._compile_for({name: feed.pop(name) for name in self.given_axes}, overridden)
        ports = {port.name: port for port in compiled.inputs}
        tensors: dict[str, object] = {}
        for name, value in feed.items():
            tensors |= _onnx_values.take_apart(name, value, ports)
        results = compiled.run(tensors)
        names = [value.name for value in self._model.graph.output]
        return base.namedtupledict("Outputs", names)(
            *(_onnx_values.assemble(name, results) for name in names)
        )

    def _by_name(self, inputs: Any) -> dict[str, Any]:
        if isinstance(inputs, Mapping):
            if set(inputs) - set(self._defaults) != set(self._inputs):
                raise Error(f"the model takes the inputs {self._inputs}, not {list(inputs)}")
            return dict(inputs)
        values = inputs if isinstance(inputs, Sequence) else [inputs]
        if len(values) != len(self._inputs):
            raise Error(f"the model takes {len(self._inputs)} inputs, not {len(values)}")
        return dict(zip(self._inputs, values, strict=True))

    def _compile_for(self, axes: Mapping[str, Any], shapes: dict[str, tuple[int, ...]]) -> Model:
        key = (str(shapes), *(str(np.asarray(value).tolist()) for value in axes.values()))
        if key not in self._compiled:
            model = onnx.ModelProto()
            model.CopyFrom(self._model)
            model.graph.initializer.extend(
                onnx.numpy_helper.from_array(np.asarray(axes[name]), name) for name in axes
            )
            self._compiled[key] = compile(model, shapes=self._shapes | shapes, **self._options)
        return self._compiled[key]


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the model can be read. One that takes axes as inputs is given the benefit of the doubt."""
        try:
            read(model)
        except Error:
            if _axis_sources(model).isdisjoint(value.name for value in model.graph.input):
                return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Takes the options of `ingot.compile`. Other keywords, as from ONNX's test runner, are ignored."""
        if not cls.supports_device(device):
            raise Error(f"there is no device {device!r}; there is 'CPU'")
        return BackendRep(model, **{name: value for name, value in kwargs.items() if name in OPTIONS})

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs one node on arrays, at `opset_version` or the newest opset."""
        helper = onnx.helper
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        graph = helper.make_graph(
            [node],
            "node",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for name, array in feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(feed)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
