"""Graphs that are traced one call at a time, against eager PyTorch."""

import operator
import os
import random

import ingot
import pytest
import torch
from ingot._torch import backend, tracing
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

from tests.frontend.pytorch.agreement import agrees, assert_same, export


@pytest.fixture(autouse=True)
def traced_whole(monkeypatch):
    """Has an entry for each graph that PyTorch had to trace whole."""
    graphs = []

    def record(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: graphs.append(name) or original(*a, **k))

    record(backend, "aot_autograd")
    record(torch.export.ExportedProgram, "run_decompositions")
    torch.compiler.reset()
    torch.manual_seed(0)
    return graphs


def interpreted(function, **arguments):
    options = {"target": "interpreter"}
    return torch.compile(function, backend="ingot", fullgraph=True, options=options, **arguments)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(6, 6), nn.BatchNorm1d(6)

    def forward(self, x):
        places = torch.arange(x.size(0)).to(x.dtype)[:, None]
        left, right = self.norm(self.linear(x)).relu_().chunk(2, -1)
        y = torch.cat([right, left[:, [2, 0, 1]]], -1)
        y += places * torch.tensor(0.5)
        y[:, 1] = x.double().sum(-1)
        y[:, 2::2] *= 2
        return y.tanh()


@pytest.mark.parametrize("route", ["export", "compile"])
def test_further_layers_need_no_further_traces(route, traced_whole, monkeypatch):
    traces, make_fx = [], tracing.make_fx
    monkeypatch.setattr(tracing, "make_fx", lambda *arguments: traces.append(1) or make_fx(*arguments))
    counts = []
    for layers in 2, 3:
        module, x = nn.Sequential(*(Block() for _ in range(layers))).eval(), torch.randn(5, 6)
        if route == "export":
            program = export(module, x, dynamic=[{0: Dim.DYNAMIC}])
            model = ingot.compile(program, target="interpreter")
            assert_same(model(x[:3]), module(x[:3]))
        else:
            with torch.no_grad():
                assert_close(interpreted(module)(x), module(x))
        counts.append(len(traces))
        traces.clear()
    assert traced_whole == []
    assert counts[0] == counts[1] > 0


def test_regions_without_gradients_or_autocast(traced_whole):
    def function(x):
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            y = x.double().diff()
        return y + 1

    x = torch.randn(5)
    agrees(function, [x], target="interpreter")
    with torch.no_grad():
        assert_close(interpreted(function)(x), function(x))
    assert traced_whole == []


def test_calls_that_differ_only_in_a_detail_have_their_own_traces(traced_whole):
    def function(whole, x):
        return [
            *(whole * factor for factor in (1, 1.0, True)),
            *(1 / (x * zero) for zero in (0.0, -0.0)),
            *(each.reshape(-1) for each in (x, x.t())),
            *(each.to(torch.float32) for each in (x, x.double())),
            x - x,
            x - x.exp(),
            x.new(x.shape).zero_(),
            x.new(tuple(x.shape)),
        ]

    inputs = torch.arange(3), torch.randn(3, 3)
    assert_close(interpreted(function)(*inputs), function(*inputs), check_stride=True)
    assert traced_whole == []


VIEWS = [
    *(torch.t, torch.Tensor.contiguous, torch.Tensor.float, torch.detach, torch.sin),
    *(lambda x: x[:, :3], lambda x: x.reshape(9).view(3, 3), lambda x: x.split(3)[0]),
]
WRITES = [
    operator.iadd,
    torch.Tensor.copy_,
    lambda x, y: x.neg_(),
    lambda x, y: x[1].mul_(2).expand_as(x) + y,
    lambda x, y: x[1:, ::2].add_(y[0, 0]).sum() + x,
    lambda x, y: x.t_(),
]


