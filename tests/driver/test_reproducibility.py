"""The same input and options give the same bytes, whatever else differs between two compiles."""

import os
import subprocess

import numpy as np
import pytest

from tests.helpers.command import COMMAND
from tests.helpers.paths import ROOT

DIGITS = ROOT / "examples/digits/digits.onnx"

# Addresses then come in another order, are reused at other times, and hold other rubbish.
OTHER_ALLOCATOR = "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.perturb=165"

# The evaluator erases its trial of `down`, and then makes references that may lie where those values did.
REFERENCES = f"""ingot 1
fn down(n: i64[], x: f32[4]) -> ({", ".join(["f32[4]"] * 12)}) {{
  if n <= 0 {{ ({", ".join(f"x * {i + 2}.0" for i in range(12))}) }} else {{ down(n - 1, x) }}
}}
fn main(n: i64[], x: f32[4]) {{
  let a = down(n, x);
  {" ".join(f"let r{i} = ref(a.{i % 12});" for i in range(40))}
  let b = down(n, a.0);
  {" + ".join(f"*r{i}" for i in range(40))} + b.0
}}"""


def place_inputs(folder):
    (folder / "out").mkdir(parents=True)
    (folder / "digits.onnx").write_bytes(DIGITS.read_bytes())
    (folder / "references.graph").write_text(REFERENCES)
    np.save(folder / "x.npy", np.random.default_rng(0).random((64, 1, 8, 8), np.float32))


def compile_in(folder, arguments, launcher=(), **environment):
    command = [*launcher, COMMAND, "compile", *arguments.split()]
    subprocess.run(command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True)


def files_in(folder):
    return {path.name: path.read_bytes() for path in (folder / "out").iterdir()}


@pytest.mark.parametrize(
    "arguments",
    [
        "{}/digits.onnx -o {}/out/net.ingot --target x86-64-v2,x86-64-v3",
        "{}/digits.onnx -o {}/out --emit static --target aarch64 --precision int8 --calibration {}/x.npy",
        "{}/digits.onnx -o {}/out --emit shared --weights file",
        "{}/digits.onnx -o {}/out --emit shared --target wasm32 --dim batch=1",
        "{}/references.graph -o {}/out/net.ingot",
    ],
    ids=["module", "int8 static", "shared", "WebAssembly", "references"],
)
def test_only_the_input_and_the_options_decide_the_bytes(tmp_path, arguments):
    near, far = tmp_path / "near", tmp_path / "somewhere/far/away"
    place_inputs(near)
    place_inputs(far)
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    compile_in(near, arguments.replace("{}", ".") + " --threads 1", one_core, INGOT_VERIFY="0")
    expected = files_in(near)
    assert expected

    cache = {"INGOT_CACHE": "1", "INGOT_CACHE_DIR": str(tmp_path / "cache")}
    for _ in ("miss", "hit") if ".ingot" in arguments else ("libraries are not cached",):
        elsewhere = arguments.replace("{}", str(far)) + " --threads 3"
        compile_in(tmp_path, elsewhere, TMPDIR=str(far), GLIBC_TUNABLES=OTHER_ALLOCATOR, **cache)
        found = files_in(far)
        assert [name for name in expected | found if expected.get(name) != found.get(name)] == []
