// Resizes pictures with a separable triangle filter, as Pillow's BILINEAR does.
//
// Most vision models are trained on images that Pillow or torchvision has converted and resized, so the
// formulas here are theirs. libvips has others: it applies colour profiles, and it rounds its filters'
// phases.
#include <algorithm>
#include <cmath>

#include "api/images/picture.hpp"

namespace ingot::api {
namespace {

/// The weights of the consecutive source pixels that make one pixel of the result.
struct Taps {
  std::int64_t first;
  std::vector<double> weights;
};

/// Returns the taps of each result pixel. A triangle filter is bilinear interpolation. Widening it by the
/// factor of shrinking prevents aliasing.
std::vector<Taps> triangle_filter(const AxisMapping& mapping, std::int64_t source_pixels) {
  const double step = (mapping.end - mapping.begin) / static_cast<double>(mapping.pixels);
  const double radius = std::max(step, 1.0);
  std::vector<Taps> filter;
  for (std::int64_t pixel = 0; pixel < mapping.pixels; ++pixel) {
    const double centre = mapping.begin + ((static_cast<double>(pixel) + 0.5) * step);
    Taps taps{.first = std::max<std::int64_t>(std::floor(centre - radius - 0.5) + 1, 0)};
    const auto end = std::min<std::int64_t>(std::ceil(centre + radius - 0.5), source_pixels);
    double total = 0;
    for (std::int64_t source = taps.first; source < end; ++source)
      total += taps.weights.emplace_back(1 - (std::abs(static_cast<double>(source) + 0.5 - centre) / radius));
    for (double& weight : taps.weights) weight /= total;
    filter.push_back(std::move(taps));
  }
  return filter;
}

/// Returns one row of a picture as [width, channels] from 0 to 1. Alpha is dropped unless there is a channel
/// for it.
template <class Sample>
std::vector<double> converted_row(const Picture& picture, std::int64_t row, std::int64_t channels) {
  const Integers& strides = picture.samples.strides();
  const std::int64_t width = picture.samples.shape()[1];
  const int alpha_band = static_cast<int>(picture.colours);
  const bool has_alpha = picture.samples.shape()[2] > alpha_band;
  const auto* pixel = reinterpret_cast<const Sample*>(picture.samples.data()) + (row * strides[0]);

  const double unit = 1 / picture.full_scale;
  std::vector<double> result(width * channels);
  for (std::int64_t column = 0; column < width; ++column) {
    const auto band = [&](int number) {
      return static_cast<double>(pixel[(column * strides[1]) + number]) * unit;
    };
    const auto colour = [&](int number) {
      if (picture.colours == Picture::Colours::cmyk) return (1 - band(number)) * (1 - band(3));
      return band(picture.colours == Picture::Colours::rgb ? number : 0);
    };
    double* out = &result[column * channels];
    if (channels == 1 && picture.colours != Picture::Colours::grey) {
      out[0] = (0.299 * colour(0)) + (0.587 * colour(1)) + (0.114 * colour(2));  // the luma of Rec. 601
      continue;
    }
    for (int channel = 0; channel < std::min<std::int64_t>(channels, 3); ++channel)
      out[channel] = colour(channel);
    if (channels == 4) out[3] = has_alpha ? band(alpha_band) : 1;
  }
  return result;
}

std::vector<double> resample_by_rows(const Picture& picture, const AxisMapping& rows,
                                     const AxisMapping& columns, std::int64_t channels) {
  const std::vector<Taps> vertical = triangle_filter(rows, picture.samples.shape()[0]);
  const std::vector<Taps> horizontal = triangle_filter(columns, picture.samples.shape()[1]);
  const std::int64_t row_size = columns.pixels * channels;

  // Each source row is resampled horizontally once, when a row of the result first needs it.
  std::vector<std::vector<double>> narrowed(picture.samples.shape()[0]);
  const auto narrowed_row = [&](std::int64_t row) -> const std::vector<double>& {
    std::vector<double>& result = narrowed[row];
    if (!result.empty()) return result;
    std::vector<double> source;
    with_native_type(picture.samples.dtype(),
                     [&]<class Sample>(Sample) { source = converted_row<Sample>(picture, row, channels); });
    result.reserve(row_size);
    for (const auto& [first, weights] : horizontal) {
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        double sum = 0;
        for (std::size_t tap = 0; tap < weights.size(); ++tap)
          sum += weights[tap] * source[((first + tap) * channels) + channel];
        result.push_back(sum);
      }
    }
    return result;
  };

  std::vector<double> result(rows.pixels * row_size);
  std::int64_t oldest = 0;
  for (std::int64_t row = 0; row < rows.pixels; ++row) {
    const auto& [first, weights] = vertical[row];
    for (; oldest < first; ++oldest) narrowed[oldest] = std::vector<double>();
    for (std::size_t tap = 0; tap < weights.size(); ++tap) {
      const std::vector<double>& source = narrowed_row(first + tap);
      for (std::int64_t i = 0; i < row_size; ++i) result[(row * row_size) + i] += weights[tap] * source[i];
    }
  }
  return result;
}

Tensor with_rows_and_columns_swapped(const Tensor& image) {
  return image.view(permuted(image.shape(), {1, 0, 2}), permuted(image.strides(), {1, 0, 2}));
}

}  // namespace

std::vector<double> resample(const Picture& picture, const AxisMapping& rows, const AxisMapping& columns,
                             std::int64_t channels) {
  const Integers& strides = picture.samples.strides();
  if (std::abs(strides[0]) >= std::abs(strides[1])) return resample_by_rows(picture, rows, columns, channels);
  // A photograph that was turned upright is column-major in memory, and is read much faster in that order.
  Picture sideways = picture;
  sideways.samples = with_rows_and_columns_swapped(picture.samples);
  const std::vector<double> result = resample_by_rows(sideways, columns, rows, channels);
  return with_rows_and_columns_swapped(
             Tensor::of_reals(DType::f64, {columns.pixels, rows.pixels, channels}, result))
      .reals();
}

}  // namespace ingot::api
