// RNN, GRU and LSTM. Each direction is a loop over time whose only contractions are with the recurrent
// weights: the inputs' share of every gate is one product, made before the loop.
#include "frontend/onnx/operators/formulas.hpp"
#include "frontend/onnx/operators/repetition.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::onnx {
namespace {

using ops::scalar_like;
using Activation = std::function<Term(Term)>;

struct ActivationKind {
  std::string_view name;
  Term (*apply)(Term x, double alpha, double beta);
  /// The defaults of the parameters that it has.
  std::optional<double> alpha;
  std::optional<double> beta;
};

constexpr auto activation_kinds = std::to_array<ActivationKind>({
    {"Relu", [](Term x, double, double) { return ops::relu(x); }},
    {"Tanh", [](Term x, double, double) { return ops::tanh(x); }},
    {"Sigmoid", [](Term x, double, double) { return ops::sigmoid(x); }},
    {"Affine", [](Term x, double alpha, double beta) { return x * alpha + beta; }, 1, 0},
    {"LeakyRelu", [](Term x, double alpha, double) { return formulas::leaky(x, scalar_like(x, alpha)); },
     0.01},
    {"ThresholdedRelu",
     [](Term x, double alpha, double) {
       return ops::select(ops::less(x, scalar_like(x, alpha)), scalar_like(x, 0), x);
     },
     1},
    {"ScaledTanh", [](Term x, double alpha, double beta) { return ops::tanh(x * beta) * alpha; }, 1, 1},
    {"HardSigmoid", [](Term x, double alpha, double beta) { return formulas::hard_sigmoid(x, alpha, beta); },
     0.2, 0.5},
    {"Elu", [](Term x, double alpha, double) { return formulas::elu(x, alpha); }, 1},
    {"Softsign", [](Term x, double, double) { return formulas::softsign(x); }},
    {"Softplus", [](Term x, double, double) { return formulas::softplus(x); }},
});

/// The alphas and betas go, in order, to the activations that have such a parameter.
std::vector<Activation> read_activations(Node& node, const Names& defaults) {
  const Names names = node.strings("activations", defaults);
  if (names.size() < defaults.size())
    fail("it has {} activations where it should have {}", names.size(), defaults.size());
  Reals alphas = node.reals("activation_alpha", Reals());
  Reals betas = node.reals("activation_beta", Reals());
  const auto take = [](Reals& given, std::optional<double> fallback) {
    if (!fallback || given.empty()) return fallback.value_or(0);
    const double first = given.front();
    given.erase(given.begin());
    return first;
  };
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return mapped(part(names, 0, defaults.size()), [&](std::string_view name) -> Activation {
    const auto* kind = std::ranges::find_if(activation_kinds, [&](const ActivationKind& known) {
      return std::ranges::equal(known.name, name, {}, lower, lower);
    });
    if (kind == activation_kinds.end()) fail("the activation {} is not supported", quote(name));
    return [kind, alpha = take(alphas, kind->alpha), beta = take(betas, kind->beta)](Term x) {
      return kind->apply(x, alpha, beta);
    };
  });
}

/// One direction of a layer. Gates lie side by side along the last axis.
struct Cell {
  Dim hidden;
  /// [hidden, gates × hidden]
  Term recurrence;
  Term recurrent_bias;
  Term peepholes;
  std::vector<Activation> activations;
  std::optional<double> clip;

