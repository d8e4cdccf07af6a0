"""The simulated accelerator. Whatever part of a model it gets, it must give the same bits."""

import os
import platform

import ingot
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.accelerator.integer_networks import IntegerNetwork
from tests.helpers.partitions import ONE_CORE, cut_of, summary_of
from tests.helpers.paths import TESTS
from tests.helpers.quantizable import images, residual_network

STORED = TESTS / "accelerator/stored/version1.ingot"
DEVICES = [ingot.Device("npu-sim"), ONE_CORE]


def compile_exactly(network, outputs, pins=None):
    """By default, all of it goes to the accelerator."""
    program = network.program(*outputs)
    model = ingot.compile(program, devices=DEVICES, pins=pins or dict.fromkeys(network.nodes, 0))
    expected = ingot.compile(program, "interpreter").run(network.feed)
    for name, actual in model.run(network.feed).items():
        assert_array_equal(actual, expected[name], strict=True, err_msg=name)
    return model


@pytest.mark.parametrize(
    ("dtype", "shape", "weights", "window"),
    [
        ("u8", [1, 37, 45, 3], [7, 7, 3, 20], {"strides": [2, 2], "before": [3, 3], "after": [3, 2]}),
        ("i8", [2, 5, 4, 1000], [3, 3, 1000, 17], {"before": [1, 0], "after": [0, 1]}),
        ("u8", [1, 3, 3, 17], [1, 1, 17, 1100], {"strides": [2, 3]}),
        ("i8", [1, 90, 70, 2], [3, 3, 2, 3], {"dilations": [40, 30]}),  # a row of taps at a time
        ("u8", [1, 1500, 2], [3, 2, 3], {"dilations": [700], "after": [9]}),  # one tap at a time
        ("u8", [1, 25, 24, 1], [24, 23, 1, 1], {}),  # more taps than the scratchpad holds
        ("i8", [1, 1, 2, 5], [2, 1, 5, 33], {"before": [40, 3], "after": [30, 50]}),  # tiles of padding alone
    ],
)
def test_awkward_convolutions(dtype, shape, weights, window):
    network = IntegerNetwork(0)
    compile_exactly(network, [network.conv(network.input(dtype, shape), weights, **window)])


def test_one_part_may_have_several_batch_dims():
    network = IntegerNetwork(0)
    shapes = [[1100, 20], ["n", 20], ["m", 3, 20], [2, 3, 5, 20], ["none", 20]]
    inputs = [network.input("u8", shape, n=3, m=2, none=0) for shape in shapes]
    compile_exactly(network, [network.matmul(x, [20, 35]) for x in inputs])


def random_layer(network, x, dtype, channels):
    """Returns quantized values, their dtype and their channels."""
    outputs = network.choose(1, 15, 16, 17, 40)
    taps, dilations = network.between(1, 3, 2), network.between(1, 2, 2)
    reach = [(count - 1) * dilation for count, dilation in zip(taps, dilations, strict=True)]
    window = {"strides": network.between(1, 2, 2), "dilations": dilations}
    if network.choose(False, True, True):
        fill = network.constant(dtype, network.choose(0, network.between(1, 127)))
        x = network.node("pad", x, fill, before=[0, 1, 2, 0], after=[0, *reach, 0])
        window["before"] = network.choose([0, 0], [1, 2])
    else:
        window["before"] = reach

    def scaled_product():
        sums = network.conv(x, [*taps, channels, outputs], **window)
        if network.choose(False, True):
            operator = network.choose("add", "subtract", "multiply")
            sums = network.with_row(sums, operator, "i32", network.between(2, 4, outputs))
        scales = network.random.uniform(0.5, 1.5, outputs) / (300 * np.sqrt(channels * np.prod(taps)))
        return network.with_row(network.node("cast", sums, to="f32"), "multiply", "f32", scales)

    y = scaled_product()
    if residual := network.choose(None, "floats", "quantized"):
        other = scaled_product()
        if residual == "quantized":
            other = network.node("cast", network.requantize(other, "i8", 0.9), to="f32")
        y = network.node(network.choose("add", "subtract"), y, other)
    y = network.with_row(y, network.choose("add", "subtract"), "f32", network.random.normal(0, 9, outputs))
    dtype = network.choose("u8", "i8")
    return network.requantize(y, dtype, network.random.uniform(0.5, 0.9, outputs)), dtype, outputs


@pytest.mark.parametrize("seed", range(12 * int(os.environ.get("INGOT_TRIALS", 1))))
def test_any_share_of_random_layers(seed):
    network = IntegerNetwork(seed)
    dtype, channels = network.choose("u8", "i8"), network.choose(1, 3, 16, 33)
    x = network.input(dtype, [network.choose(1, 2, "n"), *network.between(1, 24, 2), channels], n=3)
    for _ in range(2):
        x, dtype, channels = random_layer(network, x, dtype, channels)
    on_cpu = network.choose(0, 0.1, 0.3)
    pins = {name: int(network.random.random() < on_cpu) for name in network.nodes}
    compile_exactly(network, [x, network.choose(*network.nodes[:-1])], pins)


