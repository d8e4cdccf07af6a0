"""Python's bindings of the builder and the lowerings, which need no PyTorch."""

import ast
import enum
import gc
import re
from pathlib import Path

import ingot
import numpy as np
import pytest
from ingot import _native
from ingot._native import Builder, Dim, DType, Pooling, Window

STUB = ast.parse(Path(ingot.__file__).with_name("_native.pyi").read_text())
CLASSES = [node for node in STUB.body if isinstance(node, ast.ClassDef)]
NAMES = [each.name for each in CLASSES]
BOUND = CLASSES[NAMES.index("DType") : NAMES.index("Dropout") + 1]


def parameters(function):
    """Returns each named parameter, and whether it has a default."""
    names = [each.arg for each in function.args.args if each.arg != "self"]
    return [(name, i >= len(names) - len(function.args.defaults)) for i, name in enumerate(names)]


def bound_parameters(method):
    """Reads a signature in which nanobind writes each default as a backslash and a number."""
    signature = re.sub(r"ndarray\[.*?\]", "ndarray", method.__nb_signature__[0][0])
    return parameters(ast.parse(re.sub(r"\\=?", "", signature) + ": ...").body[0])


@pytest.mark.parametrize("declared", BOUND, ids=lambda each: each.name)
def test_the_stub_that_mypy_reads_matches_the_bindings(declared):
    bound = getattr(_native, declared.name)
    if issubclass(bound, enum.Enum):
        assert {case.targets[0].id for case in declared.body} <= set(bound.__members__)
        return
    members = {getattr(member, "name", None) or member.target.id for member in declared.body}
    assert {name for name in vars(bound) if not name.startswith("_")} <= members <= set(vars(bound))
    for method in declared.body:
        if isinstance(method, ast.FunctionDef) and not method.decorator_list:
            assert parameters(method) == bound_parameters(vars(bound)[method.name]), method.name


def test_a_lowering_takes_named_and_typed_attributes():
    builder = Builder()
    x = builder.input("x", DType.float32, [1, 1, Dim.symbol("n")])
    pooling = Pooling(size=[2], window=Window(strides=[2], dilations=[1], before=[0], after=[0]))
    model = ingot.compile(builder.finish({"y": 1 + x.max_pool(pooling)}))
    np.testing.assert_array_equal(model(np.float32([[[1, 5, 4, 2]]])), [[[6, 5]]])


def test_a_wrong_type_is_refused_before_anything_is_built():
    x = Builder().input("x", DType.float32, [4])
    with pytest.raises(TypeError):
        x.pad_from_inside(axis=0, before=1, after=1, mode="edge")
    with pytest.raises(TypeError):
        _native.concat([x, None], axis=0)


def test_a_term_keeps_its_builder_alive_until_that_finishes():
    x = Builder().input("x", DType.float32, [4])
    gc.collect()
    assert x.unsqueeze(-1).shape == (4, 1)
    x.builder.finish({"y": -x})
    with pytest.raises(TypeError):
        x.exp()
