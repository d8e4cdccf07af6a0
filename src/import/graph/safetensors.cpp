#include "import/graph/safetensors.hpp"

#include <cctype>
#include <nlohmann/json.hpp>

#include "support/file.hpp"

namespace ingot {
namespace {

using nlohmann::json;

constexpr std::size_t size_bytes = sizeof(std::uint64_t);

// The format spells dtypes as Ingot does, in capitals.
std::string converted(std::string text, int (*convert)(int)) {
  for (char& letter : text) letter = static_cast<char>(convert(static_cast<unsigned char>(letter)));
  return text;
}

Tensor read_entry(const std::string& name, const json& entry, const SharedBytes& file,
                  std::string_view data) {
  const auto spelling = entry.at("dtype").get<std::string>();
  const auto dtype = dtype_named(converted(spelling, std::tolower));
  if (!dtype) fail("{} has the dtype {}, which Ingot lacks", quote(name), quote(spelling));
  const auto shape = entry.at("shape").get<Integers>();
  if (shape.size() > highest_rank || std::ranges::any_of(shape, [](std::int64_t dim) { return dim < 0; })) {
    fail("{} has an impossible shape", quote(name));
  }
  const auto [begin, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
  if (begin > end || end > data.size()) fail("{} lies beyond the end of the file", quote(name));
  Tensor tensor(*dtype, shape, file.share(data.data() + begin));
  if (std::cmp_not_equal(tensor.bytes(), end - begin))
    fail("the bytes of {} do not fit its shape", quote(name));
  return tensor;
}

NamedTensors read_entries(const SharedBytes& file) {
  std::uint64_t header_bytes = 0;
  if (file.size >= size_bytes) std::memcpy(&header_bytes, file.data.get(), size_bytes);
  if (file.size < size_bytes || header_bytes > file.size - size_bytes) fail("its header is cut short");
  const json header = json::parse(file.text().substr(size_bytes, header_bytes));
  const std::string_view data = file.text().substr(size_bytes + header_bytes);
  NamedTensors tensors;
  for (const auto& [name, entry] : header.get_ref<const json::object_t&>()) {
    if (name != "__metadata__") tensors.emplace(name, read_entry(name, entry, file, data));
  }
  return tensors;
}

}  // namespace

NamedTensors read_safetensors(const std::filesystem::path& path) {
  const SharedBytes file = read_file(path);
  try {
    return read_entries(file);
  } catch (const json::exception&) {
    fail("cannot read {} as safetensors: its header is malformed", path.string());
  } catch (const Error& error) {
    fail("cannot read {} as safetensors: {}", path.string(), error.what());
  }
}

std::vector<std::byte> encode_safetensors(const NamedTensors& tensors) {
  json entries = json::object();
  std::int64_t data_bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    entries[name] = {{"dtype", converted(to_string(tensor.dtype()), std::toupper)},
                     {"shape", tensor.shape()},
                     {"data_offsets", {data_bytes, data_bytes + tensor.bytes()}}};
    data_bytes += tensor.bytes();
  }
  std::string header = entries.dump();
  header.append(-header.size() % size_bytes, ' ');  // aligns the data
  const std::uint64_t header_bytes = header.size();

  std::vector<std::byte> file(size_bytes + header_bytes + data_bytes);
  std::memcpy(file.data(), &header_bytes, size_bytes);
  std::byte* next = std::ranges::copy(std::as_bytes(std::span(header)), file.data() + size_bytes).out;
  for (const auto& [name, tensor] : tensors) {
    tensor.copy_to(next);
    next += tensor.bytes();
  }
  return file;
}

void write_safetensors(const NamedTensors& tensors, const std::filesystem::path& path) {
  write_file(path, encode_safetensors(tensors));
}

}  // namespace ingot
