#include "runtime/cuda/settings.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {
namespace {

/// Returns the index in `choices` of an environment variable's value, or `default_index` if it is unset or
/// empty.
int choice_of(const char* variable, std::initializer_list<std::string_view> choices, int default_index) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return default_index;
  if (const auto* found = std::ranges::find(choices, value); found != choices.end())
    return static_cast<int>(found - choices.begin());
  throw ArgumentError(
      concat(variable, " is \"", value, "\", which is not one of ", comma_separated(choices)));
}

}  // namespace

Settings::Settings()
    : replays_graphs(choice_of("INGOT_CUDA_GRAPHS", {"0", "1"}, 1) == 1),
      libraries(static_cast<Libraries>(choice_of("INGOT_CUDA_LIBRARIES", {"0", "1", "always"}, 1))),
      logs(choice_of("INGOT_CUDA_LOG", {"0", "1"}, 0) == 1) {}

void Settings::log(std::string_view line) const {
  if (logs) std::fputs(concat("ingot: ", line, "\n").c_str(), stderr);
}

}  // namespace ingot::runtime::cuda
