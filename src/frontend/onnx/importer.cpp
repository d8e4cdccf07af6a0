#include "frontend/onnx/importer.hpp"

#include <set>

#include "frontend/onnx/dim_names/sharing.hpp"
#include "frontend/onnx/survey.hpp"
#include "frontend/onnx/translator.hpp"
#include "ir/graph/labels.hpp"

namespace ingot {
namespace onnx {
namespace {

using Shapes = std::map<std::string, Integers>;

/// Gives the inputs' dims their symbols. Each axis has its own, unless `sharing` replaces that by another's.
class InputSymbols {
 public:
  InputSymbols(const GraphProto& graph, const DimSharing& sharing) : sharing_(sharing) {
    for (const ValueInfoProto& input : graph.inputs) {
      if (!input.type.shape) continue;
      for (const DimensionProto& dimension : *input.type.shape) taken_.emplace(dimension.name);
    }
  }

  /// The dim of an axis before any sharing.
  Dim own_dim(const DimensionProto& dimension, std::string_view input, std::size_t axis) {
    if (dimension.value > dim_range.high)
      fail("its dim {} is past the limit of {}", dimension.value, dim_range.high);
    if (dimension.value >= 0) return dimension.value;
    const std::string name(dimension.name);
    if (contains(Names{"", "?", "-1", "None"}, name)) return fresh(input, axis);
    if (const auto label = labels_.find(name); label != labels_.end())
      return unused(fmt::format("{}{}{}", label->second, graph::label_end, stem_of(input)));
    const bool is_reserved = name.find(graph::label_end) != std::string::npos;
    return Dim::symbol(labels_[name] = is_reserved ? fresh(input, axis).name() : name);
  }

  Dim shared(const Dim& own) const {
    const auto found = own.is_symbol() ? sharing_.replacements.find(own.name()) : sharing_.replacements.end();
    return found != sharing_.replacements.end() ? Dim::symbol(found->second) : own;
  }
  bool is_stretchable(const Dim& own) const {
    return own.is_symbol() && contains(sharing_.stretchable, own.name());
  }

  Dim fresh(std::string_view input, std::size_t axis) {
    return unused(fmt::format("{}_dim{}", stem_of(input), axis));
  }

 private:
  static std::string_view stem_of(std::string_view input) { return is_identifier(input) ? input : "input"; }

  Dim unused(const std::string& stem) {
    std::string name = stem;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", stem, ++clashes_);
    return Dim::symbol(name);
  }

  const DimSharing& sharing_;
  std::set<std::string> taken_;
  /// The label for each name that has come up. The two differ only for a name that Ingot keeps for itself.
  std::map<std::string, std::string> labels_;
  int clashes_ = 0;
};

/// Makes a model's inputs and outputs those of a function, which has only tensors.
class Boundary {
 public:
  Boundary(const GraphProto& graph, const Shapes& shapes, const DimSharing& sharing,
           graph::Function& function, Translator& translator)
      : graph_(graph),
        symbols_(graph, sharing),
        shapes_(shapes),
        function_(function),
        translator_(translator),
        builder_(translator.builder) {}

  /// An input that has an initializer is a constant, unless the caller gives it a shape.
  Scope add_inputs() {
    const Names initializers = graph_.initializer_names();
    const std::set<std::string_view> has_initializer(initializers.begin(), initializers.end());
    Scope inputs;
    for (const ValueInfoProto& input : graph_.inputs) {
      if (has_initializer.contains(input.name) && !shapes_.contains(std::string(input.name))) continue;
      in_context([&] { return "input " + quote(input.name); },
                 [&] { inputs.emplace(input.name, add_input(input)); });
    }
    return inputs;
  }

  /// An output is optional if the model declares so, and otherwise has the form of its value.
  void add_outputs(const Values& values) {
    Terms parts;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& [name, type, metadata] = graph_.outputs[i];
      if (name.ends_with(graph::rank_suffix))
        fail("the output {} needs another name, since {} is reserved", quote(name),
             quote(graph::rank_suffix));
      const Value value =
          type.data_type && !type.is_optional ? unwrap(translator_.symbols, values[i]) : values[i];
      Form form = form_of(value);
      form.is_optional = form.is_optional || type.is_optional;
      function_.output_names = joined(std::move(function_.output_names), form.part_names(name));
      parts = joined(std::move(parts), take_apart(builder_, {value}, {form}));
    }
    builder_.yield(parts);
  }

  /// The extents that the caller's shapes give to the inputs' symbols.
  std::map<std::string, std::int64_t> given_dims;

 private:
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
      const Dim own = symbols_.own_dim(dimension, input.name, axis);
      const Dim& dim = type.shape.emplace_back(symbols_.shared(own));
      if (symbols_.is_stretchable(own)) function_.stretchable.push_back({function_.input_names.size(), axis});
      if (dim.is_symbol() && axis < extents.size()) given_dims.emplace(dim.name(), extents[axis]);
    }
    type.bytes();  // throws if it overflows
    return type;
  }

  const GraphProto& graph_;
  InputSymbols symbols_;
  const Shapes& shapes_;
  graph::Function& function_;
  Translator& translator_;
  graph::Builder& builder_;
};

/// Translates a model on trial if any of its inputs' dims share a name. See dim_names.hpp.
DimSharing choose_sharing(const ModelProto& model, TensorReader& tensors, const Shapes& shapes,
                          std::int64_t size) {
  const DimSharing none;
  graph::Function trial;
  Translator translator(model, tensors, trial, size);
  Boundary boundary(model.graph, shapes, none, trial, translator);
  Scope inputs = boundary.add_inputs();
  if (graph::labels_of(trial).size() == trial.input_symbols().size()) return {};
  const DimSolver& solver = translator.solver.emplace(trial.input_symbols());
  try {
    boundary.add_outputs(translator.translate(model.graph, std::move(inputs)));
    return share_dims(trial, solver, boundary.given_dims);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return share_by_name(trial, boundary.given_dims);
  }
}

graph::Function translate_model(const ModelProto& model, TensorReader& tensors, const Shapes& shapes,
                                std::int64_t size) {
  if (model.graph.outputs.empty()) fail("the model has no outputs");
  const DimSharing sharing = choose_sharing(model, tensors, shapes, size);
  graph::Function function;
  Translator translator(model, tensors, function, size);
  Boundary boundary(model.graph, shapes, sharing, function, translator);
  boundary.add_outputs(translator.translate(model.graph, boundary.add_inputs()));
  translator.check_allowance();
  return function;
}

graph::Program import_model(SharedBytes bytes, const std::string& name, const std::filesystem::path& path,
                            const Shapes& shapes) {
  const ModelProto model = decode_model(bytes.text(), name);
  const std::int64_t size = survey(model, name);
  TensorReader tensors(std::move(bytes), path);
  graph::Program program;
  program.functions.push_back(
      in_context([&] { return name; }, [&] { return translate_model(model, tensors, shapes, size); }));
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
