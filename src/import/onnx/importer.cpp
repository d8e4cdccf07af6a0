#include "import/onnx/importer.hpp"

#include <set>

#include "import/onnx/operators.hpp"

namespace ingot {
namespace onnx {
namespace {

using Shapes = std::map<std::string, Integers>;

/// Gives the inputs' dims their symbols. Dims of one name are one symbol, and each unnamed dim is its own.
class InputSymbols {
 public:
  explicit InputSymbols(const GraphProto& graph) {
    for (const ValueInfoProto& input : graph.inputs) {
      if (!input.shape) continue;
      for (const DimensionProto& dimension : *input.shape) taken_.emplace(dimension.name);
    }
  }

  Dim dim(const DimensionProto& dimension, std::string_view input, std::size_t axis) {
    if (dimension.value > dim_range.high)
      fail("its dim {} is past the limit of {}", dimension.value, dim_range.high);
    if (dimension.value >= 0) return dimension.value;
    const std::string_view name = dimension.name;
    if (contains(Names{"", "?", "-1", "None"}, name)) return fresh(input, axis);
    if (!name.starts_with('#')) return Dim::symbol(std::string(name));
    if (!renamed_.contains(name)) renamed_.emplace(name, fresh(input, axis));
    return renamed_.at(name);
  }

 private:
  Dim fresh(std::string_view input, std::size_t axis) {
    const std::string stem = fmt::format("{}_dim{}", is_identifier(input) ? input : "input", axis);
    std::string name = stem;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", stem, ++clashes_);
    return Dim::symbol(name);
  }

  std::set<std::string> taken_;
  /// For the names that Ingot keeps for itself.
  std::map<std::string_view, Dim> renamed_;
  int clashes_ = 0;
};

TensorType input_type(const ValueInfoProto& input, const Shapes& shapes, InputSymbols& symbols) {
  if (!input.data_type) fail("it is not a tensor");
  TensorType type{to_dtype(*input.data_type)};
  const auto given = shapes.find(std::string(input.name));
  if (!input.shape && given == shapes.end())
    fail("the model gives it no shape; give one with --shape, or with `shapes` in Python");
  const auto dimensions = input.shape ? *input.shape : std::vector<DimensionProto>(given->second.size());
  if (dimensions.size() > highest_rank)
    fail("it has {} axes, and the limit is {}", dimensions.size(), highest_rank);
  for (const DimensionProto& dimension : dimensions)
    type.shape.push_back(symbols.dim(dimension, input.name, type.rank()));
  type.bytes();  // throws if it overflows
  return type;
}

graph::Function translate_model(const ModelProto& model, TensorReader tensors, const Shapes& shapes) {
  graph::Function function;
  InputSymbols symbols(model.graph);
  for (const ValueInfoProto* input : true_inputs(model.graph)) {
    in_context([&] { return "input " + quote(input->name); },
               [&] { function.add_input(std::string(input->name), input_type(*input, shapes, symbols)); });
  }
  if (model.graph.outputs.empty()) fail("the model has no outputs");
  function.output_names.assign(model.graph.outputs.begin(), model.graph.outputs.end());

  Translator translator(model, std::move(tensors), function);
  graph::Builder& builder = translator.builder;
  builder.yield(translator.translate(model.graph, builder.terms(function.body->arguments())));
  return function;
}

graph::Program import_model(SharedBytes bytes, const std::string& name, const std::filesystem::path& path,
                            const Shapes& shapes) {
  const ModelProto model = decode_model(bytes.text(), name);
  refuse_unknown_operators(model, name);
  graph::Program program;
  program.functions.push_back(in_context(
      [&] { return name; }, [&] { return translate_model(model, {std::move(bytes), path}, shapes); }));
  return program;
}

}  // namespace
}  // namespace onnx

graph::Program import_onnx(const std::filesystem::path& path, const onnx::Shapes& shapes) {
  return onnx::import_model(map_file(path), path.string(), path, shapes);
}

graph::Program import_onnx(SharedBytes bytes, const std::string& name, const onnx::Shapes& shapes) {
  return onnx::import_model(std::move(bytes), name, {}, shapes);
}

std::pair<std::string, Tensor> import_onnx_tensor(const std::filesystem::path& path) {
  const SharedBytes bytes = map_file(path);
  return onnx::in_context([&] { return "cannot read " + path.string() + " as an ONNX tensor"; },
                          [&] {
                            const onnx::TensorProto tensor = onnx::decode_tensor(bytes.text());
                            return std::pair(std::string(tensor.name),
                                             onnx::TensorReader(bytes, path).read(tensor));
                          });
}

}  // namespace ingot
