// Images with the same weights lie head after head, followed by the one copy of those. Each then reaches from
// its own head to the end of the weights, with the later heads as its padding, so a reader need not know.
#include "runtime/module/bundle.hpp"

#include <algorithm>
#include <utility>

namespace ingot::runtime {
namespace {

/// The positions of the images that have the same weights.
using Sharers = std::vector<std::size_t>;

std::vector<Sharers> group_by_weights(std::span<const Image> images) {
  std::vector<Sharers> groups;
  for (std::size_t index = 0; index < images.size(); ++index) {
    const auto same = std::ranges::find_if(groups, [&](const Sharers& group) {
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
  const std::vector<Sharers> groups = group_by_weights(images);
  std::vector<Room> rooms(images.size());
  std::size_t end = 0;
  for (const Sharers& group : groups) {
    end = round_up(end, page_bytes);
    for (const std::size_t index : group)
      rooms[index] = {image_tag, std::exchange(end, end + images[index].head().size()), 0};
    end += images[group.front()].weights().size();
    for (const std::size_t index : group) rooms[index].size = end - rooms[index].offset;
  }

  Mapping file = write_container(sections, rooms);
  const auto room_of = [&](std::size_t index) {
    return file.bytes().last(end).subspan(rooms[index].offset, rooms[index].size);
  };
  for (const Sharers& group : groups) {
    const auto weights = images[group.front()].weights();
    std::ranges::copy(weights, room_of(group.front()).last(weights.size()).begin());
    for (const std::size_t index : group) {
      std::ranges::copy(images[index].head(), room_of(index).begin());
      stretch_container(room_of(index));
    }
  }
  seal_bundle(file.bytes());
  return {images.front().name(),
          std::make_shared<const ModuleFile>(std::move(file), ModuleFile::Origin::compiler)};
}

std::span<const std::byte> Bundle::section(std::string_view tag) const {
  return find_section(name_, sections_, tag);
}

Image Bundle::image(std::size_t index) const {
  expect_own_image(name_, *file_, images_[index]);
  return {name_, file_, images_[index].bytes};
}

bool is_bundle(std::string_view name, const ModuleFile& file) { return has_section(name, file, image_tag); }

}  // namespace ingot::runtime
