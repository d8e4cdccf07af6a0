// The file in which a trainer is saved. docs/reference/formats.md describes the format.
#pragma once

#include "frontend/safetensors/safetensors.hpp"
#include "ingot/trainer.hpp"
#include "runtime/abi.hpp"

namespace ingot::api {

/// What changes between steps, besides tensors.
struct TrainerProgress {
  double learning_rate = 0;
  std::int64_t steps = 0;
  /// The keys of the next step.
  abi::RandomKeys random_keys{};
};

struct Checkpoint {
  /// The program in training mode, with the latest weights.
  Program program;
  /// Its `trainable` always lists the weights.
  Training training;
  /// Only the options of the kind `code` are stored. The others describe a machine and not a model.
  Options options;
  TrainerProgress progress;
  /// The optimizer's moments, and the f32 master copies of narrow weights.
  NamedTensors state;
};

void write_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path);
/// Validates the file, which is not trusted, and copies all that it needs from it.
Checkpoint read_checkpoint(const std::filesystem::path& path);

}  // namespace ingot::api
