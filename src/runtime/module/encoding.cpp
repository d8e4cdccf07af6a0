#include "runtime/module/encoding.hpp"

#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <utility>
#include <variant>

namespace ingot::runtime {
namespace {

/// The optional trailer of a signature, which holds its data types. `of_ports` has the name of the data type
/// of each input, output and field, in the order of `each_port`.
struct DataTypeTrailer {
  std::vector<std::pair<std::string, std::vector<Constructor>>> types;
  std::vector<std::string> of_ports;
};

/// The encoding of a device setting that is left at its default.
constexpr std::int64_t unset = -1;

void each_port(auto& signature, const auto& visit) {
  for (auto& port : signature.inputs) visit(port);
  for (auto& port : signature.outputs) visit(port);
  for (auto& [name, constructors] : signature.data_types) {
    for (auto& constructor : constructors) {
      for (auto& field : constructor.fields) visit(field);
    }
  }
}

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
  void put(SymbolIndex symbol) { put(symbol.value); }

  void put(const std::string& text) {
    put(text.size());
    put_bytes(std::as_bytes(std::span(text)));
  }

  void put(const Extent& dim) {
    put(dim.index());
    std::visit([this](const auto& value) { this->put(value); }, dim);
  }

  void put(const Port& port) {
    put(port.name);
    put(static_cast<std::uint64_t>(port.dtype));
    put(port.dims);
  }

  void put(const Growth& growth) {
    put(growth.input);
    put(growth.output);
    put(growth.axis);
    put(growth.added);
  }

  void put(const Constructor& constructor) {
    put(constructor.name);
    put(constructor.fields);
  }

  void put(const std::pair<std::string, std::vector<Constructor>>& type) {
    put(type.first);
    put(type.second);
  }

  void put(const CpuRequirements& cpu) {
    put(cpu.architecture);
    put(cpu.features);
  }

  void put(const ingot::Device& device) {
    put(device.target);
    for (const auto& setting : {device.memory, device.threads, device.number}) put(setting.value_or(unset));
  }

  void put(const PlannedPart& part) {
    put(part.devices);
    put(part.inputs);
  }

  void put(const DataTypeTrailer& trailer) {
    put(trailer.types);
    put(trailer.of_ports);
  }

  void put(const Variable& variable) {
    put(variable.input);
    put(variable.output);
    put(variable.shape);
    put(variable.bytes);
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
      case 1: return get(dim.emplace<1>().value);
      case 2: return get(dim.emplace<2>());
      default: return false;
    }
  }

  bool get(Port& port) { return decode(port.name, port.dtype, port.dims); }
  bool get(Growth& growth) { return decode(growth.input, growth.output, growth.axis, growth.added); }
  bool get(Constructor& constructor) { return decode(constructor.name, constructor.fields); }
  bool get(std::pair<std::string, std::vector<Constructor>>& type) { return decode(type.first, type.second); }
  bool get(CpuRequirements& cpu) { return decode(cpu.architecture, cpu.features); }
  bool get(ingot::Device& device) {
    return decode(device.target, device.memory, device.threads, device.number);
  }
  bool get(PlannedPart& part) { return decode(part.devices, part.inputs); }
  bool get(DataTypeTrailer& trailer) { return decode(trailer.types, trailer.of_ports); }
  bool get(Variable& variable) {
    return decode(variable.input, variable.output, variable.shape, variable.bytes);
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

std::vector<std::byte> encode(const PartitionPlan& plan) {
  return Encoder().encode(plan.devices, plan.parts, plan.outputs);
}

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

std::optional<CpuRequirements> decode_cpu_requirements(std::span<const std::byte> bytes) {
  CpuRequirements cpu;
  if (!Decoder(bytes).decode(cpu)) return std::nullopt;
  return cpu;
}

std::optional<std::vector<CpuRequirements>> decode_variants(std::span<const std::byte> bytes) {
  std::vector<CpuRequirements> variants;
  if (!Decoder(bytes).decode(variants)) return std::nullopt;
  return variants;
}

std::optional<PartitionPlan> decode_plan(std::span<const std::byte> bytes) {
  PartitionPlan plan;
  if (!Decoder(bytes).decode(plan.devices, plan.parts, plan.outputs)) return std::nullopt;
  return plan;
}

}  // namespace ingot::runtime
