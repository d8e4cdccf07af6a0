"""Recurrent layers, which stay loops. PyTorch's decomposition would unroll them."""

from collections.abc import Callable, Sequence
from typing import Any

from ingot._native import Cell, Direction, RecurrentLayer, Term, concat
from ingot._torch.operators.random import dropped
from ingot._torch.table import Call, arguments_of, translates

# Each kind's cell, the position among PyTorch's gates of each gate of the lowering, and its activations.
_CELLS: dict[str, tuple[Cell, list[int], list[Callable[[Term], Term]]]] = {
    "lstm": (Cell.lstm, [0, 3, 1, 2], [Term.sigmoid, Term.tanh, Term.tanh]),
    "gru": (Cell.gru_reset_after, [1, 0, 2], [Term.sigmoid, Term.tanh]),
    "rnn_tanh": (Cell.rnn, [0], [Term.tanh]),
    "rnn_relu": (Cell.rnn, [0], [Term.relu]),
}


def refuses_variants(node: Any) -> str | None:
    _, _, weights, has_biases, layers, _, _, is_bidirectional, _ = arguments_of(node)
    is_plain = len(weights) == layers * (1 + is_bidirectional) * (2 + 2 * has_biases)
    return None if is_plain else "with projections"


def has_dropout(node: Any) -> bool:
    layers, dropout, is_training = arguments_of(node)[4:7]
    return bool(is_training and dropout != 0 and layers > 1)


def stacked(directions: Sequence[Term], gates: list[int]) -> Term:
    """Stacks one of a layer's weights for all its directions, with the gates in the lowering's order."""
    hidden = directions[0].shape[0] // len(gates)
    reordered = [concat([part.slice(0, gate * hidden, hidden) for gate in gates], 0) for part in directions]
    return concat([part.unsqueeze(0) for part in reordered], 0)


@translates(" ".join(f"{name}.input" for name in _CELLS), unless=refuses_variants, draws=has_dropout)
def recurrence(
    call: Call, x: Term, initial: Term | Sequence[Term], weights: Sequence[Term], *options: Any
) -> list[Term]:
    has_biases, layers, dropout, _, is_bidirectional, is_batch_first = options
    cell, gates, activations = _CELLS[call.node.target.overloadpacket.__name__]
    directions, each = 1 + is_bidirectional, 2 + 2 * has_biases

    states = [initial] if isinstance(initial, Term) else initial
    x = x.move_axis(0, 1) if is_batch_first else x
    finals = []
    for layer in range(layers):
        x = dropped(x, dropout)[0] if layer > 0 and has_dropout(call.node) else x
        own = weights[layer * directions * each : (layer + 1) * directions * each]
        of_input, of_state, *biases = (stacked(own[kind::each], gates) for kind in range(each))
        hidden, *ends = x.recurrent_layer(
            RecurrentLayer(
                cell,
                Direction.bidirectional if is_bidirectional else Direction.forward,
                activations * directions,
                input_weights=of_input,
                recurrent_weights=of_state,
                biases=concat(biases, axis=1) if biases else None,
                initial_states=[state.slice(0, layer * directions, directions) for state in states],
            )
        )
        x = hidden.move_axis(1, 2).flattened(2)
        finals.append(ends)
    return [
        x.move_axis(0, 1) if is_batch_first else x,
        *(concat(ends, 0) for ends in zip(*finals, strict=True)),
    ]
