#include "api/image.hpp"

#include <stb_image.h>
#include <stb_image_resize.h>

#include <algorithm>

#include "api/internals.hpp"
#include "support/file.hpp"

namespace ingot::api {
namespace {

constexpr int most_pixels_on_a_side = 1 << 14;

/// What an input asks of an image. A height or width of 0 takes the image's own.
struct PixelLayout {
  std::int64_t channels;
  std::int64_t height;
  std::int64_t width;
  bool channels_first;
};

/// Channels are the axis of extent 1, 3 or 4 that comes before or after the height and width.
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

/// The bytes of an image as [height, width, channels].
Tensor decode(const std::filesystem::path& path, const PixelLayout& layout) {
  const SharedBytes file = map_file(path);
  const auto size = static_cast<int>(std::min<std::size_t>(file.size, std::numeric_limits<int>::max()));
  const auto channels = static_cast<int>(layout.channels);
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(file.data.get()), size, &width, &height,
                            &stored_channels, channels),
      stbi_image_free);
  if (!pixels)
    fail("{} is not a .npy, .npz or .pb file, nor a whole PNG, JPEG, BMP or GIF image", path.string());

  const int new_height = layout.height > 0 ? static_cast<int>(layout.height) : height;
  const int new_width = layout.width > 0 ? static_cast<int>(layout.width) : width;
  return Tensor::create(DType::u8, {new_height, new_width, channels}, [&](std::span<std::byte> memory) {
    // A triangle filter is bilinear interpolation, widened when shrinking, and changes nothing at equal
    // sizes.
    if (stbir_resize_uint8_generic(pixels.get(), width, height, 0, reinterpret_cast<stbi_uc*>(memory.data()),
                                   new_width, new_height, 0, channels, STBIR_ALPHA_CHANNEL_NONE, 0,
                                   STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR,
                                   nullptr) == 0) {
      fail("cannot resize {}", path.string());
    }
  });
}

std::vector<double> per_channel(std::vector<double> values, double otherwise, std::size_t channels,
                                std::string_view flag) {
  if (values.size() <= 1) values.resize(channels, values.empty() ? otherwise : double{values[0]});
  if (values.size() != channels) fail("{} has {} values for {} channels", flag, values.size(), channels);
  return values;
}

Tensor normalized(const Tensor& pixels, DType dtype, const Normalization& normalization) {
  const std::size_t channels = pixels.shape().back();
  const std::vector<double> means = per_channel(normalization.means, 0, channels, "--mean");
  const std::vector<double> deviations = per_channel(normalization.deviations, 1, channels, "--std");
  std::vector<double> values = pixels.reals();
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = (values[i] / 255 - means[i % channels]) / deviations[i % channels];
  }
  return Tensor::of_reals(dtype, pixels.shape(), values);
}

}  // namespace

Array read_image(const std::filesystem::path& path, const Port& port, const Normalization& normalization) {
  const std::optional<PixelLayout> layout = layout_of(port);
  if (!layout) {
    fail("{} is not a .npy, .npz or .pb file, and input {} takes {}, which is no image", path.string(),
         quote(port.name), type_of(port));
  }
  Tensor image = decode(path, *layout);
  if (is_float(port.dtype)) {
    image = normalized(image, port.dtype, normalization);
  } else if (!normalization.means.empty() || !normalization.deviations.empty()) {
    fail("--mean and --std apply to floats; input {} takes {}", quote(port.name), type_of(port));
  }
  if (layout->channels_first) {
    image = image.view(permuted(image.shape(), {2, 0, 1}), permuted(image.strides(), {2, 0, 1})).dense();
  }
  const Integers batch = joined(Integers{1}, image.shape());
  return Internals::wrap(
      Tensor(image.dtype(), part(batch, batch.size() - port.shape.size(), batch.size()), image.storage()));
}

}  // namespace ingot::api
