#include "ir/graph/verifier.hpp"

#include <unordered_set>
#include <utility>

namespace ingot::graph {
namespace {

bool is_argument_dim(const Node& node, const Dim& dim) {
  for (const auto& region : node.regions()) {
    for (const Value* argument : region->arguments()) {
      if (contains(argument->shape(), dim)) return true;
    }
  }
  return false;
}

/// Walks a function in program order, tracking the values and symbols in scope. Throws the first `Violation`
/// that it finds.
class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function) {}

  void verify() {
    const std::vector<Value*> inputs = function_.body->arguments();
    expect(function_.input_names.size() == inputs.size(), "the inputs and their names differ in number");
    for (const Value* input : inputs) {
      for (const Dim& dim : input->shape()) {
        expect(dim.is_constant() || dim.is_symbol(), "an input's dim is neither a constant nor a symbol");
      }
    }
    define(function_.input_symbols());
    verify(*function_.body, 0);
    expect(function_.output_names.size() == function_.body->results().size(),
           "the outputs and their names differ in number");
    if (escaped_ != nullptr) throw Violation{"a value is used outside the function", escaped_->producer()};
    for (const auto& [name, initial] : function_.variables) {
      if (const auto message = find_variable_violation(function_, name, initial)) throw Violation{*message};
    }
  }

 private:
  struct Visible {
    int depth;
    /// The number of entries in the value's use list that have not been visited yet.
    std::int64_t uses_left;
  };

  template <class... Arguments>
  void expect(bool holds, fmt::format_string<const Arguments&...> otherwise, const Arguments&... arguments) {
    if (!holds) throw Violation{fmt::format(otherwise, arguments...), node_, requirement_};
  }

  void check(const Dim& dim) {
    for (const Dim& symbol : symbols_of(dim)) {
      expect(visible_symbols_.contains(symbol.name()), "the symbol {} has no value here", symbol);
    }
  }

  void define(const std::vector<Dim>& symbols) {
    for (const Dim& symbol : symbols) {
      check(symbol.atom()->right);
      expect(defined_symbols_.insert(symbol.name()).second, "the symbol {} is defined twice", symbol);
      visible_symbols_.insert(symbol.name());
    }
  }

  void hide(const std::vector<Dim>& symbols) {
    for (const Dim& symbol : symbols) visible_symbols_.erase(symbol.name());
  }

  void define(const std::vector<Value*>& values, const Node* producer, int depth) {
    for (const Value* value : values) {
      expect(value->producer() == producer, "a value names the wrong producer");
      for (const Dim& dim : value->shape()) check(dim);
      for (const auto& [user, operand] : value->uses()) {
        expect(operand < user->operands().size() && user->operand(operand) == value,
               "a value lists a use that it does not have");
      }
      values_[value] = {depth, std::ssize(value->uses())};
    }
  }

  void hide(const std::vector<Value*>& values) {
    for (const Value* value : values) {
      if (values_.at(value).uses_left != 0 && escaped_ == nullptr) escaped_ = value;
      values_.erase(value);
    }
  }

  void check_types(const Node& node) {
    const auto actual = types_of(node.results());
    try {
      Inference inference(*node.op(), node.operand_types(), node.regions());
      const std::vector<TensorType> inferred = node.op()->infer(inference);
      expect(actual == inferred, "the results are {}, but the type rule gives {}", actual, inferred);
    } catch (const Error& error) {
      throw Violation{error.what(), &node};
    }
  }

