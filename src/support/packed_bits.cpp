#include "support/packed_bits.hpp"

#include <numeric>

namespace ingot {
namespace {

template <int Bits>
void unpack_stream(const std::byte* packed, std::span<std::byte> elements) {
  const auto unpack_group = [=](std::size_t first, std::size_t count) {
    unsigned window = 0;
    std::memcpy(&window, packed + (first * Bits / 8), ((count * Bits) + 7) / 8);
    for (std::size_t i = 0; i < count; ++i)
      elements[first + i] = static_cast<std::byte>((window >> (i * Bits)) & ((1U << Bits) - 1));
  };
  // The fewest elements that fill whole bytes. With a constant count of them, the loop becomes vector code.
  constexpr std::size_t group = 8 / std::gcd(8, Bits);
  const std::size_t whole = elements.size() / group;
  for (std::size_t i = 0; i < whole; ++i) unpack_group(i * group, group);
  if (const std::size_t rest = elements.size() % group) unpack_group(whole * group, rest);
}

}  // namespace

Tensor unpack_bits(const std::byte* packed, DType dtype, const Integers& shape) {
  return Tensor::create(dtype, shape, [&](std::span<std::byte> elements) {
    switch (traits(dtype).bits) {
      case 2: return unpack_stream<2>(packed, elements);
      case 4: return unpack_stream<4>(packed, elements);
      case 6: return unpack_stream<6>(packed, elements);
      default: broken("a dtype of whole bytes is not packed");
    }
  });
}

}  // namespace ingot
