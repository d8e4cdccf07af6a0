// Checks the options of quantization, and passes them and the calibration data to driver/quantizer.
#include "api/devices/backends.hpp"
#include "api/files/calibration_files.hpp"
#include "api/internals.hpp"
#include "runtime/variables.hpp"
#include "support/file.hpp"

namespace ingot {
namespace {

using namespace quantization;

std::optional<Scheme> checked(const std::variant<std::string, Scheme>& choice) {
  if (const auto* scheme = std::get_if<Scheme>(&choice)) {
    check(*scheme);
    return *scheme;
  }
  const auto& name = std::get<std::string>(choice);
  if (name == "f32") return std::nullopt;
  if (!scheme_named(name)) fail("a rule is a scheme, f32, {}; not {}", join(scheme_names()), quote(name));
  return scheme_named(name);
}

Policy policy_of(const Options& options) {
  Policy policy{scheme_named(options.precision)};
  if (policy.scheme && options.scheme)
    fail("give the precision {} or a scheme, but not both", options.precision);
  if (options.scheme) policy.scheme = checked(*options.scheme);
  for (const auto& [name, choice] : options.rules) policy.rules[name] = checked(choice);
  return policy;
}

bool quantizes(const Policy& policy) {
  return policy.scheme ||
         std::ranges::any_of(policy.rules, [](const auto& rule) { return rule.second.has_value(); });
}

driver::Options runner_settings_of(const Options& options) {
  return api::resolve(api::with_cpu_for_interpreter(api::without_devices(options)));
}

/// Returns the inputs that a calibration sample gives. Images are resized to the shapes that the options fix.
std::vector<Port> sampled_inputs(const Program& program, const driver::Options& settings) {
  const runtime::Signature signature = api::signature_of(program, settings);
  if (!signature.data_types.empty())
    fail(
        "a model with ports of data types cannot be calibrated; without calibration, int8 finds ranges as it "
        "runs");
  return api::publish(signature, without_variables(signature).inputs);
}

Evidence evidence_of(const Calibration& calibration, const Program& program,
                     const driver::Options& settings) {
  const auto numbered = [&](SampleStream stream) -> Evidence {
    return [stream = std::move(stream), inputs = sampled_inputs(program, settings),
            count = 0]() mutable -> std::optional<Batch> {
      const std::optional<NamedArrays> arrays = stream();
      if (!arrays) return std::nullopt;
      return api::as_batch(fmt::format("calibration sample {}", count++), *arrays, inputs);
    };
  };
  return std::visit(
      Overloaded{[](std::monostate) { return Evidence(); },
                 [&](const std::vector<NamedArrays>& samples) {
                   return numbered([&samples, next = samples.begin()]() mutable {
                     return next != samples.end() ? std::optional(*next++) : std::nullopt;
                   });
                 },
                 [&](const SampleStream& stream) { return numbered(std::cref(stream)); },
                 [&](const CalibrationFiles& files) {
                   return api::open_calibration(files, sampled_inputs(program, settings));
                 },
                 [](const CalibrationProfile& profile) { return Evidence(Internals::unwrap(profile)); }},
      calibration);
}

Quantized quantize_in_detail(const Program& program, const Options& options, Detail detail) {
  if (!asks_to_quantize(options))
    fail("the precision {} quantizes nothing; give a scheme, or one of {}", options.precision,
         join(scheme_names()));
  for (const Device& device : joined(options.devices, {{options.target}})) {
    if (api::computes_on_integers(device)) continue;
    fail("{} needs a CPU target, and the target is {}",
         scheme_named(options.precision) ? "precision " + options.precision : "a quantization scheme",
         device.target);
  }
  const driver::Options settings = runner_settings_of(options);
  const Request request{policy_of(options), evidence_of(options.calibration, program, settings),
                        options.budget, detail};
  QuantizedProgram quantized = quantization::quantize(Internals::unwrap(program), request, settings);
  return {Internals::wrap(std::move(quantized.program)), std::move(quantized.report)};
}

}  // namespace

void api::check_precision(const std::string& name) {
  if (scheme_named(name) || contains(precision_names, name)) return;
  fail("there is no precision {}; there are {}, {}", quote(name),
       join(std::vector<std::string>(precision_names.begin(), precision_names.end())), join(scheme_names()));
}

std::pair<Program, Options> api::apply_quantization(const Program& program, const Options& options) {
  if (!asks_to_quantize(options)) return {program, options};
  return {quantize_in_detail(program, options, Detail::weights).program, after_quantization(options)};
}

inline namespace v1 {

struct CalibrationProfile::State {
  Profile profile;
};

CalibrationProfile Internals::wrap(Profile profile) {
  return CalibrationProfile(
      std::make_shared<const CalibrationProfile::State>(CalibrationProfile::State{std::move(profile)}));
}

std::shared_ptr<const Profile> Internals::unwrap(const CalibrationProfile& profile) {
  return {profile.state_, &profile.state_->profile};
}

CalibrationProfile CalibrationProfile::load(const std::filesystem::path& path) {
  return Internals::wrap(Profile::read(path));
}

void CalibrationProfile::save(const std::filesystem::path& path) const {
  if (extension_of(path) != ".json") fail("cannot save {}: a profile's file ends in .json", path.string());
  const std::string text = state_->profile.text();
  write_file(path, std::as_bytes(std::span(text)));
}

std::int64_t CalibrationProfile::runs() const { return state_->profile.runs; }

Scheme Scheme::named(std::string_view precision) {
  const std::optional<Scheme> scheme = scheme_named(precision);
  if (!scheme) fail("there is no scheme {}; there are {}", quote(precision), join(scheme_names()));
  return *scheme;
}

CalibrationProfile calibrate(const Program& program, const Options& options) {
  const driver::Options settings = runner_settings_of(options);
  const Evidence evidence = evidence_of(options.calibration, program, settings);
  const auto* batches = std::get_if<Batches>(&evidence);
  if (batches == nullptr) fail("calibration needs data: arrays or images, and not a profile");
  return Internals::wrap(take_profile(Internals::unwrap(program), policy_of(options), *batches, settings));
}

bool asks_to_quantize(const Options& options) {
  api::check_precision(options.precision);
  if (quantizes(policy_of(options))) return true;
  for (const auto& [what, is_given] : {std::pair{"calibration data", options.calibration.index() != 0},
                                       {"an accuracy budget", options.budget.has_value()},
                                       {"rules that leave layers in float", !options.rules.empty()}}) {
    if (is_given)
      fail("the precision {} has no use for {}; these have: {}", options.precision, what,
           join(scheme_names()));
  }
  return false;
}

Quantized quantize(const Program& program, const Options& options, bool by_layer) {
  return quantize_in_detail(program, options, by_layer ? Detail::layers : Detail::outputs);
}

}  // namespace v1
}  // namespace ingot
