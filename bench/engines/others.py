"""PyTorch, IREE and TVM, for a worker in an environment that has them.

The compilers get their recommended settings for this processor and no tuning. What they make is kept at
`artifact`, and used again.
"""

import os
import re
import subprocess
import sys
import tempfile
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import onnx

from bench.engines.sessions import Session, Shapes, named_copies
from bench.models.catalog import MODELS
from bench.models.inputs import Arrays

IREE_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    "--iree-llvmcpu-stack-allocation-limit=131072",  # the default refuses a transformer
)


@lru_cache(maxsize=1)
def eager_module(path: Path) -> Session:
    """The module that the file was exported from."""
    from bench.models.networks import load_network

    return Session(load_network(next(model for model in MODELS.values() if model.path() == path)).run)


def load_pytorch(path: Path, shapes: Shapes, threads: int, artifact: Path) -> Session:
    import torch

    torch.set_num_threads(threads)
    return eager_module(path)


def with_fixed_shapes(path: Path, shapes: Shapes) -> onnx.ModelProto:
    model = onnx.load(path)
    for value in model.graph.input:
        for dim, size in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=True):
            dim.dim_value = size
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def by_position(function: Any, convert: Any, to_host: Any, path: Path) -> Session:
    """Wraps a function that takes device arrays by position, and returns one or a sequence of them."""
    graph = onnx.load(path).graph
    input_names, output_names = ([value.name for value in values] for values in (graph.input, graph.output))

    def call(inputs: Arrays) -> list[object]:
        results = function(*(convert(inputs[name]) for name in input_names))
        return list(map(to_host, results if len(output_names) > 1 else [results]))

    return Session(call, partial(named_copies, output_names))


def run_tool(name: str, *arguments: str | Path) -> None:
    done = subprocess.run([Path(sys.executable).with_name(name), *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        complaint = re.search(r"[Ee]rror: (.+)", done.stderr)
        raise RuntimeError(f"{name}: {complaint[1] if complaint else f'status {done.returncode}'}")


def load_iree(path: Path, shapes: Shapes, threads: int, artifact: Path) -> Session:
    from iree import runtime

    if not artifact.exists():
        with tempfile.TemporaryDirectory(dir=artifact.parent) as folder:
            source, imported, compiled = (Path(folder, name) for name in ("m.onnx", "m.mlirbc", "m.vmfb"))
            onnx.save(with_fixed_shapes(path, shapes), source)
            run_tool("iree-import-onnx", source, "-o", imported)
            run_tool("iree-compile", imported, *IREE_FLAGS, "-o", compiled)
            compiled.replace(artifact)
    runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    config = runtime.Config("local-task" if threads > 1 else "local-sync")
    module = runtime.load_vm_module(runtime.VmModule.mmap(config.vm_instance, str(artifact)), config)
    return by_position(module["main_graph"], lambda array: array, lambda array: array.to_host(), path)


def load_tvm(path: Path, shapes: Shapes, threads: int, artifact: Path) -> Session:
    os.environ["TVM_NUM_THREADS"] = str(threads)
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    library = artifact.with_suffix(".so")
    if not library.exists():
        target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
        module = relax.transform.DecomposeOpsForInference()(from_onnx(with_fixed_shapes(path, shapes)))
        compiled = tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
        with tempfile.TemporaryDirectory(dir=artifact.parent) as folder:
            compiled.export_library(str(Path(folder, library.name)))
            Path(folder, library.name).replace(library)
    machine = relax.VirtualMachine(tvm.runtime.load_module(str(library)), tvm.cpu())
    return by_position(machine["main"], tvm.runtime.tensor, lambda tensor: tensor.numpy(), path)
