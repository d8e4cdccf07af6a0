"""Throughput and latency under load: ingot.Host beside ONNX Runtime, and two devices beside one.

Each server has the same number of clients, and each client sends one row again as soon as it has its answer.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import count
from queue import SimpleQueue

import ingot
import numpy as np

from bench.comparison import UnfitError, check_agreement, check_variation
from bench.engines.sessions import load_onnxruntime, shapes_of, symbolic_dims
from bench.models.catalog import MODELS, for_batch
from bench.models.inputs import Arrays
from bench.report import figure, table_of, verdict
from bench.results import Result
from bench.suites.latency import check_error
from bench.timing import time_in_rounds

Submit = Callable[[Arrays], Future[Arrays]]
Server = AbstractContextManager[Submit]

CLIENTS = 16
ROWS = 8  # of a batch
# The requests of one time slot. They fill whole batches, so no peer waits for rows or runs on padding.
REQUESTS = {"resnet50": 64, "minilm": 192, "resnet50-devices": 96}
SUBJECTS = list(REQUESTS)

PEER_GOAL = 1.15
PIPELINE_GOAL = 1.7
# A share of the whole model's memory. ResNet-50 has nine tenths of its weights in the later half of its work.
MEMORY_SHARE = 0.95
ONE, PIPELINE, REPLICAS = "ingot: one device", "ingot: a pipeline of two", "ingot: two replicas"


@contextmanager
def hosted(model: ingot.Model, threads: int, batching: ingot.Batching | None = None) -> Iterator[Submit]:
    with ingot.Host(threads) as host:
        host.add("model", model, batching)
        yield partial(host.submit, "model")


@contextmanager
def in_onnxruntime(name: str, callers: int, threads: int, rows: int) -> Iterator[Submit]:
    """The callers share one session, which knows all its shapes."""
    model = for_batch(name, rows)
    session = load_onnxruntime(model.path(), shapes_of(model.timed_inputs(rows)), threads)
    names = list(session.run(model.timed_inputs(rows)))
    gathered: list[tuple[Arrays, Future[Arrays]]] = []
    lock = threading.Lock()

    def run(batch: Sequence[tuple[Arrays, Future[Arrays]]]) -> None:
        first = batch[0][0]
        joined = (
            first if rows == 1 else {key: np.concatenate([each[key] for each, _ in batch]) for key in first}
        )
        try:
            outputs = session.call(joined)
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
            return
        for row, (_, future) in enumerate(batch):
            future.set_result(
                {key: output[row : row + 1] for key, output in zip(names, outputs, strict=True)}
            )

    def submit(inputs: Arrays) -> Future[Arrays]:
        future: Future[Arrays] = Future()
        with lock:
            gathered.append((inputs, future))
            if len(gathered) == rows:
                pool.submit(run, gathered.copy())
                gathered.clear()
        return future

    with ThreadPoolExecutor(callers) as pool:
        yield submit


def beside_onnxruntime(name: str, threads: int) -> dict[str, Server]:
    single, batched = for_batch(name, 1), for_batch(name, ROWS)
    shapes = shapes_of(single.timed_inputs())
    dims = {dim: shapes[key][axis] for (key, axis), dim in symbolic_dims(batched.path()).items() if axis > 0}
    for_one = ingot.compile(single.path(), shapes=shapes, threads=threads, cache=False)
    for_many = ingot.compile(batched.path(), dims=dims, threads=threads, cache=False)
    servers: dict[str, Server] = {
        "ingot": hosted(for_one, threads),
        f"ingot: batches of {ROWS}": hosted(for_many, threads, ingot.Batching(ROWS, 0.002)),
    }
    for rows in (1, ROWS):
        for callers, each in ((1, threads), (threads, 1)):
            label = f"onnxruntime: {callers} x {each} threads" + (f", batches of {rows}" if rows > 1 else "")
            servers[label] = in_onnxruntime(name, callers, each, rows)
    return servers


def on_devices(name: str, threads: int) -> dict[str, Server]:
    model = MODELS[name]

    def spread(devices: int, memory: int | None = None) -> ingot.Model:
        return ingot.compile(
            model.path(), devices=[ingot.Device("cpu", memory, threads=1)] * devices, cache=False
        )

    one, replicas = spread(1), spread(2)
    one.run(model.timed_inputs())  # which gives it its workspace
    pipeline = spread(2, int(MEMORY_SHARE * one.devices[0].memory_bytes))
    first, second = (set(device.parts) for device in pipeline.devices)
    if not first or not second or first & second:
        raise UnfitError(f"the pipeline is no cut: its devices have the parts {first} and {second}")
    if replicas.devices[0].parts != replicas.devices[1].parts:
        raise UnfitError("the replicas have different parts")
    return {
        PIPELINE: hosted(pipeline, threads),
        REPLICAS: hosted(replicas, threads),
        ONE: hosted(one, threads),
    }


def load(submit: Submit, samples: Sequence[Arrays], requests: int, latencies: list[float]) -> float:
    """Gives the milliseconds that pass for each request, and adds each one's own to `latencies`."""
    numbers = count()
    answers: SimpleQueue[Future[Arrays]] = SimpleQueue()

    def send() -> None:
        if (number := next(numbers)) < requests:
            sent = time.perf_counter()
            submit(samples[number % len(samples)]).add_done_callback(partial(receive, sent))

    def receive(sent: float, future: Future[Arrays]) -> None:
        latencies.append(1000 * (time.perf_counter() - sent))
        answers.put(future)

    start = time.perf_counter()
    for _ in range(CLIENTS):
        send()
    for _ in range(requests):
        answers.get().result()
        send()
    return 1000 * (time.perf_counter() - start) / requests


