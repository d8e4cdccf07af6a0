#include "driver/quantizer/calibration.hpp"

#include "runtime/variables.hpp"
#include "support/context.hpp"
#include "transform/passes.hpp"

namespace ingot::quantization {
namespace {

constexpr std::size_t most_kept_samples = 32;
constexpr std::int64_t most_kept_bytes = std::int64_t{64} << 20;

/// The variables of a stateful model. The samples are consecutive calls of one stream, so each run sees the
/// variables that the previous one left.
class CarriedState {
 public:
  explicit CarriedState(const runtime::Signature& signature) : signature_(signature) {}

  /// Returns the sample with the variables inserted among its inputs.
  Sample added_to(Sample sample) const {
    for (const runtime::Variable& variable : signature_.variables)
      sample.emplace(sample.begin() + static_cast<std::ptrdiff_t>(variable.input), DType::u8, Integers(),
                     nullptr);
    for (const runtime::Variable& variable : signature_.variables) {
      const bool follows_inputs = !has_initial_shape(signature_, variable);
      const Tensor initial = latest_.empty() || follows_inputs ? first_value(variable, sample) : Tensor();
      // A variable with a row for each item of a batch starts again when the batch changes its size.
      const bool starts = latest_.empty() || (follows_inputs && initial.elements() > 0 &&
                                              initial.shape() != latest_[variable.input].shape());
      sample[variable.input] = starts ? initial : latest_[variable.input];
    }
    return sample;
  }

  /// Stores the next value of each variable. `version` is the signature of the version that gave these
  /// outputs.
  void update(const runtime::Signature& version, const std::vector<Tensor>& outputs) {
    latest_.resize(version.inputs.size());
    for (const runtime::Variable& variable : version.variables)
      latest_[variable.input] = outputs[variable.output];
  }

 private:
  Tensor first_value(const runtime::Variable& variable, const Sample& sample) const {
    const auto value = std::make_shared<const runtime::HostTensor>(
        initial_value(signature_, variable, driver::as_inputs(sample)));
    return {
        value->view().dtype, {value->shape().begin(), value->shape().end()}, {value, value->bytes().data()}};
  }

  const runtime::Signature& signature_;
  /// The variables' next values, at their indices among the inputs. It is empty before the first run.
  std::vector<Tensor> latest_;
};

/// Replaces the function's outputs with the activations to be observed, and returns their names in order.
std::vector<std::string> instrument(graph::Function& function, Policy policy) {
  policy.is_calibrated = true;
  std::map<std::string, graph::Value*> observed;
  for (const Policy& each : {Policy{.scheme = Scheme(), .is_calibrated = true}, policy}) {
    for (const Activation& activation : annotate(function, each).activations) {
      if (activation.is_observed) observed.emplace(activation.name, activation.value);
    }
  }
  if (!observed.empty())
    driver::set_outputs(function, mapped(observed, [](const auto& entry) { return entry.second; }));
  return mapped(observed, [](const auto& entry) { return entry.first; });
}

/// A version of the model whose outputs are the activations to observe.
struct InstrumentedVersion {
  InstrumentedVersion(const graph::Function& prepared, const Policy& policy, const driver::Options& options)
      : function(passes::specialize(prepared, {})),
        names(instrument(function, policy)),
        module(driver::load_here(function, options)) {}

  graph::Function function;
  std::vector<std::string> names;
  runtime::Module module;
};

void observe(Profile& profile, const std::vector<std::string>& names, const std::vector<Tensor>& values) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Tensor& value = values[i];
    if (value.elements() == 0) continue;
    const std::span elements(reinterpret_cast<const float*>(value.data()), value.elements());
    if (!profile.activations[names[i]].add(elements, value.shape().back()))
      fail("the model computes a NaN or an infinity from it, in {}", names[i]);
  }
  ++profile.runs;
}

}  // namespace

Observations calibrate(const graph::Program& prepared, const Policy& policy, const Batches& batches,
                       const driver::Options& options) {
  std::optional<Batch> batch = batches();
  if (!batch) fail("the calibration data is empty");
  options.report("calibrating");
  const InstrumentedVersion entry(prepared.main(), policy, options);
  std::optional<InstrumentedVersion> general;  // This is compiled when a sample first needs it.
  runtime::Signature signature = entry.module.signature();
  signature.has_general_version = prepared.general() != nullptr;
  CarriedState state(signature);

  Observations observations;
  auto& [profile, kept, needs_general] = observations;
  std::int64_t kept_bytes = 0;
  const auto run_batch = [&] {
    for (const Sample& inputs : cut_into_samples(*batch, entry.function)) {
      const Sample sample = state.added_to(inputs);
      const bool is_general = !runtime::dims_agree(signature, driver::as_inputs(sample));
      if (is_general && !general) general.emplace(*prepared.general(), policy, options);
      const InstrumentedVersion& version = is_general ? *general : entry;
      const std::vector<Tensor> outputs = driver::run_on_tensors(version.module, sample);
      state.update(version.module.signature(), outputs);
      observe(profile, version.names, outputs);
      options.report(fmt::format("calibrating, run {}", profile.runs));
      if (kept.size() == most_kept_samples || kept_bytes >= most_kept_bytes) continue;
      // The caller's memory lasts only until the next batch.
      kept.push_back(mapped(sample, std::mem_fn(&Tensor::copy)));
      needs_general = needs_general || is_general;
      for (const Tensor& array : sample) kept_bytes += array.bytes();
    }
  };
  for (; batch; batch = batches()) in_context([&] { return batch->name; }, run_batch);
  if (profile.runs == 0) fail("the calibration data is empty");
  return observations;
}

}  // namespace ingot::quantization
