// Multiversioning: a bundle holds variants of one model for several instruction sets, and loading picks one.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/module/image.hpp"

namespace ingot::runtime {

/// Opens the image of a file that this machine should use. Among variants, that is the first that this CPU
/// can run, or else the last, and no other is read. In a partitioned model, it is the front image. Reading
/// uses at most `threads` threads. Throws LoadError.
Image open_best(const std::filesystem::path& path, std::optional<std::int64_t> threads = {});
/// Does the same for a file that is already in memory. Errors call the file `name`.
Image open_best(const std::string& name, Mapping file);

/// Bundles variants, which are ordered best first, and returns the one that `open_best` would choose.
Image join_variants(std::span<const Image> variants);

/// Returns all the variants in an image's file, best first.
std::vector<Image> variants_of(const Image& image);

}  // namespace ingot::runtime
