"""Recurrent layers, which stay loops. PyTorch's decomposition would unroll them."""

from collections.abc import Sequence
from typing import Any

from ingot._builder import Term
from ingot._torch.operators.random import dropped
from ingot._torch.table import Call, arguments_of, translates

# The lowering, where each of its gates is among PyTorch's, and its activation if that is a choice.
_CELLS: dict[str, tuple[str, list[int], str | None]] = {
    "lstm": ("LSTM", [0, 3, 1, 2], None),
    "gru": ("GRU", [1, 0, 2], None),
    "rnn_tanh": ("RNN", [0], "Tanh"),
    "rnn_relu": ("RNN", [0], "Relu"),
}


def refuses_variants(node: Any) -> str | None:
    _, _, weights, has_biases, layers, _, _, is_bidirectional, _ = arguments_of(node)
    is_plain = len(weights) == layers * (1 + is_bidirectional) * (2 + 2 * has_biases)
    return None if is_plain else "with projections"


def has_dropout(node: Any) -> bool:
    layers, dropout, is_training = arguments_of(node)[4:7]
    return bool(is_training and dropout != 0 and layers > 1)


def joined(parts: Sequence[Term], axis: int = 0) -> Term:
    return parts[0].apply("concat", *parts[1:], axis=axis)


def stacked(directions: Sequence[Term], gates: list[int]) -> Term:
    """One of a layer's weights for all its directions, with the gates in the lowering's order."""
    hidden = directions[0].shape[0] // len(gates)
    return joined(
        [joined([part.slice(0, gate * hidden, hidden) for gate in gates]).unsqueeze(0) for part in directions]
    )


@translates(" ".join(f"{name}.input" for name in _CELLS), unless=refuses_variants, draws=has_dropout)
def recurrence(
    call: Call, x: Term, initial: Term | Sequence[Term], weights: Sequence[Term], *options: Any
) -> list[Term]:
    has_biases, layers, dropout, _, is_bidirectional, is_batch_first = options
    lowering, gates, activation = _CELLS[call.node.target.overloadpacket.__name__]
    directions, each = 1 + is_bidirectional, 2 + 2 * has_biases
    settings: dict[str, Any] = {"direction": "bidirectional" if is_bidirectional else "forward"}
    settings |= {"linear_before_reset": True} if lowering == "GRU" else {}
    settings |= {"activations": [activation] * directions} if activation else {}

    states = [initial] if isinstance(initial, Term) else initial
    x = x.move_axis(0, 1) if is_batch_first else x
    finals = []
    for layer in range(layers):
        x = dropped(x, dropout)[0] if layer > 0 and has_dropout(call.node) else x
        own = weights[layer * directions * each : (layer + 1) * directions * each]
        of_input, of_state, *biases = (stacked(own[kind::each], gates) for kind in range(each))
        starts = [state.slice(0, layer * directions, directions) for state in states]
        inputs = [x, of_input, of_state, joined(biases, 1) if biases else None, None, *starts]
        hidden, *ends = call.builder.lower(lowering, inputs, 1 + len(states), **settings)
        x = hidden.move_axis(1, 2).flattened(2)
        finals.append(ends)
    return [x.move_axis(0, 1) if is_batch_first else x, *map(joined, zip(*finals, strict=True))]