  void verify(const Node& node, int depth) {
    for (const Value* operand : node.operands()) {
      const auto found = values_.find(operand);
      expect(found != values_.end(), "an operand is not in scope");
      expect(found->second.depth >= isolation_depth_, "an isolated region uses a value from outside");
      --found->second.uses_left;
    }

    const Operator& op = *node.op();
    const std::vector<Dim> defined = op.defined_symbols();
    std::vector<Dim> mentioned = dims_of(op);
    for (const Dim& symbol : joined(defined, op.region_symbols())) {
      expect(symbol.is_symbol(), "{} is not a symbol", symbol);
      if (const auto at = std::ranges::find(mentioned, symbol); at != mentioned.end()) mentioned.erase(at);
    }
    for (const Dim& dim : mentioned) check(dim);

    // A symbol that the node defines is visible inside its regions only if a region's argument binds it.
    std::vector<Dim> carried;
    std::vector<Dim> afterwards;
    for (const Dim& symbol : defined)
      (is_argument_dim(node, symbol) ? carried : afterwards).push_back(symbol);
    define(joined(carried, op.region_symbols()));
    const int outer = std::exchange(isolation_depth_, op.is_isolated() ? depth + 1 : isolation_depth_);
    for (const auto& region : node.regions()) verify(*region, depth + 1);
    isolation_depth_ = outer;
    hide(op.region_symbols());
    define(afterwards);

    check_types(node);
    define(node.results(), &node, depth);
  }

  void verify(const Block& block, int depth) {
    expect(depth <= deepest_nesting, "regions nest more than {} deep", deepest_nesting);
    expect(!block.nodes().empty(), "a block is empty");
    define(block.arguments(), nullptr, depth);
    const Node* const owner = node_;
    for (const Node& node : block.nodes()) {
      node_ = &node;
      expect(&node.block() == &block, "the node names the wrong block");
      expect((node.as<Yield>() != nullptr) == (&node == &block.nodes().back()),
             "the block does not end in its only yield");
      verify(node, depth);
    }
    node_ = nullptr;
    for (const Requirement& requirement : block.requirements()) {
      requirement_ = &requirement;
      check(requirement.dim);
    }
    requirement_ = nullptr;
    node_ = owner;

    hide(block.arguments());
    for (const Node& node : block.nodes()) {
      hide(node.results());
      hide(node.op()->defined_symbols());
    }
  }

  const Function& function_;
  std::unordered_map<const Value*, Visible> values_;
  std::unordered_set<std::string> defined_symbols_;
  std::unordered_set<std::string> visible_symbols_;
  /// The values of blocks shallower than this depth are outside the current isolated region.
  int isolation_depth_ = 0;
  /// A value with uses outside its scope. This error is reported last, since an error at the user is more
  /// precise.
  const Value* escaped_ = nullptr;
  // The location that a violation reports.
  const Node* node_ = nullptr;
  const Requirement* requirement_ = nullptr;
};

}  // namespace

std::optional<Violation> find_violation(const Function& function) {
  try {
    Verifier(function).verify();
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation;
  }
}

std::optional<std::string> find_variable_violation(const Function& function, const std::string& name,
                                                   const Tensor& initial) {
  const auto input = std::ranges::find(function.input_names, name);
  const auto output = std::ranges::find(function.output_names, next_of(name));
  if (input == function.input_names.end() || output == function.output_names.end())
    return fmt::format("the variable {0} needs an input {0} and an output {1}", quote(name),
                       quote(next_of(name)));
  const ValueType& type = function.body->arguments()[input - function.input_names.begin()]->type();
  const ValueType& next = function.body->results()[output - function.output_names.begin()]->type();
  const auto may_be_equal = [](const Dim& left, const Dim& right) {
    return left == right || !left.is_constant() || !right.is_constant();
  };
  const auto fits = [&](const ValueType& value) {
    return type.is_tensor() && value.is_tensor() && value.dtype == type.dtype &&
           std::ranges::equal(type.shape, value.shape, may_be_equal);
  };
  if (!fits(next))
    return fmt::format("the variable {} is {}, and its next value is {}", quote(name), type, next);
  if (!fits(initial.shape().empty() ? ValueType{initial.dtype(), type.shape} : initial.type()))
    return fmt::format("the variable {} is {}, and its initial value is {}", quote(name), type,
                       initial.type());
  return std::nullopt;
}

void verify(const Function& function) {
  if (const auto violation = find_violation(function)) {
    const std::string place = violation->node != nullptr ? ", at " + describe(*violation->node) : "";
    broken(fmt::format("in function {}{}: {}", spell_name(function.name), place, violation->message));
  }
}

}  // namespace ingot::graph
