#include "frontend/onnx/dim_names/stretch_proof.hpp"

#include <ranges>
#include <unordered_set>

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/quantization.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

/// Whether a reshape from `from` to `to` leaves this axis as it is.
bool keeps_axis(const Shape& from, std::size_t axis, const Shape& to) {
  const Dim before = product(part(from, 0, axis));
  return std::ranges::any_of(count_from(0, std::ssize(to)), [&](std::int64_t other) {
    return to[other] == from[axis] && product(part(to, 0, other)) == before;
  });
}

/// Whether a node computes each position along an operand's axis from that position alone, and in the same
/// way. `shapes` are those of the operands.
bool is_pointwise(const graph::Node& node, const std::vector<Shape>& shapes, const Shape& result,
                  std::size_t operand, std::int64_t axis) {
  const Shape& shape = shapes[operand];
  const std::int64_t rank = std::ssize(shape);
  if (node.as<ops::Elementwise>() != nullptr || node.as<ops::Transpose>() != nullptr ||
      node.as<ops::Gelu>() != nullptr || node.as<ops::Silu>() != nullptr)
    return true;
  if (node.as<ops::Reshape>() != nullptr) return keeps_axis(shape, axis, result);
  if (const auto* slice = node.as<ops::Slice>())
    return slice->starts[axis] == 0 && slice->steps[axis] == 1 && result[axis] == shape[axis];
  if (const auto* concat = node.as<ops::Concat>()) {
    return axis != concat->axis &&
           std::ranges::all_of(shapes, [&](const Shape& other) { return other[axis] == shape[axis]; });
  }
  if (const auto* gather = node.as<ops::Gather>()) return operand == 1 || axis != gather->axis;
  if (const auto* reduce = node.as<ops::Reduce>()) return !contains(reduce->axes, axis);
  if (const auto* softmax = node.as<ops::Softmax>()) return axis != softmax->axis;
  if (const auto* norm = node.as<ops::LayerNorm>()) return axis < norm->axis;
  if (const auto* norm = node.as<ops::RmsNorm>()) return axis < norm->axis;
  if (const auto* norm = node.as<ops::BatchNorm>()) return operand == 0 && axis != norm->axis;
  if (node.as<ops::MatMul>() != nullptr) return axis != (operand == 0 ? rank - 1 : rank - 2);
  if (node.as<ops::Attention>() != nullptr) return axis < rank - 2;
  if (node.as<ops::Conv>() != nullptr || node.as<ops::Pool>() != nullptr) return operand == 0 && axis == 0;
  const bool converts = node.as<ops::Quantize>() != nullptr || node.as<ops::Dequantize>() != nullptr;
  return converts && operand == 0 && std::ranges::all_of(part(shapes, 1, shapes.size()), &Shape::empty);
}

/// All the non-empty subsets, each after those that it contains.
std::vector<std::vector<Dim>> subsets_of(const std::vector<Dim>& items) {
  std::vector<std::vector<Dim>> subsets(1);
  for (const Dim& item : items)
    subsets =
        joined(subsets, mapped(subsets, [&](const std::vector<Dim>& rest) { return joined(rest, {item}); }));
  return part(subsets, 1, subsets.size());
}

}  // namespace

StretchProof::StretchProof(const graph::Function& function, const DimSolver& solver) : solver_(solver) {
  for (const auto& [name, solution] : solver.solutions) observe(solution);
  for (const graph::Requirement& requirement : function.body->requirements()) observe(requirement.dim);
  // Shape arithmetic leaves dead nodes behind as it folds, and those observe nothing.
  std::unordered_set<const graph::Node*> live{&function.body->nodes().back()};
  const auto keep_operands = [&](const graph::Node& node) {
    for (const graph::Value* operand : node.operands()) live.insert(operand->producer());
  };
  for (const graph::Node& node : std::views::reverse(function.body->nodes())) {
    if (!live.contains(&node) && node.op()->defined_symbols().empty() && !graph::has_effects(node)) continue;
    keep_operands(node);
    node.as<ops::Broadcast>() != nullptr ? observe_broadcast(node) : observe_uses(node);
    for (const auto& region : node.regions()) {
      for_each_block(*region, [&](const graph::Block& block) {
        for (const graph::Requirement& requirement : block.requirements()) observe(requirement.dim);
        for (const graph::Node& inner : block.nodes()) {
          keep_operands(inner);
          observe_all(inner);
        }
      });
    }
  }
}

