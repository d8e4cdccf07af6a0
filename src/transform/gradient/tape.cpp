// The program records its own reverse as it runs. The tape is a reference to a closure, which undoes the
// latest work and then, by a tail call, the work before that.
//
// A block is cut into *runs* of nodes that a sweep can reverse, and each run is one entry of the tape. Within
// a run adjoints are SSA values. Between runs they pass through cells (lifting.hpp): an entry reads the cells
// of what its run made, sweeps the run, and adds to the cells of what the run used. The nodes between runs
// only move values, so they move the cells along with them and have no reverse.
//
// The result is an ordinary program, which can be differentiated again.
#include "transform/gradient/tape.hpp"

#include <ranges>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::gradient {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;

/// Whether a node can be part of a run. Its reverse may compute it again, so it must have no effects.
bool can_sweep(const Node& node, const Activity& activity, const Lifting& lifting) {
  const auto is_lifted = [&](const Value* value) { return lifting.is_lifted(value->type()); };
  if (node.op()->has_effects() || std::ranges::any_of(joined(node.operands(), node.results()), is_lifted))
    return false;
  if (node.as<ops::Loop>() != nullptr && activity.is_active(node) &&
      !std::ranges::all_of(node.operand_types(), &ValueType::is_tensor))
    return false;
  return std::ranges::all_of(node.regions(), [&](const auto& region) {
    return std::ranges::all_of(region->nodes(),
                               [&](const Node& inner) { return can_sweep(inner, activity, lifting); });
  });
}

void collect_nodes(const Node& node, std::unordered_set<const Node*>& found) {
  found.insert(&node);
  for (const auto& region : node.regions()) {
    for (const Node& inner : region->nodes()) collect_nodes(inner, found);
  }
}

/// A cell whose content, or one row of it, is part of a value's adjoint.
struct Outlet {
  Value* value;
  Term cell;
  std::optional<Dim> row;
};

struct Run {
  std::vector<const Node*> nodes;
  std::vector<Outlet> outlets;
};

class Taper final : public Sweeper {
 public:
  Taper(graph::Builder& builder, ops::FreshSymbols& symbols, const Activity& activity)
      : Sweeper(builder, symbols, activity),
        lifting_(activity),
        blank_(ops::closure(symbols, builder, function_type({}, {}), [](const Terms&) { return Terms(); })),
        tape_(ops::reference(blank_, blank_.type())) {}

  Terms differentiate(const Block& body, Terms inputs, const Values& variables, std::size_t result) {
    using enum Lifting::Conversion;
    const Values arguments = body.arguments();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = lifting_.convert(symbols(), inputs[i], arguments[i]->type(), add_cells);
      if (activity().is_active(arguments[i])) cells_[arguments[i]] = new_cell(inputs[i], inputs[i].type());
    }
    Run& run = runs_[&body];
    Terms outputs = record(body, inputs);
    const Term seed = cell_of(run, body.results()[result], closed(outputs[result].type()));
    finish(run);

