// What a program computes while it is compiled: strings, `static`, `unroll` and `refuse`. With `static if`,
// these let one text build different graphs, as templates do in C++.
#include "frontend/language/arguments.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/operation_count.hpp"
#include "ir/ops/random.hpp"

namespace ingot::language {
namespace {

/// The rates at which work is charged to the budget, since the text is not trusted.
constexpr std::int64_t bytes_of_a_step = 64;
constexpr std::int64_t operations_of_a_step = 16;
constexpr std::int64_t steps_of_an_iteration = 10;
constexpr std::int64_t steps_of_a_kernel = 20;

/// Computes tensors from constants. Unlike `interpreter::evaluate_constant`, it charges its work to the
/// budget, and it follows an `if`, which is what `&&` becomes.
class ConstantEvaluator {
 public:
  ConstantEvaluator(Elaborator& elaborator, std::string_view what) : elaborator_(elaborator), what_(what) {}

  const Tensor& evaluate(Term term) {
    if (const auto found = known_.find(term.value()); found != known_.end()) return found->second;
    return known_.emplace(term.value(), compute(term)).first->second;
  }

 private:
  Tensor compute(Term term) {
    constexpr std::int64_t most_elements = 1 << 16;
    Budget& budget = elaborator_.session().budget;
    const auto level = budget.descend();
    if (const auto dims = ops::symbolic_values(term); dims && to_integers(*dims))
      return Tensor::of_integers(term.dtype(), *to_integers(term.shape()), *to_integers(*dims));

    const graph::Node* node = term.value()->producer();
    if (node == nullptr || node->results().size() != 1) refuse();
    if (node->as<ops::If>() != nullptr) {
      const bool truth = evaluate(term.operand(0)).integers().front() != 0;
      return evaluate(term.builder().term(node->regions()[truth ? 0 : 1]->results().front()));
    }
    if (!node->regions().empty() || node->op()->takes_objects() || node->as<ops::RandomKey>() != nullptr ||
        !to_integers(joined(term.shape(), graph::dims_of(*node->op()))))
      refuse();
    const std::int64_t elements = term.type().elements().value();
    if (elements > most_elements)
      fail("{} may be computed only from tensors of at most {} elements", what_, most_elements);
    const auto operands = mapped(term.operands(), [&](Term operand) { return evaluate(operand); });
    // The count is clamped far past the budget, so that it cannot overflow.
    const auto operations = static_cast<std::int64_t>(std::min(ops::typical_operations(*node), 1e15));
    budget.spend(steps_of_a_kernel + std::max(elements, operations / operations_of_a_step));
    return interpreter::apply_operator(node->op(), operands).front();
  }

  [[noreturn]] void refuse() const {
    elaborator_.refuse_unknown(fmt::format("{} must be known while compiling", what_));
  }

  Elaborator& elaborator_;
  std::string_view what_;
  std::unordered_map<const graph::Value*, Tensor> known_;
};

std::string spell_in_string(Elaborator& elaborator, const Value& value) {
  if (const auto* text = value.as<Text>()) return std::string(*text);
  if (const auto* integer = value.as<Integer>()) return to_string(integer->value);
  if (const auto* real = value.as<Real>()) return fmt::format("{}", real->value);
  fail("a string can be joined with a string or a number, but not with {}", elaborator.describe(value));
}

/// Joins two values, or rows item by item. A single value is joined with every item of a row.
Value join_strings(Elaborator& elaborator, const Value& left, const Value& right) {
  constexpr std::size_t longest = 4096;
  const auto level = elaborator.session().budget.descend();
  const auto* left_row = left.as<RowValue>();
  const auto* right_row = right.as<RowValue>();
  if (left_row == nullptr && right_row == nullptr) {
    std::string text = spell_in_string(elaborator, left) + spell_in_string(elaborator, right);
    if (text.size() > longest) fail("a joined string may have at most {} bytes", longest);
    return elaborator.text(std::move(text));
  }
  const std::size_t count = (left_row != nullptr ? left_row : right_row)->items->size();
  if (right_row != nullptr && right_row->items->size() != count)
    fail("rows of {} and {} items cannot be joined", count, right_row->items->size());
  Values items;
  for (std::size_t i = 0; i < count; ++i) {
    items.push_back(join_strings(elaborator, left_row != nullptr ? (*left_row->items)[i] : left,
                                 right_row != nullptr ? (*right_row->items)[i] : right));
  }
  return elaborator.row(std::move(items));
}

Value evaluate_now(Arguments& arguments) {
  Elaborator& elaborator = arguments.elaborator;
  Value value = arguments.take("x");
  if (value.as<Real>() != nullptr) return value;
  const Tensor known = elaborator.known(value, "the argument of static");
  if (!known.shape().empty() || known.dtype() == DType::boolean)
    return value_of(ops::constant(elaborator.builder(), known));
  return is_float(known.dtype()) ? Value{Real{known.reals().front()}}
                                 : Value{Integer{known.integers().front()}};
}

Value unroll(Arguments& arguments) {
  arguments.elaborator.note_staging();
  const std::int64_t count = arguments.constant(arguments.take("count"));
  Value state = arguments.take("initial");
  const Value body = arguments.take("body");
  for (std::int64_t i = 0; i < count; ++i) {
    // A body that is a built-in function would otherwise cost nothing.
    arguments.elaborator.session().budget.spend(steps_of_an_iteration);
    state = arguments.elaborator.apply(body, {{state, {Integer{i}}}, arguments.site.child(nullptr, i)});
  }
  return state;
}

Value refuse(Arguments& arguments) { arguments.elaborator.refuse_unknown(arguments.text("message")); }

}  // namespace

bool is_text(const Value& value) {
  const auto* row = value.as<RowValue>();
  return (row != nullptr && !row->items->empty() ? row->items->front() : value).as<Text>() != nullptr;
}

Value apply_to_text(Elaborator& elaborator, const ops::Function& function, const Values& operands) {
  elaborator.note_staging();
  if (&function == &ops::add) return join_strings(elaborator, operands[0], operands[1]);
  if (&function != &ops::equal) fail("{} takes no strings", function.name);
  for (const Value& operand : operands) {
    if (operand.as<Text>() == nullptr)
      fail("a string can be compared only with another, but not with {}", elaborator.describe(operand));
  }
  const Text left = *operands[0].as<Text>();
  elaborator.session().budget.spend(std::ssize(left) / bytes_of_a_step);
  return elaborator.boolean(left == *operands[1].as<Text>());
}

Value Elaborator::boolean(bool truth) {
  return value_of(ops::constant(builder(), Tensor::of_integers(DType::boolean, {}, {truth ? 1 : 0})));
}

Value Elaborator::text(std::string bytes) {
  session_.budget.spend(std::ssize(bytes) / bytes_of_a_step);
  return {Text(texts_.emplace_back(std::move(bytes)))};
}

Tensor Elaborator::known(const Value& value, std::string_view what) {
  note_staging();
  return ConstantEvaluator(*this, what).evaluate(tensor(value));
}

Builtins staging() { return {{"static", {evaluate_now}}, {"unroll", {unroll, 3}}, {"refuse", {refuse}}}; }

}  // namespace ingot::language
