// Turns a decoded picture into an array for one of a model's inputs.
//
// The input's shape gives the size and the layout (NCHW or NHWC). The picture is stretched, letterboxed or
// cropped to that size, and then normalized for a float input or rounded for an integer one.
#include <algorithm>
#include <cmath>

#include "api/images/picture.hpp"
#include "api/internals.hpp"

namespace ingot::api {
namespace {

constexpr int most_pixels_on_a_side = 1 << 14;

/// The size and layout that an input requires. A height or width of 0 is symbolic, and takes the image's own.
struct PixelLayout {
  std::int64_t channels;
  std::int64_t height;
  std::int64_t width;
  bool channels_first;
};

/// Infers the layout from an input's shape. The channel axis has the extent 1, 3 or 4, and comes before or
/// after the height and width.
std::optional<PixelLayout> layout_of(const Port& port) {
  Integers dims = mapped(port.shape, [](const auto& dim) {
    return std::holds_alternative<std::int64_t>(dim) ? std::get<std::int64_t>(dim) : 0;
  });
  if (dims.size() == 2 && dims[0] > 1) dims.insert(dims.begin(), 1);
  if (dims.size() == 4 && dims[0] <= 1) dims.erase(dims.begin());
  if (dims.size() != 3 || std::ranges::max(dims) > most_pixels_on_a_side) return std::nullopt;
  const auto counts_channels = [](std::int64_t dim) { return dim == 1 || dim == 3 || dim == 4; };
  if (counts_channels(dims[0])) return PixelLayout{dims[0], dims[1], dims[2], true};
  if (counts_channels(dims[2])) return PixelLayout{dims[2], dims[0], dims[1], false};
  const bool is_grey_batch = dims[0] == 0 && port.shape.size() == 3;
  return is_grey_batch ? std::optional(PixelLayout{1, dims[1], dims[2], true}) : std::nullopt;
}

PixelLayout expect_layout(const std::string& name, const Port& input) {
  const std::optional<PixelLayout> layout = layout_of(input);
  if (!layout) {
    fail("{} is not a .npy, .npz or .pb file, and input {} takes {}, which is no image", name,
         quote(input.name), type_of(input));
  }
  return *layout;
}

/// The placement of a picture along one axis: its pixels start at `offset`, in a result of `size` pixels.
struct AxisFit {
  AxisMapping mapping;
  std::int64_t offset;
  std::int64_t size;
};

/// Returns the scale factor of both axes, or nothing if each is stretched independently.
std::optional<double> uniform_scale(const Integers& source, const PixelLayout& layout,
                                    const std::string& fit) {
  if (fit != "stretch" && fit != "letterbox" && fit != "crop")
    fail("an image's fit is stretch, letterbox or crop, not {}", quote(fit));
  std::vector<double> scales;
  if (layout.height > 0)
    scales.push_back(static_cast<double>(layout.height) / static_cast<double>(source[0]));
  if (layout.width > 0) scales.push_back(static_cast<double>(layout.width) / static_cast<double>(source[1]));
  if (fit == "stretch" || scales.empty()) return std::nullopt;
  return fit == "letterbox" ? std::ranges::min(scales) : std::ranges::max(scales);
}

/// Fits `source` pixels to `wanted` ones, which is 0 if the input's dim is symbolic.
AxisFit fit_axis(std::int64_t source, std::int64_t wanted, std::optional<double> scale, bool crops) {
  const auto length = static_cast<double>(source);
  const std::int64_t scaled = scale ? std::max<std::int64_t>(std::llround(length * *scale), 1) : source;
  const std::int64_t size = wanted > 0 ? wanted : scaled;
  if (!scale || wanted == 0) return {{0, length, size}, 0, size};
  if (!crops) return {{0, length, scaled}, (size - scaled) / 2, size};
  const double margin = std::max(length - (static_cast<double>(size) / *scale), 0.0) / 2;
  return {{margin, length - margin, size}, 0, size};
}

/// Resamples a picture onto a canvas of `fill`. Returns [height, width, channels], with intensities from 0
/// to 1.
std::vector<double> resample_onto_canvas(const Picture& picture, const AxisFit& rows, const AxisFit& columns,
                                         std::int64_t channels, double fill) {
  if (!(fill >= 0 && fill <= 1)) fail("a letterbox's fill is from 0 to 1, not {}", fill);
  std::vector<double> content = resample(picture, rows.mapping, columns.mapping, channels);
  if (std::ssize(content) == rows.size * columns.size * channels) return content;

  std::vector<double> canvas(rows.size * columns.size * channels, fill);
  for (std::size_t alpha = 3; channels == 4 && alpha < canvas.size(); alpha += 4) canvas[alpha] = 1;
  const std::int64_t row_size = columns.mapping.pixels * channels;
  for (std::int64_t row = 0; row < rows.mapping.pixels; ++row) {
    std::copy_n(&content[row * row_size], row_size,
                &canvas[(((rows.offset + row) * columns.size) + columns.offset) * channels]);
  }
  return canvas;
}

std::vector<double> per_channel(std::vector<double> values, double otherwise, std::size_t channels,
                                std::string_view flag) {
  if (values.size() <= 1) values.resize(channels, values.empty() ? otherwise : double{values[0]});
  if (values.size() != channels) fail("{} has {} values for {} channels", flag, values.size(), channels);
  return values;
}

Tensor as_floats(std::vector<double> values, const Integers& shape, DType dtype,
                 const ImageOptions& options) {
  const std::size_t channels = shape.back();
  const std::vector<double> means = per_channel(options.mean, 0, channels, "--mean");
  const std::vector<double> deviations = per_channel(options.deviation, 1, channels, "--std");
  if (!std::ranges::all_of(deviations, [](double deviation) { return deviation > 0; }))
    fail("--std must be positive");
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] - means[i % channels]) / deviations[i % channels];
  return Tensor::of_reals(dtype, shape, values);
}

