#include "driver/quantizer/calibration.hpp"

#include "runtime/variables.hpp"
#include "support/context.hpp"
#include "transform/passes.hpp"

namespace ingot::quantization {
namespace {

constexpr std::size_t most_kept_samples = 32;
constexpr std::int64_t most_kept_bytes = std::int64_t{64} << 20;

/// Copies an array, since the caller's memory lasts only until the next batch.
Tensor copy_of(const Tensor& array) {
  return Tensor::create(array.dtype(), array.shape(),
                        [&](std::span<std::byte> bytes) { array.copy_to(bytes.data()); });
}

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
                                              initial.shape() != latest_[variable.output].shape());
      sample[variable.input] = starts ? initial : latest_[variable.output];
    }
    return sample;
  }

  void keep(const std::vector<Tensor>& outputs) {
    latest_.resize(outputs.size());
    for (const runtime::Variable& variable : signature_.variables)
      latest_[variable.output] = outputs[variable.output];
  }

 private:
  Tensor first_value(const runtime::Variable& variable, const Sample& sample) const {
    const auto inputs = mapped(sample, [](const Tensor& x) { return runtime::Input{x.dtype(), x.shape()}; });
    const auto value =
        std::make_shared<const runtime::HostTensor>(initial_value(signature_, variable, inputs));
    return {
        value->view().dtype, {value->shape().begin(), value->shape().end()}, {value, value->bytes().data()}};
  }

  const runtime::Signature& signature_;
  /// The variables' next values, at their places among the outputs. It is empty before the first run.
  std::vector<Tensor> latest_;
};

/// Makes the activations to observe the outputs of the function, and returns their names in order.
std::vector<std::string> instrument(graph::Function& function, Policy policy) {
  policy.is_calibrated = true;
  std::map<std::string, graph::Value*> observed;
  for (const Policy& each : {Policy{.scheme = Scheme(), .is_calibrated = true}, policy}) {
    for (const Activation& activation : annotate(function, each).activations) {
      if (activation.is_observed) observed.emplace(activation.name, activation.value);
    }
  }
  if (!observed.empty())
    set_outputs(function, mapped(observed, [](const auto& entry) { return entry.second; }));
  return mapped(observed, [](const auto& entry) { return entry.first; });
}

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

Observations calibrate(const graph::Function& prepared, const Policy& policy, const Batches& batches,
                       const driver::Options& options) {
  std::optional<Batch> batch = batches();
  if (!batch) fail("the calibration data is empty");
  options.report("calibrating");
  graph::Function instrumented = passes::specialize(prepared, {});
  const std::vector<std::string> names = instrument(instrumented, policy);
  const runtime::Module module = load_here(instrumented, options);

  CarriedState state(module.signature());
  Observations observations;
  auto& [profile, kept] = observations;
  std::int64_t kept_bytes = 0;
  const auto run_batch = [&] {
    for (const Sample& inputs : cut_into_samples(*batch, instrumented)) {
      const Sample sample = state.added_to(inputs);
      const std::vector<Tensor> outputs = driver::run_on_tensors(module, sample);
      state.keep(outputs);
      observe(profile, names, outputs);
      options.report(fmt::format("calibrating, run {}", profile.runs));
      if (kept.size() == most_kept_samples || kept_bytes >= most_kept_bytes) continue;
      kept.push_back(mapped(sample, copy_of));
      for (const Tensor& array : sample) kept_bytes += array.bytes();
    }
  };
  for (; batch; batch = batches()) in_context([&] { return batch->name; }, run_batch);
  if (profile.runs == 0) fail("the calibration data is empty");
  return observations;
}

}  // namespace ingot::quantization
