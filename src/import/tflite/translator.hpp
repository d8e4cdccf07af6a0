#pragma once

#include "import/lowerings.hpp"
#include "import/tflite/model.hpp"

namespace ingot::tflite {

using graph::Term;
using graph::Terms;

/// The tensors of one run of a subgraph, as the file types them: a quantized one is its codes.
class Frame {
 public:
  /// `names_weights` is for the one subgraph whose constants are built just once.
  Frame(const Subgraph& subgraph, graph::Builder& builder, bool names_weights = false);

  const Subgraph& subgraph() const { return subgraph_; }
  /// Refuses a tensor that Ingot cannot use.
  const TensorInfo& info(std::int64_t tensor) const;
  /// A constant is built when it is first read, and so is a variable, which starts at zero.
  Term read(std::int64_t tensor);
  bool is_written(std::int64_t tensor) const { return terms_.contains(tensor); }
  void write(std::int64_t tensor, Term value) { terms_[tensor] = value; }

 private:
  const Subgraph& subgraph_;
  graph::Builder& builder_;
  std::map<std::int64_t, Term> terms_;
  /// How many tensors have each name.
  std::map<std::string_view, int> namesakes_;
};

/// A resource variable.
struct Resource {
  std::string name;
  Term value;
  /// Whether the caller gives its first value, in place of the model's initializer.
  bool is_input = false;
};

class Translator {
 public:
  Translator(const Model& model, graph::Function& function);

  /// Builds the operations of a frame whose inputs have been written, and gives its outputs.
  Terms run(Frame& frame);
  Terms call(std::int64_t subgraph, const Terms& arguments);

  /// The place of a variable among `resources`, which is what its handle holds.
  std::int64_t resource_number(std::string_view name);

  const Model& model;
  Lowerings lowerings;
  graph::Builder& builder;
  std::vector<Resource> resources;
  /// The block in which variables can be assigned.
  const graph::Block& outermost;
  bool is_initializing = false;

 private:
  std::int64_t allowance_ = 20'000;
};

}  // namespace ingot::tflite
