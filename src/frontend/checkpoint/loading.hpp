// Streams a checkpoint's tensors from their files into the layout that compiled code reads.
#pragma once

#include <optional>
#include <span>

#include "frontend/checkpoint/checkpoint.hpp"
#include "support/function_ref.hpp"
#include "support/tensor.hpp"

namespace ingot::checkpoint {

/// A weight as the compiled code takes it.
struct Weight {
  /// One tensor, or the tensors of one shape that are stacked along a new first axis, as experts are.
  std::vector<StoredTensor> parts;
  bool is_stacked = false;
  /// The packed format of a matrix [..., rows, depth]. It is the stored one, or else q4_0, q8_0 or f32, to
  /// which stored floats are converted while loading. Null means plain f32 in the stored shape, for vectors.
  const ops::BlockFormat* format = nullptr;

  /// Returns u8[..., packed shape], or the f32 type if there is no format. Throws, naming the tensor, if the
  /// parts do not fit together or cannot be converted to the format.
  TensorType type() const;
};

/// Returns the memory that `load_weights` allocates.
std::int64_t loaded_bytes(std::span<const Weight> weights);

/// Loads weights into one allocation, in which each is aligned to 64 bytes. Only the calling thread calls
/// `progress`, which counts the bytes of the files, and checks for a stop.
std::vector<Tensor> load_weights(
    std::span<const Weight> weights, std::optional<std::int64_t> threads,
    FunctionRef<void(std::int64_t done_bytes, std::int64_t total_bytes)> progress);

}  // namespace ingot::checkpoint
