#include "compiler/images.hpp"

#include <algorithm>
#include <numeric>

namespace npu {
namespace {

bool is_number(const ingot::ValueView::Shape::value_type& dim) { return std::holds_alternative<Word>(dim); }

std::optional<Format> format_of(ingot::DType dtype) {
  switch (dtype) {
    case ingot::DType::u8: return Format::u8;
    case ingot::DType::i8: return Format::i8;
    case ingot::DType::i32:
    case ingot::DType::f32: return Format::bits32;
    default: return std::nullopt;
  }
}

/// Returns a value's shape without its batch dim. The result is empty unless all those dims are positive
/// constants.
std::vector<Word> sample_shape_of(const ingot::ValueView& value) {
  const ingot::ValueView::Shape shape = value.shape();
  std::vector<Word> dims;
  for (auto dim = shape.begin() + (batch_of(value) ? 1 : 0); dim != shape.end(); ++dim) {
    if (!is_number(*dim) || std::get<Word>(*dim) == 0) return {};
    dims.push_back(std::get<Word>(*dim));
  }
  return dims;
}

}  // namespace

Batch batch_of(const ingot::ValueView& value) {
  const ingot::ValueView::Shape shape = value.shape();
  // The rows of a fixed matrix are a width, so that they share each load of the weights.
  const bool has_batch = shape.size() > 2 || (shape.size() == 2 && !is_number(shape.front()));
  return has_batch ? Batch(shape.front()) : std::nullopt;
}

std::optional<Image> image_of(const ingot::ValueView& value) {
  const std::optional<Format> format = format_of(value.dtype());
  const std::vector<Word> dims = sample_shape_of(value);
  if (!format || dims.empty()) return std::nullopt;
  Image image{*format, 1, 1, dims.back()};
  for (std::size_t axis = 0; axis + 1 < dims.size(); ++axis) {
    image.height *= image.width;
    image.width = dims[axis];
  }
  const bool fits = image.planes() * image.height * image.width <= dram_lines / lines_of(*format);
  return fits ? std::optional(image) : std::nullopt;
}

ingot::Layout layout_of(const ingot::ValueView& value) {
  const std::size_t rank = value.shape().size();
  ingot::Layout layout{.order = std::vector<Word>(rank), .blocks = std::vector<Word>(rank, 1)};
  std::iota(layout.order.begin(), layout.order.end(), 0);
  std::rotate(layout.order.begin() + (batch_of(value) ? 1 : 0), layout.order.end() - 1, layout.order.end());
  layout.blocks.back() = lanes;
  return layout;
}

std::vector<Word> packed_shape_of(const ingot::ValueView& value) {
  std::vector<Word> dims = sample_shape_of(value);
  dims.insert(dims.begin(), ceil_divide(dims.back(), lanes));
  dims.back() = lanes;
  return dims;
}

}  // namespace npu
