"""The suite that measures what quantization costs, beside what ONNX Runtime's quantizer costs.

Both calibrate on the same samples and are judged on others. Ingot has its default settings, and ONNX Runtime
the best of several. What ONNX Runtime computes is kept beside the models.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ingot
import numpy as np

from bench import ROOT
from bench.engines.quantizers import CAREFUL
from bench.engines.sessions import load_onnxruntime
from bench.models.catalog import MODELS, QUANTIZED, Kind, Model
from bench.models.inputs import Arrays, Runner
from bench.models.samples import Samples, digits, samples_for
from bench.report import table_of, verdict
from bench.results import Result
from bench.suites.decoding import EMPTY_CACHE
from bench.suites.int8 import compile_int8

SUBJECTS = (*QUANTIZED, "gpt2", "digits")
DIGITS = ROOT / "examples/digits/digits.onnx"
MOST_POINTS_LOST = 0.5
FLOAT = "f32"


def class_logits(run: Runner, inputs: Arrays) -> Any:
    return run(inputs)["logits"][0]


def embedding(run: Runner, inputs: Arrays) -> Any:
    """The mean over the tokens that are not padding."""
    return run(inputs)["last_hidden_state"][inputs["attention_mask"] == 1].astype(np.float64).mean(0)


def log_softmax(logits: Any) -> Any:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def surprise(run: Runner, inputs: Arrays) -> Any:
    """The negative log-likelihood of each token after the first."""
    following = inputs["input_ids"][0, 1:]
    return -log_softmax(run(inputs | EMPTY_CACHE)["logits"][0, :-1])[np.arange(len(following)), following]


def judge_classes(found: Any, exact: Any) -> dict[str, float]:
    """The divergence tells quantizers apart that a few near ties would rank by chance."""
    divergences = (np.exp(log_softmax(exact)) * (log_softmax(exact) - log_softmax(found))).sum(-1)
    return {
        "top-1 agreement %": 100 * float(np.mean(found.argmax(-1) == exact.argmax(-1))),
        "KL divergence": float(divergences.mean()),
    }


def judge_embeddings(found: Any, exact: Any) -> dict[str, float]:
    cosines = np.vecdot(found, exact) / (np.linalg.norm(found, axis=-1) * np.linalg.norm(exact, axis=-1))
    return {"mean cosine": float(cosines.mean()), "least cosine": float(cosines.min())}


def judge_predictions(found: Any, exact: Any) -> dict[str, float]:
    return {
        "perplexity": float(np.exp(found.mean())),
        "times f32's": float(np.exp(found.mean() - exact.mean())),
    }


@dataclass(frozen=True)
class Task:
    samples: str  # what they are, in a few words
    observe: Callable[[Runner, Arrays], Any]  # what counts of one sample's outputs
    judge: Callable[[Any, Any], dict[str, float]]  # all samples' against float32's; the first figure decides
    best: Callable[..., float] = max


TASKS = {
    Kind.IMAGE_CLASSIFIER: Task("crops, five to a photograph", class_logits, judge_classes),
    Kind.TEXT_ENCODER: Task("passages of 64 to 128 tokens", embedding, judge_embeddings),
    Kind.GPT2: Task("passages of 128 tokens", surprise, judge_predictions, min),
}


def observe_all(task: Task, run: Runner, samples: Sequence[Arrays]) -> Any:
    return np.array([task.observe(run, inputs) for inputs in samples], np.float64)


def observe_onnxruntime(task: Task, path: Path, samples: Sequence[Arrays], threads: int) -> Any:
    """The kept file's name ties it to this model file and these samples."""
    checksum = zlib.crc32(str(path.stat().st_mtime_ns).encode())
    for inputs in samples:
        for array in inputs.values():
            checksum = zlib.crc32(array.data, checksum)
    kept = path.with_suffix(f".{checksum:08x}.npy")
    if not kept.exists():
        np.save(kept, observe_all(task, load_onnxruntime(path, {}, threads).run, samples))
    return np.load(kept)


