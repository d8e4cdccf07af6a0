// The generic schedules: three vectorized loop nests that cover every group.
//
//   map               parallel for i, vector for j:  y[i, j] = f(x[i, j])
//   outer reduction   parallel, vector for j:        for k: total += x[k, j];  y[j] = total
//   row reduction     parallel for i:                vector for k: total += x[i, k];  y[i] = sum of lanes
//
// An outer reduction keeps the innermost axis, so each lane has its own accumulator. A row reduction reduces
// the innermost axis, and one task makes all passes over a row, as softmax needs.
#include "backend/loops/schedules.hpp"

#include "backend/loops/cost_terms.hpp"
#include "backend/loops/loop_nest.hpp"
#include "backend/loops/summation.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/movement/append.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::loops {
namespace {

using BuildOnNest = FunctionRef<void(Elements&, const LoopNest&)>;

/// Builds a throwaway kernel on `nest`, and returns whether all its vector accesses are contiguous.
bool is_contiguous(const Group& group, const LoopNest& nest, BuildOnNest build) {
  Elements trial(group);
  build(trial, nest);
  return trial.code().trace().scattered_accesses == 0;
}

/// Builds a kernel on the nest whose inner loop has as many trailing axes as keep all vector accesses
/// contiguous.
Kernel with_collapsed_nest(const Group& group, const Shape& shape, int width, BuildOnNest build) {
  std::size_t axes = std::min<std::size_t>(shape.size(), 1);
  while (axes < shape.size() && shape[shape.size() - axes] == 1) ++axes;
  while (axes < shape.size() &&
         (shape[shape.size() - axes - 1] == 1 || is_contiguous(group, {shape, axes + 1, width}, build)))
    ++axes;
  Elements elements(group);
  build(elements, {shape, axes, width});
  return std::move(elements).finish();
}

Kernel map_elements(const Group& group, int width) {
  return with_collapsed_nest(
      group, group.root()->shape(), width, [](Elements& elements, const LoopNest& nest) {
        nest.in_parallel(elements.code(), task_elements, [&](const Index& index) { elements.store(index); });
      });
}

/// Schedules an `append`. If it runs in place, only the appended elements are written.
Kernel map_appended(const Group& group, const Node& node, int width) {
  const auto& append = *node.as<ops::Append>();
  const Shape& shape = group.result()->shape();
  const Dim& extent = shape[append.axis];
  Elements elements(group);
  kernel::Builder& code = elements.code();
  const Val is_in_place = elements.overwrites(node.operand(0));
  const auto select_dim = [&](const Dim& in_place, const Dim& otherwise) {
    return code.symbol_for(select(is_in_place, code.value(in_place), code.value(otherwise)), 0, extent);
  };
  const Dim first = select_dim(append.start, 0);
  Shape written = part(shape, append.axis, shape.size());
  written[0] = select_dim(node.operand(1)->shape()[append.axis], extent);
  code.parallel(part(shape, 0, append.axis), [&](const Index& task) {
    LoopNest(written, 1, width).serially(code, code, [&](Index index) {
      index[0] += first;
      elements.store(joined(task, index));
    });
  });
  return std::move(elements).finish();
}

/// Schedules an outer reduction: each lane computes one element of the result.
Kernel reduce_outer(const Group& group, int width) {
  const Node& node = *group.anchors().front();
  const Shape domain = node.as<ops::Reduction>()->domain(node.operand_types());
  const std::int64_t grain = std::max<std::int64_t>(task_elements / (typical(product(domain)) + 1), 1);
  return with_collapsed_nest(group, group.root()->shape(), width,
                             [&](Elements& elements, const LoopNest& nest) {
                               kernel::Builder& code = elements.code();
                               nest.in_parallel(code, grain, [&](const Index& index) {
                                 elements.pin(node.result(), elements.reduce(node, index, nest.width));
                                 elements.store(index);
                               });
                             });
}

/// Whether recomputing `value` costs more than storing and reloading it.
bool is_costly(const Value* value, int depth = 4) {
  const Node* node = value->producer();
  if (node == nullptr || depth == 0 || node->as<ops::Reduction>() != nullptr) return false;
  const auto* elementwise = node->as<ops::Elementwise>();
  return (elementwise != nullptr && elementwise->is_costly()) ||
         std::ranges::any_of(node->operands(), [&](const Value* operand) {
           return operand->shape() == value->shape() && is_costly(operand, depth - 1);
         });
}

/// Redirects reads of `value` to `memory`, for the elements whose index differs from `row` only along `axes`.
void read_from_cached_row(Elements& elements, const Value* value, const Index& row, const Integers& axes,
                          Val memory) {
  elements.keep(value, [=, &code = elements.code()](const Index& index) -> std::optional<Val> {
    Index start = index;
    for (const std::int64_t axis : axes) start[axis] = 0;
    if (start != row) return std::nullopt;
    return code.load(memory, flatten(permuted(index, axes), permuted(value->shape(), axes)));
  });
}

/// Schedules row reductions. A costly operand with several readers is cached in scratch memory.
Kernel reduce_rows(const Group& group, int width) {
  const Node& first = *group.anchors().front();
  const auto& rows = *first.as<ops::Reduce>();
  const ops::Types types = first.operand_types();
  const bool stores_rows = group.root()->shape() == types[0].shape;

  return with_collapsed_nest(group, rows.domain(types), width, [&](Elements& elements, const LoopNest& nest) {
    kernel::Builder& code = elements.code();
    code.parallel(first.result()->shape(), [&](const Index& row) {
      const auto element_of = [&](const Index& point) { return rows.summand(row, point, types).factors[0]; };
      for (const Node* node : group.anchors()) {
        const Value* operand = node->operand(0);
        const bool is_cached = operand->uses().size() > 1 && is_costly(operand);
        const Val cache =
            is_cached ? elements.scratch(arithmetic_dtype(operand->dtype()), product(rows.domain(types)))
                      : Val();
        const kernel::Variable total = elements.accumulator(*node, nest.width);
        const kernel::Summation summation = summation_for(*node, code, {total}, nest.vectors());
        nest.serially(code, summation, [&](const Index& point) {
          const auto step = [&] { elements.accumulate(*node, {{element_of(point)}}, total); };
          stores_rows ? elements.owning(element_of(point), step) : step();
          if (is_cached)
            code.store(cache, flatten(point, rows.domain(types)), elements.at(operand, element_of(point)));
        });
        if (is_cached) read_from_cached_row(elements, operand, row, rows.axes, cache);
        elements.pin(node->result(), fold_lanes(summation.result(), node->as<ops::Reduce>()->how.combine));
      }
      if (!stores_rows) return elements.store(row);
      nest.serially(code, code, [&](const Index& point) { elements.store(element_of(point)); });
    });
  });
}

}  // namespace

const Node* append_to_argument(const Group& group) {
  const Node* node = group.result()->producer();
  const bool appends = node != nullptr && node->as<ops::Append>() != nullptr;
  return appends && node->operand(0)->producer() == nullptr ? node : nullptr;
}

Kernel schedule_generically(const Group& group, int width) {
  if (const Node* append = append_to_argument(group)) return map_appended(group, *append, width);
  const Node* last = group.result()->producer();
  if (last != nullptr && last->as<ops::Irregular>() != nullptr) return follow_program(group, width);
  if (group.anchors().empty()) return map_elements(group, width);
  return ops::reduces_rows(*group.anchors().front()) ? reduce_rows(group, width) : reduce_outer(group, width);
}

}  // namespace ingot::loops
