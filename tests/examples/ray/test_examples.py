"""examples/ray on a cluster of two workers. `./dev check ray` runs these with only a loopback network."""

import json
import os
import signal
import socket
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ingot
import numpy as np
import pytest
import ray
from ray import serve

import batch_inference
import http_serving
from local_cluster import LOOPBACK, local_cluster


@pytest.fixture(scope="module")
def model():
    return ingot.compile(batch_inference.DIGITS / "digits.onnx", threads=1, cache=False)


def unroutable_packets():
    """How often anything in this network has tried to reach an address that is not loopback."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


@pytest.fixture(scope="module", autouse=True)
def cluster():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these by ./dev check ray"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(batch_inference.__file__).parent), prepend=os.pathsep)
        with local_cluster() as cluster:
            yield cluster


def test_a_worker_that_is_killed_in_mid_job_loses_no_rows(model, tmp_path):
    class Doomed(batch_inference.Classifier):
        def __call__(self, batch):
            results = super().__call__(batch)
            if 1000 in batch["number"] and not (tmp_path / "victim").exists():
                (tmp_path / "victim").write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(0.05)  # so that neither worker does it all
            node = ray.get_runtime_context().get_node_id()
            return results | {"node": np.full(len(batch["number"]), node)}

    samples = batch_inference.samples(copies=200)
    dataset = ray.data.from_items(samples, override_num_blocks=20)
    rows = sorted(batch_inference.classify(dataset, model, Doomed).take_all(), key=lambda row: row["number"])
    assert not Path("/proc", (tmp_path / "victim").read_text()).exists()
    assert [row["number"] for row in rows] == list(range(2000))
    expected = model(np.stack([sample["pixels"] for sample in samples])).argmax(axis=1)
    assert [row["digit"] for row in rows] == expected.tolist()
    assert len({row["node"] for row in rows}) == 2


def test_http_requests_are_answered_on_loopback(model):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(body):
        try:
            with opener.open(
                f"http://{LOOPBACK}:{http_serving.PORT}", body.encode(), timeout=120
            ) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    samples = batch_inference.samples(copies=4)
    bodies = [{"pixels": sample["pixels"].ravel().tolist(), "timeout": 120} for sample in samples]
    http_serving.start(model, http_serving.PORT)
    try:
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(post, map(json.dumps, bodies)))
        for (status, answer), sample in zip(answers, samples, strict=True):
            probabilities = model(sample["pixels"][None])
            assert (status, answer["digit"]) == (200, probabilities.argmax())
            assert answer["probability"] == pytest.approx(probabilities.max(), rel=1e-5)
        assert post(json.dumps(bodies[0] | {"timeout": 0}))[0] == 504
        assert [post(body)[0] for body in ("", "[]", "{}", '{"pixels": [1]}')] == [400] * 4

        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        listeners = {fields[1] for fields in sockets if fields[3] == "0A"}
        assert {each for each in listeners if each.endswith(f":{http_serving.PORT:04X}")} == {
            f"0100007F:{http_serving.PORT:04X}"
        }
    finally:
        serve.shutdown()


def test_the_cluster_tried_to_reach_no_other_host():
    assert unroutable_packets() == 0
