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

/// The scalar that fills a variable tensor at first. LiteRT takes the zero point for int8, and otherwise 0.
Tensor initial_element(const TensorInfo& variable);

/// What the file says of its variables, found before anything is translated. A variable is known by its
/// number.
class VariableSurvey {
 public:
  struct Entry {
    std::string_view name;
    /// Null for a resource variable.
    const TensorInfo* tensor = nullptr;
    /// The tensors that are known to be assigned to a resource variable.
    std::vector<const TensorInfo*> assigned{};
  };

  /// The calls between the model's subgraphs must have no cycle.
  explicit VariableSurvey(const Model& model);

  const std::vector<Entry>& entries() const { return entries_; }
  /// The subgraphs that run once, before the first call.
  const Integers& initializers() const { return initializers_; }

  /// Takes a VAR_HANDLE.
  std::size_t number_of(const Operation& handle) const;
  /// Nothing for an ordinary tensor.
  std::optional<std::size_t> number_of(const TensorInfo& tensor) const;
  /// The variable tensors of these subgraphs, and the resource variables that running them may change.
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
  /// The key is a container and a name.
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> resources_;
  std::map<const TensorInfo*, std::size_t> tensors_;
  std::map<std::int64_t, Writes> writes_;
};

/// What each variable holds at the place that is being built, as the file types it.
class Variables {
 public:
  /// Makes a variable tensor one of the function's variables, with that shape, and gives its value.
  using Declare = std::function<Term(std::size_t number, const Shape& shape)>;

  Variables(const VariableSurvey& survey, graph::Builder& builder, Declare declare);

  const VariableSurvey& survey() const { return survey_; }

  /// No term if it has no value.
  Term operator[](std::size_t number) const { return values_[number]; }
  /// Gives a resource variable the value that a call starts with. Unless it `is_initialized`, the model must
  /// assign it before it reads it.
  void start(std::size_t number, Term value, bool is_initialized);
  /// A variable tensor is declared when it is first read, with `rows` along its first axis if that is given.
  Term read(std::size_t number, const std::optional<Dim>& rows = std::nullopt);
  void write(std::size_t number, Term value);
  /// As in LiteRT, the variable tensors of an operator's subgraphs start again whenever that operator runs.
  /// Only those of the entry last between calls.
  void restart_tensors(const Integers& subgraphs);

  /// Regions see no assignments, so the variables that their subgraphs write pass in and out behind the other
  /// values. `pack` appends them, and `unpack` takes them off again as their current values.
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
