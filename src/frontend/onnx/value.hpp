// What flows along an ONNX graph's edges. Graph IR has only tensors, so a value crosses a branch, a loop or
// the model's boundary as its parts: a flag if it is optional, and then a tensor or the two of a packed
// sequence.
#pragma once

#include "frontend/onnx/proto.hpp"
#include "frontend/onnx/sequence.hpp"

namespace ingot::onnx {

/// Tells at run time which of `count` cases holds.
struct Selector {
  /// An i64 scalar, or for two cases a boolean one that is true in case 0.
  Term index;
  std::size_t count;
  /// The case that the intended dims lead to, or typical ones.
  std::size_t likely = 0;

  /// A boolean scalar.
  Term is(std::size_t number) const;
};

/// What is known of a polymorphic tensor in one case.
struct Case {
  Shape shape;
  /// The elements of a small integer tensor.
  std::optional<std::vector<Dim>> values;

  friend bool operator==(const Case&, const Case&) = default;
};

/// A tensor whose rank depends on the branches that a run takes. No operator sees one: see cases.hpp.
struct Polymorphic {
  /// The tensor, with leading axes of extent 1 up to the highest of its ranks.
  Term padded;
  std::shared_ptr<const Selector> selector;
  /// By number, those that can hold.
  std::map<std::size_t, Case> cases;
};

struct Value {
  /// One that is left out.
  Value() = default;
  Value(Term tensor) : contents(tensor) {}
  Value(Sequence sequence) : contents(std::move(sequence)) {}

  bool is_given() const { return !std::holds_alternative<Term>(contents) || std::get<Term>(contents); }
  const Polymorphic* polymorphic() const { return std::get_if<Polymorphic>(&contents); }
  /// These refuse a value of any other kind.
  Term tensor() const;
  const Sequence& sequence() const;

  std::variant<Term, Sequence, Polymorphic> contents;
  /// Only an optional has this boolean scalar. Where it is false, the contents mean nothing.
  Term is_present;
};

using Values = std::vector<Value>;

/// The contents of an optional, which a run checks to be there. Any other value is itself.
Value unwrap(ops::FreshSymbols& symbols, Value value);

/// What it takes to put a value together from its parts.
struct Form {
  bool is_optional = false;
  bool is_sequence = false;
  /// Of a sequence's tensors.
  std::optional<std::int64_t> rank;

  /// As the model's inputs or outputs.
  std::vector<std::string> part_names(std::string_view name) const;
};

using Forms = std::vector<Form>;

Form form_of(const Value& value);
Form form_of(const TypeProto& type);

/// Any value fits a form that is optional.
Terms take_apart(graph::Builder& builder, const Values& values, const Forms& forms);
/// Leaves any parts past those that the forms need.
Values assemble(const Forms& forms, const Terms& parts);

}  // namespace ingot::onnx
