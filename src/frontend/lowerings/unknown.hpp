// The error with which every importer refuses the operators that Ingot lacks.
#pragma once

#include <map>

#include "support/containers.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace ingot {

/// Maps each such operator to the places where a model uses it.
using UnknownOperators = std::map<std::string, std::vector<std::string>>;

/// Throws one error that lists any unknown operators. `noun`, such as "node", says what a place is.
inline void refuse_unknown(std::string_view model, const UnknownOperators& unknown,
                           std::string_view noun = "") {
  if (unknown.empty()) return;
  const auto describe = [&](const auto& use) {
    const auto& [name, places] = use;
    const std::size_t shown = std::min<std::size_t>(places.size(), 3);
    const std::string kind = noun.empty() ? "" : fmt::format("{}{} ", noun, places.size() == 1 ? "" : "s");
    return fmt::format("{} ({}{}{})", name, kind, join(part(places, 0, shown)),
                       shown == places.size() ? "" : fmt::format(" and {} more", places.size() - shown));
  };
  fail("{} uses {} that Ingot lacks: {}", model, counted(unknown.size(), "operator"),
       join(mapped(unknown, describe)));
}

}  // namespace ingot
