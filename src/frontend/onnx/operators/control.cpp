// The operators that hold subgraphs (If, Loop and Scan), and Identity.
#include "frontend/onnx/operators.hpp"

namespace ingot::onnx {
namespace {

/// Converts a one-element tensor to a boolean scalar, which is a constant if its value is known.
Term as_condition(Term x) {
  const Term condition = as_scalar(x);
  if (x.dtype() != DType::boolean) fail("a condition has the type {}", x.type());
  const auto known = known_dims(condition);
  return known ? ops::scalar_of(x.builder(), known->front(), DType::boolean) : condition;
}

/// Copies the ranks of the sequences' tensors from `values` to `forms`, where they are known.
void copy_element_ranks(Forms& forms, const Values& values) {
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

/// Returns a Loop's maximum trip count. It is clamped, because exporters write the largest integer for no
/// limit.
Dim trip_count(Node& node) {
  const Term given = node.optional(0);
  if (!given) return dim_range.high;
  const Term count = as_scalar(given);
  if (const auto known = known_dims(count)) return clamp(known->front(), 0, dim_range.high);
  return read_dim(node.symbols(), clamp(count, 0, dim_range.high));
}

/// Applies `transform` to a tensor, or to a polymorphic one in each of its cases.
Value map_cases(Node& node, const Value& value, FunctionRef<Term(Term)> transform) {
  CaseSplitter& cases = node.translator().cases;
  const auto build = [&] { return Values{transform(cases.narrowed(value).tensor())}; };
  return (value.polymorphic() != nullptr ? cases.for_each_case(*value.polymorphic(), build) : build())
      .front();
}

/// Builds a `loop` over ONNX's values, for both Loop and Scan.
///
/// A carried or stacked tensor may have several ranks, and then crosses the loop as two parts (see `Form`).
/// The ranks are found by fixed-point iteration: whenever the body yields a new one, the loop is built again.
class LoopBuilder {
 public:
  /// Takes the iteration number and the carried values. Returns the condition, the next carried values, and
  /// then a row of each stacked output.
  using Body = FunctionRef<Values(const Dim&, const Values&)>;

  /// `forms` has the declared forms of the carried values, if there are any.
  LoopBuilder(Node& node, const Values& initial, std::size_t stacked, Forms forms = {})
      : node_(node), initial_(initial), next_(initial), carried_(std::move(forms)), rows_(stacked) {
    carried_.resize(initial.size());
    for (std::size_t i = 0; i < initial.size(); ++i) {
      const Form own = form_of(initial[i]);
      carried_[i].is_sequence = own.is_sequence;
      carried_[i].is_optional = carried_[i].is_optional || own.is_optional;
      carried_[i].ranks = own.ranks;
    }
    copy_element_ranks(carried_, initial);
  }

  /// Returns the last carried values, and then the stacked outputs.
  Values build(const Dim& count, Term condition, Body body) {
    while (true) {
      try {
        return outputs_of(ops::loop(
            node_.symbols(), count, joined({condition}, take_apart(node_.builder(), initial_, carried_)),
            [&](const Dim& iteration, const Terms& parts) { return iterate(body, iteration, parts); },
            count_parts(rows_)));
      } catch (const NewRank&) {
        node_.symbols().count_rebuild();
      }
    }
  }

 private:
  /// Abandons the loop that is being built, because its parts have changed.
  struct NewRank : std::exception {};

  /// Ends the search for a value that gains an axis in every iteration.
  static constexpr std::size_t most_ranks = 8;

  static std::size_t count_parts(const Forms& forms) {
    std::size_t count = 0;
    for (const Form& form : forms) count += form.part_names("").size();
    return count;
  }

  Terms iterate(Body body, const Dim& iteration, const Terms& parts) {
    bool has_new_rank = false;
    const Values outputs = node_.translator().cases.in_region([&] {
      Values values = body(iteration, assemble(carried_, part(parts, 1, parts.size())));
      // `values[0]` is the condition, so form `i` belongs to `values[i + 1]`.
      for (std::size_t i = 0; i + 1 < values.size(); ++i) {
        Form& form = i < carried_.size() ? carried_[i] : rows_[i - carried_.size()];
        has_new_rank = add_ranks(form, values[i + 1]) || has_new_rank;
      }
      return values;
    });
    if (has_new_rank) throw NewRank();
    next_ = part(outputs, 1, carried_.size() + 1);
    const Term next_condition =
        outputs[0].polymorphic() != nullptr ? outputs[0].padded() : outputs[0].tensor();
    return joined({as_condition(next_condition)},
                  take_apart(node_.builder(), part(outputs, 1, outputs.size()), joined(carried_, rows_)));
  }

  /// Adds a value's ranks to its form, and returns whether that changes the form's parts.
  bool add_ranks(Form& form, Value& value) const {
    CaseSplitter& cases = node_.translator().cases;
    if (form.is_sequence && !form.rank && form_of(value).rank) {
      // The sequence enters the loop with room for this rank's dims, so that appending need not widen its
      // rows.
      form.rank = form_of(value).rank;
      return true;
    }
    const std::size_t known = std::max<std::size_t>(form.ranks.size(), 1);
    value = cases.narrowed(value);
    for (const std::int64_t rank : form_of(value).ranks) {
      if (form.ranks.size() < most_ranks) form.ranks.insert(rank);
    }
    value = cases.with_ranks(value, form.ranks, "a value in the loop");
    return form.ranks.size() > known;
  }

  Values outputs_of(const Terms& results) {
    copy_element_ranks(carried_, next_);
    Values outputs = assemble(carried_, part(results, 1, results.size()));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!next_[i].is_present) outputs[i] = unwrap(node_.symbols(), outputs[i]);
    }
    std::size_t used = 1 + count_parts(carried_);
    for (const Form& row : rows_) {
      const Term stack = results[used++];
      outputs.push_back(row.ranks.size() > 1 ? polymorphic_stack(row, stack, results[used++]) : stack);
    }
    return outputs;
  }