void StretchProof::observe(const Dim& dim) {
  if (!dim.is_constant()) observed_.insert(solver_.resolved(dim));
}

void StretchProof::observe_all(const graph::Node& node) {
  for (const Dim& dim : graph::dims_of(*node.op())) observe(dim);
  for (const graph::Value* value : joined(node.operands(), node.results())) {
    for (const Dim& dim : value->shape()) observe(dim);
  }
}

/// It is all one whether a dim is stretched before or as it is broadcast to a dim of which it is a part.
void StretchProof::observe_broadcast(const graph::Node& node) {
  const Shape& to = node.result()->shape();
  const Shape from = joined(Shape(to.size() - node.operand(0)->shape().size(), 1), node.operand(0)->shape());
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    const Dim whole = solver_.resolved(to[axis]);
    const std::vector<Dim> own = namesakes_in(solver_.resolved(from[axis]));
    const Shape parts = ops::broadcast_parts(whole);
    const bool is_part =
        from[axis] == 1 ||
        (!own.empty() && std::ranges::all_of(own, [&](const Dim& dim) { return contains(parts, dim); }));
    if (!is_part) observe(from[axis]);
    if (!is_part || namesakes_in(whole).empty()) observe(whole);
  }
}

void StretchProof::observe_uses(const graph::Node& node) {
  if (node.results().size() != 1 || !node.regions().empty()) return observe_all(node);
  const auto shape_of = [&](const graph::Value* value) {
    return mapped(value->shape(), [&](const Dim& dim) { return solver_.resolved(dim); });
  };
  const std::vector<Shape> shapes = mapped(node.operands(), shape_of);
  const Shape result = shape_of(node.result());
  std::vector<Dim> carried;
  for (std::size_t operand = 0; operand < shapes.size(); ++operand) {
    for (std::int64_t axis = 0; const Dim& dim : shapes[operand]) {
      const bool is_carried = !dim.is_constant() && contains(result, dim) && !namesakes_in(dim).empty() &&
                              is_pointwise(node, shapes, result, operand, axis);
      is_carried ? carried.push_back(dim) : observe(dim);
      ++axis;
    }
  }
  // The attributes of these two repeat the result's shape, and a slice's others say where it reads.
  const auto* slice = node.as<ops::Slice>();
  if (slice != nullptr || node.as<ops::Reshape>() == nullptr) {
    for (const Dim& dim : slice != nullptr ? joined(slice->starts, slice->steps) : graph::dims_of(*node.op()))
      observe(dim);
  }
  for (const Dim& dim : result) {
    const auto found = std::ranges::find(carried, dim);
    found != carried.end() ? void(carried.erase(found)) : observe(dim);
  }
}

bool StretchProof::goes_unobserved(const std::vector<Dim>& ones, const std::vector<Dim>& symbols) const {
  const auto with = [&](const Dim& dim, const Dim& common, const Dim& stretched) {
    return substitute(dim, [&](const Atom& atom) -> std::optional<Dim> {
      if (std::ranges::count(ones, atom.name, &Dim::name) > 0) return stretched;
      return std::ranges::count(symbols, atom.name, &Dim::name) > 0 ? std::optional(common) : std::nullopt;
    });
  };
  const Dim several = Dim::symbol("#several", Range{2, dim_range.high});
  return std::ranges::all_of(observed_, [&](const Dim& dim) {
    return std::ranges::none_of(ones, [&](const Dim& one) { return mentions(dim, one); }) ||
           (with(dim, several, 1) == with(dim, several, several) && with(dim, 0, 1) == with(dim, 0, 0));
  });
}

std::vector<Dim> StretchProof::stretchable(std::vector<Dim> symbols, bool may_be_all) const {
  std::vector<Dim> chosen = symbols;
  std::erase_if(chosen, [&](const Dim& symbol) { return !goes_unobserved({symbol}, symbols); });
  constexpr std::size_t most_combined = 8;
  if (chosen.size() > most_combined) chosen.resize(most_combined);

  for (const std::vector<Dim>& ones : subsets_of(chosen)) {
    if (!std::ranges::all_of(ones, [&](const Dim& one) { return contains(chosen, one); })) continue;
    const bool is_sound = ones.size() == symbols.size() ? may_be_all : goes_unobserved(ones, symbols);
    if (!is_sound) std::erase(chosen, ones.front());
  }
  return chosen;
}

}  // namespace ingot::onnx
