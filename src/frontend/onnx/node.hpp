// The interface through which an operator's translation reads its node's inputs and attributes.
#pragma once

#include "frontend/onnx/translator.hpp"

namespace ingot::onnx {

using Dims = std::vector<Dim>;

/// A node, as the function that translates its operator sees it. The node is refused if that function leaves
/// an input or an attribute unread, so nothing that a model asks for is passed over.
class Node {
 public:
  Node(Translator& translator, const NodeProto& proto, std::int64_t opset, Values inputs);

  std::string_view name() const { return proto_.name; }
  std::int64_t opset() const { return opset_; }
  graph::Builder& builder() const { return translator_.builder; }
  Translator& translator() const { return translator_; }
  ops::FreshSymbols& symbols() const { return translator_.symbols; }

  /// Returns a tensor input. Throws if it is left out.
  Term operator[](std::size_t input);
  /// Returns a tensor input, or a null term if it is left out.
  Term optional(std::size_t input);
  /// Returns the tensor inputs from `first` on, of which there must be at least one.
  Terms inputs(std::size_t first = 0);
  /// Like `operator[]`, but the input may also be a sequence or an optional.
  Value value(std::size_t input);
  /// Returns `value` of each input from `first` on.
  Values values(std::size_t first = 0);
  bool has_input(std::size_t input) const { return input < inputs_.size() && inputs_[input].is_given(); }

  std::size_t output_count() const { return proto_.outputs.size(); }
  std::string_view output_name(std::size_t output) const { return proto_.outputs.at(output); }
  bool wants_output(std::size_t output) const;

  bool has(std::string_view name) const;
  /// The next functions each read an attribute, and mark it as read. Without a fallback, they throw if it is
  /// missing.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<double> fallback = {});
  Integers integers(std::string_view name, std::optional<Integers> fallback = {});
  Reals reals(std::string_view name, std::optional<Reals> fallback = {});
  Names strings(std::string_view name, std::optional<Names> fallback = {});
  std::string_view text(std::string_view name);
  Tensor tensor(std::string_view name);
  Tensor sparse_tensor(std::string_view name);
  const TypeProto& type(std::string_view name);
  const GraphProto& graph(std::string_view name);
  /// Reads a string attribute that must be one of `choices`. The first is the default.
  std::string_view choice(std::string_view name, const Names& choices);
  /// Refuses any other value of an integer attribute.
  void expect(std::string_view name, std::int64_t supported);
  /// Accepts attributes that cannot change the result.
  void disregard(const Names& names);

  /// Reads the attribute "axis" as an axis of `x`, counting a negative one from the end.
  std::int64_t axis(Term x, std::optional<std::int64_t> fallback = {});

  /// Returns the elements of an integer tensor. Any that only a run can tell become symbols in `range`.
  Dims dims(Term x, Range range = {}) const;
  /// Reads a list that is an attribute in older opsets and an input in newer ones.
  std::optional<Dims> list(std::string_view name, std::size_t input, Range range = {});
  /// Reads the list "axes" as distinct axes among `rank`. They decide types, so they must be constants.
  std::optional<Integers> axes(std::size_t input, std::int64_t rank);

  /// Translates the operator `name` of that opset, with this node's attributes and the given inputs.
  Terms apply(std::string_view name, std::int64_t opset, const Terms& inputs);

  /// Throws if the translation has left an attribute or an input unread.
  void refuse_unread() const;

 private:
  template <class Kind>
  Kind attribute(std::string_view name, std::string_view kind, std::optional<Kind> fallback = {});

  Translator& translator_;
  const NodeProto& proto_;
  std::int64_t opset_;
  Values inputs_;
  std::vector<bool> is_input_read_;
  Names attributes_read_;
};

}  // namespace ingot::onnx