  /// Returns a stacked output whose rows are padded. `ranks` has the true rank of each row. They must be
  /// equal, and if there is no row the lowest is taken.
  Value polymorphic_stack(const Form& row, Term stack, Term ranks) const {
    const Term rank = ops::maximum(as_scalar(ops::reduce(ops::maximizing, ranks, {0})),
                                   integer_of(node_.builder(), *row.ranks.begin()));
    Value value = assemble({row}, {stack, rank}).front();
    for (auto& [number, known] : std::get<Polymorphic>(value.contents).cases)
      known.shape.insert(known.shape.begin(), stack.dim(0));
    // This moves the padding from behind the first axis to the front.
    return map_cases(node_, value, [](Term x) { return x; });
  }

  Node& node_;
  Values initial_;
  /// The carried values that the body last returned.
  Values next_;
  Forms carried_;
  Forms rows_;
};

Values loop(Node& node) {
  const GraphProto& body = node.graph("body");
  const Values initial = node.values(2);
  const std::size_t carried = initial.size();
  if (body.inputs.size() < carried + 2 || body.outputs.size() < carried + 1)
    fail("its body has too few inputs or outputs to carry {} values", carried);
  const Forms declared = mapped(part(body.inputs, 2, carried + 2),
                                [](const ValueInfoProto& input) { return form_of(input.type); });

  // The specification says that without a condition the body's is ignored. ONNX Runtime and the reference
  // check it anyway.
  const Term always = ops::scalar_of(node.builder(), 1, DType::boolean);
  const Term condition = node.has_input(1) ? as_condition(node[1]) : always;
  return LoopBuilder(node, initial, body.outputs.size() - carried - 1, declared)
      .build(trip_count(node), condition, [&](const Dim& iteration, const Values& values) {
        const Values counters{integer_of(node.builder(), iteration), always};
        return node.translator().translate_body(body, joined(counters, values));
      });
}

/// Runs `body` exactly `count` times. Unlike a `LoopBuilder::Body`, it returns no condition.
Values counted_loop(Node& node, const Dim& count, const Terms& initial, std::size_t stacked,
                    LoopBuilder::Body body) {
  const Term always = ops::scalar_of(node.builder(), 1, DType::boolean);
  return LoopBuilder(node, {initial.begin(), initial.end()}, stacked)
      .build(count, always, [&](const Dim& iteration, const Values& carried) {
        return joined(Values{always}, body(iteration, carried));
      });
}

/// Scans along the first axis. Returns the final states, and then the stacked outputs.
Values scan_rows(Node& node, const Terms& states, const Terms& scanned) {
  const GraphProto& body = node.graph("body");
  if (body.outputs.size() < states.size()) fail("its body has too few outputs for {} states", states.size());
  const Dim length = scanned.front().dim(0);
  for (const Term x : scanned)
    node.builder().require_equal(x.dim(0), length, "the scanned inputs differ in length");
  return counted_loop(node, length, states, body.outputs.size() - states.size(),
                      [&](const Dim& iteration, const Values& carried) {
                        const auto row = [&](Term x) -> Value {
                          return row_at(ops::slice(x, 0, 0, length), iteration);
                        };
                        return node.translator().translate_body(body, joined(carried, mapped(scanned, row)));
                      });
}

std::size_t count_states(Node& node, const Terms& inputs) {
  const std::int64_t scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    fail("it cannot scan {} of {} inputs", scanned, inputs.size());
  return inputs.size() - scanned;
}

/// Returns a list attribute that has one entry for each scanned input or output, or zeros by default.
Integers one_for_each(Node& node, std::string_view name, std::size_t count) {
  Integers list = node.integers(name, Integers(count, 0));
  if (list.size() != count) fail("{} has {} entries where it should have {}", name, list.size(), count);
  return list;
}

Values scan(Node& node) {
  const Terms inputs = node.inputs();
  const std::size_t states = count_states(node, inputs);
  Terms scanned = part(inputs, states, inputs.size());
  const Integers input_axes = one_for_each(node, "scan_input_axes", scanned.size());
  const Integers input_directions = one_for_each(node, "scan_input_directions", scanned.size());
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = ops::move_axis(scanned[i], normalize_axis(input_axes[i], scanned[i].rank()), 0);
    if (input_directions[i] != 0) scanned[i] = ops::reversed(scanned[i], 0);
  }

