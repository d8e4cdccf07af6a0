// Annotation. A table gives each operator a role, and the policy gives each node a scheme or none. A sweep
// backwards finds the values that *end in codes*: every path from them reaches a quantized product through
// operators that can read codes. A sweep forwards then quantizes
//
// - the input of each quantized product. If that ends in codes, all its readers read them, and no float is
//   stored. Otherwise, as in a residual stream that feeds a layer norm, only the products do.
// - a product's result that ends in codes and must be stored anyway: for a pool, or as one side of a sum of
//   two products, since an epilogue has room for only one.
//
// Nothing else is quantized: what lies between a product and the next codes is its epilogue, in registers.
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
  floats,    ///< wants its operands as they are
  product,   ///< multiplies codes by quantized weights
  moves,     ///< gives some of its operand's codes, with their scale
  computes,  ///< reads codes if its result becomes codes in its turn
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

/// A smaller table is no part of a model's size, and a narrower one would be mostly scales.
constexpr std::int64_t smallest_table = 4096;
constexpr std::int64_t narrowest_table = 16;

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

/// Whether one scale, known in advance, serves the whole tensor. Only then can any operator read the codes.
bool has_plain_codes(const Scheme& scheme) {
  return scheme.activations && scheme.activations->by == "tensor" && !scheme.dynamic;
}

/// Scales by channel are factors of smoothing. Any others would spoil scales that are powers of two.
bool allows_smoothing(const Scheme& scheme) {
  if (scheme.activations && scheme.activations->by == "channel") return true;
  return scheme.smoothing && !scheme.weights.power_of_two &&
         !(scheme.activations && scheme.activations->power_of_two);
}

class Annotator {
 public:
  Annotator(graph::Function& function, const Policy& policy) : body_(*function.body), policy_(policy) {}

