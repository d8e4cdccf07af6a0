// TFLite has two kinds of state. A resource variable is read and assigned through a handle, and gets its
// first value from a subgraph that CALL_ONCE runs. A variable tensor belongs to a recurrent operator, and
// starts at zero.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "frontend/tflite/model.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::tflite {

using graph::Term;
using graph::Terms;

/// Returns the scalar that a variable tensor is first filled with. LiteRT uses the zero point for int8, and
/// otherwise 0.
Tensor initial_element(const TensorInfo& variable);

/// An analysis that runs before translation. It numbers a model's variables, and finds which of them each
/// subgraph writes.
class VariableSurvey {
 public:
  struct Entry {
    std::string_view name;
    /// The variable tensor, or null for a resource variable.
    const TensorInfo* tensor = nullptr;
    /// The tensors that are known to be assigned to a resource variable.
    std::vector<const TensorInfo*> assigned{};
  };

  /// The calls between the model's subgraphs must have no cycle.
  explicit VariableSurvey(const Model& model);

  const std::vector<Entry>& entries() const { return entries_; }
  /// The subgraphs that run once, before the first call.
  const Integers& initializers() const { return initializers_; }

  /// Returns the number of the variable that a VAR_HANDLE refers to.
  std::size_t number_of(const Operation& handle) const;
  /// Returns the number of a variable tensor, and nothing for an ordinary tensor.
  std::optional<std::size_t> number_of(const TensorInfo& tensor) const;
  /// Returns the variable tensors of these subgraphs, and the resource variables that running them may
  /// change.
  std::set<std::size_t> written_by(const Integers& subgraphs) const;

 private:
  struct Writes {
    std::set<std::size_t> variables;
    /// A handle that is an argument of a subgraph may be that of any resource variable.
    bool has_unknown_handle = false;
  };

  const Writes& visit(std::int64_t index);

  const Model& model_;
  std::vector<Entry> entries_;
  Integers initializers_;
  /// The numbers of the resource variables, by container and shared name.
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> resources_;
  std::map<const TensorInfo*, std::size_t> tensors_;
  std::map<std::int64_t, Writes> writes_;
};

/// The current value of each variable during translation, in its stored type. This turns assignments into
/// SSA.
class Variables {
 public:
  /// Declares a variable tensor as a variable of the function, and returns its value on entry.
  using Declare = std::function<Term(std::size_t number, const Shape& shape)>;

  Variables(const VariableSurvey& survey, graph::Builder& builder, Declare declare);

  const VariableSurvey& survey() const { return survey_; }

  /// Returns a variable's value, or a null term if it has none yet.
  Term operator[](std::size_t number) const { return values_[number]; }
  /// Sets the value that a resource variable has on entry. Unless it `is_initialized`, the model must
  /// assign it before it reads it.
  void start(std::size_t number, Term value, bool is_initialized);
  /// A variable tensor is declared when it is first read, with `rows` along its first axis if that is given.
  Term read(std::size_t number, const std::optional<Dim>& rows = std::nullopt);
  void write(std::size_t number, Term value);
  /// Resets the variable tensors of an operator's subgraphs, which LiteRT does whenever that operator runs.
  /// Only the entry subgraph's variable tensors keep their values between calls.
  void restart_tensors(const Integers& subgraphs);

  /// A loop or a branch passes the variables that its subgraphs write as extra arguments and results. `pack`
  /// appends their values to `values`, and `unpack` removes them and makes them the current ones.
  Terms pack(const Integers& subgraphs, Terms values) const;
  Terms unpack(const Integers& subgraphs, Terms values);

 private:
  std::vector<std::size_t> carried_by(const Integers& subgraphs) const;
  bool is_in_region() const { return &builder_.block() != &outermost_; }

  const VariableSurvey& survey_;
  graph::Builder& builder_;
  const graph::Block& outermost_;
  Declare declare_;
  Terms values_;
  /// The resource variables that have neither an initializer nor, so far, an assignment.
  std::set<std::size_t> unassigned_;
};

}  // namespace ingot::tflite
