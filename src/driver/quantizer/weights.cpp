#include "driver/quantizer/weights.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "driver/cache/cache_key.hpp"
#include "support/stopping.hpp"

namespace ingot::quantization {
namespace {

/// The number of columns in a panel, which is the slice of the matrix that is processed at once.
constexpr std::int64_t width = 32;
/// A number for each column of a panel.
using Row = std::array<float, width>;
using Rows = std::span<const Row>;

Row row_of(const auto& element) {
  Row row;
  for (std::int64_t j = 0; j < width; ++j) row[j] = element(j);
  return row;
}

float load(const std::byte* data, std::int64_t offset) {
  float value = 0;
  std::memcpy(&value, data + (offset * static_cast<std::int64_t>(sizeof value)), sizeof value);
  return value;
}

/// Rounds to the nearest integer, for magnitudes under 2^22. Unlike `std::rint`, it vectorizes with SSE2
/// alone.
float rounded(float x) {
  constexpr float shifter = 0x1.8p23F;
  return (x + shifter) - shifter;
}

/// Consecutive rows that share a scale and a zero point in each column.
struct Block {
  std::int64_t first;
  std::int64_t rows;

  Rows of(Rows panel) const { return panel.subspan(first, rows); }
};

struct Grids {
  Row scales;
  Row zero_points;
};

Row quantize_row(const Row& values, const Row& reciprocals, const Row& zero_points, const QuantRange& range) {
  return row_of([&](std::int64_t j) {
    return rounded(
        std::min(std::max((values[j] * reciprocals[j]) + zero_points[j], range.lowest), range.highest));
  });
}

Row reciprocals_of(const Row& scales) {
  return row_of([&](std::int64_t j) { return 1 / scales[j]; });
}

std::array<Interval, width> intervals_of(Rows values) {
  Row lows{};
  Row highs{};
  for (const Row& row : values) {
    lows = row_of([&](std::int64_t j) { return std::min(lows[j], row[j]); });
    highs = row_of([&](std::int64_t j) { return std::max(highs[j], row[j]); });
  }
  std::array<Interval, width> intervals;
  for (std::int64_t j = 0; j < width; ++j) intervals[j] = {lows[j], highs[j]};
  return intervals;
}

Grids grids_over(const std::array<Interval, width>& intervals, const Encoding& encoding) {
  Grids grids{};
  for (std::int64_t j = 0; j < width; ++j) {
    const Grid grid = grid_over(intervals[j], encoding);
    grids.scales[j] = grid.scale;
    grids.zero_points[j] = grid.zero_point;
  }
  return grids;
}

/// Returns the nearest scales that an encoding allows. Groups have many scales, so theirs are rounded to
/// bf16, which takes half the space.
Row storable(const Row& scales, const Encoding& encoding) {
  // An f32 has 23 bits of mantissa. A power of two drops them all, and bf16 drops 16.
  const int dropped = encoding.power_of_two ? 23 : encoding.by == "group" ? 16 : 0;
  const std::uint32_t unit = 1U << dropped;
  return row_of([&](std::int64_t j) {
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(scales[j]) + (unit / 2)) & ~(unit - 1));
  });
}

/// Searches for each column's scale of least importance-weighted squared error. With few bits, that is seldom
/// the scale that just covers the block. A symmetric range has one more integer below zero than above, so the
/// scale's sign is chosen to put that integer on the side of the largest weight.
Grids search_grids(Rows values, Rows importances, const Encoding& encoding) {
  const QuantRange range(encoding);
  const auto intervals = intervals_of(values);
  Grids best = grids_over(intervals, encoding);
  const Row covering = !encoding.symmetric ? best.scales : row_of([&](std::int64_t j) {
    const float step = std::max(intervals[j].magnitude() / (range.middle - range.lowest), least_scale);
    return intervals[j].high > -intervals[j].low ? -step : step;
  });

  // Longer blocks and fewer bits gain from more clipping, so they try smaller scales too.
  const int trials = values.size() <= 64 && encoding.bits >= 4 ? 12 : 48;
  Row least = row_of([](std::int64_t) { return std::numeric_limits<float>::infinity(); });
  for (int trial = 0; trial < trials; ++trial) {
    // The scales start 15% above the covering one, and shrink by 2.5% in each trial.
    const float ratio = 1.15F * std::pow(0.975F, static_cast<float>(trial));
    const Row scales = storable(row_of([&](std::int64_t j) { return covering[j] * ratio; }), encoding);
    const Row reciprocals = reciprocals_of(scales);
    Row errors{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Row chosen = quantize_row(values[i], reciprocals, best.zero_points, range);
      errors = row_of([&](std::int64_t j) {
        const float error = values[i][j] - ((chosen[j] - best.zero_points[j]) * scales[j]);
        return errors[j] + (importances[i][j] * error * error);
      });
    }
    best.scales = row_of([&](std::int64_t j) { return errors[j] < least[j] ? scales[j] : best.scales[j]; });
    least = row_of([&](std::int64_t j) { return std::min(least[j], errors[j]); });
  }
  return best;
}

