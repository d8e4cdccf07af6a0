// The loop nest that the schedules of maps and reductions share.
#pragma once

#include "ir/kernel/builder.hpp"

namespace ingot::loops {

using Visit = FunctionRef<void(const Index&)>;

/// The approximate number of elements in one parallel task.
inline constexpr std::int64_t task_elements = 2048;

/// A loop nest over a shape: scalar outer loops around one vectorized inner loop, which covers the last axes
/// flattened.
struct LoopNest {
  /// A run of the inner loop's elements.
  struct Segment {
    Dim first;
    Dim count;
  };

  Shape outer;
  Shape inner;
  int width;
  /// The inner loop is emitted once for each segment. There is one, unless `cut` has made more.
  std::vector<Segment> segments;

  LoopNest(const Shape& shape, std::size_t inner_axes, int widest);

  /// Partitions the inner loop at these ascending positions of its first axis (index-set splitting).
  void cut(const std::vector<Dim>& positions);

  Dim vectors() const { return product(outer) * ceil_divide(product(inner), width); }

  /// Visits a segment at the outer index `start`. `loop_emitter` emits the vector loop. It is the builder, or
  /// a blocked summation to which each visit adds a vector.
  void over_inner(auto& loop_emitter, const Index& start, const Segment& segment, Visit visit) const {
    loop_emitter.vector_loop(segment.count, width, [&](const Dim& step) {
      visit(joined(start, unflatten(segment.first + step, inner)));
    });
  }

  void serially(kernel::Builder& code, auto& loop_emitter, Visit visit) const {
    code.nest(outer, [&](const Index& start) {
      for (const Segment& segment : segments) over_inner(loop_emitter, start, segment, visit);
    });
  }

  /// Splits the nest into tasks of about `grain` elements: several short inner loops, or part of a long one
  /// that is not partitioned.
  void in_parallel(kernel::Builder& code, std::int64_t grain, Visit visit) const;

 private:
  /// Visits piece `number` of the inner loop, whose pieces have `piece` elements.
  void over_piece(kernel::Builder& code, const Index& start, const Dim& number, std::int64_t piece,
                  Visit visit) const;
};

}  // namespace ingot::loops
