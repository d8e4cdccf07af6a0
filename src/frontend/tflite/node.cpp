#include "frontend/tflite/node.hpp"

#include <cmath>

#include "ir/ops/quantization.hpp"

namespace ingot::tflite {
namespace {

/// The options that no translation needs to read.
const std::set<std::string_view> ignored_options{
    // The operation's tensors say the same.
    "depth_multiplier", "idx_out_type", "in_data_type", "num", "num_splits", "out_data_type", "out_type",
    "output_type", "quantized_bias_type", "values_count",
    // These choose among LiteRT's kernels, and do not change the result in real numbers.
    "asymmetric_quantize_inputs", "pot_scale_int16", "validate_indices",
    // A composite is translated from its decomposition.
    "composite_attributes", "composite_attributes_format", "name", "version"};

struct QuantizationTerms {
  Term scale;
  Term zero_point;
  ops::Granularity granularity;
};

QuantizationTerms quantization_of(const TensorInfo& tensor, Term x) {
  const std::vector<double> scales = tensor.scales.reals();
  Integers zeros = tensor.zero_points.elements() > 0 ? tensor.zero_points.integers() : Integers{0};
  if (zeros.size() == 1) zeros.resize(scales.size(), zeros.front());
  if (zeros.size() != scales.size())
    fail("the tensor {} has {} scales and {} zero points", quote(tensor.name), scales.size(), zeros.size());
  for (const double scale : scales) {
    if (!std::isfinite(scale) || scale < 0) fail("the tensor {} has the scale {}", quote(tensor.name), scale);
  }
  for (const std::int64_t zero : zeros) {
    if (!ops::fits(zero, tensor.dtype))
      fail("the tensor {} of {} has the zero point {}", quote(tensor.name), tensor.dtype, zero);
  }
  const Integers shape = scales.size() > 1 ? tensor.scales.shape() : Integers();
  return {ops::constant(x.builder(), Tensor::of_reals(DType::f32, shape, scales)),
          ops::constant(x.builder(), Tensor::of_integers(tensor.dtype, shape, zeros)),
          {shape.empty() ? 0 : tensor.quantized_axis}};
}

/// Casts between integer types, and keeps symbolic dims symbolic.
Term as_integers(Term x, DType dtype) {
  const auto* known = x.made_by<ops::Dims>();
  const bool holds_dims = known != nullptr && (dtype == DType::i32 || dtype == DType::i64);
  return holds_dims && x.dtype() != dtype ? ops::dims(x.builder(), {dtype, x.shape()}, known->values)
                                          : ops::cast(x, dtype);
}

}  // namespace

Term real_of(Term stored, const TensorInfo& tensor) {
  if (!tensor.is_quantized()) return stored;
  const auto [scale, zero_point, granularity] = quantization_of(tensor, stored);
  return ops::dequantize(stored, scale, zero_point, granularity);
}

Term stored_as(Term real, const TensorInfo& tensor) {
  if (is_integer(real.dtype()) && is_integer(tensor.dtype)) return as_integers(real, tensor.dtype);
  if (real.dtype() == tensor.dtype) return real;
  if (!tensor.is_quantized())
    fail("it gives {} for the tensor {}, which holds {}", real.type(), quote(tensor.name), tensor.dtype);
  const auto [scale, zero_point, granularity] = quantization_of(tensor, real);
  return ops::quantize(ops::cast(real, DType::f32), scale, zero_point, granularity, true, {"away"});
}

Term activated(Term x, std::int64_t activation) {
  using enum schema::ActivationFunctionType;
  const schema::ActivationFunctionType function{activation};
  switch (function) {
    case NONE: return x;
    case RELU: return ops::relu(x);
    case RELU_N1_TO_1: return clamp(x, -1, 1);
    case RELU6: return clamp(x, 0, 6);
    case TANH: return ops::tanh(x);
    default: fail("the fused activation {} is not supported", function);
  }
}

Node::Node(Translator& translator, Frame& frame, const Operation& operation)
    : translator_(translator), frame_(frame), operation_(operation) {
  // Reading the inputs builds their constants here, and not in a region that the translation opens.
  Terms integers;
  for (const std::int64_t tensor : operation.inputs) {
    const Term x = tensor != no_tensor && !frame.info(tensor).is_variable ? frame.read(tensor) : Term();
    if (x && x.dtype() == DType::i32) integers.push_back(x);
  }
  is_on_dims_ = ops::symbolic_values(integers) &&
                std::ranges::any_of(integers, [](Term x) { return x.made_by<ops::Dims>() != nullptr; });
}

bool Node::has(std::size_t input) const {
  return input < operation_.inputs.size() && operation_.inputs[input] != no_tensor;
}

std::int64_t Node::tensor_index(std::size_t input) const {
  if (!has(input)) fail("its input {} is missing", input);
  return operation_.inputs[input];
}

const TensorInfo& Node::output(std::size_t output) const {
  if (output >= operation_.outputs.size()) fail("its output {} is missing", output);
  return frame_.info(operation_.outputs[output]);
}

Term Node::operator[](std::size_t input) const {
  const Term x = real_of(stored(input), this->input(input));
  return is_on_dims_ && x.dtype() == DType::i32 ? as_integers(x, DType::i64) : x;
}

Terms Node::inputs() const {
  const std::int64_t count = std::max<std::int64_t>(std::ssize(operation_.inputs), 1);
  return mapped(count_from(0, count), [&](std::int64_t input) { return (*this)[input]; });
}

Terms Node::all_stored(std::size_t first) const {
  Terms terms;
  for (std::size_t input = first; input < operation_.inputs.size(); ++input) terms.push_back(stored(input));
  return terms;
}

Term Node::bias(std::size_t input, const TensorInfo& factor, const TensorInfo& weights) const {
  if (!has(input) || is_float(stored(input).dtype()) || !factor.is_quantized()) return optional(input);
  const double factor_scale = factor.scales.reals().front();
  const TensorInfo bias_info{.name = this->input(input).name,
                             .dtype = stored(input).dtype(),
                             .scales = Tensor::of_reals(DType::f32, weights.scales.shape(),
                                                        mapped(weights.scales.reals(), [&](double scale) {
                                                          return scale * factor_scale;
                                                        }))};
  return real_of(flattened(stored(input)), bias_info);
}

Term Node::state(std::size_t input, const Dim& batch) const {
  // If the batch is symbolic, a converter gives the variable one row. Ingot gives it one for each item.
  const auto variable = translator_.variables.survey().number_of(this->input(input));
  const bool is_symbolic = variable && contains(translator_.function.input_symbols(), batch);
  const Term value = of_rank(is_symbolic ? translator_.variables.read(*variable, batch) : stored(input), 2);
  builder().require_equal(value.dim(0), batch,
                          fmt::format("the variable {} does not have a row for each item of the batch",
                                      quote(this->input(input).name)));
  return ops::reshape(value, {batch, value.dim(1)});
}

void Node::update(std::size_t input, Term real) const {
  if (!this->input(input).is_variable) fail("its state {} is not a variable", quote(this->input(input).name));
  frame_.write(tensor_index(input), stored_as(real, this->input(input)));
}

std::vector<Dim> Node::dims(std::size_t input, Range range) const {
  return dims_in(symbols(), stored(input), range);
}

Integers Node::integers(std::size_t input) const {
  const auto known = known_dims(stored(input));
  const auto values = known ? to_integers(*known) : std::nullopt;
  if (!values) fail("its input {} decides the form of its result, so it must be a constant", input);
  return *values;
}

std::int64_t Node::axis(std::size_t input, std::int64_t rank) const {
  const Integers axes = integers(input);
  if (axes.size() != 1) fail("it has {} axes where it takes one", axes.size());
  return normalize_axis(axes.front(), rank);
}

void Node::expect_numbers() const {
  for (const std::int64_t tensor : joined(operation_.inputs, operation_.outputs)) {
    if (tensor != no_tensor && frame_.info(tensor).kind != TensorInfo::Kind::number)
      fail("it takes only real numbers, which the tensor {} does not hold", quote(frame_.info(tensor).name));
  }
}

void Node::finish(const Terms& results) const {
  for (const std::string& option : operation_.options.unread_fields()) {
    if (!ignored_options.contains(option)) fail("its option {} is not supported", option);
  }
  if (std::ssize(results) != output_count())
    fail("it has {} outputs where it should have {}", output_count(), results.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    frame_.write(operation_.outputs[i], stored_as(results[i], output(i)));
}

}  // namespace ingot::tflite
