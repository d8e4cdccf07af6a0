"""The suite that decodes one token at a time, beside the peers and beside a bare read of as many bytes.

All engines get the same prompt and then the same tokens. Each peer carries its cache in two ways, and the
faster counts.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx

from bench.comparison import check_agreement, check_variation
from bench.engines.first_result import openvino_settings
from bench.engines.sessions import PEERS, compile_openvino, onnxruntime_options, open_onnxruntime
from bench.models import inputs
from bench.models.catalog import MODELS
from bench.models.inputs import Arrays
from bench.report import table_of, verdict
from bench.results import Result
from bench.suites.bandwidth import Reader
from bench.suites.latency import check_error
from bench.timing import median_ratio, time_in_rounds

Decoder = Callable[[Iterable[Any]], Iterator[Any]]  # from each step's tokens to its logits, starting afresh

PROMPT_TOKENS = 32
STEPS = 16
BANDWIDTH_GOAL = 0.9
BARE_READ = "bare read"

EMPTY_CACHE = inputs.cache(layers=12, batch=1, heads=12, length=0)
CARRY = {past.replace("past", "present"): past for past in EMPTY_CACHE}


def decode_ingot(model: Any, steps: Iterable[Any]) -> Iterator[Any]:
    decoder = model.stateful(CARRY)
    for tokens in steps:
        yield decoder.run({"input_ids": tokens})["logits"]


def decode_onnxruntime(session: Any, steps: Iterable[Any]) -> Iterator[Any]:
    past = EMPTY_CACHE
    for tokens in steps:
        logits, *present = session.run(["logits", *CARRY], {"input_ids": tokens} | past)
        past = dict(zip(EMPTY_CACHE, present, strict=True))
        yield logits


def decode_onnxruntime_bound(session: Any, steps: Iterable[Any]) -> Iterator[Any]:
    binding = session.io_binding()
    for name, empty in EMPTY_CACHE.items():
        binding.bind_cpu_input(name, empty)
    for tokens in steps:
        binding.bind_cpu_input("input_ids", tokens)
        for name in ("logits", *CARRY):
            binding.bind_output(name)
        session.run_with_iobinding(binding)
        logits, *present = binding.get_outputs()
        for name, value in zip(EMPTY_CACHE, present, strict=True):
            binding.bind_ortvalue_input(name, value)
        yield logits.numpy()


def decode_openvino(request: Any, steps: Iterable[Any]) -> Iterator[Any]:
    past = EMPTY_CACHE
    for tokens in steps:
        logits, *present = request.infer({"input_ids": tokens} | past, share_inputs=True).to_tuple()
        past = dict(zip(EMPTY_CACHE, present, strict=True))
        yield logits


def decode_openvino_stateful(request: Any, steps: Iterable[Any]) -> Iterator[Any]:
    request.reset_state()
    for tokens in steps:
        yield request.infer({"input_ids": tokens}, share_inputs=True, share_outputs=True)["logits"]


def compile_openvino_stateful(path: Path, threads: int) -> Any:
    import openvino
    from openvino.passes import MakeStateful, Manager

    core = openvino.Core()
    model = core.read_model(path)
    passes = Manager()
    passes.register_pass(MakeStateful({past: present for present, past in CARRY.items()}))
    passes.run_passes(model)
    return core.compile_model(model, "CPU", openvino_settings(threads) | {"KV_CACHE_PRECISION": "f32"})


def load_decoders(path: Path, threads: int) -> Mapping[str, Decoder]:
    import ingot

    session = open_onnxruntime(path, onnxruntime_options(path, {}, threads))
    plain, stateful = compile_openvino(path, {}, threads), compile_openvino_stateful(path, threads)
    return {
        "ingot": partial(decode_ingot, ingot.compile(path, threads=threads, cache=False)),
        "onnxruntime": partial(decode_onnxruntime, session),
        "onnxruntime, IO binding": partial(decode_onnxruntime_bound, session),
        "openvino": partial(decode_openvino, plain.create_infer_request()),
        "openvino, stateful": partial(decode_openvino_stateful, stateful.create_infer_request()),
    }


def weight_bytes(graph: onnx.GraphProto) -> int:
    """What a step must read. That leaves out the tables of which it gathers one row."""
    read = {name for node in graph.node if node.op_type != "Gather" for name in node.input}
    return sum(len(weight.raw_data) for weight in graph.initializer if weight.name in read)


def in_steps(tokens: Any) -> list[Any]:
    """The prompt, and then single tokens."""
    return np.split(tokens, range(PROMPT_TOKENS, PROMPT_TOKENS + STEPS + 1), axis=1)[:-1]


def text(seed: int) -> list[Any]:
    return in_steps(inputs.words(1, PROMPT_TOKENS + STEPS, seed)["input_ids"])


def logits_of(decoder: Decoder, steps: list[Any]) -> Arrays:
    return {f"step {number}": np.array(logits) for number, logits in enumerate(decoder(steps))}


def time_step(decoder: Decoder, steps: list[Any]) -> float:
    """The median milliseconds of a step after the prompt."""
    ends = [time.perf_counter() for _ in decoder(steps)]
    return 1000 * median(np.diff(ends).tolist())


def measure(name: str, threads: int, rounds: int) -> Result:
    path, steps = MODELS[name].path(), text(seed=0)
    size = weight_bytes(onnx.load(path).graph)
    decoders = load_decoders(path, threads)
    outputs = {engine: logits_of(decoder, steps) for engine, decoder in decoders.items()}
    error = check_agreement(outputs)
    check_variation(outputs["ingot"], logits_of(decoders["ingot"], text(seed=1)))
    timers = {engine: partial(time_step, decoder, steps) for engine, decoder in decoders.items()}
    times = time_in_rounds({BARE_READ: Reader(size, threads).time, **timers}, rounds)
    return Result(name, threads, times, error, {"weight bytes": size})


def report(results: list[Result]) -> str:
    rows, verdicts = [], []
    for result in results:
        for engine in result.rounds:
            seconds = result.milliseconds(engine) / 1000
            share = median_ratio(result.rounds[BARE_READ], result.rounds[engine])
            rows.append(
                {
                    "engine": engine,
                    "threads": str(result.threads),
                    "tokens/s": f"{1 / seconds:.1f}",
                    "weights GB/s": f"{result.figures['weight bytes'] / seconds / 1e9:.1f}",
                    "share of bandwidth": f"{share:.0%}",
                }
            )
        lead = result.speedup(engine for engine in result.rounds if engine.startswith(PEERS))
        share, where = result.speedup([BARE_READ]), f"threads: {result.threads}"
        verdicts += [
            verdict(f"at least level with the faster peer, {where}", f"{lead:.3f}", lead >= 1),
            verdict(
                f"{BANDWIDTH_GOAL:.0%} of read bandwidth, {where}", f"{share:.1%}", share >= BANDWIDTH_GOAL
            ),
        ]
    return "\n".join([table_of(rows), "", *verdicts, check_error(results)])
