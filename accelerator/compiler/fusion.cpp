// Greedy fusion of expression trees. One forward pass decides which values are kept in DRAM. Each kept value
// is the result of a layer, which computes the whole tree of nodes between it and the other kept values. So
// only bytes cross the bus in this example, which is one layer:
//
//   requantize(cast(conv(pad(x), w)) * scale + cast(residual))
//
// A node that fuses with nothing is a layer too.
#include "compiler/fusion.hpp"

#include <map>
#include <utility>

#include "compiler/operators.hpp"

namespace npu {
namespace {

using ingot::ValueView;

/// The limit on a layer's vector steps. Each step may need a register, and all registers share the
/// accumulators.
constexpr Word most_steps = 12;

/// The work that a layer takes on by computing a value.
struct TreeSize {
  Word steps = 0;
  Word products = 0;
};

class Fuser {
 public:
  Fuser(const ingot::GraphView& graph, Batch batch, Constants& constants)
      : graph_(graph), batch_(std::move(batch)), constants_(constants) {}

  Fused fuse() && {
    for (const ValueView& input : graph_.inputs()) keep(input);
    for (const ValueView& output : graph_.outputs()) keep(output);
    std::vector<ValueView> results;
    for (const ingot::NodeView& node : graph_.nodes()) {
      const ValueView result = node.results()[0];
      if (result.is_constant() || batch_of(result) != batch_) continue;
      const Operator& op = operators_.emplace(result, recognize(node).value()).first->second;
      sizes_[result] = std::visit([this](const auto& each) { return plan(each); }, op);
      results.push_back(result);
    }

    Fused fused{{batch_.has_value(), lines_, ports_of(graph_.inputs()), ports_of(graph_.outputs())}, {}};
    for (const ValueView& result : results) {
      if (kept_.contains(result)) fused.layers.push_back(layer_for(result));
    }
    return fused;
  }

 private:
  void keep(const ValueView& value) {
    if (batch_of(value) != batch_ || kept_.contains(value)) return;
    const Image image = image_of(value).value();
    kept_.emplace(value, Tensor{image, lines_});
    lines_ += image.lines();
  }

  std::vector<Port> ports_of(const std::vector<ValueView>& values) const {
    std::vector<Port> ports;
    for (Word index = 0; index < std::ssize(values); ++index) {
      if (const auto kept = kept_.find(values[index]); kept != kept_.end())
        ports.push_back(
            {index, kept->second.address, kept->second.image.format, packed_shape_of(kept->first)});
    }
    return ports;
  }

  /// Returns a product's input with its padding. A load has one fill value, so it merges a `pad` with the
  /// product's own padding only if their fills agree.
  Padding input_of(const Product& product) const {
    const auto producer = operators_.find(product.input);
    const auto* padding = producer != operators_.end() ? std::get_if<Padding>(&producer->second) : nullptr;
    if (padding == nullptr || (product.is_padded && padding->fill != 0))
      return {product.input, product.top, product.left, 0};
    return {padding->input, padding->top + product.top, padding->left + product.left, padding->fill};
  }

  /// Each `plan` keeps in DRAM the operands that cannot be fused, and returns the size of the fused tree.
  TreeSize plan(const Padding& padding) {
    keep(padding.input);
    return {};
  }

  TreeSize plan(const Product& product) {
    keep(input_of(product).input);
    return {.products = 1};
  }

  TreeSize plan(const Arithmetic& arithmetic) {
    TreeSize size{.steps = 1};
    for (const ValueView& operand : {arithmetic.left, arithmetic.right}) {
      if (!operand.is_constant() && !kept_.contains(operand)) absorb(operand, size);
      if (arithmetic.left == arithmetic.right) break;
    }
    return size;
  }

  /// Adds an operand's tree to `size`, or keeps the operand in DRAM if it must not be fused.
  void absorb(const ValueView& operand, TreeSize& size) {
    const TreeSize more = sizes_.at(operand);
    const TreeSize both{size.steps + more.steps, size.products + more.products};
    // Casting bytes again for each reader is cheaper than storing their floats.
    const bool repeats_work = operand.users().size() > 1 && (more.steps > 1 || more.products > 0);
    if (repeats_work || both.steps > most_steps || both.products > 1)
      keep(operand);
    else
      size = both;
  }

  Layer layer_for(const ValueView& result) {
    Layer layer{.result = kept_.at(result)};
    layer.output = compute(result, layer);
    layer.rows_address = constants_.end();
    for (const ValueView& row : std::exchange(rows_, {}))
      constants_.add_row(row.constant(), layer.result.image.channels);
    return layer;
  }

  /// Adds to the layer the work that computes a value, and returns the register that holds it.
  Register compute(const ValueView& value, Layer& layer) {
    return std::visit([&](const auto& op) { return compute(op, layer); }, operators_.at(value));
  }

  /// Returns the register for an operand: a constant or a kept value is loaded, and any other is computed.
  Register obtain(const ValueView& value, Layer& layer) {
    if (!value.is_constant())
      return kept_.contains(value) ? compute(Padding{value, 0, 0, 0}, layer) : compute(value, layer);
    rows_.push_back(value);
    return {Register::Kind::row, layer.rows++};
  }

  Register compute(const Padding& padding, Layer& layer) const {
    layer.operands.push_back(source_of(padding));
    return {Register::Kind::operand, std::ssize(layer.operands) - 1};
  }

  Register compute(const Product& product, Layer& layer) {
    layer.convolution = {source_of(input_of(product)), product.down, product.across, constants_.end()};
    constants_.add_weights(product.weights.constant());
    return {Register::Kind::sums};
  }

  Register compute(const Arithmetic& arithmetic, Layer& layer) {
    const Register left = obtain(arithmetic.left, layer);
    const Register right = arithmetic.right == arithmetic.left ? left : obtain(arithmetic.right, layer);
    const Register target = left.kind == Register::Kind::row ? right : left;
    layer.steps.push_back({arithmetic.operation, target, left, right, arithmetic.requant});
    return target;
  }

  PaddedTensor source_of(const Padding& padding) const {
    return {kept_.at(padding.input), padding.top, padding.left, padding.fill};
  }

  ingot::GraphView graph_;
  Batch batch_;
  Constants& constants_;

  /// The keys are the nodes' results.
  std::map<ValueView, Operator> operators_;
  std::map<ValueView, TreeSize> sizes_;
  std::map<ValueView, Tensor> kept_;
  Word lines_ = 0;
  /// The constant rows of the layer that is being built.
  std::vector<ValueView> rows_;
};

}  // namespace

Fused fuse(const ingot::GraphView& graph, const Batch& batch, Constants& constants) {
  return Fuser(graph, batch, constants).fuse();
}

}  // namespace npu
