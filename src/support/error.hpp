// Error reporting: `fail` for errors in the user's input, and `broken` and `invariant` for bugs in Ingot.
#pragma once

#include <fmt/core.h>

#include <source_location>
#include <string_view>

#include "ingot/error.hpp"

namespace ingot {

/// Throws an `Error` about the user's input.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(fmt::vformat(message, fmt::make_format_args(arguments...)));
}

/// Throws an `InternalError`, which reports a bug in Ingot.
[[noreturn]] void broken(std::string_view what, std::source_location where = std::source_location::current());

/// An assertion that is checked in every build. `what` describes the violation.
inline void invariant(bool holds, std::string_view what,
                      std::source_location where = std::source_location::current()) {
  if (!holds) broken(what, where);
}

}  // namespace ingot
