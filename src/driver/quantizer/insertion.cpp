// Inserts `quantize` and `dequantize` nodes (the QDQ form, or fake quantization) where a plan says. A layer
// `x·w` becomes
//
//   dequantize(quantize(x / s)) · dequantize(quantized s * w) + bias_correction
//
// where `s` holds the smoothing factors. The result is still a float function, which any target can run, and
// which a CPU's passes turn into integer arithmetic.
#include "driver/quantizer/insertion.hpp"

#include "driver/quantizer/ranges.hpp"
#include "driver/quantizer/smoothing.hpp"
#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::quantization {
namespace {

using namespace ops;
using namespace passes::wildcards;
using graph::Builder;
using graph::Node;

Term fake_quantize(Term x, Term scale, Term zero_point, Granularity granularity, const Scheme& scheme) {
  return dequantize(quantize(x, scale, zero_point, granularity, true, {scheme.rounding}), scale, zero_point,
                    granularity);
}

Term with_static_range(Term x, Interval interval, const Scheme& scheme, const Encoding& encoding) {
  const Grid grid = grid_over(interval, encoding);
  const Term zero_point = constant(x.builder(), Tensor::of_reals(dtype_of(encoding), {}, {grid.zero_point}));
  return fake_quantize(x, scalar_like(x, grid.scale), zero_point, {}, scheme);
}

/// Returns the maximum or minimum of each block of `x`, in the shape of a scale. A partial block is padded
/// with zeros. Without blocks it reduces each item of the batch, so that the items do not change each other's
/// results.
Term extremes(const Combiner& how, Term x, Granularity granularity) {
  if (granularity.block_size == 0)
    return reshape(reduce(how, x, count_from(1, x.rank())), x.dim(0) == 1 ? Shape() : Shape{x.dim(0)});
  const Shape rows = part(x.shape(), 0, x.rank() - 1);
  const Dim blocks = ceil_divide(x.dim(-1), granularity.block_size);
  if (blocks == 1) return reduce(how, x, {x.rank() - 1});
  const Term whole = placed(x, x.rank() - 1, 0, blocks * granularity.block_size);
  return reshape(reduce(how, reshape(whole, joined(rows, {blocks, granularity.block_size})), {x.rank()}),
                 joined(rows, {blocks}));
}

/// Rounds positive floats up to powers of two.
Term power_of_two_from(Term positive) {
  constexpr std::int32_t fraction = (1 << 23) - 1;
  const Term bits = bitcast(positive, DType::i32);
  return bitcast(bit_and(bits + fraction, scalar_like(bits, ~fraction)), DType::f32);
}

/// Dynamic quantization: builds operators that compute `grid_over` at run time, and quantizes `x` with the
/// result.
Term with_dynamic_range(Term x, Granularity granularity, const Scheme& scheme, const Encoding& encoding) {
  const QuantRange range(encoding);
  const Term zero = scalar_like(x, 0);
  const Term low = encoding.symmetric ? Term() : minimum(extremes(minimizing, x, granularity), zero);
  const Term span = encoding.symmetric ? extremes(maximizing, absolute(x), granularity) * 2
                                       : maximum(extremes(maximizing, x, granularity), zero) - low;
  Term scale = maximum(span * (1.0 / range.steps), scalar_like(x, least_scale));
  if (encoding.power_of_two) scale = power_of_two_from(scale);
  const Term zero_point =
      encoding.symmetric ? scalar_like(x, range.middle) : range.lowest - ops::round(low / scale);
  return fake_quantize(x, scale, broadcast(cast(zero_point, dtype_of(encoding)), scale.shape()), granularity,
                       scheme);
}

const Tensor& weights_in(const Layer& layer) { return layer.weights()->producer()->as<Constant>()->value; }

Tensor transposed(const Tensor& matrix) {
  return matrix.shape().size() != 2
             ? matrix
             : matrix.view(permuted(matrix.shape(), {1, 0}), permuted(matrix.strides(), {1, 0}));
}

Term row_of(Builder& builder, const auto& numbers) {
  return constant(builder,
                  Tensor::of_reals(DType::f32, {std::ssize(numbers)}, {numbers.begin(), numbers.end()}));
}

Term decoded(Builder& builder, const EncodedWeights& weights, DType accumulator) {
  return dequantize(constant(builder, weights.quantized), constant(builder, weights.scales),
                    constant(builder, weights.zero_points), weights.granularity, accumulator);
}

const passes::Condition has_bias_first{
    "only the first operand is a constant row",
    [](Term y) { return passes::is_constant_row(y.operand(0)) && constant_value(y.operand(1)) == nullptr; }};
const passes::Condition has_two_biases{
    "a and b are constant rows, and the inner sum has no other use", [](const passes::Match& found) {
      return passes::is_constant_row(found[a]) && passes::is_constant_row(found[b]) &&
             found[contraction + a].has_one_use();
    }};

/// Merges each bias correction with the bias that follows it. Only sums are folded, since folding everything
/// would undo the quantization of the weights.
const passes::Rules bias_rules{
    {"put-bias-second", b + x, x + b, passes::exact, has_bias_first},
    {"merge-biases", contraction + a + b, contraction + (a + b), passes::rounds("a is a small correction"),
     has_two_biases},
    {"fold-sum", a + b, passes::fold_constant, passes::exact},
};

class Inserter {
 public:
  Inserter(const QuantPlan& plan, const Profile* profile, ChooseResult choose_result)
      : plan_(plan), profile_(profile), choose_(choose_result), quantized_(plan.layers.size()) {}

