"""ingot.Host on compiled models. tests/runtime/host_test.cpp has its scheduling."""

import asyncio
import concurrent.futures
import json
import pickle
import queue
import re
import subprocess
import sys
import time
from pathlib import Path

import ingot
import numpy as np
import pytest

from tests.helpers import small_models
from tests.helpers.onnx_models import assert_same
from tests.helpers.partitions import ONE_CORE
from tests.helpers.quantizable import normal
from tests.helpers.small_models import IDS, X

AN_HOUR = 3600
FEED = {"x": X, "ids": IDS}
ACROSS = """ingot 1
function main(x: f32[steps, batch, 2], index: i64[batch], table: f32[3]) {
  y = add(x, x)
  picked = gather(table, index, axis = 0)
  return y, picked
}"""
TABLE = np.array([10, 20, 30], "f")


@pytest.fixture(scope="module")
def pick():
    return ingot.compile(small_models.pick())


@pytest.fixture(scope="module")
def across():
    return ingot.compile(ingot.parse(ACROSS))


@pytest.fixture(scope="module")
def spread():
    devices = [ingot.Device("opencl"), ONE_CORE]
    return ingot.compile(small_models.pick(), devices=devices, pins={"add": 0, "gather": 1})


@pytest.fixture
def host(pick):
    """The requests of `held` wait until it is removed."""
    with ingot.Host(2, capacity=16, trace_events=1000) as host:
        host.add("pick", pick)
        host.add("held", pick, ingot.Batching(1000, AN_HOUR))
        yield host


def assert_answer(future, expected):
    outputs = future.result(60)
    assert list(outputs) == list(expected)
    for name, array in expected.items():
        assert_same(outputs[name], array)


def events_of(host, folder):
    host.save_trace(folder / "trace.json")
    return json.loads((folder / "trace.json").read_text())["traceEvents"]


def test_models_of_every_kind_are_served(host, pick, spread):
    host.add("spread", spread, ingot.Batching(4))
    host.add("gpu", ingot.compile(small_models.pick(), "opencl"))
    feeds = {
        name: [{"x": normal(1, 3, seed=n), "ids": IDS} for n in range(5)]
        for name in ("pick", "spread", "gpu")
    }
    for future, feed in [(host.submit(name, feed), feed) for name in feeds for feed in feeds[name]]:
        assert_answer(future, pick.run(feed))
    assert host.counters("gpu") == ingot.HostCounters(5, 0, 0, 0, 5, 0, 0, 0, runs=5)
    assert host.counters().succeeded == 15


def test_inputs_are_converted_and_copied(host, pick):
    x = X.copy()
    future = host.submit("held", {"x": x, "ids": [2, 0]})
    other = host.submit("held", {"ids": IDS.astype("i1"), "x": np.asfortranarray(X, "d")})
    x[:] = 0
    host.remove("held")
    assert_answer(future, pick.run(FEED))
    assert_answer(other, pick.run(FEED))


def test_asyncio_awaits_and_cancels(host, pick):
    async def ask(name, seconds):
        return await asyncio.wait_for(asyncio.wrap_future(host.submit(name, FEED)), seconds)

    assert_same(asyncio.run(ask("pick", 60))["twice"], 2 * X)
    with pytest.raises(TimeoutError):
        asyncio.run(ask("held", 0.01))
    assert host.counters("held").cancelled == 1


def test_each_ending_has_its_error(host):
    held = [host.submit("held", FEED) for _ in range(16)]
    with pytest.raises(ingot.QueueFullError, match="its capacity is 16"):
        host.submit("pick", FEED, callback=pytest.fail)
    assert all(future.cancel() for future in held)
    assert not concurrent.futures.wait(held, 60).not_done
    with pytest.raises(ingot.DeadlineError):
        host.submit("pick", FEED, timeout=0).result()
    with pytest.raises(ingot.Error, match="an index is out of range"):
        host.submit("pick", {"x": X, "ids": [0, 3]}).result()
    assert host.counters() == ingot.HostCounters(18, 1, 0, 0, 0, failed=1, cancelled=16, expired=1, runs=1)


