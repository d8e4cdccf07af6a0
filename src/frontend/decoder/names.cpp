#include "frontend/decoder/names.hpp"

#include <fnmatch.h>

namespace ingot::decoder {

Names take_names(language::Arguments& arguments) {
  const language::Value given = arguments.take("names");
  const auto* row = given.as<language::RowValue>();
  return mapped(row != nullptr ? *row->items : language::Values{given}, [&](const language::Value& name) {
    if (name.as<language::Text>() == nullptr)
      fail("expected a name or a row of names, but found {}", arguments.elaborator.describe(name));
    return std::string(*name.as<language::Text>());
  });
}

std::string spell_alternatives(const Names& names) { return join(mapped(names, quote), " or "); }

std::string spell_first_few(const Names& items) {
  constexpr std::size_t few = 5;
  if (items.size() <= few) return join(items);
  return fmt::format("{} and {} more", join(part(items, 0, few)), items.size() - few);
}

bool fits_any(const std::string& name, const Names& patterns) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
}

Names Ledger::left_over(Names names) const {
  const Names patterns(ignored_patterns.begin(), ignored_patterns.end());
  std::erase_if(names,
                [&](const std::string& name) { return read.contains(name) || fits_any(name, patterns); });
  return names;
}

}  // namespace ingot::decoder
