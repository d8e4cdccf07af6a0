#include "backend/gpu/spelling.hpp"

#include <bit>
#include <cmath>
#include <map>

namespace ingot::gpu {
namespace {

constexpr std::int64_t word_bytes = 4;

template <class Float, class Bits>
std::string real_literal(Float value, std::string_view type, std::string_view suffix) {
  if (std::isfinite(value)) return fmt::format("{:#}{}", value, suffix);
  return fmt::format("as_{}({:#x}u)", type, std::bit_cast<Bits>(value));
}

}  // namespace

std::string type_name(DType dtype, bool keeps_sign) {
  static const std::map<std::int64_t, std::string> integers{
      {1, "char"}, {2, "short"}, {4, "int"}, {8, "long"}};
  if (is_float(dtype)) return dtype == DType::f32 ? "float" : "double";
  if (dtype == DType::boolean) return "bool";
  return (keeps_sign && is_signed_integer(dtype) ? "" : "u") + integers.at(size_of(dtype));
}

std::string element_name(DType dtype) {
  return type_name(dtype == DType::boolean ? DType::u8 : kernel::stored_dtype(dtype));
}

std::string literal(const kernel::Instruction& constant) {
  const auto real = std::bit_cast<double>(constant.immediate);
  switch (constant.type.dtype) {
    case DType::boolean: return constant.immediate != 0 ? "true" : "false";
    case DType::f32: return real_literal<float, std::uint32_t>(static_cast<float>(real), "float", "f");
    case DType::f64: return real_literal<double, std::uint64_t>(real, "double", "");
    default: break;
  }
  const std::int64_t bytes = size_of(constant.type.dtype);
  if (bytes >= 4) return fmt::format("{}{}", constant.immediate, bytes == 8 ? "ul" : "u");
  return fmt::format("({}){}", type_name(constant.type.dtype), constant.immediate);
}

std::string Packet::type() const {
  return bytes == word_bytes ? "uint" : fmt::format("uint{}", bytes / word_bytes);
}

std::string Packet::pack(const std::vector<std::string>& elements) const {
  std::vector<std::string> words(bytes / word_bytes);
  for (int lane = 0; lane < lanes(); ++lane) {
    const auto [word, byte] = std::div(lane * size_of(dtype), word_bytes);
    words[word] +=
        byte == 0 ? fmt::format(fmt::runtime(is_float(dtype) ? "as_uint({})" : "(uint){}"), elements[lane])
                  : fmt::format(" | (uint){} << {}", elements[lane], 8 * byte);
  }
  return words.size() == 1 ? words.front() : fmt::format("make_{}({})", type(), join(words));
}

std::string Packet::unpack(const std::string& packet, int lane) const {
  const auto [word, byte] = std::div(lane * size_of(dtype), word_bytes);
  const std::string bits = bytes == word_bytes ? packet : packet + "." + "xyzw"[word];
  if (is_float(dtype)) return fmt::format("as_float({})", bits);
  return size_of(dtype) == word_bytes ? bits
                                      : fmt::format("({})({} >> {})", element_name(dtype), bits, 8 * byte);
}

}  // namespace ingot::gpu
