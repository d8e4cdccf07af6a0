// The names by which an architecture's file asks for a checkpoint's settings and tensors, and the record of
// which ones it has dealt with.
#pragma once

#include <set>

#include "frontend/language/arguments.hpp"

namespace ingot::decoder {

using Names = std::vector<std::string>;

/// Takes the argument `names`: a string, or a row of alternatives.
Names take_names(language::Arguments& arguments);

/// Formats alternatives for an error message: `"a" or "b"`.
std::string spell_alternatives(const Names& names);

/// Joins the first few items, and counts the rest.
std::string spell_first_few(const Names& items);

/// Returns whether a name fits one of the patterns, in which `*` stands for any text.
bool fits_any(const std::string& name, const Names& patterns);

/// Returns whether some key of a map fits one of the patterns.
template <class Map>
bool has_key(const Map& map, const Names& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    if (pattern.find('*') == std::string::npos) return map.contains(pattern);
    const Names one{pattern};
    return std::ranges::any_of(map, [&](const auto& entry) { return fits_any(entry.first, one); });
  });
}

/// The names that a file has read, or has declared to be of no consequence.
struct Ledger {
  std::set<std::string> read;
  std::set<std::string> ignored_patterns;

  void ignore(const Names& patterns) { ignored_patterns.insert(patterns.begin(), patterns.end()); }
  /// Returns those of `names` that are neither read nor ignored.
  Names left_over(Names names) const;
};

}  // namespace ingot::decoder
