#include "driver/quantizer/quantizer.hpp"

#include "driver/pipeline.hpp"
#include "driver/quantizer/errors.hpp"
#include "driver/quantizer/insertion.hpp"
#include "transform/passes.hpp"

namespace ingot::quantization {
namespace {

/// Prepares the entry point, and the general version if the compiled model will have any use for it.
graph::Program prepare_versions(const graph::Program& source, const driver::Options& options) {
  graph::Program prepared;
  prepared.functions.push_back(prepare(source.main(), options));
  const bool is_used = options.disable.contains(driver::share_dims_step) ||
                       !options.disable.contains(driver::general_version_step);
  if (source.general() != nullptr && is_used) {
    graph::Function general = prepare(*source.general(), for_general_version(options, prepared.main()));
    prepared.functions.emplace_back(std::move(general)).name = graph::general_name;
  }
  return prepared;
}

/// One version of the model in quantized form, and the policy that made it.
struct QuantizedVersion {
  graph::Function function;
  QuantizationReport report;
  Policy policy;
};

class Quantizer {
 public:
  Quantizer(const graph::Program& source, const Request& request, const driver::Options& options)
      : request_(request),
        options_(options),
        prepared_(prepare_versions(source, options)),
        policy_(request.policy) {
    if (const auto* batches = std::get_if<Batches>(&request.evidence)) {
      auto [profile, samples, needs_general] = calibrate(prepared_, policy_, *batches, options);
      profile_ = std::make_shared<const Profile>(std::move(profile));
      if (needs_general) measured_ = &prepared_.functions.back();
      if (request.budget || request.detail >= Detail::outputs)
        meter_.emplace(*measured_, std::move(samples), options);
    } else if (const auto* profile = std::get_if<std::shared_ptr<const Profile>>(&request.evidence)) {
      profile_ = *profile;
    }
    policy_.is_calibrated = profile_ != nullptr;
  }

  QuantizedProgram run() && {
    QuantizedVersion chosen = quantize_measured_version();
    graph::Program program = map_versions(prepared_, [&](const graph::Function& version) {
      return &version == measured_ ? std::move(chosen.function) : apply(chosen.policy, version).function;
    });
    return {std::move(program), std::move(chosen.report)};
  }

 private:
  /// Quantizes the measured version, and leaves in float what the budget requires.
  QuantizedVersion quantize_measured_version() {
    if (request_.budget) exempt_slowed_layers();
    QuantizedVersion result = apply_and_measure(policy_);
    const bool is_over = request_.budget && worst(result.report.outputs) > *request_.budget;
    if (!meter_ || !(is_over || request_.detail == Detail::layers)) return result;

    const auto errors = meter_->measure_layers(policy_, *profile_);
    if (is_over) result = within_budget(*request_.budget, errors);
    for (std::size_t position = 0; position < errors.size(); ++position) {
      result.report.layers[position].error = errors[position].own;
      result.report.layers[position].sensitivity = errors[position].of_outputs;
    }
    return result;
  }

  QuantizedVersion apply(const Policy& policy, const graph::Function& version) const {
    QuantizedVersion result{passes::specialize(version, {}), {}, policy};
    result.report.layers =
        insert_quantization(result.function, annotate(result.function, policy), profile_.get());
    return result;
  }

  QuantizedVersion apply_and_measure(const Policy& policy) const {
    options_.report("quantizing");
    QuantizedVersion result = apply(policy, *measured_);
    if (meter_) {
      result.report.outputs = meter_->measure(result.function);
      result.report.runs = meter_->samples();
    }
    return result;
  }

  /// Leaves in float the layers that quantization would slow down. All targets of a list run one program, so
  /// a layer stays float only if no target gains.
  void exempt_slowed_layers() {
    const auto targets = mapped(driver::targets_in(options_.target), [](const std::string& name) {
      return driver::resolve_target({{.target = name}});
    });
    for (const Layer& layer : annotate(*measured_, policy_).layers) {
      if (!layer.scheme || !layer.scheme->activations || rounds_by_blocks(*layer.scheme)) continue;
      const auto gains = [&](const auto& target) {
        return target->gains_from_integers(*layer.node, layer.scheme->activations->bits / 8);
      };
      if (std::ranges::none_of(targets, gains)) policy_.exempt[layer.name] = "slower";
    }
  }

  /// Finds, by binary search, how many of the most sensitive layers must stay float to meet the budget. If
  /// all layers stay float, there is no error.
  QuantizedVersion within_budget(double budget, const std::vector<ErrorMeter::LayerErrors>& errors) const {
    Integers order = count_from(0, std::ssize(errors));
    std::erase_if(order, [&](std::int64_t position) { return !errors[position].of_outputs; });
    std::ranges::sort(order, std::greater(), [&](std::int64_t position) {
      return std::pair(errors[position].of_outputs, position);
    });
    const std::vector<Layer> layers = annotate(*measured_, policy_).layers;
    const auto with_floats = [&](std::size_t count) {
      Policy policy = policy_;
      for (const std::int64_t position : part(order, 0, count))
        policy.exempt[layers[position].name] = "sensitive";
      return apply_and_measure(policy);
    };

    std::optional<QuantizedVersion> best;
    for (std::size_t too_few = 0, enough = order.size(); enough - too_few > 1;) {
      const std::size_t count = (too_few + enough) / 2;
      if (QuantizedVersion result = with_floats(count); worst(result.report.outputs) <= budget) {
        best = std::move(result);
        enough = count;
      } else {
        too_few = count;
      }
    }
    return best ? std::move(*best) : with_floats(order.size());
  }

  const Request& request_;
  const driver::Options& options_;
  graph::Program prepared_;
  /// The version on which errors are measured. It is the general one if the entry point refuses a sample.
  graph::Function* measured_ = &prepared_.main();
  Policy policy_;
  std::shared_ptr<const Profile> profile_;
  std::optional<ErrorMeter> meter_;
};

}  // namespace

Profile take_profile(const graph::Program& source, const Policy& policy, const Batches& batches,
                     const driver::Options& options) {
  check_rules(policy, source.main());
  Profile profile = calibrate(prepare_versions(source, options), policy, batches, options).profile;
  profile.model = fingerprint(source.main());
  return profile;
}

QuantizedProgram quantize(const graph::Program& source, const Request& request,
                          const driver::Options& options) {
  check_rules(request.policy, source.main());
  if (request.budget) {
    if (const bool fits = *request.budget >= 0; !fits)
      fail("an accuracy budget is an error of 0 or more, such as 0.01, not {}", *request.budget);
    if (!std::holds_alternative<Batches>(request.evidence))
      fail("an accuracy budget needs calibration data to measure errors on; a profile holds none");
  }
  const auto* profile = std::get_if<std::shared_ptr<const Profile>>(&request.evidence);
  if (profile != nullptr && (*profile)->model != fingerprint(source.main()))
    fail("the calibration profile is of another model, or of other weights; calibrate this one");
  return Quantizer(source, request, options).run();
}

}  // namespace ingot::quantization
