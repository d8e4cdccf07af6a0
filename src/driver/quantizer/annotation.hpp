// Which values of a function become codes, and who reads those.
#pragma once

#include <map>

#include "driver/quantizer/schemes.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::quantization {

/// A product with constant weights, or a lookup in a constant table.
struct Layer {
  graph::Node* node;
  /// No other layer has it.
  std::string name;
  /// Nothing if it stays float, and then there is a reason.
  std::optional<Scheme> scheme;
  std::string float_because{};

  bool is_lookup() const;
  graph::Value* weights() const { return node->operand(is_lookup() ? 0 : 1); }
};

/// A value that quantized products read, or that is stored as codes.
struct Activation {
  graph::Value* value;
  /// That of its statistics in a profile.
  std::string name;
  /// Without an encoding of activations the value stays float, and its statistics only serve the weights.
  Scheme scheme;
  /// Positions in `Plan::layers`.
  std::vector<std::size_t> products{};
  /// The other readers, if they all read the codes.
  std::vector<graph::Use> sharers{};
  /// Whether it has statistics. In a loop or a branch it has none.
  bool is_observed = false;
  /// Whether it is moved from an earlier activation's codes, and so needs none of its own.
  bool is_inherited = false;
  /// Whether its channels may be scaled for the sake of its products.
  bool may_smooth = false;

  /// Whether each run finds its range.
  bool is_dynamic() const;
};

struct Plan {
  std::vector<Layer> layers;
  std::vector<Activation> activations;
};

struct Policy {
  /// Of whatever no rule names. Nothing leaves that float.
  std::optional<Scheme> scheme;
  /// By the name of an operator or a source node. A node's rule overrules its operator's.
  std::map<std::string, std::optional<Scheme>> rules{};
  /// Layers to leave in float, by position, each with its reason.
  std::map<std::size_t, std::string> exempt{};
  /// Whether there will be statistics.
  bool is_calibrated = false;
  /// Whether only products read codes, so that each layer can be tried by itself.
  bool isolates = false;
};

/// Throws if a rule names neither an operator nor a node of the source.
void check_rules(const Policy& policy, const graph::Function& source);

/// The function's layers, and their order, are the same under any policy.
Plan annotate(graph::Function& function, const Policy& policy);

}  // namespace ingot::quantization
