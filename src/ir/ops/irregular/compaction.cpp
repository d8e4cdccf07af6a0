// Branch-free compaction. One vector test skips a block in which nothing passes. In any other block, every
// position is written to the next free slot, and the test only decides whether that slot is then taken, so no
// branch depends on a single element:
//
//   for each vector of positions, if any passes
//     for each position of the vector
//       slots[found] = position;  found += passes(position)
#include "ir/ops/irregular/compaction.hpp"

namespace ingot::ops {

void compact(Workspace& space, const Dim& length, const Dim& wanted, const kernel::Variable& found,
             PositionTest test, PutPosition put) {
  kernel::Builder& code = space.code();
  const auto visit = [&](const Dim& first, const Dim& count) {
    code.loop(count, [&](const Dim& step) {
      const Val slot = found.get();
      code.when(slot < code.value(wanted), [&] {
        put(code.symbol_for(slot, 0, wanted - 1), first + step);
        found.set(slot + convert(test(first + step), DType::i64));
      });
    });
  };
  const int width = space.width();
  const Dim vectors = length / width;
  if (vectors != 0) {
    const kernel::Variable next = code.variable(code.value(0));
    code.repeat([&] { return (next.get() < code.value(vectors)) & (found.get() < code.value(wanted)); },
                [&] {
                  const Dim first = code.symbol_for(next.get(), 0, vectors - 1) * width;
                  Val any_passes;
                  code.lanes(width, [&](const Dim& lane) { any_passes = any(test(first + lane)); });
                  code.when(any_passes, [&] { visit(first, width); });
                  next.set(next.get() + 1);
                });
  }
  visit(vectors * width, length % width);
}

}  // namespace ingot::ops
