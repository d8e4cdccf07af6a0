// The values on an ONNX graph's edges: tensors, sequences and optionals. Graph IR has only tensors, so a
// value crosses a branch, a loop or the model's boundary flattened into *parts*. Those are a flag if it is
// optional, and then the tensor, the tensors of a packed sequence, or a polymorphic tensor and its rank.
#pragma once

#include <functional>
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

  /// Returns a boolean scalar that is true if this case holds.
  Term is(std::size_t number) const;
};

/// What is known of a polymorphic tensor in one case.
struct Case {
  Shape shape;
  /// The elements of a small integer tensor.
  std::optional<std::vector<Dim>> values;

  friend bool operator==(const Case&, const Case&) = default;
};

/// A tensor whose rank depends on the branches that a run takes. No operator sees one (ranks/cases.hpp).
struct Polymorphic {
  /// The tensor, with leading axes of extent 1 up to the highest of its ranks.
  Term padded;
  std::shared_ptr<const Selector> selector;
  /// The cases that can hold, by their numbers.
  std::map<std::size_t, Case> cases;
};

struct Value {
  /// Constructs an omitted input or output.
  Value() = default;
  Value(Term tensor) : contents(tensor) {}
  Value(Sequence sequence) : contents(std::move(sequence)) {}
  Value(Polymorphic polymorphic) : contents(std::move(polymorphic)) {}

  bool is_given() const { return !std::holds_alternative<Term>(contents) || std::get<Term>(contents); }
  const Polymorphic* polymorphic() const { return std::get_if<Polymorphic>(&contents); }
  /// `tensor` and `sequence` throw if the value is of another kind.
  Term tensor() const;
  const Sequence& sequence() const;
  /// Returns the tensor, or `Polymorphic::padded`.
  Term padded() const { return polymorphic() != nullptr ? polymorphic()->padded : std::get<Term>(contents); }

  std::variant<Term, Sequence, Polymorphic> contents;
  /// A boolean scalar, which only an optional has. If it is false, the contents mean nothing.
  Term is_present;
};

using Values = std::vector<Value>;

/// Throws unless each value is a tensor.
inline Terms tensors_of(const Values& values) { return mapped(values, std::mem_fn(&Value::tensor)); }

/// Adds or drops leading axes of extent 1.
Term at_rank(Term x, std::int64_t rank);

/// Returns the contents of an optional, and makes a run fail if they are absent. Any other value is
/// unchanged.
Value unwrap(ops::FreshSymbols& symbols, Value value);

/// The structure of a value, which says what its parts are.
struct Form {
  bool is_optional = false;
  bool is_sequence = false;
  /// The rank of a sequence's tensors, or of a declared tensor type, if it is known.
  std::optional<std::int64_t> rank;
  /// The ranks that a tensor may have. If there are several, its parts are the tensor, padded to the highest
  /// with leading axes of extent 1, and its true rank as an i64 scalar.
  Ranks ranks{};
  /// Whether the parts are inputs or outputs of the model, which leave out a sequence's offsets.
  bool is_external = false;

  /// Returns the names that the parts have as inputs or outputs of the model.
  std::vector<std::string> part_names(std::string_view name) const;
};

using Forms = std::vector<Form>;

Form form_of(const Value& value);
Form form_of(const TypeProto& type);

/// Flattens values into their parts. A value that is not optional also fits an optional form.
Terms take_apart(graph::Builder& builder, const Values& values, const Forms& forms);
/// Rebuilds values from their parts, and ignores any further parts.
Values assemble(const Forms& forms, const Terms& parts);

}  // namespace ingot::onnx
