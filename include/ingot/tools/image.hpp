// Reads an image file as the input of a model. It needs libvips, which the first call loads.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ingot/model.hpp"

namespace ingot::inline v1 {

struct ImageOptions {
  /// A pixel, from 0 to 1, becomes (pixel - mean) / deviation. Each list is empty, has one number, or has one
  /// for each channel. Only a float input takes them.
  std::vector<double> mean{};
  std::vector<double> deviation{};
  /// How an image takes another aspect ratio: `stretch` distorts it, `letterbox` pads it, and `crop` keeps
  /// its centre.
  std::string fit = "stretch";
  /// The grey of a letterbox's bars, from 0 to 1.
  double fill = 0;
};

/// Gives the upright image in the layout and dtype of `input`, resized where that fixes a height or a width.
/// An integer input gets pixels from 0 to 255, except that a uint16 input keeps those of a 16-bit file.
Array read_image(const std::filesystem::path& path, const Port& input, const ImageOptions& options = {});

}  // namespace ingot::inline v1
