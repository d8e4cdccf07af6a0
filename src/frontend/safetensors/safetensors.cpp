#include "frontend/safetensors/safetensors.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "support/file.hpp"
#include "support/letter_case.hpp"
#include "support/packed_bits.hpp"

namespace ingot {
namespace {

using nlohmann::json;

constexpr std::size_t size_bytes = sizeof(std::uint64_t);
/// The format's own limit, which keeps a damaged size from asking for gigabytes.
constexpr std::uint64_t most_header_bytes = 100'000'000;
constexpr auto metadata_key = "__metadata__";

struct FormatDType {
  std::string_view name;
  DType dtype;
};

/// The format's dtypes, except C64. Elements of fewer than 8 bits are packed, the first in the lowest bits.
constexpr auto format_dtypes = std::to_array<FormatDType>({
    {"BOOL", DType::boolean},
    {"U8", DType::u8},
    {"U16", DType::u16},
    {"U32", DType::u32},
    {"U64", DType::u64},
    {"I8", DType::i8},
    {"I16", DType::i16},
    {"I32", DType::i32},
    {"I64", DType::i64},
    {"F16", DType::f16},
    {"BF16", DType::bf16},
    {"F32", DType::f32},
    {"F64", DType::f64},
    {"F8_E4M3", DType::f8e4m3fn},
    {"F8_E4M3FNUZ", DType::f8e4m3fnuz},
    {"F8_E5M2", DType::f8e5m2},
    {"F8_E5M2FNUZ", DType::f8e5m2fnuz},
    {"F8_E8M0", DType::f8e8m0},
    {"F6_E2M3", DType::f6e2m3},
    {"F6_E3M2", DType::f6e3m2},
    {"F4", DType::f4e2m1},
});

/// Returns the key of the metadata that holds a tensor's true dtype. Only a tensor that the format cannot
/// represent has such metadata, and it is stored as U8 with a byte for each element.
std::string dtype_key(const std::string& name) { return "ingot.dtype." + name; }

struct Encoding {
  DType dtype;
  /// The size of an element in the file.
  int bits;
};

Encoding encoding_of(const std::string& name, const json& entry, const json& metadata) {
  std::string spelling = entry.at("dtype").get<std::string>();
  const auto* listed = std::ranges::find(format_dtypes, spelling, &FormatDType::name);
  if (spelling == "U8" && metadata.contains(dtype_key(name))) {
    spelling = metadata.at(dtype_key(name)).get<std::string>();
  } else if (listed != format_dtypes.end()) {
    return {listed->dtype, traits(listed->dtype).bits};
  }
  // Earlier releases wrote Ingot's own names in capitals, with a byte for each element of a narrow dtype.
  const auto dtype = dtype_named(in_lower_case(spelling));
  if (!dtype) fail("{} has the dtype {}, which Ingot lacks", quote(name), quote(spelling));
  return {*dtype, static_cast<int>(8 * size_of(*dtype))};
}

SafetensorsEntry parse_entry(const std::string& name, const json& entry, const Encoding& encoding,
                             std::uint64_t data_start, std::uint64_t file_bytes) {
  const auto shape = entry.at("shape").get<Integers>();
  if (shape.size() > highest_rank || std::ranges::any_of(shape, [](std::int64_t dim) { return dim < 0; })) {
    fail("{} has an impossible shape", quote(name));
  }
  const auto [begin, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
  if (begin > end || end > file_bytes - data_start)
    fail("{} lies beyond the end of the file, which is cut short or damaged", quote(name));
  if (std::cmp_not_equal((product(to_shape(shape)) * encoding.bits).value(), 8 * (end - begin)))
    fail("the bytes of {} do not fit its shape", quote(name));
  return {encoding.dtype, encoding.bits, shape, data_start + begin};
}

SafetensorsHeader parse_header(std::uint64_t file_bytes,
                               FunctionRef<void(std::uint64_t, std::span<std::byte>)> read) {
  std::uint64_t header_bytes = 0;
  if (file_bytes >= size_bytes) read(0, std::as_writable_bytes(std::span(&header_bytes, 1)));
  if (file_bytes < size_bytes || header_bytes > file_bytes - size_bytes) fail("its header is cut short");
  if (header_bytes > most_header_bytes) fail("its header claims an impossible {} bytes", header_bytes);
  std::string text(header_bytes, ' ');
  read(size_bytes, std::as_writable_bytes(std::span(text)));

  json entries = json::parse(text);
  const json metadata = std::move(entries.get_ref<json::object_t&>()[metadata_key]);
  entries.erase(metadata_key);
  SafetensorsHeader header;
  for (const auto& [name, entry] : entries.get_ref<const json::object_t&>()) {
    header.emplace(name, parse_entry(name, entry, encoding_of(name, entry, metadata),
                                     size_bytes + header_bytes, file_bytes));
  }
  return header;
}

/// Returns null if the format cannot represent a tensor: it has no such dtype, or the packed elements do not
/// fill whole bytes.
const FormatDType* format_dtype_for(const Tensor& tensor) {
  const auto* listed = std::ranges::find(format_dtypes, tensor.dtype(), &FormatDType::dtype);
  const bool fills_bytes = tensor.elements() * traits(tensor.dtype()).bits % 8 == 0;
  return listed != format_dtypes.end() && fills_bytes ? listed : nullptr;
}

std::int64_t stored_bytes(const Tensor& tensor) {
  return format_dtype_for(tensor) != nullptr ? tensor.elements() * traits(tensor.dtype()).bits / 8
                                             : tensor.bytes();
}

/// Writes a tensor's elements, packed if they are narrower than a byte. `destination` must be zeroed.
void store_elements(const Tensor& tensor, std::byte* destination) {
  if (stored_bytes(tensor) == tensor.bytes()) return tensor.copy_to(destination);
  const std::int64_t bits = traits(tensor.dtype()).bits;
  const Tensor dense = tensor.dense();
  for (std::int64_t i = 0; i < dense.elements(); ++i) {
    const std::int64_t first = i * bits;
    const unsigned window = (std::to_integer<unsigned>(dense.data()[i]) & ((1U << bits) - 1)) << (first % 8);
    destination[first / 8] |= static_cast<std::byte>(window);
    if (first % 8 + bits > 8) destination[first / 8 + 1] |= static_cast<std::byte>(window >> 8);
  }
}

}  // namespace

SafetensorsHeader read_safetensors_header(const std::filesystem::path& path, std::uint64_t file_bytes,
                                          FunctionRef<void(std::uint64_t, std::span<std::byte>)> read) {
  try {
    return parse_header(file_bytes, read);
  } catch (const json::exception&) {
    fail("cannot read {} as safetensors: its header is malformed", path.string());
  } catch (const Error& error) {
    fail("cannot read {} as safetensors: {}", path.string(), error.what());
  }
}

NamedTensors read_safetensors(const std::filesystem::path& path) {
  const SharedBytes file = read_file(path);
  const auto read = [&](std::uint64_t offset, std::span<std::byte> memory) {
    std::memcpy(memory.data(), file.data.get() + offset, memory.size());
  };
  NamedTensors tensors;
  for (const auto& [name, entry] : read_safetensors_header(path, file.size, read)) {
    const auto bytes = file.share(file.data.get() + entry.offset);
    tensors.emplace(name, entry.bits < 8 ? unpack_bits(bytes.get(), entry.dtype, entry.shape)
                                         : Tensor(entry.dtype, entry.shape, bytes));
  }
  return tensors;
}

std::vector<std::byte> encode_safetensors(const NamedTensors& tensors) {
  json entries = json::object();
  std::int64_t data_bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    const FormatDType* listed = format_dtype_for(tensor);
    if (listed == nullptr) entries[metadata_key][dtype_key(name)] = to_string(tensor.dtype());
    entries[name] = {{"dtype", listed != nullptr ? listed->name : "U8"},
                     {"shape", tensor.shape()},
                     {"data_offsets", {data_bytes, data_bytes + stored_bytes(tensor)}}};
    data_bytes += stored_bytes(tensor);
  }
  std::string header = entries.dump();
  header.append(-header.size() % size_bytes, ' ');  // aligns the data
  const std::uint64_t header_bytes = header.size();

  std::vector<std::byte> file(size_bytes + header_bytes + data_bytes);
  std::memcpy(file.data(), &header_bytes, size_bytes);
  std::byte* next = std::ranges::copy(std::as_bytes(std::span(header)), file.data() + size_bytes).out;
  for (const auto& [name, tensor] : tensors) {
    store_elements(tensor, next);
    next += stored_bytes(tensor);
  }
  return file;
}

void write_safetensors(const NamedTensors& tensors, const std::filesystem::path& path) {
  write_file(path, encode_safetensors(tensors));
}

}  // namespace ingot
