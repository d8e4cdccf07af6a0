#include "compiler/constants.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace npu {
namespace {

struct Filter {
  explicit Filter(const ingot::Array::Shape& shape)
      : taps(std::reduce(shape.begin(), shape.end() - 2, Word{1}, std::multiplies())),
        inputs(shape[shape.size() - 2]),
        outputs(shape.back()) {}

  Word taps, inputs, outputs;
};

}  // namespace

Word packed_weight_bytes(const ingot::Array::Shape& shape) {
  const auto [taps, inputs, outputs] = Filter(shape);
  return ceil_divide(outputs, lanes) * ceil_divide(inputs, lanes) * taps * entry_bytes(Memory::weights);
}

void Constants::add_weights(const ingot::Array& weights) {
  const auto [taps, inputs, outputs] = Filter(weights.shape());
  const std::span<std::byte> packed = grow(packed_weight_bytes(weights.shape()));
  auto weight = weights.bytes().begin();
  for (Word tap = 0; tap < taps; ++tap) {
    for (Word input = 0; input < inputs; ++input) {
      for (Word output = 0; output < outputs; ++output) {
        const Word square = (((output / lanes * ceil_divide(inputs, lanes)) + (input / lanes)) * taps) + tap;
        packed[(((square * lanes) + (output % lanes)) * lanes) + (input % lanes)] = *weight++;
      }
    }
  }
}

void Constants::add_row(const ingot::Array& row, Word channels) {
  const std::span<std::byte> packed = grow(ceil_divide(channels, lanes) * entry_bytes(Memory::accumulators));
  for (Word channel = 0; channel < channels; ++channel)
    std::ranges::copy(row.bytes().subspan(row.size() == 1 ? 0 : 4 * channel, 4), &packed[4 * channel]);
}

std::span<std::byte> Constants::grow(Word bytes) {
  bytes_.resize(bytes_.size() + bytes);
  return std::span(bytes_).last(bytes);
}

}  // namespace npu