def test_batches_lie_along_any_axis_and_mix_only_their_own_kind(host, across):
    def feed(seed, steps=3, table=TABLE):
        rows = seed % 3
        return {"x": normal(steps, rows, 2, seed=seed), "index": np.arange(rows), "table": table}

    host.add("across", across, ingot.Batching(100, AN_HOUR, dim="batch"))
    feeds = [
        each for seed in range(5) for each in (feed(seed), feed(seed, steps=2), feed(seed, table=-TABLE))
    ]
    futures = [host.submit("across", each) for each in feeds]
    host.remove("across")
    for future, each in zip(futures, feeds, strict=True):
        assert_answer(future, across.run(each))
    assert host.counters().runs == 3


def test_a_bad_request_fails_alone(host, across):
    host.add("across", across, ingot.Batching(3, AN_HOUR, dim="batch"))
    feeds = [{"x": normal(2, 1, 2), "index": [index], "table": TABLE} for index in (0, 7, 2)]
    first, bad, last = (host.submit("across", feed) for feed in feeds)
    assert "an index is out of range" in str(bad.exception())
    assert [first.result()["picked"], last.result()["picked"]] == [10, 30]
    assert host.counters().runs == 4


def test_bad_arguments_are_refused(host, pick, across):
    square = ingot.parse("ingot 1\nfunction main(x: f32[n, n]) {\n y = add(x, x)\n return y\n}")
    fixed = ingot.compile(small_models.pick(), dims={"batch": 2})
    for action, message in [
        (lambda: ingot.Host(capacity=0), "capacity is 1 or more, not 0"),
        (lambda: host.submit("other", FEED), 'no model "other"; it has "held", "pick"'),
        (lambda: host.remove("other"), 'no model "other"'),
        (lambda: host.submit("pick", {"x": X}), 'input "ids" is missing'),
        (lambda: host.submit("pick", FEED | {"z": X}), 'has no input "z"'),
        (lambda: host.submit("pick", FEED | {"x": X.T}), "has shape [3, 2]"),
        (lambda: host.submit("pick", X), "takes a dict"),
        (lambda: host.add("m", ingot.compile(square, "interpreter")), "cannot be served"),
        (lambda: host.add("m", fixed, ingot.Batching(2)), "no symbolic dim leads"),
        (lambda: host.add("m", pick, ingot.Batching(2, dim="rows")), "no input has that symbolic dim"),
        (lambda: host.add("m", across, ingot.Batching(2)), "float32[batch], which lacks that dim"),
        (lambda: host.add("m", ingot.compile(square), ingot.Batching(2)), "more than once"),
        (lambda: host.add("m", pick, ingot.Batching(0)), "rows, not 0"),
        (lambda: host.add("m", pick, ingot.Batching(2, -1)), "0 seconds or more"),
        (lambda: ingot.Host().save_trace("trace.json"), "keeps no trace"),
    ]:
        with pytest.raises(ingot.Error, match=re.escape(message)):
            action()
    assert host.counters().accepted == 0


def test_a_callback_may_submit_and_close(host):
    answers = queue.Queue()

    def again(future):
        x = future.result()["twice"]
        if x[0, 1] < 8:
            host.submit("pick", {"x": x, "ids": IDS}, callback=again)
        else:
            host.close()
            answers.put(x)

    host.submit("pick", FEED, callback=again)
    assert_same(answers.get(timeout=60), 8 * X)
    with pytest.raises(ingot.Error, match="the host is closed"):
        host.submit("pick", FEED)


def test_leaving_by_an_exception_cancels(pick):
    with pytest.raises(KeyError), ingot.Host() as host:  # noqa: PT012
        host.add("held", pick, ingot.Batching(1000, AN_HOUR))
        future = host.submit("held", FEED)
        raise KeyError
    assert future.cancelled()


def test_a_host_lasts_as_long_as_its_requests(pick):
    host = ingot.Host()
    host.add("pick", pick, ingot.Batching(1000, 0.01))
    future = host.submit("pick", FEED)
    del host
    assert_answer(future, pick.run(FEED))