def compare(servers: Mapping[str, Submit], samples: Sequence[Arrays]) -> float:
    """The first one's worst error. These requests also warm all up."""
    outputs = {}
    for label, submit in servers.items():
        outputs[label] = [future.result() for future in [submit(sample) for sample in samples]]
    check_variation(*next(iter(outputs.values()))[:2])
    return max(
        check_agreement({label: outputs[label][row] for label in outputs}) for row in range(len(samples))
    )


def measure(subject: str, threads: int, rounds: int) -> Result:
    name = subject.removesuffix("-devices")
    samples = [MODELS[name].timed_inputs(seed=seed) for seed in range(CLIENTS)]
    with ExitStack() as stack:
        closed = (beside_onnxruntime if name == subject else on_devices)(name, threads)
        servers = {label: stack.enter_context(server) for label, server in closed.items()}
        error = compare(servers, samples)
        latencies: dict[str, list[float]] = {label: [] for label in servers}
        timers = {
            label: partial(load, submit, samples, REQUESTS[subject], latencies[label])
            for label, submit in servers.items()
        }
        times = time_in_rounds(timers, rounds)
    scores = {
        label: {f"p{share}": float(np.percentile(own, share)) for share in (50, 99)}
        for label, own in latencies.items()
    }
    return Result(subject, threads, times, error, scores=scores)


def report(results: list[Result]) -> str:
    rows, verdicts = [], []
    for result in results:
        rivals = (
            [ONE]
            if ONE in result.rounds
            else [each for each in result.rounds if not each.startswith("ingot")]
        )
        gains = {label: result.speedup(rivals, label) for label in result.rounds}
        rows += [
            {"model": result.model, "server": label, "requests/s": figure(1000 / result.milliseconds(label))}
            | {f"{name} ms": figure(value) for name, value in result.scores[label].items()}
            | {"speed-up": "" if label in rivals else f"{gain:.2f}"}
            for label, gain in gains.items()
        ]
        if ONE in result.rounds:
            claim, goal, found = "a pipeline of two devices over one", PIPELINE_GOAL, gains[PIPELINE]
        else:
            claim, goal = "Ingot's best over ONNX Runtime's", PEER_GOAL
            found = max(gain for label, gain in gains.items() if label not in rivals)
        verdicts.append(verdict(f"{result.model}, {claim}, at least {goal}", f"{found:.3f}", found >= goal))
    return "\n".join([table_of(rows, labels=2), "", *verdicts, check_error(results)])
