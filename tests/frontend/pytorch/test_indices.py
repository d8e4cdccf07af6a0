"""An index is refused exactly where PyTorch refuses it."""

import ingot
import pytest
import torch
import torch.nn.functional as F

from tests.frontend.pytorch.agreement import agrees, assert_same, export

X = torch.rand(4, 4, generator=torch.Generator().manual_seed(0))

# Each takes X and two indices, into an axis of 4.
STRICT = {
    "embedding": lambda x, i: F.embedding(i, x),
    "embedding_bag": lambda x, i: F.embedding_bag(i[None], x),
    "gather": lambda x, i: x.gather(1, i[None]),
    "scatter": lambda x, i: x.scatter(1, i[None], 2.0),
    "scatter_add": lambda x, i: x.scatter_add(1, i[None], x),
    "scatter_reduce": lambda x, i: x.scatter_reduce(1, i[None], x, "amax"),
    "index_select": lambda x, i: x.index_select(1, i),
    "index_add": lambda x, i: x.index_add(1, i, x[:, :2], alpha=3),
    "index_copy": lambda x, i: x.index_copy(0, i, x[:2]),
    "cross_entropy": lambda x, i: F.cross_entropy(x[:2], i),
    "one_hot": lambda x, i: F.one_hot(i, 4) + x[0],
    "max_unpool": lambda x, i: F.max_unpool1d(x[None, :1, :2], i[None, None], 2),
}
WRAPPING = {
    "subscript": lambda x, i: x[i],
    "two subscripts": lambda x, i: x[i, i],
    "index_put": lambda x, i: x.index_put((i,), x[:2]),
    "index_fill": lambda x, i: x.index_fill(0, i, 2.0),
    "take": lambda x, i: x[0].take(i),
}


def indices(last):
    return torch.tensor([1, last])


def check_limits(name, run, assert_close):
    function, lowest = (STRICT[name], 0) if name in STRICT else (WRAPPING[name], -4)
    for bad in (lowest - 1, 4):
        with pytest.raises((IndexError, RuntimeError)):
            function(X, indices(bad))
        with pytest.raises(
            ingot.Error, match=rf'input "\w+" holds {bad} at \[1\]; node .* takes {lowest} to 3'
        ):
            run(X, indices(bad))
    for good in (lowest, 3):
        assert_close(run(X, indices(good)), function(X, indices(good)))


@pytest.mark.parametrize("name", STRICT | WRAPPING)
def test_an_exported_operator_takes_what_pytorch_takes(name):
    check_limits(name, ingot.compile(export((STRICT | WRAPPING)[name], X, indices(0))), assert_same)


@pytest.mark.parametrize("name", ["embedding", "index_add", "cross_entropy", "one_hot", "max_unpool", "take"])
def test_a_compiled_operator_takes_what_pytorch_takes(name):
    compiled = torch.compile((STRICT | WRAPPING)[name], backend="ingot", fullgraph=True)
    check_limits(name, compiled, torch.testing.assert_close)


def test_an_ignored_label_is_no_index():
    agrees(STRICT["cross_entropy"], (X, indices(-100)))


def test_the_offsets_of_bags_are_checked():
    model = agrees(lambda i, offsets: F.embedding_bag(i, X, offsets), (indices(2), torch.tensor([0, 1])))
    for offsets, fault in ([1, 1], r"holds 1 at \[0\].* 0 to 0"), ([0, 3], r"holds 3 at \[1\].* 0 to 2"):
        with pytest.raises(ingot.Error, match=fault):
            model(indices(2), torch.tensor(offsets))
