"""Replay as CUDA graphs. test_launch.py runs these on the emulator."""

from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import assert_same, floats, parse
from tests.runtime.cuda.call_counts import counting

LAUNCHES = ("kernel launches", "graphs made", "graph launches")


def chain(source, result, length=4):
    """Returns a model of that many kernels, since sums along different axes share none."""
    names = [source, *(f"{result}{i}" for i in range(1, length)), result]
    return " ".join(f"{names[i + 1]} = Softmax<axis = {i % 2}>({names[i]})" for i in range(length))


class Pair:
    """A model on the emulator, whose every call is held against the CPU."""

    def __init__(self, graph):
        self.device, self.host = (ingot.compile(parse(graph), target) for target in ("cuda", "cpu"))

    def __call__(self, **inputs):
        for actual, expected in zip(
            self.device.run(inputs).values(), self.host.run(inputs).values(), strict=True
        ):
            assert_same(actual, expected)


STRAIGHT = f"""straight (float[n, 5] x, float[m, 5] other)
    => (float[n, 5] y, float[m, 5] z, float[n, 5] same) {{
    {chain("x", "y")}
    z = Neg(other)
    same = Identity(x)
}}"""


def straight_inputs(n, m, seed=0):
    return {"x": floats(n, 5, seed=seed), "other": floats(m, 5, seed=seed + 1)}


def test_a_call_that_has_been_seen_is_one_launch():
    model = Pair(STRAIGHT)
    with counting("graphs made") as first:
        model(**straight_inputs(3, 2))
    assert first == [0]
    with counting(*LAUNCHES, "node updates") as later:
        for seed in range(3):
            model(**straight_inputs(3, 2, seed))
    assert later == [0, 1, 3, 0]


def test_only_what_changes_is_patched():
    model = Pair(STRAIGHT)
    for _ in range(2):
        model(**straight_inputs(3, 9))
    with counting(*LAUNCHES, "node updates") as counts:
        for m in (8, 7, 700):  # the last moves its input and its output
            model(**straight_inputs(3, m))
    assert counts == [0, 0, 3, 3]
    for n in (1, 300, 0, 0, 2, 300):
        model(**straight_inputs(n, 1, seed=n))


def test_a_call_with_one_output_waits_once():
    model = Pair(
        f"one (float[3, 5] x, float[3, 5] w) => (float[3, 5] y) {{ s = Add(x, w) {chain('s', 'y')} }}"
    )
    with counting("waits") as counts:
        for seed in range(3):
            model(x=floats(3, 5, seed=seed), w=floats(3, 5))
    assert counts == [3]


def test_few_kernels_make_no_graph():
    model = Pair("short (float[5] x) => (float[5] y) { y = Neg(x) }")
    with counting(*LAUNCHES) as counts:
        for seed in range(3):
            model(x=floats(5, seed=seed))
    assert counts == [3, 0, 0]


def test_replay_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("INGOT_CUDA_GRAPHS", "0")
    model = Pair(STRAIGHT)
    with counting("graphs made") as counts:
        for seed in range(3):
            model(**straight_inputs(3, 2, seed))
    assert counts == [0]
    monkeypatch.setenv("INGOT_CUDA_GRAPHS", "off")
    with pytest.raises(ingot.Error, match='INGOT_CUDA_GRAPHS is "off", which is not one of 0, 1'):
        Pair(STRAIGHT)(**straight_inputs(1, 1))


def test_each_branch_has_a_graph():
    model = Pair(f"""branches (bool left, float[3, 5] x) => (float[3, 5] y) {{
        y = If(left) <then_branch = a () => (float[3, 5] p) {{ {chain("x", "p", 4)} }},
                      else_branch = b () => (float[3, 5] q) {{ {chain("x", "q", 5)} }}>
    }}""")
    with counting("graphs made", "graph launches") as counts:
        for seed in range(6):
            model(left=np.array(seed % 2 == 0), x=floats(3, 5, seed=seed))
    assert counts == [2, 4]


