// Packs a part's constants in the order in which loads read them, padded with zeros to a multiple of `lanes`.
#pragma once

#include "compiler/layer.hpp"
#include "ingot/array.hpp"

namespace npu {

class Constants {
 public:
  /// Returns the address of the next constant to be added.
  Word end() const { return std::ssize(bytes_) / line_bytes; }

  /// Appends weights of type i8[taps..., input channels, output channels].
  void add_weights(const ingot::Array& weights);
  /// Appends a row of 32-bit elements. `row` has one for each channel, or one for all.
  void add_row(const ingot::Array& row, Word channels);

  std::vector<std::byte> bytes() && { return std::move(bytes_); }

 private:
  std::span<std::byte> grow(Word bytes);

  std::vector<std::byte> bytes_;
};

/// Returns the number of bytes that `add_weights` appends for weights of this shape.
Word packed_weight_bytes(const ingot::Array::Shape& shape);

}  // namespace npu