  Term gates(Term all, std::int64_t first, std::int64_t count = 1) const {
    return ops::slice(all, all.rank() - 1, first * hidden, count * hidden);
  }
  Term activate(std::size_t activation, Term x) const {
    return activations[activation](clip ? formulas::clamp(x, -*clip, *clip) : x);
  }
};

/// Gives the next states, the hidden one first, from the inputs' share of the gates at one time.
using Step = std::function<Terms(Term inputs, const Terms& states)>;

struct CellKind {
  std::int64_t gates;
  std::int64_t states;
  /// How many of the first gates simply add their recurrent bias, which can then join the inputs' share.
  std::int64_t plain_gates;
  Names activations;
  /// Builds, before the loop, what does not change in it.
  std::function<Step(const Cell&)> prepare;
};

Step plain_step(const Cell& cell) {
  return [=](Term inputs, const Terms& states) -> Terms {
    return {cell.activate(0, ops::matmul(states[0], cell.recurrence) + inputs)};
  };
}

Term updated(Term state, Term update, Term candidate) { return (1 - update) * candidate + update * state; }

/// The gates are update, reset and candidate. The state is reset before the candidate's product.
Step gated_step(const Cell& cell) {
  const Term gating = cell.gates(cell.recurrence, 0, 2);
  const Term proposing = cell.gates(cell.recurrence, 2);
  const Term bias = cell.gates(cell.recurrent_bias, 2);
  return [=](Term inputs, const Terms& states) -> Terms {
    const Term gates = cell.activate(0, ops::matmul(states[0], gating) + cell.gates(inputs, 0, 2));
    const Term recalled = ops::matmul(cell.gates(gates, 1) * states[0], proposing) + bias;
    return {updated(states[0], cell.gates(gates, 0), cell.activate(1, recalled + cell.gates(inputs, 2)))};
  };
}

/// The same with the reset after the product, so that one product serves all three gates.
Step late_gated_step(const Cell& cell) {
  const Term bias = cell.gates(cell.recurrent_bias, 2);
  return [=](Term inputs, const Terms& states) -> Terms {
    const Term products = ops::matmul(states[0], cell.recurrence);
    const auto gate = [&](std::int64_t number) {
      return cell.activate(0, cell.gates(products, number) + cell.gates(inputs, number));
    };
    const Term update = gate(0);
    const Term recalled = gate(1) * (cell.gates(products, 2) + bias);
    return {updated(states[0], update, cell.activate(1, recalled + cell.gates(inputs, 2)))};
  };
}

/// The gates are input, output, forget and candidate, and the first three may have peepholes.
Step memory_step(const Cell& cell, bool couples_gates) {
  return [=](Term inputs, const Terms& states) -> Terms {
    const Term sums = ops::matmul(states[0], cell.recurrence) + inputs;
    const auto gate = [&](std::int64_t number, Term memory) {
      const Term sum = cell.gates(sums, number);
      return cell.activate(0, cell.peepholes ? sum + cell.gates(cell.peepholes, number) * memory : sum);
    };
    const Term input = gate(0, states[1]);
    const Term forget = couples_gates ? scalar_like(input, 1) - input : gate(2, states[1]);
    const Term memory = forget * states[1] + input * cell.activate(1, cell.gates(sums, 3));
    return {gate(1, memory) * cell.activations[2](memory), memory};
  };
}

/// The hidden state at each time, and then the last states. An item of the batch keeps its states, and gives
/// zeros, at times past its length. Going backward, those times come first.
Terms run_through_time(Node& node, const Step& step, Term inputs, const Terms& initial, Term lengths,
                       bool is_backward) {
  const Dim count = inputs.dim(0);
  const auto is_before_end = [&](const Dim& time) {
    return ops::less(ops::scalar_of(node.builder(), time, DType::i64), lengths);
  };
  const auto or_zeros = [](Term condition, Term x) { return ops::select(condition, x, scalar_like(x, 0)); };
  Terms results = repeat(node, count, initial, 1, [&](const Dim& turn, const Terms& states) {
    const Dim time = is_backward ? count - 1 - turn : turn;
    Terms next = step(row_at(inputs, time), states);
    if (!lengths) return joined(next, {next[0]});
    const Term is_running = is_before_end(time);
    const Term output = or_zeros(is_running, next[0]);
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = ops::select(is_running, next[i], states[i]);
    return joined(next, {output});
  });
  const Term outputs = is_backward ? reversed_rows(results.back()) : results.back();
  results.pop_back();
  // As in ONNX Runtime, an item without any time ends with zeros.
  if (lengths) results = mapped(results, [&](Term state) { return or_zeros(is_before_end(0), state); });
  return joined({outputs}, results);
}

/// `x`, typed as the shape that it must have.
Term with_shape(Term x, const Shape& shape, std::string_view name) {
  if (!x) return x;
  const std::string fault = fmt::format("{} is {} where it should have the shape {}", name, x.type(), shape);
  if (x.shape().size() != shape.size()) throw Error(fault);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    x.builder().require_equal(x.dim(axis), shape[axis], fault);
  return ops::reshape(x, shape);
}

/// The items' lengths, as a column.
Term checked_lengths(Node& node, Term given, const Dim& longest) {
  const Term lengths = ops::cast(given, DType::i64);
  const Term is_valid =
      ops::bit_and(ops::less_equal(scalar_like(lengths, 0), lengths),
                   ops::less_equal(lengths, ops::scalar_of(node.builder(), longest, DType::i64)));
  ops::guard(node.symbols(), ops::reduce(ops::minimizing, is_valid, {0}), "sequence_lens is out of range");
  return ops::reshape(lengths, {lengths.dim(0), 1});
}

/// The inputs' share of the gates. Past an item's length it is zeros, so that predication skips those rows.
Term input_share(Term features, Term weights, Term bias, Term lengths) {
  if (!lengths) return ops::matmul(features, weights) + bias;
  const Shape items = part(features.shape(), 0, 2);
  const Term times = ops::iota(features.builder(), items[0]);
  const Term is_running = ops::less(ops::reshape(times, {items[0], 1}), ops::reshape(lengths, {items[1]}));
  const Term share = ops::matmul(ops::reshape(features, {product(items), features.dim(2)}), weights) + bias;
  return ops::reshape(
      ops::select(ops::reshape(is_running, {product(items), 1}), share, scalar_like(share, 0)),
      joined(items, {weights.dim(1)}));
}

Terms layer(Node& node, const CellKind& kind) {
  node.disregard({"output_sequence"});
  const std::string_view direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
  const bool is_batch_first = node.flag("layout");
  // Narrow floats would lose more at every step.
  const DType dtype = arithmetic_dtype(node[0].dtype());
  const auto input = [&](std::size_t number) {
    return node.has_input(number) ? ops::cast(node[number], dtype) : Term();
  };
  const auto time_first = [&](Term x) { return x && is_batch_first ? ops::transpose(x, {1, 0, 2}) : x; };
  if (node[0].rank() != 3 || node[1].rank() != 3 || node[2].rank() != 3) fail("X, W and R must have rank 3");

  const Term x = time_first(input(0));
  const Dim& batch = x.dim(1);
  const Dim hidden = node.has("hidden_size") ? node.integer("hidden_size") : node[2].dim(2);
  const Dim width = kind.gates * hidden;
  const auto or_zeros = [&](Term given, const Shape& shape, std::string_view name) {
    return given ? with_shape(given, shape, name) : ingot::formulas::zeros(node.builder(), dtype, shape);
  };
  const Term weights = with_shape(input(1), {directions, width, node[1].dim(2)}, "W");
  const Term features = with_shape(x, {x.dim(0), batch, weights.dim(2)}, "X");
  const Term recurrences = with_shape(input(2), {directions, width, hidden}, "R");
  const Term biases = or_zeros(input(3), {directions, 2 * width}, "B");
  const Term peepholes = kind.states == 2 ? with_shape(input(7), {directions, 3 * hidden}, "P") : Term();
  const Terms initial = mapped(count_from(0, kind.states), [&](std::int64_t i) {
    return or_zeros(time_first(input(5 + i)), {directions, batch, hidden}, "an initial state");
  });
  const Term lengths = node.has_input(4)
                           ? checked_lengths(node, with_shape(node[4], {batch}, "sequence_lens"), x.dim(0))
                           : Term();
  const auto activations =
      read_activations(node, directions == 2 ? joined(kind.activations, kind.activations) : kind.activations);
  const auto clip = node.has("clip") ? std::optional(node.real("clip")) : std::nullopt;

  const std::vector<Terms> runs = mapped(count_from(0, directions), [&](std::int64_t side) {
    const auto own = [&](Term both) { return both ? row_at(both, side) : both; };
    const std::size_t each = kind.activations.size();
    const Cell cell{hidden,
                    ops::transpose(own(recurrences), {1, 0}),
                    ops::slice(own(biases), 0, width, width),
                    own(peepholes),
                    part(activations, side * each, (side + 1) * each),
                    clip};
    const Term bias = cell.gates(own(biases), 0, kind.gates) +
                      ops::pad(cell.gates(cell.recurrent_bias, 0, kind.plain_gates), {0},
                               {(kind.gates - kind.plain_gates) * hidden}, scalar_like(x, 0));
    const Term inputs = input_share(features, ops::transpose(own(weights), {1, 0}), bias, lengths);
    return run_through_time(node, kind.prepare(cell), inputs, mapped(initial, own), lengths,
                            side == 1 || direction == "reverse");
  });
  return mapped(count_from(0, kind.states + 1), [&](std::int64_t output) {
    const Term both = ops::concat(
        mapped(runs, [&](const Terms& run) { return ops::with_rank(run[output], run[output].rank() + 1); }),
        0);
    const Integers of_all_times = is_batch_first ? Integers{2, 1, 0, 3} : Integers{1, 0, 2, 3};
    return ops::cast(output == 0 ? ops::transpose(both, of_all_times) : time_first(both), node[0].dtype());
  });
}

Terms plain_layer(Node& node) {
  return layer(node,
               {.gates = 1, .states = 1, .plain_gates = 1, .activations = {"Tanh"}, .prepare = plain_step});
}

Terms gated_layer(Node& node) {
  const auto prepare = node.flag("linear_before_reset") ? late_gated_step : gated_step;
  return layer(
      node,
      {.gates = 3, .states = 1, .plain_gates = 2, .activations = {"Sigmoid", "Tanh"}, .prepare = prepare});
}

Terms memory_layer(Node& node) {
  const auto prepare = [&](const Cell& cell) { return memory_step(cell, node.flag("input_forget")); };
  return layer(node, {.gates = 4,
                      .states = 2,
                      .plain_gates = 4,
                      .activations = {"Sigmoid", "Tanh", "Tanh"},
                      .prepare = prepare});
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", 3, gated_layer},
      {"LSTM", 1, memory_layer},
      {"RNN", 1, plain_layer},
  };
}

}  // namespace ingot::onnx
