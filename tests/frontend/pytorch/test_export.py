"""ingot.compile of a torch.export program."""

import collections
import gc

import ingot
import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

from tests.frontend.pytorch.agreement import agrees, assert_same, export


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_one_model_serves_all_sizes_of_image():
    network = nn.Sequential(
        nn.Conv2d(3, 4, 3, stride=2, padding=1),
        nn.BatchNorm2d(4),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.AdaptiveAvgPool2d((1, 1)),
        nn.Flatten(),
        nn.Linear(4, 2),
    )
    network(torch.randn(4, 3, 20, 20))
    dynamic = [{0: Dim.DYNAMIC, 2: Dim.DYNAMIC, 3: Dim.DYNAMIC}]
    agrees(network.eval(), [torch.randn(2, 3, 20, 24)], [torch.randn(1, 3, 33, 17)], dynamic=dynamic)


def test_attention_layer_norm_and_linear_stay_whole():
    layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True).eval()
    dynamic = [{0: Dim("batch"), 1: Dim("tokens")}]
    program = ingot.read(export(layer, torch.randn(2, 5, 8), dynamic=dynamic))
    counts = {
        name: str(program).count(f"= {name}(") for name in ("attention", "layer_norm", "matmul", "softmax")
    }
    assert counts == {"attention": 1, "layer_norm": 2, "matmul": 4, "softmax": 0}
    x = torch.randn(3, 7, 8)
    assert_same(ingot.compile(program)(x), layer(x))


@pytest.mark.parametrize("keys", [4, 6])
def test_attention_with_masks_causality_and_grouped_heads(keys):
    def attend(query, key, value, keep, bias):
        options = [{"is_causal": True}, {"attn_mask": keep}, {"attn_mask": bias, "scale": 0.3}]
        return [
            functional.scaled_dot_product_attention(query, key, value, enable_gqa=True, **how)
            for how in options
        ]

    keep = torch.rand(4, keys) > 0.3
    keep[1] = False
    operands = [torch.randn(2, 6, 4, 8), torch.randn(2, 2, keys, 8), torch.randn(2, 2, keys, 8)]
    agrees(attend, [*operands, keep, torch.randn(1, 6, 4, keys)])


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_a_recurrent_layer_stays_a_loop(kind):
    layer, x = kind(3, 4, num_layers=2, bidirectional=True, batch_first=True).eval(), torch.randn(2, 5, 3)
    program = ingot.read(export(layer, x))
    assert str(program).count("= loop") == 4
    assert_same(ingot.compile(program, target="interpreter")(x), layer(x))


def test_an_operator_of_the_table_is_decomposed_where_the_table_lacks_its_use():
    agrees(nn.LSTM(3, 4, proj_size=2).eval(), [torch.randn(2, 1, 3)], target="interpreter")


def test_a_custom_operator_that_is_made_of_others():
    library = torch.library.Library("ingot_test", "DEF")
    library.define("twice(Tensor x) -> Tensor")
    library.impl("twice", lambda x: x + x, "CompositeImplicitAutograd")
    agrees(torch.ops.ingot_test.twice, [torch.randn(3)], target="interpreter")


def test_derived_dims_and_ranges_are_checked():
    half = Dim("half", min=3, max=8)
    model = agrees(
        lambda x, y: x.reshape(-1, 2).sum(1) + y[1:],
        [torch.randn(8), torch.randn(5)],
        [torch.randn(12), torch.randn(7)],
        dynamic=[{0: 2 * half}, {0: half + 1}],
    )
    for sizes, message in [
        ((9, 5), "of the form 2"),
        ((8, 6), "of the form"),
        ((4, 3), ">= 6"),
        ((18, 10), "<= 16"),
    ]:
        with pytest.raises(ingot.Error, match=f"was exported for .*{message}"):
            model(*map(torch.randn, sizes))


def test_a_lower_bound_of_one_is_checked():
    dynamic = [{0: Dim("rows", min=1)}]
    model = agrees(torch.neg, [torch.randn(4)], [torch.randn(1)], dynamic=dynamic, target="interpreter")
    with pytest.raises(ingot.Error, match=r"was exported for inputs_0.shape\[0\] >= 1"):
        model(torch.randn(0))