  Plan run() && {
    find_layers(body_);
    encode_scores_as_table();
    if (policy_.is_calibrated && !policy_.isolates) find_ends_in_codes();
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
    if (rule != nullptr && !(*rule && has_plain_codes(**rule))) return Role::floats;
    if (listed != roles().end()) return listed->second;
    return rule != nullptr && node.regions().empty() && node.results().size() == 1 ? Role::computes
                                                                                   : Role::floats;
  }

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
      if (const auto exempt = policy_.exempt.find(plan_.layers.size()); exempt != policy_.exempt.end()) {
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
        layer.float_because =
            "slower";  // it has few weights to save, and no depth to pay for finding a range
      }
      if (!layer.float_because.empty()) layer.scheme.reset();
      positions_[&node] = plan_.layers.size();
      plan_.layers.push_back(std::move(layer));
    }
  }

  /// A language model's last layer has a column for each row of its table. Its errors go straight into the
  /// probabilities, and its input has the worst outliers of all.
  void encode_scores_as_table() {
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

  /// The position of the layer whose input this is, if there is one.
  std::optional<std::size_t> product_at(const Use& use) const {
    const auto found = positions_.find(use.node);
    const bool is_input =
        found != positions_.end() && use.operand == 0 && !plan_.layers[found->second].is_lookup();
    return is_input ? std::optional(found->second) : std::nullopt;
  }

  /// The scheme of the codes that a reader can take, if it can take any.
  const Scheme* codes_taken_by(const Use& use) const {
    if (&use.node->block() != &body_) return nullptr;
    if (const auto position = product_at(use)) {
      const std::optional<Scheme>& scheme = plan_.layers[*position].scheme;
      return scheme && has_plain_codes(*scheme) ? &*scheme : nullptr;
    }
    const Role role = role_of(*use.node);
    if (role != Role::moves && role != Role::computes) return nullptr;
    const auto found = ends_in_codes_.find(use.node->result());
    return found != ends_in_codes_.end() ? found->second : nullptr;
  }

  void find_ends_in_codes() {
    const auto note = [&](const Value* value) {
      const auto schemes = mapped(value->uses(), [&](const Use& use) { return codes_taken_by(use); });
      if (value->dtype() != DType::f32 || schemes.empty() || contains(schemes, nullptr)) return;
      const auto is_alike = [&](const Scheme* scheme) {
        return scheme->activations == schemes[0]->activations;
      };
      if (std::ranges::all_of(schemes, is_alike)) ends_in_codes_[value] = schemes[0];
    };
    std::for_each(body_.nodes().rbegin(), body_.nodes().rend(),
                  [&](const Node& node) { std::ranges::for_each(node.results(), note); });
    std::ranges::for_each(body_.arguments(), note);
  }

  /// The quantized product in whose epilogue a value can be computed, if there is one.
  const Node* source_of(const Value* value) const {
    const auto found = sources_.find(value);
    return found != sources_.end() ? found->second : nullptr;
  }

  const Node* find_source(const Node& node) const {
    if (const auto found = positions_.find(&node); found != positions_.end())
      return codes_taken_by({plan_.layers[found->second].node, 0}) != nullptr ? &node : nullptr;
    if (node.as<ops::Elementwise>() == nullptr) return nullptr;
    for (const Value* operand : node.operands()) {
      if (source_of(operand) != nullptr && operand->shape() == node.result()->shape())
        return source_of(operand);
    }
    return nullptr;
  }

  bool is_stored(const Value* value) const {
    return std::ranges::any_of(value->uses(), [&](const Use& use) {
      if (use.node->as<ops::Reduction>() != nullptr) return true;
      const Value* other = use.node->operand(0);
      return use.node->op()->name() == ops::add.name && other->shape() == value->shape() &&
             source_of(other) != nullptr && source_of(other) != source_of(value);
    });
  }

  /// Scaling it must not keep `quantize` from rising to the parts of a concat, nor make copies of shared
  /// weights.
  bool may_smooth(const Activation& activation) const {
    const Node* producer = activation.value->producer();
    while (producer != nullptr && producer->as<ops::Rearrangement>() != nullptr)
      producer = producer->operand(0)->producer();
    const bool is_joined = producer != nullptr && producer->as<ops::Concat>() != nullptr &&
                           ends_in_codes_.contains(producer->result());
    const auto has_own_weights = [&](std::size_t position) {
      const auto& uses = plan_.layers[position].weights()->uses();
      return std::ranges::count_if(uses, [&](const Use& use) { return positions_.contains(use.node); }) == 1;
    };
    return allows_smoothing(activation.scheme) && !activation.products.empty() && !activation.is_inherited &&
           activation.sharers.empty() && !is_joined &&
           std::ranges::all_of(activation.products, has_own_weights);
  }

  /// One for each scheme by which products read the value.
  std::vector<Activation> inputs_at(Value* value) const {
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
    if (const Node* source = producer != nullptr ? find_source(*producer) : nullptr) sources_[value] = source;
    const std::string name = producer != nullptr && !positions_.contains(producer) ? new_name(*producer) : "";
    const bool is_inherited =
        producer != nullptr && role_of(*producer) == Role::moves && as_codes_.contains(producer->operand(0));
    const auto end = ends_in_codes_.find(value);

    std::vector<Activation> activations = inputs_at(value);
    if (end != ends_in_codes_.end() && activations.empty() && source_of(value) != nullptr &&
        is_stored(value)) {
      const std::string& maker = name.empty() ? plan_.layers[positions_.at(producer)].name : name;
      activations.push_back(
          {.value = value, .name = "the result of " + maker, .scheme = *end->second, .is_observed = true});
    }
    if (is_inherited || (end != ends_in_codes_.end() && !activations.empty())) {
      as_codes_.insert(value);
      sources_.erase(value);
    }
    if (as_codes_.contains(value) && !is_inherited) {
      std::ranges::copy_if(value->uses(), std::back_inserter(activations[0].sharers),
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
  Plan plan_;
  std::map<std::string, int> name_counts_;
  std::unordered_map<const Node*, std::size_t> positions_;
  std::unordered_map<const Value*, const Scheme*> ends_in_codes_;
  std::unordered_map<const Value*, const Node*> sources_;
  /// The values of which no float is stored.
  std::unordered_set<const Value*> as_codes_;
};

}  // namespace

bool Layer::is_lookup() const { return node->as<ops::Gather>() != nullptr; }

bool Activation::is_dynamic() const {
  return scheme.activations && (!is_observed || scheme.dynamic || scheme.activations->by == "group");
}

void check_rules(const Policy& policy, const graph::Function& source) {
  std::set<std::string> names;
  for (const graph::Op& op : ops::all_operators()) names.emplace(op->name());
  for_each_block(*source.body, [&](const graph::Block& block) {
    for (const Node& node : block.nodes()) names.insert(node.origins.begin(), node.origins.end());
  });
  for (const auto& [name, scheme] : policy.rules) {
    if (!names.contains(name))
      fail(
          "a rule names {}, which is no node of the model, nor an operator such as conv, matmul, gather or "
          "add",
          quote(name));
  }
}

Plan annotate(graph::Function& function, const Policy& policy) { return Annotator(function, policy).run(); }

}  // namespace ingot::quantization
