// Operators on objects (support/object_type.hpp). Where a tensor comes out of one, the operator lists a fresh
// symbol for each `?`, in order, as `opened`.
#pragma once

#include "ir/ops/control.hpp"
#include "support/object_type.hpp"

namespace ingot::ops {

class OnObjects : public graph::Operator {
 public:
  bool takes_objects() const override { return true; }
};

/// Makes a function of each region, which may use any value and symbol around it. Those of a recursive one
/// take all the functions first, and then their parameters.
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

/// (function, arguments...)
struct Call final : Define<Call, OnObjects> {
  static constexpr auto mnemonic = "call";
  std::vector<Dim> opened;

  std::vector<Attribute> attributes() override { return {{"opened", &opened}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return opened; }
  bool has_effects() const override { return true; }
};

/// A value of a data type, from a constructor's fields.
struct Construct final : Define<Construct, OnObjects> {
  static constexpr auto mnemonic = "construct";
  ValueType type;
  std::string constructor;

  std::vector<Attribute> attributes() override { return {{"type", &type}, {"constructor", &constructor}}; }
  Types infer(Inference& operands) const override;
  /// The constructor's place among those of the type.
  std::size_t number() const;
};

/// Has a region for each constructor of its operand's type, and runs that of the value on its fields. Results
/// join as those of `if` do.
struct Match final : Define<Match, OnObjects> {
  static constexpr auto mnemonic = "match";
  std::vector<Dim> opened;
  std::vector<Dim> joins;

  std::vector<Attribute> attributes() override { return {{"opened", &opened}, {"joins", &joins}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return joins; }
  std::vector<Dim> region_symbols() const override { return opened; }
};

/// A new cell, which starts with the operand.
struct Reference final : Define<Reference, OnObjects> {
  static constexpr auto mnemonic = "reference";
  ValueType content;

  std::vector<Attribute> attributes() override { return {{"content", &content}}; }
  Types infer(Inference& operands) const override;
  bool has_effects() const override { return true; }
};

struct Read final : Define<Read, OnObjects> {
  static constexpr auto mnemonic = "read";
  std::vector<Dim> opened;

  std::vector<Attribute> attributes() override { return {{"opened", &opened}}; }
  Types infer(Inference& operands) const override;
  std::vector<Dim> defined_symbols() const override { return opened; }
  bool has_effects() const override { return true; }
};

/// (reference, value). It has no results.
struct Write final : Define<Write, OnObjects> {
  static constexpr auto mnemonic = "write";

  Types infer(Inference& operands) const override;
  bool has_effects() const override { return true; }
};

/// Whether a node's results are those of its block, with nothing left to do or check.
bool ends_block(const graph::Node& node);

/// The values that a node's regions use from outside, and the symbols, in order of first use.
struct Captures {
  std::vector<graph::Value*> values;
  std::vector<Dim> symbols;
};
Captures captures_of(const graph::Node& node);

/// `x` with this shape, which it is required to have. A `?` keeps its dim. An object stays as it is.
Term with_shape(Term x, const Shape& shape);

// Each of these gives what goes into an object the constant dims that its place wants.
Term closure(FreshSymbols& symbols, graph::Builder& builder, const ValueType& type,
             FunctionRef<Terms(const Terms&)> body);
/// `body` takes the number of a function, all the functions, and that one's arguments.
Terms recursive_closures(FreshSymbols& symbols, graph::Builder& builder, const Types& types,
                         FunctionRef<Terms(std::size_t, const Terms&, const Terms&)> body);
Terms call(FreshSymbols& symbols, Term function, const Terms& arguments);
Term construct(graph::Builder& builder, const ValueType& type, const std::string& constructor,
               const Terms& fields);
/// `body` takes the number of a constructor, and its fields.
Terms match(FreshSymbols& symbols, Term value, FunctionRef<Terms(std::size_t, const Terms&)> body);
Term reference(Term initial, const ValueType& content);
Term read(FreshSymbols& symbols, Term reference);
void write(Term reference, Term value);

}  // namespace ingot::ops
