#include "ir/ops/blocks/block_format.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string>

namespace ingot::ops {
namespace {

/// Describes the scales (0) or the minima (1) of Q4_K and Q5_K. Eight of each, of six bits, share twelve
/// bytes. The first four have a byte of their own, whose top two bits belong to the last four.
SmallIntegers six_bit_multipliers(int which) {
  const int own = 4 + (4 * which);
  return {{{.start = own, .bits = 6, .run = 4, .count = 4},
           {.start = 12, .bits = 4, .run = 4, .skip = 4 * which, .first = 4, .count = 4},
           {.start = own, .bits = 2, .run = 4, .place = 4, .skip = 6, .first = 4, .count = 4}}};
}

std::vector<BlockFormat> list_ggml_formats() {
  using enum DType;
  const std::vector<int> nonlinear{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  const std::vector<int> twice_e2m1{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  const auto signed_bytes = [](int start) { return SmallIntegers{{{start, 8}}, 0, true}; };
  const BlockFactor k_scales{0, f16, six_bit_multipliers(0)};
  const BlockFactor k_minima{2, f16, six_bit_multipliers(1), -1};
  // A bit field is {start, bits, run, place, skip}, and small integers are {fields, zero}.
  // clang-format off
  return {
    // name, elements, bytes, values, scale, offset, group
    {"f32", 1, 4, {}, {0, f32}},
    {"f16", 1, 2, {}, {0, f16}},
    {"bf16", 1, 2, {}, {0, bf16}},
    {"q1_0", 128, 18, {{{2, 1}}, 0, false, {-1, 1}}, {0}},
    {"q2_0", 64, 18, {{{2, 2}}, 1}, {0}},
    {"q4_0", 32, 18, {{{2, 4, 16}}, 8}, {0}},
    {"q4_1", 32, 20, {{{4, 4, 16}}}, {0}, BlockFactor{2}},
    {"q5_0", 32, 22, {{{6, 4, 16}, {2, 1, 1, 4}}, 16}, {0}},
    {"q5_1", 32, 24, {{{8, 4, 16}, {4, 1, 1, 4}}}, {0}, BlockFactor{2}},
    {"q8_0", 32, 34, signed_bytes(2), {0}},
    {"q8_1", 32, 36, signed_bytes(4), {0}},
    {"q2_k", 256, 84, {{{16, 2, 32}}}, {80, f16, {{{0, 4, 16}}}},
     BlockFactor{82, f16, {{{0, 4, 16, 0, 4}}}, -1}, 16},
    {"q3_k", 256, 110, {{{32, 2, 32}, {0, 1, 32, 2}}, 4},
     {108, f16, {{{96, 4, 8}, {104, 2, 4, 4}}, 32}}, {}, 16},
    {"q4_k", 256, 144, {{{16, 4, 32}}}, k_scales, k_minima, 32},
    {"q5_k", 256, 176, {{{48, 4, 32}, {16, 1, 32, 4}}}, k_scales, k_minima, 32},
    {"q6_k", 256, 210, {{{0, 4, 64}, {128, 2, 32, 4}}, 32}, {208, f16, signed_bytes(192)}, {}, 16},
    {"q8_k", 256, 292, signed_bytes(4), {0, f32}},
    {"iq4_nl", 32, 18, {{{2, 4, 16}}, 0, false, nonlinear}, {0}},
    {"iq4_xs", 256, 136, {{{8, 4, 16}}, 0, false, nonlinear},
     {0, f16, {{{4, 4}, {2, 2, 1, 4}}, 32}}, {}, 32},
    {"tq2_0", 256, 66, {{{0, 2, 32}}, 1}, {64}},
    {"mxfp4", 32, 17, {{{1, 4, 16}}, 0, false, twice_e2m1}, {0, f8e8m0, {}, 0.5}},
  };
  // clang-format on
}

std::string affine_name(std::int64_t bits, std::int64_t elements, std::optional<DType> scale,
                        std::optional<DType> offset) {
  return fmt::format("affine{}x{}_{}{}", bits, elements, scale ? to_string(*scale) : "unit",
                     offset ? "_" + to_string(*offset) : "");
}

using FormatsByName = std::map<std::string, BlockFormat, std::less<>>;

/// A block holds its values in order, the first in the low bits, and then its scale and its offset.
void add_affine_format(FormatsByName& formats, int bits, int elements, std::optional<DType> scale,
                       std::optional<DType> offset) {
  auto& [name, format] = *formats.try_emplace(affine_name(bits, elements, scale, offset)).first;
  const int scale_start = elements * bits / 8;
  const int offset_start = scale_start + (scale ? traits(*scale).bytes : 0);
  format = {name,
            elements,
            offset_start + (offset ? size_of(*offset) : 0),
            {{{0, bits}}, offset ? 0 : 1 << (bits - 1)},
            scale ? BlockFactor{scale_start, *scale} : BlockFactor{-1},
            offset ? std::optional(BlockFactor{offset_start, *offset}) : std::nullopt};
}

FormatsByName list_affine_formats() {
  const std::array<std::optional<DType>, 4> factors{std::nullopt, DType::f32, DType::f16, DType::bf16};
  FormatsByName formats;
  for (const int bits : {2, 4, 8}) {
    for (const int elements : {8, 16, 32, 64, 128, 256}) {
      // Values are packed in whole 32-bit words.
      if (bits * elements < 32) continue;
      for (const auto scale : factors) {
        for (const auto offset : factors) add_affine_format(formats, bits, elements, scale, offset);
      }
    }
  }
  return formats;
}

}  // namespace

Dim BitField::byte_of(const Dim& integer) const {
  const Dim i = count == 0 ? integer : integer % count;
  const int per_byte = 8 / bits;
  return per_byte == 1 ? i : i / (run * per_byte) * run + i % run;
}

Dim BitField::shift_of(const Dim& integer) const {
  const Dim i = count == 0 ? integer : integer % count;
  return i / run % (8 / bits) * bits + skip;
}

int SmallIntegers::bits() const {
  int highest = 0;
  for (const BitField& field : fields) highest = std::max(highest, field.place + field.bits);
  return highest;
}

std::span<const BlockFormat> block_formats() {
  static const std::vector<BlockFormat> formats = list_ggml_formats();
  return formats;
}

const BlockFormat* affine_format(std::int64_t bits, std::int64_t elements, std::optional<DType> scale,
                                 std::optional<DType> offset) {
  return block_format_named(affine_name(bits, elements, scale, offset));
}

const BlockFormat* block_format_named(std::string_view name) {
  for (const BlockFormat& format : block_formats()) {
    if (format.name == name) return &format;
  }
  static const FormatsByName affine = list_affine_formats();
  const auto found = affine.find(name);
  return found != affine.end() ? &found->second : nullptr;
}

}  // namespace ingot::ops
