"""torch.compile(backend="ingot"), against eager PyTorch."""

import copy
import warnings
from pathlib import Path

import ingot
import pytest
import torch
from ingot._torch import backend, copies, freezing
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:Ingot lacks")


@torch.library.custom_op("tests::doubled_and_reversed", mutates_args=())
def foreign(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x * 2, x.flip(-1)


foreign.register_fake(lambda x: (x * 2, x.flip(-1)))


@pytest.fixture(autouse=True)
def models(monkeypatch):
    """What Ingot has compiled in this test."""
    made = []

    def recording(*arguments, **options):
        made.append(ingot.compile(*arguments, **options))
        return made[-1]

    torch.compiler.reset()
    torch.manual_seed(0)
    monkeypatch.setattr(backend, "compile", recording)
    monkeypatch.setattr(backend, "_reported", set())
    monkeypatch.setattr(freezing, "FIRST_INTERVAL", 2)
    return made


def compiled(function, **arguments):
    return torch.compile(function, backend="ingot", fullgraph=True, **arguments)


def check(ours, eager, *inputs):
    with torch.no_grad():
        assert_close(ours(*inputs), eager(*inputs), check_stride=True)


def perceptron():
    return nn.Sequential(nn.Linear(24, 40), nn.BatchNorm1d(40), nn.Tanh(), nn.Linear(40, 3)).eval()


def train(module, **options):
    module(torch.randn(4, 24)).square().sum().backward()
    torch.optim.SGD(module.parameters(), 0.01, **options).step()
    module.zero_grad()


def test_one_model_serves_all_shapes(models):
    def function(x, n):
        return (x.flatten() * x.shape[0] + n).tanh(), x.shape[1] * 2

    ours = compiled(function, dynamic=True)
    for rows, columns in (2, 3), (5, 4), (7, 7):
        check(ours, function, torch.randn(rows, columns), rows + 9)
    assert len(models) == 1


@pytest.mark.parametrize("dynamic", [False, True])
def test_tensors_of_any_layout_give_results_of_eager_layout(dynamic):
    def function(last, gapped, repeated):
        return last.relu(), gapped + repeated, last.sum((0, 1)).t()

    last = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    inputs = last, torch.randn(6, 20)[1:, ::3], torch.randn(7).expand(5, 7)
    check(compiled(function, dynamic=dynamic), function, *inputs)


def test_dense_tensors_are_not_copied(monkeypatch):
    seen = {}

    class Spy:
        def __init__(self, program, **options):
            self.model = ingot.compile(program, **options)
            self.inputs = self.model.inputs

        def __call__(self, capsule):
            seen.update(output=self.model(capsule), input=torch.from_dlpack(capsule))
            return seen["output"]

    monkeypatch.setattr(backend, "compile", Spy)
    monkeypatch.setattr(ingot._native, "compiled_of", lambda spy: None)
    x = torch.randn(2, 3, 4).permute(2, 0, 1)
    y = compiled(lambda x: x.exp())(x)
    assert (x.data_ptr(), y.data_ptr()) == (seen["input"].data_ptr(), seen["output"].ctypes.data)
    assert x.untyped_storage().resizable()


def test_weights_and_inputs_need_not_be_aligned():
    def shifted(x):
        return torch.frombuffer(bytearray(b" " + x.numpy().tobytes()), dtype=x.dtype, offset=1).view(x.shape)

    module = nn.Linear(3, 2)
    module.weight.data = shifted(module.weight.data)
    check(compiled(module), module, shifted(torch.randn(4, 3)))


def test_views_and_mutations_behave_as_in_eager():
    def function(x, alias, other):
        x.mul_(2)
        y = alias + other[1:]
        return other[1:, 2], y, y.t()[1]

    def effects(run):
        x, other = torch.arange(12.0).view(3, 4), torch.eye(3, 4) + 1
        of_input, y, of_result = run(x, x[:2], other)
        of_input.neg_()
        of_result.zero_()
        return x, other, of_input, y, of_result

    assert_close(effects(compiled(function)), effects(function), check_stride=True)


def test_an_offset_into_the_storage_of_a_later_view_is_refused():
    def function(x):
        return x.as_strided([2], [1], 2) + 1

    ours = compiled(function)
    check(ours, function, torch.randn(6))
    with pytest.raises(ingot.Error, match="is given a part of another tensor"):
        check(ours, function, torch.randn(8)[2:])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.int32, torch.bool])
