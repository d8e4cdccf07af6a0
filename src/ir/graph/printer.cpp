#include "ir/graph/printer.hpp"

#include <unordered_set>

#include "ir/graph/attribute_text.hpp"
#include "support/object_type.hpp"

namespace ingot::graph {
namespace {

/// Prints a requirement with its negative terms moved to the right: `n - m >= 0` becomes `n >= m`.
std::string spell(const Requirement& requirement) {
  std::vector<Monomial> positive;
  std::ranges::copy_if(requirement.dim.terms(), std::back_inserter(positive),
                       [](const Monomial& term) { return term.coefficient > 0; });
  const Dim left(std::max<std::int64_t>(requirement.dim.constant_term(), 0), std::move(positive));
  return fmt::format("require {} {} {}, {}", left,
                     requirement.kind == Requirement::Kind::zero ? "==" : ">=", left - requirement.dim,
                     quote(requirement.message));
}

std::string spell_bound(const Dim& bound, std::int64_t unbounded) {
  return bound == unbounded ? "*" : to_string(bound);
}

/// Prints one function. The function need not pass verification, since a broken one most needs to be seen.
class Printer {
 public:
  Printer(const Function& function, const PrintOptions& options)
      : function_(function),
        options_(options),
        input_names_(function.input_names.begin(), function.input_names.end()) {}

  std::string print() && {
    const std::vector<Value*> inputs = function_.body->arguments();
    for (std::size_t i = 0; i < std::min(inputs.size(), function_.input_names.size()); ++i) {
      names_[inputs[i]] = spell_name(function_.input_names[i]);
    }
    line(0, fmt::format("function {}({}) {{", spell_name(function_.name), declare(inputs)));
    for (const auto& [variable, initial] : function_.variables)
      line(1, fmt::format("variable {} = {}", spell_name(variable), spell_tensor(initial, options_)));
    declare_symbols(*function_.body);
    print(*function_.body, 1);
    line(0, "}");
    return std::move(text_);
  }

 private:
  void line(int depth, const std::string& text) { text_.append(2 * depth, ' ').append(text) += '\n'; }

  std::string name(const Value* value) {
    const auto [entry, is_new] = names_.try_emplace(value);
    while (is_new && (entry->second.empty() || input_names_.contains(entry->second))) {
      entry->second = fmt::format("v{}", next_number_++);
    }
    return entry->second;
  }

  std::string declare(const std::vector<Value*>& values) {
    return join(
        mapped(values, [&](const Value* value) { return name(value) + ": " + to_string(value->type()); }));
  }

  void declare_symbols(const Block& block) {
    for (const Node& node : block.nodes()) {
      for (const Dim& symbol : joined(node.op()->defined_symbols(), node.op()->region_symbols())) {
        const Atom* atom = symbol.atom();
        if (atom == nullptr || (atom->left == dim_range.low && atom->right == dim_range.high)) continue;
        line(1, fmt::format("symbol {}: [{}, {}]", symbol, spell_bound(atom->left, Range().low),
                            spell_bound(atom->right, Range().high)));
      }
      for (const auto& region : node.regions()) declare_symbols(*region);
    }
  }

  void print(const Block& block, int depth) {
    for (const Requirement& requirement : block.requirements()) line(depth, spell(requirement));
    for (const Node& node : block.nodes()) print(node, depth);
  }

  void print_end(std::vector<std::string> results, bool ends_function, int depth) {
    for (std::size_t i = 0; ends_function && i < std::min(results.size(), function_.output_names.size());
         ++i) {
      results[i] = spell_name(function_.output_names[i]) + " = " + results[i];
    }
    line(depth,
         (ends_function ? "return" : "yield") + std::string(results.empty() ? "" : " ") + join(results));
  }

  void print(const Node& node, int depth) {
    const auto operands = mapped(node.operands(), [&](const Value* operand) { return name(operand); });
    if (node.as<Yield>() != nullptr) return print_end(operands, &node.block() == function_.body.get(), depth);

    std::string text = node.results().empty() ? "" : declare(node.results()) + " = ";
    text += fmt::format("{}({})", node.op()->name(),
                        join(joined(operands, spell_attributes(*node.op(), options_))));
    for (const auto& region : node.regions()) {
      line(depth, text + (region->arguments().empty() ? " {" : " (" + declare(region->arguments()) + ") {"));
      print(*region, depth + 1);
      text = "}";
    }
    if (!node.origins.empty()) text += " from [" + join(mapped(node.origins, quote)) + "]";
    line(depth, text);
  }

  const Function& function_;
  const PrintOptions& options_;
  std::unordered_set<std::string> input_names_;
  std::unordered_map<const Value*, std::string> names_;
  int next_number_ = 0;
  std::string text_;
};

std::string declare_data_types(std::span<const Function> functions) {
  DataFamily found;
  for (const Function& function : functions) {
    for_each_block(*function.body, [&](const Block& block) {
      for (const Value* argument : block.arguments()) collect_data_types(argument->type(), found);
      for (const Node& node : block.nodes()) {
        for (const Value* result : node.results()) collect_data_types(result->type(), found);
      }
    });
  }
  const auto spell = [](const Constructor& constructor) {
    const auto fields = mapped(constructor.fields, [](const ValueType& field) { return to_string(field); });
    return spell_name(constructor.name) + (fields.empty() ? "" : "(" + join(fields) + ")");
  };
  std::string text = found.empty() ? "" : "\n";
  for (const auto& [name, constructors] : found)
    text += fmt::format("data {} {{ {} }}\n", spell_name(name), join(mapped(constructors, spell)));
  return text;
}

std::string print(std::span<const Function> functions, const PrintOptions& options) {
  std::string text = fmt::format("ingot {}\n", text_version);
  if (!options.weights_file.empty()) text += "weights " + quote(options.weights_file) + "\n";
  text += declare_data_types(functions);
  for (const Function& function : functions) text += "\n" + Printer(function, options).print();
  return text;
}

}  // namespace

std::string to_string(const Program& program, const PrintOptions& options) {
  if (!options.store) return print(program.functions, options);
  // Functions that view the same memory in the same way share one stored constant.
  std::map<std::tuple<const std::byte*, DType, Integers, Integers>, std::pair<Tensor, std::string>> stored;
  PrintOptions once = options;
  once.store = [&](const Tensor& tensor) {
    const auto [entry, is_new] =
        stored.try_emplace({tensor.data(), tensor.dtype(), tensor.shape(), tensor.strides()});
    if (is_new) entry->second = {tensor, options.store(tensor)};
    return entry->second.second;
  };
  return print(program.functions, once);
}

std::string to_string(const Function& function, const PrintOptions& options) {
  return print({&function, 1}, options);
}

}  // namespace ingot::graph
