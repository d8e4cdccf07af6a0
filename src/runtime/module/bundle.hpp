// A `.ingot` file of several whole images. Its other sections say what they are for.
#pragma once

#include <span>
#include <vector>

#include "runtime/module/container.hpp"
#include "runtime/module/image.hpp"

namespace ingot::runtime {

class Bundle {
 public:
  /// Verifies all but the images, of which it reads only the headers. Throws LoadError, in which the file is
  /// called `name`.
  Bundle(std::string name, std::shared_ptr<const ModuleFile> file);

  /// Copies images that ImageWriter made. Weights that are the same in several are stored once.
  static Bundle write(std::span<const Image> images, std::span<const Section> sections);

  /// Throws LoadError if there is none.
  std::span<const std::byte> section(std::string_view tag) const;

  std::size_t size() const { return images_.size(); }
  /// Reads and verifies an image, which may outlive the bundle. Throws LoadError.
  Image image(std::size_t index) const;

  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::shared_ptr<const ModuleFile> file_;
  std::vector<Section> sections_;
  std::vector<Section> images_;
};

/// Whether a file holds images, and is not one itself. Throws LoadError if its header is damaged.
bool is_bundle(std::string_view name, const ModuleFile& file);

}  // namespace ingot::runtime
