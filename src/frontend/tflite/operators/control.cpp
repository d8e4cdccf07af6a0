// Operators that run subgraphs, and resource variables.
#include "frontend/tflite/operators.hpp"

namespace ingot::tflite {
namespace {

Term as_condition(const Terms& values) {
  if (values.size() != 1 || values[0].dtype() != DType::boolean) fail("its condition is not one boolean");
  return as_scalar(values[0]);
}

/// Translates an IF. Input 0 is the condition, callee 0 is the then-branch, and callee 1 is the else-branch.
Terms branch(const Node& node) {
  Variables& variables = node.translator().variables;
  const Integers& callees = node.operation().callees;
  const Terms before = variables.pack(callees, {});
  const auto arm = [&](std::size_t callee) {
    return [&, callee] {
      variables.unpack(callees, before);
      return variables.pack(callees, node.translator().call(callees[callee], node.all_stored(1)));
    };
  };
  return variables.unpack(callees,
                          ops::branch(node.symbols(), as_condition({node.stored(0)}), arm(0), arm(1)));
}

/// Returns the operation that defines a tensor, or null for an input or a constant.
const Operation* producer_of(const Subgraph& subgraph, std::int64_t tensor) {
  const auto found = std::ranges::find_if(
      subgraph.operations, [&](const Operation& each) { return contains(each.outputs, tensor); });
  return found != subgraph.operations.end() ? &*found : nullptr;
}

/// Translates a WHILE. A converter makes every value loop-carried, weights and counters too, so this finds
/// the loop invariants and the induction variables. A weight then stays a constant, which can be packed, and
/// a counter is a dim, so the slices that it indexes have known shapes.
class WhileLoop {
 public:
  explicit WhileLoop(const Node& node)
      : node_(node),
        test_(node.translator().model.subgraphs[node.operation().callees[0]]),
        body_(node.translator().model.subgraphs[node.operation().callees[1]]),
        initial_(node.all_stored()) {
    const std::size_t count = initial_.size();
    if (test_.inputs.size() != count || body_.inputs.size() != count || body_.outputs.size() != count ||
        test_.outputs.size() != 1)
      fail("its subgraphs do not take and give its {} values", count);
    for (std::size_t i = 0; i < count; ++i) roles_.push_back(role_of(i));
    // A test that assigns a variable must run, even if the number of iterations is known.
    if (node.translator().variables.survey().written_by({node.operation().callees[0]}).empty())
      trip_count_ = trip_count_while(test_.outputs.front());
    // Without a trip count a counter could wrap around, which a dim cannot.
    if (!trip_count_) std::ranges::replace(roles_, Role::counter, Role::carried);
  }

  Terms run() const {
    Translator& translator = node_.translator();
    Variables& variables = translator.variables;
    const Integers& callees = node_.operation().callees;
    const Term always = ops::scalar_of(node_.builder(), 1, DType::boolean);
    const auto test_and_carry = [&](const Terms& values) {
      Terms kept{trip_count_ ? always : as_condition(translator.call(callees[0], values))};
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (roles_[i] == Role::carried) kept.push_back(values[i]);
      }
      return variables.pack(callees, std::move(kept));
    };
    const auto iterate = [&](const Dim& iteration, const Terms& carried) {
      return test_and_carry(
          translator.call(callees[1], values_at(iteration, variables.unpack(callees, carried))));
    };
    const Dim count = trip_count_.value_or(dim_range.high);
    return values_at(count, variables.unpack(callees, ops::loop(node_.symbols(), count,
                                                                test_and_carry(initial_), iterate)));
  }

 private:
  enum class Role : std::uint8_t { carried, invariant, counter };

  static std::optional<Dim> constant_in(const Subgraph& subgraph, std::int64_t tensor) {
    if (tensor == no_tensor) return std::nullopt;
    const TensorInfo& info = subgraph.tensors[tensor];
    const bool is_known = info.is_constant() && info.dtype == DType::i32 && info.shape.empty();
    return is_known ? std::optional(info.value().integers().front()) : std::nullopt;
  }

  std::optional<Dim> start_of(std::size_t value) const {
    const Term x = initial_[value];
    const auto known = x.dtype() == DType::i32 && x.rank() == 0 ? ops::symbolic_values(x) : std::nullopt;
    return known ? std::optional(known->front()) : std::nullopt;
  }

