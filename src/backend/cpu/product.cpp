#include "backend/cpu/product.hpp"

#include "ir/ops/blocks/decode_blocks.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::cpu {
namespace {

std::optional<Dot> dot_of(const graph::Node& contraction, const loops::Product& sizes, const Target& target) {
  if (!needs_dots(contraction)) return std::nullopt;
  const DType left = contraction.operand(0)->dtype();
  const DType right = contraction.operand(1)->dtype();
  const graph::Node* weights = contraction.operand(1)->producer();
  const auto* unpack = weights != nullptr ? weights->as<ops::Unpack>() : nullptr;
  if (unpack == nullptr) return best_dot(target, sizes, left, right);

  // Packing has already chosen the dot, even if later passes have changed the number of rows.
  const auto found = std::ranges::find_if(
      target.dots, [&](const Dot& dot) { return dot.takes(left, right) && dot.depth == unpack->interleave; });
  return found != target.dots.end() ? std::optional(*found) : std::nullopt;
}

TileStep step_of(const graph::Node& contraction, const loops::Product& sizes, const Target& target) {
  const auto dot = dot_of(contraction, sizes, target);
  return dot ? TileStep(*dot) : TileStep(target, sizes.dtype);
}

/// AMD's processors convert f16 on other pipes than those that multiply, so a copy takes more rows to pay.
bool widens_for_free(DType dtype, const Target& target) {
  return dtype == DType::f16 && target.tuning.starts_with("znver");
}

}  // namespace

Product::Product(const graph::Node& contraction, const Target& target)
    : loops::Product(contraction),
      step(step_of(contraction, *this, target)),
      is_decoded(has_filter_in_blocks(contraction)),
      step_bytes(is_decoded ? 1 : step.depth * size_of(contraction.operand(1)->dtype())),
      fewest_rows_to_widen(widens_for_free(contraction.operand(1)->dtype(), target) ? 256 : 48),
      widens_panels(is_decoded ||
                    (is_narrow_float(contraction.operand(1)->dtype()) && has_plain_steps(contraction) &&
                     typical(product(rows)) >= fewest_rows_to_widen)) {}

bool needs_dots(const graph::Node& contraction) {
  return std::ranges::none_of(contraction.operands(), [&](const graph::Value* operand) {
    return operand->dtype() == contraction.result()->dtype();
  });
}

bool has_plain_steps(const graph::Node& contraction) {
  return !needs_dots(contraction) && size_of(contraction.result()->dtype()) >= 4;
}

std::optional<Dot> best_dot(const Target& target, const loops::Product& sizes, DType left, DType right) {
  std::vector<Dot> dots = target.dots;
  std::erase_if(dots, [&](const Dot& dot) { return !dot.takes(left, right); });
  if (dots.empty()) return std::nullopt;
  const std::int64_t rows = typical(product(sizes.rows));
  return std::ranges::min(dots, {}, [&](const Dot& dot) {
    // A two-row dot wastes half its work on a single row.
    return ceil_divide(typical(sizes.depth.back()), dot.depth) * (rows == 1 ? dot.rows : 1);
  });
}

bool has_filter_in_blocks(const graph::Node& contraction) {
  const graph::Node* weights = contraction.operand(1)->producer();
  const auto* blocks = weights != nullptr ? weights->as<ops::DecodeBlocks>() : nullptr;
  return blocks != nullptr && blocks->is_packed && blocks->format().is_quantized() &&
         weights->operand(0)->shape().size() == 3 &&
         to_shape(blocks->filter) == contraction.as<ops::Contraction>()->domain(contraction.operand_types());
}

bool is_packed(const graph::Node& node, const Target& target) {
  const auto* contraction = node.as<ops::Contraction>();
  const graph::Node* weights = contraction != nullptr ? node.operand(1)->producer() : nullptr;
  if (weights == nullptr || (node.as<ops::Conv>() != nullptr && node.as<ops::Conv>()->window.is_padded()))
    return false;
  if (has_filter_in_blocks(node)) return contraction->column_groups() == 1 && has_plain_steps(node);
  const auto* unpack = weights->as<ops::Unpack>();
  if (unpack == nullptr) return false;

  const Product all(node, target);
  const bool has_arithmetic = has_plain_steps(node) || all.step.method == StepMethod::dotted;
  const bool is_in_order = unpack->groups == all.groups && unpack->interleave == all.step.depth;
  const std::int64_t width = panel_width(*weights);
  return has_arithmetic && is_in_order && width % target.lanes(all.dtype) == 0 &&
         width <= widest_tile * target.lanes(all.dtype);
}

std::int64_t panel_width(const graph::Node& unpacking) {
  return unpacking.operand(0)->shape().back().value() / unpacking.as<ops::Unpack>()->interleave;
}

}  // namespace ingot::cpu
