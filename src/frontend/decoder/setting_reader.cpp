#include "frontend/decoder/setting_reader.hpp"

#include <cmath>

namespace ingot::decoder {
namespace {

using checkpoint::Setting;
using language::Arguments;
using language::Elaborator;
using language::Value;

std::string spell_setting(const Setting& setting) {
  return std::visit(Overloaded{[](const std::string& text) { return quote(text); },
                               []<class Item>(const std::vector<Item>&) { return std::string("a list"); },
                               [](const auto& scalar) { return fmt::format("{}", scalar); }},
                    setting);
}

std::optional<double> number_in(const Setting& setting) {
  if (const auto* integer = std::get_if<std::int64_t>(&setting)) return static_cast<double>(*integer);
  const auto* real = std::get_if<double>(&setting);
  return real != nullptr ? std::optional(*real) : std::nullopt;
}

/// Returns a whole number as an integer, since JSON does not tell 2 from 2.0.
Value number_value(double number) {
  constexpr double largest_exact = 0x1p53;
  if (number != std::floor(number) || std::abs(number) > largest_exact) return {language::Real{number}};
  return {language::Integer{static_cast<std::int64_t>(number)}};
}

Value setting_value(Elaborator& elaborator, const Setting& setting) {
  const auto row = [&](const auto& items, const auto& convert) {
    elaborator.session().budget.spend(std::ssize(items));
    return elaborator.row(mapped(items, convert));
  };
  const auto text_value = [](const std::string& text) { return Value{language::Text(text)}; };
  return std::visit(Overloaded{[&](bool truth) { return elaborator.boolean(truth); },
                               [](std::int64_t integer) { return Value{language::Integer{integer}}; },
                               [](double real) { return number_value(real); }, text_value,
                               [&](const std::vector<double>& items) { return row(items, number_value); },
                               [&](const Names& items) { return row(items, text_value); }},
                    setting);
}

/// Names the kind of a setting's value, or of a default.
std::string_view kind_of(const Value& value) {
  if (value.as<language::Integer>() != nullptr) return "an integer";
  if (value.as<language::Real>() != nullptr) return "a number";
  if (value.as<language::Text>() != nullptr) return "a string";
  return value.as<language::RowValue>() != nullptr ? "a list" : "true or false";
}

/// Converts a value that is known while compiling.
Setting as_setting(Elaborator& elaborator, const Value& value) {
  if (const auto* text = value.as<language::Text>()) return std::string(*text);
  if (const auto* real = value.as<language::Real>()) return real->value;
  const Tensor known = elaborator.known(value, "the value of a setting");
  if (!known.shape().empty()) return known.reals();
  return known.dtype() == DType::boolean ? Setting(known.integers().front() != 0)
                                         : Setting(known.reals().front());
}

}  // namespace

const SettingReader::Entry* SettingReader::find(const Names& names) {
  ledger_.read.insert(names.begin(), names.end());
  for (const std::string& name : names) {
    if (const auto found = checkpoint_.settings.find(name); found != checkpoint_.settings.end())
      return &*found;
  }
  return nullptr;
}

Value SettingReader::read(Arguments& arguments) {
  const Names names = take_names(arguments);
  const std::optional<Value> otherwise = arguments.take_optional("default");
  const std::optional<Value> if_null = arguments.take_optional("null");
  const std::optional<Value> least = arguments.take_optional("least");
  const Entry* entry = find(names);
  if (entry == nullptr) {
    const auto is_null = [&](const std::string& name) { return checkpoint_.null_settings.contains(name); };
    if (if_null && std::ranges::any_of(names, is_null)) return *if_null;
    if (!otherwise) fail("the model has no setting {}", spell_alternatives(names));
    return *otherwise;
  }

  const auto& [name, setting] = *entry;
  const auto refuse = [&](std::string_view wanted) {
    fail("the setting {} is {}, but must be {}", quote(name), spell_setting(setting), wanted);
  };
  const std::optional<double> number = number_in(setting);
  if (number && !std::isfinite(*number)) refuse("finite");
  Value value = number && otherwise && otherwise->as<language::Real>() != nullptr
                    ? Value{language::Real{*number}}
                    : setting_value(arguments.elaborator, setting);
  if (otherwise && kind_of(value) != kind_of(*otherwise)) refuse(kind_of(*otherwise));
  if (least && (!number || *number < static_cast<double>(arguments.constant(*least))))
    refuse(fmt::format("at least {}", arguments.constant(*least)));
  return value;
}

Value SettingReader::expect(Arguments& arguments) {
  const Names names = take_names(arguments);
  const Setting wanted = as_setting(arguments.elaborator, arguments.take("value"));
  if (const Entry* entry = find(names)) {
    const auto& [name, setting] = *entry;
    if (const auto number = number_in(setting); (number ? Setting(*number) : setting) != wanted)
      fail("the setting {} is {}, and only {} is implemented", quote(name), spell_setting(setting),
           spell_setting(wanted));
  }
  return arguments.elaborator.tuple({});
}

language::Builtins SettingReader::functions() {
  const auto has = [this](Arguments& arguments) {
    return arguments.elaborator.boolean(has_key(checkpoint_.settings, take_names(arguments)));
  };
  const auto ignore = [this](Arguments& arguments) {
    ledger_.ignore(take_names(arguments));
    return arguments.elaborator.tuple({});
  };
  return {{"setting", {std::bind_front(&SettingReader::read, this)}},
          {"expect_setting", {std::bind_front(&SettingReader::expect, this), 2}},
          {"has_setting", {has}},
          {"ignore_settings", {ignore}}};
}

void SettingReader::refuse_unread() const {
  Names names;
  for (const auto& [name, setting] : checkpoint_.settings) {
    // A switch that is off asks for nothing.
    if (setting != Setting(false) && !checkpoint_.descriptive_settings.contains(name)) names.push_back(name);
  }
  const Names unread = mapped(ledger_.left_over(std::move(names)), [&](const std::string& name) {
    return fmt::format("{} = {}", quote(name), spell_setting(checkpoint_.settings.at(name)));
  });
  if (unread.empty()) return;
  fail(
      "the architecture {} does not implement the {} {}, which may change the result. "
      "docs/reference/architectures.md says how to implement a setting, or to ignore it",
      quote(checkpoint_.architecture), unread.size() == 1 ? "setting" : "settings", spell_first_few(unread));
}

}  // namespace ingot::decoder
