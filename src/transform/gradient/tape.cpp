// The program records its reverse pass as it runs. The tape (a Wengert list) is a reference to a chain of
// closures, or backpropagators. Each one backpropagates through the latest work and then tail-calls the one
// before it.
//
// A block is cut into *segments* of nodes that `ReverseBuilder` can reverse, and each segment is one entry of
// the tape. Within a segment, adjoints are SSA values. Between segments they pass through cells
// (lifting.hpp). The nodes between segments only move values, so they move the cells too and have no reverse.
//
//   before:  y = x * x;  z = f(y)
//   after:   y = x * x;  dy = ref(0);  earlier = *tape
//            tape := fn() { dx := *dx + *dy * 2 * x;  earlier() }
//            (z, dz) = f(y, dy)
//
// The result is an ordinary program, which can be differentiated again.
#include "transform/gradient/sweep.hpp"

#include <ranges>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::gradient {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;

/// Returns whether a node can be part of a segment. Its reverse may recompute it, so it must have no effects.
bool can_reverse(const Node& node, const Activity& activity, const Lifting& lifting) {
  const auto is_lifted = [&](const Value* value) { return lifting.is_lifted(value->type()); };
  if (node.op()->has_effects() || std::ranges::any_of(joined(node.operands(), node.results()), is_lifted))
    return false;
  if (node.as<ops::Loop>() != nullptr && activity.is_active(node) &&
      !std::ranges::all_of(node.operand_types(), &ValueType::is_tensor))
    return false;
  return std::ranges::all_of(node.regions(), [&](const auto& region) {
    return std::ranges::all_of(region->nodes(),
                               [&](const Node& inner) { return can_reverse(inner, activity, lifting); });
  });
}

/// A cell whose content, or one row of it, contributes to a value's adjoint.
struct AdjointSource {
  Value* value;
  Term cell;
  std::optional<Dim> row;
};

/// The active nodes of one tape entry, and the cells from which their adjoints come.
struct Segment {
  std::vector<const Node*> nodes;
  std::vector<AdjointSource> sources;
};

/// Copies a program, and adds the code that records the tape and then runs it.
class TapeBuilder final : public ReverseBuilder {
 public:
  TapeBuilder(graph::Builder& builder, ops::FreshSymbols& symbols, const Activity& activity)
      : ReverseBuilder(builder, symbols, activity),
        lifting_(activity),
        empty_tape_(
            ops::closure(symbols, builder, function_type({}, {}), [](const Terms&) { return Terms(); })),
        tape_(ops::reference(empty_tape_, empty_tape_.type())) {}

  Terms differentiate(const Block& body, Terms inputs, const Values& variables, std::size_t result) {
    using enum Lifting::Conversion;
    const Values arguments = body.arguments();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = lifting_.convert(symbols(), inputs[i], arguments[i]->type(), add_cells);
      if (activity().is_active(arguments[i])) cells_[arguments[i]] = new_cell(inputs[i], inputs[i].type());
    }
    Segment& segment = segments_[&body];
    Terms outputs = record(body, inputs);
    const Term seed = find_or_add_cell(segment, body.results()[result], closed(outputs[result].type()));
    push_on_tape(segment);

