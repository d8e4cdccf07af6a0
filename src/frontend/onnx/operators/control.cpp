// Operators that hold graphs.
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/operators/repetition.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {
namespace {

Terms tensors_of(const Values& values) {
  return mapped(values, [](const Value& value) { return value.tensor(); });
}

/// A boolean scalar, as a constant if it can be one.
Term as_condition(Term x) {
  const Term condition = as_scalar(x);
  if (x.dtype() != DType::boolean) fail("a condition has the type {}", x.type());
  const auto known = known_dims(condition);
  return known ? ops::scalar_of(x.builder(), known->front(), DType::boolean) : condition;
}

/// Adds what `values` tell of the ranks in sequences.
void learn_ranks(Forms& forms, const Values& values) {
  for (std::size_t i = 0; i < forms.size(); ++i) {
    if (const auto rank = form_of(values[i]).rank) forms[i].rank = rank;
  }
}

Values branch(Node& node) {
  Translator& translator = node.translator();
  const Term condition = as_condition(node[0]);
  const GraphProto& if_true = node.graph("then_branch");
  const GraphProto& if_false = node.graph("else_branch");
  if (if_true.outputs.size() != if_false.outputs.size())
    fail("one branch has {} outputs and the other has {}", if_true.outputs.size(), if_false.outputs.size());
  // A branch that is never taken is not built, and so need not make sense for these shapes.
  if (const auto known = ops::splat_value(condition))
    return translator.translate(*known != 0 ? if_true : if_false, {});
  return translator.cases.branch(
      condition, [&] { return translator.translate(if_true, {}); },
      [&] { return translator.translate(if_false, {}); });
}

/// Exporters write the largest integer for no limit.
Dim trip_count(Node& node) {
  const Term given = node.optional(0);
  if (!given) return dim_range.high;
  const Term count = as_scalar(given);
  if (const auto known = known_dims(count)) return clamp(known->front(), 0, dim_range.high);
  const Term bounded =
      ops::minimum(ops::maximum(count, ops::scalar_like(count, 0)), ops::scalar_like(count, dim_range.high));
  return node.dims(bounded, dim_range).front();
}

Values loop(Node& node) {
  graph::Builder& builder = node.builder();
  const GraphProto& body = node.graph("body");
  const Values initial = node.values(2);
  const std::size_t carried = initial.size();
  if (body.inputs.size() < carried + 2 || body.outputs.size() < carried + 1)
    fail("its body has too few inputs or outputs to carry {} values", carried);
  const std::size_t stacked = body.outputs.size() - carried - 1;

  Forms forms = mapped(part(body.inputs, 2, carried + 2),
                       [](const ValueInfoProto& input) { return form_of(input.type); });
  for (std::size_t i = 0; i < carried; ++i) {
    forms[i].is_sequence = form_of(initial[i]).is_sequence;
    forms[i].is_optional = forms[i].is_optional || form_of(initial[i]).is_optional;
  }
  learn_ranks(forms, initial);

  // The specification says that without a condition the body's is ignored. ONNX Runtime and the reference
  // heed it.
  const Term always = ops::scalar_of(builder, 1, DType::boolean);
  const Term condition = node.has_input(1) ? as_condition(node[1]) : always;
  Values next = initial;
  const auto take_turn = [&](const Dim& turn, const Terms& parts) {
    const Values counters{ops::scalar_of(builder, turn, DType::i64), always};
    const Values outputs =
        node.translator().apply(body, joined(counters, assemble(forms, part(parts, 1, parts.size()))),
                                joined(Values{always}, initial));
    next = part(outputs, 1, carried + 1);
    return joined(joined({as_condition(outputs[0].tensor())}, take_apart(builder, next, forms)),
                  tensors_of(part(outputs, carried + 1, outputs.size())));
  };
  const Terms results =
      ops::loop(node.symbols(), trip_count(node), joined({condition}, take_apart(builder, initial, forms)),
                take_turn, stacked);

  learn_ranks(forms, next);
  Values outputs = assemble(forms, part(results, 1, results.size()));
  for (std::size_t i = 0; i < carried; ++i) {
    if (!next[i].is_present) outputs[i] = unwrap(node.symbols(), outputs[i]);
  }
  outputs.insert(outputs.end(), results.end() - stacked, results.end());
  return outputs;
}

/// The states after the last row, and then the stacked outputs.
Terms scan_rows(Node& node, const Terms& states, const Terms& scanned) {
  const GraphProto& body = node.graph("body");
  if (body.outputs.size() < states.size()) fail("its body has too few outputs for {} states", states.size());
  const Dim length = scanned.front().dim(0);
  for (const Term x : scanned)
    node.builder().require_equal(x.dim(0), length, "the scanned inputs differ in length");
  return repeat(
      node, length, states, body.outputs.size() - states.size(), [&](const Dim& turn, const Terms& carried) {
        const Terms arguments = joined(
            carried, mapped(scanned, [&](Term x) { return row_at(ops::slice(x, 0, 0, length), turn); }));
        return tensors_of(node.translator().apply(body, {arguments.begin(), arguments.end()},
                                                  {carried.begin(), carried.end()}));
      });
}

std::size_t count_states(Node& node, const Terms& inputs) {
  const std::int64_t scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    fail("it cannot scan {} of {} inputs", scanned, inputs.size());
  return inputs.size() - scanned;
}

/// A list with one entry for each scanned input or output, and zeros by default.
Integers one_for_each(Node& node, std::string_view name, std::size_t count) {
  Integers list = node.integers(name, Integers(count, 0));
  if (list.size() != count) fail("{} has {} entries where it should have {}", name, list.size(), count);
  return list;
}

Terms scan(Node& node) {
  const Terms inputs = node.inputs();
  const std::size_t states = count_states(node, inputs);
  Terms scanned = part(inputs, states, inputs.size());
  const Integers input_axes = one_for_each(node, "scan_input_axes", scanned.size());
  const Integers input_directions = one_for_each(node, "scan_input_directions", scanned.size());
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = ops::move_axis(scanned[i], normalize_axis(input_axes[i], scanned[i].rank()), 0);
    if (input_directions[i] != 0) scanned[i] = reversed_rows(scanned[i]);
  }

  Terms outputs = scan_rows(node, part(inputs, 0, states), scanned);
  const Integers axes = one_for_each(node, "scan_output_axes", outputs.size() - states);
  const Integers directions = one_for_each(node, "scan_output_directions", axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Term& stack = outputs[states + i];
    if (directions[i] != 0) stack = reversed_rows(stack);
    stack = ops::move_axis(stack, 0, normalize_axis(axes[i], stack.rank()));
  }
  return outputs;
}

/// In opset 8, everything has a batch axis, and each of its items is scanned for its own length.
Terms scan_batch(Node& node) {
  const Term lengths = node.optional(0);
  const Terms inputs = tensors_of(node.values(1));
  const std::size_t states = count_states(node, inputs);
  const Integers directions = one_for_each(node, "directions", inputs.size() - states);
  for (std::size_t i = 0; i < inputs.size(); ++i) normalize_axis(i < states ? 0 : 1, inputs[i].rank());
  if (lengths) normalize_axis(0, lengths.rank());
  const Dim longest = inputs.back().dim(1);

  return repeat(
      node, inputs[0].dim(0), {}, node.graph("body").outputs.size(), [&](const Dim& item, const Terms&) {
        const Dim length = lengths ? node.dims(as_scalar(row_at(lengths, item)), dim_range).front() : longest;
        Terms rows = mapped(inputs, [&](Term x) { return row_at(x, item); });
        for (std::size_t i = states; i < rows.size(); ++i) {
          rows[i] = ops::slice(rows[i], 0, 0, length);
          if (directions[i - states] != 0) rows[i] = reversed_rows(rows[i]);
        }
        Terms outputs = scan_rows(node, part(rows, 0, states), part(rows, states, rows.size()));
        for (Term& stack : std::span(outputs).subspan(states)) {
          stack =
              ops::pad(stack, Shape(stack.rank(), 0), joined({longest - length}, Shape(stack.rank() - 1, 0)),
                       ops::scalar_like(stack, 0));
        }
        return outputs;
      });
}

/// The TorchScript exporter stores equal parameters once, and gives the others their names through nodes
/// called `Identity_N`. Tied parameters have no such node, so each of those names becomes a weight again. The
/// exception is a folded tensor, which may be a second copy of a tied parameter, unless it holds one number
/// throughout, as new biases and gains do.
Value identity(Node& node) {
  Value value = node.value(0);
  const Form form = form_of(value);
  if (form.is_optional || form.is_sequence || !node.name().starts_with("Identity_")) return value;
  const auto* source = node[0].made_by<ops::Constant>();
  if (source == nullptr || source->weight.empty() || source->value.elements() == 0) return value;
  const Tensor& tensor = source->value;
  const bool is_uniform = tensor == tensor.view(tensor.shape(), Integers(tensor.shape().size(), 0));
  const WeightRoles& roles = node.translator().roles;
  const bool is_in_this_block = &node[0].value()->producer()->block() == &node.builder().block();
  if (!is_in_this_block || (!is_uniform && !roles.is_torchscript())) return value;
  const std::string name(node.output_name(0));
  const bool is_separate = is_uniform || roles.role_of(name) != ops::role::folded;
  return node.builder().add(is_separate ? ops::Constant(tensor, name, roles.role_of(name))
                                        : ops::Constant(tensor, source->weight, ops::role::merged));
}

}  // namespace

Operators control_operators() {
  return {
      {"Identity", 1, identity}, {"If", 1, branch}, {"Loop", 1, loop},
      {"Scan", 8, scan_batch},   {"Scan", 9, scan},
  };
}

}  // namespace ingot::onnx
