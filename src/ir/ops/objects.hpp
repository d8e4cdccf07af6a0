// Operators on objects: closures, values of algebraic data types, and mutable references
// (support/object_type.hpp).
//
// An object's type writes an unknown dim as `?`. An operator that takes a tensor out of an object *opens* the
// type: its attribute `opened` lists a fresh symbol for each `?`, in order. For example, reading a reference
// to f32[?, 4] returns f32[s0, 4], with opened = [s0].
#pragma once

#include "ir/ops/control.hpp"
#include "support/object_type.hpp"

namespace ingot::ops {

class OnObjects : public graph::Operator {
 public:
  bool takes_objects() const override { return true; }
};

/// Makes one closure per region. A region may capture any enclosing value or symbol. If `recursive` is set,
/// each region takes all the closures as its first arguments, and then its parameters.
struct Closure final : Define<Closure, OnObjects> {
  static constexpr auto mnemonic = "closure";
  Types types;
  bool recursive = false;
  std::vector<Dim> opened;

  std::vector<Attribute> attributes() override {
    return {{"types", &types}, {"recursive", &recursive}, {"opened", &opened}};
  }
  Types infer(Inference& operands) const override;
  std::vector<Dim> region_symbols() const override { return opened; }
  bool runs_regions() const override { return false; }

  /// How many arguments of each region come before the parameters.
  std::size_t selves() const { return recursive ? types.size() : 0; }
};

/// Calls a closure. The operands are (function, arguments...).
struct Call final : Define<Call, OnObjects> {
  static constexpr auto mnemonic = "call";
  std::vector<Dim> opened;

  std::vector<Attribute> attributes() override { return {{"opened", &opened}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return opened; }
  bool has_effects() const override { return true; }
};

/// Makes a value of a data type. The operands are the constructor's fields.
struct Construct final : Define<Construct, OnObjects> {
  static constexpr auto mnemonic = "construct";
  ValueType type;
  std::string constructor;

  std::vector<Attribute> attributes() override { return {{"type", &type}, {"constructor", &constructor}}; }
  Types infer(Inference& operands) const override;
  /// The constructor's index in its type.
  std::size_t number() const;
};

/// Pattern matching. The node has one region per constructor of its operand's type, and runs the matching one
/// with the value's fields as arguments. The result types are joined as for `if`.
struct Match final : Define<Match, OnObjects> {
  static constexpr auto mnemonic = "match";
  std::vector<Dim> opened;
  std::vector<Dim> joins;

  std::vector<Attribute> attributes() override { return {{"opened", &opened}, {"joins", &joins}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return joins; }
  std::vector<Dim> region_symbols() const override { return opened; }
};

/// Allocates a mutable cell, initialized with the operand.
struct Reference final : Define<Reference, OnObjects> {
  static constexpr auto mnemonic = "reference";
  ValueType content;

  std::vector<Attribute> attributes() override { return {{"content", &content}}; }
  Types infer(Inference& operands) const override;
  bool has_effects() const override { return true; }
};

/// Returns the current content of a reference.
struct Read final : Define<Read, OnObjects> {
  static constexpr auto mnemonic = "read";
  std::vector<Dim> opened;

  std::vector<Attribute> attributes() override { return {{"opened", &opened}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return opened; }
  bool has_effects() const override { return true; }
};

/// Stores into a reference. The operands are (reference, value), and there are no results.
struct Write final : Define<Write, OnObjects> {
  static constexpr auto mnemonic = "write";

  Types infer(Inference& operands) const override;
  bool has_effects() const override { return true; }
};

/// Whether a node is in tail position: its results are its block's, and no node or requirement follows it.
bool ends_block(const graph::Node& node);

/// Returns the region of a function that a `closure` node made.
const graph::Block& body_of(Term function);

/// The free values and symbols of a node's regions, in order of first use.
struct Captures {
  std::vector<graph::Value*> values;
  std::vector<Dim> symbols;
};
Captures captures_of(const graph::Node& node);

/// Returns `x` retyped to `shape`, and requires that the dims are equal. A `?` keeps the dim of `x`. An
/// object is returned unchanged.
Term with_shape(Term x, const Shape& shape);

// The builders below apply `with_shape` to each tensor that goes into an object, so that it has the constant
// dims that the object's type declares.
Term closure(FreshSymbols& symbols, graph::Builder& builder, const ValueType& type,
             FunctionRef<Terms(const Terms&)> body);
/// Builds mutually recursive closures. `body` takes a function's index, all the functions, and that
/// function's arguments.
Terms recursive_closures(FreshSymbols& symbols, graph::Builder& builder, const Types& types,
                         FunctionRef<Terms(std::size_t, const Terms&, const Terms&)> body);
Terms call(FreshSymbols& symbols, Term function, const Terms& arguments);
Term construct(graph::Builder& builder, const ValueType& type, const std::string& constructor,
               const Terms& fields);
/// Builds a `match`. `body` takes a constructor's index and its fields.
Terms match(FreshSymbols& symbols, Term value, FunctionRef<Terms(std::size_t, const Terms&)> body);
Term reference(Term initial, const ValueType& content);
Term read(FreshSymbols& symbols, Term reference);
void write(Term reference, Term value);

}  // namespace ingot::ops
