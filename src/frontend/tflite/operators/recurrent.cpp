// Recurrent layers, whose states are variable tensors among their inputs. The input projection of all gates
// and all times is one matrix product before the loop. TFLite's LSTM cannot use the shared lowering, because
// it also has a clip of the cell, a projection, layer normalization and quantized states.
#include "frontend/lowerings/quantized/fixed_point.hpp"
#include "frontend/tflite/operators.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::tflite {
namespace {

/// One time step. It takes that time's input projection and the states, and returns the next states, with the
/// output first. States have their stored types.
using TimeStep = FunctionRef<Terms(Term projected_input, const Terms& states)>;

/// Returns the input as [time, batch, features]. An operator of a single step has no time axis, and gets one.
Term time_first(Term x, bool is_time_major) {
  return x.rank() == 2 ? ops::with_rank(x, 3) : ops::move_axis(of_rank(x, 3), is_time_major ? 0 : 1, 0);
}

/// Loops over time, and updates the variables that are the inputs `states`. Returns the first state at every
/// time, in the layout of input 0.
Term run_through_time(const Node& node, Term projections, const Integers& states, bool is_time_major,
                      TimeStep step) {
  const Terms initial =
      mapped(states, [&](std::int64_t input) { return node.state(input, projections.dim(1)); });
  const auto iterate = [&](const Dim& time, const Terms& carried) {
    const Terms next = step(row_at(projections, time), carried);
    return joined(next, {next[0]});
  };
  const Terms results = repeat(node.builder(), node.symbols(), projections.dim(0), initial, 1, iterate);
  for (std::size_t i = 0; i < states.size(); ++i) node.update(states[i], results[i]);
  return node.stored(0).rank() == 2 ? results[0] : ops::move_axis(results.back(), 0, is_time_major ? 0 : 1);
}

Term simple_rnn(const Node& node, std::int64_t activation, bool is_time_major) {
  enum Input : std::uint8_t { x, weights, recurrence, bias, state };
  const Term projections =
      ops::matmul(time_first(node[x], is_time_major), swap_last_axes(of_rank(node[weights], 2)));
  const Term recurrent = swap_last_axes(of_rank(node[recurrence], 2));
  return run_through_time(
      node, of_rank(projections + node[bias], 3), {state}, is_time_major,
      [&](Term projected_input, const Terms& states) {
        return Terms{activated(ops::matmul(states[0], recurrent) + projected_input, activation)};
      });
}

class Lstm {
 public:
  /// `Options` is the table of either LSTM operator.
  template <class Options>
  Lstm(const Node& node, const Options& options)
      : node_(node),
        activation_(options.fused_activation_function()),
        cell_clip_(options.cell_clip()),
        projection_clip_(options.proj_clip()),
        gates_(count_from(node.has(input_weights + input_gate) ? input_gate : forget_gate, output_gate + 1)),
        is_integer_(node.input(0).is_quantized()) {
    if (!is_integer_) return;
    if (node.input(0).dtype != DType::i8 || node.operation().intermediates.size() != 5)
      fail("of the integer LSTMs, only that with int8 inputs and an int16 cell is supported");
    if (node.has(gains + forget_gate)) fail("an integer LSTM with layer normalization is not supported");
  }

  Term run(bool is_time_major) const {
    Term projections = ops::matmul(time_first(node_[0], is_time_major), concatenated_weights(input_weights));
    if (!node_.has(gains + forget_gate))
      projections =
          projections + ops::concat(mapped(gates_, [&](std::int64_t gate) { return bias(gate); }), 0);
    const Term recurrent = concatenated_weights(recurrent_weights);
    return run_through_time(
        node_, of_rank(saturated(projections), 3), {output_state, cell_state}, is_time_major,
        [&](Term projected_input, const Terms& states) { return step(projected_input, recurrent, states); });
  }

 private:
  enum Gate : std::uint8_t { input_gate, forget_gate, candidate, output_gate };
  /// The indices of the inputs. Where each gate has an input, the constant is the first gate's index, and the
  /// `Gate` is added to it. The candidate has no peephole.
  static constexpr std::int64_t input_weights = 1, recurrent_weights = 5, peepholes = 9, biases = 12,
                                projection = 16, projection_bias = 17, output_state = 18, cell_state = 19,
                                gains = 20;

