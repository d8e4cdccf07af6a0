"""Random operators, and modules that are exported in training mode."""

import copy
import pickle

import ingot
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.frontend.pytorch.agreement import assert_same, export

COUNT = 20_000
WEIGHTS = torch.tensor([1.0, 0, 3, 6])

# Each takes a vector of 0.25s.
DISTRIBUTIONS = {
    "rand": lambda x: torch.rand(x.shape),
    "rand_like": lambda x: torch.rand_like(x, dtype=torch.float16),
    "randn": lambda x: torch.randn(x.shape, dtype=torch.float64),
    "randn_like": torch.randn_like,
    "randint": lambda x: torch.randint(5, x.shape),
    "randint from": lambda x: torch.randint(-(2**62), 2**62, x.shape),
    "randint_like": lambda x: torch.randint_like(x, -3, 2),
    "randperm": lambda x: torch.randperm(len(x)),
    "bernoulli": torch.bernoulli,
    "bernoulli_": lambda x: torch.empty_like(x, dtype=torch.bool).bernoulli_(0.7),
    "multinomial": lambda x: torch.multinomial(WEIGHTS, len(x), replacement=True),
    "second of a multinomial": lambda x: torch.multinomial(x[:, None] * WEIGHTS, 2)[:, 1],
    "normal": lambda x: torch.normal(x, 3.0),
    "normal of a size": lambda x: torch.normal(2.0, 3.0, x.shape),
    "normal_": lambda x: x.clone().normal_(1, 2),
    "uniform_": lambda x: x.clone().uniform_(-1, 3),
    "exponential_": lambda x: x.clone().exponential_(2),
    "geometric_": lambda x: x.clone().geometric_(0.3),
    "cauchy_": lambda x: x.clone().cauchy_(1, 2),
    "log_normal_": lambda x: x.clone().log_normal_(1, 0.5),
    "dropout": lambda x: functional.dropout(x, 0.75),
    "alpha dropout": lambda x: functional.alpha_dropout(x, 0.3, training=True).round(decimals=3),
    "rrelu": lambda x: functional.rrelu(-x, training=True),
    "attention": lambda x: functional.scaled_dot_product_attention(
        *[x.reshape(-1, 4, 1)] * 3, dropout_p=0.5
    ).flatten(),
}


def test_distributions_are_pytorchs():
    def draw(x):
        return {name: function(x) for name, function in DISTRIBUTIONS.items()}

    x = torch.full((COUNT,), 0.25)
    torch.manual_seed(0)
    model, expected = ingot.compile(export(draw, x), seed=0), draw(x)
    first, second = model(x), model(x)
    for ours, again, (name, theirs) in zip(first, second, expected.items(), strict=True):
        theirs = theirs.numpy()
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        assert (ours != again).any(), name
        # This is the Kolmogorov-Smirnov distance.
        shares = [np.sort(each).searchsorted(theirs, "right") / COUNT for each in (ours, theirs)]
        assert np.abs(shares[0] - shares[1]).max() < 0.02, name


