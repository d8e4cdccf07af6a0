"""Times a prompt, decoding, and decoding after a long context, on the same GGUF file and threads.

Every timed call gets fresh random tokens, so no engine can reuse a prefix or guess a token. A ratio is over
the better of llama.cpp's two kinds of attention. The long context is filled once, and the rounds go on in it.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from bench.comparison import UnfitError, quantized_bound, relative_error
from bench.engines.language import Logits, Tokens
from bench.engines.worker import WorkerError
from bench.models.gguf_files import TIMED
from bench.models.inputs import Arrays
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.bandwidth import Reader
from bench.suites.decoding import BARE_READ
from bench.suites.language.rivals import JUDGED, LLAMA_CPP, PEER_WEIGHTS, PEERS, Rival
from bench.timing import Timer, time_in_rounds

SUBJECTS = list(TIMED)

PROMPT_TOKENS, SHORT_TOKENS, LONG_TOKENS, SEQUENCES = 512, 16, 2048, 8
ORDINARY_TOKENS = (100, 49152)  # This range of SmolLM2's vocabulary has no special token.
SLOT_BYTES, MOST_STEPS = 8e9, 32  # A slot of decoding reads about so many bytes of weights.
LIKELY_TOKENS = 50  # A peer's greedy token must be among so many that llama.cpp finds likeliest.

PROMPT, DECODING, LONG = f"prompt of {PROMPT_TOKENS}", "decoding", f"decoding after {LONG_TOKENS}"
GOALS = {PROMPT: 1.5, DECODING: 1.2, LONG: 1.4}
BANDWIDTH_GOAL, BATCH_GOAL = 0.9, 0.7
BATCH = f"{SEQUENCES} at once"

Draw = Callable[[int], Tokens]


def preferences(logits: Logits) -> Arrays:
    """Subtracts the mean, which changes no probability."""
    return {"logits": logits - logits.mean()}


def check_logits(ours: Logits, theirs: Logits, theirs_for_other_tokens: Logits) -> float:
    error = relative_error(preferences(ours), preferences(theirs))
    bound = quantized_bound(preferences(theirs), preferences(theirs_for_other_tokens))
    if not error <= bound:
        raise UnfitError(f"ingot and llama.cpp differ by {error:.2g}, which is more than {bound:.2g}")
    return error


def check_peer(peer: Rival, prompt: Tokens, logits: Logits) -> None:
    """Takes llama.cpp's logits after the prompt."""
    if (logits > logits[peer.likeliest(prompt)]).sum() >= LIKELY_TOKENS:
        raise UnfitError("its greedy token is one that llama.cpp finds unlikely")


def check_batch(ours: Rival, prompts: list[Tokens], steps: int) -> None:
    together, _ = ours.generate(prompts, steps)
    alone = [ours.generate([prompt], steps)[0][0] for prompt in prompts]
    if differing := sum(a != b for a, b in zip(together, alone, strict=True)):
        raise UnfitError(f"{differing} of {len(prompts)} sequences get another greedy text in a batch")
    if len(set(map(tuple, together))) == 1:
        raise UnfitError("the greedy text does not vary with the prompt")


def time_rows(
    rivals: Mapping[str, Rival], draw: Draw, steps: int, reader: Reader, rounds: int
) -> dict[str, list[float]]:
    """Each key is a row and an engine. What a ratio compares is timed in the same rounds."""
    calls: dict[str, Callable[[Rival], float]] = {
        PROMPT: lambda rival: rival.time_prompt(draw(PROMPT_TOKENS)),
        DECODING: lambda rival: rival.time_decoding(draw(SHORT_TOKENS), draw(steps)),
        LONG: lambda rival: rival.time_long_decoding(draw(steps)),
    }
    extras: dict[str, dict[str, Timer]] = {
        PROMPT: {
            BATCH: lambda: rivals["ingot"].generate([draw(SHORT_TOKENS) for _ in range(SEQUENCES)], steps)[1]
        },
        DECODING: {BARE_READ: reader.time},
    }
    times: dict[str, list[float]] = {}
    for row, call in calls.items():
        timers = {f"{row}: {engine}": partial(call, rival) for engine, rival in rivals.items()}
        times |= time_in_rounds({**extras.get(row, {}), **timers}, rounds)
    return times