  /// Concatenates the gates' weights as [depth, gates × cells]. Quantized weights stay quantized, with each
  /// gate's scale for its columns.
  Term concatenated_weights(std::int64_t first) const {
    Terms rows;
    Terms scales;
    for (const std::int64_t gate : gates_) {
      const Term weights = of_rank(node_[first + gate], 2);
      const bool is_quantized = weights.made_by<ops::Dequantize>() != nullptr;
      if (is_quantized && weights.operand(0).dtype() != DType::i8) fail("quantized weights must be int8");
      rows.push_back(is_quantized ? weights.operand(0) : weights);
      if (is_quantized) scales.push_back(ops::broadcast(weights.operand(1), {weights.dim(0)}));
    }
    const Term all = ops::concat(rows, 0);
    if (scales.empty()) return swap_last_axes(all);
    const Term zero_points = zeros(node_.builder(), all.dtype(), {all.dim(0)});
    return swap_last_axes(ops::dequantize(all, ops::concat(scales, 0), zero_points));
  }

  Term bias(std::int64_t gate) const {
    if (!node_.has(biases + gate)) fail("a gate has no bias");
    return node_.bias(biases + gate, node_.input(0), node_.input(input_weights + gate));
  }

  /// The integer kernel sums each gate in 16 bits, of which 12 are the fraction.
  Term saturated(Term sum) const { return is_integer_ ? clamp(sum, -8, 8 - 0x1p-12) : sum; }

  static Term clipped(Term x, double limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

  Term gate_sum(Term sums, Gate gate, Term cell) const {
    const Dim cells = sums.dim(1) / std::ssize(gates_);
    Term sum = ops::slice(sums, 1, (gate - gates_.front()) * cells, cells);
    const std::int64_t peephole = peepholes + std::min(gate, candidate);
    if (gate != candidate && node_.has(peephole)) sum = saturated(sum) + node_[peephole] * cell;
    if (node_.has(gains + gate)) sum = ops::layer_norm(sum, 1, 1e-8) * node_[gains + gate] + bias(gate);
    return saturated(sum);
  }

  Terms step(Term projected_input, Term recurrent, const Terms& states) const {
    const TensorInfo& cell_type = node_.input(cell_state);
    const Term sums = ops::matmul(real_of(states[0], node_.input(output_state)), recurrent) + projected_input;
    const Term cell = real_of(states[1], cell_type);
    const Term forget = ops::sigmoid(gate_sum(sums, forget_gate, cell));
    const Term input =
        gates_.front() == input_gate ? ops::sigmoid(gate_sum(sums, input_gate, cell)) : 1 - forget;
    const Term update = input * activated(gate_sum(sums, candidate, cell), activation_);
    const Term next = stored_as(clipped(forget * cell + update, cell_clip_), cell_type);
    const Term memory = real_of(next, cell_type);
    const Term gate = ops::sigmoid(gate_sum(sums, output_gate, memory));
    return {projected(gate * activated(memory, activation_)), next};
  }

  Term projected(Term hidden) const {
    const TensorInfo& result = node_.input(output_state);
    const TensorInfo& type =
        is_integer_ ? node_.frame().info(node_.operation().intermediates.back()) : result;
    const Term stored = stored_as(hidden, type);
    if (!node_.has(projection)) return stored;
    const Term y = ops::matmul(real_of(stored, type), swap_last_axes(of_rank(node_[projection], 2)));
    const Term sum = plus_optional(y, node_.bias(projection_bias, type, node_.input(projection)));
    return stored_as(clipped(sum, projection_clip_), result);
  }

  const Node& node_;
  std::int64_t activation_;
  double cell_clip_;
  double projection_clip_;
  /// The gates that the layer has. Without an input gate (CIFG), that gate is 1 - forget.
  Integers gates_;
  bool is_integer_;
};

Term lstm_step(const Node& node) {
  const auto options = node.options<schema::LSTMOptions>();
  if (schema::LSTMKernelType{options.kernel_type()} != schema::LSTMKernelType::FULL)
    fail("the basic kernel is not supported");
  return Lstm(node, options).run(/*is_time_major=*/true);
}

Term lstm_sequence(const Node& node) {
  const auto options = node.options<schema::UnidirectionalSequenceLSTMOptions>();
  if (options.diagonal_recurrent_tensors()) fail("diagonal recurrent weights are not supported");
  return Lstm(node, options).run(options.time_major());
}

/// SVDF factors a filter over features and time into `rank` pairs of vectors for each unit. Each call applies
/// the feature weights to one frame, and pushes the results onto the state, which has the latest few of each
/// filter. The time weights then apply to that history.
class Svdf {
 public:
  explicit Svdf(const Node& node)
      : node_(node),
        x_(of_rank(node.stored(frame), 2)),
        rank_(node.options<schema::SVDFOptions>().rank()),
        activation_(node.options<schema::SVDFOptions>().fused_activation_function()) {
    const Term weights = of_rank(node.stored(time_weights), 2);
    if (rank_ < 1 || weights.dim(0) % rank_ != 0)
      fail("its rank {} does not divide its {} filters", rank_, weights.dim(0));
    history_ = ops::reshape(node.state(state, x_.dim(0)), joined({x_.dim(0)}, weights.shape()));
  }