def test_dtypes_and_tensors_of_no_axes_or_no_elements(dtype):
    def function(*tensors):
        return [x * x for x in tensors]

    check(compiled(function), function, *((3 * torch.randn(shape)).to(dtype) for shape in [(5,), (), (0, 2)]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_training_compiles_both_passes_once(models, dynamic):
    eager = nn.Sequential(
        *(nn.Conv2d(2, 4, 3, 2, 1, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.LayerNorm(16), nn.Linear(16, 3)),
    )
    module = copy.deepcopy(eager)
    ours = compiled(module)
    for batch in (5, 6, 7) if dynamic else (5, 5, 5):
        x, labels = torch.randn(batch, 2, 8, 8), torch.randint(3, (batch,))
        if dynamic:
            torch._dynamo.mark_dynamic(x, 0)
        for each in ours, eager:
            nn.functional.cross_entropy(each(x), labels).backward()
            torch.optim.SGD(each.parameters(), 0.1).step()
            each.zero_grad()
    assert_close(module.state_dict(), eager.state_dict())
    assert len(models) == 2


def test_a_missing_operator_runs_in_pytorch_with_one_warning(models):
    layer = nn.Linear(6, 6)

    def function(x):
        doubled, turned = foreign(layer(x).t())
        return foreign(layer(turned.t()))[1] + doubled.t().exp()

    ours = compiled(function, dynamic=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Ingot lacks")
        for rows in 3, 4:
            check(ours, function, torch.randn(rows, 6))
    (message,) = (str(each.message) for each in caught if "Ingot" in str(each.message))
    assert "tests.doubled_and_reversed" in message
    assert len(models) == 3


CHANGES = {
    "load_state_dict": lambda module: module.load_state_dict(perceptron().state_dict()),
    "assignment": lambda module: module.load_state_dict(perceptron().state_dict(), assign=True),
    "step": train,
    "fused step": lambda module: train(module, fused=True),
    "one element": lambda module: module[0].weight.detach()[3, 20].add_(1),
    "new parameter": lambda module: setattr(module[3], "bias", nn.Parameter(torch.randn(3))),
    "new data": lambda module: setattr(module[3].bias, "data", torch.randn(3)),
    "write to data": lambda module: module[3].weight.data.mul_(2),
    "one element of data": lambda module: module[0].weight.data[5, 7].add_(1),
    "write through NumPy": lambda module: module[1].running_var.numpy().put(11, 9),
    "exchange of rows": lambda module: module[0].weight.data[:2].copy_(module[0].weight.data[[1, 0]]),
    "statistics": lambda module: (module.train()(torch.randn(4, 24)), module.eval()),
}


def test_results_follow_every_change_to_frozen_parameters(models, monkeypatch):
    monkeypatch.setattr(freezing, "FIRST_INTERVAL", 0)
    module, x = perceptron(), torch.randn(2, 24)
    ours = compiled(module, options={"target": "interpreter"})
    for name, change in CHANGES.items():
        for _ in range(2):
            check(ours, module, x)
        assert len(models[-1].inputs) == 1, f"nothing is frozen before the {name}"
        del models[:]
        change(module)
        check(ours, module, x)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_change_to_any_one_bit_is_noticed(threads):
    weights = [torch.zeros(3, 50_000).t(), torch.zeros(7, 9)[1:, ::2], torch.zeros(()), torch.zeros(5).bool()]
    snapshot = copies.Snapshot(weights, range(len(weights)), hashes=True)
    program = ingot.parse("ingot 1 function main(x: f32[1]) { return x }")
    helper = ingot._native.compiled_of(ingot.compile(program, threads=threads))
    for weight in weights:
        bits = weight.view(torch.uint8 if weight.dtype == torch.bool else torch.int32).numpy()
        for place in 0, bits.size - 1, *torch.randint(bits.size, [20]).tolist():
            bits.flat[place] ^= 1
            assert not snapshot.matches(weights, helper)
            bits.flat[place] ^= 1
            assert snapshot.matches(weights, helper)


@pytest.mark.parametrize("inductor_freezes", [False, True])
def test_results_follow_a_write_in_inference_mode(inductor_freezes):
    with torch.inference_mode(), torch._inductor.config.patch(freezing=inductor_freezes):
        module, x = perceptron(), torch.randn(40, 24)
        ours = compiled(module)
        check(ours, module, x)
        module[0].weight[5, 7] += 1
        check(ours, module, x)


def test_freezing_is_a_promise_not_to_write(models):
    module, x = perceptron(), torch.randn(2, 24)
    ours, before = compiled(module, options={"freeze": True}), copy.deepcopy(module)
    check(ours, module, x)
    CHANGES["write to data"](module)
    check(ours, before, x)
    assert [len(model.inputs) for model in models] == [1]
    CHANGES["assignment"](module)
    check(ours, module, x)


@pytest.mark.parametrize(("rows", "inputs"), [(1, 4), (4, 4), (40, 2)])
def test_tables_and_the_weights_of_few_rows_are_read_in_place(models, rows, inputs):
    module = nn.Sequential(nn.Embedding(50, 70), nn.Linear(70, 45), nn.GELU(), nn.Linear(45, 33, bias=False))
    ours, tokens = compiled(module), torch.randint(50, [1, rows])
    check(ours, module, tokens)
    module[0].weight.data[tokens[0, 0], 3] += 1
    check(ours, module, tokens)
    assert [len(model.inputs) for model in models] == [inputs]


def test_a_misaligned_table_is_a_constant_and_still_followed(models):
    module, tokens = nn.Embedding(50, 70), torch.randint(50, [1, 4])
    memory = bytearray(1) + module.weight.detach().numpy().tobytes()
    module.weight.data = torch.frombuffer(memory, dtype=torch.float32, offset=1).reshape(50, 70)
    ours = compiled(module)
    check(ours, module, tokens)
    assert [len(model.inputs) for model in models] == [1]
    module.weight.data[tokens[0, 0], 3] += 1
    check(ours, module, tokens)


def error_of(ours, eager, x):
    return (ours(x) - eager(x)).abs().max().item()


def test_weights_stay_quantized_after_a_write(models):
    module, x = nn.Linear(64, 64), torch.randn(2, 64)
    ours = compiled(module, options={"precision": "w8"})
    with torch.no_grad():
        for _ in range(2):
            assert 1e-4 < error_of(ours, module, x) < 1e-1
            module.weight.data.neg_()
        module.bias.data.add_(1)
        assert 1e-4 < error_of(ours, module, x) < 1e-1
        del models[:]
        module.bias.data.add_(1)
        assert 1e-4 < error_of(ours, module, x) < 1e-1
    assert models == []
    with pytest.raises(Exception, match=r"quantizes weights .* outside torch.no_grad\(\)"):
        ours(x)


@pytest.mark.skipif("bf16" not in Path("/proc/cpuinfo").read_text(), reason="the processor has no bf16")
@pytest.mark.parametrize("trains", [False, True])
def test_weights_that_are_inputs_are_rounded_to_bf16(trains):
    module, x = nn.Linear(64, 64), torch.randn(8, 64)
    with torch.set_grad_enabled(trains):
        ours = compiled(module, options={"precision": "bf16", "freeze": False})
        assert 1e-4 < error_of(ours, module, x) < 1e-1


def test_results_follow_parameters_without_dynamo_s_guards_on_modules():
    module, x = perceptron(), torch.randn(2, 24)
    ours = compiled(module, options={"guard_filter_fn": torch.compiler.skip_guard_on_all_nn_modules_unsafe})
    check(ours, module, x)
    CHANGES["load_state_dict"](module)
    check(ours, module, x)


def test_evaluation_between_steps_stops_compiling_and_freezes_again_afterwards(models):
    module, x = perceptron(), torch.randn(40, 24)
    ours = compiled(module)
    for _ in range(20):
        check(ours, module, x)
        train(module)
    assert [len(model.inputs) for model in models] == [1, 9]
    for _ in range(20):
        check(ours, module, x)
    assert [len(model.inputs) for model in models] == [1, 9, 1]


def test_a_restless_buffer_leaves_the_other_parameters_frozen(models):
    module, x = perceptron(), torch.randn(40, 24)
    ours = compiled(module)
    for _ in range(20):
        check(ours, module, x)
        module[1].running_mean.add_(0.1)
    assert [len(model.inputs) for model in models] == [1, 9, 2]


def test_instances_share_a_graph_and_keep_their_own_parameters(models):
    modules, x = [perceptron(), perceptron()], torch.randn(40, 24)
    ours = compiled(lambda module, x: module(x))
    for module in modules * 5:
        check(ours, lambda module, x: module(x), module, x)
    assert [len(model.inputs) for model in models] == [1, 9, 1]


def test_a_buffer_that_the_graph_writes_is_not_frozen(models):
    with torch.inference_mode():
        module = nn.BatchNorm1d(3)
        eager, ours = copy.deepcopy(module), compiled(module)
        for _ in range(3):
            check(ours, eager, torch.randn(4, 3))
    assert_close(module.state_dict(), eager.state_dict())
    assert len(models) == 1


def test_threads_follow_pytorch_and_options_reach_the_compiler(models):
    module, x, before = perceptron(), torch.randn(2, 24), torch.get_num_threads()
    ours = compiled(module, options={"freeze": False})
    try:
        for count in 3, 1:
            torch.set_num_threads(count)
            check(ours, module, x)
    finally:
        torch.set_num_threads(before)
    assert [(model.threads, len(model.inputs)) for model in models] == [(3, 9), (1, 9)]


@pytest.mark.parametrize(
    ("arguments", "device", "complaint"),
    [
        ({"options": {"speed": 11}}, "cpu", "no option 'speed'; it has target, threads"),
        ({"options": {"target": "abacus"}}, "cpu", "abacus"),
        ({"options": {"freeze": "yes"}}, "cpu", "freeze is True, False or None, not 'yes'"),
        ({"options": {"freeze": False, "precision": "w4"}}, "cpu", "which freeze=False rules out"),
        ({"mode": "max-autotune"}, "cpu", "no mode 'max-autotune'"),
        ({}, "meta", "takes tensors on the CPU, and one is on meta"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(arguments, device, complaint):
    with pytest.raises((ingot.Error, torch._dynamo.exc.BackendCompilerFailed), match=complaint):
        compiled(lambda x: x + 1, **arguments)(torch.ones(2, device=device))
