// Images with equal weights share one copy. Their heads (everything before the weights) are stored one after
// another, followed by the weights:
//
//     [head 0][head 1][head 2][weights]
//
// Each image extends from its own head to the end of the weights, and the later heads are its padding. So a
// reader needs no special case for sharing.
#include "runtime/module/bundle.hpp"

#include <algorithm>
#include <utility>

namespace ingot::runtime {
namespace {

/// The positions of the images that have the same weights.
using ImageGroup = std::vector<std::size_t>;

std::vector<ImageGroup> group_by_weights(std::span<const Image> images) {
  std::vector<ImageGroup> groups;
  for (std::size_t index = 0; index < images.size(); ++index) {
    const auto same = std::ranges::find_if(groups, [&](const ImageGroup& group) {
      return as_text(images[group.front()].weights()) == as_text(images[index].weights());
    });
    (same != groups.end() ? *same : groups.emplace_back()).push_back(index);
  }
  return groups;
}

}  // namespace

Bundle::Bundle(std::string name, std::shared_ptr<const ModuleFile> file)
    : name_(std::move(name)),
      file_(std::move(file)),
      sections_(read_container(name_, *file_, file_->extent())) {
  for (const Section& section : sections_) {
    if (section.tag == image_tag) images_.push_back(section);
  }
}

Bundle Bundle::write(std::span<const Image> images, std::span<const Section> sections) {
  const std::vector<ImageGroup> groups = group_by_weights(images);
  std::vector<BodySection> layout(images.size());
  std::size_t end = 0;
  for (const ImageGroup& group : groups) {
    end = round_up(end, page_bytes);
    for (const std::size_t index : group)
      layout[index] = {image_tag, std::exchange(end, end + images[index].head().size()), 0};
    end += images[group.front()].weights().size();
    for (const std::size_t index : group) layout[index].size = end - layout[index].offset;
  }

  Mapping file = write_container(sections, layout);
  const auto bytes_of_image = [&](std::size_t index) {
    return file.bytes().last(end).subspan(layout[index].offset, layout[index].size);
  };
  for (const ImageGroup& group : groups) {
    const auto weights = images[group.front()].weights();
    std::ranges::copy(weights, bytes_of_image(group.front()).last(weights.size()).begin());
    for (const std::size_t index : group) {
      std::ranges::copy(images[index].head(), bytes_of_image(index).begin());
      extend_container(bytes_of_image(index));
    }
  }
  seal_container(file.bytes());
  return {images.front().name(),
          std::make_shared<const ModuleFile>(std::move(file), ModuleFile::Origin::compiler)};
}

std::span<const std::byte> Bundle::section(std::string_view tag) const {
  return find_section(name_, sections_, tag);
}

Image Bundle::image(std::size_t index) const {
  check_image_in_bundle(name_, *file_, images_[index]);
  return {name_, file_, images_[index].bytes};
}

}  // namespace ingot::runtime
