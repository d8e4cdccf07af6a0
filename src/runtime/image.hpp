#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "runtime/cpu_features.hpp"
#include "runtime/device.hpp"
#include "runtime/memory.hpp"
#include "runtime/signature.hpp"

namespace ingot::runtime {

/// All that a `.ingot` file holds but its weights.
struct Contents {
  Signature signature;
  CpuRequirements cpu;
  std::span<const std::byte> code;  ///< an ELF shared object that exports `abi::entry_name`
  std::string_view summary;         ///< JSON for `ingot show`, which the runtime does not parse
  DeviceCode device{};
};

/// The verified bytes of a `.ingot` file, mapped from disk or fresh from the compiler. None of its code has
/// run, so an image for another processor can be shown and saved.
class Image {
 public:
  /// Throws LoadError. The file may be replaced or removed afterwards, but not written in place.
  static Image open(const std::filesystem::path& path);

  /// Copies a file into memory, where it is as if fresh from the compiler, and verifies its weights too.
  static Image read(const std::filesystem::path& path);

  /// Throws LoadError, in which the image is called `name`.
  Image(std::string name, Mapping mapping);

  const std::string& name() const { return name_; }
  const Contents& contents() const { return contents_; }
  std::span<const std::byte> weights() const { return weights_; }

  /// The whole file.
  std::span<const std::byte> bytes() const { return mapping_.bytes(); }

 private:
  std::string name_;
  Mapping mapping_;
  Contents contents_;
  std::span<const std::byte> weights_;
};

/// Makes an image in memory. The compiler packs weights straight into it, so that they are never copied.
class ImageWriter {
 public:
  ImageWriter(const Contents& contents, std::size_t weight_bytes);

  /// Page-aligned, and zero at first.
  std::span<std::byte> weights() { return mapping_.bytes().last(weight_bytes_); }

  Image finish() &&;

 private:
  Mapping mapping_;
  std::size_t weight_bytes_;
};

}  // namespace ingot::runtime
