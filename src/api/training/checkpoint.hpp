// The file in which a trainer is saved. docs/training.md describes the format.
#pragma once

#include "frontend/graph/safetensors.hpp"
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
  /// It is in training mode, and has the latest weights.
  Program program;
  /// It lists the trainable weights.
  Training training;
  /// Only `target`, `precision`, `shapes`, `dims` and `disable` are stored.
  Options options;
  TrainerProgress progress;
  /// The optimizer's moments, and the f32 master copies of narrow weights.
  NamedTensors state;
};

void write_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path);
/// The file is not trusted, and nothing refers to it afterwards.
Checkpoint read_checkpoint(const std::filesystem::path& path);

}  // namespace ingot::api
