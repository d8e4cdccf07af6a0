// Decodes image files into arrays of samples, with libvips.
//
// libvips is declared here and loaded when the first image is read. It depends on a hundred other libraries,
// so linking it would slow the start of every process, and its headers would burden every build.
#include <cmath>
#include <map>

#include "api/images/formats.hpp"
#include "api/images/picture.hpp"
#include "runtime/system/shared_library.hpp"
#include "support/context.hpp"
#include "support/file.hpp"

namespace ingot::api {
namespace {

/// The largest image that is decoded, since a few bytes of a file can claim any size.
constexpr std::int64_t most_image_samples = std::int64_t{1} << 31;
constexpr int rows_per_fetch = 64;

struct Vips : runtime::SharedLibrary {
  // The second file is the module of the package pyvips-binary, which pip puts beside Ingot's folder.
  Vips() : SharedLibrary({"libvips.so.42", "$ORIGIN/../_libvips.abi3.so"}, Binding::lazy) {}

  using Object = void*;
  using LogHandler = void (*)(const char* domain, int level, const char* message, void* data);

  int (*init)(const char* program) = find("vips_init");
  char* (*error_buffer_copy)() = find("vips_error_buffer_copy");
  Object (*source_new_from_memory)(const void* data, std::size_t size) = find("vips_source_new_from_memory");
  Object (*source_map_blob)(Object source) = find("vips_source_map_blob");
  void (*area_unref)(Object blob) = find("vips_area_unref");
  int (*call)(const char* operation, ...) = find("vips_call");
  int (*image_get_width)(Object image) = find("vips_image_get_width");
  int (*image_get_height)(Object image) = find("vips_image_get_height");
  int (*image_get_bands)(Object image) = find("vips_image_get_bands");
  int (*image_get_format)(Object image) = find("vips_image_get_format");
  int (*image_get_interpretation)(Object image) = find("vips_image_get_interpretation");
  int (*image_get_orientation)(Object image) = find("vips_image_get_orientation");
  int (*image_get_n_pages)(Object image) = find("vips_image_get_n_pages");
  std::size_t (*image_get_typeof)(Object image, const char* field) = find("vips_image_get_typeof");
  int (*image_get_double)(Object image, const char* field, double* value) = find("vips_image_get_double");
  Object (*region_new)(Object image) = find("vips_region_new");
  void* (*region_fetch)(Object region, int left, int top, int width, int height,
                        std::size_t* size) = find("vips_region_fetch");
  // These are GLib's.
  void (*free)(void* memory) = find("g_free");
  void (*unref)(Object object) = find("g_object_unref");
  unsigned (*log_set_handler)(const char* domain, int levels, LogHandler handler,
                              void* data) = find("g_log_set_handler");
  void (*log_remove_handler)(const char* domain, unsigned handler) = find("g_log_remove_handler");
};

Vips load_vips() {
  Vips vips;
  if (!vips.is_loaded()) {
    fail(
        "reading images needs libvips; install it with `apt install libvips42` or, for Ingot's Python "
        "package, with `pip install pyvips-binary`");
  }
  if (!vips.has_all()) fail("reading images needs libvips 8.12 or later: {}", vips.error());
  if (vips.init("ingot") != 0) fail("libvips cannot start");
  return vips;
}

const Vips& vips() {
  static const Vips loaded = load_vips();
  return loaded;
}

/// While this exists, libvips prints no warnings. The ones that matter are also returned as errors.
class VipsSilence {
 public:
  VipsSilence()
      : handler_(vips().log_set_handler(
            "VIPS", warning_level, [](const char*, int, const char*, void*) {}, nullptr)) {}
  VipsSilence(const VipsSilence&) = delete;
  VipsSilence& operator=(const VipsSilence&) = delete;
  ~VipsSilence() { vips().log_remove_handler("VIPS", handler_); }

 private:
  static constexpr int warning_level = 1 << 4;  // G_LOG_LEVEL_WARNING

