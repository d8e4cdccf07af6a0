// Imports a model in four steps: decode the protobuf (proto.hpp), validate its structure (validation.hpp),
// choose symbols for the inputs' dims (dim_names/), and translate its nodes (translator.hpp). This file also
// turns the model's inputs and outputs into those of a function.
#include "frontend/onnx/importer.hpp"

#include <set>

#include "frontend/onnx/dim_names/sharing.hpp"
#include "frontend/onnx/proto.hpp"
#include "frontend/onnx/translator.hpp"
#include "ir/graph/labels.hpp"

namespace ingot {
namespace onnx {
namespace {

using Shapes = std::map<std::string, Integers>;

/// Gives the inputs' dims their symbols. Each axis has its own, unless `renaming` replaces that by another's.
class InputSymbols {
 public:
  InputSymbols(const GraphProto& graph, Renaming renaming) : renaming_(std::move(renaming)) {
    for (const ValueInfoProto& input : graph.inputs) {
      if (!input.type.shape) continue;
      for (const DimensionProto& dimension : *input.type.shape) taken_.emplace(dimension.name);
    }
  }

  /// Returns the dim of an axis before any renaming: a constant, or a new symbol.
  Dim own_dim(const DimensionProto& dimension, std::string_view input, std::size_t axis) {
    if (dimension.value > dim_range.high)
      fail("its dim {} is past the limit of {}", dimension.value, dim_range.high);
    if (dimension.value >= 0) return dimension.value;
    const std::string name(dimension.name);
    if (contains(Names{"", "?", "-1", "None"}, name)) return fresh(input, axis);
    if (const auto label = labels_.find(name); label != labels_.end())
      return claim_unique_symbol(fmt::format("{}{}{}", label->second, graph::label_end, stem_of(input)));
    const bool is_reserved = name.find(graph::label_end) != std::string::npos;
    return Dim::symbol(labels_[name] = is_reserved ? fresh(input, axis).name() : name);
  }

  Dim shared(const Dim& own) const {
    const auto found = own.is_symbol() ? renaming_.find(own.name()) : renaming_.end();
    return found != renaming_.end() ? Dim::symbol(found->second) : own;
  }

  Dim fresh(std::string_view input, std::size_t axis) {
    return claim_unique_symbol(fmt::format("{}_dim{}", stem_of(input), axis));
  }

 private:
  static std::string_view stem_of(std::string_view input) { return is_identifier(input) ? input : "input"; }

  Dim claim_unique_symbol(const std::string& stem) {
    std::string name = stem;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", stem, ++clashes_);
    return Dim::symbol(name);
  }

  Renaming renaming_;
  std::set<std::string> taken_;
  /// The label of each dim name seen so far. The two differ only if the name contains the reserved '#'.
  std::map<std::string, std::string> labels_;
  int clashes_ = 0;
};

/// One translation of a model's main graph to a function. Among its inputs and outputs, a sequence or an
/// optional becomes several tensors.
class ModelTranslation {
 public:
  /// Adds the inputs. One that has an initializer is a constant, unless the caller gives it a shape.
  ModelTranslation(const ModelProto& model, TensorReader& tensors, const Shapes& shapes, std::int64_t size,
                   const Renaming& renaming)
      : translator(model, tensors, function, size),
        graph_(model.graph),
        symbols_(model.graph, renaming),
        shapes_(shapes) {
    const Names initializers = graph_.initializer_names();
    const std::set<std::string_view> has_initializer(initializers.begin(), initializers.end());
    for (const ValueInfoProto& input : graph_.inputs) {
      if (has_initializer.contains(input.name) && !shapes_.contains(std::string(input.name))) continue;
      in_context([&] { return "input " + quote(input.name); },
                 [&] { inputs_.emplace(input.name, add_input(input)); });
    }
  }

  /// Adds the nodes and the outputs. `uses_solver` asks for a `DimSolver`, which keeps dims short where many
  /// axes have symbols of their own.
  graph::Function finish(bool uses_solver) {
    if (uses_solver) translator.solver.emplace(function.input_symbols());
    add_outputs(translator.translate(graph_, std::move(inputs_)));
    translator.check_budget();
    return std::move(function);
  }

