// The generic schedules: three vectorized loop nests that cover every group.
//
//   map               parallel for i, vector for j:  y[i, j] = f(x[i, j])
//   outer reduction   parallel, vector for j:        for k: total += x[k, j];  y[j] = total
//   row reduction     parallel for i:                vector for k: total += x[i, k];  y[i] = sum of lanes
//
// An outer reduction keeps the innermost axis, so each lane has its own accumulator. A row reduction reduces
// the innermost axis, and one task makes all passes over a row, as softmax needs.
#include "backend/loops/schedules.hpp"

#include <unordered_set>

#include "backend/loops/cost_terms.hpp"
#include "backend/loops/loop_nest.hpp"
#include "backend/loops/summation.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/movement/append.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::loops {
namespace {

using BuildOnNest = FunctionRef<void(Elements&, const LoopNest&)>;

/// Builds a throwaway kernel on `nest`, and returns its trace.
kernel::Trace trace_of(const Group& group, const LoopNest& nest, BuildOnNest build) {
  Elements trial(group);
  build(trial, nest);
  return trial.code().trace();
}

bool has_dividing_address(const kernel::Trace& trace) {
  const auto divides = [](const auto& atom) {
    return atom->kind == Atom::Kind::quotient || atom->kind == Atom::Kind::remainder;
  };
  return std::ranges::any_of(trace.offsets, [&](const Dim& offset) {
    return std::ranges::any_of(
        offset.terms(), [&](const Monomial& term) { return std::ranges::any_of(term.factors, divides); });
  });
}

/// Whether an inner loop over the last `axes` axes should take one more. All vector accesses must stay
/// contiguous, and a loop that has several whole vectors already is not worth a division in each step.
bool gains_from_next_axis(const Group& group, const Shape& shape, std::size_t axes, int width,
                          BuildOnNest build) {
  constexpr std::int64_t enough_vectors = 4;
  if (shape[shape.size() - axes - 1] == 1) return true;
  const kernel::Trace collapsed = trace_of(group, {shape, axes + 1, width}, build);
  if (collapsed.scattered_accesses > 0) return false;
  const LoopNest nest(shape, axes, width);
  const Dim length = product(nest.inner);
  const bool is_long = width > 1 && length % width == 0 && estimate(length) >= enough_vectors * width;
  return !is_long || !has_dividing_address(collapsed) || has_dividing_address(trace_of(group, nest, build));
}

/// Loads the arguments of one element before any loop, so that the builder hoists all that depends only on
/// them.
void load_scalars(Elements& elements) {
  // A result of one element may overwrite such an argument, which an early load would forbid.
  if (surely_at_most(elements.group().result()->type().elements(), 1)) return;
  for (const Value* argument : elements.group().body().arguments()) {
    if (argument->type().elements() == 1) elements.at(argument, Index(argument->shape().size()));
  }
}

/// Builds a kernel on the nest whose inner loop has as many trailing axes as pay (loop collapsing).
Kernel with_collapsed_nest(const Group& group, const Shape& shape, int width, BuildOnNest build) {
  std::size_t axes = std::min<std::size_t>(shape.size(), 1);
  while (axes < shape.size() && shape[shape.size() - axes] == 1) ++axes;
  while (axes < shape.size() && gains_from_next_axis(group, shape, axes, width, build)) ++axes;
  Elements elements(group);
  load_scalars(elements);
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

/// Divides the reductions into passes over the row (loop fusion). A reduction joins the pass before it if it
/// has the same combiner and dtype, and needs no result of that pass.
std::vector<std::vector<const Node*>> passes_over_row(const Group& group) {
  std::vector<std::vector<const Node*>> passes;
  std::unordered_set<const Node*> after_pass;  // the last pass, and the nodes that depend on it
  for (const Node& node : group.body().nodes()) {
    const bool waits = std::ranges::any_of(
        node.operands(), [&](const Value* operand) { return after_pass.contains(operand->producer()); });
    const auto* reduction = node.as<ops::Reduce>();
    if (reduction != nullptr) {
      const Node* last = passes.empty() ? nullptr : passes.back().back();
      if (waits || last == nullptr || &last->as<ops::Reduce>()->how != &reduction->how ||
          last->result()->dtype() != node.result()->dtype()) {
        passes.emplace_back();
        after_pass.clear();
      }
      passes.back().push_back(&node);
    }
    if (waits || reduction != nullptr) after_pass.insert(&node);
  }
  return passes;
}

/// Schedules row reductions. A costly operand with several readers is cached in scratch memory.
Kernel reduce_rows(const Group& group, int width) {
  const Node& first = *group.anchors().front();
  const auto& rows = *first.as<ops::Reduce>();
  const ops::Types types = first.operand_types();
  const bool stores_rows = group.root()->shape() == types[0].shape;
  const Shape domain = rows.domain(types);
  const std::vector<std::vector<const Node*>> passes = passes_over_row(group);

  return with_collapsed_nest(group, domain, width, [&](Elements& elements, const LoopNest& nest) {
    kernel::Builder& code = elements.code();
    // The row's index is left as quotients of the task's number, which cancel in a dense tensor's addresses.
    code.parallel({first.result()->type().elements()}, [&](const Index& task) {
      const Index row = unflatten(task.front(), first.result()->shape());
      const auto element_of = [&](const Index& point) { return rows.summand(row, point, types).factors[0]; };
      for (const std::vector<const Node*>& pass : passes) {
        std::vector<std::pair<const Value*, Val>> caches;
        for (const Node* node : pass) {
          const Value* operand = node->operand(0);
          if (operand->uses().size() > 1 && is_costly(operand))
            caches.emplace_back(operand,
                                elements.scratch(arithmetic_dtype(operand->dtype()), product(domain)));
        }
        const auto totals =
            mapped(pass, [&](const Node* node) { return elements.accumulator(*node, nest.width); });
        const kernel::Summation summation = summation_for(*pass.front(), code, totals, nest.vectors());
        nest.serially(code, summation, [&](const Index& point) {
          const auto step = [&] {
            for (std::size_t i = 0; i < pass.size(); ++i)
              elements.accumulate(*pass[i], {{element_of(point)}}, totals[i]);
          };
          stores_rows ? elements.owning(element_of(point), step) : step();
          for (const auto& [operand, cache] : caches)
            code.store(cache, flatten(point, domain), elements.at(operand, element_of(point)));
        });
        for (const auto& [operand, cache] : caches)
          read_from_cached_row(elements, operand, row, rows.axes, cache);
        for (std::size_t i = 0; i < pass.size(); ++i)
          elements.pin(pass[i]->result(),
                       fold_lanes(summation.result(i), pass[i]->as<ops::Reduce>()->how.combine));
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