  Role role_of(std::size_t value) const {
    if (body_.outputs[value] == body_.inputs[value]) return Role::invariant;
    const Operation* step = producer_of(body_, body_.outputs[value]);
    const bool counts = start_of(value) && step != nullptr && step->code == BuiltinOperator::ADD &&
                        step->options.as<schema::AddOptions>().fused_activation_function() == 0 &&
                        step->inputs.size() == 2 && step->inputs[0] == body_.inputs[value] &&
                        constant_in(body_, step->inputs[1]) == 1;
    return counts ? Role::counter : Role::carried;
  }

  /// Returns the initial value of a tensor of the test, if that tensor is an argument with the given role.
  std::optional<Dim> argument(std::int64_t tensor, Role role) const {
    const std::size_t value = std::ranges::find(test_.inputs, tensor) - test_.inputs.begin();
    return value < roles_.size() && roles_[value] == role ? start_of(value) : std::nullopt;
  }

  /// Returns the trip count, if a tensor of the test is `counter < limit` or the conjunction of two of those.
  std::optional<Dim> trip_count_while(std::int64_t tensor, bool allows_conjunction = true) const {
    const Operation* test = producer_of(test_, tensor);
    if (test == nullptr || test->inputs.size() != 2) return std::nullopt;
    if (test->code == BuiltinOperator::LOGICAL_AND && allows_conjunction) {
      const auto first = trip_count_while(test->inputs[0], false);
      const auto second = trip_count_while(test->inputs[1], false);
      return first && second ? std::optional(min(*first, *second)) : std::nullopt;
    }
    if (test->code != BuiltinOperator::LESS) return std::nullopt;
    const auto start = argument(test->inputs[0], Role::counter);
    const auto given = argument(test->inputs[1], Role::invariant);
    const auto limit = given ? given : constant_in(test_, test->inputs[1]);
    return start && limit ? std::optional(max(*limit - *start, 0)) : std::nullopt;
  }

  /// Returns all of the loop's values in an iteration. `carried` has the condition and then the carried
  /// values.
  Terms values_at(const Dim& iteration, const Terms& carried) const {
    Terms values = initial_;
    std::size_t next = 1;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (roles_[i] == Role::carried) values[i] = carried[next++];
      if (roles_[i] == Role::counter)
        values[i] = ops::dims(node_.builder(), values[i].type(), {start_of(i).value_or(0) + iteration});
    }
    return values;
  }

  const Node& node_;
  const Subgraph& test_;
  const Subgraph& body_;
  Terms initial_;
  std::vector<Role> roles_;
  std::optional<Dim> trip_count_;
};

/// CALL_ONCE builds nothing: the importer has evaluated its subgraph to find the variables' initial values.
Terms initialize(const Node& /*node*/) { return {}; }

/// A handle holds the number of its variable.
Term handle(const Node& node) {
  const std::size_t number = node.translator().variables.survey().number_of(node.operation());
  return as_scalar(node.list({static_cast<std::int64_t>(number)}));
}

std::size_t resource_of(const Node& node) {
  const auto& entries = node.translator().variables.survey().entries();
  const Integers number = node.integers(0);
  if (number.size() != 1 || number[0] < 0 || number[0] >= std::ssize(entries) ||
      entries[number[0]].tensor != nullptr)
    fail("its input 0 is not a variable");
  return number[0];
}

Term read_variable(const Node& node) { return node.translator().variables.read(resource_of(node)); }

Terms assign_variable(const Node& node) {
  node.translator().variables.write(resource_of(node), node.stored(1));
  return {};
}

}  // namespace

Operators control_operators() {
  using enum BuiltinOperator;
  return taking_any_kind({
      {ASSIGN_VARIABLE, {assign_variable}},
      {CALL_ONCE, {initialize}},
      {IF, {branch}},
      {READ_VARIABLE, {read_variable}},
      {STABLEHLO_COMPOSITE, {[](const Node& node) {
         return node.translator().call(node.operation().callees[0], node.all_stored());
       }}},
      {VAR_HANDLE, {handle}},
      {WHILE, {[](const Node& node) { return WhileLoop(node).run(); }}},
  });
}

}  // namespace ingot::tflite