  graph::Function function;
  Translator translator;
  /// The extents that the caller's shapes give to the inputs' symbols.
  GivenDims given_dims;

 private:
  /// An output is optional if the model declares so, and otherwise has the form of its value.
  void add_outputs(const Values& values) {
    Terms parts;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& [name, type, metadata] = graph_.outputs[i];
      if (name.ends_with(graph::rank_suffix))
        fail("the output {} needs another name, since {} is reserved", quote(name),
             quote(graph::rank_suffix));
      const Value value =
          type.data_type && !type.is_optional ? unwrap(translator.symbols, values[i]) : values[i];
      Form form = form_of(value);
      form.is_optional = form.is_optional || type.is_optional;
      form.is_external = true;
      function.output_names = joined(std::move(function.output_names), form.part_names(name));
      parts = joined(std::move(parts), take_apart(translator.builder, {value}, {form}));
    }
    translator.builder.yield(parts);
  }

  Value add_input(const ValueInfoProto& input) {
    const TypeProto& type = input.type;
    if (!type.data_type) fail("it is not a tensor, a sequence of tensors, or an optional one of those");
    Form form = form_of(type);
    form.is_external = true;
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
      parts.push_back(translator.builder.term(function.add_input(names[parts.size()], part)));
    return assemble({form}, parts).front();
  }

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
      // The placeholder for an absent tensor must not determine the dims of other inputs.
      if (input.type.is_optional) dimension.name = {};
      const Dim& dim =
          type.shape.emplace_back(symbols_.shared(symbols_.own_dim(dimension, input.name, axis)));
      if (dim.is_symbol() && axis < extents.size()) given_dims.emplace(dim.name(), extents[axis]);
    }
    type.bytes();  // throws if it overflows
    return type;
  }

  const GraphProto& graph_;
  InputSymbols symbols_;
  const Shapes& shapes_;
  Scope inputs_;
};

/// Translates a model to an entry point and, if it needs one, a general version. See dim_names/sharing.hpp.
graph::Program translate_model(const ModelProto& model, TensorReader& tensors, const Shapes& shapes,
                               std::int64_t size) {
  if (model.graph.outputs.empty()) fail("the model has no outputs");
  const auto start = [&](const Renaming& renaming) {
    return ModelTranslation(model, tensors, shapes, size, renaming);
  };
  graph::Program program;
  ModelTranslation trial = start({});
  if (graph::labels_of(trial.function).size() == trial.function.input_symbols().size()) {
    program.functions.push_back(trial.finish(false));
    return program;
  }

  DimSharing sharing = share_by_name(trial.function, trial.given_dims);
  graph::Function general;
  try {
    general = trial.finish(true);
    sharing = share_dims(general, *trial.translator.solver, trial.given_dims);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the names then count as constraints
  }
  program.functions.push_back(start(sharing.expected).finish(false));
  if (sharing.required == sharing.expected) return program;
  if (!sharing.required.empty()) general = start(sharing.required).finish(true);
  program.functions.emplace_back(std::move(general)).name = graph::general_name;
  return program;
}

graph::Program import_model(SharedBytes bytes, const std::string& name, const std::filesystem::path& path,
                            const Shapes& shapes) {
  const ModelProto model = decode_model(bytes.text(), name);
  const std::int64_t size = validate(model, name);
  TensorReader tensors(std::move(bytes), path);
  return in_context([&] { return name; }, [&] { return translate_model(model, tensors, shapes, size); });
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
  const auto decode = [&] {
    const onnx::TensorProto tensor = onnx::decode_tensor(bytes.text());
    return std::pair(std::string(tensor.name), onnx::TensorReader(bytes, path).read(tensor));
  };
  return in_context([&] { return "cannot read " + path.string() + " as an ONNX tensor"; }, decode);
}

}  // namespace ingot
