#include "tolerance.hpp"

#include <cmath>
#include <numbers>

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/elementwise.hpp"
#include "transform/passes.hpp"

namespace ingot::testing {
namespace {

/// The compiled result's largest error may be this many times that of the samples.
constexpr double largest_error_factor = 2.5;
/// The same for the root mean square, which varies much less from one sample to the next.
constexpr double typical_error_factor = 1.5;
/// A small result is sampled more often, so that the estimates rest on about this many elements.
constexpr std::int64_t sampled_elements = 256;
constexpr std::int64_t most_samples = 32;

/// Whether a value is a factor of a contraction or of attention, perhaps after it has been moved.
bool is_factor(const graph::Value* value) {
  return std::ranges::any_of(value->uses(), [](const graph::Use& use) {
    if (use.node->as<ops::Movement>() != nullptr) return is_factor(use.node->result());
    return use.node->as<ops::Contraction>() != nullptr ||
           (use.node->as<ops::Attention>() != nullptr && use.operand <= ops::Attention::value);
  });
}

/// Returns the dtype to which compiled code may round a value. Every reader of a factor may see it rounded,
/// since it is stored only once.
DType rounding_of(const graph::Value* value, DType product_dtype) {
  return value->dtype() == DType::f32 && is_factor(value) ? product_dtype : value->dtype();
}

/// Whether a node computes one float result from its operands, and can do so in f32.
bool is_float_arithmetic(const graph::Node& node) {
  const bool computes = node.as<ops::Elementwise>() != nullptr || node.as<ops::Reduction>() != nullptr ||
                        node.as<ops::Composite>() != nullptr;
  return computes && node.as<ops::Bitcast>() == nullptr && node.results().size() == 1 &&
         is_float(node.result()->dtype());
}

/// Returns a copy of a function in which arithmetic is done in f32, on operands that each have a rounding
/// error. An operand `x` becomes `round(x * shift) / shift`. That error is as large as the usual one, but
/// differs with `shift`, and is there even if `x` is exact in the narrow dtype.
graph::Function with_rounding_errors(const graph::Function& original, DType product_dtype, double shift) {
  graph::Function function = passes::specialize(original, {});
  // The dtypes are found first, because rewriting a node changes the uses of its operands.
  std::vector<std::pair<graph::Node*, std::vector<DType>>> roundings;
  graph::for_each_block(*function.body, [&](graph::Block& block) {
    for (graph::Node& node : block.nodes()) {
      if (!is_float_arithmetic(node)) continue;
      const auto dtypes = mapped(node.operands(), [&](auto* x) { return rounding_of(x, product_dtype); });
      if (std::ranges::any_of(dtypes, is_narrow_float)) roundings.emplace_back(&node, dtypes);
    }
  });
  for (const auto& [node, dtypes] : roundings) {
    graph::Builder builder(*node);
    graph::Terms operands = builder.terms(node->operands());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (is_narrow_float(dtypes[i]))
        operands[i] = ops::widened(ops::cast(ops::widened(operands[i]) * shift, dtypes[i])) * (1 / shift);
    }
    const graph::Term result = ops::cast(builder.add(node->op(), operands), node->result()->dtype());
    node->result()->replace_uses_with(result.value());
    node->block().erase(*node);
  }
  return function;
}

/// Returns a shift in (1/2, 1). Multiples of the golden ratio spread the shifts evenly for any count.
double shift_for(std::int64_t sample) {
  return std::exp2(-std::fmod(static_cast<double>(sample + 1) * std::numbers::phi, 1));
}

}  // namespace

