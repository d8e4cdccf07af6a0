#include "api/options.hpp"

#include "api/internals.hpp"
#include "driver/environment.hpp"
#include "driver/quantizer/schemes.hpp"
#include "ingot/option_table.hpp"

namespace ingot {
namespace {

constexpr bool has_minimum(const OptionInfo& info) { return info.least.has_value(); }

template <OptionKind kind>
Options with_defaults_for(Options options) {
  for_each_option<is_of_kind<kind>>(
      [&](const OptionInfo& /*info*/, auto field) { options.*field = Options().*field; });
  return options;
}

}  // namespace

void v1::check_options(const Options& options) {
  for_each_option<has_minimum>([&](const OptionInfo& info, auto field) {
    if (is_set(options, field) && options.*field < info.least)
      fail("the option {} must be at least {}", info.name, info.least.value_or(0));
  });
}

driver::Options api::resolve(const Options& options) {
  check_options(options);
  if (!options.devices.empty())
    fail("this works on one target, and not on a model that is spread over devices");
  if (!options.pins.empty()) fail("pins are for a model that is spread over devices, and none are given");
  if (is_interpreter(options.target)) fail("the interpreter target makes no code; choose a CPU target");
  check_precision(options.precision);
  driver::Options resolved{options};
  resolved.verify = options.verify || driver::environment_variable("INGOT_VERIFY") == "1";
  if (const auto file = tuning_file(options)) {
    const bool is_named = std::holds_alternative<std::filesystem::path>(options.tuning);
    if (std::error_code error; is_named && !std::filesystem::exists(*file, error))
      fail("there are no tuning records at {}; `ingot tune` makes them", file->string());
    resolved.records = driver::TuningRecords::read(*file);
  }
  return resolved;
}

std::optional<std::filesystem::path> api::tuning_file(const Options& options) {
  if (const auto* file = std::get_if<std::filesystem::path>(&options.tuning)) return *file;
  return std::get<bool>(options.tuning) ? driver::TuningRecords::default_file() : std::nullopt;
}

Options api::without_devices(Options options) {
  return with_defaults_for<OptionKind::partitioning>(std::move(options));
}

Options v1::after_quantization(Options options) {
  if (quantization::scheme_named(options.precision)) options.precision = Options().precision;
  return with_defaults_for<OptionKind::quantization>(std::move(options));
}

bool api::is_interpreter(std::string_view target) { return target == "interpreter"; }

Options api::with_cpu_for_interpreter(Options options) {
  if (!is_interpreter(options.target)) return options;
  if (after_quantization(options).precision != Options().precision)
    fail("the interpreter has no precision {}; choose a CPU or a GPU", options.precision);
  options.target = Options().target;
  options.tuning = false;
  return options;
}

}  // namespace ingot
