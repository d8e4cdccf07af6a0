#include "runtime/encoding.hpp"

#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <utility>
#include <variant>

namespace ingot::runtime {
namespace {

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

  template <typename Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }

  std::vector<std::byte> bytes_;
};

/// Each `get` returns whether it found what it wanted.
class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <typename... Fields>
  bool decode(Fields&... fields) {
    return (get(fields) && ...);
  }

 private:
  bool get_bytes(void* destination, std::size_t count) {
    if (count > rest_.size()) return false;
    std::memcpy(destination, rest_.data(), count);
    rest_ = rest_.subspan(count);
    return true;
  }

  bool get(std::uint64_t& number) { return get_bytes(&number, sizeof number); }
  bool get(std::int64_t& number) { return get_bytes(&number, sizeof number); }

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
  return Encoder().encode(signature.symbols, signature.inputs, signature.outputs, signature.growths);
}

std::vector<std::byte> encode(const CpuRequirements& cpu) {
  return Encoder().encode(cpu.architecture, cpu.features);
}

std::optional<Signature> decode_signature(std::span<const std::byte> bytes) {
  Signature signature;
  if (!Decoder(bytes).decode(signature.symbols, signature.inputs, signature.outputs, signature.growths)) {
    return std::nullopt;
  }
  if (!is_well_formed(signature)) return std::nullopt;
  return signature;
}

std::optional<CpuRequirements> decode_cpu_requirements(std::span<const std::byte> bytes) {
  CpuRequirements cpu;
  if (!Decoder(bytes).decode(cpu.architecture, cpu.features)) return std::nullopt;
  return cpu;
}

}  // namespace ingot::runtime
