// Imports a model in three steps: decode the file, check its call graph and its operators, and translate the
// entry subgraph into a function whose inputs, outputs and variables are the model's.
#include "frontend/tflite/importer.hpp"

#include "frontend/lowerings/unknown.hpp"
#include "frontend/tflite/operators.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "support/context.hpp"

namespace ingot {
namespace tflite {
namespace {

using Shapes = std::map<std::string, Integers>;

/// Walks the call graph depth first. It refuses recursion and deep nesting, and collects unknown operators.
class CallGraphChecker {
 public:
  explicit CallGraphChecker(const Model& model) : model_(model) {}

  /// Returns the length of the longest chain of calls from a subgraph.
  int visit(std::int64_t index, int depth = 0) {
    const auto [entry, is_new] = heights_.try_emplace(index);
    if (!is_new && !entry->second) fail("subgraph {} calls itself", index);
    if (depth + entry->second.value_or(0) > graph::deepest_nesting)
      fail("its subgraphs nest more than {} deep", graph::deepest_nesting);
    if (!is_new) return *entry->second;

    const Subgraph& subgraph = model_.subgraphs[index];
    int height = 0;
    for (const Operation& operation : subgraph.operations) {
      if (!all_operators().contains(operation.code))
        unknown[operation.name].push_back(spell_name(subgraph.label(operation)));
      for (const std::int64_t callee : operation.callees)
        height = std::max(height, visit(callee, depth + 1) + 1);
    }
    return *(entry->second = height);
  }

  UnknownOperators unknown;

 private:
  const Model& model_;
  /// The result of `visit` for each subgraph, which is empty while that subgraph is being visited.
  std::map<std::int64_t, std::optional<int>> heights_;
};

/// Returns the first of `stem`, `stem_1`, `stem_2`, ... that is not taken, and takes it.
std::string fresh_name(std::string_view stem, std::map<std::string, int>& taken) {
  std::string name(stem);
  while (!taken.try_emplace(name).second) name = fmt::format("{}_{}", stem, ++taken[std::string(stem)]);
  return name;
}

/// Evaluates the model's initializers, and returns the value that they leave in each resource variable, by
/// its number.
std::map<std::size_t, Tensor> initial_values_of(const Model& model, const VariableSurvey& survey) {
  if (survey.initializers().empty()) return {};
  graph::Function function;
  Translator translator(model, survey, function, [&](std::size_t number, const Shape& /*shape*/) -> Term {
    fail("an initializer cannot use the variable tensor {}", quote(survey.entries()[number].name));
  });
  for (const std::int64_t subgraph : survey.initializers()) translator.call(subgraph, {});
  std::map<std::size_t, Tensor> values;
  for (std::size_t number = 0; number < survey.entries().size(); ++number) {
    if (survey.entries()[number].tensor != nullptr || !translator.variables[number]) continue;
    // Constant evaluation runs no loops, so reading a file always ends.
    const std::optional<Tensor> value = interpreter::evaluate_constant(translator.variables[number].value());
    if (!value)
      fail("the initial value of the variable {} is not a constant expression",
           quote(survey.entries()[number].name));
    values.emplace(number, *value);
  }
  return values;
}

/// Returns zeros that take no memory, as a broadcast of one.
Tensor zeros_view(DType dtype, const Integers& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < 0; }))
    fail("a variable has the shape {}", to_string(shape));
  TensorType{dtype, to_shape(shape)}.bytes();  // throws if it overflows
  return Tensor::of_integers(dtype, {}, {0}).view(shape, Integers(shape.size(), 0));
}

/// Translates the entry subgraph, and declares the function's inputs, outputs and variables around it.
class EntryTranslator {
 public:
  EntryTranslator(const Model& model, const Shapes& shapes, graph::Function& function)
      : model_(model),
        subgraph_(model.subgraphs[model.entry]),
        shapes_(shapes),
        function_(function),
        survey_(model),
        translator_(model, survey_, function, std::bind_front(&EntryTranslator::add_variable_tensor, this)),
        frame_(subgraph_, translator_, true) {}

  void translate() {
    for (std::size_t i = 0; i < subgraph_.inputs.size(); ++i)
      frame_.write(subgraph_.inputs[i], add_input(model_.input_names[i], subgraph_.inputs[i]));
    add_resources();

    Terms results = translator_.run(frame_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      external_tensor(subgraph_.outputs[i]);
      const std::string_view name = model_.output_names[i];
      function_.output_names.push_back(fresh_name(name.empty() ? "output" : name, outputs_));
    }
    for (const DeclaredVariable& variable : declared_) {
      function_.output_names.push_back(graph::next_of(variable.name));
      results.push_back(next_value(variable));
    }
    if (results.empty()) fail("the model has no outputs");
    translator_.builder.yield(results);
  }

 private:
  /// One of the function's variables.
  struct DeclaredVariable {
    std::size_t number;
    std::string name;
    TensorType type;
  };

