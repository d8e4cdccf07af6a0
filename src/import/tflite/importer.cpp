#include "import/tflite/importer.hpp"

#include <set>

#include "import/context.hpp"
#include "import/tflite/operators.hpp"
#include "import/unknown.hpp"

namespace ingot {
namespace tflite {
namespace {

using Shapes = std::map<std::string, Integers>;

/// Visits each subgraph that the model can reach, once.
class Surveyor {
 public:
  explicit Surveyor(const Model& model) : model_(model) {}

  /// How deep the calls from a subgraph go.
  int visit(std::int64_t index, int depth = 0) {
    const auto [entry, is_new] = heights_.try_emplace(index);
    if (!is_new && !entry->second) fail("subgraph {} calls itself", index);
    if (depth + entry->second.value_or(0) > graph::deepest_nesting)
      fail("its subgraphs nest more than {} deep", graph::deepest_nesting);
    if (!is_new) return *entry->second;

    const Subgraph& subgraph = model_.subgraphs[index];
    int height = 0;
    for (const Operation& operation : subgraph.operations) {
      if (!all_operators().contains(operation.name))
        unknown[operation.name].push_back(spell_name(subgraph.label(operation)));
      if (operation.name == "VAR_HANDLE") resources.insert(operation.options.text(1));
      for (const std::int64_t callee : operation.callees)
        height = std::max(height, visit(callee, depth + 1) + 1);
    }
    return *(entry->second = height);
  }

  UnknownOperators unknown;
  /// The names of the resource variables.
  std::set<std::string_view> resources;

 private:
  const Model& model_;
  /// Nothing for one that is being visited.
  std::map<std::int64_t, std::optional<int>> heights_;
};

/// `stem`, or else the first of its numbered forms that is not taken.
std::string fresh_name(std::string_view stem, std::map<std::string, int>& taken) {
  std::string name(stem);
  while (!taken.try_emplace(name).second) name = fmt::format("{}_{}", stem, ++taken[std::string(stem)]);
  return name;
}

/// Makes the entry subgraph's inputs and outputs those of a function, and so the variables that `shapes`
/// names.
class Boundary {
 public:
  Boundary(const Model& model, const Shapes& shapes, graph::Function& function)
      : model_(model),
        subgraph_(model.subgraphs[model.entry]),
        shapes_(shapes),
        function_(function),
        translator_(model, function),
        frame_(subgraph_, translator_.builder, true) {}

  void translate(const std::set<std::string_view>& resources) {
    for (std::size_t i = 0; i < subgraph_.inputs.size(); ++i)
      frame_.write(subgraph_.inputs[i], add_input(model_.input_names[i], subgraph_.inputs[i]));
    Integers variables = count_from(0, std::ssize(subgraph_.tensors));
    std::erase_if(variables, [&](std::int64_t tensor) {
      return !subgraph_.tensors[tensor].is_variable || !is_given(subgraph_.tensors[tensor].name);
    });
    for (const std::int64_t tensor : variables)
      frame_.write(tensor, add_input(subgraph_.tensors[tensor].name, tensor));
    for (const std::string_view name : resources) {
      if (is_given(name)) translator_.resources.push_back({std::string(name), add_resource(name), true});
    }

    const Terms outputs = translator_.run(frame_);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      port(subgraph_.outputs[i]);
      add_output(model_.output_names[i], outputs[i]);
    }
    for (const std::int64_t tensor : variables)
      add_output(std::string(subgraph_.tensors[tensor].name) + ".next", frame_.read(tensor));
    for (const Resource& resource : translator_.resources) {
      if (resource.is_input) add_output(resource.name + ".next", resource.value);
    }
    if (results_.empty()) fail("the model has no outputs");
    translator_.builder.yield(results_);
  }

 private:
  bool is_given(std::string_view name) const { return shapes_.contains(std::string(name)); }

  const TensorInfo& port(std::int64_t tensor) const {
    const TensorInfo& info = frame_.info(tensor);
    if (info.kind != TensorInfo::Kind::number)
      fail("inputs and outputs hold only real numbers, which the tensor {} does not", quote(info.name));
    return info;
  }

  Term add_input(std::string_view name, std::int64_t tensor) {
    const TensorInfo& info = port(tensor);
    Integers extents = info.signature;
    if (extents.empty() && !info.has_rank && is_given(name))
      extents.resize(shapes_.at(std::string(name)).size(), -1);
    TensorType type{info.dtype};
    for (const std::int64_t extent : extents) {
      const std::string stem = fmt::format("{}_dim{}", is_identifier(name) ? name : "input", type.rank());
      type.shape.push_back(extent == -1 ? Dim::symbol(fresh_name(stem, symbols_)) : extent);
    }
    return add_input(name, type);
  }

  Term add_resource(std::string_view name) {
    return add_input(name, {DType::f32, to_shape(shapes_.at(std::string(name)))});
  }

  Term add_input(std::string_view name, const TensorType& type) {
    type.bytes();  // throws if it overflows
    return translator_.builder.term(
        function_.add_input(fresh_name(name.empty() ? "input" : name, inputs_), type));
  }

  void add_output(std::string_view name, Term value) {
    function_.output_names.push_back(fresh_name(name.empty() ? "output" : name, outputs_));
    results_.push_back(value);
  }

  const Model& model_;
  const Subgraph& subgraph_;
  const Shapes& shapes_;
  graph::Function& function_;
  Translator translator_;
  Frame frame_;
  std::map<std::string, int> inputs_;
  std::map<std::string, int> outputs_;
  std::map<std::string, int> symbols_;
  Terms results_;
};

}  // namespace
}  // namespace tflite

graph::Program import_tflite(const SharedBytes& file, const std::string& name, const tflite::Shapes& shapes) {
  const auto context = [&] { return name; };
  const tflite::Model model = in_context(context, [&] { return tflite::decode_model(file); });
  tflite::Surveyor surveyor(model);
  in_context(context, [&] { surveyor.visit(model.entry); });
  refuse_unknown(name, surveyor.unknown, "node");
  graph::Program program;
  graph::Function& function = program.functions.emplace_back();
  in_context(context, [&] { tflite::Boundary(model, shapes, function).translate(surveyor.resources); });
  return program;
}

}  // namespace ingot