  Values outputs = scan_rows(node, part(inputs, 0, states), scanned);
  const Integers axes = one_for_each(node, "scan_output_axes", outputs.size() - states);
  const Integers directions = one_for_each(node, "scan_output_directions", axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    outputs[states + i] = map_cases(node, outputs[states + i], [&](Term stack) {
      return ops::move_axis(directions[i] != 0 ? ops::reversed(stack, 0) : stack, 0,
                            normalize_axis(axes[i], stack.rank()));
    });
  }
  return outputs;
}

/// In opset 8, everything has a batch axis, and each of its items is scanned for its own length.
Values scan_batch(Node& node) {
  const Term lengths = node.optional(0);
  const Terms inputs = node.inputs(1);
  const std::size_t states = count_states(node, inputs);
  const Integers directions = one_for_each(node, "directions", inputs.size() - states);
  // These calls check that each input has a batch axis, and that a scanned one has a time axis too.
  for (std::size_t i = 0; i < inputs.size(); ++i) normalize_axis(i < states ? 0 : 1, inputs[i].rank());
  if (lengths) normalize_axis(0, lengths.rank());
  const Dim longest = inputs.back().dim(1);

  return counted_loop(
      node, inputs[0].dim(0), {}, node.graph("body").outputs.size(), [&](const Dim& item, const Values&) {
        const Dim length = lengths ? read_dim(node.symbols(), row_at(lengths, item)) : longest;
        Terms rows = mapped(inputs, [&](Term x) { return row_at(x, item); });
        for (std::size_t i = states; i < rows.size(); ++i) {
          rows[i] = ops::slice(rows[i], 0, 0, length);
          if (directions[i - states] != 0) rows[i] = ops::reversed(rows[i], 0);
        }
        const auto to_longest = [&](Term stack) { return ops::placed(stack, 0, 0, longest); };
        Values outputs = scan_rows(node, part(rows, 0, states), part(rows, states, rows.size()));
        for (Value& stack : std::span(outputs).subspan(states)) stack = map_cases(node, stack, to_longest);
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
