// Walks the tree of an MLIR file, which nothing has verified, and inlines its calls.
#include "frontend/tosa/importer.hpp"

#include <unordered_map>

#include "frontend/lowerings/unknown.hpp"
#include "frontend/mlir/reader.hpp"
#include "frontend/tosa/node.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "support/context.hpp"

namespace ingot {
namespace tosa {
namespace {

using Shapes = std::map<std::string, Integers>;

bool is_call(const Operation& operation) { return operation.name == "func.call"; }
bool is_end(const Operation& operation) {
  return operation.name == "func.return" || operation.name == "tosa.yield";
}

std::string context_of(const Operation& operation) {
  return fmt::format("{} ({})", operation.place, operation.name);
}

/// A file's functions, variables and unknown operators, found before anything is translated.
struct Survey {
  explicit Survey(const Region& file) { visit(file); }

  /// Returns the chosen function. By default that is `main`, or else `forward`, or else the only public one.
  const Region& entry(const std::string& chosen) const {
    const std::string choices = join(mapped(exported, quote));
    if (!chosen.empty() && !functions.contains(chosen))
      fail("it has no function {}; its public functions are {}", quote(chosen), choices);
    for (const std::string& name : {chosen.empty() ? "main" : chosen, std::string("forward")}) {
      if (functions.contains(name)) return *functions.at(name);
    }
    if (exported.empty()) fail("it has no public function");
    if (exported.size() > 1)
      fail("it has the public functions {}; choose one with --entry, or with `entry` of ingot.read", choices);
    return *functions.at(exported.front());
  }

  std::map<std::string, const Region*> functions;
  std::vector<std::string> exported;
  std::vector<const Operation*> variables;
  UnknownOperators unknown;
  std::int64_t operations = 0;

 private:
  void visit(const Region& region) {
    for (const Operation& operation : region.operations) {
      ++operations;
      for (const Region& inner : operation.regions) visit(inner);
      if (operation.name == "func.func") {
        add_function(operation);
      } else if (operation.name == "tosa.variable") {
        variables.push_back(&operation);
      } else if (!all_operators().contains(operation.name) && !is_call(operation) && !is_end(operation) &&
                 operation.name != "builtin.module") {
        const std::string_view custom = text_of(operation, "operator_name");
        unknown[spell_name(operation.name) + (custom.empty() ? "" : " " + quote(custom))].push_back(
            operation.place);
      }
    }
  }

  void add_function(const Operation& function) {
    if (function.regions.empty()) return;
    const std::string name(text_of(function, "sym_name"));
    if (!functions.emplace(name, &function.regions.front()).second)
      fail("{}: the function {} is defined twice", function.place, quote(name));
    if (text_of(function, "sym_visibility") != "private") exported.push_back(name);
  }
};

class Translator {
 public:
  Translator(const Survey& survey, graph::Function& function)
      : survey_(survey),
        function_(function),
        builder_(*function.body),
        symbols_(function),
        budget_((64 * survey.operations) + 100'000) {}

  void translate_entry(const Region& entry, const Shapes& shapes) {
    const Terms inputs = mapped(entry.arguments, [&](const Value& argument) {
      const std::string name = fmt::format("arg{}", function_.input_names.size());
      return in_context([&] { return "input " + name; },
                        [&] {
                          const Type type = as_tensor(argument.type);
                          return add_input(name, *type.dtype, extents_of(name, type, shapes));
                        });
    });
    for (const Operation* variable : survey_.variables)
      in_context([&] { return context_of(*variable); }, [&] { declare(*variable); });

    Terms outputs = translate(entry, inputs, {});
    for (std::size_t i = 0; i < outputs.size(); ++i)
      function_.output_names.push_back(fmt::format("result{}", i));
    for (const auto& [name, value] : variables_) {
      function_.output_names.push_back(graph::next_of(name));
      outputs.push_back(value);
    }
    if (outputs.empty()) fail("the model has no outputs");
    builder_.yield(outputs);
  }

 private:
  struct Scope {
    const Scope* outer = nullptr;
    int depth = 0;
    std::unordered_map<std::int64_t, Term> values;

    Term operator[](std::int64_t number) const {
      if (const auto found = values.find(number); found != values.end()) return found->second;
      if (outer == nullptr) fail("it uses a value that is not defined before it");
      return (*outer)[number];
    }
  };

  static Integers extents_of(const std::string& input, const Type& declared, const Shapes& shapes) {
    if (!declared.shape && !shapes.contains(input))
      fail("the model gives it no rank; give its shape with --shape, or with `shapes` in Python");
    return declared.shape ? *declared.shape : Integers(shapes.at(input).size(), -1);
  }

  /// Each dynamic dim is a symbol of its own.
  Term add_input(const std::string& name, DType dtype, const Integers& extents) {
    if (contains(function_.input_names, name)) fail("the name {} is taken", quote(name));
    TensorType type{dtype};
    if (extents.size() > highest_rank)
      fail("it has {} axes, and the limit is {}", extents.size(), highest_rank);
    for (const std::int64_t extent : extents) {
      if (extent > dim_range.high) fail("its dim {} is past the limit of {}", extent, dim_range.high);
      type.shape.push_back(extent >= 0 ? extent : Dim::symbol(fmt::format("{}_dim{}", name, type.rank())));
    }
    type.bytes();  // throws if it overflows
    return builder_.term(function_.add_input(name, type));
  }

  /// TOSA leaves a variable without an initial value undefined until it is written. Here it is zeros.
  void declare(const Operation& operation) {
    const auto no_regions = [](const Region&, const Terms&) { return Terms(); };
    Node node(operation, {}, builder_, symbols_, variables_, no_regions);
    const std::string name(node.text(node.has("name") ? "name" : "sym_name"));
    const std::size_t rank = std::min<std::size_t>(node.tensor("var_shape").elements(), highest_rank);
    const Integers extents = node.integers("var_shape", rank);
    if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; }))
      fail("its shape is dynamic");
    const Term value = add_input(name, node.tensor("type").dtype(), extents);
    Tensor initial = Tensor::of_integers(value.dtype(), {}, {0});
    if (node.has("initial_value")) {
      const Term given = ops::constant(builder_, node.tensor("initial_value"));
      if (given.dtype() != value.dtype())
        fail("it is {}, and its initial value is {}", value.type(), given.type());
      initial = interpreter::evaluate_constant(ops::reshape(given, value.shape()).value()).value();
    }
    function_.variables.emplace(name, initial);
    variables_[name] = value;
  }

