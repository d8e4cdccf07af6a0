#pragma once

#include "frontend/lowerings/lowerings.hpp"
#include "frontend/tflite/variables.hpp"

namespace ingot::tflite {

class Translator;

/// The tensors of one run of a subgraph, as the file types them: a quantized one is its codes.
class Frame {
 public:
  /// `names_weights` is for the one subgraph whose constants are built just once.
  Frame(const Subgraph& subgraph, Translator& translator, bool names_weights = false);

  const Subgraph& subgraph() const { return subgraph_; }
  /// Refuses a tensor that Ingot cannot use.
  const TensorInfo& info(std::int64_t tensor) const;
  /// A constant is built when it is first read.
  Term read(std::int64_t tensor);
  void write(std::int64_t tensor, Term value);

 private:
  const Subgraph& subgraph_;
  Translator& translator_;
  std::map<std::int64_t, Term> terms_;
  /// How many tensors have each name.
  std::map<std::string_view, int> namesakes_;
};

class Translator {
 public:
  Translator(const Model& model, const VariableSurvey& survey, graph::Function& function,
             Variables::Declare declare);

  /// Builds the operations of a frame whose inputs have been written, and gives its outputs.
  Terms run(Frame& frame);
  Terms call(std::int64_t subgraph, const Terms& arguments);

  const Model& model;
  const graph::Function& function;
  Lowerings lowerings;
  graph::Builder& builder;
  Variables variables;

 private:
  std::int64_t allowance_ = 20'000;
};

}  // namespace ingot::tflite
