#include "frontend/language/syntax/source.hpp"

namespace ingot::language {

std::string to_string(const Location& place) {
  return fmt::format("{}:{}:{}", place.source->name, place.line, place.column);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Budget::Level Budget::descend() {
  constexpr int deepest = 500;
  constexpr std::int64_t most_steps = 2'000'000;
  if (depth_ == deepest) fail("expressions, calls or types nest more than {} deep", deepest);
  if (++steps_ > most_steps) fail("the program takes more than {} steps to check and specialise", most_steps);
  return Level(depth_);
}

}  // namespace ingot::language
