// An image is a compiled model in its stored form: a container (container.hpp) with a signature, code and
// weights. `Image` reads one, and `ImageWriter` builds one.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "runtime/devices/device.hpp"
#include "runtime/module/module_file.hpp"
#include "runtime/signature.hpp"
#include "runtime/system/cpu_features.hpp"

namespace ingot::runtime {

/// Everything in an image except its weights.
struct Contents {
  Signature signature;
  CpuRequirements cpu;
  std::span<const std::byte> code;  ///< an ELF shared object that exports `abi::entry_name`
  std::string_view summary;         ///< JSON for `ingot show`, which the runtime does not parse
  DeviceCode device{};
  /// The image of the model's general version, if it has one. That image uses this one's weights.
  std::span<const std::byte> general{};
};

/// The verified bytes of a `.ingot` file, or of one image in a bundle, read from disk or fresh from the
/// compiler. None of its code has run, so an image for another processor can be shown and saved.
class Image {
 public:
  /// Reads a file that holds one image. Throws LoadError.
  static Image open(const std::filesystem::path& path);

  /// Wraps the compiler's output. Throws LoadError, which calls the image `name`.
  Image(std::string name, Mapping mapping);
  /// Fetches and verifies the image in a range of a file. Throws LoadError.
  Image(std::string name, std::shared_ptr<const ModuleFile> file, std::span<const std::byte> bytes);

  const std::string& name() const { return name_; }
  const Contents& contents() const { return contents_; }
  std::span<const std::byte> weights() const { return weights_; }
  /// Returns the image in `contents().general`, with this one's weights. Throws LoadError.
  Image general() const;

  std::span<const std::byte> bytes() const { return bytes_; }
  /// Returns the bytes before the weights.
  std::span<const std::byte> head() const { return {bytes_.data(), weights_.data()}; }
  /// Returns the whole file, which may hold other images too.
  const std::shared_ptr<const ModuleFile>& file() const { return file_; }
  /// Returns the verified bytes of the whole file, for saving. Throws LoadError.
  std::span<const std::byte> file_bytes() const;

 private:
  Image(std::string name, const std::shared_ptr<const ModuleFile>& file)
      : Image(std::move(name), file, file->extent()) {}

  std::string name_;
  std::shared_ptr<const ModuleFile> file_;
  std::span<const std::byte> bytes_;
  Contents contents_;
  std::span<const std::byte> weights_;
};

/// Makes an image in memory. The compiler packs weights straight into it, so that they are never copied.
class ImageWriter {
 public:
  ImageWriter(const Contents& contents, std::size_t weight_bytes);

  /// Returns the memory for the weights, which is page-aligned and initially zero.
  std::span<std::byte> weights() { return mapping_.bytes().last(weight_bytes_); }

  Image finish() &&;

 private:
  Mapping mapping_;
  std::size_t weight_bytes_;
};

}  // namespace ingot::runtime
