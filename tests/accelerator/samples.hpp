#pragma once

#include <gmock/gmock.h>

#include "compiler/layer.hpp"

namespace npu {

inline auto faults(const char* message) { return testing::ThrowsMessage<Fault>(testing::HasSubstr(message)); }

/// Two 3×3 convolutions of several tiles and chunks. The second adds the first one's input.
struct ResidualBlock {
  static constexpr Image image{Format::u8, 20, 20, 48};
  static constexpr Word weight_lines = 3 * 3 * 9 * lines_of(Format::square);

  ResidualBlock() {
    const Tensor input{image, 0};
    const Tensor middle{image, image.lines()};
    const Register sums{Register::Kind::sums};
    layers.push_back({middle, Convolution{{input, 1, 1}, {3}, {3}, 0}});
    layers.push_back({.result = {image, 2 * image.lines()},
                      .convolution = Convolution{{middle, 1, 1}, {3}, {3}, weight_lines},
                      .operands = {{input}},
                      .steps = {{Operation::add_integers, sums, sums, {Register::Kind::operand}}}});
    for (std::vector<std::byte>* memory : {&constants, &tensors}) {
      for (std::size_t i = 0; i < memory->size(); ++i) (*memory)[i] = static_cast<std::byte>(i * i / 7);
    }
  }

  std::vector<Layer> layers;
  std::vector<std::byte> constants = std::vector<std::byte>(2 * weight_lines * line_bytes);
  std::vector<std::byte> tensors = std::vector<std::byte>(3 * image.lines() * line_bytes);
};

}  // namespace npu
