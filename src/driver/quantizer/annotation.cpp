// Annotation decides which values to quantize. A table gives each operator a role, and the policy gives each
// node a scheme or none. A backward pass finds the values that *end quantized*: every path from them reaches
// a quantized product (a matmul or a convolution) through operators that can read quantized values. A forward
// pass then quantizes
//
// - the input of each quantized product. If that input ends quantized, all its readers read the integers, and
//   no float is stored. Otherwise, as in a residual stream that feeds a layer norm, only the products do.
// - a product's result that ends quantized and must be stored anyway: for a pool, or as one side of a sum of
//   two products, since an epilogue has room for only one product.
//
// Nothing else is quantized: the operators between a product and the next quantized value are its epilogue,
// which runs in registers. In this example, the starred values are quantized:
//
//   x* → conv → add bias → relu* → max_pool → conv → softmax
#include "driver/quantizer/annotation.hpp"

#include <set>
#include <unordered_set>

#include "driver/quantizer/weights.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::quantization {
namespace {

using graph::Node;
using graph::Use;
using graph::Value;

enum class Role : std::uint8_t {
  floats,    ///< needs float operands
  product,   ///< multiplies quantized activations by quantized weights
  moves,     ///< moves or selects quantized values, and keeps their scale
  computes,  ///< reads quantized values if its own result ends quantized
};

const std::map<std::string_view, Role>& roles() {
  using enum Role;
  static const std::map<std::string_view, Role> table{
      {"matmul", product},   {"conv", product},      {"reshape", moves},     {"transpose", moves},
      {"slice", moves},      {"broadcast", moves},   {"gather", moves},      {"max_pool", moves},
      {"concat", computes},  {"pad", computes},      {"sum_pool", computes}, {"reduce_sum", computes},
      {"add", computes},     {"multiply", computes}, {"divide", computes},   {"relu", computes},
      {"minimum", computes}, {"maximum", computes},
  };
  return table;
}

/// The size limits for quantizing an embedding table. A smaller table adds little to a model's size, and a
/// narrower one would be mostly scales.
constexpr std::int64_t smallest_table = 4096;
constexpr std::int64_t narrowest_table = 16;

/// Returns the value's tensor if it is an f32 constant that is neither empty nor uniform, and otherwise null.
const Tensor* matrix_in(const Value* value) {
  const auto* constant = value->producer() != nullptr ? value->producer()->as<ops::Constant>() : nullptr;
  const bool fits = constant != nullptr && value->dtype() == DType::f32 && constant->value.elements() > 0 &&
                    !constant->value.is_splat();
  return fits ? &constant->value : nullptr;
}

bool is_layer(const Node& node) {
  if (node.as<ops::Contraction>() != nullptr) return matrix_in(node.operand(1)) != nullptr;
  const auto* lookup = node.as<ops::Gather>();
  const Tensor* table = lookup != nullptr && lookup->axis == 0 ? matrix_in(node.operand(0)) : nullptr;
  return table != nullptr && table->shape().size() == 2 && table->elements() >= smallest_table &&
         table->shape()[1] >= narrowest_table;
}

bool is_depthwise(const Node& node) {
  const auto* convolution = node.as<ops::Conv>();
  return convolution != nullptr && convolution->is_depthwise(node.operand(1)->shape());
}

/// Whether one scale, known in advance, serves the whole activation. Only then can operators other than
/// products read the quantized values.
bool has_static_tensor_scale(const Scheme& scheme) {
  return scheme.activations && scheme.activations->by == "tensor" && !scheme.dynamic;
}

/// Whether a scheme allows smoothing. Per-channel activation scales are implemented as smoothing factors, so
/// they always do. Other factors would spoil scales that must be powers of two.
bool allows_smoothing(const Scheme& scheme) {
  if (scheme.activations && scheme.activations->by == "channel") return true;
  return scheme.smoothing && !scheme.weights.power_of_two &&
         !(scheme.activations && scheme.activations->power_of_two);
}

class Annotator {
 public:
  Annotator(graph::Function& function, const Policy& policy) : body_(*function.body), policy_(policy) {}

