#include "frontend/lowerings/layers/recurrent.hpp"

#include "ir/ops/contraction/matmul.hpp"

namespace ingot::lowerings {
namespace {

/// The parameters of one direction. Gates lie side by side along the last axis.
struct CellParameters {
  Cell kind;
  Dim hidden;
  /// [hidden, gates × hidden]
  Term recurrence;
  Term recurrent_bias;
  Term peepholes;
  std::vector<Activation> activations;
  std::optional<double> clip;

  /// Slices `count` gates out of `all`, starting at gate `first`. `Cell` lists the order of the gates.
  Term gates(Term all, std::int64_t first, std::int64_t count = 1) const {
    return ops::slice(all, all.rank() - 1, first * hidden, count * hidden);
  }
  Term activate(std::size_t activation, Term x) const {
    return activations[activation](clip ? clamp(x, -*clip, *clip) : x);
  }
};

/// One time step: returns the next states, the hidden one first, given the input projection for that time.
/// The functions that make a step run before the loop, and build what is loop-invariant.
using Step = std::function<Terms(Term inputs, const Terms& states)>;

Step rnn_step(const CellParameters& cell) {
  return [=](Term inputs, const Terms& states) -> Terms {
    return {cell.activate(0, ops::matmul(states[0], cell.recurrence) + inputs)};
  };
}

Term updated(Term state, Term update, Term candidate) { return (1 - update) * candidate + update * state; }

Step gru_step(const CellParameters& cell) {
  const Term gate_weights = cell.gates(cell.recurrence, 0, 2);
  const Term candidate_weights = cell.gates(cell.recurrence, 2);
  const Term bias = cell.gates(cell.recurrent_bias, 2);
  return [=](Term inputs, const Terms& states) -> Terms {
    const Term gates = cell.activate(0, ops::matmul(states[0], gate_weights) + cell.gates(inputs, 0, 2));
    const Term recurrent_term = ops::matmul(cell.gates(gates, 1) * states[0], candidate_weights) + bias;
    return {
        updated(states[0], cell.gates(gates, 0), cell.activate(1, recurrent_term + cell.gates(inputs, 2)))};
  };
}

/// With the reset after the product, one product serves all three gates.
Step gru_reset_after_step(const CellParameters& cell) {
  const Term bias = cell.gates(cell.recurrent_bias, 2);
  return [=](Term inputs, const Terms& states) -> Terms {
    const Term products = ops::matmul(states[0], cell.recurrence);
    const auto gate = [&](std::int64_t number) {
      return cell.activate(0, cell.gates(products, number) + cell.gates(inputs, number));
    };
    const Term update = gate(0);
    const Term recurrent_term = gate(1) * (cell.gates(products, 2) + bias);
    return {updated(states[0], update, cell.activate(1, recurrent_term + cell.gates(inputs, 2)))};
  };
}

Step lstm_step(const CellParameters& cell) {
  return [=](Term inputs, const Terms& states) -> Terms {
    const Term sums = ops::matmul(states[0], cell.recurrence) + inputs;
    // The gates are 0 (input), 1 (output), 2 (forget) and 3 (candidate). `states[1]` is the cell state.
    const auto gate = [&](std::int64_t number, Term memory) {
      const Term sum = cell.gates(sums, number);
      return cell.activate(0, cell.peepholes ? sum + cell.gates(cell.peepholes, number) * memory : sum);
    };
    const Term input = gate(0, states[1]);
    const Term forget = cell.kind == Cell::lstm_coupled ? 1 - input : gate(2, states[1]);
    const Term memory = forget * states[1] + input * cell.activate(1, cell.gates(sums, 3));
    return {gate(1, memory) * cell.activations[2](memory), memory};
  };
}

/// Returns the hidden state at each time, and then the last states. An item of the batch keeps its states at
/// the times past its length. Going backward, those times come first.
Terms run_through_time(FreshSymbols& symbols, const Step& step, Term inputs, const Terms& initial,
                       Term lengths, bool is_backward) {
  const Dim count = inputs.dim(0);
  const auto is_before_end = [&](const Dim& time) {
    return ops::less(integer_of(inputs.builder(), time), lengths);
  };
  Terms results =
      repeat(inputs.builder(), symbols, count, initial, 1, [&](const Dim& iteration, const Terms& states) {
        const Dim time = is_backward ? count - 1 - iteration : iteration;
        Terms next = step(row_at(inputs, time), states);
        if (!lengths) return joined(next, {next[0]});
        const Term is_within_length = is_before_end(time);
        const Term output = keep(is_within_length, next[0], 0);
        for (std::size_t i = 0; i < next.size(); ++i)
          next[i] = ops::select(is_within_length, next[i], states[i]);
        return joined(next, {output});
      });
  const Term outputs = is_backward ? ops::reversed(results.back(), 0) : results.back();
  results.pop_back();
  // An item of length 0 ends with zeros, and not with its initial states.
  if (lengths) results = mapped(results, [&](Term state) { return keep(is_before_end(0), state, 0); });
  return joined({outputs}, results);
}

/// Checks the items' lengths at run time, and returns them as a column.
Term checked_lengths(FreshSymbols& symbols, Term given, const Dim& longest) {
  const Term lengths = ops::cast(given, DType::i64);
  const Term is_valid = ops::bit_and(ops::less_equal(ops::scalar_like(lengths, 0), lengths),
                                     ops::less_equal(lengths, dim_like(lengths, longest)));
  ops::guard(symbols, ops::reduce(ops::minimizing, is_valid, {0}), "a sequence length is out of range");
  return ops::reshape(lengths, {lengths.dim(0), 1});
}

/// Returns the input projection, `features @ weights + bias`, for all gates and times. Rows past an item's
/// length are zero, so predication skips them.
Term project_inputs(Term features, Term weights, Term bias, Term lengths) {
  if (!lengths) return ops::matmul(features, weights) + bias;
  const Shape items = part(features.shape(), 0, 2);
  const Term times = ops::iota(features.builder(), items[0]);
  const Term is_within_length =
      ops::less(ops::reshape(times, {items[0], 1}), ops::reshape(lengths, {items[1]}));
  const Term projection =
      ops::matmul(ops::reshape(features, {product(items), features.dim(2)}), weights) + bias;
  return ops::reshape(keep(ops::reshape(is_within_length, {product(items), 1}), projection, 0),
                      joined(items, {weights.dim(1)}));
}

struct CellTraits {
  std::int64_t gates;
  std::int64_t states;
  std::size_t activations;
  /// How many of the first gates simply add their recurrent bias, which can then join the input projection.
  std::int64_t plain_gates;
  Step (*make_step)(const CellParameters&);
};

CellTraits traits_of(Cell cell) {
  if (cell == Cell::rnn)
    return {.gates = 1, .states = 1, .activations = 1, .plain_gates = 1, .make_step = rnn_step};
  if (cell == Cell::lstm || cell == Cell::lstm_coupled)
    return {.gates = 4, .states = 2, .activations = 3, .plain_gates = 4, .make_step = lstm_step};
  const auto make_step = cell == Cell::gru ? gru_step : gru_reset_after_step;
  return {.gates = 3, .states = 1, .activations = 2, .plain_gates = 2, .make_step = make_step};
}

}  // namespace

Terms recurrent_layer(FreshSymbols& symbols, Term x, const RecurrentLayer& layer) {
  const CellTraits kind = traits_of(layer.cell);
  const std::int64_t directions = layer.direction == Direction::bidirectional ? 2 : 1;
  invariant(layer.activations.size() == directions * kind.activations, "a cell lacks an activation");
  // Narrow floats would lose precision at every step.
  const DType dtype = arithmetic_dtype(x.dtype());
  const auto wide = [&](Term given) { return given ? ops::cast(given, dtype) : given; };
  const auto time_first = [&](Term y) {
    return y && layer.is_batch_first ? ops::transpose(y, {1, 0, 2}) : y;
  };
  const auto or_zeros = [&](Term given, const Shape& shape, std::string_view name) {
    return given ? of_shape(given, shape, name) : zeros(x.builder(), dtype, shape);
  };

  const Term steps = time_first(wide(of_rank(x, 3)));
  const Dim& batch = steps.dim(1);
  const Dim& hidden = of_rank(layer.recurrent_weights, 3).dim(2);
  const Dim& depth = of_rank(layer.input_weights, 3).dim(2);
  const Dim width = kind.gates * hidden;
  const Term weights = of_shape(wide(layer.input_weights), {directions, width, depth}, "the input weights");
  const Term features = of_shape(steps, {steps.dim(0), batch, depth}, "the input");
  const Term recurrences =
      of_shape(wide(layer.recurrent_weights), {directions, width, hidden}, "the recurrent weights");
  const Term biases = or_zeros(wide(layer.biases), {directions, 2 * width}, "the biases");
  const Term peepholes = of_shape(wide(layer.peepholes), {directions, 3 * hidden}, "the peepholes");
  const Terms initial = mapped(count_from(0, kind.states), [&](std::int64_t i) {
    return or_zeros(time_first(wide(layer.initial_states.at(i))), {directions, batch, hidden},
                    "an initial state");
  });
  Term lengths = of_shape(layer.lengths, {batch}, "the sequence lengths");
  if (lengths) lengths = checked_lengths(symbols, lengths, steps.dim(0));

  const std::vector<Terms> by_direction =
      mapped(count_from(0, directions), [&](std::int64_t direction_index) {
        const auto own = [&](Term both) { return both ? row_at(both, direction_index) : both; };
        const CellParameters cell{layer.cell,
                                  hidden,
                                  ops::transpose(own(recurrences), {1, 0}),
                                  ops::slice(own(biases), 0, width, width),
                                  own(peepholes),
                                  part(layer.activations, direction_index * kind.activations,
                                       (direction_index + 1) * kind.activations),
                                  layer.clip};
        const Term bias = cell.gates(own(biases), 0, kind.gates) +
                          ops::pad(cell.gates(cell.recurrent_bias, 0, kind.plain_gates), {0},
                                   {(kind.gates - kind.plain_gates) * hidden}, ops::scalar_like(steps, 0));
        const Term inputs = project_inputs(features, ops::transpose(own(weights), {1, 0}), bias, lengths);
        return run_through_time(symbols, kind.make_step(cell), inputs, mapped(initial, own), lengths,
                                direction_index == 1 || layer.direction == Direction::backward);
      });
  return mapped(count_from(0, kind.states + 1), [&](std::int64_t output) {
    const auto with_direction_axis = [&](const Terms& results) { return unsqueeze(results[output], 0); };
    const Term both = ops::concat(mapped(by_direction, with_direction_axis), 0);
    const Integers of_all_times = layer.is_batch_first ? Integers{2, 1, 0, 3} : Integers{1, 0, 2, 3};
    return ops::cast(output == 0 ? ops::transpose(both, of_all_times) : time_first(both), x.dtype());
  });
}

}  // namespace ingot::lowerings
