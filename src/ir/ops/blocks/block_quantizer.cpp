// Round-to-nearest quantization to Q4_0 and Q8_0. The value of greatest magnitude sets a block's scale. Once
// the integers are chosen, the scale is fitted to them again by least squares, which can only lower the
// error.
#include <algorithm>
#include <array>
#include <cstring>

#include "ir/kernel/halves.hpp"
#include "ir/ops/blocks/block_packing.hpp"

namespace ingot::ops {
namespace {

constexpr int quantized_block = 32;

struct RoundedBlock {
  std::uint16_t scale;
  std::array<std::int8_t, quantized_block> integers;
};

/// Returns the value of greatest magnitude, or a NaN if there is one. Magnitudes are ordered as their bits
/// are, and the compiler vectorizes a maximum of integers.
float extreme_of(const float* values) {
  std::int32_t greatest = 0;
  for (int i = 0; i < quantized_block; ++i) {
    const std::uint32_t word = kernel::word_of(values[i]);
    greatest = std::max(greatest, static_cast<std::int32_t>(word & 0x7fffffff));
  }
  int positives = 0;
  for (int i = 0; i < quantized_block; ++i) positives += std::bit_cast<std::int32_t>(values[i]) == greatest;
  return positives > 0 ? std::bit_cast<float>(greatest) : -std::bit_cast<float>(greatest);
}

/// Rounds a block to the integers in [lowest, highest].
RoundedBlock round_block(const BlockFormat& format, const float* values, float lowest, float highest) {
  constexpr float greatest_scale = 65504;
  constexpr float rounder = 0x1.8p23F;
  const float extreme = extreme_of(values);
  const float step = extreme / lowest;
  if (!(std::abs(step) <= greatest_scale)) fail("the weight {} cannot be stored as {}", extreme, format.name);
  // Anything smaller has the scale 0 in f16.
  if (std::abs(step) < 0x1p-26F) return {};

  const float reciprocal = 1 / step;
  std::array<float, quantized_block> steps{};
  for (int i = 0; i < quantized_block; ++i)
    steps[i] = std::min(values[i] * reciprocal + rounder - rounder, highest);
  constexpr int lanes = 4;
  std::array<float, lanes> products{};
  std::array<float, lanes> squares{};
  for (int i = 0; i < quantized_block; i += lanes) {
    for (int lane = 0; lane < lanes; ++lane) {
      products[lane] += steps[i + lane] * values[i + lane];
      squares[lane] += steps[i + lane] * steps[i + lane];
    }
  }
  const auto total = [](const auto& sums) { return sums[0] + sums[1] + sums[2] + sums[3]; };
  const float fitted = std::clamp(total(products) / total(squares), -greatest_scale, greatest_scale);
  RoundedBlock block{static_cast<std::uint16_t>(kernel::f16_bits(fitted)), {}};
  std::ranges::transform(steps, block.integers.begin(), [](float x) { return static_cast<std::int8_t>(x); });
  return block;
}

}  // namespace

void quantize_blocks(const BlockFormat& format, std::span<const float> values, std::span<std::byte> blocks) {
  const bool has_nibbles = format.name == "q4_0";
  invariant(has_nibbles || format.name == "q8_0", "weights are quantized only to q4_0 and q8_0");
  invariant(std::ssize(values) % quantized_block == 0 &&
                std::ssize(values) / quantized_block * format.bytes == std::ssize(blocks),
            "the values to quantize do not fit their blocks");
  std::byte* to = blocks.data();
  for (std::size_t first = 0; first < values.size(); first += quantized_block, to += format.bytes) {
    const auto [scale, integers] =
        round_block(format, &values[first], has_nibbles ? -8 : -127, has_nibbles ? 7 : 127);
    std::memcpy(to, &scale, sizeof scale);
    if (!has_nibbles) {
      std::memcpy(to + sizeof scale, integers.data(), integers.size());
      continue;
    }
    constexpr int half = quantized_block / 2;
    for (int i = 0; i < half; ++i)
      to[sizeof scale + i] = static_cast<std::byte>((integers[i] + 8) | ((integers[half + i] + 8) << 4));
  }
}

}  // namespace ingot::ops