  /// Returns a tensor that is an input or an output of the model, which must hold real numbers.
  const TensorInfo& external_tensor(std::int64_t tensor) const {
    const TensorInfo& info = frame_.info(tensor);
    if (info.kind != TensorInfo::Kind::number)
      fail("inputs and outputs hold only real numbers, which the tensor {} does not", quote(info.name));
    return info;
  }

  Dim fresh_symbol(std::string_view name, std::size_t axis) {
    return Dim::symbol(
        fresh_name(fmt::format("{}_dim{}", is_identifier(name) ? name : "input", axis), symbols_));
  }

  Term add_input(std::string_view name, std::int64_t tensor) {
    const TensorInfo& info = external_tensor(tensor);
    Integers extents = info.signature;
    if (extents.empty() && !info.has_rank && shapes_.contains(std::string(name)))
      extents.resize(shapes_.at(std::string(name)).size(), -1);
    TensorType type{info.dtype};
    for (const std::int64_t extent : extents)
      type.shape.push_back(extent == -1 ? fresh_symbol(name, type.rank()) : extent);
    return add_argument(fresh_name(name.empty() ? "input" : name, inputs_), type);
  }

  Term add_argument(const std::string& name, const TensorType& type) {
    type.bytes();  // throws if it overflows
    return translator_.builder.term(function_.add_input(name, type));
  }

  /// A resource variable that the entry never assigns is a constant, as a weight is.
  void add_resources() {
    const std::map<std::size_t, Tensor> initial_values = initial_values_of(model_, survey_);
    const std::set<std::size_t> written = survey_.written_by({model_.entry});
    for (std::size_t number = 0; number < survey_.entries().size(); ++number) {
      const std::vector<const TensorInfo*>& assigned = survey_.entries()[number].assigned;
      const bool is_initialized = initial_values.contains(number);
      if (!is_initialized && assigned.empty()) continue;
      const Tensor initial = is_initialized ? initial_values.at(number)
                                            : zeros_view(assigned.front()->dtype, assigned.front()->shape);
      const Term value = written.contains(number)
                             ? add_variable(number, shape_of_resource(number, initial), initial)
                             : ops::constant(translator_.builder, initial);
      translator_.variables.start(number, value, is_initialized);
    }
  }

  /// Returns a resource variable's shape, with a symbol for each dim that an assignment may change.
  Shape shape_of_resource(std::size_t number, const Tensor& initial) {
    const VariableSurvey::Entry& entry = survey_.entries()[number];
    Shape shape = to_shape(initial.shape());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const auto differs = [&](const TensorInfo* tensor) {
        return tensor->signature.size() == shape.size() && shape[axis] != tensor->signature[axis];
      };
      if (std::ranges::any_of(entry.assigned, differs)) shape[axis] = fresh_symbol(entry.name, axis);
    }
    return shape;
  }

  Term add_variable_tensor(std::size_t number, const Shape& shape) {
    return add_variable(number, shape, initial_element(*survey_.entries()[number].tensor));
  }

  Term add_variable(std::size_t number, const Shape& shape, const Tensor& initial) {
    const std::string_view given = survey_.entries()[number].name;
    const std::string_view stem = given.empty() ? "state" : given;
    std::string name = fresh_name(stem, inputs_);
    while (contains(model_.output_names, graph::next_of(name))) name = fresh_name(stem, inputs_);
    function_.variables.emplace(name, initial);
    return add_argument(
        name, declared_.emplace_back(DeclaredVariable{number, name, {initial.dtype(), shape}}).type);
  }

  Term next_value(const DeclaredVariable& variable) {
    const Term next = translator_.variables[variable.number];
    const std::string mismatch = fmt::format("the variable {} is {}, and is assigned {}",
                                             quote(variable.name), variable.type, next.type());
    if (next.dtype() != variable.type.dtype || next.type().rank() != variable.type.rank())
      throw Error(mismatch);
    Shape shape = next.shape();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!variable.type.shape[axis].is_constant()) continue;
      translator_.builder.require_equal(shape[axis], variable.type.shape[axis], mismatch);
      shape[axis] = variable.type.shape[axis];
    }
    return ops::reshape(next, shape);
  }

  const Model& model_;
  const Subgraph& subgraph_;
  const Shapes& shapes_;
  graph::Function& function_;
  VariableSurvey survey_;
  Translator translator_;
  Frame frame_;
  std::map<std::string, int> inputs_;
  std::map<std::string, int> outputs_;
  std::map<std::string, int> symbols_;
  std::vector<DeclaredVariable> declared_;
};

}  // namespace
}  // namespace tflite

graph::Program import_tflite(const SharedBytes& file, const std::string& name, const tflite::Shapes& shapes,
                             const std::string& entry) {
  const auto context = [&] { return name; };
  const tflite::Model model = in_context(context, [&] { return tflite::decode_model(file, entry); });
  tflite::CallGraphChecker checker(model);
  in_context(context, [&] { checker.visit(model.entry); });
  refuse_unknown(name, checker.unknown, "node");
  graph::Program program;
  graph::Function& function = program.functions.emplace_back();
  in_context(context, [&] { tflite::EntryTranslator(model, shapes, function).translate(); });
  return program;
}

}  // namespace ingot
