// Exposes each Graph IR operator as a built-in function of the same name. Operands are positional arguments,
// and attributes are named arguments.
#include <array>

#include "frontend/language/arguments.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/selection.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::language {
namespace {

/// The operators that are not exposed, because they belong to later stages or have their own syntax.
constexpr auto internal = std::to_array<std::string_view>(
    {"constant", "dims", "read_dim", "fused", "unpack", "append", "assemble", "winograd_conv",
     "block_product", "encode_activations", "write_cache", "attend_pages", "merge_splits"});
constexpr std::array<std::string_view, 3> along_last_axis{"softmax", "layer_norm", "rms_norm"};

/// Applies an elementwise function to numbers (scalars without a dtype yet), and returns a number or a
/// boolean. It computes in 64 bits unless an operand is already narrower.
Value map_numbers(Elaborator& elaborator, const ops::Function& function, const Values& numbers,
                  Terms operands) {
  Solver& solver = elaborator.solver();
  Type type =
      solver.make({TypeNode::Kind::number, function.signature.accepts(DType::i64) ? DType::i64 : DType::f32});
  bool are_literals = operands.empty();
  bool is_wide = true;
  for (const Value& number : numbers) {
    solver.unify(type, elaborator.type_of(number));
    if (const auto* scalar = number.as<TensorValue>()) {
      are_literals = false;
      is_wide &= scalar->ir->dtype() == DType::f64;
    }
  }
  const DType dtype = is_float(solved(type)->dtype) && is_wide ? DType::f64 : solved(type)->dtype;
  for (const Value& number : numbers) operands.push_back(elaborator.number(number, dtype));
  const Term result = function(operands);
  if (function.signature.gives_boolean) return value_of(result);
  if (!are_literals) return {TensorValue{result.value(), type}};

  const bool is_folded = ops::symbolic_values(result).has_value();
  const auto known = is_folded ? std::nullopt : interpreter::evaluate_constant(result.value());
  if (is_float(dtype))
    return known ? Value{Real{known->reals().front()}} : Value{TensorValue{result.value(), type}};
  return {Integer{known ? known->integers().front() : ops::read_dims(elaborator.symbols(), result).front()}};
}

Value map(Elaborator& elaborator, const ops::Function& function, Values values) {
  if (values.size() != function.arity())
    fail("{} takes {}, not {}", function.name, counted(function.arity(), "argument"), values.size());
  if (std::ranges::any_of(values, is_text)) return apply_to_text(elaborator, function, values);
  Terms operands;
  if (function.signature.takes_condition) {
    operands.push_back(elaborator.tensor(values.front()));
    values.erase(values.begin());
  }
  if (std::ranges::all_of(values, &Value::is_number) && (operands.empty() || operands.front().rank() == 0))
    return map_numbers(elaborator, function, values, operands);
  return value_of(function(joined(operands, elaborator.tensors(values))));
}

Builtin comparison(const ops::Function& function, bool swaps, bool negates) {
  return {[&function, swaps, negates](Arguments& arguments) {
            Values values{arguments.take("x"), arguments.take("y")};
            if (swaps) std::swap(values[0], values[1]);
            const Value result = map(arguments.elaborator, function, values);
            return negates ? map(arguments.elaborator, ops::bit_not, {result}) : result;
          },
          2};
}

/// Sets the conventional defaults for attributes whose own defaults would be an error or a surprise.
void set_default_attributes(graph::Operator& op, Term first) {
  const std::size_t spatial = std::max<std::int64_t>(first.rank() - 2, 0);
  const ops::Window plain{Integers(spatial, 1), Integers(spatial, 1), Shape(spatial, 0), Shape(spatial, 0)};
  if (auto* conv = dynamic_cast<ops::Conv*>(&op)) conv->window = plain;
  if (auto* pool = dynamic_cast<ops::Pool*>(&op)) pool->window = plain;
  if (contains(along_last_axis, op.name()))
    *std::get<std::int64_t*>(op.attributes().front().field) = first.rank() - 1;
}

Value apply_operator(const graph::Operator& kind, Arguments& arguments) {
  Elaborator& elaborator = arguments.elaborator;
  const Values values = arguments.take_rest();
  // Operand 1 of a gather or a scatter holds indices, so it does not take the dtype of the other operands.
  const bool takes_positions = kind.name().starts_with("gather") || kind.name().starts_with("scatter");
  Terms operands = takes_positions ? Terms() : elaborator.tensors(values);
  for (std::size_t i = operands.size(); i < values.size(); ++i)
    operands.push_back(
        elaborator.tensor(values[i], i > 1 ? std::optional(operands[0].dtype()) : std::nullopt));

  std::unique_ptr<graph::Operator> op = kind.clone();
  if (!operands.empty()) set_default_attributes(*op, operands.front());
  arguments.take_attributes(*op, operands.empty() ? 0 : operands.front().rank());
  arguments.finish();
  return value_of(elaborator.builder().add(std::move(op), operands));
}

Value attend(Arguments& arguments) {
  const Terms operands =
      mapped(std::array{"query", "key", "value", "keep", "bias"}, [&](std::string_view name) {
        const auto value =
            name == "keep" || name == "bias" ? arguments.take_optional(name) : arguments.take(name);
        return value ? arguments.elaborator.tensor(*value) : Term();
      });
  ops::Attention how;
  arguments.take_attributes(how, 0);
  return value_of(ops::attention(how, operands[0], operands[1], operands[2], operands[3], operands[4]));
}

Value sort(Arguments& arguments) {
  const Term x = arguments.tensor("x");
  const std::int64_t axis = arguments.axis(x.rank(), -1);
  ops::Argsort op(axis, x.dim(axis));
  arguments.take_attributes(op, x.rank());
  return value_of(x.builder().add(op, {x}));
}

}  // namespace

Builtins operators() {
  Builtins all{{"not_equal", comparison(ops::equal, false, true)},
               {"greater", comparison(ops::less, true, false)},
               {"greater_equal", comparison(ops::less_equal, true, false)},
               {"attention", {attend, 3}},
               {"argsort", {sort}}};
  for (const ops::Function* function : ops::all_functions) {
    all[std::string(function->name)] = {[function](Arguments& arguments) {
                                          return map(arguments.elaborator, *function, arguments.take_rest());
                                        },
                                        function->arity()};
  }
  for (const graph::Op& op : ops::all_operators()) {
    if (op->takes_objects() || contains(internal, op->name())) continue;
    all.emplace(op->name(), Builtin{[op](Arguments& arguments) { return apply_operator(*op, arguments); }});
  }
  return all;
}

}  // namespace ingot::language
