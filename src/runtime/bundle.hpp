// A `.ingot` file of several whole images. Its other sections say what they are for.
#pragma once

#include <span>
#include <vector>

#include "runtime/container.hpp"
#include "runtime/image.hpp"

namespace ingot::runtime {

class Bundle {
 public:
  /// Verifies all but the images, and reads none of them. Throws LoadError, in which the file is called
  /// `name`.
  Bundle(std::string name, std::shared_ptr<const Mapping> file);

  /// Copies images that ImageWriter made. Weights that are the same in several are stored once.
  static Bundle write(std::span<const Image> images, std::span<const Section> sections);

  /// Throws LoadError if there is none.
  std::span<const std::byte> section(std::string_view tag) const;

  std::size_t size() const { return images_.size(); }
  /// It shares the file's mapping, and may outlive the bundle. Throws LoadError.
  Image image(std::size_t index) const { return {name_, file_, images_[index]}; }

  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::shared_ptr<const Mapping> file_;
  std::vector<Section> sections_;
  std::vector<std::span<const std::byte>> images_;
};

/// Whether a file holds images, and is not one itself. Throws LoadError if its header is damaged.
bool is_bundle(std::string_view name, std::span<const std::byte> file);

}  // namespace ingot::runtime
