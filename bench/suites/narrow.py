"""The suite that times models in f16 or bf16 beside the same models in f32.

ONNX Runtime's converter makes the f16 files. The Llama is that of models/llama.py. It is timed on a prompt,
and then on single tokens with a cache that grows.
"""

import subprocess
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ingot
import numpy as np
import onnx

from bench import ROOT
from bench.comparison import TOLERANCES, check_variation, check_within, relative_error
from bench.engines.sessions import Session, shapes_of
from bench.engines.worker import WorkerError
from bench.models import inputs
from bench.models.catalog import MODELS
from bench.models.inputs import Arrays
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.decoding import STEPS, logits_of, time_step
from bench.timing import Timer, time_in_rounds

DTYPES = {"minilm": "f16", "resnet50": "f16", "llama": "bf16", "llama-decoding": "bf16"}
PROMPT_TOKENS = 128
MOST_SLOWDOWN = 1.1
LEAST_DECODING_SPEEDUP = 1.5


def converted_sessions(name: str, threads: int) -> dict[str, Session]:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    path, shapes = MODELS[name].path(), shapes_of(MODELS[name].timed_inputs())
    sources = {"f32": path, "f16": convert_float_to_float16(onnx.load(path), keep_io_types=True)}
    return {
        dtype: Session(ingot.compile(source, shapes=shapes, threads=threads, cache=False).run)
        for dtype, source in sources.items()
    }


@cache
def compiled_llamas(environments: Path) -> TemporaryDirectory[str]:
    """Returns a folder with a module for each dtype, which lasts as long as this process."""
    folder, python = TemporaryDirectory(), (environments / "pytorch").resolve() / "bin/python"
    if status := subprocess.run([python, "-m", "bench.models.llama", folder.name], cwd=ROOT).returncode:
        raise WorkerError(f"cannot compile the Llama: it ended with status {status}")
    return folder


def decode(model: Any, steps: Iterable[Any]) -> Iterator[Any]:
    caches = zip(model.outputs[1:], model.inputs[1:], strict=True)
    decoder = model.stateful({present.name: past.name for present, past in caches})
    for tokens in steps:
        yield decoder.run({"input_ids": tokens})["logits"]


def text(seed: int) -> list[Any]:
    """The prompt, and then single tokens."""
    tokens = inputs.words(1, PROMPT_TOKENS + STEPS, seed)["input_ids"]
    return np.split(tokens, range(PROMPT_TOKENS, PROMPT_TOKENS + STEPS), axis=1)


def prefill(model: Any, prompt: Arrays) -> Arrays:
    return logits_of(partial(decode, model), [prompt["input_ids"]])


def checked_error(dtype: str, narrow: Arrays, exact: Arrays, narrow_for_other_inputs: Arrays) -> float:
    error = relative_error(narrow, exact)
    check_within(dtype, error, TOLERANCES[dtype])
    check_variation(narrow, narrow_for_other_inputs)
    return error


def compare_calls(
    dtype: str, sessions: dict[str, Session], timed: Arrays, others: Arrays
) -> tuple[dict[str, Timer], float]:
    narrow = sessions[dtype]
    error = checked_error(dtype, narrow.run(timed), sessions["f32"].run(timed), narrow.run(others))
    return {each: partial(session.time, timed) for each, session in sessions.items()}, error


def compare_steps(dtype: str, models: dict[str, Any]) -> tuple[dict[str, Timer], float]:
    decoders, steps = {each: partial(decode, model) for each, model in models.items()}, text(seed=0)
    narrow, exact = logits_of(decoders[dtype], steps), logits_of(decoders["f32"], steps)
    error = checked_error(dtype, narrow, exact, logits_of(decoders[dtype], text(seed=1)))
    return {each: partial(time_step, decoder, steps) for each, decoder in decoders.items()}, error


def compare(name: str, threads: int, environments: Path) -> tuple[dict[str, Timer], float]:
    """Returns a timer for each dtype, and the narrow model's error."""
    dtype = DTYPES[name]
    if name in MODELS:
        cases = (MODELS[name].timed_inputs(seed=seed) for seed in (0, 1))
        return compare_calls(dtype, converted_sessions(name, threads), *cases)
    folder = Path(compiled_llamas(environments).name)
    models = {each: ingot.load(folder / f"{each}.ingot", threads) for each in ("f32", dtype)}
    if name == "llama-decoding":
        return compare_steps(dtype, models)
    sessions = {each: Session(partial(prefill, model)) for each, model in models.items()}
    return compare_calls(dtype, sessions, *(inputs.words(1, PROMPT_TOKENS, seed) for seed in (0, 1)))


def measure(name: str, threads: int, rounds: int, environments: Path) -> Result:
    timers, error = compare(name, threads, environments)
    return Result(name, threads, time_in_rounds(timers, rounds), error)


def judge(result: Result) -> str:
    dtype, where = DTYPES[result.model], f"threads: {result.threads}"
    speedup = result.speedup(["f32"], ours=dtype)
    if result.model == "llama-decoding":
        goal = f"llama in {dtype} decodes at least {LEAST_DECODING_SPEEDUP} times as fast, {where}"
        return verdict(goal, f"{speedup:.2f}", speedup >= LEAST_DECODING_SPEEDUP)
    goal = f"{result.model} in {dtype} takes at most {MOST_SLOWDOWN} times its f32 time, {where}"
    return verdict(goal, f"{1 / speedup:.2f}", 1 / speedup <= MOST_SLOWDOWN)


def report(results: list[Result]) -> str:
    rows = [
        {
            "model": result.model,
            "dtype": (dtype := DTYPES[result.model]),
            "threads": str(result.threads),
            "f32 ms": figure(result.milliseconds("f32")),
            "narrow ms": figure(result.milliseconds(dtype)),
            "narrow / f32": f"{1 / result.speedup(['f32'], ours=dtype):.2f}",
            "error": f"{result.error:.1e}",
        }
        for result in results
    ]
    return "\n".join([table_of(rows, labels=2), "", *map(judge, results)])