    ops::write(seed, full(builder(), outputs[result].type(), 1));
    const Term last = ops::read(symbols(), tape_);
    ops::write(tape_, empty_tape_);  // so that each entry is freed once it has run
    ops::call(symbols(), last, {});

    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = lifting_.convert(symbols(), outputs[i], body.results()[i]->type(), keep_values);
    return joined(outputs, mapped(variables, [&](Value* variable) {
                    const Term value = remapped(variable);
                    if (!value.type().is_tensor())
                      return lifting_.convert(symbols(), value, variable->type(), keep_adjoints);
                    return activity().is_active(variable) ? read_cell(symbols(), cells_.at(variable), value)
                                                          : full(builder(), value.type(), 0);
                  }));
  }

 protected:
  Terms copy_node(const Node& node, const Terms& operands) override {
    const auto current = segments_.find(&node.block());
    if (current == segments_.end()) return ReverseBuilder::copy_node(node, operands);
    Segment& segment = current->second;
    if (can_reverse(node, activity(), lifting_)) {
      if (activity().is_active(node)) segment.nodes.push_back(&node);
      for (const Value* result : node.results()) cells_.erase(result);  // a block may be built twice
      return ReverseBuilder::copy_node(node, operands);
    }
    if (node.as<ops::Call>() != nullptr) return copy_call(segment, node);
    if (node.as<ops::Loop>() != nullptr) return copy_loop(segment, node);
    if (node.as<ops::Closure>() != nullptr) return copy_closure(segment, node);
    return node.regions().empty() ? copy_storage(segment, node) : copy_branches(segment, node);
  }

 private:
  /// Returns a cell with this content type, through which an adjoint reaches the value.
  Term find_or_add_cell(Segment& segment, Value* value, const ValueType& content) {
    const auto own = cells_.find(value);
    if (own != cells_.end() && own->second.type() == reference_type(content)) return own->second;
    const Term cell = new_cell(remapped(value), content);
    if (activity().is_active(value)) {
      segment.sources.push_back({value, cell});
      cells_.try_emplace(value, cell);
    }
    return cell;
  }

  /// Returns the copies of the values, followed by their cells.
  Terms paired(Segment& segment, const Values& values, const Pairing& pairing) {
    Terms terms = remapped(values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (const auto& content = pairing[i]) terms.push_back(find_or_add_cell(segment, values[i], *content));
    }
    return terms;
  }

  /// Undoes `paired`: records the cells as those of `values`, and returns the other terms.
  Terms bind_cells(const Values& values, const Terms& terms, const Pairing& pairing) {
    for (std::size_t i = 0, next = values.size(); i < values.size(); ++i) {
      if (pairing[i]) cells_[values[i]] = terms[next++];
    }
    return part(terms, 0, values.size());
  }

  /// Creates a cell for each value of a segment whose adjoint may also come from outside the segment.
  void add_source_cells(Segment& segment) {
    std::unordered_set<const Node*> members(segment.nodes.begin(), segment.nodes.end());
    for (const Node* node : segment.nodes) {
      for (const Node* nested : nested_nodes(*node)) members.insert(nested);
    }
    const auto may_send = [&](const graph::Use& use) {
      return !members.contains(use.node) &&
             (use.node->op()->takes_objects() || activity().is_active(*use.node));
    };
    for (const Node* node : segment.nodes) {
      for (Value* value : node->results()) {
        if (activity().is_active(value) && !cells_.contains(value) &&
            std::ranges::any_of(value->uses(), may_send))
          find_or_add_cell(segment, value, closed(value->type()));
      }
    }
  }

  /// Builds a tape entry's body, which reads the cells of the values that the segment defined, backpropagates
  /// through the segment, and adds to the cells of the values that it used.
  void build_backpropagator(const Segment& segment) {
    Adjoints adjoints;
    for (const auto& [value, cell, iteration] : segment.sources) {
      const Term content = ops::read(symbols(), cell);
      send(adjoints, value, iteration ? ops::take_row(content, *iteration) : content);
    }
    for (const Node* node : std::views::reverse(segment.nodes)) backpropagate(*node, adjoints);
    for (const auto& [value, adjoint] : adjoints.take_all()) {
      const Term cell = cells_.at(value);
      ops::write(cell, read_cell(symbols(), cell, adjoint) + adjoint);
    }
  }

  /// Pushes a segment onto the tape, and starts the next. This must precede the entry of any user of its
  /// values.
  void push_on_tape(Segment& segment) {
    add_source_cells(segment);
    if (!segment.sources.empty()) {
      const Term earlier = ops::read(symbols(), tape_);
      ops::write(tape_, ops::closure(symbols(), builder(), empty_tape_.type(), [&](const Terms&) {
                   build_backpropagator(segment);
                   return ops::call(symbols(), earlier, {});
                 }));
    }
    segment = {};
  }

  Terms copy_region(const Node& node, std::size_t number, const Terms& given, const Pairing& arguments,
                    const Pairing& results) {
    const Block& block = *node.regions()[number];
    Segment& segment = segments_[&block] = {};
    record(block, bind_cells(block.arguments(), given, arguments), node.op()->region_symbols());
    Terms terms = paired(segment, block.results(), results);
    push_on_tape(segment);
    return terms;
  }

  Terms copy_closure(Segment& segment, const Node& node) {
    push_on_tape(segment);
    const ops::Closure& op = *node.as<ops::Closure>();
    const Types types = mapped(op.types, [&](const ValueType& type) { return lifting_.lifted(type); });
    return build_closures(types, op.recursive, [&](std::size_t number, const Terms& arguments) {
      return copy_region(node, number, arguments,
                         joined(Pairing(op.selves()), lifting_.pairing(op.types[number], parameter_slots)),
                         lifting_.pairing(op.types[number], result_slots));
    });
  }

  Terms copy_call(Segment& segment, const Node& node) {
    const ValueType& type = node.operand(0)->type();
    const Terms arguments = paired(segment, part(node.operands(), 1, node.operands().size()),
                                   lifting_.pairing(type, parameter_slots));
    push_on_tape(segment);
    return bind_cells(node.results(), ops::call(symbols(), remapped(node.operand(0)), arguments),
                      lifting_.pairing(type, result_slots));
  }

  Terms copy_branches(Segment& segment, const Node& node) {
    push_on_tape(segment);
    const ValueType& choice = node.operand(0)->type();
    const Pairing results = lifting_.pairing(node.results());
    const auto arm = [&](std::size_t number, const Terms& fields) {
      const Pairing arguments = choice.is_tensor() ? Pairing() : lifting_.pairing(choice, number);
      return copy_region(node, number, fields, arguments, results);
    };
    return bind_cells(node.results(), build_branches(node, remapped(node.operand(0)), arm), results);
  }

  Terms copy_loop(Segment& segment, const Node& node) {
    const ops::Loop& loop = *node.as<ops::Loop>();
    const Block& body = *node.regions()[0];
    const Values results = node.results();
    const Pairing pairing = lifting_.pairing(body.arguments());
    const std::size_t carried = pairing.size();
    const Terms initial = paired(segment, node.operands(), pairing);
    push_on_tape(segment);

    // Each iteration's tape entry reads a row of the cell of a stacked result. So that cell is created before
    // the loop, and filled with zeros afterwards, when its shape is known.
    for (std::size_t i = carried; i < results.size(); ++i) {
      if (!activity().is_active(results[i])) continue;
      ValueType empty = results[i]->type();
      for (Dim& dim : empty.shape) dim = dim.constant().value_or(0);
      cells_[results[i]] = ops::reference(full(builder(), empty, 0), results[i]->type());
    }
    const auto forward_body = [&](const Dim& iteration, const Terms& given) {
      replace(loop.counter, iteration);
      Segment& inner = segments_[&body] = {};
      const Terms yielded = record(body, bind_cells(body.arguments(), given, pairing), loop.joins);
      const Terms next = paired(inner, part(body.results(), 0, carried), pairing);
      for (std::size_t i = carried; i < results.size(); ++i) {
        if (activity().is_active(results[i]))
          inner.sources.push_back({body.results()[i], cells_.at(results[i]), iteration});
      }
      push_on_tape(inner);
      return joined(next, part(yielded, carried, yielded.size()));
    };
    const Terms all =
        ops::loop(symbols(), remapped(loop.count), initial, forward_body, results.size() - carried);

    Terms copies =
        joined(bind_cells(part(results, 0, carried), all, pairing), part(all, initial.size(), all.size()));
    for (std::size_t i = carried; i < results.size(); ++i) {
      if (activity().is_active(results[i]))
        ops::write(cells_.at(results[i]), full(builder(), copies[i].type(), 0));
    }
    return copies;
  }

  /// Copies `construct`, `reference`, `read` or `write`. Only a `read` that yields a cell ends the segment,
  /// because the cell may belong to one of the segment's own values.
  Terms copy_storage(Segment& segment, const Node& node) {
    if (const auto* data = node.as<ops::Construct>()) {
      const Terms fields = paired(segment, node.operands(), lifting_.pairing(data->type, data->number()));
      return {ops::construct(builder(), lifting_.lifted(data->type), data->constructor, fields)};
    }
    const bool is_new = node.as<ops::Reference>() != nullptr;
    const ValueType& type = (is_new ? node.result() : node.operand(0))->type();
    const ValueType content = lifting_.lifted(type).object->results.front();
    const Pairing pairing = lifting_.pairing(type);
    if (node.as<ops::Read>() != nullptr) {
      const Term held = ops::read(symbols(), remapped(node.operand(0)));
      if (!pairing[0]) return {held};
      push_on_tape(segment);
      return bind_cells(node.results(),
                        ops::match(symbols(), held, [](std::size_t, const Terms& pair) { return pair; }),
                        pairing);
    }
    const Terms parts = paired(segment, {node.operands().back()}, pairing);
    const Term stored = pairing[0] ? ops::construct(builder(), content, "Tuple", parts) : parts[0];
    if (is_new) return {ops::reference(stored, content)};
    ops::write(remapped(node.operand(0)), stored);
    return {};
  }

  Lifting lifting_;
  Term empty_tape_;
  Term tape_;
  /// The open segment (not yet on the tape) of each block that is cut into segments.
  std::unordered_map<const Block*, Segment> segments_;
  std::unordered_map<const Value*, Term> cells_;
};

}  // namespace

bool needs_tape(const Block& body, const Activity& activity) {
  const Lifting lifting(activity);
  return !activity.active_slots().empty() || std::ranges::any_of(body.nodes(), [&](const Node& node) {
    return activity.is_active(node) && !can_reverse(node, activity, lifting);
  });
}

Terms differentiate_with_tape(graph::Builder& builder, ops::FreshSymbols& symbols, const Block& body,
                              const Terms& inputs, const Activity& activity, const Values& variables,
                              std::size_t result) {
  return TapeBuilder(builder, symbols, activity).differentiate(body, inputs, variables, result);
}

}  // namespace ingot::gradient