EXITS = """
import os, sys, ingot, numpy as np
model, feed = ingot.load(sys.argv[1]), {"x": np.ones((1, 3), "f"), "ids": [0, 1]}
held, busy = ingot.Host(), ingot.Host()
held.add("m", model, ingot.Batching(1000, 3600))
held.submit("m", feed, callback=lambda future: print("answered", future.result()["twice"].sum()))
if os.fork() == 0:
    try:
        held.submit("m", feed)
    except ingot.Error as error:
        print(error)
    sys.exit()
assert os.wait()[1] == 0

def again(_=None):
    try:
        busy.submit("m", feed, callback=again)
    except ingot.Error:
        pass

busy.add("m", model)
again()
"""


def test_python_exits_and_forks_with_requests_in_flight(pick, tmp_path):
    pick.save(tmp_path / "pick.ingot")
    command = [sys.executable, "-W", "ignore", "-c", EXITS, tmp_path / "pick.ingot"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == "a host does not survive a fork; make another in the child\nanswered 6.0\n"


def test_the_trace_has_queues_batches_and_devices(host, spread, tmp_path):
    name = 'a "name"\\\n</script>é'
    host.add(name, spread, ingot.Batching(4, AN_HOUR))
    concurrent.futures.wait([host.submit(name, FEED) for _ in range(2)])
    host.submit("pick", FEED, timeout=0).exception()
    events = events_of(host, tmp_path)
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    (run,) = (event for event in events if event.get("cat") == "run")
    assert (run["name"], run["args"]["requests"]) == (name, [1, 2])

    work = [event for event in events if event.get("cat") == "device"]
    assert {lanes[event["tid"]].removeprefix(f"{name}: ") for event in work} == {
        "device 0 (opencl)",
        "device 0 (opencl) transfers",
        "device 1 (cpu)",
    }
    assert all(
        run["ts"] <= event["ts"] <= event["ts"] + event["dur"] <= run["ts"] + run["dur"] for event in work
    )

    life = [event for event in events if event.get("id") == 1]
    assert [(event["name"], event["ph"]) for event in life] == [
        (name, "b"),
        ("queued", "b"),
        ("queued", "e"),
        (name, "e"),
    ]
    assert life[0]["ts"] < life[2]["ts"] <= run["ts"] < life[3]["ts"]
    outcomes = [event["args"]["outcome"] for event in events if "outcome" in event.get("args", ())]
    assert outcomes == ["succeeded", "succeeded", "expired"]


def test_the_trace_keeps_only_the_latest_events(pick, tmp_path):
    with ingot.Host(trace_events=4) as host:
        host.add("pick", pick)
        for _ in range(10):
            host.submit("pick", FEED).result()
        assert {event["id"] for event in events_of(host, tmp_path) if "id" in event} == {9, 10}


def test_an_idle_host_and_its_models_use_no_cpu():
    def threads():
        return {path.name for path in Path("/proc/self/task").iterdir()}

    def states():
        """Whether each thread sleeps, and how often it has been switched to."""
        texts = [Path(f"/proc/self/task/{thread}/status").read_text() for thread in sorted(ours)]
        return [("(sleeping)" in text, re.findall(r"ctxt_switches:\s*(\d+)", text)) for text in texts]

    models = {
        "wide": ingot.compile(small_models.convolution(), threads=2),
        "spread": ingot.compile(small_models.convolution(), devices=[ONE_CORE] * 2),
    }
    others = threads()
    with ingot.Host(2) as host:
        for name, model in models.items():
            host.add(name, pickle.loads(pickle.dumps(model)))  # whose threads are all new
            host.submit(name, {"x": normal(1, 64, 24, 24)}, timeout=AN_HOUR).result()
        ours = threads() - others
        assert len(ours) >= 1 + 2 + 1 + 2  # the callback thread, workers, the pool and the devices
        for _ in range(100):
            before = states()
            time.sleep(0.3)
            if all(sleeps for sleeps, _ in before) and states() == before:
                return
    pytest.fail(f"the threads of an idle host never stayed asleep: {before}")