def test_every_rounding_of_ties_and_of_what_is_out_of_range():
    network = IntegerNetwork(0)
    x = network.input("f32", [44])
    network.feed[x] = np.array([*np.arange(-20, 20) / 4, np.nan, np.inf, -np.inf, 1 - 2**-24], np.float32)
    outputs = [network.requantize(x, dtype, 0.5) for dtype in ("u8", "i8") * 8]
    assert all(name in "".join(network.lines) for name in ("even", "away", "up", "down"))
    compile_exactly(network, outputs)


def test_a_chain_longer_than_a_layer_holds():
    network = IntegerNetwork(0)
    y = x = network.node("cast", network.input("i8", [1, 9, 9, 20]), to="f32")
    for _ in range(20):
        y = network.node(
            "subtract", x, network.with_row(y, "multiply", "f32", network.random.normal(size=20))
        )
    compile_exactly(network, [y])


def test_only_bytes_cross_the_bus_and_only_borders_are_packed():
    network = IntegerNetwork(0)
    x = y = network.input("u8", [1, 12, 12, 20])
    for _ in range(2):
        y = network.node("pad", y, network.constant("u8", 7), before=[0, 1, 1, 0], after=[0, 1, 1, 0])
        y = network.node("cast", network.conv(y, [3, 3, 20, 20]), to="f32")
        y = network.requantize(network.node("add", y, network.node("cast", x, to="f32")), "u8", 0.001)
    model = compile_exactly(network, [y])
    packing, part, unpacking = summary_of(model)["parts"]
    assert packing["operators"] == unpacking["operators"] == {}
    assert part["inputs"][0]["type"] == unpacking["inputs"][0]["type"] == "u8[1, 2, 12, 12, 16]"
    assert model.devices[0].counters["stored_bytes"] == 2 * (2 * 12 * 12 * 16)


def test_a_quantized_residual_network_gives_the_bits_of_the_cpu():
    program = ingot.quantize(residual_network(), "int8", [images()], by_layer=False).program
    feed = images(3, seed=1)
    expected = ingot.compile(program).run(feed)["y"]
    counters = []
    for target in ("npu-sim", "npu-sim:serial"):
        model = ingot.compile(program, devices=[ingot.Device(target), ONE_CORE], pins={"conv": 0})
        assert_array_equal(model.run(feed)["y"], expected)
        counters.append(model.devices[0].counters)
    parts = summary_of(model)["parts"]
    # The accelerator runs every convolution but the depthwise one.
    assert sum(part["operators"].get("conv", 0) for part in parts if part["devices"] == [0]) == 4
    overlapped, serial = counters
    assert overlapped["loaded_bytes"] == serial["loaded_bytes"]
    assert overlapped["matrix_cycles"] < overlapped["cycles"] < serial["cycles"]


def test_what_it_lacks_goes_to_the_cpu_or_is_refused():
    network = IntegerNetwork(0)
    program = network.program(
        network.conv(network.input("u8", [1, 4, 4, 4]), [1, 1, 2, 4], groups=2),
        network.conv(network.input("u8", [1, "h", 4, 4], h=2), [1, 1, 4, 4]),
        network.conv(network.input("u8", [1, 2, 2, 2, 4]), [2, 2, 2, 4, 4]),
    )
    assert cut_of(ingot.compile(program, devices=DEVICES)) == [([1], ["conv"])]
    with pytest.raises(ingot.Error, match=r"device 0 \(npu-sim\), which does not run it"):
        ingot.compile(program, devices=DEVICES, pins={"conv": 0})
    with pytest.raises(ingot.Error, match="there is no npu-sim:fast"):
        ingot.compile(program, devices=[ingot.Device("npu-sim:fast"), ONE_CORE])


def test_a_part_that_outgrows_dram_is_refused():
    program = ingot.parse(
        "ingot 1 function main(x: u8[1, 2000, 2000, 16]) { y = cast(x, to = f32) return y }"
    )
    with pytest.raises(ingot.Error, match="needs 320000000 bytes, and npu-sim has 268435456"):
        ingot.compile(program, devices=DEVICES, pins={"cast": 0})


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its CPU parts are for x86-64")
def test_the_stored_file_runs():
    """The stored model halves the sums of neighbours along a row that is padded with ones."""
    model = ingot.load(STORED)
    x = np.array([3, 5, 11, 255], np.uint8).reshape(1, 4, 1)
    assert model(x).ravel().tolist() == [2, 4, 8, 133, 128]
    assert model.devices[0].counters["matrix_cycles"] > 0
