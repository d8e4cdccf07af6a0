// Parses the tensor constants of Graph IR text: `{1, 2}`, `hex "..."` or `stored "name"`, optionally after
// `repeats [shape]` for a broadcast.
#include <cmath>

#include "ir/graph/type_parser.hpp"

namespace ingot::graph {
namespace {

/// Little-endian elements, back to back.
using Bytes = std::string;

void parse_element(Lexer& lexer, DType dtype, Bytes& bytes) {
  const auto append = [&](auto element) {
    bytes.append(reinterpret_cast<const char*>(&element), size_of(dtype));
  };
  if (is_narrow(dtype)) {
    const Token start = lexer.peek();
    const auto number = parse_number<double>(lexer);
    const std::uint32_t bits = encode_narrow(dtype, number);
    const double stored = decode_narrow(dtype, bits);
    if (is_float(dtype) ? std::isfinite(stored) != std::isfinite(number) : stored != number) {
      lexer.fail_at(start, "this number is out of range");
    }
    return append(bits);
  }
  with_native_type(dtype, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, bool>) {
      append(parse_boolean(lexer));
    } else {
      append(parse_number<T>(lexer));
    }
  });
}

Bytes parse_hex(Lexer& lexer) {
  const Token start = lexer.peek();
  const std::string digits = lexer.take_string();
  Bytes bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    const int byte = hex_byte(std::string_view(digits).substr(at, 2));
    if (byte < 0) lexer.fail_at(start, "expected two hexadecimal digits for each byte");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

Tensor from_bytes(DType dtype, const Integers& shape, const Bytes& bytes) {
  const TensorType type{dtype, to_shape(shape)};
  if (type.bytes() != std::ssize(bytes)) {
    fail("{} takes {} elements, not {}", type, type.elements(),
         static_cast<double>(bytes.size()) / size_of(dtype));
  }
  return Tensor::create(dtype, shape, [&](std::span<std::byte> memory) {
    std::memcpy(memory.data(), bytes.data(), bytes.size());
  });
}

/// Parses a tensor of `shape`. If the text lists a single element, every extent of the result is 1.
Tensor parse_content(Lexer& lexer, DType dtype, const Integers& shape,
                     FunctionRef<Tensor(const std::string&)> stored) {
  if (lexer.accept("hex")) return from_bytes(dtype, shape, parse_hex(lexer));
  if (lexer.accept("stored")) {
    const std::string name = lexer.take_string();
    const TensorType wanted{dtype, to_shape(shape)};
    Tensor tensor = stored(name);
    if (tensor.type() != wanted)
      fail("the stored tensor {} is {}, not {}", quote(name), tensor.type(), wanted);
    return tensor;
  }
  if (lexer.at("elided")) fail("this text was printed for display, without its large constants");
  Bytes bytes;
  lexer.expect("{");
  lexer.list("}", [&] { parse_element(lexer, dtype, bytes); });
  return from_bytes(dtype, std::ssize(bytes) == size_of(dtype) ? Integers(shape.size(), 1) : shape, bytes);
}

}  // namespace

Tensor parse_tensor(Lexer& lexer, const TensorType& type, FunctionRef<Tensor(const std::string&)> stored) {
  const std::optional<Integers> shape = to_integers(type.shape);
  if (!shape) fail("a constant cannot have the symbolic type {}", type);
  const Integers distinct = lexer.accept("repeats") ? parse_integers(lexer) : *shape;
  if (!std::ranges::equal(distinct, *shape,
                          [](auto given, auto full) { return given == 1 || given == full; })) {
    fail("{} does not repeat to make {}", to_string(distinct), type);
  }

  const Tensor content = parse_content(lexer, type.dtype, distinct, stored);
  const auto is_truth = [](std::byte byte) { return byte <= std::byte{1}; };
  if (type.dtype == DType::boolean &&
      !std::all_of(content.data(), content.data() + content.bytes(), is_truth)) {
    fail("a boolean is neither 0 nor 1");
  }
  Integers strides = content.strides();
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (content.shape()[axis] != (*shape)[axis]) strides[axis] = 0;
  }
  return content.view(*shape, strides);
}

}  // namespace ingot::graph
