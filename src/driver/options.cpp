#include "driver/options.hpp"

#include <nlohmann/json.hpp>

#include "ingot/option_table.hpp"
#include "support/error.hpp"

// An empty optional is null.
template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& text, const std::optional<Value>& value) { text = value ? json(*value) : json(); }
  static void from_json(const json& text, std::optional<Value>& value) {
    value = text.is_null() ? std::nullopt : std::optional(text.get<Value>());
  }
};

namespace ingot::driver {

Precision Options::float_precision() const {
  const auto* found = std::ranges::find(precision_names, precision);
  invariant(found != precision_names.end(), "a precision that is no float format has reached a target");
  return static_cast<Precision>(found - precision_names.begin());
}

nlohmann::json store_code_options(const ingot::Options& options) {
  nlohmann::json object;
  for_each_option<is_of_kind<OptionKind::code>>(
      [&](const OptionInfo& info, auto field) { object[info.name] = options.*field; });
  return object;
}

ingot::Options load_code_options(const nlohmann::json& object) {
  ingot::Options options;
  for_each_option<is_of_kind<OptionKind::code>>([&](const OptionInfo& info, auto field) {
    if (object.contains(info.name)) object.at(info.name).get_to(options.*field);
  });
  return options;
}

}  // namespace ingot::driver
