#include "frontend/language/syntax/source.hpp"

namespace ingot::language {

std::string to_string(const Location& place) {
  return fmt::format("{}:{}:{}", place.source->name, place.line, place.column);
}

ScopedValue<int> Budget::descend() {
  constexpr int deepest = 500;
  if (depth_ == deepest) fail("expressions, calls or types nest more than {} deep", deepest);
  spend(1);
  return {depth_, depth_ + 1};
}

void Budget::spend(std::int64_t steps) {
  constexpr std::int64_t most_steps = 2'000'000;
  steps_ += steps;
  if (steps_ > most_steps) fail("the program takes more than {} steps to check and specialise", most_steps);
}

}  // namespace ingot::language