    ops::write(seed, ones(builder(), outputs[result].type()));
    const Term last = ops::read(symbols(), tape_);
    ops::write(tape_, blank_);  // so that each entry is freed once it has run
    ops::call(symbols(), last, {});

    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = lifting_.convert(symbols(), outputs[i], body.results()[i]->type(), keep_values);
    return joined(outputs, mapped(variables, [&](Value* variable) {
                    const Term value = image(variable);
                    if (!value.type().is_tensor())
                      return lifting_.convert(symbols(), value, variable->type(), keep_adjoints);
                    return activity().is_active(variable) ? read_cell(symbols(), cells_.at(variable), value)
                                                          : zeros(builder(), value.type());
                  }));
  }

 protected:
  Terms copy_node(const Node& node, const Terms& operands) override {
    const auto current = runs_.find(&node.block());
    if (current == runs_.end()) return Sweeper::copy_node(node, operands);
    Run& run = current->second;
    if (can_sweep(node, activity(), lifting_)) {
      if (activity().is_active(node)) run.nodes.push_back(&node);
      for (const Value* result : node.results()) cells_.erase(result);  // a block may be built twice
      return Sweeper::copy_node(node, operands);
    }
    if (node.as<ops::Call>() != nullptr) return copy_call(run, node);
    if (node.as<ops::Loop>() != nullptr) return copy_loop(run, node);
    if (node.as<ops::Closure>() != nullptr) return copy_closure(run, node);
    return node.regions().empty() ? copy_storage(run, node) : copy_branches(run, node);
  }

 private:
  /// A cell of this type through which an adjoint reaches the value.
  Term cell_of(Run& run, Value* value, const ValueType& content) {
    const auto own = cells_.find(value);
    if (own != cells_.end() && own->second.type() == reference_type(content)) return own->second;
    const Term cell = new_cell(image(value), content);
    if (activity().is_active(value)) {
      run.outlets.push_back({value, cell});
      cells_.try_emplace(value, cell);
    }
    return cell;
  }

  /// The copies of values, followed by their cells.
  Terms paired(Run& run, const Values& values, const Pairing& pairing) {
    Terms terms = images(values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (const auto& content = pairing[i]) terms.push_back(cell_of(run, values[i], *content));
    }
    return terms;
  }

  /// Undoes `paired`: notes the cells as those of `values`, and gives the rest.
  Terms unpaired(const Values& values, const Terms& terms, const Pairing& pairing) {
    for (std::size_t i = 0, next = values.size(); i < values.size(); ++i) {
      if (pairing[i]) cells_[values[i]] = terms[next++];
    }
    return part(terms, 0, values.size());
  }

  /// Gives a cell to each value of a run whose adjoint may also come from outside it.
  void open_outlets(Run& run) {
    std::unordered_set<const Node*> members;
    for (const Node* node : run.nodes) collect_nodes(*node, members);
    const auto may_send = [&](const graph::Use& use) {
      return !members.contains(use.node) &&
             (use.node->op()->takes_objects() || activity().is_active(*use.node));
    };
    for (const Node* node : run.nodes) {
      for (Value* value : node->results()) {
        if (activity().is_active(value) && !cells_.contains(value) &&
            std::ranges::any_of(value->uses(), may_send))
          cell_of(run, value, closed(value->type()));
      }
    }
  }

  void undo(const Run& run) {
    Adjoints adjoints;
    for (const auto& [value, cell, turn] : run.outlets) {
      const Term content = ops::read(symbols(), cell);
      send(adjoints, value, turn ? row(content, *turn) : content);
    }
    for (const Node* node : std::views::reverse(run.nodes)) sweep(*node, adjoints);
    for (const auto& [value, adjoint] : adjoints.take_all()) {
      const Term cell = cells_.at(value);
      ops::write(cell, read_cell(symbols(), cell, adjoint) + adjoint);
    }
  }

  /// Puts a run on the tape, before anything that uses its values can get there, and starts the next.
  void finish(Run& run) {
    open_outlets(run);
    if (!run.outlets.empty()) {
      const Term earlier = ops::read(symbols(), tape_);
      ops::write(tape_, ops::closure(symbols(), builder(), blank_.type(), [&](const Terms&) {
                   undo(run);
                   return ops::call(symbols(), earlier, {});
                 }));
    }
    run = {};
  }

  Terms copy_region(const Node& node, std::size_t number, const Terms& given, const Pairing& arguments,
                    const Pairing& results) {
    const Block& block = *node.regions()[number];
    Run& run = runs_[&block] = {};
    record(block, unpaired(block.arguments(), given, arguments), node.op()->region_symbols());
    Terms terms = paired(run, block.results(), results);
    finish(run);
    return terms;
  }

  Terms copy_closure(Run& run, const Node& node) {
    finish(run);
    const ops::Closure& op = *node.as<ops::Closure>();
    const Types types = mapped(op.types, [&](const ValueType& type) { return lifting_.lifted(type); });
    const auto body = [&](std::size_t number, const Terms& selves, const Terms& arguments) {
      return copy_region(node, number, joined(selves, arguments),
                         joined(Pairing(selves.size()), lifting_.pairing(op.types[number], parameter_slots)),
                         lifting_.pairing(op.types[number], result_slots));
    };
    if (op.recursive) return ops::recursive_closures(symbols(), builder(), types, body);
    Terms functions;
    for (const ValueType& type : types) {
      functions.push_back(ops::closure(symbols(), builder(), type, [&](const Terms& arguments) {
        return body(functions.size(), {}, arguments);
      }));
    }
    return functions;
  }

  Terms copy_call(Run& run, const Node& node) {
    const ValueType& type = node.operand(0)->type();
    const Terms arguments = paired(run, part(node.operands(), 1, node.operands().size()),
                                   lifting_.pairing(type, parameter_slots));
    finish(run);
    return unpaired(node.results(), ops::call(symbols(), image(node.operand(0)), arguments),
                    lifting_.pairing(type, result_slots));
  }

  Terms copy_branches(Run& run, const Node& node) {
    finish(run);
    const Term choice = image(node.operand(0));
    const Pairing results = lifting_.pairing(node.results());
    const auto side = [&](std::size_t number) { return copy_region(node, number, {}, {}, results); };
    const auto arm = [&](std::size_t number, const Terms& fields) {
      return copy_region(node, number, fields, lifting_.pairing(node.operand(0)->type(), number), results);
    };
    const Terms terms =
        node.as<ops::Match>() != nullptr
            ? ops::match(symbols(), choice, arm)
            : ops::branch(symbols(), choice, [&] { return side(0); }, [&] { return side(1); });
    return unpaired(node.results(), terms, results);
  }

  Terms copy_loop(Run& run, const Node& node) {
    const ops::Loop& loop = *node.as<ops::Loop>();
    const Block& body = *node.regions()[0];
    const Values results = node.results();
    const Pairing pairing = lifting_.pairing(body.arguments());
    const std::size_t carried = pairing.size();
    const Terms initial = paired(run, node.operands(), pairing);
    finish(run);

    // Each turn's entry reads a row of a stack's cell, so that is made first, and filled when its shape is
    // known.
    for (std::size_t i = carried; i < results.size(); ++i) {
      if (!activity().is_active(results[i])) continue;
      ValueType empty = results[i]->type();
      for (Dim& dim : empty.shape) dim = dim.constant().value_or(0);
      cells_[results[i]] = ops::reference(zeros(builder(), empty), results[i]->type());
    }
    const auto take_turn = [&](const Dim& turn, const Terms& given) {
      replace(loop.turn, turn);
      Run& inner = runs_[&body] = {};
      const Terms yielded = record(body, unpaired(body.arguments(), given, pairing), loop.joins);
      const Terms next = paired(inner, part(body.results(), 0, carried), pairing);
      for (std::size_t i = carried; i < results.size(); ++i) {
        if (activity().is_active(results[i]))
          inner.outlets.push_back({body.results()[i], cells_.at(results[i]), turn});
      }
      finish(inner);
      return joined(next, part(yielded, carried, yielded.size()));
    };
    const Terms all = ops::loop(symbols(), image(loop.count), initial, take_turn, results.size() - carried);

    Terms copies =
        joined(unpaired(part(results, 0, carried), all, pairing), part(all, initial.size(), all.size()));
    for (std::size_t i = carried; i < results.size(); ++i) {
      if (activity().is_active(results[i]))
        ops::write(cells_.at(results[i]), zeros(builder(), copies[i].type()));
    }
    return copies;
  }

  /// A run goes on past `construct`, `reference` and `write`. It ends where `read` gives a cell, which may be
  /// that of one of its own values.
  Terms copy_storage(Run& run, const Node& node) {
    if (const auto* data = node.as<ops::Construct>()) {
      const Terms fields = paired(run, node.operands(), lifting_.pairing(data->type, data->number()));
      return {ops::construct(builder(), lifting_.lifted(data->type), data->constructor, fields)};
    }
    const bool is_new = node.as<ops::Reference>() != nullptr;
    const ValueType& type = (is_new ? node.result() : node.operand(0))->type();
    const ValueType content = lifting_.lifted(type).object->results.front();
    const Pairing pairing = lifting_.pairing(type);
    if (node.as<ops::Read>() != nullptr) {
      const Term held = ops::read(symbols(), image(node.operand(0)));
      if (!pairing[0]) return {held};
      finish(run);
      return unpaired(node.results(),
                      ops::match(symbols(), held, [](std::size_t, const Terms& pair) { return pair; }),
                      pairing);
    }
    const Terms parts = paired(run, {node.operands().back()}, pairing);
    const Term stored = pairing[0] ? ops::construct(builder(), content, "Tuple", parts) : parts[0];
    if (is_new) return {ops::reference(stored, content)};
    ops::write(image(node.operand(0)), stored);
    return {};
  }

  Lifting lifting_;
  Term blank_;
  Term tape_;
  /// Of each block that is cut into runs, the one that is not yet on the tape.
  std::unordered_map<const Block*, Run> runs_;
  std::unordered_map<const Value*, Term> cells_;
};

}  // namespace

bool needs_tape(const Block& body, const Activity& activity) {
  const Lifting lifting(activity);
  return activity.has_active_slots() || std::ranges::any_of(body.nodes(), [&](const Node& node) {
           return activity.is_active(node) && !can_sweep(node, activity, lifting);
         });
}

Terms differentiate_with_tape(graph::Builder& builder, ops::FreshSymbols& symbols, const Block& body,
                              const Terms& inputs, const Activity& activity, const Values& variables,
                              std::size_t result) {
  return Taper(builder, symbols, activity).differentiate(body, inputs, variables, result);
}

}  // namespace ingot::gradient
