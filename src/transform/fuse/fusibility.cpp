#include "transform/fuse/fusibility.hpp"

#include <set>

#include "ir/ops/blocks/decode_blocks.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/movement/assemble.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::passes {
namespace {

using graph::Node;
using graph::Value;
using Nodes = std::vector<Node*>;

/// Returns the index in `nodes` of the producer of `value`, or -1.
int producer_index(const Nodes& nodes, const Value* value) {
  const auto found = std::ranges::find(nodes, value->producer());
  return found != nodes.end() ? static_cast<int>(found - nodes.begin()) : -1;
}

bool is_irregular(const Node* node) { return node->as<ops::Irregular>() != nullptr; }

/// Whether a node reads the elements of an operand more than once each. An irregular operator answers that
/// itself, by `fuses_operand`.
bool rereads(const Node& node, const Value* operand) {
  if (is_irregular(&node)) return false;
  if (is_anchor(node)) return node.as<ops::Reduce>() == nullptr;
  if (node.as<ops::Rearrangement>() != nullptr || node.as<ops::Concat>() != nullptr) return false;
  const Dim elements = operand->type().elements();
  if (node.as<ops::Pad>() != nullptr || elements == 1) return false;
  return !surely_at_most(node.result()->type().elements(), elements);
}

/// Returns the strides of a value that is an argument of the kernel or a view of one, and otherwise nullopt.
std::optional<std::vector<Dim>> strides_of(const Nodes& nodes, const Value* value) {
  if (producer_index(nodes, value) < 0) return dense_strides(value->shape());
  const Node& producer = *value->producer();
  const auto* movement = producer.as<ops::Movement>();
  const auto source = movement != nullptr ? strides_of(nodes, producer.operand(0)) : std::nullopt;
  const auto view =
      source ? as_view(*movement, producer.operand_types(), value->shape(), *source) : std::nullopt;
  return view ? std::optional(view->strides) : std::nullopt;
}

bool has_plain_rows(const std::vector<Dim>& strides) {
  return strides.empty() || strides.back() == 1 || strides.back() == 0;
}

/// Whether all of an anchor's operands are in memory, with a last stride of 0 or 1. Every anchor but a plain
/// reduction needs that, because it reads its operands in its inner loop.
bool has_plain_operands(const Nodes& nodes, const Node& anchor) {
  return std::ranges::all_of(anchor.operands(), [&](const Value* operand) {
    const auto strides = strides_of(nodes, operand);
    return strides && has_plain_rows(*strides);
  });
}

/// Whether a node is a transpose that moves the last axis. Unless a kernel can transpose it in blocks, it
/// then moves one element at a time.
bool moves_last_axis(const Node& node) {
  const auto* transposing = node.as<ops::Transpose>();
  return transposing != nullptr && !transposing->permutation.empty() &&
         transposing->permutation.back() != std::ssize(transposing->permutation) - 1;
}

/// Whether a node is a pool or a depthwise convolution with few channels or short lines. Such lines are too
/// small to be transposed one by one, and the arithmetic is too short to hide scattered stores.
bool has_thin_lines(const Node& node) {
  constexpr std::int64_t few = 8;
  const auto* convolution = node.as<ops::Conv>();
  if (node.as<ops::Pool>() == nullptr &&
      (convolution == nullptr || !convolution->is_depthwise(node.operand(1)->shape())))
    return false;
  const Shape& shape = node.result()->shape();
  return std::min(estimate(shape.end()[-2]), estimate(shape.back())) <= few;
}

/// Whether the anchors can share one loop nest: there is only one, or all reduce the same rows.
bool reductions_agree(const Nodes& nodes, const Nodes& reductions) {
  const Node& first = *reductions.front();
  if (!ops::reduces_rows(first)) {
    return reductions.size() == 1 && (first.as<ops::Reduce>() != nullptr || has_plain_operands(nodes, first));
  }
  return std::ranges::all_of(reductions, [&](const Node* other) {
    return ops::reduces_rows(*other) && other->as<ops::Reduce>()->axes == first.as<ops::Reduce>()->axes &&
           other->operand(0)->shape() == first.operand(0)->shape();
  });
}

/// Returns which nodes are anchors or depend on one, or nullopt if those cannot form an epilogue. A
/// reduction's result exists one element at a time, so each dependent node must need just that element. Such
/// a node's *frame* is the last rearrangement between the reduction and the node, and all paths must agree on
/// it.
std::optional<std::vector<bool>> find_epilogue(const Nodes& nodes, const Node* first) {
  std::vector<bool> in_epilogue(nodes.size());
  std::vector<const Node*> frames(nodes.size());
  for (std::size_t i = 0; i < nodes.size() && first != nullptr; ++i) {
    const Node& node = *nodes[i];
    const bool reduces = is_anchor(node);
    const bool rearranges = node.as<ops::Rearrangement>() != nullptr;
    for (const Value* operand : node.operands()) {
      const int from = producer_index(nodes, operand);
      if (from < 0 || !in_epilogue[from]) continue;
      if (in_epilogue[i] && frames[i] != frames[from]) return std::nullopt;
      in_epilogue[i] = true;
      frames[i] = frames[from];

      const Shape& shape = node.result()->shape();
      const bool spreads_over_row =
          frames[i] == nullptr && ops::reduces_rows(*first) && shape == first->operand(0)->shape();
      const bool is_in_step =
          node.as<ops::Elementwise>() != nullptr && (shape == operand->shape() || spreads_over_row);
      if (!is_in_step && !rearranges && !(reduces && frames[i] == nullptr)) return std::nullopt;
    }
    if (in_epilogue[i] && rearranges) frames[i] = &node;
    if (reduces) in_epilogue[i] = true;
  }
  return in_epilogue;
}

/// Whether the kernel would compute an element more than once. Producers are inlined into their readers, once
/// for each distinct index at which they are read.
bool repeats_work(const Nodes& nodes, const std::vector<bool>& in_epilogue) {
  constexpr std::size_t most_views = 8;
  // `indices[i]` holds an id for each distinct index expression at which node i is read. Id 0 is the kernel's
  // own loop index, and each movement makes new ids.
  std::vector<std::set<int>> indices(nodes.size());
  std::vector<bool> is_reread(nodes.size());
  int next_index = 0;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    const bool moves = node.as<ops::Movement>() != nullptr;
    if (in_epilogue[i] || indices[i].empty()) {
      indices[i] = {0};
      is_reread[i] = false;
    }
    if (moves ? indices[i].size() > most_views : indices[i].size() > 1 || is_reread[i]) return true;
    // Gathering an element many times costs more than transposing it once.
    const auto is_larger = [&](const Node* other) {
      return estimate(other->result()->type().elements()) > estimate(node.result()->type().elements());
    };
    if (is_reread[i] && moves_last_axis(node) && std::ranges::any_of(nodes, is_larger)) return true;
    for (const Value* operand : node.operands()) {
      const int from = producer_index(nodes, operand);
      if (from < 0) continue;
      for (const int index : indices[i]) indices[from].insert(moves ? ++next_index : index);
      if ((is_reread[i] || rereads(node, operand)) && operand->type().elements() != 1) is_reread[from] = true;
    }
  }
  return false;
}

