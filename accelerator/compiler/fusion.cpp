// One pass decides which values are kept in DRAM. Each of those is the result of a layer, which computes the
// whole tree of nodes between it and the other kept values. So a convolution takes its padding, its rescaling
// and a residual sum along, and only bytes cross the bus; and a node that comes alone is a layer too.
#include "compiler/fusion.hpp"

#include <map>
#include <utility>

#include "compiler/operators.hpp"

namespace npu {
namespace {

using ingot::ValueView;

/// Each step may bring a register, and all of them share the accumulators.
constexpr Word most_steps = 12;

/// What a layer takes on by computing a value.
struct Bulk {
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
      bulks_[result] = std::visit([this](const auto& each) { return plan(each); }, op);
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

  /// A load has one fill, so it does the work of a `pad` and of the product's own padding only if they agree.
  Padding input_of(const Product& product) const {
    const auto maker = operators_.find(product.input);
    const auto* padding = maker != operators_.end() ? std::get_if<Padding>(&maker->second) : nullptr;
    if (padding == nullptr || (product.is_padded && padding->fill != 0))
      return {product.input, product.top, product.left, 0};
    return {padding->input, padding->top + product.top, padding->left + product.left, padding->fill};
  }

  Bulk plan(const Padding& padding) {
    keep(padding.input);
    return {};
  }

  Bulk plan(const Product& product) {
    keep(input_of(product).input);
    return {.products = 1};
  }

  Bulk plan(const Arithmetic& arithmetic) {
    Bulk bulk{.steps = 1};
    for (const ValueView& operand : {arithmetic.left, arithmetic.right}) {
      if (!operand.is_constant() && !kept_.contains(operand)) take_on(operand, bulk);
      if (arithmetic.left == arithmetic.right) break;
    }
    return bulk;
  }

  void take_on(const ValueView& operand, Bulk& bulk) {
    const Bulk more = bulks_.at(operand);
    const Bulk both{bulk.steps + more.steps, bulk.products + more.products};
    // To cast bytes again for each reader is cheaper than to store their floats.
    const bool repeats_work = operand.users().size() > 1 && (more.steps > 1 || more.products > 0);
    if (repeats_work || both.steps > most_steps || both.products > 1)
      keep(operand);
    else
      bulk = both;
  }

  Layer layer_for(const ValueView& result) {
    Layer layer{.result = kept_.at(result)};
    layer.outcome = compute(result, layer);
    layer.rows_address = constants_.end();
    for (const ValueView& row : std::exchange(rows_, {}))
      constants_.add_row(row.constant(), layer.result.image.channels);
    return layer;
  }

  /// These add to the layer what it needs to have a value in a register.
  Register compute(const ValueView& value, Layer& layer) {
    return std::visit([&](const auto& op) { return compute(op, layer); }, operators_.at(value));
  }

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
    layer.steps.push_back({arithmetic.operation, target, left, right, arithmetic.codes});
    return target;
  }

  Source source_of(const Padding& padding) const {
    return {kept_.at(padding.input), padding.top, padding.left, padding.fill};
  }

  ingot::GraphView graph_;
  Batch batch_;
  Constants& constants_;

  /// By their results.
  std::map<ValueView, Operator> operators_;
  std::map<ValueView, Bulk> bulks_;
  std::map<ValueView, Tensor> kept_;
  Word lines_ = 0;
  /// Of the layer that is being made.
  std::vector<ValueView> rows_;
};

}  // namespace

Fused fuse(const ingot::GraphView& graph, const Batch& batch, Constants& constants) {
  return Fuser(graph, batch, constants).fuse();
}

}  // namespace npu
