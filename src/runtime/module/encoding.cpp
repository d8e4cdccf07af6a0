#include "runtime/module/encoding.hpp"

#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <tuple>
#include <utility>
#include <variant>

namespace ingot::runtime {
namespace {

using NamedDataType = std::pair<std::string, std::vector<Constructor>>;

/// The optional trailer of a signature, which holds its data types. `of_ports` has the name of the data type
/// of each input, output and field, in the order of `each_port`.
struct DataTypeTrailer {
  std::vector<NamedDataType> types;
  std::vector<std::string> of_ports;
};

/// The encoding of a device setting that is left at its default.
constexpr std::int64_t unset = -1;

/// Matches `Type`, whether it is const or not.
template <class Given, class Type>
concept Is = std::same_as<const Given, const Type>;

// These overloads list the fields of each structure in their stored order, for both writing and reading.
auto fields_of(Is<SymbolIndex> auto& symbol) { return std::tie(symbol.value); }
auto fields_of(Is<Port> auto& port) { return std::tie(port.name, port.dtype, port.dims); }
auto fields_of(Is<Growth> auto& growth) {
  return std::tie(growth.input, growth.output, growth.axis, growth.added);
}
auto fields_of(Is<Constructor> auto& constructor) { return std::tie(constructor.name, constructor.fields); }
auto fields_of(Is<NamedDataType> auto& type) { return std::tie(type.first, type.second); }
auto fields_of(Is<DataTypeTrailer> auto& trailer) { return std::tie(trailer.types, trailer.of_ports); }
auto fields_of(Is<Variable> auto& variable) {
  return std::tie(variable.input, variable.output, variable.shape, variable.bytes);
}
auto fields_of(Is<CpuRequirements> auto& cpu) { return std::tie(cpu.architecture, cpu.features); }
auto fields_of(Is<ingot::Device> auto& device) {
  return std::tie(device.target, device.memory, device.threads, device.number);
}
auto fields_of(Is<PlannedPart> auto& part) { return std::tie(part.devices, part.inputs); }
auto fields_of(Is<PartitionPlan> auto& plan) { return std::tie(plan.devices, plan.parts, plan.outputs); }

template <class Type>
concept HasFields = requires(Type& value) { fields_of(value); };

/// Writes numbers as 64-bit words, and strings and vectors as a length followed by their items.
class Encoder {
 public:
  template <typename... Fields>
  std::vector<std::byte> encode(const Fields&... fields) && {
    (put(fields), ...);
    return std::move(bytes_);
  }

 private:
  void put_bytes(std::span<const std::byte> bytes) {
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  }
  void put(std::uint64_t number) { put_bytes(std::as_bytes(std::span(&number, 1))); }
  void put(std::int64_t number) { put(static_cast<std::uint64_t>(number)); }
  void put(DType dtype) { put(static_cast<std::uint64_t>(dtype)); }
  void put(const std::optional<std::int64_t>& setting) { put(setting.value_or(unset)); }

  void put(const std::string& text) {
    put(text.size());
    put_bytes(std::as_bytes(std::span(text)));
  }

  void put(const Extent& dim) {
    put(dim.index());
    std::visit([this](const auto& value) { this->put(value); }, dim);
  }

  void put(const HasFields auto& structure) {
    std::apply([this](const auto&... fields) { (this->put(fields), ...); }, fields_of(structure));
  }

  template <typename Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }

  std::vector<std::byte> bytes_;
};

/// Reads what `Encoder` writes. Each `get` returns false if the bytes are malformed or run out.
class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <typename... Fields>
  bool decode(Fields&... fields) {
    return (get(fields) && ...);
  }

  /// Decodes a trailing field, which files of an earlier version do not have.
  bool decode_unless_ended(auto& field) { return rest_.empty() || get(field); }

 private:
  bool get_bytes(void* destination, std::size_t count) {
    if (count > rest_.size()) return false;
    std::memcpy(destination, rest_.data(), count);
    rest_ = rest_.subspan(count);
    return true;
  }

  bool get(std::uint64_t& number) { return get_bytes(&number, sizeof number); }
  bool get(std::int64_t& number) { return get_bytes(&number, sizeof number); }

  bool get(std::optional<std::int64_t>& setting) {
    if (!get(setting.emplace())) return false;
    if (setting == unset) setting.reset();
    return true;
  }

  bool get(DType& dtype) {
    std::uint64_t number = 0;
    if (!get(number) || number > std::numeric_limits<std::uint8_t>::max()) return false;
    dtype = static_cast<DType>(number);
    return true;
  }

  bool get(std::string& text) {
    std::uint64_t size = 0;
    if (!get(size) || size > rest_.size()) return false;
    text.resize(size);
    return get_bytes(text.data(), size);
  }

  bool get(Extent& dim) {
    std::uint64_t kind = 0;
    if (!get(kind)) return false;
    switch (kind) {
      case 0: return get(dim.emplace<0>());
      case 1: return get(dim.emplace<1>());
      case 2: return get(dim.emplace<2>());
      default: return false;
    }
  }

  bool get(HasFields auto& structure) {
    return std::apply([this](auto&... fields) { return this->decode(fields...); }, fields_of(structure));
  }

  template <typename Item>
  bool get(std::vector<Item>& items) {
    std::uint64_t count = 0;
    if (!get(count)) return false;
    while (items.size() < count) {
      if (!get(items.emplace_back())) return false;
    }
    return true;
  }

  std::span<const std::byte> rest_;
};

}  // namespace

std::vector<std::byte> encode(const Signature& signature) {
  DataTypeTrailer trailer{{signature.data_types.begin(), signature.data_types.end()}, {}};
  each_port(signature, [&](const Port& port) { trailer.of_ports.push_back(port.data_type); });
  return Encoder().encode(signature.symbols, signature.inputs, signature.outputs, signature.growths, trailer,
                          signature.variables, signature.ranked_outputs);
}

std::vector<std::byte> encode(const CpuRequirements& cpu) { return Encoder().encode(cpu); }

std::vector<std::byte> encode(const std::vector<CpuRequirements>& variants) {
  return Encoder().encode(variants);
}

std::vector<std::byte> encode(const PartitionPlan& plan) { return Encoder().encode(plan); }

std::optional<Signature> decode_signature(std::span<const std::byte> bytes) {
  Signature signature;
  DataTypeTrailer trailer;
  Decoder decoder(bytes);
  if (!decoder.decode(signature.symbols, signature.inputs, signature.outputs, signature.growths) ||
      !decoder.decode_unless_ended(trailer) || !decoder.decode_unless_ended(signature.variables) ||
      !decoder.decode_unless_ended(signature.ranked_outputs)) {
    return std::nullopt;
  }
  signature.data_types = {trailer.types.begin(), trailer.types.end()};
  std::size_t ports = 0;
  each_port(signature, [&](Port& port) {
    if (ports < trailer.of_ports.size()) port.data_type = trailer.of_ports[ports];
    ++ports;
  });
  if ((!trailer.types.empty() && ports != trailer.of_ports.size()) || !is_well_formed(signature))
    return std::nullopt;
  return signature;
}

template <class Value>
std::optional<Value> decode_as(std::span<const std::byte> bytes) {
  Value value;
  return Decoder(bytes).decode(value) ? std::optional(std::move(value)) : std::nullopt;
}

template std::optional<CpuRequirements> decode_as(std::span<const std::byte>);
template std::optional<std::vector<CpuRequirements>> decode_as(std::span<const std::byte>);
template std::optional<PartitionPlan> decode_as(std::span<const std::byte>);

}  // namespace ingot::runtime
