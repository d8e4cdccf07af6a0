#include "ir/ops/irregular/boxes.hpp"

#include <array>

#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

/// A box's minimum corner, and then its maximum corner.
using Box = std::array<Val, 4>;

Val area(const Box& box) { return (box[2] - box[0]) * (box[3] - box[1]); }

Val intersection_over_union(const Box& a, const Box& b) {
  const auto overlap = [&](int axis) {
    return max(min(a[axis + 2], b[axis + 2]) - max(a[axis], b[axis]), 0);
  };
  const Val shared = overlap(0) * overlap(1);
  return shared / (area(a) + area(b) - shared);
}

Box read_box(Workspace& space, const Dim& image, const Dim& number) {
  const auto at = [&](int coordinate) { return space.at(0, {image, number, coordinate}); };
  return {min(at(0), at(2)), min(at(1), at(3)), max(at(0), at(2)), max(at(1), at(3))};
}

/// The limit on samples per side of a bin, which bounds the time that a huge box can take.
constexpr std::int64_t most_samples = 4096;

/// A point on one axis of an image, between two pixels.
struct Sample {
  Val is_inside;
  std::array<Dim, 2> pixels;
  std::array<Val, 2> weights;
};

/// Divides one side of a box into bins, and the bins into samples.
class BoxAxis {
 public:
  // `axis` is 0 for y and 1 for x. A box is (x1, y1, x2, y2), so the axis runs from coordinate `1 - axis` to
  // `3 - axis`.
  BoxAxis(Workspace& space, const AlignBoxes& alignment, const Dim& box, std::size_t axis)
      : code_(space.code()),
        pixels_(space.operand(0).shape[axis + 1]),
        start_(space.at(1, {box, 1 - std::int64_t(axis)})),
        bin_((space.at(1, {box, 3 - std::int64_t(axis)}) - start_) / alignment.size[axis]),
        samples_(alignment.samples) {
    if (samples_ != 0) return;
    const Val spanned = kernel::select(bin_ > 0, kernel::ceil(bin_), 0);
    code_.check(spanned <= most_samples,
                fmt::format("a bin of a box spans more than {} pixels", most_samples));
    samples_ = code_.symbol_for(convert(spanned, DType::i64), 0, most_samples);
  }

  const Dim& samples() const { return samples_; }

  /// Locates a sample. A point up to one pixel outside the image is clamped to the edge.
  Sample sample(const Dim& bin, const Dim& number) const {
    const Val point = start_ + real(bin) * bin_ + (real(number) + 0.5) * bin_ / real(samples_);
    const Val inside = min(kernel::select(point > 0, point, 0), real(pixels_ - 1));
    const Val whole = min(convert(inside, DType::i64), code_.value(pixels_ - 1));
    const Dim low = code_.symbol_for(whole, 0, pixels_ - 1);
    const Val fraction = inside - convert(whole, inside.dtype());
    return {
        (point >= -1) & (point <= real(pixels_)), {low, min(low + 1, pixels_ - 1)}, {1 - fraction, fraction}};
  }

 private:
  Val real(const Dim& dim) const { return convert(code_.value(dim), start_.dtype()); }

  kernel::Builder& code_;
  Dim pixels_;
  Val start_;
  Val bin_;
  Dim samples_;
};

}  // namespace

Types Suppress::infer(Inference& operands) const {
  operands.expect_operands(4);
  const TensorType& boxes = operands[0];
  const TensorType& candidates = operands[1];
  operands.expect(is_float(boxes.dtype) && boxes.rank() == 3, "the boxes are not floats [batch, boxes, 4]");
  operands.require_equal(boxes.shape[2], 4, "a box has four coordinates");
  operands.expect(candidates.dtype == DType::i64 && candidates.rank() == 3,
                  "the candidates are not i64[batch, classes, candidates]");
  operands.require_equal(boxes.shape[0], candidates.shape[0], "the batch dims differ");
  operands.expect(operands[2] == TensorType{boxes.dtype, {}} && operands[3] == TensorType{DType::i64, {}},
                  "the limits are not a scalar like the boxes and an i64 scalar");
  return {{DType::boolean, candidates.shape}};
}

