// A bundle is a `.ingot` file that holds several complete images. Another section says whether they are
// variants for several CPUs (variants.hpp) or the parts of a partitioned model (plan.hpp).
#pragma once

#include <span>
#include <vector>

#include "runtime/module/container.hpp"
#include "runtime/module/image.hpp"

namespace ingot::runtime {

class Bundle {
 public:
  /// Verifies every section except the images, of which it reads only the headers. Throws LoadError, which
  /// calls the file `name`.
  Bundle(std::string name, std::shared_ptr<const ModuleFile> file);

  /// Builds a bundle from images that ImageWriter made. Weights that several images share are stored once.
  static Bundle write(std::span<const Image> images, std::span<const Section> sections);

  /// Returns the section with this tag. Throws LoadError if there is none.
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

}  // namespace ingot::runtime