/// A matrix that is written a panel at a time, as elements of a dtype.
class Output {
 public:
  Output(DType dtype, std::int64_t rows, std::int64_t columns)
      : dtype_(dtype),
        columns_(columns),
        bytes_(std::make_shared<std::vector<std::byte>>(rows * columns * size_of(dtype))) {}

  void write(std::int64_t row, std::int64_t column, const Row& values) {
    const auto store = [&](const auto& converted) {
      std::array<decltype(converted(0)), width> elements;
      std::ranges::transform(values, elements.begin(), converted);
      std::memcpy(&(*bytes_)[((row * columns_) + column) * sizeof elements[0]], elements.data(),
                  std::min(width, columns_ - column) * sizeof elements[0]);
    };
    if (dtype_ == DType::f32) return store([](float value) { return value; });
    const int mask = (1 << traits(dtype_).bits) - 1;
    if (size_of(dtype_) == 1)
      return store([=](float value) { return static_cast<std::uint8_t>(static_cast<int>(value) & mask); });
    store([](float value) { return static_cast<std::uint16_t>(static_cast<int>(value)); });
  }

  Tensor as(Integers shape) const { return {dtype_, std::move(shape), {bytes_, bytes_->data()}}; }

 private:
  DType dtype_;
  std::int64_t columns_;
  std::shared_ptr<std::vector<std::byte>> bytes_;
};

/// Whether scales are per group. A group stays within one filter tap, so one that is longer than the depth is
/// the same as a scale per channel.
bool has_groups(const Encoding& encoding, std::int64_t depth) {
  return encoding.by == "group" && encoding.group_size <= depth;
}

std::vector<Block> blocks_of(std::int64_t rows, std::int64_t depth, const Encoding& encoding) {
  if (!has_groups(encoding, depth)) return {{0, rows}};
  std::vector<Block> blocks;
  for (std::int64_t tap = 0; tap < rows; tap += depth) {
    for (std::int64_t start = 0; start < depth; start += encoding.group_size)
      blocks.push_back({tap + start, std::min(encoding.group_size, depth - start)});
  }
  return blocks;
}

}  // namespace

/// A cursor over the panels of `width` columns. The last panel is padded with zeros.
class Weights::Panel {
 public:
  explicit Panel(const Weights& weights) : weights_(weights), values_(weights.matrix_.shape()[0]) {}

  bool next() {
    check_stop();
    const Tensor& matrix = weights_.matrix_;
    first_ += width;
    columns_ = std::min(width, matrix.shape()[1] - first_);
    if (columns_ <= 0) return false;
    const std::int64_t down = matrix.strides()[0];
    const std::int64_t across = matrix.strides()[1];
    for (std::int64_t i = 0; i < std::ssize(values_); ++i) {
      const float centre = weights_.centres_.empty() ? 0 : weights_.centres_[i];
      values_[i] = {};
      for (std::int64_t j = 0; j < columns_; ++j)
        values_[i][j] = load(matrix.data(), (i * down) + ((first_ + j) * across)) - centre;
    }
    return true;
  }

  std::int64_t first() const { return first_; }
  std::int64_t columns() const { return columns_; }
  Rows values() const { return values_; }
  bool is_one_group() const { return channel(0, 0) == channel(0, columns_ - 1); }

  /// Returns the input channel that multiplies a weight of the panel.
  std::int64_t channel(std::int64_t row, std::int64_t column) const {
    const std::int64_t group =
        (first_ + std::min(column, columns_ - 1)) * weights_.groups_ / weights_.shape_.back();
    return (group * weights_.depth_) + (row % weights_.depth_);
  }

  /// Sets each element of `rows` to the entry of `numbers` for its input channel, or to `otherwise` if
  /// `numbers` is empty.
  void spread(const ByChannel& numbers, float otherwise, std::vector<Row>& rows) const {
    // Without groups, all panels have the same input channels.
    if (!rows.empty() && weights_.groups_ == 1) return;
    rows.resize(values_.size());
    for (std::int64_t i = 0; i < std::ssize(rows); ++i)
      rows[i] = row_of([&](std::int64_t j) { return numbers.empty() ? otherwise : numbers[channel(i, j)]; });
  }

 private:
  const Weights& weights_;
  std::int64_t first_ = -width;
  std::int64_t columns_ = 0;
  std::vector<Row> values_;
};