  QuantPlan run() && {
    find_layers(body_);
    encode_output_layer_as_table();
    if (policy_.is_calibrated && !policy_.isolates_layers) find_values_ending_quantized();
    for_each_block(body_, [&](graph::Block& block) {
      for (Value* argument : block.arguments()) visit(argument);
      for (const Node& node : block.nodes()) {
        for (Value* result : node.results()) visit(result);
      }
    });
    return std::move(plan_);
  }

 private:
  const std::optional<Scheme>* rule_for(const Node& node) const {
    for (const std::string& name : joined(node.origins, {std::string(node.op()->name())})) {
      if (const auto found = policy_.rules.find(name); found != policy_.rules.end()) return &found->second;
    }
    return nullptr;
  }

  Role role_of(const Node& node) const {
    const auto listed = roles().find(node.op()->name());
    const auto* rule = rule_for(node);
    if (rule != nullptr && !(*rule && has_static_tensor_scale(**rule))) return Role::floats;
    if (listed != roles().end()) return listed->second;
    return rule != nullptr && node.regions().empty() && node.results().size() == 1 ? Role::computes
                                                                                   : Role::floats;
  }

  /// Returns a unique name for a node, such as `conv "stem" #2`. Stored profiles are keyed by these names.
  std::string new_name(const Node& node) {
    const std::string name =
        fmt::format("{} {}", node.op()->name(), quote(node.origins.empty() ? "" : node.origins.front()));
    const int count = ++name_counts_[name];
    return count == 1 ? name : fmt::format("{} #{}", name, count);
  }

  void find_layers(graph::Block& block) {
    for (Node& node : block.nodes()) {
      for (const auto& region : node.regions()) find_layers(*region);
      if (!is_layer(node)) continue;
      const auto* rule = rule_for(node);
      Layer layer{&node, new_name(node), rule != nullptr ? *rule : policy_.scheme};
      // Only matrix products have a kernel for blocks of int8, so a convolution would gain nothing from them.
      if (layer.scheme && rounds_by_blocks(*layer.scheme) && node.as<ops::Conv>() != nullptr)
        layer.scheme->activations.reset();
      if (const auto exempt = policy_.exempt.find(layer.name); exempt != policy_.exempt.end()) {
        layer.float_because = exempt->second;
      } else if (!layer.scheme) {
        layer.float_because = "rule";
      } else if (!is_finite(*matrix_in(layer.weights()))) {
        layer.float_because = "non-finite";
      } else if (layer.is_lookup()) {
        layer.scheme->weights = layer.scheme->tables;
        layer.scheme->activations.reset();
      } else if (is_depthwise(node) &&
                 !(layer.scheme->activations && !layer.scheme->dynamic && is_observed(node))) {
        // A depthwise convolution has few weights to shrink, and too little work to pay for a dynamic range.
        layer.float_because = "slower";
      }
      if (!layer.float_because.empty()) layer.scheme.reset();
      layer_indices_[&node] = plan_.layers.size();
      plan_.layers.push_back(std::move(layer));
    }
  }

  /// Gives a language model's output layer the encoding of embedding tables. That layer is the last, and has
  /// a column for each row of a table. Its errors go straight into the probabilities, and its input has the
  /// worst outliers of all.
  void encode_output_layer_as_table() {
    if (plan_.layers.empty()) return;
    Layer& last = plan_.layers.back();
    const Shape& shape = last.weights()->shape();
    const auto is_scored = [&](const Layer& layer) {
      return layer.is_lookup() && layer.weights()->shape().front() == shape.back();
    };
    if (last.scheme && rule_for(*last.node) == nullptr && std::ranges::any_of(plan_.layers, is_scored))
      last.scheme->weights = last.scheme->tables;
  }

  bool is_observed(const Node& node) const { return policy_.is_calibrated && &node.block() == &body_; }

