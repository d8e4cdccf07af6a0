#include "cpu/tiling.hpp"

namespace ingot::cpu {
namespace {

std::int64_t ceil_divide(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// Cycles for one step of a tile, on a core that starts two multiply-adds and two loads each cycle and waits
/// four for a sum. Loads count a little even when they hide, so that of two tiles the squarer wins.
double step_cycles(double rows, int vectors) {
  const double loads = (rows + vectors) / 2;
  return std::max({rows * vectors / 2, loads, 4.0}) + (loads / 16);
}

}  // namespace

Product::Product(const graph::Node& contraction) : dtype(contraction.result()->dtype()) {
  const auto& op = *contraction.as<ops::Contraction>();
  const Shape& shape = contraction.result()->shape();
  const ops::Types types = contraction.operand_types();
  groups = op.column_groups();
  columns = shape.back() / groups;
  depth = op.domain(types);

  const Index index = symbolic_index(shape);
  const Index second = op.summand(index, Index(depth.size()), types).factors[1];
  const auto is_row = [&](const Dim& axis) {
    return axis.is_constant() ||
           std::ranges::none_of(second, [&](const Dim& dim) { return mentions(dim, axis); });
  };
  std::size_t first_row = shape.size() - 1;
  while (first_row > 0 && is_row(index[first_row - 1])) --first_row;
  batch = part(shape, 0, first_row);
  rows = part(shape, first_row, shape.size() - 1);
}

int tallest_tile(const Target& target, int vectors) {
  // Each row needs a general register for its address.
  constexpr int most_rows = 10;
  const int temporaries = target.has_fused_multiply_add ? 1 : 2;
  return std::min((target.vector_registers - vectors - temporaries) / vectors, most_rows);
}

std::int64_t choose_panel_width(const Target& target, const Product& product) {
  const int lanes = target.lanes(product.dtype);
  const std::int64_t rows = std::max<std::int64_t>(estimate(ingot::product(product.rows)), 1);
  const std::int64_t columns = std::max<std::int64_t>(estimate(product.columns), 1);
  const auto cycles = [&](int vectors) {
    const auto tiles = static_cast<double>(ceil_divide(rows, tallest_tile(target, vectors)));
    return static_cast<double>(ceil_divide(columns, vectors * lanes)) * tiles *
           step_cycles(static_cast<double>(rows) / tiles, vectors);
  };
  int best = 1;
  for (int vectors = 2; vectors <= 4; ++vectors) {
    if (cycles(vectors) < cycles(best)) best = vectors;
  }
  return best * lanes;
}

Blocking choose_blocking(const Target& target, const Product& product, std::int64_t panel_width,
                         std::int64_t row_bytes) {
  const std::int64_t step_bytes = panel_width * size_of(product.dtype);
  const std::int64_t height = tallest_tile(target, panel_width / target.lanes(product.dtype));
  const double weight_bytes = static_cast<double>(estimate(ingot::product(product.depth))) *
                              static_cast<double>(estimate(product.columns) * size_of(product.dtype));
  const bool weights_stay = weight_bytes <= static_cast<double>(target.level2_bytes) / 2;

  // Weights that stay in cache cost nothing to meet again, so blocks are short and results stream out in
  // order.
  const std::int64_t fitting = target.level2_bytes / 2 / std::max<std::int64_t>(row_bytes, 1);
  const std::int64_t rows = weights_stay ? 48 : std::clamp<std::int64_t>(fitting, 128, 512);
  return {.depth = target.level2_bytes / 4 / step_bytes,
          .tiles = ceil_divide(rows, height),
          .prefetches = !weights_stay};
}

}  // namespace ingot::cpu
