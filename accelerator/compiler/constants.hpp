// Packs a part's constants in the order in which loads read them, with zeros up to whole lanes.
#pragma once

#include "compiler/layer.hpp"
#include "ingot/array.hpp"

namespace npu {

class Constants {
 public:
  /// The address of what is added next.
  Word end() const { return std::ssize(bytes_) / line_bytes; }

  /// Takes i8[taps..., input channels, output channels].
  void add_weights(const ingot::Array& weights);
  /// Takes an element of 32 bits for each channel, or one for all.
  void add_row(const ingot::Array& row, Word channels);

  std::vector<std::byte> bytes() && { return std::move(bytes_); }

 private:
  std::span<std::byte> grow(Word bytes);

  std::vector<std::byte> bytes_;
};

/// What `add_weights` makes of that shape.
Word packed_weight_bytes(const ingot::Array::Shape& shape);

}  // namespace npu
