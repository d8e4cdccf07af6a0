"""Ctrl-C, deadlines and cancellations end work that would otherwise never end."""

import itertools
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import ingot
import numpy as np
import pytest

from tests.helpers import quantizable

FOREVER = 2**40 - 1
LOOP = "ingot 1\nfn main(x: i64[rows], n: i64) { loop(n, x, fn(y, i) => y + 1) }"
X = np.zeros(2, np.int64)


@pytest.fixture(scope="module")
def model():
    return ingot.compile(ingot.parse(LOOP), threads=1)


@contextmanager
def signalled(handler):
    """Calls the handler again and again, each time that the process has computed for 20 ms."""
    before = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def interrupt(*_):
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    raise KeyboardInterrupt


@contextmanager
def interrupted():
    with pytest.raises(KeyboardInterrupt), signalled(interrupt):
        yield


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": "interpreter"},
        {"target": "opencl"},
        {"devices": [ingot.Device("opencl"), ingot.Device()]},
    ],
)
def test_a_run_is_interrupted_and_the_model_still_works(options):
    model = ingot.compile(ingot.parse(LOOP), **options)
    model(X, 1)
    with interrupted():
        model(X, FOREVER)
    assert model(X, 3).tolist() == [3, 3]


def test_a_compile_is_interrupted():
    """Python would call the handler once after a compile that ignored it, so only the third call raises."""
    layers = "let y = softmax(concat(y, x, axis = 0), axis = 0);" * 300
    program = ingot.parse(f"ingot 1\nfn main(x: f32[3]) {{ let y = x; {layers} y }}")
    calls = itertools.count(1)
    with pytest.raises(KeyboardInterrupt), signalled(lambda *_: next(calls) < 3 or interrupt()):
        ingot.compile(program)


def test_calibration_is_interrupted():
    with interrupted():
        ingot.calibrate(quantizable.perceptron(), itertools.repeat(quantizable.rows(4)))


def test_a_handler_that_returns_loses_no_work(model):
    nested = []
    iterations = 2**20
    # A run that ends before its first poll calls the handler only once, afterwards.
    while len(nested) < 2:
        nested.clear()
        iterations *= 4
        with signalled(lambda *_: nested.append(model(X, 2).tolist())):
            result = model(X, iterations)
        assert result.tolist() == [iterations] * 2
    assert nested == [[2, 2]] * len(nested)


@pytest.fixture
def trainer():
    program = ingot.parse("""ingot 1
    fn main(w: f32[2], n: i64) { sum(w * loop(n, 0.0, fn(total, i) => total + 1)) }""")
    return ingot.Trainer(program.with_weights({"w": np.zeros(2, np.float32)}), ingot.SGD(1.0))


def test_a_step_is_interrupted_while_another_thread_waits_for_the_learning_rate(trainer):
    has_started = threading.Event()

    def halve():
        has_started.set()
        trainer.learning_rate /= 2

    thread = threading.Thread(target=halve)
    calls = itertools.count()

    def start_thread_and_later_interrupt(*_):
        call = next(calls)
        if call == 0:
            thread.start()
            has_started.wait()
        elif call == 2:
            assert thread.is_alive()
            interrupt()

    with pytest.raises(KeyboardInterrupt), signalled(start_thread_and_later_interrupt):
        trainer.step({"n": FOREVER})
    thread.join()
    assert (trainer.learning_rate, trainer.steps) == (0.5, 0)


def test_a_handler_may_read_the_trainer_that_it_interrupts_and_not_step_it(trainer):
    seen = []

    def save_and_step(*_):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        seen.append(trainer.weights["w"].tolist())
        trainer.step({"n": 1})

    trainer.step({"n": 2})
    with pytest.raises(ingot.Error, match="cannot step a trainer from a signal"), signalled(save_and_step):
        trainer.step({"n": FOREVER})
    assert seen == [[-2, -2]]
    trainer.step({"n": 1})
    assert trainer.weights["w"].tolist() == [-3, -3]


def test_a_signal_leaves_other_threads_alone(model):
    is_over = threading.Event()

    def run_until_it_is_over():
        results = [model(X, 2**22).tolist()]
        while not is_over.is_set():
            results.append(model(X, 2**22).tolist())
        return results

    with ThreadPoolExecutor() as pool:
        other = pool.submit(run_until_it_is_over)
        try:
            with interrupted():
                model(X, FOREVER)
        finally:
            is_over.set()
    assert all(result == [2**22] * 2 for result in other.result())


@pytest.fixture
def host(model):
    with ingot.Host(threads=1) as host:
        host.add("m", model)
        yield host


def assert_core_is_free(host):
    assert next(iter(host.submit("m", {"x": X, "n": 3}).result().values())).tolist() == [3, 3]


def test_a_deadline_frees_the_core(host):
    # A request that expires in the queue never has the core, so it is tried again with more time.
    for attempt in itertools.count(1):
        late = host.submit("m", {"x": X, "n": FOREVER}, timeout=0.02 * attempt)
        assert isinstance(late.exception(), ingot.DeadlineError)
        assert_core_is_free(host)
        if host.counters().runs > attempt:
            break


def test_a_cancellation_frees_the_core(host):
    unwanted = host.submit("m", {"x": X, "n": FOREVER})
    while not host.counters().running:
        time.sleep(0.001)
    assert unwanted.cancel()
    assert_core_is_free(host)


def test_a_batch_runs_on_for_the_requests_that_are_left(model):
    with ingot.Host(threads=1) as host:
        host.add("m", model, ingot.Batching(rows=4, wait=3600))
        unwanted, wanted = (host.submit("m", {"x": X, "n": 2**25}) for _ in range(2))
        unwanted.cancel()
        assert next(iter(wanted.result().values())).tolist() == [2**25] * 2
        assert host.counters().runs == 1


def test_an_interrupted_close_cancels_the_requests(model):
    host = ingot.Host(threads=1)
    host.add("m", model)
    futures = [host.submit("m", {"x": X, "n": FOREVER}) for _ in range(2)]
    with interrupted():
        host.close()
    host.close()
    assert all("cancelled" in str(future.exception()) for future in futures)


def test_a_program_that_ctrl_c_ends_waits_for_no_request():
    script = f"""if True:
        import ingot, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        host = ingot.Host()
        host.add("m", ingot.compile(ingot.parse({LOOP!r})))
        host.submit("m", {{"x": [0], "n": {FOREVER}}})
        signal.raise_signal(signal.SIGINT)
    """
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=600, check=False)
    assert ended.returncode == -signal.SIGINT, ended.stderr
