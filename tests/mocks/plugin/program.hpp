// A toy's program is a list of steps. Its registers hold the inputs, and then what each step gives.
#pragma once

#include <cstdint>

namespace toy {

struct Step {
  enum class Code : std::uint8_t { add, multiply, relu, emit };

  Code code;
  std::uint8_t left;
  std::uint8_t right;
};

}  // namespace toy