def test_a_squeeze_whose_rank_would_differ_from_the_traced_one_is_refused():
    example, one_row = [torch.randn(4, 1, 3)], [torch.randn(1, 1, 3)]
    settings = {"dynamic": [{0: Dim.DYNAMIC}], "target": "interpreter"}
    agrees(lambda x: (x.squeeze(1), x.squeeze().view(-1, 3)), example, one_row, **settings)
    model = agrees(lambda x: x.squeeze().softmax(0), example, [torch.randn(0, 1, 3)], **settings)
    with pytest.raises(ingot.Error, match="a squeeze that leaves axis 0, and that axis is 1"):
        model(*one_row)


def test_a_dynamic_number_of_groups_is_refused():
    def per_item(x):
        return functional.conv1d(x.unsqueeze(0), x[:, None, :2], groups=x.shape[0])

    with pytest.raises(ingot.Error, match="groups must be constant"):
        agrees(per_item, [torch.randn(3, 8)], dynamic=[{0: Dim.AUTO}], target="interpreter")


def test_as_strided_of_a_part_is_refused_in_a_file_too(tmp_path):
    torch.export.save(
        export(lambda x: (x + 1)[2:].as_strided([2], [1], 2), torch.randn(8)), tmp_path / "a.pt2"
    )
    with pytest.raises(ingot.Error, match="of a part of another tensor"):
        ingot.read(tmp_path / "a.pt2")


def test_what_tracing_assumed_of_sizes_is_checked():
    model = agrees(
        lambda x: x + 1 if x.shape[0] % 3 == 0 else x - 1,
        [torch.randn(6)],
        [torch.randn(9)],
        dynamic=[{0: Dim.AUTO}],
    )
    with pytest.raises(ingot.Error, match="was exported for"):
        model(torch.randn(7))


def test_sizes_take_part_in_arithmetic():
    def function(x):
        rows = x.shape[0]
        return x * rows**-0.5 + torch.arange(rows)[:, None] // 2, x[: rows // 2], x[-2:], rows * 3

    agrees(function, [torch.randn(6, 2)], [torch.randn(9, 2)], dynamic=[{0: Dim.DYNAMIC}])


def test_sizes_that_depend_on_data():
    def function(x, count):
        length = count.item()
        torch._check(length >= 0)
        torch._check(length <= 6)
        return x[x > 0] * 2, x.nonzero(), x[:length].sum(), torch.ones(length)

    x = torch.tensor([1.0, -2, 0, 3, 4, -1])
    model = agrees(function, [x, torch.tensor(3)], [-x.abs(), torch.tensor(0)])
    with pytest.raises(ingot.Error, match="<= 6"):
        model(x, torch.tensor(7))


def test_cond_takes_either_branch_and_they_may_differ_in_size():
    def function(x):
        y = torch.cond(x.sum() > 0, lambda x: x[:2].sin(), lambda x: x.cos(), [x])
        return torch.cond(x.shape[0] > 4, lambda: y + 1, lambda: y * 2)

    agrees(function, [torch.ones(5, 2)], [-torch.ones(5, 2)], [-torch.ones(3, 2)], dynamic=[{0: Dim.DYNAMIC}])


def test_while_loop_runs_until_its_condition_fails():
    def function(x, limit):
        return torch.while_loop(
            lambda _, x: x.sum() < limit, lambda turns, x: (turns + 1, x * 2), (torch.tensor(0), x)
        )

    cases = [[torch.ones(size), torch.tensor(limit)] for size, limit in [(3, 100.0), (5, 1e4), (2, 0.0)]]
    agrees(function, *cases, dynamic=[{0: Dim.DYNAMIC}, None])


def test_integers_may_be_inputs_and_be_carried():
    def function(x, count):
        return torch.while_loop(lambda turn, _: turn < count, lambda turn, x: (turn + 1, x * 2), (0, x))

    agrees(
        function, [torch.ones(2), 3], [torch.ones(2), 5], dynamic=[None, Dim.DYNAMIC], target="interpreter"
    )