namespace {

/// The fields of `InputChannels`, expanded to an element for each weight of a panel.
struct Smoothed {
  std::vector<Row> factors;
  std::vector<Row> means;
  std::vector<Row> importances;
  /// The weights times the factors.
  std::vector<Row> values;
};

InputChannels after_division(InputChannels input) {
  for (std::size_t k = 0; k < input.factors.size(); ++k) {
    if (!input.means.empty()) input.means[k] /= input.factors[k];
    if (!input.importances.empty()) input.importances[k] /= input.factors[k] * input.factors[k];
  }
  return input;
}

void smooth(const auto& panel, const InputChannels& divided, Smoothed& result) {
  panel.spread(divided.factors, 1, result.factors);
  panel.spread(divided.means, 0, result.means);
  panel.spread(divided.importances, 1, result.importances);
  result.values.resize(panel.values().size());
  for (std::size_t i = 0; i < result.values.size(); ++i)
    result.values[i] = row_of([&](std::int64_t j) { return panel.values()[i][j] * result.factors[i][j]; });
}

Interval hull(std::span<const Interval> intervals, Interval all = {}) {
  for (const Interval& interval : intervals)
    all = {std::min(all.low, interval.low), std::max(all.high, interval.high)};
  return all;
}

double total(const Row& row) { return std::accumulate(row.begin(), row.end(), 0.0); }

}  // namespace

bool is_finite(const Tensor& weights) {
  const Tensor dense = driver::in_storage_order(weights).dense;
  constexpr std::uint32_t exponent = 0x7f800000;
  std::uint32_t non_finite = 0;
  for (std::int64_t i = 0; i < dense.elements(); ++i)
    non_finite |= (std::bit_cast<std::uint32_t>(load(dense.data(), i)) & exponent) == exponent ? 1 : 0;
  return non_finite == 0;
}

Weights::Weights(const Tensor& values, std::int64_t groups)
    : shape_(values.shape()), matrix_(values), depth_(shape_[shape_.size() - 2]), groups_(groups) {
  if (shape_.size() > 2)
    matrix_ = {DType::f32, {values.elements() / shape_.back(), shape_.back()}, values.dense().storage()};
}

void Weights::centre() {
  // The extra product costs little beside so many columns.
  constexpr std::int64_t fewest_columns = 256;
  constexpr double mostly = 0.95;
  if (shape_.size() != 2 || shape_[1] < fewest_columns) return;
  std::vector<Row> sums(depth_);
  std::vector<Row> squares(depth_);
  for (Panel panel(*this); panel.next();) {
    for (std::int64_t k = 0; const Row& row : panel.values()) {
      sums[k] = row_of([&](std::int64_t j) { return sums[k][j] + row[j]; });
      squares[k] = row_of([&](std::int64_t j) { return squares[k][j] + (row[j] * row[j]); });
      ++k;
    }
  }
  const ByChannel means = mapped(
      sums, [&](const Row& row) { return static_cast<float>(total(row) / static_cast<double>(shape_[1])); });
  const auto is_mostly_mean = [&](std::int64_t k) {
    return means[k] * total(sums[k]) > mostly * total(squares[k]);
  };
  if (std::ranges::any_of(count_from(0, depth_), is_mostly_mean)) centres_ = means;
}

void Weights::measure_channels(ChannelSizes& sizes) const {
  auto& [magnitudes, squares] = sizes;
  for (Panel panel(*this); panel.next();) {
    const std::int64_t run = panel.is_one_group() ? width : 1;
    for (std::int64_t i = 0; i < std::ssize(panel.values()); ++i) {
      for (std::int64_t start = 0; start < panel.columns(); start += run) {
        float magnitude = 0;
        float square = 0;
        for (const float value : std::span(panel.values()[i]).subspan(start, run)) {
          magnitude = std::max(magnitude, std::abs(value));
          square += value * value;
        }
        const std::int64_t k = panel.channel(i, start);
        magnitudes[k] = std::max(magnitudes[k], magnitude);
        squares[k] += square;
      }
    }
  }
}

ChannelSizes measure_channels(std::span<const Weights> readers) {
  ChannelSizes sizes{ByChannel(readers.front().channels()), ByChannel(readers.front().channels())};
  for (const Weights& weights : readers) weights.measure_channels(sizes);
  return sizes;
}

