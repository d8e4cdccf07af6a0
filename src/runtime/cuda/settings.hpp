// The `INGOT_CUDA_*` environment variables, which control how CUDA modules run.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot::runtime::cuda {

struct Settings {
  enum class Libraries : std::uint8_t { never, where_faster, always };

  /// Reads the environment. Throws ArgumentError.
  Settings();

  /// Prints a line if `INGOT_CUDA_LOG` is 1. It is for choices that change only speed, and so would go
  /// unnoticed.
  void log(std::string_view line) const;

  bool replays_graphs;
  Libraries libraries;
  bool logs;
};

}  // namespace ingot::runtime::cuda
