"""Under torch.compile, Ingot holds at most one copy of each weight."""

import gc
import weakref

import pytest
import torch
from ingot._torch import freezing, segment
from torch import nn
from torch.testing import assert_close


class Compiles:
    """Records the bytes of the matrices that each function holds as constants."""

    def __init__(self):
        self.records = []

    @property
    def sizes(self):
        return [size for _, size in self.records]

    @property
    def held(self):
        return sum(size for function, size in self.records if function() is not None)


@pytest.fixture(autouse=True)
def compiles(monkeypatch):
    seen, original = Compiles(), segment.Segment.compile

    def recording(self, constants):
        function = original(self, constants)
        size = sum(tensor.nbytes for tensor in constants.values() if tensor.ndim > 1)
        seen.records.append((weakref.ref(function), size))
        return function

    torch.compiler.reset()
    torch.manual_seed(0)
    monkeypatch.setattr(segment.Segment, "compile", recording)
    monkeypatch.setattr(freezing, "FIRST_INTERVAL", 2)
    with torch.no_grad():
        yield seen


SIZE = 2 * 40 * 24 * 4


def perceptron():
    return nn.Sequential(nn.Linear(24, 40), nn.Tanh(), nn.Linear(40, 24))


def compiled(module, **options):
    return torch.compile(module, backend="ingot", fullgraph=True, dynamic=False, options=options)


def check(ours, module, rows, **tolerances):
    x = torch.randn(rows, 24, dtype=module[0].weight.dtype)
    assert_close(ours(x), module(x), **tolerances)


@pytest.mark.parametrize("freeze", [None, True])
def test_a_new_graph_takes_the_copy_and_graphs_in_turn_do_not_fight_for_it(compiles, freeze):
    module = perceptron()
    ours = compiled(module, freeze=freeze)
    for rows in [17, 18, 19] * 10:
        check(ours, module, rows)
        assert compiles.held == SIZE
    assert compiles.sizes == [SIZE, SIZE, SIZE, 0, 0]


def test_every_graph_follows_writes_and_a_busy_one_takes_the_copy_back(compiles):
    module = perceptron()
    ours = compiled(module)
    for rows in [17, 18] + [17] * 6:
        check(ours, module, rows)
    assert (compiles.sizes, compiles.held) == ([SIZE, SIZE, 0, SIZE], SIZE)
    for rows in 17, 18, 17:
        module[0].weight.data[3, 5] += 1
        check(ours, module, rows)
        assert compiles.held <= SIZE


def test_a_graph_of_few_rows_leaves_the_copy_alone(compiles):
    module = perceptron()
    ours = compiled(module, freeze=True)
    for rows in [17] + [1] * 10 + [17]:
        check(ours, module, rows)
    assert compiles.sizes == [SIZE, 0]


def test_a_graph_that_shares_one_layer_leaves_the_copy_alone(compiles):
    module = nn.Sequential(*perceptron(), *perceptron())
    ours, part = compiled(module), module[:1]
    check(ours, module, 17)
    check(compiled(lambda x: part(x)), part, 17)
    check(ours, module, 17)
    assert compiles.sizes == [2 * SIZE, 0]


def test_a_converted_module_frees_its_old_weights_and_their_copy(compiles):
    module = perceptron()
    ours = compiled(module)
    check(ours, module, 17)
    old = weakref.ref(module[0].weight.untyped_storage())
    check(ours, module.double(), 17)
    gc.collect()
    assert old() is None
    assert compiles.held == 2 * SIZE


def test_a_tied_table_is_copied_only_for_its_product(compiles):
    module = nn.Sequential(nn.Embedding(50, 24), nn.Linear(24, 50))
    module[1].weight = module[0].weight
    ours, tokens = compiled(module), torch.randint(50, [19])
    for _ in range(2):
        assert_close(ours(tokens), module(tokens))
        module[0].weight.data[tokens[0], 3] += 1
    assert compiles.sizes == [module[0].weight.nbytes, 0]


def test_three_quantized_copies_fit_in_the_size_of_one(compiles):
    module = perceptron()
    ours = compiled(module, precision="w8")
    for rows in 17, 18, 19, 20, 18, 19:
        check(ours, module, rows, atol=0.05, rtol=0)
    assert (compiles.sizes, compiles.held) == ([SIZE] * 4, 3 * SIZE)
    check(ours, module, 17, atol=0.05, rtol=0)
