// Activation functions, and the gated linear units that are made of them.
#include "frontend/lowerings/math/elementwise.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/composites.hpp"

namespace ingot::onnx {
namespace {

Term swish(Node& node, Term x) { return x * ops::sigmoid(x * node.real("alpha", 1)); }
Term gelu(Node& node, Term x) { return ops::gelu(x, node.choice("approximate", {"none", "tanh"}) == "tanh"); }

Term celu(Node& node, Term x) {
  const Term alpha = ops::scalar_like(x, node.real("alpha", 1));
  return ops::select(is_below(x, 0), ops::expm1(x / alpha) * alpha, x);
}

Term selu(Node& node, Term x) {
  return elu(x, node.real("alpha", 1.67326319217681884765625)) *
         node.real("gamma", 1.05070102214813232421875);
}

/// Before opset 7, a vector of slopes runs along the channels.
Term parametric_relu(Node& node) {
  const Term x = node[0];
  const bool is_per_channel = node.opset() < 7 && node[1].rank() == 1 && x.rank() > 1;
  return ops::broadcast(leaky_relu(x, is_per_channel ? along(node[1], 1, x.rank()) : node[1]), x.shape());
}

Term shrink(Node& node) {
  const Term x = is_float(node[0].dtype()) ? ops::widened(node[0]) : ops::cast(node[0], DType::f64);
  const double bias = node.real("bias", 0);
  const double threshold = node.real("lambd", 0.5);
  const Term upper = keep(is_above(x, threshold), x - bias, 0);
  return ops::cast(ops::select(is_below(x, -threshold), x + bias, upper), node[0].dtype());
}

template <Term (*Gate)(Node&, Term)>
Term gated(Node& node, Term x) {
  const Term value = ops::widened(of_shape(node[1], x.shape(), "the gated value"));
  return Gate(node, x) * value;
}

}  // namespace

Operators activation_operators() {
  return {
      {"Celu", 12, widening(celu)},
      {"Elu", 6, widening([](Node& node, Term x) { return elu(x, node.real("alpha", 1)); })},
      {"GeGLU", 29, widening(gated<gelu>)},
      {"Gelu", 20, [](Node& node) { return gelu(node, node[0]); }},
      {"HardSigmoid", 6, widening([](Node& node, Term x) {
         return hard_sigmoid(x, node.real("alpha", 0.2), node.real("beta", 0.5));
       })},
      {"HardSwish", 14, widening(hard_swish)},
      {"LeakyRelu", 6, widening([](Node& node, Term x) {
         return leaky_relu(x, ops::scalar_like(x, node.real("alpha", 0.01)));
       })},
      {"Mish", 18, widening(mish)},
      {"PRelu", 6, parametric_relu},
      {"Selu", 6, widening(selu)},
      {"Shrink", 9, shrink},
      {"Softplus", 1, widening(softplus)},
      {"Softsign", 1, widening(softsign)},
      {"SwiGLU", 28, widening(gated<swish>)},
      {"Swish", 24, widening(swish)},
      {"ThresholdedRelu", 10,
       widening([](Node& node, Term x) { return keep(is_above(x, node.real("alpha", 1)), x, 0); })},
  };
}

}  // namespace ingot::onnx