  Term run() const { return node_.input(frame).is_quantized() ? on_integers() : on_reals(); }

 private:
  enum Input : std::uint8_t { frame, feature_weights, time_weights, bias, state };

  Term on_reals() const {
    const Term history = push(ops::matmul(x_, swap_last_axes(of_rank(node_[feature_weights], 2))));
    return activated(plus_optional(sum_by_unit(history * node_[time_weights]), node_.optional(bias)),
                     activation_);
  }

  /// Follows TFLite's integer kernel bit for bit, since any rounding difference would stay in the state. That
  /// kernel leaves the activation to the range of its output.
  Term on_integers() const {
    const Term weights = of_rank(node_.stored(feature_weights), 2);
    if (x_.dtype() != DType::i8 || weights.dtype() != DType::i8 || history_.dtype() != DType::i16 ||
        node_.stored(time_weights).dtype() != DType::i16 || node_.output().dtype != DType::i8)
      fail("of the integer SVDFs, only that of int8 with int16 state and time weights is supported");
    const auto scale = [&](Input input) { return node_.input(input).scale(); };
    const auto centred = [](Term values, std::int64_t zero) {
      return fixed_point::centred(values, ops::scalar_of(values.builder(), zero, values.dtype()));
    };
    const Term features =
        ops::matmul(centred(x_, node_.input(frame).zero_point()), centred(swap_last_axes(weights), 0));
    const Term history = push(fixed_point::saturate(
        fixed_point::rescale(features, scale(frame) * scale(feature_weights) / scale(state)), DType::i16));
    Term sums =
        sum_by_unit(ops::cast(history, DType::i32) * ops::cast(node_.stored(time_weights), DType::i32));
    if (node_.has(bias)) sums = sums + node_.stored(bias);
    const TensorInfo& output = node_.output();
    const Term steps = fixed_point::rescale(sums, scale(state) * scale(time_weights) / output.scale());
    return fixed_point::saturate(steps + static_cast<double>(output.zero_point()), DType::i8);
  }

  /// Drops the oldest result of each filter and appends the newest. Returns [batch, filters, memory].
  Term push(Term newest) const {
    const Term history =
        ops::concat({ops::slice(history_, 2, 1, history_.dim(2) - 1), unsqueeze(newest, -1)}, 2);
    node_.update(state, merge_from(history, 1));
    return history;
  }

  Term sum_by_unit(Term products) const {
    const Shape units{products.dim(0), products.dim(1) / rank_};
    const Term rows = ops::reshape(products, joined(units, {products.dim(2) * rank_}));
    return ops::reshape(ops::reduce(ops::summing, rows, {2}), units);
  }

  const Node& node_;
  Term x_;
  std::int64_t rank_;
  std::int64_t activation_;
  Term history_;
};

}  // namespace

Operators recurrent_operators() {
  using enum BuiltinOperator;
  return {
      {LSTM, {lstm_step}},
      {RNN, {[](const Node& node) {
         return simple_rnn(node, node.options<schema::RNNOptions>().fused_activation_function(),
                           /*is_time_major=*/true);
       }}},
      {SVDF, {[](const Node& node) { return Svdf(node).run(); }}},
      {UNIDIRECTIONAL_SEQUENCE_LSTM, {lstm_sequence}},
      {UNIDIRECTIONAL_SEQUENCE_RNN, {[](const Node& node) {
         const auto options = node.options<schema::SequenceRNNOptions>();
         return simple_rnn(node, options.fused_activation_function(), options.time_major());
       }}},
  };
}

}  // namespace ingot::tflite
