#include "driver/quantizer/errors.hpp"

#include <cmath>

#include "driver/quantizer/insertion.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"

namespace ingot::quantization {
namespace {

using driver::load_here;
using driver::run_on_tensors;
using graph::Term;

/// The limit on samples for per-layer errors. It is low because each layer costs a run on each sample.
constexpr std::size_t most_samples_by_layer = 4;

double relative_error(double noise, double signal) {
  if (std::isnan(noise)) return std::numeric_limits<double>::infinity();
  return noise == 0 ? 0 : std::sqrt(noise / signal);
}

/// Accumulates the error of one output over any number of runs: the relative RMS error and top-1 agreement
/// for floats, and the fraction of wrong elements for other dtypes.
class ErrorSum {
 public:
  explicit ErrorSum(std::string name) : name_(std::move(name)) {}

  void add(const Tensor& actual, const Tensor& expected) {
    is_float_ = is_float(expected.dtype());
    const std::vector<double> exact = expected.reals();
    // If an output's shape depends on data and has changed, all its elements count as wrong.
    const bool is_alike = actual.shape() == expected.shape();
    const std::vector<double> near = is_alike ? actual.reals() : std::vector<double>(exact.size());
    for (std::size_t i = 0; i < exact.size(); ++i) {
      if (!is_float_) {
        noise_ += is_alike && near[i] == exact[i] ? 0 : 1;
        signal_ += 1;
      } else if (std::isfinite(exact[i])) {
        noise_ += (near[i] - exact[i]) * (near[i] - exact[i]);
        signal_ += exact[i] * exact[i];
      }
    }
    const std::size_t width = expected.shape().empty() ? 1 : expected.shape().back();
    for (std::size_t start = 0; is_float_ && width > 1 && start < exact.size(); start += width, ++rows_) {
      const auto greatest = [&](const std::vector<double>& values) {
        return std::ranges::max_element(std::span(values).subspan(start, width)) - std::span(values).begin();
      };
      agreements_ += is_alike && greatest(near) == greatest(exact) ? 1 : 0;
    }
  }

  QuantizationReport::Output result() const {
    return {name_, is_float_ ? relative_error(noise_, signal_) : noise_ / std::max(signal_, 1.0),
            rows_ > 0 ? std::optional(agreements_ / rows_) : std::nullopt};
  }

 private:
  std::string name_;
  bool is_float_ = true;
  double noise_ = 0;
  double signal_ = 0;
  double rows_ = 0;
  double agreements_ = 0;
};

/// Adds the errors of one run to the sums of the first outputs.
void add_run(std::vector<ErrorSum>& sums, const std::vector<Tensor>& actual,
             const std::vector<Tensor>& expected) {
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i].add(actual[i], expected[i]);
}

Term sum_of_squares(Term x) { return ops::reduce(ops::summing, x * x, count_from(0, x.rank())); }

}  // namespace

double worst(const OutputErrors& outputs) {
  return outputs.empty() ? 0 : std::ranges::max(outputs, {}, &QuantizationReport::Output::error).error;
}

ErrorMeter::ErrorMeter(const graph::Function& prepared, std::vector<Sample> samples,
                       const driver::Options& options)
    : prepared_(prepared),
      samples_(std::move(samples)),
      options_(options),
      exact_(load_here(prepared, options)) {}

OutputErrors ErrorMeter::measure(const graph::Function& quantized) const {
  options_.report("measuring the error");
  const runtime::Module module = load_here(quantized, options_);
  std::vector<ErrorSum> errors(prepared_.output_names.begin(), prepared_.output_names.end());
  for (const Sample& sample : samples_)
    add_run(errors, run_on_tensors(module, sample), run_on_tensors(exact_, sample));
  return mapped(errors, std::mem_fn(&ErrorSum::result));
}

// To avoid a compile for each layer, one model holds every layer in both float and quantized form, and an
// extra input selects the layer to quantize. Predication skips the form that is not selected. The model's own
// outputs are followed by two sums of squares for each layer: the error's and the exact result's.
std::vector<ErrorMeter::LayerErrors> ErrorMeter::measure_layers(Policy policy, const Profile& profile) const {
  options_.report("measuring each layer");
  policy.isolates_layers = true;
  graph::Function probe = passes::specialize(prepared_, {});
  const QuantPlan plan = annotate(probe, policy);
  graph::Value* const chosen = probe.add_input("#layer", {DType::i64, {}});
  std::vector<std::optional<std::size_t>> sums_at(plan.layers.size());
  std::vector<graph::Value*> sums;
  insert_alternatives(plan, profile, [&](std::size_t position, Term exact, Term quantized) {
    const Term number = exact.builder().term(chosen);
    const Term is_chosen = ops::equal(number, ops::scalar_like(number, static_cast<double>(position)));
    const Term result = ops::select(is_chosen, quantized, exact);
    if (&exact.builder().block() == probe.body.get()) {
      sums_at[position] = probe.output_names.size() + sums.size();
      for (const Term x : {result - exact, exact}) sums.push_back(sum_of_squares(x).value());
    }
    return result;
  });
  driver::set_outputs(probe, joined(probe.body->results(), sums));
  const runtime::Module module = load_here(probe, options_);

  const auto samples = std::span(samples_).first(std::min(samples_.size(), most_samples_by_layer));
  const auto expected = mapped(samples, [&](const Sample& sample) { return run_on_tensors(exact_, sample); });
  std::vector<LayerErrors> layers(plan.layers.size());
  for (std::int64_t position = 0; position < std::ssize(layers); ++position) {
    if (!plan.layers[position].scheme) continue;
    options_.report("measuring each layer", position, std::ssize(layers));
    const auto at = sums_at[position];
    std::vector<ErrorSum> errors(prepared_.output_names.begin(), prepared_.output_names.end());
    double noise = 0;
    double signal = 0;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const std::vector<Tensor> outputs =
          run_on_tensors(module, joined(samples[i], {Tensor::of_integers(DType::i64, {}, {position})}));
      add_run(errors, outputs, expected[i]);
      noise += at ? outputs[*at].reals()[0] : 0;
      signal += at ? outputs[*at + 1].reals()[0] : 0;
    }
    layers[position] = {at ? std::optional(relative_error(noise, signal)) : std::nullopt,
                        worst(mapped(errors, std::mem_fn(&ErrorSum::result)))};
  }
  return layers;
}

}  // namespace ingot::quantization