  unsigned handler_;
};

using VipsPointer = std::unique_ptr<void, void (*)(void*)>;

/// Takes ownership of what a call returned, or throws the first line of the call's error.
VipsPointer take_result(void* result, void (*release)(void*)) {
  if (result != nullptr) return {result, release};
  const std::unique_ptr<char, void (*)(void*)> errors(vips().error_buffer_copy(), vips().free);
  const std::string_view text = errors.get();
  if (text.find("VipsOperation: class") != std::string_view::npos)
    fail("this build of libvips lacks the format; that of `apt install libvips42` has it");
  fail("{}", text.substr(0, text.find('\n')));
}

DType sample_dtype(Vips::Object image) {
  using enum DType;
  static const std::map<int, DType> by_band_format{{0, u8},  {1, i8},  {2, u16}, {3, i16},
                                                   {4, u32}, {5, i32}, {6, f32}, {8, f64}};
  const auto found = by_band_format.find(vips().image_get_format(image));
  if (found == by_band_format.end()) fail("its samples are complex numbers");
  return found->second;
}

Picture::Colours colours_of(Vips::Object image) {
  // These are values of VipsInterpretation.
  enum : std::uint8_t {
    multiband = 0,
    b_w = 1,
    cmyk = 15,
    rgb = 17,
    srgb = 22,
    rgb16 = 25,
    grey16 = 26,
    scrgb = 28
  };
  const int interpretation = vips().image_get_interpretation(image);
  const int bands = vips().image_get_bands(image);
  if (interpretation == cmyk && bands >= 4) return Picture::Colours::cmyk;
  if (!contains(std::vector<int>{multiband, b_w, rgb, srgb, rgb16, grey16, scrgb}, interpretation))
    fail("its colours are not grey, RGB or CMYK");
  if (bands > 4) fail("it has {} bands; save it as a .npy file", bands);
  return bands >= 3 ? Picture::Colours::rgb : Picture::Colours::grey;
}

double full_scale_of(Vips::Object image, DType dtype) {
  if (is_float(dtype)) return 1;
  constexpr const char* field = "ppm-max-value";
  double stated = 0;
  if (vips().image_get_typeof(image, field) != 0) vips().image_get_double(image, field, &stated);
  const bool is_unsigned = dtype == integer_dtype(size_of(dtype), false);
  return stated > 0 ? stated : std::exp2((8 * size_of(dtype)) - (is_unsigned ? 0 : 1)) - 1;
}

/// Reads an image's samples in strips of rows. That keeps the work on this thread, so libvips starts no pool
/// that a later fork would lose.
Tensor fetch_samples(Vips::Object image) {
  const int height = vips().image_get_height(image);
  const int width = vips().image_get_width(image);
  const int bands = vips().image_get_bands(image);
  if (std::int64_t{height} * width > most_image_samples / bands)
    fail("it is too large, with {} by {} pixels", width, height);
  const VipsPointer region = take_result(vips().region_new(image), vips().unref);
  return Tensor::create(sample_dtype(image), {height, width, bands}, [&](std::span<std::byte> memory) {
    const std::size_t row_bytes = memory.size() / height;
    for (int top = 0; top < height; top += rows_per_fetch) {
      const int rows = std::min(rows_per_fetch, height - top);
      std::size_t size = 0;
      const VipsPointer strip =
          take_result(vips().region_fetch(region.get(), 0, top, width, rows, &size), vips().free);
      invariant(size == rows * row_bytes, "libvips gave a strip of another size");
      std::memcpy(&memory[top * row_bytes], strip.get(), size);
    }
  });
}

/// Returns an upright view of the samples. An EXIF orientation, from 1 to 8, is an optional transposition
/// followed by mirroring of either axis.
Tensor turn_upright(const Tensor& samples, int orientation) {
  const Integers axes = orientation >= 5 ? Integers{1, 0, 2} : Integers{0, 1, 2};
  const std::array is_mirrored{contains(Integers{3, 4, 7, 8}, orientation),
                               contains(Integers{2, 3, 6, 7}, orientation)};
  const Integers shape = permuted(samples.shape(), axes);
  Integers strides = permuted(samples.strides(), axes);
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < is_mirrored.size(); ++axis) {
    if (!is_mirrored[axis]) continue;
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return samples.view(shape, strides, offset);
}

/// Calls the format's loader by name. If libvips chose the loader, it would pass each file that its own magic
/// numbers miss, such as an animated AVIF, on to its readers of SVG and PDF or to ImageMagick.
VipsPointer open_with_loader(const SharedBytes& file, std::string_view loader, std::optional<int> page) {
  constexpr int sequential = 1;     // VIPS_ACCESS_SEQUENTIAL
  constexpr int fail_on_error = 2;  // VIPS_FAIL_ON_ERROR; by default, libvips fills in a truncated file
  VipsPointer input = take_result(vips().source_new_from_memory(file.data.get(), file.size), vips().unref);
  if (loader.ends_with("_buffer"))
    input = take_result(vips().source_map_blob(input.get()), vips().area_unref);
  Vips::Object image = nullptr;
  // The first null name ends the list of options.
  const int status =
      vips().call(std::string(loader).c_str(), input.get(), &image, "access", sequential, "fail_on",
                  fail_on_error, page ? "page" : nullptr, page.value_or(0), nullptr);
  return take_result(status == 0 ? image : nullptr, vips().unref);
}

Picture decode_bytes(const SharedBytes& file, const ImageFormat& format, std::optional<int> page) {
  refuse_unconverted_colours(file.text(), page.value_or(0));
  if (page && has_unreadable_frames(file.text()))
    fail("it is an animation, and only its first frame can be decoded; save each frame as a file");
  // The pages that libvips reports for JPEG 2000 are resolutions of one image. Its older releases take no
  // page for JPEG XL. The main image of a HEIF file need not be its first.
  const bool has_pages = format.name != "JPEG 2000";
  const bool selects_page = page > 0 || format.loader == "heifload_source";
  const VipsPointer image = open_with_loader(file, format.loader, selects_page ? page : std::nullopt);
  const Picture::Colours colours = colours_of(image.get());
  const Tensor samples = fetch_samples(image.get());
  return {.samples = turn_upright(samples, vips().image_get_orientation(image.get())),
          .colours = colours,
          .full_scale = full_scale_of(image.get(), samples.dtype()),
          .pages = has_pages ? vips().image_get_n_pages(image.get()) : 1};
}

}  // namespace

Picture decode_image(const std::filesystem::path& path, std::optional<int> page) {
  const SharedBytes file = read_file(path);
  const std::optional<ImageFormat> format = image_format_of(file.text());
  if (!format) {
    fail(
        "{} is not a .npy, .npz or .pb file, nor an image in a format that Ingot reads, such as JPEG, PNG, "
        "WebP or TIFF",
        path.string());
  }
  const VipsSilence silence;
  return in_context([&] { return fmt::format("cannot read {} as {}", path.string(), format->name); },
                    [&] { return decode_bytes(file, *format, page); });
}

}  // namespace ingot::api
