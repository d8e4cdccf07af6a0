"""The KL divergence of each engine's predictions from those in f32, on real text and the same GGUF files.

The reference is llama.cpp on the f32 weights, with an f32 cache. Each engine keeps its defaults otherwise.
"""

from itertools import product

import numpy as np

from bench.engines.language import Logits
from bench.engines.llama_cpp import LlamaCpp
from bench.models.gguf_files import smollm2, smollm2_folder
from bench.models.samples import long_passages
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.language.rivals import JUDGED, LLAMA_CPP

SUBJECTS = ["divergence"]
FORMATS = ("q4_0", "q8_0")
PASSAGE_TOKENS, PASSAGES = 512, 4
GOAL = 1.1


def log_softmax(logits: Logits) -> Logits:
    shifted = logits - logits.max(-1, keepdims=True)
    total = np.exp(shifted).sum(-1, np.float64, keepdims=True)
    return np.asarray(shifted - np.log(total).astype(np.float32))


def divergence(exact: Logits, approximate: Logits) -> float:
    """Takes rows of log-probabilities, and returns the mean KL divergence of a row, in nats."""
    return float((np.exp(exact) * (exact - approximate)).sum(dtype=np.float64) / len(exact))


def measure(name: str, threads: int, rounds: int) -> Result:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(smollm2_folder() / "tokenizer.json"))
    reference = LlamaCpp(smollm2("f32"), threads, flash_attention=False, cache_dtype="f32")
    engines = {
        format: {engine: load(smollm2(format), threads) for engine, load in JUDGED.items()}
        for format in FORMATS
    }
    scores = {format: dict.fromkeys(JUDGED, 0.0) for format in FORMATS}
    for passage in long_passages(tokenizer, PASSAGE_TOKENS, PASSAGES):
        exact = log_softmax(reference.all_logits(passage))
        for format, engine in product(FORMATS, JUDGED):
            approximate = log_softmax(engines[format][engine].all_logits(passage))
            scores[format][engine] += divergence(exact, approximate) / PASSAGES
    return Result(name, threads, figures={"tokens": PASSAGES * PASSAGE_TOKENS}, scores=scores)


def report(results: list[Result]) -> str:
    """The number of threads changes no result, so the first stands for all."""
    result, rows, verdicts = results[0], [], []
    for format, scores in result.scores.items():
        ratio = scores["ingot"] / min(scores[engine] for engine in LLAMA_CPP)
        rows.append({"model": f"smollm2-{format}"} | {engine: figure(kl) for engine, kl in scores.items()})
        goal = f"KL divergence at most {GOAL} times the better llama.cpp's, smollm2-{format}"
        verdicts.append(verdict(goal, f"{ratio:.3f}", ratio <= GOAL))
    note = f"Figures are the mean KL divergence from f32 in nats, over {result.figures['tokens']:.0f} tokens."
    return "\n".join([table_of(rows), "", note, "", *verdicts])
