// A .npy file is a magic string, a version, the length of a header, that header as a Python dict, and the
// data.
#include <algorithm>
#include <charconv>

#include "frontend/numpy/numpy_files.hpp"

namespace ingot {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t length_offset = magic.size() + 2;

/// Returns NumPy's type code for a dtype, such as f4.
std::string code_of(DType dtype) { return fmt::format("{}{}", to_string(dtype).front(), size_of(dtype)); }

std::optional<DType> dtype_of_code(std::string_view code) {
  using enum DType;
  for (const DType dtype : {boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64}) {
    if (code_of(dtype) == code) return dtype;
  }
  return std::nullopt;
}

/// The text of a header, such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}`.
struct Header {
  std::string_view text;
  const std::string& file;

  [[noreturn]] void refuse() const { fail("{} has a malformed .npy header", file); }

  /// Returns the value of a key, which ends at any of the characters of `end`.
  std::string_view field(std::string_view key, std::string_view end) const {
    const std::size_t colon = text.find(':', text.find(key));
    const std::size_t first = text.find_first_not_of(": '\"(", colon);
    const std::size_t last = text.find_first_of(end, first);
    if (last == std::string_view::npos) refuse();
    return text.substr(first, last - first);
  }

  Integers shape() const {
    const std::string_view list = field("shape", ")");
    Integers dims;
    for (std::size_t at = list.find_first_not_of(", "); at != std::string_view::npos;) {
      const auto [end, error] = std::from_chars(&list[at], list.data() + list.size(), dims.emplace_back());
      if (error != std::errc() || dims.size() > highest_rank) refuse();
      at = list.find_first_not_of(", ", end - list.data());
    }
    return dims;
  }

  /// Returns the size of the data, and refuses a shape for which that overflows.
  std::int64_t bytes(DType dtype, const Integers& dims) const {
    // The strides of an empty tensor must not overflow either.
    std::int64_t bytes = size_of(dtype);
    for (const std::int64_t dim : dims) {
      if (dim < 0 || __builtin_mul_overflow(bytes, std::max<std::int64_t>(dim, 1), &bytes)) refuse();
    }
    return contains(dims, 0) ? 0 : bytes;
  }
};

/// Changes the endianness, by copying a view that reads each element's bytes backwards.
Tensor with_bytes_swapped(const Tensor& tensor) {
  const std::int64_t size = size_of(tensor.dtype());
  const Tensor bytes(DType::u8, {tensor.elements(), size}, tensor.dense().storage());
  return {tensor.dtype(), tensor.shape(), bytes.view(bytes.shape(), {size, -1}, size - 1).copy().storage()};
}

}  // namespace

Tensor decode_npy(const SharedBytes& file, const std::string& name) {
  const std::string_view text = file.text();
  const auto need = [&](std::size_t bytes) {
    if (text.size() < bytes) fail("{} is truncated: it has {} of {} bytes", name, text.size(), bytes);
  };
  if (!text.starts_with(magic)) fail("{} is not a .npy file", name);
  need(length_offset);
  // The byte after the magic string is the major version. Version 1 stores the header's length in 2 bytes.
  const std::size_t length_bytes = text[magic.size()] == 1 ? 2 : 4;
  need(length_offset + length_bytes);
  std::uint32_t length = 0;
  std::memcpy(&length, &text[length_offset], length_bytes);
  const std::size_t data_offset = length_offset + length_bytes + length;
  need(data_offset);

  const Header header{text.substr(length_offset + length_bytes, length), name};
  const std::string_view description = header.field("descr", "'\"");
  const auto dtype = dtype_of_code(description.substr(1));
  if (!dtype) fail("{} holds {}, not booleans, integers or floats", name, quote(description));
  const Integers shape = header.shape();
  need(data_offset + header.bytes(*dtype, shape));

  Tensor tensor(*dtype, shape, file.share(text.data() + data_offset));
  if (header.field("fortran_order", ",}") == "True") {
    const Integers reversed = Tensor(*dtype, {shape.rbegin(), shape.rend()}, nullptr).strides();
    tensor = tensor.view(shape, {reversed.rbegin(), reversed.rend()});
  }
  return description.front() == '>' ? with_bytes_swapped(tensor) : tensor;
}

std::string encode_npy(const Tensor& tensor) {
  if (is_narrow(tensor.dtype()) && tensor.dtype() != DType::f16) {
    const DType wide = arithmetic_dtype(tensor.dtype());
    return encode_npy(Tensor::of_reals(wide, tensor.shape(), tensor.reals()));
  }
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': (", code_of(tensor.dtype()));
  for (const std::int64_t dim : tensor.shape()) header += fmt::format("{}, ", dim);
  header += ")}";
  // Spaces and a newline bring the data to a multiple of 64 bytes.
  header.append(63 - ((length_offset + 2 + header.size()) % 64), ' ') += '\n';

  std::string file(magic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  file += std::string_view(reinterpret_cast<const char*>(tensor.dense().data()), tensor.bytes());
  return file;
}

}  // namespace ingot