  /// Returns the position of the product that has this use as its input, if there is one.
  std::optional<std::size_t> product_at(const Use& use) const {
    const auto found = layer_indices_.find(use.node);
    const bool is_input =
        found != layer_indices_.end() && use.operand == 0 && !plan_.layers[found->second].is_lookup();
    return is_input ? std::optional(found->second) : std::nullopt;
  }

  /// Returns the scheme of the quantized values that a reader accepts, or null if it needs floats.
  const Scheme* scheme_accepted_by(const Use& use) const {
    if (&use.node->block() != &body_) return nullptr;
    if (const auto position = product_at(use)) {
      const std::optional<Scheme>& scheme = plan_.layers[*position].scheme;
      return scheme && has_static_tensor_scale(*scheme) ? &*scheme : nullptr;
    }
    const Role role = role_of(*use.node);
    if (role != Role::moves && role != Role::computes) return nullptr;
    const auto found = ends_quantized_.find(use.node->result());
    return found != ends_quantized_.end() ? found->second : nullptr;
  }

  void find_values_ending_quantized() {
    const auto note = [&](const Value* value) {
      const auto schemes = mapped(value->uses(), [&](const Use& use) { return scheme_accepted_by(use); });
      if (value->dtype() != DType::f32 || schemes.empty() || contains(schemes, nullptr)) return;
      const auto is_alike = [&](const Scheme* scheme) {
        return scheme->activations == schemes[0]->activations;
      };
      if (std::ranges::all_of(schemes, is_alike)) ends_quantized_[value] = schemes[0];
    };
    std::for_each(body_.nodes().rbegin(), body_.nodes().rend(),
                  [&](const Node& node) { std::ranges::for_each(node.results(), note); });
    std::ranges::for_each(body_.arguments(), note);
  }

  /// Returns the quantized product in whose epilogue a value can be computed, or null.
  const Node* product_of(const Value* value) const {
    const auto found = epilogue_products_.find(value);
    return found != epilogue_products_.end() ? found->second : nullptr;
  }

  const Node* find_product(const Node& node) const {
    if (const auto found = layer_indices_.find(&node); found != layer_indices_.end())
      return scheme_accepted_by({plan_.layers[found->second].node, 0}) != nullptr ? &node : nullptr;
    if (node.as<ops::Elementwise>() == nullptr) return nullptr;
    for (const Value* operand : node.operands()) {
      if (product_of(operand) != nullptr && operand->shape() == node.result()->shape())
        return product_of(operand);
    }
    return nullptr;
  }

  /// Whether a product's result must be stored, because a reduction reads it or it is added to the result of
  /// another product.
  bool is_stored(const Value* value) const {
    return std::ranges::any_of(value->uses(), [&](const Use& use) {
      if (use.node->as<ops::Reduction>() != nullptr) return true;
      const Value* other = use.node->operand(0);
      return use.node->op()->name() == ops::add.name && other->shape() == value->shape() &&
             product_of(other) != nullptr && product_of(other) != product_of(value);
    });
  }

  /// Whether an activation may be smoothed. Scaling it must not stop `quantize` from being hoisted to the
  /// operands of a concat, and must not force copies of shared weights.
  bool may_smooth(const Activation& activation) const {
    const Node* producer = activation.value->producer();
    while (producer != nullptr && producer->as<ops::Rearrangement>() != nullptr)
      producer = producer->operand(0)->producer();
    const bool is_joined = producer != nullptr && producer->as<ops::Concat>() != nullptr &&
                           ends_quantized_.contains(producer->result());
    const auto has_own_weights = [&](std::size_t position) {
      const auto& uses = plan_.layers[position].weights()->uses();
      return std::ranges::count_if(uses, [&](const Use& use) { return layer_indices_.contains(use.node); }) ==
             1;
    };
    return allows_smoothing(activation.scheme) && !activation.products.empty() && !activation.is_inherited &&
           activation.other_readers.empty() && !is_joined &&
           std::ranges::all_of(activation.products, has_own_weights);
  }

