#include "import/onnx/importer.hpp"

#include <set>

#include "import/onnx/survey.hpp"
#include "import/onnx/translator.hpp"

namespace ingot {
namespace onnx {
namespace {

using Shapes = std::map<std::string, Integers>;

/// Gives the inputs' dims their symbols. Dims of one name are one symbol, and each unnamed dim is its own.
class InputSymbols {
 public:
  explicit InputSymbols(const GraphProto& graph) {
    for (const ValueInfoProto& input : graph.inputs) {
      if (!input.type.shape) continue;
      for (const DimensionProto& dimension : *input.type.shape) taken_.emplace(dimension.name);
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

  Dim fresh(std::string_view input, std::size_t axis) {
    const std::string stem = fmt::format("{}_dim{}", is_identifier(input) ? input : "input", axis);
    std::string name = stem;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", stem, ++clashes_);
    return Dim::symbol(name);
  }

 private:
  std::set<std::string> taken_;
  /// For the names that Ingot keeps for itself.
  std::map<std::string_view, Dim> renamed_;
  int clashes_ = 0;
};

/// Makes a model's inputs and outputs those of a function, which has only tensors.
class Boundary {
 public:
  Boundary(const GraphProto& graph, const Shapes& shapes, graph::Function& function, graph::Builder& builder)
      : symbols_(graph), shapes_(shapes), function_(function), builder_(builder) {}

  Value add_input(const ValueInfoProto& input) {
    const TypeProto& type = input.type;
    if (!type.data_type) fail("it is not a tensor, a sequence of tensors, or an optional one of those");
    const Form form = form_of(type);
    const std::vector<std::string> names = form.part_names(input.name);
    ops::Types types;
    if (form.is_optional) types.push_back({DType::boolean});
    if (form.is_sequence) {
      types.push_back({to_dtype(*type.data_type), {symbols_.fresh(input.name, 0)}});
      types.push_back({DType::i64, {symbols_.fresh(input.name, 1), symbols_.fresh(input.name, 2)}});
    } else {
      types.push_back(tensor_type(input));
    }
    Terms parts;
    for (const TensorType& part : types)
      parts.push_back(builder_.term(function_.add_input(names[parts.size()], part)));
    return assemble({form}, parts).front();
  }

  /// The outputs have the forms that the model declares.
  Terms outputs(const GraphProto& graph, const Values& values, ops::FreshSymbols& symbols) {
    Terms parts;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& [name, type] = graph.outputs[i];
      const Value value = type.data_type && !type.is_optional ? unwrap(symbols, values[i]) : values[i];
      Form form = form_of(value);
      form.is_optional = form.is_optional || type.is_optional;
      function_.output_names = joined(std::move(function_.output_names), form.part_names(name));
      parts = joined(std::move(parts), take_apart(builder_, {value}, {form}));
    }
    return parts;
  }

  /// The values that the caller means to give to symbols.
  std::map<std::string, std::int64_t> intended_dims;

 private:
  TensorType tensor_type(const ValueInfoProto& input) {
    TensorType type{to_dtype(*input.type.data_type)};
    const auto given = shapes_.find(std::string(input.name));
    if (!input.type.shape && given == shapes_.end())
      fail("the model gives it no shape; give one with --shape, or with `shapes` in Python");
    const Integers extents = given != shapes_.end() ? given->second : Integers();
    const auto dimensions = input.type.shape.value_or(std::vector<DimensionProto>(extents.size()));
    if (dimensions.size() > highest_rank)
      fail("it has {} axes, and the limit is {}", dimensions.size(), highest_rank);
    for (DimensionProto dimension : dimensions) {
      const std::size_t axis = type.rank();
      // What stands in for an absent tensor must not decide the dims of others.
      if (input.type.is_optional) dimension.name = {};
      const Dim& dim = type.shape.emplace_back(symbols_.dim(dimension, input.name, axis));
      if (dim.is_symbol() && axis < extents.size()) intended_dims.emplace(dim.name(), extents[axis]);
    }
    type.bytes();  // throws if it overflows
    return type;
  }

  InputSymbols symbols_;
  const Shapes& shapes_;
  graph::Function& function_;
  graph::Builder& builder_;
};

graph::Function translate_model(const ModelProto& model, const TensorReader& tensors, const Shapes& shapes,
                                std::int64_t size, Choices& choices) {
  if (model.graph.outputs.empty()) fail("the model has no outputs");
  graph::Function function;
  Translator translator(model, tensors, function, size, choices);
  Boundary boundary(model.graph, shapes, function, translator.builder);
  const Names initializers = model.graph.initializer_names();
  const std::set<std::string_view> has_initializer(initializers.begin(), initializers.end());
  Scope inputs;
  for (const ValueInfoProto& input : model.graph.inputs) {
    if (has_initializer.contains(input.name) && !shapes.contains(std::string(input.name))) continue;
    in_context([&] { return "input " + quote(input.name); },
               [&] { inputs.emplace(input.name, boundary.add_input(input)); });
  }
  choices.intended_dims = boundary.intended_dims;
  const Values outputs = translator.translate(model.graph, std::move(inputs));
  translator.builder.yield(boundary.outputs(model.graph, outputs, translator.symbols));
  return function;
}

/// Where a model fails after a choice between branches, other choices get a try. If none helps, the first
/// fault is the one to report.
graph::Function translate_model(const ModelProto& model, const TensorReader& tensors, const Shapes& shapes,
                                std::int64_t size) {
  std::optional<std::string> fault;
  for (Choices choices; true;) {
    try {
      return translate_model(model, tensors, shapes, size, choices);
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      if (!fault) fault = error.what();
      if (!choices.revise()) throw Error(*fault);
    }
  }
}

graph::Program import_model(SharedBytes bytes, const std::string& name, const std::filesystem::path& path,
                            const Shapes& shapes) {
  const ModelProto model = decode_model(bytes.text(), name);
  const std::int64_t size = survey(model, name);
  graph::Program program;
  program.functions.push_back(in_context(
      [&] { return name; }, [&] { return translate_model(model, {std::move(bytes), path}, shapes, size); }));
  return program;
}

}  // namespace
}  // namespace onnx

graph::Program import_onnx(const std::filesystem::path& path, const onnx::Shapes& shapes) {
  return onnx::import_model(read_file(path), path.string(), path, shapes);
}

graph::Program import_onnx(SharedBytes bytes, const std::string& name, const onnx::Shapes& shapes) {
  return onnx::import_model(std::move(bytes), name, {}, shapes);
}

std::pair<std::string, Tensor> import_onnx_tensor(const std::filesystem::path& path) {
  const SharedBytes bytes = read_file(path);
  return in_context([&] { return "cannot read " + path.string() + " as an ONNX tensor"; },
                    [&] {
                      const onnx::TensorProto tensor = onnx::decode_tensor(bytes.text());
                      return std::pair(std::string(tensor.name),
                                       onnx::TensorReader(bytes, path).read(tensor));
                    });
}

}  // namespace ingot
