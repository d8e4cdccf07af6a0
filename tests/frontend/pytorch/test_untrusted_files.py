"""Reading a .pt2 file runs nothing in it. Each payload here would only make a marker file."""

import collections
import io
import json
import pickle
import zipfile
from pathlib import Path

import ingot
import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

from tests.frontend.pytorch.agreement import assert_same, export

SMALL = Path(__file__).parent / "stored" / "small.pt2"
STORED = np.load(SMALL.with_suffix(".npz"))
GRAPH = "models/model.json"


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


def saved(value):
    torch.save(value, buffer := io.BytesIO())
    return buffer.getvalue()


class Archive:
    """The parts of small.pt2, to be changed and written again."""

    def __init__(self, folder):
        with zipfile.ZipFile(SMALL) as source:
            self.parts = {name.removeprefix("small/"): source.read(name) for name in source.namelist()}
        self.path, self.marker = folder / "changed.pt2", folder / "marker"
        self.payload, self.code = Payload(self.marker), f"open({str(self.marker)!r}, 'w')"
        self.program = json.loads(self.parts[GRAPH])
        self.module = self.program["graph_module"]
        self.prefix = "small/"
        # Ingot lacks this operator, so PyTorch decomposes the graph, which runs the source that FX writes.
        self.replace("aten.relu.default", "aten.relu_.default")

    def replace(self, old, new):
        text = json.dumps(self.program)
        assert old in text
        self.program = json.loads(text.replace(old, json.dumps(new)[1:-1]))
        self.module = self.program["graph_module"]

    def add_entry(self, kind, name, record, contents):
        config = f"data/{kind}/model_{kind}_config.json"
        entries = json.loads(self.parts[config])
        entry = {"path_name": record, "is_param": False, "use_pickle": True, "tensor_meta": None}
        entries["config"][name] = entry
        self.parts |= {config: json.dumps(entries), f"data/{kind}/{record}": contents}

    def add_node(self, target, /, **arguments):
        inputs = [{"name": name, "arg": value, "kind": 1} for name, value in arguments.items()]
        node = {"target": target, "inputs": inputs, "outputs": [], "metadata": {}, "name": "added"}
        self.module["graph"]["nodes"].append(node)

    def use_flat_layout(self, weights):
        self.prefix = ""
        self.parts = {
            "version": "8.2",
            "serialized_exported_program.json": json.dumps(self.program),
            "serialized_state_dict.pt": saved(weights),
            "serialized_constants.pt": saved({}),
            "serialized_example_inputs.pt": saved((self.payload,)),
        }

    def read(self):
        with zipfile.ZipFile(self.path, "w") as copy:
            for name, contents in self.parts.items():
                copy.writestr(self.prefix + name, json.dumps(self.program) if name == GRAPH else contents)
        return ingot.read(self.path)


@pytest.fixture
def archive(tmp_path, monkeypatch):
    made = Archive(tmp_path)
    (tmp_path / "marking_module.py").write_text(f"{made.code}\nfactory = list")
    monkeypatch.syspath_prepend(tmp_path)
    yield made
    assert not made.marker.exists()


def small_weights():
    return {name: nn.Parameter(torch.tensor(array)) for name, array in ingot.read(SMALL).weights.items()}


def add_pytree_that_imports(archive):
    context = {"default_factory_module": "marking_module", "default_factory_name": "factory"}
    signature = archive.module["module_call_graph"][0]["signature"]
    version, tree = json.loads(signature["out_spec"])
    tree |= {"type": "collections.defaultdict", "context": context | {"dict_context": ["logits"]}}
    signature["out_spec"] = signature["in_spec"] = json.dumps([version, tree])


IGNORED = {
    "sample inputs": lambda a: a.parts.update({"data/sample_inputs/model.pt": saved((a.payload,))}),
    "another program": lambda a: a.parts.update(
        {"models/other.json": a.parts[GRAPH], "data/weights/other.pt": saved(a.payload)}
    ),
    "native code": lambda a: a.parts.update({"data/aotinductor/model/model.so": b"not a library"}),
    "a pytree's module": add_pytree_that_imports,
    "an argument's name": lambda a: a.module["module_call_graph"][0]["signature"].update(
        forward_arg_names=[f"image={a.code}"]
    ),
    "the layout of PyTorch 2.7": lambda a: a.use_flat_layout(small_weights()),
    "the layout of PyTorch 2.8": lambda a: a.parts.update({"data/weights/model.pt": saved(small_weights())}),
}


@pytest.mark.parametrize("change", IGNORED)
def test_what_is_not_needed_is_never_read(archive, change):
    IGNORED[change](archive)
    model = ingot.compile(archive.read(), target="interpreter")
    np.testing.assert_allclose(model.run({"image": STORED["image"]})["logits"], STORED["logits"], atol=1e-5)


