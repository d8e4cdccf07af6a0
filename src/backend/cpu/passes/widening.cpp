// Type promotion for models in f16, bf16 and other narrow floats. A register tile broadcasts each element of
// a contraction's first operand many times, and cannot afford to convert it each time, so that operand is
// stored in f32. The weights stay narrow, since they are loaded as whole vectors and are most of the traffic:
//
//   matmul(x: f16, w: f16)   =>   cast<f16>(matmul(cast<f32>(x), w)), widening to f32
//
// So that those casts need no kernels of their own, the operators between two contractions are promoted to
// f32 too. They compute in f32 in any case, so only a rounding is lost:
//
//   conv(max_pool(relu(conv(x, v))), w)   =>   cast<f16>(conv(max_pool(relu(conv(cast<f32>(x), v))), w))
//
// Elementwise operators are promoted if they follow a promoted value or lead to a contraction. Pools and
// movements are promoted only if they do both, so an embedding table or a cache is never widened. A cast that
// the model wrote still rounds. So does a value with several readers, because some paths from it may stay
// narrow, and all must see the same number: `max(p) - p` would be negative if only the maximum were rounded.
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "backend/cpu/passes/packing.hpp"
#include "backend/cpu/product.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;

class Promotion {
 public:
  explicit Promotion(const Target& target) : target_(target) {}

  void run(graph::Block& block) {
    for (graph::Node& node : std::views::reverse(block.nodes())) {
      if (node.results().size() == 1) mark_wanted_operands(node);
    }
    for (graph::Node& node : block.nodes()) {
      if (node.results().size() != 1 || node.op()->takes_objects()) continue;
      graph::Builder builder(node);
      const Term y = builder.term(node.result());
      const Term promoted = promote(y);
      if (!promoted) continue;
      const Term result = cast(promoted, y.dtype());
      if (is_narrow(y.dtype())) {
        const bool is_shared = y.value()->uses().size() > 1;
        promotions_.emplace(result.value(), (is_shared ? widened(result) : promoted).value());
      }
      node.result()->replace_uses_with(result.value());
    }
  }

 private:
  /// Whether `y` is a product that a register tile takes once its first operand is in f32.
  bool needs_promotion(Term y) const {
    if (!is_dense_product(y) || !is_narrow_float(y.operand(0).dtype())) return false;
    return !needs_dots(*y.value()->producer())
               ? is_narrow(y.dtype())
               : !has_dot(target_, y.operand(0).dtype(), y.operand(1).dtype());
  }

  /// Whether `y` is narrow, and its operator could as well take its first operand in f32.
  static bool passes_data_on(Term y) {
    const bool moves = y.made_by<Movement>() != nullptr && !passes::unpacks(*y.value()->producer());
    return (moves || y.made_by<Pool>() != nullptr || y.made_by<Conv>() != nullptr) &&
           is_narrow_float(y.dtype());
  }

  static bool is_narrow_map(Term y) { return y.made_by<Map>() != nullptr && is_narrow_float(y.dtype()); }

  void mark_wanted_operands(graph::Node& node) {
    graph::Builder builder(node);
    const Term y = builder.term(node.result());
    const bool is_wanted = wanted_.contains(y.value());
    if (needs_promotion(y) || (is_wanted && passes_data_on(y))) wanted_.insert(node.operand(0));
    if (is_wanted && is_narrow_map(y)) wanted_.insert(node.operands().begin(), node.operands().end());
  }

  bool is_promoted(Term x) const { return promotions_.contains(x.value()); }

  Term in_f32(Term x) const {
    if (is_promoted(x)) return x.builder().term(promotions_.at(x.value()));
    return is_narrow_float(x.dtype()) ? widened(x) : x;
  }

  /// Returns `y` in f32, or a null term if it stays as it is.
  Term promote(Term y) const {
    if (y.made_by<Cast>() != nullptr)
      return y.dtype() == DType::f32 && is_promoted(y.operand(0)) ? in_f32(y.operand(0)) : Term();
    const bool is_wanted = wanted_.contains(y.value());
    const Terms operands = y.operands();
    const bool is_chosen =
        is_narrow_map(y) ? is_wanted || std::ranges::any_of(operands, [&](Term x) { return is_promoted(x); })
                         : needs_promotion(y) || (is_wanted && passes_data_on(y) && is_promoted(operands[0]));
    if (!is_chosen) return {};
    if (y.made_by<Contraction>() != nullptr) return contract(y, in_f32(operands[0]), operands[1], true);
    return passes::with_operands(y, mapped(operands, [&](Term x) { return in_f32(x); }));
  }

  const Target& target_;
  /// The values that lead to the first operand of a contraction, through operators that can be promoted.
  std::unordered_set<const graph::Value*> wanted_;
  /// Maps the narrow form of each promoted value, which remains for the readers that need it, to its f32
  /// form.
  std::unordered_map<const graph::Value*, graph::Value*> promotions_;
};

}  // namespace

void widen_products(graph::Function& function, const Target& target) {
  Promotion promotion(target);
  graph::for_each_block(*function.body, [&](graph::Block& block) { promotion.run(block); });
  passes::eliminate_dead_code(function);
}

}  // namespace ingot::cpu
