#include "runtime/bad_index.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

constexpr std::string_view out_of_range = "an index is out of range";

template <class Integer>
std::int64_t element_as(const void* data, std::int64_t offset) {
  return static_cast<std::int64_t>(static_cast<const Integer*>(data)[offset]);
}

using ElementReader = std::int64_t (*)(const void*, std::int64_t);

/// Returns null for a dtype that cannot hold indices.
ElementReader reader_of(DType dtype) {
  switch (dtype) {
    case DType::i8: return element_as<std::int8_t>;
    case DType::i16: return element_as<std::int16_t>;
    case DType::i32: return element_as<std::int32_t>;
    case DType::i64: return element_as<std::int64_t>;
    case DType::u8: return element_as<std::uint8_t>;
    case DType::u16: return element_as<std::uint16_t>;
    case DType::u32: return element_as<std::uint32_t>;
    default: return nullptr;
  }
}

/// Returns the coordinates of the first element that equals `index`. An input with spare capacity is not
/// dense, and is not searched.
std::optional<std::vector<std::int64_t>> locate(std::int64_t index, const Input& input, Stream* stream) {
  const ElementReader read = reader_of(input.dtype);
  if (read == nullptr || input.capacity != 0) return std::nullopt;
  std::vector<std::byte> fetched;
  if (!input.place.is_host()) {
    fetched.resize(bytes_of(input).size());
    stream->download(fetched, std::bit_cast<Address>(input.data));
  }
  const void* data = input.place.is_host() ? input.data : fetched.data();
  const std::int64_t count = size_in_bytes(DType::u8, input.shape).value_or(0);
  std::int64_t element = 0;
  while (element < count && read(data, element) != index) ++element;
  if (element == count) return std::nullopt;
  std::vector<std::int64_t> coordinates(input.shape.size());
  for (std::size_t axis = coordinates.size(); axis-- > 0; element /= input.shape[axis])
    coordinates[axis] = element % input.shape[axis];
  return coordinates;
}

std::string describe_source(const BadIndex& fault, const Signature& signature, std::span<const Input> inputs,
                            Stream* stream) {
  std::string sources;
  for (const std::size_t number : fault.check.inputs) {
    if (number >= inputs.size()) continue;
    const std::string name = concat("input \"", signature.inputs[number].name, "\"");
    if (const auto place = fault.check.is_copied ? locate(fault.index, inputs[number], stream) : std::nullopt)
      return concat(name, " holds ", fault.index, place->empty() ? "" : " at " + describe(*place));
    sources += concat(sources.empty() ? ", computed from " : " and ", name);
  }
  return concat("it is ", fault.index, sources);
}

std::string describe_range(const BadIndex& fault) {
  if (fault.extent == 0) return "none, since the axis is empty";
  return concat(fault.check.wraps ? -fault.extent : 0, " to ", fault.extent - 1);
}

}  // namespace

// The encoding is three null-separated strings: the message, the node, and the numbers `wraps is_copied
// inputs...`.
std::string IndexCheck::encode(std::span<const std::string> input_names) const {
  std::string message = concat(out_of_range, " for ", node);
  std::string numbers = concat(int{wraps}, " ", int{is_copied});
  for (const std::size_t& input : inputs) {
    message +=
        concat(&input == inputs.data() ? "; it comes from" : " and", " input \"", input_names[input], "\"");
    numbers += concat(" ", input);
  }
  std::ranges::replace(message, '\0', ' ');
  return message + '\0' + node + '\0' + numbers;
}

IndexCheck IndexCheck::decode(const char* text) {
  const auto skip_text = [&] { return text += std::strlen(text) + 1; };
  const auto read_number = [&] {
    char* end = nullptr;
    const std::size_t number = std::strtoul(text, &end, 10);
    text = end;
    return number;
  };
  IndexCheck check{skip_text()};
  skip_text();
  check.wraps = read_number() != 0;
  check.is_copied = read_number() != 0;
  while (*text != '\0') check.inputs.push_back(read_number());
  return check;
}

IndexError::IndexError(const BadIndex& fault, const Signature& signature, std::span<const Input> inputs,
                       Stream* stream)
    : Error(concat(out_of_range, ": ", describe_source(fault, signature, inputs, stream), "; ",
                   fault.check.node, " takes ", describe_range(fault))),
      fault_(std::make_shared<const BadIndex>(fault)) {}

}  // namespace ingot::runtime
