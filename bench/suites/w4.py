"""The suite that decodes with 8- and 4-bit weights, beside Ingot's float32 and ONNX Runtime's MatMulNBits."""

from functools import partial
from typing import Any

import ingot
import numpy as np

from bench.comparison import check_within, quantized_bound, relative_error
from bench.engines.quantizers import FAST_WEIGHTS
from bench.engines.sessions import onnxruntime_options, open_onnxruntime
from bench.models.catalog import MODELS, Model
from bench.models.inputs import Arrays
from bench.models.samples import samples_for
from bench.report import table_of, verdict
from bench.results import Result
from bench.suites.decoding import (
    Decoder,
    decode_ingot,
    decode_onnxruntime,
    decode_onnxruntime_bound,
    in_steps,
    logits_of,
    time_step,
)
from bench.timing import time_in_rounds

GOAL = 2.5
FLOAT = "ingot f32"
PRECISIONS = (*FAST_WEIGHTS, "w4a8")


def load_decoders(model: Model, threads: int) -> dict[str, Decoder]:
    decoders: dict[str, Decoder] = {}
    for precision in ("f32", *PRECISIONS):
        compiled = ingot.compile(model.path(), precision=precision, threads=threads)
        decoders[f"ingot {precision}"] = partial(decode_ingot, compiled)
    for precision, recipe in FAST_WEIGHTS.items():
        path = recipe.path(model)
        session = open_onnxruntime(path, onnxruntime_options(path, {}, threads))
        decoders[f"onnxruntime {precision}"] = partial(decode_onnxruntime, session)
        decoders[f"onnxruntime {precision}, IO binding"] = partial(decode_onnxruntime_bound, session)
    return decoders


def preferences(decoder: Decoder, steps: list[Any]) -> Arrays:
    """The logits of all steps, less each row's mean, which changes no probability."""
    logits = np.concatenate(list(logits_of(decoder, steps).values()), axis=1, dtype=np.float32)
    return {"logits": logits - logits.mean(-1, keepdims=True)}


def measure(name: str, threads: int, rounds: int) -> Result:
    model = MODELS[name]
    tokens, *_, other_tokens = (sample["input_ids"] for sample in samples_for(model).evaluation)
    decoders, steps = load_decoders(model, threads), in_steps(tokens)
    exact = preferences(decoders[FLOAT], steps)
    errors = {
        engine: relative_error(preferences(decoder, steps), exact) for engine, decoder in decoders.items()
    }
    bound = quantized_bound(exact, preferences(decoders[FLOAT], in_steps(other_tokens)))
    for precision in PRECISIONS:
        check_within(f"ingot {precision}", errors[f"ingot {precision}"], bound)
    times = time_in_rounds(
        {engine: partial(time_step, decoder, steps) for engine, decoder in decoders.items()}, rounds
    )
    scores = {engine: {"error": error} for engine, error in errors.items()}
    return Result(name, threads, times, errors["ingot w4"], scores=scores)


def report(results: list[Result]) -> str:
    rows, verdicts = [], []
    for result in results:
        rows += [
            {
                "engine": engine,
                "threads": str(result.threads),
                "tokens/s": f"{1000 / result.milliseconds(engine):.1f}",
                f"times {FLOAT}": f"{result.speedup([FLOAT], engine):.2f}",
                "error": f"{result.scores[engine]['error']:.3f}",
            }
            for engine in result.rounds
        ]
        lead, goal = result.speedup([FLOAT], "ingot w4"), f"w4 at least {GOAL} times as fast as f32"
        verdicts.append(verdict(f"{goal}, threads: {result.threads}", f"{lead:.2f}", lead >= GOAL))
    return "\n".join([table_of(rows), "", *verdicts])