# Each function has a row of parameters that PyTorch accepts, and then rows that it refuses.
PARAMETERS = {
    "multinomial": (lambda x: torch.multinomial(x, 1), [0, 2], [[-1, 2], [0, 0], [1, np.nan], [1, np.inf]]),
    "bernoulli": (torch.bernoulli, [0, 1], [[-0.1, 1], [0, 1.1], [0, np.nan]]),
    "bernoulli_": (lambda x: torch.empty_like(x).bernoulli_(x), [0, 1], [[0, 1.1]]),
    "normal": (lambda x: torch.normal(1.0, x), [0, 2], [[-1, 2], [1, np.nan]]),
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters_that_pytorch_refuses_are_refused(name):
    function, good, refused = PARAMETERS[name]
    x = torch.tensor([good, good], dtype=torch.float32)
    model = ingot.compile(export(function, x, dynamic=[{0: torch.export.Dim("batch")}]))
    assert model(x).flat[0] == function(x)[0, 0]
    assert len(model(x[:0])) == 0
    for row in refused:
        x[1] = torch.tensor(row)
        with pytest.raises(RuntimeError):
            function(x)
        with pytest.raises(ingot.Error, match=f"{name.rstrip('_')} needs"):
            model(x)


def test_torch_compile_follows_manual_seed():
    def function(x):
        return functional.dropout(x.sin(), 0.5) + torch.randn_like(x) + torch.bernoulli(x) * torch.rand(1)

    x, results = torch.rand(100), []
    for each in (function, torch.compile(function, backend="ingot")):
        torch.manual_seed(3)
        results.append([each(x), each(x)])
    torch.testing.assert_close(*results)


class Normalized(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.last = (
            nn.Conv1d(2, 3, 2),
            nn.BatchNorm1d(3, momentum=0.3),
            nn.Linear(4, 2),
        )
        self.register_buffer("offset", torch.randn(4))
        self.last.bias.requires_grad = False

    def forward(self, x):
        hidden = self.norm(self.first(x)).tanh()
        with torch.no_grad():
            fixed = hidden.square()
        return self.last(self.norm(hidden + self.offset) * hidden.detach() + fixed)


def test_training_follows_pytorch_and_ends_in_inference_mode():
    torch.manual_seed(0)
    module, x, labels = Normalized(), torch.randn(6, 2, 5), torch.randn(6, 3, 2)
    program = export(copy.deepcopy(module), x, dynamic=[{0: torch.export.Dim("batch")}])
    trainer = ingot.Trainer(program, ingot.SGD(0.1, weight_decay=0.1), "mean_squared_error")
    optimizer = torch.optim.SGD(module.parameters(), 0.1, weight_decay=0.1)
    for step in range(4):
        optimizer.zero_grad()
        (loss := functional.mse_loss(module(x), labels)).backward()
        optimizer.step()
        assert trainer.step({"x": x}, labels) == pytest.approx(loss.item(), rel=1e-4)
        trainer = pickle.loads(pickle.dumps(trainer)) if step == 1 else trainer
    state = module.state_dict()
    assert set(trainer.weights) == set(state) - {"offset", "last.bias"}
    assert_same(tuple(trainer.weights.values()), [state[name] for name in trainer.weights])
    assert_same(ingot.compile(trainer.program())(x[:1]), module.eval()(x[:1]))


def test_a_batch_without_a_variance_is_refused():
    x, module = torch.randn(4, 3), nn.BatchNorm1d(3)
    program = export(module, x, dynamic=[{0: torch.export.Dim("batch")}])
    trainer = ingot.Trainer(program, ingot.SGD(), "mean_squared_error", target="interpreter")
    with pytest.raises(ingot.Error, match="several values for each channel"):
        trainer.step({"input": x[:1]}, x[:1])


class Regularized(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
            nn.Dropout1d(),
            nn.RReLU(),
            nn.AlphaDropout(),
            nn.LSTM(4, 4, 2, dropout=0.5, batch_first=True),
        )

    def forward(self, x):
        return self.layers(x)[0]


def test_every_kind_of_dropout_is_fresh_in_training_and_gone_afterwards():
    module, x, labels = Regularized(), torch.randn(3, 5, 4), torch.randn(3, 5, 4)
    trainer = ingot.Trainer(
        export(module, x), ingot.SGD(0), "mean_squared_error", target="interpreter", seed=0
    )
    assert len({trainer.step({"x": x}, labels) for _ in range(3)}) == 3
    assert_same(ingot.compile(trainer.program(), "interpreter")(x), module.eval()(x))


class Tempered(nn.Module):
    """It has a learned scalar, a buffer, layers that are equal by chance, and layers that are tied."""

    def __init__(self):
        super().__init__()
        first, tied = nn.Linear(4, 4), nn.Linear(4, 4)
        tied.weight = first.weight
        norms = nn.Conv1d(2, 4, 2), nn.BatchNorm1d(4), nn.LayerNorm(4)
        self.layers = nn.Sequential(*norms, first, copy.deepcopy(first), tied, nn.LayerNorm(4))
        self.temperature = nn.Parameter(torch.tensor(0.5))
        self.register_buffer("offset", torch.randn(4))

    def forward(self, x):
        return self.layers(x) * self.temperature.exp() * 0.3 + self.offset


def trainer_of(module, x, exporter, folder, **options):
    source = folder / "net.onnx"
    if exporter == "torch.export":
        source = export(module, x)
    else:
        torch.onnx.export(module, (x,), source, input_names=["x"], verbose=False, **exporter)
    return ingot.Trainer(source, ingot.SGD(0.1), "mean_squared_error", target="interpreter", **options)


@pytest.mark.parametrize(
    "exporter", ["torch.export", {"optimize": False}, {"dynamo": False, "do_constant_folding": False}]
)
def test_an_unoptimized_export_trains_like_its_module(exporter, tmp_path):
    torch.manual_seed(0)
    module, x, labels = Tempered().eval(), torch.randn(3, 2, 5), torch.randn(3, 4, 4)
    # The TorchScript exporter stores buffers exactly as it stores parameters.
    names = [name for name, _ in module.named_parameters()] if "dynamo" in exporter else None
    trainer = trainer_of(module, x, exporter, tmp_path, trainable=names)
    trainer.step({"x": x}, labels)
    functional.mse_loss(module(x), labels).backward()
    torch.optim.SGD(module.parameters(), 0.1).step()
    trained = [module.get_parameter(name) for name in trainer.weights]
    assert (len(trained), set(trained), trainer.assumptions) == (
        len(set(trained)),
        set(module.parameters()),
        {},
    )
    assert_same(tuple(trainer.weights.values()), trained)


@pytest.mark.parametrize("exporter", [{}, {"dynamo": False}])
def test_an_optimized_export_is_reported_if_folded_and_refused_if_merged(exporter, tmp_path):
    torch.manual_seed(0)
    module, x = Tempered().eval(), torch.randn(3, 2, 5)
    with pytest.warns(UserWarning, match="is trained in place of the parameters"):
        trainer = trainer_of(module.layers[:2].eval(), x, exporter, tmp_path)
    assert set(trainer.assumptions) == set(trainer.weights)
    with pytest.raises(ingot.Error, match="may have merged several parameters"):
        trainer_of(module, x, exporter, tmp_path)


def test_a_parameter_that_starts_out_like_a_mask_is_trained():
    module = nn.Linear(4, 4)
    with torch.no_grad():
        module.weight.copy_(torch.ones(4, 4).tril())
    trainer = ingot.Trainer(
        export(module, torch.randn(2, 4)), ingot.SGD(), "mean_squared_error", target="interpreter"
    )
    assert set(trainer.weights) == {"weight", "bias"}
