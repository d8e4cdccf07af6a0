// Recognizes constant tables by their values: attention masks and sinusoidal position encodings. Most formats
// store these exactly as they store parameters, but they must not be trained.
#include <algorithm>
#include <cmath>

#include "transform/training/selection.hpp"

namespace ingot::training {
namespace {

/// A view of a tensor as rows of its last axis.
struct Rows {
  std::span<const double> values;
  std::int64_t width;

  std::int64_t count() const { return std::ssize(values) / width; }
  double at(std::int64_t row, std::int64_t column) const { return values[(row * width) + column]; }
};

bool is_zero_or_one(double value) { return value == 0 || value == 1; }
bool is_masking_value(double value) { return value <= -1e3; }

/// An additive mask holds zeros, and numbers so negative that a softmax gives them no weight.
bool is_additive_mask(std::span<const double> values) {
  return std::ranges::any_of(values, is_masking_value) &&
         std::ranges::all_of(values, [](double value) { return value == 0 || is_masking_value(value); });
}

/// A causal mask is a square that is 1 on one side of its diagonal and 0 on the other.
bool is_causal_mask(const Rows& rows) {
  if (rows.width < 3 || rows.count() % rows.width != 0) return false;
  const double above = rows.at(0, 1);
  const double diagonal = rows.at(0, 0);
  if (!is_zero_or_one(above) || !is_zero_or_one(diagonal)) return false;
  for (std::int64_t row = 0; row < rows.count(); ++row) {
    for (std::int64_t column = 0; column < rows.width; ++column) {
      const std::int64_t offset = column - (row % rows.width);
      if (rows.at(row, column) != (offset == 0 ? diagonal : offset > 0 ? above : 1 - above)) return false;
    }
  }
  return true;
}

/// Any sinusoid obeys x[i - 1] + x[i + 1] = 2 cos(frequency) x[i]. This fits that factor by least squares.
bool is_sinusoid(const Rows& rows, std::int64_t column, double tolerance) {
  const auto neighbours = [&](std::int64_t row) {
    return rows.at(row - 1, column) + rows.at(row + 1, column);
  };
  double products = 0;
  double squares = 0;
  for (std::int64_t row = 1; row + 1 < rows.count(); ++row) {
    products += neighbours(row) * rows.at(row, column);
    squares += rows.at(row, column) * rows.at(row, column);
  }
  const double factor = squares > 0 ? products / squares : 0;
  for (std::int64_t row = 1; row + 1 < rows.count(); ++row) {
    if (!(std::abs(neighbours(row) - (factor * rows.at(row, column))) <= tolerance)) return false;
  }
  return true;
}

/// Whether the first two rows look like a position encoding: position 0 gives zeros and ones, and some column
/// then moves far from its start. This rules out parameters that start out constant or very small.
bool starts_like_positions(const Rows& rows) {
  const auto moves = [&](std::int64_t column) {
    return std::abs(rows.at(1, column) - rows.at(0, column)) > 0.25;
  };
  return rows.count() > 1 && std::ranges::all_of(rows.values.first(rows.width), is_zero_or_one) &&
         std::ranges::any_of(count_from(0, rows.width), moves);
}

bool is_position_table(const Rows& rows) {
  constexpr std::int64_t fewest_positions = 5;
  constexpr double tolerance = 0.02;  // This allows for the rounding of bf16.
  return rows.count() >= fewest_positions && starts_like_positions(rows) &&
         std::ranges::all_of(count_from(0, rows.width),
                             [&](std::int64_t column) { return is_sinusoid(rows, column, tolerance); });
}

}  // namespace

bool is_fixed_table(const Tensor& tensor) {
  if (tensor.shape().empty() || tensor.elements() == 0) return false;
  const std::int64_t width = tensor.shape().back();
  // Two rows rule out nearly every parameter, so the rest of it is never read.
  const std::vector<double> head = tensor.dense().view({std::min(tensor.elements(), 2 * width)}, {1}).reals();
  const bool may_be_mask = std::ranges::all_of(
      head, [](double value) { return is_zero_or_one(value) || is_masking_value(value); });
  if (!may_be_mask && !starts_like_positions({head, width})) return false;
  const std::vector<double> values = tensor.reals();
  const Rows rows{values, width};
  return is_additive_mask(values) || is_causal_mask(rows) || is_position_table(rows);
}

}  // namespace ingot::training