def compile_ours(model: Model, precision: str, threads: int) -> Iterator[tuple[str, ingot.Model]]:
    """Narrow weights need no calibration, and ONNX Runtime's get none, so they are judged both ways."""
    if precision == "int8":
        yield "ingot", compile_int8(model, threads)
        return
    passages = [inputs | EMPTY_CACHE for inputs in samples_for(model).calibration]
    for label, calibration in (("ingot, calibrated", passages), ("ingot, not calibrated", None)):
        yield (
            label,
            ingot.compile(model.path(), precision=precision, calibration=calibration, threads=threads),
        )


def count(samples: Samples) -> dict[str, float]:
    return {"samples": len(samples.evaluation), "calibration samples": len(samples.calibration)}


def measure_digits(threads: int) -> Result:
    samples, labels = digits()
    models = {
        FLOAT: ingot.compile(DIGITS, threads=threads),
        "int8: ingot": ingot.compile(
            DIGITS, precision="int8", calibration=samples.calibration, threads=threads
        ),
    }
    scores = {}
    for name, model in models.items():
        answers = [model.run(inputs)["probabilities"].argmax() for inputs in samples.evaluation]
        scores[name] = {"correct %": 100 * float(np.equal(answers, labels).mean())}
    return Result("digits", threads, figures=count(samples), scores=scores)


def measure(name: str, threads: int, _rounds: int) -> Result:
    if name == "digits":
        return measure_digits(threads)
    model = MODELS[name]
    task, samples = TASKS[model.kind], samples_for(model)
    found = {FLOAT: observe_onnxruntime(task, model.path(), samples.evaluation, threads)}
    for precision, recipes in CAREFUL[model.kind].items():
        for label, ours in compile_ours(model, precision, threads):
            found[f"{precision}: {label}"] = observe_all(task, ours.run, samples.evaluation)
        for recipe in recipes:
            rival = f"{precision}: onnxruntime, {recipe.name}"
            found[rival] = observe_onnxruntime(task, recipe.path(model), samples.evaluation, threads)
    scores = {rival: task.judge(observations, found[FLOAT]) for rival, observations in found.items()}
    counts = count(samples) | {"pretrained": model.weights == "pretrained"}
    return Result(name, threads, figures=counts, scores=scores)


def precisely(value: float) -> str:
    return f"{value:.{2 if value > 10 else 5}f}"


def heading(result: Result) -> str:
    what = (
        "digits held out from training"
        if result.model == "digits"
        else TASKS[MODELS[result.model].kind].samples
    )
    counts = result.figures
    parts = [
        f"{result.model}: {counts['samples']} {what}",
        f"{counts['calibration samples']} others calibrate",
    ]
    if not result.figures.get("pretrained", True):
        parts.append("RANDOM weights, so no goal applies")
    return "; ".join(parts)


def verdicts_on(result: Result) -> list[str]:
    deciding = {rival: next(iter(scores.values())) for rival, scores in result.scores.items()}
    if result.model == "digits":
        lost = deciding[FLOAT] - deciding["int8: ingot"]
        return [
            verdict(f"digits lose under {MOST_POINTS_LOST} points", f"{lost:.2f}", lost < MOST_POINTS_LOST)
        ]
    if not result.figures["pretrained"]:
        return []
    kind, measure_name = MODELS[result.model].kind, next(iter(result.scores[FLOAT]))
    best, lines = TASKS[kind].best, []
    for rival, ours in deciding.items():
        precision, _, quantizer = rival.partition(": ")
        if quantizer.startswith("ingot"):
            theirs = best(deciding[peer] for peer in deciding if peer.startswith(f"{precision}: onnxruntime"))
            goal = f"{result.model}, {rival}: {measure_name} no worse than onnxruntime's {precisely(theirs)}"
            lines.append(verdict(goal, precisely(ours), best(ours, theirs) == ours))
    return lines


def report(results: list[Result]) -> str:
    parts = []
    for result in results:
        rows = [
            {"quantizer": rival} | {name: precisely(value) for name, value in scores.items()}
            for rival, scores in result.scores.items()
        ]
        parts += [heading(result), table_of(rows)]
    return "\n\n".join([*parts, "\n".join(line for result in results for line in verdicts_on(result))])