/// Whether the last node is irregular, and its loop program can compute the others as it reads its operands.
bool is_program_with_prologue(const Nodes& nodes) {
  const Node& last = *nodes.back();
  const auto* program = last.as<ops::Irregular>();
  const auto needs_own_loops = [](const Node* node) { return is_irregular(node) || is_anchor(*node); };
  if (program == nullptr || std::any_of(nodes.begin(), nodes.end() - 1, needs_own_loops)) return false;
  for (std::size_t i = 0; i < last.operands().size(); ++i) {
    if (producer_index(nodes, last.operand(i)) >= 0 && !program->fuses_operand(i)) return false;
  }
  return !repeats_work(nodes, std::vector<bool>(nodes.size()));
}

/// Whether a node is cheap, and serves only to make large masks or biases for attention, at most `steps`
/// nodes later. Each head computes such a node again, so that no tensor of tokens by tokens reaches memory.
bool is_mask_step(const Node& node, int steps = 8) {
  const auto* elementwise = node.as<ops::Elementwise>();
  const auto* movement = node.as<ops::Movement>();
  if (steps == 0 || (elementwise != nullptr ? elementwise->is_costly() : movement == nullptr)) return false;
  const Shape& shape = node.result()->shape();
  const auto makes_mask = [&](const graph::Use& use) {
    if (use.node->as<ops::Attention>() != nullptr) return use.operand >= ops::Attention::keep;
    return is_mask_step(*use.node, steps - 1) &&
           std::equal(shape.end() - 2, shape.end(), use.node->result()->shape().end() - 2);
  };
  if (shape.size() < 2 || !std::ranges::all_of(node.result()->uses(), makes_mask) ||
      !ops::is_large_mask(shape))
    return false;
  if (movement == nullptr) return true;
  const auto view = as_view(*movement, node.operand_types(), shape, dense_strides(node.operand(0)->shape()));
  return is_computed(node) && view && has_plain_rows(view->strides);
}

}  // namespace

bool is_anchor(const Node& node) {
  return node.as<ops::Reduction>() != nullptr || node.as<ops::Composite>() != nullptr;
}

bool is_computed(const Node& node) {
  if (const auto* constant = node.as<ops::Constant>()) return constant->value.is_splat();
  if (node.as<ops::Assemble>() != nullptr) return false;
  return node.as<ops::Generator>() != nullptr || node.as<ops::Elementwise>() != nullptr ||
         node.as<ops::Movement>() != nullptr || node.as<ops::Lookup>() != nullptr || is_anchor(node) ||
         node.as<ops::Irregular>() != nullptr;
}

bool unpacks(const Node& node) {
  const auto* blocks = node.as<ops::DecodeBlocks>();
  return node.as<ops::Unpack>() != nullptr || (blocks != nullptr && blocks->is_packed);
}

bool is_immediate(const Node& node) {
  return unpacks(node) || (node.as<ops::Generator>() != nullptr && is_computed(node)) || is_mask_step(node);
}

bool is_alias(const Node& node) {
  const auto* movement = node.as<ops::Movement>();
  return movement != nullptr && as_dense_run(*movement, node.operand_types(), node.result()->shape());
}

bool can_share_kernel(const Nodes& nodes, bool transposes_in_blocks) {
  if (std::ranges::any_of(nodes, is_irregular)) return is_program_with_prologue(nodes);
  Nodes reductions;
  std::ranges::copy_if(nodes, std::back_inserter(reductions),
                       [](const Node* node) { return is_anchor(*node); });
  if (!reductions.empty() && !reductions_agree(nodes, reductions)) return false;
  const auto in_epilogue = find_epilogue(nodes, reductions.empty() ? nullptr : reductions.front());
  if (!in_epilogue || repeats_work(nodes, *in_epilogue)) return false;
  if (!transposes_in_blocks || reductions.empty() || !has_thin_lines(*reductions.front())) return true;
  return std::ranges::none_of(count_from(0, std::ssize(nodes)), [&](std::int64_t i) {
    return (*in_epilogue)[i] && moves_last_axis(*nodes[i]);
  });
}

}  // namespace ingot::passes
