"""The checks of `./dev check tosa`, which need torch-mlir's exports and TOSA's reference model."""

import json
import re
import subprocess

import ingot
import numpy as np
import pytest

from bench.comparison import TOLERANCE, relative_error
from bench.models.catalog import FOLDER, MODELS
from tests.frontend.tosa.cases import CASES
from tests.helpers.command import output_of
from tests.helpers.paths import ROOT

pytestmark = pytest.mark.long

TOOLS = ROOT / ".toolchain/tosa-tools/bin"
EXPORTED = ["resnet18", "mobilenetv2"]


@pytest.mark.parametrize("name", EXPORTED)
def test_export_agrees_with_pytorch(name):
    model = ingot.compile(FOLDER / f"{name}.tosa.mlirbc")
    for case, expected in zip(MODELS[name].cases(), np.load(FOLDER / f"{name}.tosa.npy"), strict=True):
        error = relative_error({"logits": model(*case.values())}, {"logits": expected})
        print(f"\n{name}: relative error {error:.1e}")
        assert error < TOLERANCE


def kernels_of(path):
    """Exporters differ in the elementwise work and the views that these take along."""
    kernels = json.loads(output_of(f"show {path} --json"))["kernels"]
    return [
        re.findall(r"\w*(?:conv|pool|reduce|matmul|pad)\w*", str(kernel["operators"])) for kernel in kernels
    ]


@pytest.mark.parametrize("name", EXPORTED)
def test_export_has_the_kernels_of_onnx(name):
    assert kernels_of(FOLDER / f"{name}.tosa.mlirbc") == kernels_of(MODELS[name].path())


def run_tool(name, *arguments, folder):
    result = subprocess.run(
        [TOOLS / name, *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.operator)
def test_formula_agrees_with_reference_model(case, tmp_path):
    (tmp_path / "case.mlir").write_text(case.text(generic=True))
    run_tool("tosa-translate", "--serialize", "case.mlir", "-o", "case.tosa", folder=tmp_path)
    inputs = [f"TosaInput_{i}" for i in range(len(case.inputs))]
    outputs = [f"TosaOutput_{i}" for i in range(len(case.expected))]
    for name, x in zip(inputs, case.inputs, strict=True):
        np.save(tmp_path / name, x)
    description = {"tosa_file": "case.tosa", "ifm_name": inputs, "ofm_name": outputs}
    description |= {
        "ifm_file": [f"{name}.npy" for name in inputs],
        "ofm_file": [f"{name}.npy" for name in outputs],
    }
    (tmp_path / "case.json").write_text(json.dumps(description))
    run_tool("tosa_reference_model", "--test_desc", "./case.json", folder=tmp_path)
    case.check(np.load(tmp_path / file) for file in description["ofm_file"])


def test_latest_syntax(tmp_path):
    """Each operator, as the reference's release of MLIR prints it."""
    (tmp_path / "all.mlir").write_text("// -----\n".join(case.text(generic=True) for case in CASES))
    run_tool("tosa-opt", "--split-input-file", "all.mlir", "-o", "printed.mlir", folder=tmp_path)
    for case, text in zip(CASES, (tmp_path / "printed.mlir").read_text().split("// -----"), strict=True):
        (tmp_path / "case.mlir").write_text(text)
        model = ingot.compile(tmp_path / "case.mlir", "interpreter")
        case.check(model.run({f"arg{i}": x for i, x in enumerate(case.inputs)}).values())