Tensor as_integers(std::vector<double> values, const Integers& shape, DType dtype, double full_scale) {
  for (double& value : values) value = value > 0 ? std::round(std::min(value, 1.0) * full_scale) : 0;
  return Tensor::of_reals(dtype, shape, values);
}

}  // namespace

Array as_input(const Picture& picture, const std::string& name, const Port& input,
               const ImageOptions& options) {
  const PixelLayout layout = expect_layout(name, input);
  if (!is_float(input.dtype) && (!options.mean.empty() || !options.deviation.empty()))
    fail("--mean and --std apply to floats; input {} takes {}", quote(input.name), type_of(input));

  const Integers& source = picture.samples.shape();
  const std::optional<double> scale = uniform_scale(source, layout, options.fit);
  const AxisFit rows = fit_axis(source[0], layout.height, scale, options.fit == "crop");
  const AxisFit columns = fit_axis(source[1], layout.width, scale, options.fit == "crop");
  const Integers shape{rows.size, columns.size, layout.channels};
  std::vector<double> values = resample_onto_canvas(picture, rows, columns, layout.channels, options.fill);

  Tensor image;
  if (is_float(input.dtype)) {
    image = as_floats(std::move(values), shape, input.dtype, options);
  } else if (input.dtype == DType::u16 && picture.samples.dtype() == DType::u16) {
    image = as_integers(std::move(values), shape, DType::u16, picture.full_scale);
  } else {
    image = as_integers(std::move(values), shape, DType::u8, 255);
  }
  if (layout.channels_first) {
    image = image.view(permuted(image.shape(), {2, 0, 1}), permuted(image.strides(), {2, 0, 1})).dense();
  }
  const Integers batch = joined(Integers{1}, image.shape());
  return converted(input, Internals::wrap(Tensor(image.dtype(),
                                                 part(batch, batch.size() - input.shape.size(), batch.size()),
                                                 image.storage())));
}

}  // namespace ingot::api

ingot::Array ingot::v1::read_image(const std::filesystem::path& path, const Port& input,
                                   const ImageOptions& options) {
  api::expect_layout(path.string(), input);
  return api::as_input(api::decode_image(path), path.string(), input, options);
}