SYMBOL, PICKLED = "Symbol('s40', positive=True, integer=True)", "is pickled and is not plain tensors"
# Python reads both as __dict__.
WIDE_LETTER, WIDE_LINE = "__\N{FULLWIDTH LATIN SMALL LETTER D}ict__", "_\N{FULLWIDTH LOW LINE}dict__"
REFUSED = {
    "weight": (lambda a: a.add_entry("weights", "head.bias", "weight_9", saved(a.payload)), PICKLED),
    "constant": (lambda a: a.add_entry("constants", "c", "tensor_0", saved(a.payload)), PICKLED),
    "object": (lambda a: a.add_entry("constants", "c", "opaque_obj_0", pickle.dumps(a.payload)), PICKLED),
    "weights of 2.8": (lambda a: a.parts.update({"data/weights/model.pt": saved({"w": a.payload})}), PICKLED),
    "weights of 2.7": (lambda a: a.use_flat_layout({"w": a.payload}), PICKLED),
    "size": (lambda a: a.replace(SYMBOL, a.code), "in place of a size"),
    "text in a size": (lambda a: a.replace(SYMBOL, f"Max({a.code!r}, 1)"), "in place of a size"),
    "symbol": (lambda a: a.replace(SYMBOL, f"Symbol({a.code!r})"), "in place of a name"),
    "hint": (
        lambda a: a.module["graph"]["tensor_values"]["image"]["sizes"][0]["as_expr"].update(
            hint={"as_int": a.code}
        ),
        "in place of a name",
    ),
    "guard": (lambda a: a.program.update(guards_code=[a.code]), "which Ingot cannot check"),
    "input's name": (lambda a: a.replace("image", f"image={a.code}"), "in place of a name"),
    "weight's name": (lambda a: a.replace("head.bias", f'head."+str({a.code})+"'), "of a weight's name"),
    "name that Python normalizes": (lambda a: a.replace("image", WIDE_LETTER), "in place of a name"),
    "weight's name that Python normalizes": (
        lambda a: a.replace("head.bias", f"head.{WIDE_LINE}"),
        "of a weight's name",
    ),
    "weight's name with FX's marker": (lambda a: a.replace("head.bias", "head.# COUNTER: 1"), "FX's source"),
    "argument with FX's marker": (
        lambda a: a.add_node(
            "torch.ops.aten._assert_scalar.default",
            self={"as_bool": True},
            assert_msg={"as_string": "# COUNTER: 1"},
        ),
        "FX's source",
    ),
    "function": (
        lambda a: a.add_node("torch.serialization.os.mkdir", path={"as_string": str(a.marker)}),
        "Ingot lacks: torch.serialization.os.mkdir",
    ),
    "operator of TorchScript": (
        lambda a: a.add_node(
            "torch.ops.aten.save.default", item={"as_int": 1}, filename={"as_string": str(a.marker)}
        ),
        "Ingot lacks: aten.save",
    ),
    "operator on a file": (
        lambda a: a.add_node("torch.ops.aten.from_file.default", filename={"as_string": str(a.marker)}),
        "Ingot lacks: aten.from_file",
    ),
    "unknown operator": (lambda a: a.add_node("torch.ops.marking_module.f.default"), "is not registered"),
}


@pytest.mark.parametrize("change", REFUSED)
def test_what_could_run_code_is_refused(archive, change):
    apply, message = REFUSED[change]
    apply(archive)
    with pytest.raises(ingot.Error, match=message):
        archive.read()


def test_another_librarys_operator_is_given_no_text(archive):
    """Like torchvision's write_file, this one runs its own code even on fake tensors."""

    def mark(path, x):
        Path(path).touch()

    with torch.library._scoped_library("marking", "DEF") as library:
        library.define("mark(str path, Tensor x) -> ()")
        library.impl("mark", mark, "CompositeImplicitAutograd")
        path, image = {"as_string": str(archive.marker)}, {"as_tensor": {"name": "image"}}
        archive.add_node("torch.ops.marking.mark.default", path=path, x=image)
        archive.module["graph"]["nodes"][-1]["outputs"] = [{"as_none": True}]
        with pytest.raises(ingot.Error, match=r"marking\.mark\.default, which takes text"):
            archive.read()


def test_an_ordinary_file_gives_the_model_that_its_program_gives(tmp_path):
    pair = collections.namedtuple("Pair", ["low", "high"])
    torch.utils._pytree._register_namedtuple(pair, serialized_type_name="tests.StoredPair")

    class Varied(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleDict({"a-b c": nn.Linear(4, 4), "tied": nn.Linear(4, 4)})
            self.layers["tied"].weight = self.layers["a-b c"].weight
            self.register_buffer("turn", torch.randn(6, dtype=torch.complex64)[2:], persistent=False)
            self.register_buffer("nothing", torch.zeros(0, 4))

        def forward(self, batch, label, *, scale):
            x = torch.cat([self.layers["tied"](self.layers["a-b c"](batch["x"])), self.nothing])
            with torch.no_grad():
                half = x[: x.shape[0] // 2] * torch.tensor([1.0, 2, 3, 4]) * x.shape[0] ** -0.5
            y = torch.cond(scale > 0, lambda x: x.sin(), lambda x: x.cos(), [x])
            dots = torch.vmap(torch.dot)(x, x)
            return {label: [(half * self.turn).abs(), pair(y[y > 0], dots)], "absent": None}

    module, scale = Varied(), torch.tensor(1.0)
    dynamic = {"batch": {"x": {0: Dim.DYNAMIC}}, "label": None, "scale": None}
    program = torch.export.export(
        module, ({"x": torch.randn(6, 4)}, "it's"), {"scale": scale}, dynamic_shapes=dynamic
    )
    torch.export.save(program, tmp_path / "varied.pt2")
    model, x = ingot.compile(tmp_path / "varied.pt2", target="interpreter"), torch.randn(9, 4)
    outputs = model.run({"batch_x": x, "scale": scale})
    assert list(outputs) == ["it's.0", "it's.1.low", "it's.1.high"]
    assert_same(tuple(outputs.values()), module({"x": x}, "it's", scale=scale))


def test_a_file_without_real_weights_is_refused(tmp_path):
    with torch.device("meta"):
        torch.export.save(export(nn.Linear(2, 2), torch.ones(2)), tmp_path / "meta.pt2")
    with pytest.raises(ingot.Error, match="has no values"):
        ingot.read(tmp_path / "meta.pt2")
