#include "frontend/checkpoint/json_settings.hpp"

#include <array>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "runtime/system/input_file.hpp"
#include "support/context.hpp"
#include "support/file.hpp"

namespace ingot::checkpoint {
namespace {

using nlohmann::json;

/// The largest such file is the index of a large mixture of experts, which has about 15 MB.
constexpr std::size_t most_json_bytes = 64'000'000;
/// That index has about 200,000 values. Each takes up to 600 bytes once it is parsed, however short its text.
constexpr std::int64_t most_json_values = 1'000'000;
/// This also bounds the recursion, since each level of nesting lengthens the key.
constexpr std::size_t most_key_bytes = 512;

struct SpecialFloat {
  std::string_view name;
  double value;
};
constexpr auto special_floats = std::to_array<SpecialFloat>({
    {"NaN", std::numeric_limits<double>::quiet_NaN()},
    {"Infinity", std::numeric_limits<double>::infinity()},
    {"-Infinity", -std::numeric_limits<double>::infinity()},
});

/// Rewrites Python's NaN and Infinity, which JSON lacks, as transformers 5 writes them: {"__float__": "NaN"}.
std::string with_special_floats_wrapped(std::string_view text) {
  std::string strict;
  for (bool is_in_string = false; !text.empty();) {
    const auto* special = std::ranges::find_if(special_floats, [&](const SpecialFloat& candidate) {
      return !is_in_string && text.starts_with(candidate.name);
    });
    if (special != special_floats.end()) {
      strict += fmt::format(R"({{"__float__":"{}"}})", special->name);
      text.remove_prefix(special->name.size());
      continue;
    }
    if (text.front() == '"') is_in_string = !is_in_string;
    const std::string_view character = text.substr(0, text.front() == '\\' ? 2 : 1);
    strict += character;
    text.remove_prefix(character.size());
  }
  return strict;
}

/// Returns the value of a number, a wrapped special float or a boolean.
std::optional<double> number_in(const json& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  const auto wrapped = value.find("__float__");
  if (wrapped == value.end() || !wrapped->is_string()) return std::nullopt;
  const auto* special = std::ranges::find(special_floats, wrapped->get<std::string>(), &SpecialFloat::name);
  return special != special_floats.end() ? std::optional(special->value) : std::nullopt;
}

/// Returns nothing for null, and for an object or a list whose items are settings of their own.
std::optional<Setting> as_setting(const json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_string()) return value.get<std::string>();
  const bool is_huge = value.is_number_unsigned() && !std::in_range<std::int64_t>(value.get<std::uint64_t>());
  if (value.is_number_integer() && !is_huge) return value.get<std::int64_t>();
  if (const auto number = number_in(value)) return *number;
  if (!value.is_array()) return std::nullopt;

  const auto& items = value.get_ref<const json::array_t&>();
  if (std::ranges::all_of(items, [](const json& item) { return number_in(item).has_value(); }))
    return mapped(items, [](const json& item) { return *number_in(item); });
  if (std::ranges::all_of(items, &json::is_string)) return value.get<std::vector<std::string>>();
  return std::nullopt;
}

void add_members(const std::string& prefix, const json& container, JsonSettings& settings) {
  for (const auto& member : container.items()) {
    const std::string key = prefix + member.key();
    if (key.size() > most_key_bytes)
      fail("it is nested too deep, or a key has over {} bytes", most_key_bytes);
    if (auto setting = as_setting(member.value())) {
      settings.values[key] = std::move(*setting);
    } else if (member.value().is_null()) {
      settings.nulls.insert(key);
    } else {
      add_members(key + ".", member.value(), settings);
    }
  }
}

JsonSettings parse_settings(std::string_view text) {
  const auto precedes_value = [](char letter) { return letter == ',' || letter == '[' || letter == '{'; };
  if (std::ranges::count_if(text, precedes_value) > most_json_values)
    fail("it has more than {} values, which is too many for settings", most_json_values);
  json document;
  try {
    document = json::parse(with_special_floats_wrapped(text));
  } catch (const json::exception& error) {
    const std::string_view cause = error.what();  // It starts with the library's code, in brackets.
    fail("it is cut short or is not JSON: {}", cause.substr(cause.find(' ') + 1, 200));
  }
  if (!document.is_object()) fail("it is not a JSON object");
  JsonSettings settings;
  add_members("", document, settings);
  return settings;
}

}  // namespace

JsonSettings read_json_settings(const std::filesystem::path& path) {
  if (runtime::InputFile(path).size() > most_json_bytes)
    fail("{} has more than {} MB, which is too large for settings", path.string(),
         most_json_bytes / 1'000'000);
  const SharedBytes file = read_file(path);
  return in_context([&] { return path.string(); }, [&] { return parse_settings(file.text()); });
}

}  // namespace ingot::checkpoint
