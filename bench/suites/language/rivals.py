"""Starts each engine for language models in a process of its own, where it times its own calls."""

import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.engines.genai import OnnxRuntimeGenAI, OpenVinoGenAI, build_for_onnxruntime
from bench.engines.language import Ingot, LanguageEngine
from bench.engines.llama_cpp import LlamaCpp
from bench.engines.worker import Worker, WorkerError
from bench.models import gguf_files
from bench.models.on_demand import made
from bench.suites.others import installed_version

Loader = Callable[[Path, int], LanguageEngine]

MOST_SECONDS = 900  # of processor time, for one call
LLAMA_CPP = {
    "llama.cpp": partial(LlamaCpp, flash_attention=False),
    "llama.cpp, flash attention": partial(LlamaCpp, flash_attention=True),
}
JUDGED: dict[str, Callable[[Path, int], Ingot | LlamaCpp]] = {"ingot": Ingot, **LLAMA_CPP}
ONNXRUNTIME_PRECISIONS = {"smollm2-q4_0": "int4", "smollm2-q8_0": "int8"}


class Rival:
    """Stands for a LanguageEngine, whose methods it calls in the worker."""

    def __init__(self, stack: ExitStack, python: str | Path, load: Loader, path: Path, threads: int) -> None:
        self.worker = stack.enter_context(Worker(python, {"OPENBLAS_NUM_THREADS": "1"}))
        self.worker.ask("load", MOST_SECONDS, load, path, threads)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self.worker.ask, method, MOST_SECONDS)


def onnxruntime_model(name: str, python: Path) -> Path:
    if not (precision := ONNXRUNTIME_PRECISIONS.get(name)):
        raise WorkerError("its model builder needs float weights, which this model does not have")
    build = partial(build_for_onnxruntime, python, gguf_files.smollm2_folder(), precision)
    try:
        return made(f"smollm2-{precision}.onnxruntime-genai", build)
    except subprocess.CalledProcessError as error:
        raise WorkerError(f"its model builder failed: {error.stderr.splitlines()[-1:]}") from error


@dataclass(frozen=True)
class Peer:
    """An engine that is timed for comparison, and is left out where it does not run."""

    package: str
    environment: str
    load: Loader
    model: Callable[[str, Path], Path]  # from the name of a GGUF file, and the environment's Python

    def start(self, stack: ExitStack, environments: Path, name: str, threads: int) -> tuple[str, Rival]:
        """Also returns the package with its version."""
        python = environments / self.environment / "bin/python"
        if not (version := installed_version(python, self.package)):
            raise WorkerError("it is not installed")
        return f"{self.package} {version}", Rival(stack, python, self.load, self.model(name, python), threads)


PEERS = (
    Peer("onnxruntime-genai", "pytorch", OnnxRuntimeGenAI, onnxruntime_model),
    Peer("openvino-genai", "openvino-genai", OpenVinoGenAI, lambda name, _: gguf_files.TIMED[name]()),
)
PEER_WEIGHTS = (
    "onnxruntime-genai runs what its model builder makes of the float weights: int4 or int8 in blocks of 32. "
    "All others read the same GGUF file."
)