def measure(name: str, threads: int, rounds: int, environments: Path) -> Result:
    path, random = TIMED[name](), np.random.default_rng(0)
    size = path.stat().st_size
    steps = min(MOST_STEPS, round(SLOT_BYTES / size))

    def draw(count: int) -> Tokens:
        return list(random.integers(*ORDINARY_TOKENS, count).tolist())

    with ExitStack() as stack:
        rivals = {each: Rival(stack, sys.executable, load, path, threads) for each, load in JUDGED.items()}
        ours, reference = rivals["ingot"], rivals["llama.cpp"]
        prompt, context, (last,) = draw(SHORT_TOKENS), draw(LONG_TOKENS), draw(1)
        logits, other_logits = reference.logits(prompt), reference.logits(draw(SHORT_TOKENS))
        error = check_logits(ours.logits(prompt), logits, other_logits)
        check_batch(ours, [draw(SHORT_TOKENS) for _ in range(SEQUENCES)], steps)
        for rival in rivals.values():
            rival.fill(context)  # This also warms each engine up.
        error = max(error, check_logits(ours.logits_of_long(last), reference.logits_of_long(last), logits))
        absent = {}
        for peer in PEERS:
            try:
                label, rival = peer.start(stack, environments, name, threads)
                check_peer(rival, prompt, logits)
                rival.fill(context)
                rivals[label] = rival
            except (UnfitError, WorkerError) as failure:
                absent[peer.package] = str(failure)
        times = time_rows(rivals, draw, steps, Reader(size, threads), rounds)
    return Result(name, threads, times, error, {"file bytes": size}, absent)


def lead(result: Result, row: str, engine: str = "ingot") -> float:
    return result.speedup([f"{row}: {each}" for each in LLAMA_CPP], f"{row}: {engine}")


def rate(result: Result, key: str) -> str:
    return figure(1000 / result.milliseconds(key))


def rows_of(result: Result) -> list[dict[str, str]]:
    labels = {"model": result.model, "threads": str(result.threads)}
    engines = [key.removeprefix(f"{PROMPT}: ") for key in result.rounds if key.startswith(PROMPT)]
    rows = {
        engine: {
            row: f"{rate(result, f'{row}: {engine}')} ({lead(result, row, engine):.2f})" for row in GOALS
        }
        for engine in engines
    }
    rows["ingot"][BATCH] = rate(result, BATCH)
    gigabytes = result.figures["file bytes"] / result.milliseconds(BARE_READ) / 1e6
    rows[f"reading the file's size, at {gigabytes:.1f} GB/s"] = {DECODING: rate(result, BARE_READ)}
    return [labels | {"engine": engine} | cells for engine, cells in rows.items()]


def verdicts_of(result: Result) -> list[str]:
    where, lines = f"{result.model}, threads: {result.threads}", []
    for row, least in GOALS.items():
        ratio = lead(result, row)
        goal, found, is_met = f"{row} at least {least} times as fast", f"{ratio:.2f}", ratio >= least
        if row == DECODING:
            share = result.speedup([BARE_READ], f"{row}: ingot")
            goal += f", or at {BANDWIDTH_GOAL:.0%} of read bandwidth"
            found, is_met = f"{found} and {share:.1%}", is_met or share >= BANDWIDTH_GOAL
        lines.append(verdict(f"{goal}, {where}", found, is_met))
    share = result.speedup([f"{PROMPT}: ingot"], BATCH)
    goal = f"{BATCH} at {BATCH_GOAL:.0%} of the prompt's rate, each with the greedy text that it gets alone"
    return [*lines, verdict(f"{goal}, {where}", f"{share:.1%}", share >= BATCH_GOAL)]


def report(results: list[Result]) -> str:
    error = max(result.error for result in results)
    absences = (f"- {peer}, {each.model}: {why}" for each in results for peer, why in each.absent.items())
    return "\n".join(
        [
            table_of([row for result in results for row in rows_of(result)], labels=3),
            "",
            "Figures are tokens a second. The speed-up over the better llama.cpp is in brackets.",
            PEER_WEIGHTS,
            f"Ingot's logits differ from llama.cpp's by a relative error of {error:.3f} at most.",
            "",
            *(line for result in results for line in verdicts_of(result)),
            *dict.fromkeys(absences),
        ]
    )
