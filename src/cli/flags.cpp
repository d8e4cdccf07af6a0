// The type of an option's field decides how its flag is parsed. An option of a new type needs an overload of
// `ValueParser::parse`, and any other option needs nothing here.
#include "cli/flags.hpp"

#include <fmt/format.h>

#include <charconv>

#include "ingot/option_table.hpp"

namespace ingot::cli {
namespace {

/// Parses one occurrence of an option's flag into the option's field. A container gains an item.
struct ValueParser {
  OptionInfo option;

  [[noreturn]] void refuse(const std::string& text, std::string_view expected,
                           std::string_view detail) const {
    throw CLI::ValidationError(std::string(option.flag),
                               fmt::format("{:?} is not {} {}", text, expected, detail));
  }

  /// Parses a number without a sign. `check_options` enforces any higher minimum.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  void parse(const std::string& text, Number& number) const {
    const char* const last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, number);
    if (error != std::errc() || end != last || text.starts_with('-'))
      refuse(text, "a non-negative", std::integral<Number> ? "integer" : "number");
  }

  static void parse(const std::string& text, std::string& value) { value = text; }
  static void parse(const std::string& text, QuantizationRules::mapped_type& rule) { rule = text; }
  static void parse(const std::string& text, Calibration& data) { data = CalibrationFiles{text}; }
  static void parse(const std::string& text, std::variant<bool, std::filesystem::path>& file) { file = text; }

  template <class Value>
  void parse(const std::string& text, std::optional<Value>& value) const {
    parse(text, value.emplace());
  }

  /// Parses `fuse,pack`.
  static void parse(const std::string& text, std::set<std::string>& names) {
    for (const std::string& name : CLI::detail::split(text, ',')) names.insert(name);
  }

  /// Parses `1x3x224`. Empty text is the shape of a scalar.
  void parse(const std::string& text, Array::Shape& shape) const {
    if (text.empty()) return;
    for (const std::string& dim : CLI::detail::split(text + 'x', 'x')) parse(dim, shape.emplace_back());
  }

  /// Parses `NAME=VALUE`, where the name may hold equals signs too.
  template <class Value>
  void parse(const std::string& text, std::map<std::string, Value>& values) const {
    const std::size_t equals = text.rfind('=');
    if (equals == std::string::npos) refuse(text, "like", option.value);
    parse(text.substr(equals + 1), values[text.substr(0, equals)] = Value());
  }

  /// Parses `opencl,memory=16M,number=1`.
  void parse(const std::string& text, std::vector<Device>& devices) const {
    const std::vector<std::string> fields = CLI::detail::split(text, ',');
    Device& device = devices.emplace_back(Device{fields.front()});
    const std::map<std::string, std::optional<std::int64_t>*> settings{
        {"memory", &device.memory}, {"threads", &device.threads}, {"number", &device.number}};
    for (const std::string& field : std::span(fields).subspan(1)) {
      const std::size_t equals = field.find('=');
      const auto setting = settings.find(CLI::detail::trim_copy(field.substr(0, equals)));
      std::string value = equals != std::string::npos ? field.substr(equals + 1) : "";
      // AsSizeValue rewrites a size with a unit as a number of bytes, and returns an error message if it
      // fails.
      if (setting == settings.end() || (setting->first == "memory" && !CLI::AsSizeValue(true)(value).empty()))
        refuse(text, "like", option.value);
      parse(CLI::detail::trim(value), *setting->second);
    }
  }
};

template <class Field>
CLI::Option* add_flag(CLI::App& command, const OptionInfo& option, Field& field) {
  const std::string flag(option.flag);
  if constexpr (std::same_as<Field, bool>) {
    return command.add_flag(flag, field);
  } else {
    const bool is_repeated = std::ranges::range<Field> && !std::same_as<Field, std::string>;
    const auto parse = [option, &field](const std::string& text) { ValueParser{option}.parse(text, field); };
    return command.add_option(flag)->each(parse)->multi_option_policy(
        is_repeated ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::Throw);
  }
}

}  // namespace

void add_option_flags(CLI::App& command, Options& options, bool runs_model) {
  for_each_option<has_help>([&]<class Field>(const OptionInfo& option, Field Options::* field) {
    if (option.kind == OptionKind::running && !runs_model) return;
    Field& value = options.*field;
    CLI::Option* flag = nullptr;
    if (!option.flag.empty()) {
      flag = add_flag(command, option, value)->description(std::string(option.help));
      flag->option_text(option.value.empty() ? " " : std::string(option.value));
      if (!option.needs.empty()) flag->needs(std::string(option.needs));
      if (!option.excludes.empty()) flag->excludes(std::string(option.excludes));
    }
    if constexpr (std::is_convertible_v<bool, Field>) {
      if (option.off_flag.empty()) return;
      CLI::Option* off = command.add_flag_callback(std::string(option.off_flag), [&value] { value = false; });
      off->description(std::string(option.off_help))->option_text(" ");
      if (flag != nullptr) off->excludes(flag);
    }
  });
}

std::vector<std::string> source_flags_in(const CLI::App& command, const Options& options) {
  std::vector<std::string> flags;
  for_each_option<has_help>([&](const OptionInfo& option, auto field) {
    if (option.kind == OptionKind::loading || option.kind == OptionKind::running || option.flag.empty())
      return;
    if (command.count(std::string(option.flag)) > 0 && is_set(options, field))
      flags.emplace_back(option.flag);
  });
  return flags;
}

}  // namespace ingot::cli
