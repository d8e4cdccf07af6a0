// Picks a group's schedule: the first specialized one that fits, or else a generic one.
#include "backend/cpu/schedules/schedules.hpp"

#include "backend/cpu/blocks/block_schedule.hpp"
#include "backend/cpu/movement/stream_prefetching.hpp"
#include "backend/cpu/paged/paged_schedule.hpp"
#include "backend/loops/schedules.hpp"
#include "ir/ops/blocks/block_product.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::cpu {
namespace {

/// Whether a node gathers rows of at least `elements`, so that it reads one position for a whole vector.
bool gathers_long_rows(const graph::Node& node, int elements) {
  const auto* gather = node.as<ops::Gather>();
  if (gather == nullptr) return false;
  const Shape& shape = node.operand(0)->shape();
  return gather->axis + 1 < std::ssize(shape) && estimate(shape.back()) >= elements;
}

/// Returns the lanes of an f32 vector, or more if the group's elements are narrower and are never widened.
int lanes_for(const loops::Group& group, const Target& target) {
  const DType dtype = group.result()->dtype();
  const int narrow_lanes = target.vector_bytes / static_cast<int>(size_of(dtype));
  const auto has_dtype = [&](const graph::Value* x) { return x->dtype() == dtype; };
  const bool stays_narrow = std::ranges::all_of(group.body().nodes(), [&](const graph::Node& node) {
    if (gathers_long_rows(node, narrow_lanes)) return has_dtype(node.operand(0));
    const auto* elementwise = node.as<ops::Elementwise>();
    const bool copies =
        node.as<ops::Movement>() != nullptr || node.as<ops::Constant>() != nullptr || node.results().empty();
    return (copies || (elementwise != nullptr && !elementwise->is_costly() && !is_float(dtype))) &&
           std::ranges::all_of(node.operands(), has_dtype);
  });
  return std::max(stays_narrow ? narrow_lanes : 1, target.lanes(DType::f32));
}

template <class Op>
bool has_node(const loops::Group& group, FunctionRef<bool(const Op&)> test = [](const Op&) { return true; }) {
  return std::ranges::any_of(group.body().nodes(), [&](const graph::Node& node) {
    return node.as<Op>() != nullptr && test(*node.as<Op>());
  });
}

/// Names the likeliest reason for which a generic kernel would be slow.
std::string_view hindrance_of(const loops::Group& group, const loops::Kernel& kernel) {
  if (has_node<ops::Contraction>(group))
    return "no register tile takes its operands, so it reuses none of them";
  if (has_node<ops::Irregular>(group)) return "its elements depend on each other, which the roofline ignores";
  if (kernel.scattered_accesses > 0)
    return "it loads or stores one lane at a time, since its elements lie apart";
  if (has_node<ops::Elementwise>(group, std::mem_fn(&ops::Elementwise::is_costly)))
    return "one of its operators costs many instructions, where the roofline counts one";
  if (!group.anchors().empty()) return "each step of its reduction waits for the one before";
  return "it does too little for each element, or in all, to hide the cost of its loops";
}

loops::Kernel with_generic_schedule(const loops::Group& group, int lanes) {
  loops::Kernel kernel = loops::schedule_generically(group, lanes);
  kernel.hindrance = hindrance_of(group, kernel);
  return with_prefetched_streams(std::move(kernel), group);
}

loops::Kernel schedule_reduction(const loops::Group& group, int lanes) {
  // Each step of a reduction waits for the one before, so it needs more than one vector in flight.
  const int width = 2 * lanes;
  const graph::Node& anchor = *group.anchors().front();
  if (anchor.as<ops::Reduce>() == nullptr || ops::reduces_rows(anchor))
    return with_generic_schedule(group, width);
  if (auto kernel = schedule_columns(group, width)) return std::move(*kernel);
  // Gathers take longer than those steps, and have a quick path for a single vector (llvm/gathers.cpp).
  loops::Kernel kernel = with_generic_schedule(group, width);
  if (kernel.scattered_accesses > 0) return with_generic_schedule(group, lanes);
  return kernel;
}

}  // namespace

bool keeps_whole(const graph::Node& composite) {
  return (composite.as<ops::Attention>() != nullptr || composite.as<ops::BlockProduct>() != nullptr) &&
         std::ranges::none_of(composite.operand_types(),
                              [](const TensorType& type) { return type.elements() == 0; });
}

loops::Kernel schedule(const loops::Group& group, const Target& target) {
  const bool reduces = !group.anchors().empty();
  if (reduces && group.result()->type().elements() != 0) {
    for (const auto special :
         {schedule_block_product, schedule_attention, schedule_winograd, schedule_separable_pool,
          schedule_lines, schedule_tiles, schedule_sweeps, schedule_inner_products}) {
      if (auto kernel = special(group, target)) return std::move(*kernel);
    }
  }
  if (auto kernel = schedule_paged_attention(group, target)) return std::move(*kernel);
  if (target.lanes(DType::f32) == 1) return with_generic_schedule(group, 1);
  const int lanes = lanes_for(group, target);
  if (auto kernel = schedule_movement(group, target, lanes)) return std::move(*kernel);
  return reduces ? schedule_reduction(group, lanes) : with_generic_schedule(group, lanes);
}

}  // namespace ingot::cpu