def test_inputs_and_outputs_are_named_by_their_paths():
    pair = collections.namedtuple("Pair", ["low", "high"])
    torch.utils._pytree._register_namedtuple(pair, serialized_type_name="Pair")

    class Nested(nn.Module):
        def forward(self, batch, steps, *, scale):
            total = (batch["left"] + batch["right"][0]) * scale * steps
            return {"total": total, "absent": None, "parts": [total * 2, pair(total.min(), total.max())]}

    x = torch.arange(3.0)
    model = ingot.compile(torch.export.export(Nested(), ({"left": x, "right": [x + 1]}, 2), {"scale": x + 2}))
    outputs = model.run({"batch_left": x, "batch_right_0": x, "scale": x})
    assert list(outputs) == ["total", "parts.0", "parts.1.low", "parts.1.high"]
    assert outputs["total"].tolist() == [0, 4, 16]


def test_a_changed_buffer_is_a_variable_and_a_changed_argument_an_output():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))
            self.register_buffer("step", torch.full([2], 10.0), persistent=False)

        def forward(self, x):
            self.total += x.mul_(2) + self.step
            return self.total.sum()

    model = ingot.compile(export(Counter(), torch.ones(2)))
    assert model.run({"x": torch.ones(2)})["x.next"].tolist() == [2, 2]
    assert model.run({"x": torch.ones(2)})["output"] == 48
    stream = model.stateful(carry={"total.next": "total"})
    assert stream.run({"total": torch.ones(2), "x": torch.ones(2)})["output"] == 26


def test_a_bfloat16_tensor_is_converted_for_a_float32_input():
    model = ingot.compile(torch.export.export(nn.ReLU(), (torch.ones(2, 2),)), "interpreter")
    assert model(torch.tensor([[1.5, -2], [3, 4]], dtype=torch.bfloat16).T).tolist() == [[1.5, 3], [0, 4]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int64])
def test_a_variable_starts_as_the_buffer_was(dtype):
    class Cache(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.arange(6).reshape(2, 3).T.to(dtype), persistent=False)

        def forward(self, x):
            self.rows[1] += x.to(dtype)
            return self.rows.float()

    module, x = Cache(), torch.ones(2)
    model = ingot.compile(export(Cache(), x))
    for _ in range(3):
        assert model(x).tolist() == module(x).tolist()


def test_weights_have_their_names_and_do_not_change_with_the_module():
    layer = nn.Linear(2, 1)
    layer.weight.data.fill_(3)
    layer.bias.data.fill_(1)
    program = ingot.read(export(layer, torch.ones(2)))
    interpreted = ingot.compile(program, target="interpreter")
    layer.weight.data.zero_()
    del layer
    gc.collect()
    assert sorted(program.weights) == ["bias", "weight"]
    assert ingot.compile(program)(np.ones(2, "float32")) == interpreted(np.ones(2, "float32")) == 7


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_floats_with_inputs_that_are_strided_and_record_gradients(dtype):
    network = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.GELU()).to(dtype)
    agrees(network, [torch.randn(3, 8, dtype=dtype)], [torch.randn(8, 3, dtype=dtype, requires_grad=True).T])


def test_dtypes_are_promoted_as_in_pytorch():
    def function(small, flags, half):
        return (
            small / 2,
            small * 1.5,
            flags + flags,
            small + flags,
            half * torch.tensor(2.0),
            small > 1.5,
            flags.sum(),
        )

    agrees(
        function,
        [
            torch.tensor([1, 2, 127], dtype=torch.int8),
            torch.tensor([True, False, True]),
            torch.ones(3).half(),
        ],
    )


def test_one_error_names_all_that_ingot_lacks():
    def function(x):
        inner = torch.cond(x.sum() > 0, lambda x: x.digamma(), lambda x: x + 1, [x])
        return x.lgamma() + inner.lgamma(), torch.poisson(x), torch.fft.rfft(x).acos()

    with pytest.raises(ingot.Error) as raised:
        ingot.read(export(function, torch.ones(4)))
    assert str(raised.value).startswith(
        "the model uses 4 operators that Ingot lacks: aten.acos.default on complex"
    )
    for part in ["aten.digamma.default (node digamma)", "(nodes lgamma, lgamma_1)", "aten.poisson.default"]:
        assert part in str(raised.value)


def test_instance_norm_of_a_nearly_white_page():
    net = nn.Sequential(nn.Conv2d(3, 4, 3), nn.InstanceNorm2d(4)).eval()
    x = torch.ones(1, 3, 540, 960)
    x[..., :135, :240] = torch.rand(3, 135, 240)
    actual = ingot.compile(torch.export.export(net, (x,)))(x)
    np.testing.assert_allclose(actual, net.double()(x.double()).detach(), atol=2e-4)