  std::vector<QuantizationReport::Layer> run() && {
    report_rows_ = mapped(plan_.layers, [](const Layer& layer) {
      const graph::Origins& origins = layer.node->origins;
      return QuantizationReport::Layer{origins, std::string(layer.node->op()->name()),
                                       weights_in(layer).elements(), "f32", layer.float_because};
    });
    for (const Activation& activation : plan_.activations) quantize_readers(activation);
    // The layers are replaced last, so that the plan's pointers stay valid until then.
    for (std::size_t position = 0; position < plan_.layers.size(); ++position) {
      const Layer& layer = plan_.layers[position];
      if (!layer.scheme) continue;
      if (layer.is_lookup()) quantize_table(position, *layer.scheme);
      replace(position);
    }
    return std::move(report_rows_);
  }

 private:
  /// Returns null if the activation has no statistics.
  const Statistics* statistics_of(const Activation& activation) const {
    if (!activation.is_observed) return nullptr;
    const auto found = profile_->activations.find(activation.name);
    if (found == profile_->activations.end()) {
      // No product reads this value. Quantizing it would only save time, so it can stay float.
      if (activation.products.empty()) return nullptr;
      fail("calibration saw nothing of {}; calibrate this model again, on data that reaches that layer",
           activation.name);
    }
    const bool fits = std::ranges::all_of(activation.products, [&](std::size_t position) {
      const Layer& layer = plan_.layers[position];
      return layer.weights()->shape().end()[-2] * layer.node->as<Contraction>()->column_groups() ==
             std::ssize(found->second.lows);
    });
    if (!fits) fail("the calibration profile is of another model: {} has other channels", activation.name);
    return &found->second;
  }

  /// Returns the node before which an activation is quantized. That is right after its producer if other
  /// readers share it, and otherwise its first product, which may be in a region.
  Node& insertion_point_for(const Activation& activation) const {
    if (activation.other_readers.empty()) return *plan_.layers[activation.products.front()].node;
    const Node* producer = activation.value->producer();
    return producer != nullptr ? *std::next(producer->position())
                               : activation.other_readers.front().node->block().nodes().front();
  }

  /// Chooses the granularity of dynamic scales. Each row of a matmul's input gets its own range, which costs
  /// nothing more and keeps the items of a batch independent.
  Granularity dynamic_granularity(const Activation& activation, const Encoding& encoding) const {
    const Layer& layer = plan_.layers[activation.products.front()];
    const std::int64_t last = std::ssize(activation.value->shape()) - 1;
    if (encoding.by == "group") return {last, encoding.group_size};
    const bool has_rows = std::ranges::all_of(activation.products, [&](std::size_t position) {
      return plan_.layers[position].node->as<MatMul>() != nullptr;
    });
    return has_rows ? Granularity{last, layer.weights()->shape().end()[-2].value()} : Granularity{};
  }

  static InputChannels input_of(const Activation& activation, Term x, const Statistics* statistics,
                                std::span<const Weights> readers) {
    if (statistics == nullptr) return activation.may_smooth ? guess_input(x, readers) : InputChannels();
    InputChannels input = describe_input(*statistics, activation.scheme);
    // Weights that several layers share must be quantized identically in each.
    if (!activation.may_smooth) return {.means = input.means};
    input.factors = choose_smoothing(*statistics, activation.scheme, readers);
    return input;
  }

