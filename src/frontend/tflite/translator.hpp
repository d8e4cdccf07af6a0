// Translates a subgraph into Graph IR, one operation at a time. A call of another subgraph is inlined.
#pragma once

#include "frontend/lowerings/control.hpp"
#include "frontend/tflite/variables.hpp"

namespace ingot::tflite {

using namespace lowerings;

class Translator;

/// The values of a subgraph's tensors in one call of it. They have their stored types, so a quantized tensor
/// is its integers.
class Frame {
 public:
  /// With `names_weights`, constants keep their names, by which a trainer finds them. That suits only the
  /// entry subgraph, since the constants of any other may be built several times.
  Frame(const Subgraph& subgraph, Translator& translator, bool names_weights = false);

  const Subgraph& subgraph() const { return subgraph_; }
  /// Throws if Ingot does not support the tensor.
  const TensorInfo& info(std::int64_t tensor) const;
  /// Returns a tensor's value. A constant is built when it is first read.
  Term read(std::int64_t tensor);
  void write(std::int64_t tensor, Term value);

 private:
  const Subgraph& subgraph_;
  Translator& translator_;
  std::map<std::int64_t, Term> terms_;
  /// How many tensors have each name.
  std::map<std::string_view, int> name_counts_;
};

class Translator {
 public:
  Translator(const Model& model, const VariableSurvey& survey, graph::Function& function,
             Variables::Declare declare);

  /// Builds the operations of a frame whose inputs have been written, and returns its outputs.
  Terms run(Frame& frame);
  Terms call(std::int64_t subgraph, const Terms& arguments);

  const Model& model;
  const graph::Function& function;
  graph::Builder builder;
  FreshSymbols symbols;
  Variables variables;

 private:
  /// How many more operations may be translated. A loop's body is translated again until its types reach a
  /// fixed point, which takes exponential time in the depth of nesting.
  std::int64_t budget_ = 20'000;
};

}  // namespace ingot::tflite