  /// Returns an activation for each distinct scheme with which products read the value.
  std::vector<Activation> activations_for(Value* value) const {
    std::set<std::size_t> readers;
    for (const Use& use : value->uses()) {
      if (const auto position = product_at(use)) readers.insert(*position);
    }
    std::vector<Activation> activations;
    for (const std::size_t position : readers) {
      const Layer& layer = plan_.layers[position];
      if (!layer.scheme) continue;
      const bool observed = is_observed(*layer.node);
      auto alike = std::ranges::find_if(activations, [&](const Activation& other) {
        const Node& first = *plan_.layers[other.products[0]].node;
        return other.scheme == *layer.scheme && &first.block() == &layer.node->block();
      });
      if (alike == activations.end()) {
        const std::string name = "the input of " + plan_.layers[*readers.begin()].name;
        alike = activations.insert(
            alike, {.value = value, .name = name, .scheme = *layer.scheme, .is_observed = observed});
      }
      alike->products.push_back(position);
    }
    return activations;
  }

  void visit(Value* value) {
    const Node* producer = value->producer();
    if (const Node* source = producer != nullptr ? find_product(*producer) : nullptr)
      epilogue_products_[value] = source;
    const std::string name =
        producer != nullptr && !layer_indices_.contains(producer) ? new_name(*producer) : "";
    const bool is_inherited =
        producer != nullptr && role_of(*producer) == Role::moves && quantized_.contains(producer->operand(0));
    const auto end = ends_quantized_.find(value);

    std::vector<Activation> activations = activations_for(value);
    if (end != ends_quantized_.end() && activations.empty() && product_of(value) != nullptr &&
        is_stored(value)) {
      const std::string& origin = name.empty() ? plan_.layers[layer_indices_.at(producer)].name : name;
      activations.push_back(
          {.value = value, .name = "the result of " + origin, .scheme = *end->second, .is_observed = true});
    }
    if (is_inherited || (end != ends_quantized_.end() && !activations.empty())) {
      quantized_.insert(value);
      epilogue_products_.erase(value);
    }
    if (quantized_.contains(value) && !is_inherited) {
      std::ranges::copy_if(value->uses(), std::back_inserter(activations[0].other_readers),
                           [&](const Use& use) { return !product_at(use); });
    }
    for (Activation& activation : activations) {
      activation.is_inherited = is_inherited;
      activation.may_smooth = may_smooth(activation);
      plan_.activations.push_back(std::move(activation));
    }
  }

  graph::Block& body_;
  const Policy& policy_;
  QuantPlan plan_;
  std::map<std::string, int> name_counts_;
  /// The index of each layer's node in `plan_.layers`.
  std::unordered_map<const Node*, std::size_t> layer_indices_;
  std::unordered_map<const Value*, const Scheme*> ends_quantized_;
  std::unordered_map<const Value*, const Node*> epilogue_products_;
  /// The values that are stored only in quantized form.
  std::unordered_set<const Value*> quantized_;
};

}  // namespace

bool Layer::is_lookup() const { return node->as<ops::Gather>() != nullptr; }

bool Activation::is_dynamic() const {
  return scheme.activations && (!is_observed || scheme.dynamic || scheme.activations->by == "group");
}

void check_rules(const Policy& policy, const graph::Function& source) {
  std::set<std::string> names;
  for (const graph::Op& op : ops::all_operators()) names.emplace(op->name());
  for (const Node* node : all_nodes(*source.body)) names.insert(node->origins.begin(), node->origins.end());
  for (const auto& [name, scheme] : policy.rules) {
    if (!names.contains(name))
      fail(
          "a rule names {}, which is neither a node of the model nor an operator such as conv, matmul, "
          "gather or add",
          quote(name));
  }
}

QuantPlan annotate(graph::Function& function, const Policy& policy) {
  return Annotator(function, policy).run();
}

}  // namespace ingot::quantization