bool are_same(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

Reference::Reference(Tensor value, DType coarsest, const std::vector<Tensor>& samples)
    : value_(std::move(value)) {
  if (!is_float(value_.dtype())) return;
  const std::vector<double> wanted = value_.reals();
  double scale = 1;
  for (const double element : wanted)
    scale = std::isfinite(element) ? std::max(scale, std::abs(element)) : scale;
  constexpr int lost_bits = 7;
  reordering_ = std::ldexp(scale, lost_bits - traits(arithmetic_dtype(value_.dtype())).fraction_bits);
  if (!is_narrow_float(coarsest)) return;

  double squares = 0;
  double count = 0;
  for (const Tensor& sample : samples) {
    if (sample.type() != value_.type()) continue;  // Its shape depends on the data.
    const std::vector<double> elements = sample.reals();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const double error = std::abs(elements[i] - wanted[i]);
      if (!std::isfinite(error)) continue;
      largest_noise_ = std::max(largest_noise_, error);
      squares += error * error;
      ++count;
    }
  }
  typical_noise_ = std::sqrt(squares / std::max(count, 1.0));
  // However noisy the samples are, the bound is at most 4 units in the last place of the largest element.
  const double most = std::ldexp(scale, 2 - traits(coarsest).fraction_bits);
  largest_noise_ = std::min(largest_noise_, (most - reordering_) / largest_error_factor);
}

::testing::AssertionResult Reference::accepts(const Tensor& got, const std::set<std::size_t>& excused) const {
  if (got.type() != value_.type())
    return ::testing::AssertionFailure()
           << "it is " << to_string(got.type()) << ", not " << to_string(value_.type());
  if (!is_float(got.dtype())) {
    if (got.integers() == value_.integers()) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "it is " << ::testing::PrintToString(got.integers()) << ", not "
                                         << ::testing::PrintToString(value_.integers());
  }

  const std::vector<double> actual = got.reals();
  const std::vector<double> wanted = value_.reals();
  double squares = 0;
  double largest = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (are_same(actual[i], wanted[i]) || excused.contains(i)) continue;
    // The least error may tip the result's own rounding, by one unit in its last place.
    const double last_place =
        std::ldexp(std::isfinite(wanted[i]) ? std::abs(wanted[i]) : 0, -traits(got.dtype()).fraction_bits);
    const double bound = std::max(reordering_ + (largest_error_factor * largest_noise_), last_place);
    const double error = std::abs(actual[i] - wanted[i]);
    if (std::isnan(error) || error > bound) {
      return ::testing::AssertionFailure() << fmt::format("element {} is {}, which is more than {} from {}",
                                                          i, actual[i], bound, wanted[i]);
    }
    squares += error * error;
    largest = std::max(largest, error);
  }
  // The worst element has had its own check, and would swamp the mean of a small result.
  const double count = std::max(static_cast<double>(wanted.size()), 1.0);
  const double typical = std::sqrt(std::max(squares - (largest * largest), 0.0) / count);
  const double bound = reordering_ + (typical_error_factor * typical_noise_);
  if (typical <= bound) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << fmt::format("the root mean square of the errors is {}, which is more than {}", typical, bound);
}

std::vector<Reference> interpret(const graph::Function& function, const std::vector<Tensor>& inputs,
                                 DType product_dtype) {
  const std::vector<Tensor> results = interpreter::run(function, inputs);
  const auto coarsest_of = [&](const Tensor& result) {
    return result.dtype() == DType::f32 ? product_dtype : result.dtype();
  };
  std::int64_t count = 0;
  for (const Tensor& result : results) {
    if (result.elements() > 0 && is_narrow_float(coarsest_of(result)))
      count = std::max(count, 1 + (sampled_elements / result.elements()));
  }
  const auto runs = mapped(count_from(0, std::min(count, most_samples)), [&](std::int64_t sample) {
    return interpreter::run(with_rounding_errors(function, product_dtype, shift_for(sample)), inputs);
  });
  return mapped(count_from(0, std::ssize(results)), [&](std::int64_t i) {
    const auto samples = mapped(runs, [&](const std::vector<Tensor>& run) { return run[i]; });
    return Reference(results[i], coarsest_of(results[i]), samples);
  });
}

}  // namespace ingot::testing
