// The tensor side of dynamic batching. For example, requests with inputs [2, 8] and [1, 8] run as one input
// [3, 8], and receive rows [0, 2) and [2, 3) of each output. A row is one index along the batch dim.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ingot/serving.hpp"
#include "runtime/host_tensor.hpp"

namespace ingot::runtime {

/// A tensor for each input of a model, or for each output.
using HostTensors = std::vector<HostTensor>;

/// Copies an input, which must have been checked.
HostTensor copy_of(const Input& input);

/// Joins the inputs of several requests along a model's batch dim, and splits the outputs there.
class Batcher {
 public:
  /// Throws ArgumentError unless the signature shows where each request's rows are.
  Batcher(const Signature& signature, const Batching& batching);

  std::int64_t most_rows() const { return most_rows_; }
  double wait_seconds() const { return wait_seconds_; }

  /// Returns the number of rows in a request. A request whose inputs differ in that number counts as a full
  /// batch, so that it runs alone.
  std::int64_t rows_of(const HostTensors& inputs) const;
  /// Returns a key that is equal for requests that may share a run. It holds their other dims, and the
  /// contents of the inputs that have no batch dim.
  std::string batch_key(const HostTensors& inputs) const;

  HostTensors join(std::span<const HostTensors* const> requests) const;
  /// Returns rows [first, first + count) of each output.
  HostTensors slice(const HostTensors& outputs, std::int64_t first, std::int64_t count) const;

 private:
  std::optional<std::int64_t> common_rows(const HostTensors& inputs) const;

  std::int64_t most_rows_;
  double wait_seconds_;
  /// The batch axis of each input, or nothing for an input that has no batch dim.
  std::vector<std::optional<std::size_t>> input_axes_;
  std::vector<std::size_t> output_axes_;
};

}  // namespace ingot::runtime