  void quantize_readers(const Activation& activation) {
    const Scheme& scheme = activation.scheme;
    const Statistics* statistics = statistics_of(activation);
    if (statistics == nullptr && activation.products.empty()) return;
    const std::vector<Weights> weights = mapped(activation.products, [&](std::size_t position) {
      const Layer& layer = plan_.layers[position];
      Weights each(weights_in(layer), layer.node->as<Contraction>()->column_groups());
      if (activation.may_smooth && scheme.smoothing) each.centre();
      return each;
    });
    Builder builder(insertion_point_for(activation));
    const InputChannels input = input_of(activation, builder.term(activation.value), statistics, weights);
    if (const Node* producer = activation.value->producer()) builder.origins = producer->origins;
    Term x = builder.term(activation.value);
    if (!input.factors.empty()) {
      const auto reciprocals = mapped(input.factors, [](float factor) { return 1.0 / factor; });
      x = x * row_of(builder, reciprocals);
    }
    if (rounds_by_blocks(scheme)) {
      x = round_blocks(x);
    } else if (const auto& encoding = scheme.activations; encoding && activation.is_dynamic()) {
      x = with_dynamic_range(x, dynamic_granularity(activation, *encoding), scheme, *encoding);
    } else if (encoding && statistics != nullptr && !activation.is_inherited) {
      const Interval interval = input.factors.empty()
                                    ? choose_interval(*statistics, scheme)
                                    : smoothed_interval(*statistics, *encoding, input.factors);
      x = with_static_range(x, interval, scheme, *encoding);
    }

    for (const auto& [reader, operand] : activation.other_readers) reader->set_operand(operand, x.value());
    for (std::size_t i = 0; i < weights.size(); ++i)
      quantize_product(activation, activation.products[i], x.value(),
                       weights[i].encode(scheme.weights, input), weights[i].centres());
  }

  void quantize_product(const Activation& activation, std::size_t position, graph::Value* x,
                        const EncodedWeights& weights, const ByChannel& centres) {
    const Scheme& scheme = activation.scheme;
    Node& node = *plan_.layers[position].node;
    Builder builder(node);
    Term y = builder.add(node.op(), {builder.term(x), decoded(builder, weights, scheme.accumulator)});
    if (!centres.empty()) {
      const Term exact = builder.term(activation.value);
      y = y + reduce(summing, exact * row_of(builder, centres), {exact.rank() - 1});
    }
    // Each matrix of a batch of weights would need a correction of its own.
    const bool is_batch = node.as<MatMul>() != nullptr && weights.quantized.shape().size() > 2;
    if (activation.is_observed && scheme.bias_correction && !is_batch)
      y = y + row_of(builder, weights.bias_correction);
    quantized_[position] = y.value();

    const std::string input = scheme.activations ? describe(*scheme.activations) : "f32";
    report_rows_[position].precision =
        fmt::format("{}{} x {}", activation.is_dynamic() ? "dynamic " : "", input, describe(scheme.weights));
    report_rows_[position].weight_error = weights.error;
  }

  /// Quantizes an embedding table. Its rows are encoded like the columns of a product's weights.
  void quantize_table(std::size_t position, const Scheme& scheme) {
    const Layer& layer = plan_.layers[position];
    EncodedWeights table = Weights(transposed(weights_in(layer)), 1).encode(scheme.weights, {});
    for (Tensor* part : {&table.quantized, &table.scales, &table.zero_points}) *part = transposed(*part);
    if (!table.scales.shape().empty()) table.granularity.axis = 1 - table.granularity.axis;

    Builder builder(*layer.node);
    const Terms operands{decoded(builder, table, DType::i32), builder.term(layer.node->operand(1))};
    quantized_[position] = builder.add(layer.node->op(), operands).value();
    report_rows_[position].precision = describe(scheme.weights);
    report_rows_[position].weight_error = table.error;
  }

  void replace(std::size_t position) {
    Node& node = *plan_.layers[position].node;
    const std::vector<graph::Use> uses = node.result()->uses();
    Builder builder(*std::next(node.position()));
    builder.origins = node.origins;
    const Term result = choose_(position, builder.term(node.result()), builder.term(quantized_[position]));
    for (const auto& [reader, operand] : uses) reader->set_operand(operand, result.value());
  }

  const QuantPlan& plan_;
  const Profile* profile_;
  ChooseResult choose_;
  /// The quantized result of each layer.
  std::vector<graph::Value*> quantized_;
  std::vector<QuantizationReport::Layer> report_rows_;
};

}  // namespace

std::vector<QuantizationReport::Layer> insert_quantization(graph::Function& function, const QuantPlan& plan,
                                                           const Profile* profile) {
  const auto quantized_alone = [](std::size_t /*position*/, Term /*exact*/, Term quantized) {
    return quantized;
  };
  auto rows = Inserter(plan, profile, quantized_alone).run();
  passes::eliminate_dead_code(function);
  passes::rewrite(function, bias_rules);
  passes::eliminate_common_code(function);
  return rows;
}

void insert_alternatives(const QuantPlan& plan, const Profile& profile, ChooseResult choose_result) {
  Inserter(plan, &profile, choose_result).run();
}

}  // namespace ingot::quantization
