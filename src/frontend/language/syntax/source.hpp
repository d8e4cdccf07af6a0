// Source locations, errors that carry them, and a limit on the work that an untrusted text may cause.
#pragma once

#include <cstdint>

#include "ir/graph/lexer.hpp"
#include "support/containers.hpp"
#include "support/scoped_value.hpp"
#include "support/text.hpp"

namespace ingot::language {

struct SourceFile {
  std::string name;
  std::string_view text;
  /// Whether this is the prelude. An error in the prelude is reported at the user's call that led there.
  bool is_prelude = false;
};

struct Location {
  const SourceFile* source = nullptr;
  int line = 0;
  int column = 0;
};

/// Formats a location as `file:line:column`.
std::string to_string(const Location& place);

template <class... Arguments>
[[noreturn]] void fail_at(const Location& place, fmt::format_string<Arguments...> message,
                          Arguments&&... arguments) {
  throw graph::TextError(
      fmt::format("{}: {}", place, fmt::vformat(message, fmt::make_format_args(arguments...))));
}

/// Runs `work`, and adds the location `place` to any error that has none yet.
template <class Work>
auto locating(const Location& place, const Work& work) {
  try {
    return work();
  } catch (const graph::TextError&) {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    if (place.source->is_prelude) throw;
    fail_at(place, "{}", error.what());
  }
}

/// A limit on time and stack depth. Every recursion over a program or a type must call `descend`, which
/// throws at the limit, and keep its result until it returns.
class Budget {
 public:
  [[nodiscard]] ScopedValue<int> descend();
  /// Counts work that is not a recursion.
  void spend(std::int64_t steps);
  std::int64_t steps() const { return steps_; }

 private:
  std::int64_t steps_ = 0;
  int depth_ = 0;
};

}  // namespace ingot::language
