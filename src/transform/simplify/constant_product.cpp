#include "transform/simplify/constant_product.hpp"

#include <algorithm>
#include <array>

#include "ir/interpreter/interpreter.hpp"
#include "ir/kernel/summation.hpp"
#include "ir/ops/elementwise.hpp"
#include "support/stopping.hpp"

namespace ingot::passes {
namespace {

/// The columns of a panel, whose sums for one row fit in the vector registers of any host.
constexpr std::int64_t panel_columns = 32;
using PanelRow = std::array<float, panel_columns>;

Tensor converted(const Tensor& x, DType to) {
  return x.dtype() == to ? x : interpreter::apply_operator(std::make_shared<ops::Cast>(to), {x}).front();
}

/// Packs a matrix as [panels, depth] rows of a panel, with zeros past the last column.
std::vector<PanelRow> packed_panels(const Tensor& matrix) {
  const std::int64_t depth = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  const Tensor dense = converted(matrix, DType::f32).dense();
  std::vector<PanelRow> rows;
  for (std::int64_t first = 0; first < columns; first += panel_columns) {
    for (std::int64_t step = 0; step < depth; ++step) {
      std::memcpy(rows.emplace_back().data(), dense.data() + (((step * columns) + first) * sizeof(float)),
                  std::min(panel_columns, columns - first) * sizeof(float));
    }
  }
  return rows;
}

PanelRow row_times_panel(std::span<const float> row, const PanelRow* panel) {
  PanelRow sums{};
  for (const float factor : row) {
    for (std::size_t column = 0; column < sums.size(); ++column) sums[column] += factor * (*panel)[column];
    ++panel;
  }
  return sums;
}

}  // namespace

std::optional<Tensor> multiply_constants(const Tensor& left, const Tensor& right, DType dtype) {
  constexpr std::int64_t least_work = 1 << 20;
  if (arithmetic_dtype(dtype) != DType::f32 || left.shape().size() != 2 || right.shape().size() != 2)
    return std::nullopt;
  const std::int64_t rows = left.shape()[0];
  const std::int64_t depth = left.shape()[1];
  const std::int64_t columns = right.shape()[1];
  if (kernel::product_blocks.apply_to(depth) || rows * columns * depth < least_work) return std::nullopt;

  std::vector<float> factors(left.elements());
  converted(left, DType::f32).copy_to(reinterpret_cast<std::byte*>(factors.data()));
  const std::vector<PanelRow> panels = packed_panels(right);
  const auto fill = [&](std::span<std::byte> result) {
    // A block of rows reuses each panel while it is in cache.
    constexpr std::int64_t block_rows = 16;
    for (std::int64_t block = 0; block < rows; block += block_rows) {
      check_stop();
      for (std::int64_t first = 0; first < columns; first += panel_columns) {
        for (std::int64_t row = block; row < std::min(block + block_rows, rows); ++row) {
          const PanelRow sums = row_times_panel(std::span(factors).subspan(row * depth, depth),
                                                &panels[first / panel_columns * depth]);
          std::memcpy(&result[((row * columns) + first) * sizeof(float)], sums.data(),
                      std::min(panel_columns, columns - first) * sizeof(float));
        }
      }
    }
  };
  return converted(Tensor::create(DType::f32, {rows, columns}, fill), dtype);
}

}  // namespace ingot::passes