@pytest.mark.parametrize(("route", "trials"), [("compile", 12), ("export", 3)])
def test_random_programs_of_views_and_writes(traced_whole, route, trials):
    trials *= int(os.environ.get("INGOT_TRIALS", "1"))
    for seed in range(trials):
        choose = random.Random(seed).choice
        steps = [(choose(VIEWS + WRITES), choose([0, 1, 1, 1, 2]), choose([1, 2])) for _ in range(5)]
        kept = choose([1, 1, 2, 3])

        def function(x, steps=steps, kept=kept):
            values = [x * 2, x + 1, x * 3]
            for step, first, second in steps:
                operand = values[-first]
                values.append(step(operand) if step in VIEWS else step(operand, values[-second].cos()))
            return values[-kept:]

        torch.compiler.reset()
        x = torch.randn(3, 3)
        if route == "export":
            agrees(function, [x], target="interpreter")
        else:
            assert_close(interpreted(function)(x), function(x), msg=f"the seed is {seed}")
    assert len(traced_whole) < trials


def test_a_written_slice_stays_a_view(traced_whole):
    def function(x):
        y = x + 1
        y[0].add_(1).mul_(2)
        rows = y[1:].relu_()
        column = rows.t()[0]
        y *= 3
        return y, rows, column

    x = torch.randn(3, 3)
    agrees(function, [x], target="interpreter")
    y, rows, column = results = interpreted(function)(x)
    assert_close(results, function(x))
    assert rows.data_ptr() == column.data_ptr() == y[1].data_ptr()
    assert traced_whole == []


def test_a_write_that_decomposes_to_nothing():
    def function(x):
        y = x + 1
        y.round_().nan_to_num_().trunc_()
        z = (x * 0.5).conj_physical_()
        return y, nn.functional.dropout(z, training=False, inplace=True)

    x = torch.arange(3)
    agrees(function, [x], target="interpreter")
    assert_close(interpreted(function)(x), function(x))


def test_reading_a_vmap_leaves_no_mode_behind():
    agrees(lambda x: torch.vmap(torch.diff)(x), [torch.randn(2, 3)], target="interpreter")
    assert torch._C._functorch.peek_interpreter_stack() is None


def test_a_write_to_a_buffer_or_an_argument_is_renamed(traced_whole):
    class Cache(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.zeros(3, 2))

        def forward(self, x, place):
            self.rows.index_copy_(0, place, x.mul_(2)).add_(1)
            return self.rows.cumsum(0)

    module, model = (
        Cache(),
        ingot.compile(export(Cache(), torch.ones(1, 2), torch.tensor([0])), "interpreter"),
    )
    for place in torch.tensor([[2], [0], [2]]):
        x = torch.randn(1, 2)
        outputs = model.run({"x": x, "place": place})
        assert_same((outputs["output"], outputs["x.next"]), (module(x, place), x))
    assert traced_whole == []


def test_a_write_through_a_transpose_is_left_to_pytorch(traced_whole):
    def function(x):
        y = x + 1
        y.t()[0].mul_(3)
        return y + 1

    agrees(function, [torch.randn(3, 2)], target="interpreter")
    assert len(traced_whole) == 1


def test_reading_leaves_the_exported_program_alone():
    program = export(lambda x: x.add_(1).diff(), torch.randn(4))
    before = str(program)
    ingot.read(program)
    assert str(program) == before


def test_a_dynamic_result_makes_the_next_graph_dynamic():
    first, second = interpreted(lambda x: x + 1, dynamic=True), interpreted(lambda x: x * 2)
    second(first(torch.randn(3)))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert second(first(torch.ones(5))).tolist() == [4] * 5


def test_autocast_and_views_of_parameters_are_left_to_aot_autograd(traced_whole):
    layer, x = nn.Linear(4, 4), torch.randn(2, 4)

    def narrow(x):
        with torch.autocast("cpu"):
            return layer(x)

    with torch.no_grad():
        assert_close(interpreted(narrow)(x), narrow(x), atol=3e-2, rtol=3e-2)
        assert not interpreted(lambda x: (layer(x), layer.weight.detach()))(x)[1].requires_grad
    assert len(traced_whole) == 2
