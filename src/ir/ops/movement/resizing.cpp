#include "ir/ops/movement/resizing.hpp"

#include "ir/ops/control.hpp"
#include "ir/ops/movement/assemble.hpp"

namespace ingot::ops {
namespace {

/// Whether a node's result is its first operand's memory, followed by that of the others.
bool appends_to_first(const graph::Node& node) {
  const auto* concatenating = node.as<Concat>();
  const auto* assembling = node.as<Assemble>();
  if (concatenating == nullptr && assembling == nullptr) return false;
  return product(part(node.result()->shape(), 0,
                      assembling != nullptr ? assembling->axis : concatenating->axis)) == 1;
}

/// Follows a tensor back through its versions, and records the steps.
struct VersionTracer {
  Resizing resizing;
  bool shrinks = false;

  /// Whether a loop's body derives the next value at `position` from the present one by resizing it.
  bool resizes(const graph::Node& loop, std::size_t position) {
    const graph::Block& body = *loop.regions().front();
    if (position >= loop.operands().size()) return false;
    resizing.joins.push_back(body.arguments()[position]);
    return version_on_entry(body, position) == body.arguments()[position];
  }

  /// Returns the value, not computed in `block`, of which one of its results is a resized version, or null.
  const graph::Value* version_on_entry(const graph::Block& block, std::size_t position) {
    const graph::Value* value = block.results()[position];
    while (value != nullptr && value->producer() != nullptr && &value->producer()->block() == &block)
      value = previous_version(value);
    return value;
  }

  const graph::Value* previous_version(const graph::Value* value) {
    graph::Node& node = *value->producer();
    const std::vector<graph::Value*> results = node.results();
    const std::size_t position = std::ranges::find(results, value) - results.begin();
    if (node.as<Loop>() != nullptr) return resizes(node, position) ? node.operand(position) : nullptr;
    if (node.as<If>() != nullptr) {
      resizing.joins.push_back(value);
      const graph::Value* before = version_on_entry(*node.regions()[0], position);
      return before == version_on_entry(*node.regions()[1], position) ? before : nullptr;
    }
    if (appends_to_first(node)) {
      resizing.appends.push_back(&node);
    } else if (const auto* cut = node.as<Slice>()) {
      if (!as_dense_run(*cut, node.operand_types(), value->shape())) return nullptr;
      shrinks = true;
    } else if (node.as<Reshape>() == nullptr) {
      return nullptr;
    }
    return node.operand(0);
  }
};

}  // namespace

std::optional<Resizing> find_resizing(const graph::Node& loop, std::size_t position) {
  VersionTracer tracer;
  if (!tracer.resizes(loop, position)) return std::nullopt;
  const bool grows = !tracer.resizing.appends.empty();
  return grows != tracer.shrinks ? std::optional(std::move(tracer.resizing)) : std::nullopt;
}

}  // namespace ingot::ops
