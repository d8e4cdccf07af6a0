// Recurrent layers: RNN, GRU and LSTM. Each direction is a loop over time, whose only contractions are with
// the recurrent weights. The input projection of all gates is one product, computed before the loop.
#pragma once

#include <functional>

#include "frontend/lowerings/control.hpp"

namespace ingot::lowerings {

/// Each kind lists its gates, in the order in which the weights hold them, and then its activations.
enum class Cell : std::uint8_t {
  rnn,  ///< one gate, and one activation
  gru,  ///< update, reset, candidate; one activation for the first two, and one for the candidate
  /// Like `gru`, but the reset gate applies after the candidate's recurrent product, as in cuDNN.
  gru_reset_after,
  lstm,  ///< input, output, forget, candidate; activations for the first three, the candidate and the cell
  lstm_coupled,  ///< like `lstm`, but the forget gate is one minus the input gate
};

enum class Direction : std::uint8_t { forward, backward, bidirectional };

using Activation = std::function<Term(Term)>;

struct RecurrentLayer {
  Cell cell;
  Direction direction;
  /// The cell's activations, once for each direction.
  std::vector<Activation> activations;
  Term input_weights;      ///< [directions, gates × hidden, features]
  Term recurrent_weights;  ///< [directions, gates × hidden, hidden]
  /// Optional: [directions, 2 × gates × hidden], the input biases and then the recurrent ones.
  Term biases;
  /// The hidden state and an LSTM's cell state, each [directions, batch, hidden]. Null stands for zeros.
  Terms initial_states;
  Term lengths;    ///< optional: [batch], the number of time steps of each item
  Term peepholes;  ///< optional: [directions, 3 × hidden], for an LSTM's first three gates
  /// The bound on the magnitude of each gate, before its activation.
  std::optional<double> clip;
  /// Whether the batch is the first axis of the input, the states and the results.
  bool is_batch_first = false;
};

/// Runs a layer on [time, batch, features]. Returns the hidden states [time, directions, batch, hidden], and
/// then each last state. An item gives zeros at the times past its length.
Terms recurrent_layer(FreshSymbols& symbols, Term x, const RecurrentLayer& layer);

}  // namespace ingot::lowerings
