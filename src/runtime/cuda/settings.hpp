// What the environment says of how CUDA modules run.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot::runtime::cuda {

struct Settings {
  enum class Libraries : std::uint8_t { never, where_faster, always };

  /// Reads the environment. Throws ArgumentError.
  Settings();

  /// Reports a choice that changes only the speed, and so would go unnoticed.
  void log(std::string_view line) const;

  bool replays_graphs;
  Libraries libraries;
  bool logs;
};

}  // namespace ingot::runtime::cuda
