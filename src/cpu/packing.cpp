// Prepares contractions for the register tile. The second operand is packed in the order in which the tile
// reads it: at compile time if it is a constant, and otherwise by whichever kernel makes it. A convolution's
// padding becomes a `pad` of its input, so that the tile's inner loop has no conditions.
#include <utility>

#include "cpu/schedules.hpp"
#include "cpu/tiling.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"
#include "ops/windows.hpp"
#include "passes/rewrite.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;

bool is_tiled(Term y) {
  const auto* convolution = y.made_by<Conv>();
  return y.made_by<Contraction>() != nullptr && is_float(y.dtype()) && !is_narrow_float(y.dtype()) &&
         y.operand(0).type().elements() != 0 && y.operand(1).type().elements() != 0 &&
         (convolution == nullptr || !convolution->is_depthwise(y.operand(1).shape()));
}

Term pad_input(Term y) {
  const auto* convolution = y.made_by<Conv>();
  if (convolution == nullptr || !is_tiled(y) || !convolution->window.is_padded()) return {};
  Window window = convolution->window;
  const auto take = [](Shape& amounts) {
    return joined(joined({0}, std::exchange(amounts, Shape(amounts.size(), 0))), {0});
  };
  const Term padded = pad(y.operand(0), take(window.before), take(window.after), scalar_like(y, 0));
  return conv(padded, y.operand(1), window, convolution->groups);
}

}  // namespace

void pack_contractions(graph::Function& function, const Target& target) {
  const auto pack_operand = [&](Term y) -> Term {
    if (!is_tiled(y) || y.operand(1).made_by<Unpack>() != nullptr) return {};
    const Product product(*y.value()->producer());
    const Term packed = pack(y.operand(1), choose_panel_width(target, product), product.groups);
    const Term unpacked = y.builder().add(Unpack(y.operand(1).dim(-1), product.groups), {packed});
    return y.builder().add(y.value()->producer()->op(), {y.operand(0), unpacked});
  };
  passes::rewrite(function, {&pad_input, pack_operand});
}

}  // namespace ingot::cpu
