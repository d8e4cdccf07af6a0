// What flows along an ONNX graph's edges. Graph IR has only tensors, so a value crosses a branch, a loop or
// the model's boundary as its parts: a flag if it is optional, and then a tensor or the two of a packed
// sequence.
#pragma once

#include <set>

#include "frontend/onnx/proto.hpp"
#include "frontend/onnx/sequence.hpp"

namespace ingot::onnx {

using Ranks = std::set<std::int64_t>;

/// Tells at run time which case of a polymorphic value holds.
struct Selector {
  /// The number of the case, as an i64 scalar. With two cases it may be a boolean that is true in case 0.
  Term index;
  /// The numbers of all the cases.
  std::vector<std::size_t> numbers;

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
  /// Returns the tensor, or `Polymorphic::padded`.
  Term padded() const { return polymorphic() != nullptr ? polymorphic()->padded : std::get<Term>(contents); }

  std::variant<Term, Sequence, Polymorphic> contents;
  /// Only an optional has this boolean scalar. Where it is false, the contents mean nothing.
  Term is_present;
};

using Values = std::vector<Value>;

/// Adds or drops leading axes of extent 1.
Term at_rank(Term x, std::int64_t rank);

/// The contents of an optional, which a run checks to be there. Any other value is itself.
Value unwrap(ops::FreshSymbols& symbols, Value value);

/// What it takes to put a value together from its parts.
struct Form {
  bool is_optional = false;
  bool is_sequence = false;
  /// Of a sequence's tensors.
  std::optional<std::int64_t> rank;
  /// The ranks that a tensor may have. If there are several, its parts are the tensor, padded to the highest
  /// with leading axes of extent 1, and its true rank as an i64 scalar.
  Ranks ranks{};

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
