// RNN, GRU and LSTM.
#include "frontend/lowerings/layers/recurrent.hpp"
#include "frontend/lowerings/math/elementwise.hpp"
#include "frontend/onnx/operators/common.hpp"

namespace ingot::onnx {
namespace {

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
    {"LeakyRelu", [](Term x, double alpha, double) { return leaky_relu(x, ops::scalar_like(x, alpha)); },
     0.01},
    {"ThresholdedRelu",
     [](Term x, double alpha, double) { return ops::select(is_below(x, alpha), ops::scalar_like(x, 0), x); },
     1},
    {"ScaledTanh", [](Term x, double alpha, double beta) { return ops::tanh(x * beta) * alpha; }, 1, 1},
    {"HardSigmoid", [](Term x, double alpha, double beta) { return hard_sigmoid(x, alpha, beta); }, 0.2, 0.5},
    {"Elu", [](Term x, double alpha, double) { return elu(x, alpha); }, 1},
    {"Softsign", [](Term x, double, double) { return softsign(x); }},
    {"Softplus", [](Term x, double, double) { return softplus(x); }},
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

/// `defaults` names the activations of one direction.
Terms recurrent(Node& node, Cell cell, const Names& defaults) {
  using enum Direction;
  node.disregard({"output_sequence"});
  const auto direction = read_choice<Direction>(
      node, "direction", {{"forward", forward}, {"reverse", backward}, {"bidirectional", bidirectional}});
  Term recurrent_weights = of_rank(node[2], 3);
  if (node.has("hidden_size")) {
    const Shape shape{recurrent_weights.dim(0), recurrent_weights.dim(1), node.integer("hidden_size")};
    recurrent_weights = of_shape(recurrent_weights, shape, "for this hidden_size, the recurrent weights");
  }
  const bool is_lstm = cell == Cell::lstm || cell == Cell::lstm_coupled;
  const RecurrentLayer layer{.cell = cell,
                             .direction = direction,
                             .activations = read_activations(
                                 node, direction == bidirectional ? joined(defaults, defaults) : defaults),
                             .input_weights = node[1],
                             .recurrent_weights = recurrent_weights,
                             .biases = node.optional(3),
                             .initial_states = {node.optional(5), is_lstm ? node.optional(6) : Term()},
                             .lengths = node.optional(4),
                             .peepholes = is_lstm ? node.optional(7) : Term(),
                             .clip = node.has("clip") ? std::optional(node.real("clip")) : std::nullopt,
                             .is_batch_first = node.flag("layout")};
  return recurrent_layer(node.symbols(), node[0], layer);
}

Terms gru(Node& node) {
  return recurrent(node, node.flag("linear_before_reset") ? Cell::gru_reset_after : Cell::gru,
                   {"Sigmoid", "Tanh"});
}

Terms lstm(Node& node) {
  return recurrent(node, node.flag("input_forget") ? Cell::lstm_coupled : Cell::lstm,
                   {"Sigmoid", "Tanh", "Tanh"});
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", 3, gru},
      {"LSTM", 1, lstm},
      {"RNN", 1, [](Node& node) { return recurrent(node, Cell::rnn, {"Tanh"}); }},
  };
}

}  // namespace ingot::onnx
