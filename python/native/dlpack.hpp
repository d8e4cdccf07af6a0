// The structures of DLPack 1, by which array libraries lend each other memory.
#pragma once

#include <array>
#include <cstdint>

#include "ingot/dtype.hpp"

namespace ingot::python::dlpack {

struct Version {
  std::uint32_t major = 1;
  std::uint32_t minor = 1;
};

struct Device {
  std::int32_t kind;
  std::int32_t number;
};
inline constexpr std::int32_t cpu = 1;
inline constexpr std::int32_t cuda = 2;
/// As the `stream` of `__dlpack__`.
inline constexpr int default_stream = 1;

struct Type {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes = 1;
  bool operator==(const Type&) const = default;
};

struct Element {
  DType dtype;
  Type type;
};

/// DLPack packs narrower elements, and Ingot gives each a byte.
inline constexpr auto elements = std::to_array<Element>({
    {DType::i8, {0, 8}},
    {DType::i16, {0, 16}},
    {DType::i32, {0, 32}},
    {DType::i64, {0, 64}},
    {DType::u8, {1, 8}},
    {DType::u16, {1, 16}},
    {DType::u32, {1, 32}},
    {DType::u64, {1, 64}},
    {DType::f16, {2, 16}},
    {DType::f32, {2, 32}},
    {DType::f64, {2, 64}},
    {DType::bf16, {4, 16}},
    {DType::boolean, {6, 8}},
    {DType::f8e4m3fn, {10, 8}},
    {DType::f8e4m3fnuz, {11, 8}},
    {DType::f8e5m2, {12, 8}},
    {DType::f8e5m2fnuz, {13, 8}},
    {DType::f8e8m0, {14, 8}},
});

struct Tensor {
  const void* data;
  Device device;
  std::int32_t rank;
  Type type;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< in elements; null if it is dense and row-major
  std::uint64_t byte_offset;
};

/// Among the flags.
inline constexpr std::uint64_t is_copied = 2;

// What a capsule holds. A consumer that takes over the duty to call `deleter` changes the capsule's name.
struct Versioned {
  static constexpr const char* name = "dltensor_versioned";
  Version version;
  void* owner;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  Tensor tensor;
};

struct Unversioned {
  static constexpr const char* name = "dltensor";
  Tensor tensor;
  void* owner;
  void (*deleter)(Unversioned*);
};

}  // namespace ingot::python::dlpack
