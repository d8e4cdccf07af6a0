#pragma once

#include <filesystem>
#include <vector>

#include "ingot/model.hpp"

namespace ingot::api {

/// A pixel from 0 to 1 becomes (pixel - mean) / deviation. Each list is empty, one number, or one per
/// channel.
struct Normalization {
  std::vector<double> means;
  std::vector<double> deviations;
};

/// Decodes an image into the layout of an input, and resizes it where the input's height or width is fixed.
/// An integer input gets pixels from 0 to 255.
Array read_image(const std::filesystem::path& path, const Port& port, const Normalization& normalization);

}  // namespace ingot::api
