#include "quantization/calibration.hpp"

#include "passes/passes.hpp"

namespace ingot::quantization {
namespace {

constexpr std::size_t most_kept_samples = 32;
constexpr std::int64_t most_kept_bytes = std::int64_t{64} << 20;

/// The caller's memory lasts only until the next batch.
Tensor copy_of(const Tensor& array) {
  return Tensor::create(array.dtype(), array.shape(),
                        [&](std::span<std::byte> bytes) { array.copy_to(bytes.data()); });
}

/// Returns the names of the new outputs.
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
                       const Workshop& workshop) {
  std::optional<Batch> batch = batches();
  if (!batch) fail("the calibration data is empty");
  workshop.report("calibrating");
  graph::Function instrumented = passes::specialize(prepared, {});
  const std::vector<std::string> names = instrument(instrumented, policy);
  const Runner run(passes::specialize(instrumented, {}), workshop);

  Observations observations;
  auto& [profile, kept] = observations;
  for (std::int64_t kept_bytes = 0; batch; batch = batches()) {
    try {
      for (const Sample& sample : cut_into_samples(*batch, instrumented)) {
        observe(profile, names, run(sample));
        workshop.report(fmt::format("calibrating, run {}", profile.runs));
        if (kept.size() == most_kept_samples || kept_bytes >= most_kept_bytes) continue;
        kept.push_back(mapped(sample, copy_of));
        for (const Tensor& array : sample) kept_bytes += array.bytes();
      }
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      fail("{}: {}", batch->name, error.what());
    }
  }
  if (profile.runs == 0) fail("the calibration data is empty");
  return observations;
}

}  // namespace ingot::quantization