  Terms translate(const Region& region, const Terms& arguments, Scope scope) {
    if (scope.depth > graph::deepest_nesting)
      fail("its regions and calls nest more than {} deep", graph::deepest_nesting);
    define(scope, region.arguments, arguments);
    const graph::Origins outer = builder_.origins;
    for (const Operation& operation : region.operations) {
      const std::string origin = fmt::format("{} at {}", operation.name, operation.place);
      const auto context = [&] { return context_of(operation); };
      const Terms operands = in_context(context, [&] {
        return mapped(operation.operands, [&](std::int64_t number) { return scope[number]; });
      });
      builder_.origins = is_end(operation) ? outer : graph::Origins{origin};
      if (is_end(operation)) return operands;
      in_context(context, [&] { define(scope, operation.results, translate(operation, operands, scope)); });
    }
    fail("a region ends without giving its results");
  }

  Terms translate(const Operation& operation, const Terms& operands, const Scope& scope) {
    if (--budget_ < 0) fail("its calls and loops multiply past the limit on a program's size");
    if (is_call(operation)) {
      const std::string callee(text_of(operation, "callee"));
      if (!survey_.functions.contains(callee)) fail("nothing defines the function {}", quote(callee));
      return translate(*survey_.functions.at(callee), operands, {nullptr, scope.depth + 1});
    }
    const auto entry = all_operators().find(operation.name);
    if (entry == all_operators().end()) fail("it cannot stand inside a function");
    const auto inliner = [&](const Region& region, const Terms& arguments) {
      return translate(region, arguments, {&scope, scope.depth + 1});
    };
    Node node(operation, operands, builder_, symbols_, variables_, inliner);
    const Terms results = entry->second.translate(node).terms;
    node.refuse_unread();
    return results;
  }

  /// Binds values to terms, which must have the types that the file declares.
  void define(Scope& scope, const std::vector<Value>& declared, const Terms& terms) {
    if (declared.size() != terms.size())
      fail("it has {} values where {} are declared", terms.size(), declared.size());
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const Type type = as_tensor(declared[i].type);
      const Term term = terms[i];
      const std::string mismatch =
          fmt::format("it has {} where {} is declared", term.type(), quote(type.spelling));
      const Integers extents = type.shape.value_or(Integers(term.rank(), -1));
      if (type.dtype != term.dtype() || std::ssize(extents) != term.rank()) throw Error(mismatch);
      for (const std::int64_t axis : count_from(0, term.rank())) {
        if (extents[axis] >= 0) builder_.require_equal(term.dim(axis), extents[axis], mismatch);
      }
      scope.values.emplace(declared[i].number, term);
    }
  }

  const Survey& survey_;
  graph::Function& function_;
  graph::Builder builder_;
  FreshSymbols symbols_;
  Variables variables_;
  /// How many more operations may be built. Inlining could otherwise grow a program exponentially.
  std::int64_t budget_;
};

}  // namespace
}  // namespace tosa

graph::Program import_tosa(std::string_view file, const std::string& name, const tosa::Shapes& shapes,
                           const std::string& entry) {
  const auto context = [&] { return name; };
  const tosa::Region tree = in_context(context, [&] { return mlir_reader::read_mlir(file); });
  const tosa::Survey survey = in_context(context, [&] { return tosa::Survey(tree); });
  refuse_unknown(name, survey.unknown);
  graph::Program program;
  in_context(context, [&] {
    tosa::Translator(survey, program.functions.emplace_back()).translate_entry(survey.entry(entry), shapes);
  });
  return program;
}

}  // namespace ingot