void Suppress::program(Workspace& space) const {
  kernel::Builder& code = space.code();
  const Shape& shape = space.result().shape;
  const Dim& candidates = shape[2];
  code.parallel({shape[0], shape[1]}, [&](const Index& row) {
    // Each coordinate of the kept boxes has a row, so that lanes compare a candidate with several at once.
    const Val kept = space.scratch(arithmetic_dtype(space.operand(0).dtype), 4 * candidates);
    const kernel::Variable kept_count = code.variable(code.value(0));
    const auto visit = [&](const Dim& rank) {
      const Box box = read_box(
          space, row[0], space.position(1, joined(row, {rank}), space.operand(0).shape[1], /*wraps=*/false));
      const Dim count = code.symbol_for(kept_count.get(), 0, candidates - 1);
      const kernel::Variable keeps = code.variable(code.integer(DType::boolean, 1));
      space.across({count}, [&](const Index& index) {
        const auto at = [&](int coordinate) { return code.load(kept, coordinate * candidates + index[0]); };
        code.when(intersection_over_union(box, {at(0), at(1), at(2), at(3)}) > space.at(2, {}),
                  [&] { keeps.set(code.integer(DType::boolean, 0)); });
      });
      for (int i = 0; i < 4; ++i) code.store(kept, i * candidates + count, box[i]);
      kept_count.set(code.value(count) + convert(keeps.get(), DType::i64));
      space.store(joined(row, {rank}), keeps.get());
    };
    space.across({candidates}, [&](const Index& rank) { space.store(joined(row, rank), 0); });
    const kernel::Variable next = code.variable(code.value(0));
    code.repeat([&] { return (next.get() < code.value(candidates)) & (kept_count.get() < space.at(3, {})); },
                [&] {
                  const Dim rank = code.symbol_for(next.get(), 0, candidates - 1);
                  code.when(space.at(1, joined(row, {rank})) >= 0, [&] { visit(rank); });
                  next.set(next.get() + 1);
                });
  });
}

Types AlignBoxes::infer(Inference& operands) const {
  operands.expect_operands(3);
  const TensorType& images = operands[0];
  const TensorType& boxes = operands[1];
  operands.expect(is_float(images.dtype) && images.rank() == 4,
                  "the images are not floats [batch, y, x, channels]");
  operands.require_at_most(1, min(images.shape[1], images.shape[2]), "the images have no pixels");
  operands.expect(boxes.dtype == arithmetic_dtype(images.dtype) && boxes.rank() == 2,
                  "the boxes are not [boxes, 4] in the dtype of the images' arithmetic");
  operands.require_equal(boxes.shape[1], 4, "a box has four coordinates");
  operands.expect(is_integer(operands[2].dtype) && operands[2].rank() == 1,
                  "the image numbers are not a vector of integers");
  operands.require_equal(operands[2].shape[0], boxes.shape[0], "each box needs an image number");
  operands.require_at_most(min(boxes.shape[0], 1), images.shape[0],
                           "an index is out of range, since there are no images");
  operands.expect(size.size() == 2 && size[0] > 0 && size[1] > 0, "the size is not a height and a width");
  operands.expect(samples >= 0 && samples <= most_samples,
                  fmt::format("a side has 0 to {} samples", most_samples));
  return {{images.dtype, {boxes.shape[0], size[0], size[1], images.shape[3]}}};
}

void AlignBoxes::program(Workspace& space) const {
  // Several vectors of channels amortize the cost of locating a sample.
  constexpr int vectors = 4;
  kernel::Builder& code = space.code();
  const Shape& images = space.operand(0).shape;
  const Combiner& how = takes_maximum ? maximizing : summing;
  const Val zero = code.real(space.operand(1).dtype, 0);
  code.parallel({space.result().shape[0], size[0]}, [&](const Index& task) {
    const Dim image = space.position(2, {task[0]}, max(images[0], 1), /*wraps=*/false);
    const BoxAxis height(space, *this, task[0], 0);
    const BoxAxis width(space, *this, task[0], 1);
    const Val count = convert(code.value(height.samples() * width.samples()), zero.dtype());
    const auto pool = [&](const Dim& column, const Dim& channel) {
      const kernel::Variable total = code.variable(code.across_lanes(how.identity(code, zero.dtype())));
      const auto take = [&](Val value) { total.set(how.combine(total.get(), value)); };
      code.nest({height.samples(), width.samples()}, [&](const Index& number) {
        const Sample y = height.sample(task[1], number[0]);
        const Sample x = width.sample(column, number[1]);
        const auto take_corners = [&] {
          for (const int i : {0, 1}) {
            for (const int j : {0, 1})
              take(y.weights[i] * x.weights[j] * space.at(0, {image, y.pixels[i], x.pixels[j], channel}));
          }
        };
        code.branch(y.is_inside & x.is_inside, take_corners, [&] { take(zero); });
      });
      space.store(joined(task, {column, channel}),
                  kernel::select(count > 0, takes_maximum ? total.get() : total.get() / count, zero));
    };
    code.loop(size[1], [&](const Dim& column) {
      space.across({images[3]}, [&](const Index& channel) { pool(column, channel[0]); }, vectors);
    });
  });
}

}  // namespace ingot::ops
