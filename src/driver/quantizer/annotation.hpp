// Decides which layers and activations of a function are quantized, and with which schemes.
#pragma once

#include <map>

#include "driver/quantizer/schemes.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::quantization {

/// A matmul or convolution with constant weights (a "product"), or a lookup in a constant embedding table.
struct Layer {
  graph::Node* node;
  /// A name that is unique among the layers.
  std::string name;
  /// Empty if the layer stays float, in which case `float_because` holds the reason.
  std::optional<Scheme> scheme;
  std::string float_because{};

  bool is_lookup() const;
  graph::Value* weights() const { return node->operand(is_lookup() ? 0 : 1); }
};

/// A value that quantized products read, or that is stored in quantized form.
struct Activation {
  graph::Value* value;
  /// The key of its statistics in a profile.
  std::string name;
  /// If the scheme has no encoding for activations, the value stays float, and its statistics only guide the
  /// quantization of the weights.
  Scheme scheme;
  /// The products that read the value, as positions in `QuantPlan::layers`.
  std::vector<std::size_t> products{};
  /// The other readers, if they all read the quantized value.
  std::vector<graph::Use> other_readers{};
  /// Whether calibration records its statistics. Values inside a loop or a branch have none.
  bool is_observed = false;
  /// Whether the value only moves elements of an earlier quantized activation, and so reuses its scale.
  bool is_inherited = false;
  /// Whether its channels may be rescaled for smoothing (see smoothing.cpp).
  bool may_smooth = false;

  /// Whether its range is computed at run time (dynamic quantization).
  bool is_dynamic() const;
};

/// What to quantize. `annotate` makes the plan, and `insert_quantization` carries it out.
struct QuantPlan {
  std::vector<Layer> layers;
  std::vector<Activation> activations;
};

/// The user's choice of schemes, and the quantizer's own adjustments to it.
struct Policy {
  /// The scheme of the nodes that no rule names. If it is empty, they stay float.
  std::optional<Scheme> scheme;
  /// Schemes by the name of an operator or a source node. A node's rule overrides its operator's.
  std::map<std::string, std::optional<Scheme>> rules{};
  /// Layers to leave in float, by name, each with its reason.
  std::map<std::string, std::string> exempt{};
  /// Whether there will be statistics.
  bool is_calibrated = false;
  /// Whether only products read quantized values, so that each layer's error can be measured alone.
  bool isolates_layers = false;
};

/// Throws if a rule names neither an operator nor a node of the source.
void check_rules(const Policy& policy, const graph::Function& source);

/// Plans the quantization of a function. Its layers, and their order, are the same under any policy.
QuantPlan annotate(graph::Function& function, const Policy& policy);

}  // namespace ingot::quantization