std::vector<double> Weights::estimate_errors(const Encoding& encoding,
                                             std::span<const InputChannels> inputs) const {
  const std::vector<Block> blocks = blocks_of(matrix_.shape()[0], depth_, encoding);
  const std::vector<InputChannels> divided = mapped(inputs, after_division);
  std::vector<Smoothed> smoothed(inputs.size());
  std::vector<Interval> hulls(inputs.size());
  std::vector<double> importance(inputs.size());
  std::vector<double> errors(inputs.size());
  for (Panel panel(*this); panel.next();) {
    for (std::size_t n = 0; n < inputs.size(); ++n) {
      smooth(panel, divided[n], smoothed[n]);
      for (const Block& block : blocks) {
        Row weight{};
        for (const Row& row : block.of(smoothed[n].importances))
          weight = row_of([&](std::int64_t j) { return weight[j] + row[j]; });
        const auto intervals = intervals_of(block.of(smoothed[n].values));
        hulls[n] = hull(intervals, hulls[n]);
        for (std::int64_t j = 0; j < panel.columns(); ++j) {
          const double span = intervals[j].span(encoding);
          errors[n] += weight[j] * span * span;
          importance[n] += weight[j];
        }
      }
    }
  }
  for (std::size_t n = 0; n < inputs.size(); ++n) {
    if (encoding.by == "tensor") errors[n] = importance[n] * std::pow(hulls[n].span(encoding), 2);
    // Uniform rounding error has the variance step² / 12, where step = span / steps.
    errors[n] /= 12 * std::pow(QuantRange(encoding).steps, 2);
  }
  return errors;
}

EncodedWeights Weights::encode(const Encoding& encoding, const InputChannels& input) const {
  const std::int64_t columns = shape_.back();
  const std::vector<Block> blocks = blocks_of(matrix_.shape()[0], depth_, encoding);
  const InputChannels divided = after_division(input);
  const QuantRange limits(encoding);
  Smoothed smoothed;

  std::array<Interval, width> whole{};
  for (Panel panel(*this); encoding.by == "tensor" && panel.next();) {
    smooth(panel, divided, smoothed);
    whole.fill(hull(intervals_of(smoothed.values), whole[0]));
  }
  const auto grids_for = [&](const Block& block) {
    if (encoding.by == "tensor") return grids_over(whole, encoding);
    if (encoding.bits < 8)
      return search_grids(block.of(smoothed.values), block.of(smoothed.importances), encoding);
    Grids grids = grids_over(intervals_of(block.of(smoothed.values)), encoding);
    if (encoding.bits == 8) grids.scales = storable(grids.scales, encoding);
    return grids;
  };

  Output quantized(dtype_of(encoding), matrix_.shape()[0], columns);
  Output scales(DType::f32, std::ssize(blocks), columns);
  Output zero_points(dtype_of(encoding), std::ssize(blocks), columns);
  std::vector<double> bias_correction;
  double noise = 0;
  double signal = 0;
  for (Panel panel(*this); panel.next();) {
    smooth(panel, divided, smoothed);
    Row losses{};
    Row noises{};
    Row signals{};
    for (std::int64_t number = 0; const Block& block : blocks) {
      const Grids grids = grids_for(block);
      scales.write(number, panel.first(), grids.scales);
      zero_points.write(number++, panel.first(), grids.zero_points);
      const Row reciprocals = reciprocals_of(grids.scales);
      for (std::int64_t i = block.first; i < block.first + block.rows; ++i) {
        const Row& values = smoothed.values[i];
        const Row chosen = quantize_row(values, reciprocals, grids.zero_points, limits);
        quantized.write(i, panel.first(), chosen);
        const Row errors = row_of([&](std::int64_t j) {
          return values[j] - ((chosen[j] - grids.zero_points[j]) * grids.scales[j]);
        });
        losses = row_of([&](std::int64_t j) { return losses[j] + (errors[j] * smoothed.means[i][j]); });
        noises = row_of([&](std::int64_t j) { return noises[j] + (errors[j] * errors[j]); });
        signals = row_of([&](std::int64_t j) { return signals[j] + (values[j] * values[j]); });
      }
    }
    bias_correction.insert(bias_correction.end(), losses.begin(), losses.begin() + panel.columns());
    noise += total(noises);
    signal += total(signals);
  }

  const std::int64_t last = std::ssize(shape_) - 1;
  ops::Granularity granularity{last};
  Integers grids = {columns};
  if (encoding.by == "tensor") {
    granularity = {};
    grids = {};
  } else if (has_groups(encoding, depth_)) {
    granularity = {last - 1, encoding.group_size};
    grids = shape_;
    grids[last - 1] = ceil_divide(depth_, encoding.group_size).value();
  }
  // The zero points of a symmetric encoding are all equal, so they are stored as a broadcast.
  const Tensor zeros =
      encoding.symmetric ? zero_points.as({}).view(grids, Integers(grids.size())) : zero_points.as(grids);
  return {quantized.as(shape_), scales.as(grids), zeros,
          granularity,          bias_correction,  signal > 0 ? std::sqrt(noise / signal) : 0};
}

}  // namespace ingot::quantization
