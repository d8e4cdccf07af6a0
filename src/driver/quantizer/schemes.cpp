#include "driver/quantizer/schemes.hpp"

#include <cmath>

#include "driver/quantizer/ranges.hpp"
#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::quantization {
namespace {

using Named = std::pair<std::string, Scheme>;

Encoding in_blocks(int bits) { return {.bits = bits, .by = "group", .group_size = ops::activation_block}; }

const std::vector<Named>& named_schemes() {
  static const std::vector<Named> schemes{
      {"int8", {}},
      {"w8", {.activations = std::nullopt}},
      {"w4", {.weights = in_blocks(4), .activations = std::nullopt}},
      {"w8a8", {.activations = in_blocks(8)}},
      {"w4a8", {.weights = in_blocks(4), .activations = in_blocks(8)}},
  };
  return schemes;
}

void check(const Encoding& encoding, std::string_view of) {
  constexpr std::int64_t largest_group = 1 << 20;
  if (encoding.bits < 2 || encoding.bits > 16) fail("{} have 2 to 16 bits, not {}", of, encoding.bits);
  if (encoding.by != "tensor" && encoding.by != "channel" && encoding.by != "group")
    fail("{} are quantized by tensor, channel or group, not by {}", of, quote(encoding.by));
  if (encoding.group_size < 1 || encoding.group_size > largest_group)
    fail("a group of {} has 1 to {} elements, not {}", of, largest_group, encoding.group_size);
}

}  // namespace

const std::vector<std::string>& scheme_names() {
  static const auto names = mapped(named_schemes(), [](const Named& scheme) { return scheme.first; });
  return names;
}

std::optional<Scheme> scheme_named(std::string_view name) {
  const auto found = std::ranges::find(named_schemes(), name, &Named::first);
  return found != named_schemes().end() ? std::optional(found->second) : std::nullopt;
}

bool rounds_by_blocks(const Scheme& scheme) {
  return scheme.activations == in_blocks(8) && scheme.rounding == "even";
}

void check(const Scheme& scheme) {
  check(scheme.weights, "weights");
  check(scheme.tables, "tables");
  if (scheme.activations) {
    const int bits = scheme.activations->bits;
    if (bits != 8 && bits != 16) fail("activations have 8 or 16 bits, not {}", bits);
    check(*scheme.activations, "activations");
  }
  if (!contains(std::array{DType::i16, DType::i32, DType::i64, DType::f32}, scheme.accumulator))
    fail("an accumulator is i16, i32, i64 or f32, not {}", scheme.accumulator);
  if (!ops::Rounding{scheme.rounding}.is_known())
    fail("there is no rounding {}; there are even, away, up, down", quote(scheme.rounding));
  if (!contains(method_names(), scheme.method))
    fail("there is no calibration method {}; there are {}", quote(scheme.method), join(method_names()));
  if (const bool fits = scheme.percentile > 50 && scheme.percentile <= 100; !fits)
    fail("a percentile is over 50 and at most 100, not {}", scheme.percentile);
}

std::string describe(const Encoding& encoding) {
  return fmt::format("{}{}{}", encoding.is_signed ? 'i' : 'u', encoding.bits,
                     encoding.by == "group" ? fmt::format("/{}", encoding.group_size) : "");
}

DType dtype_of(const Encoding& encoding) {
  if (encoding.bits <= 2) return encoding.is_signed ? DType::i2 : DType::u2;
  if (encoding.bits <= 4) return encoding.is_signed ? DType::i4 : DType::u4;
  return integer_dtype(encoding.bits <= 8 ? 1 : 2, encoding.is_signed);
}

QuantRange::QuantRange(const Encoding& encoding) {
  const auto half = static_cast<float>(1 << (encoding.bits - 1));
  middle = encoding.is_signed ? 0 : half;
  lowest = middle - half;
  highest = middle + half - 1;
  steps = (2 * half) - (encoding.symmetric ? 2 : 1);
}

Grid grid_over(Interval interval, const Encoding& encoding) {
  const QuantRange range(encoding);
  // Only zeros have been seen. A tiny scale would underflow where it meets another.
  if (interval.magnitude() == 0) return {1, range.middle};
  float scale = std::max(interval.span(encoding) / range.steps, least_scale);
  if (encoding.power_of_two) scale = std::exp2(std::ceil(std::log2(scale)));
  return {scale, encoding.symmetric ? range.middle : range.lowest + std::rint(-interval.low / scale)};
}

}  // namespace ingot::quantization