def loop(goes_on):
    return Pair(f"""turns (int64 count, float[3, 5] x) => (float[3, 5] y, float[all, 3, 5] rows)
        <bool always = {{1}}, int64 last = {{6}}> {{
        y, rows = Loop(count, always, x) <body = turn (int64 i, bool going, float[3, 5] before)
            => (bool again, float[3, 5] after, float[3, 5] row) {{
            {chain("before", "mixed")}
            after = Add(mixed, before)
            row = Neg(after)
            again = {goes_on}
        }}>
    }}""")


def test_a_loop_that_may_break_replays_its_iterations():
    model = loop("Less(i, last)")
    with counting("graph launches") as counts:
        for count in (20, 3, 0, 20):
            model(count=np.array(count), x=floats(3, 5, seed=count))
    assert counts[0] >= 7


def test_a_counted_loop_does_not_wait_for_each_iteration():
    model = loop("Identity(going)")
    waits = []
    for count in (2, 250):
        with counting("waits") as counts:
            model(count=np.array(count), x=floats(3, 5))
        waits += counts
    # The loop waits once in 2,048 launches, so that it can be stopped.
    assert waits[1] == waits[0] + 1


def test_graphs_are_bounded_and_sequences_that_never_repeat_make_none():
    model = loop("Identity(going)")
    x = floats(3, 5)
    with counting("graphs made") as once:
        for count in range(1, 71):
            model.device(np.array(count), x)
    assert once == [0]
    with counting("graphs made", "graphs destroyed") as twice:
        for count in range(2, 142):
            model.device(np.array(count // 2), x)
    assert twice == [70, 6]


def test_a_check_that_fails_in_a_graph_is_reported():
    model = Pair(f"""pick (float[3, 5] x, int64[2] ids) => (float[2, 5] y) {{
        {chain("x", "mixed")}
        y = Gather(mixed, ids)
    }}""")
    with counting("graph launches") as counts:
        for seed in range(3):
            model(x=floats(3, 5, seed=seed), ids=np.array([2, -3]))
            with pytest.raises(ingot.Error, match="an index is out of range"):
                model(x=floats(3, 5), ids=np.array([0, 3]))
    assert counts == [5]


def test_memory_that_depends_on_data_outlives_the_steps_that_use_it():
    model = Pair(f"""found (float[n, 5] x) => (float[2, 1] y) <int64[1] last = {{1}}> {{
        positive = Relu(x)
        where = NonZero(positive)
        places = Cast<to = 1>(where)
        {chain("places", "mixed")}
        y = ReduceMax(mixed, last)
    }}""")
    for seed in range(5):
        model(x=floats(4, 5, seed=seed))


def test_each_thread_replays_its_own_calls():
    model = Pair(STRAIGHT)
    with counting("graph launches") as counts, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: model(**straight_inputs(1 + seed % 7, 2, seed)), range(40)))
    assert counts[0] >= 37


def test_a_replayed_graph_draws_new_numbers():
    source = parse(f"""noisy (float[n, 5] x) => (float[n, 5] y) {{
        noise = RandomNormalLike(x)
        {chain("noise", "y")}
    }}""")
    device, host = (ingot.compile(source, target, seed=2**63 + 5) for target in ("cuda", "cpu"))
    with counting("graph launches") as launches:
        results = [device(floats(3, 5)) for _ in range(4)]
    assert launches == [3]
    assert len({result.tobytes() for result in results}) == 4
    for result in results:
        assert_same(result, host(floats(3, 5)))


def test_a_trainer_whose_device_failed_keeps_its_checkpoint(tmp_path, monkeypatch):
    source = parse("net (float[2, 4] x) => (y) { y = MatMul(x, w) }", w=floats(4, 3))
    trainer = ingot.Trainer(source, ingot.SGD(0.1), "mean_squared_error", target="cuda")
    trainer.save(tmp_path / "run.checkpoint")
    saved = (tmp_path / "run.checkpoint").read_bytes()
    with monkeypatch.context() as patch:
        patch.setenv("EMULATOR_QUIRKS", "failing-launches")
        with pytest.raises(ingot.Error, match="CUDA"):
            trainer.step({"x": floats(2, 4)}, floats(2, 3))
    with pytest.raises(ingot.Error, match="may be half done"):
        trainer.save(tmp_path / "run.checkpoint")
    assert (tmp_path / "run.checkpoint").read_bytes() == saved
