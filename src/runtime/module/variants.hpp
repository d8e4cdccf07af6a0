// One model for several instruction sets: a bundle of its variants, of which loading picks one.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/module/image.hpp"

namespace ingot::runtime {

/// The image of a file that has one. Of variants, it is the first that this CPU can run, or else the last,
/// and no other is read. Of a partitioned model, it is the front. Reading takes at most `threads`
/// threads. Throws LoadError.
Image open_best(const std::filesystem::path& path, std::optional<std::int64_t> threads = {});
/// The same for a file's bytes, which errors call `name`.
Image open_best(const std::string& name, Mapping file);

/// Makes one file of variants, which come best first, and gives the same of that.
Image join_variants(std::span<const Image> variants);

/// All that its file holds, best first.
std::vector<Image> variants_of(const Image& image);

}  // namespace ingot::runtime
