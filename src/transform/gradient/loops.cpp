// Reverse-mode differentiation of a loop over tensors, with a checkpoint at each iteration. The forward loop
// stacks the values with which each iteration begins, or keeps them in a list if their shapes change. A
// second loop visits the iterations backwards, recomputes each from its checkpoint, and backpropagates
// through it. It carries the adjoints of the carried values, and a sum for each tensor that the body
// captures.
//
//   forward:  for i in 0..n:    saved[i] = h;  h = f(h, w)
//   reverse:  for i in n-1..0:  recompute f(saved[i], w);  dw += dh * df/dw;  dh = dh * df/dh
//
// A body that reads one row of a sequence would add a whole sequence to its sum in every iteration. So the
// adjoints of such lookups are stacked instead, and scattered once.
#include <ranges>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/objects.hpp"
#include "transform/gradient/sweep.hpp"

namespace ingot::gradient {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;

/// If the node takes a fixed number of whole rows of its first operand, returns the axis of those rows.
std::optional<std::int64_t> lookup_axis(const Node& node) {
  if (const auto* gather = node.as<ops::Gather>())
    return to_integers(node.operand(1)->shape()) ? std::optional(gather->axis) : std::nullopt;
  const auto* slice = node.as<ops::Slice>();
  if (slice == nullptr) return std::nullopt;
  std::optional<std::int64_t> found;
  for (std::int64_t axis = 0; axis < std::ssize(slice->shape); ++axis) {
    if (slice->starts[axis] == 0 && slice->steps[axis] == 1 &&
        slice->shape[axis] == node.operand(0)->shape()[axis])
      continue;
    if (found || slice->shape[axis] != 1) return std::nullopt;
    found = axis;
  }
  return found;
}

/// Returns the values of `outer` that the body uses in a node for which `counts` is true.
Values used_by(const Block& body, Values outer, FunctionRef<bool(const Node&)> counts) {
  std::unordered_set<const Value*> used;
  for (const Node& node : body.nodes()) {
    if (!counts(node)) continue;
    for (const Value* value : joined(node.operands(), ops::captures_of(node).values)) used.insert(value);
  }
  std::erase_if(outer, [&](const Value* value) { return !used.contains(value); });
  return outer;
}

/// Returns the type of a linked list of checkpoints, the latest first.
ValueType history_type(const std::vector<ValueType>& carried) {
  const std::vector<ValueType> fields = mapped(carried, closed);
  const std::string name = "History" + to_string(fields);
  return data_type(name, std::make_shared<const DataFamily>(DataFamily{
                             {name, {{"Start", {}}, {"Turn", joined(fields, {data_type(name)})}}}}));
}

}  // namespace

Terms ReverseBuilder::record_loop(const Node& node, const Terms& operands) {
  const ops::Loop& loop = *node.as<ops::Loop>();
  if (!loop.joins.empty()) return record_changing_loop(node, operands);
  const std::size_t results = node.results().size();
  const auto body = [&](const Dim& iteration, const Terms& carried) {
    replace(loop.counter, iteration);
    return joined(copy_block(*node.regions()[0], carried), part(carried, 1, carried.size()));
  };
  const Terms all = ops::loop(symbols(), remapped(loop.count), operands, body, results - 1);
  histories_[&node] = {.trip_count = all.back().dim(0), .stacks = part(all, results, all.size())};
  return part(all, 0, results);
}

/// Records a loop whose carried shapes change. The copy carries the list of checkpoints as its last value,
/// and stacks its condition to get the trip count.
Terms ReverseBuilder::record_changing_loop(const Node& node, const Terms& operands) {
  const ops::Loop& loop = *node.as<ops::Loop>();
  const Block& region = *node.regions()[0];
  const std::size_t own = operands.size();
  const ValueType type = history_type(types_of(part(region.arguments(), 1, own)));
  const auto body = [&](const Dim& iteration, const Terms& carried) {
    replace(loop.counter, iteration);
    const Term extended_list = ops::construct(builder(), type, "Turn", part(carried, 1, own + 1));
    const Terms next = copy_block(region, part(carried, 0, own), loop.joins);
    return joined(joined(part(next, 0, own), {extended_list}),
                  joined(part(next, own, next.size()), {carried[0]}));
  };
  const Terms all = ops::loop(symbols(), remapped(loop.count),
                              joined(operands, {ops::construct(builder(), type, "Start", {})}), body,
                              node.results().size() - own + 1);
  histories_[&node] = {.trip_count = all.back().dim(0), .list = all[own]};
  return joined(part(all, 0, own), part(all, own + 1, all.size() - 1));
}

Terms ReverseBuilder::take_latest(const Node& node, Term list) {
  const std::vector<Dim>& joins = node.as<ops::Loop>()->joins;
  const Values arguments = node.regions()[0]->arguments();
  // The list has an item for each iteration, so the arm for the empty list never runs.
  Terms fields = ops::match(symbols(), list, [&](std::size_t constructor, const Terms& own) {
    return constructor != 0 ? own : joined(remapped(part(node.operands(), 1, arguments.size())), {list});
  });
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    fields[i - 1] = ops::with_shape(fields[i - 1], mapped(arguments[i]->shape(), [&](const Dim& dim) {
                                      return contains(joins, dim) ? unknown_dim() : remapped(dim);
                                    }));
  }
  return fields;
}

std::vector<ReverseBuilder::Lookup> ReverseBuilder::lookups_in(const Block& body, const Values& outer) const {
  const std::unordered_set<const Value*> tables(outer.begin(), outer.end());
  std::vector<Lookup> lookups;
  for (const Node& node : body.nodes()) {
    const auto axis = lookup_axis(node);
    if (axis && tables.contains(node.operand(0)) && activity_.is_active(node))
      lookups.push_back({&node, *axis});
  }
  return lookups;
}

Term ReverseBuilder::positions_of(const Lookup& lookup) const {
  const auto* slice = lookup.node->as<ops::Slice>();
  if (slice == nullptr) return remapped(lookup.node->operand(1));
  return ops::dims(builder(), {DType::i64, {1}}, {remapped(slice->starts[lookup.axis])});
}

void ReverseBuilder::reverse_loop(const Node& node, const Terms& seeds, Adjoints& adjoints) {
  const Block& body = *node.regions()[0];
  const ops::Loop& loop = *node.as<ops::Loop>();
  const Values arguments = body.arguments();
  const History history = histories_.at(&node);

  const Values outer = active(ops::captures_of(node).values);
  const std::vector<Lookup> lookups = lookups_in(body, outer);
  std::unordered_set<const Node*> deferred;
  for (const Lookup& lookup : lookups) deferred.insert(lookup.node);
  const Values summed = used_by(body, outer, [&](const Node& user) {
    return (activity_.is_active(user) || &user == &body.nodes().back()) && !deferred.contains(&user);
  });

  // Each adjoint that the reverse loop carries is added to its `sources` entry at the start of an iteration,
  // taken from its `targets` entry at the end, and added to its `receivers` entry after the loop.
  Values sources;
  Values targets;
  Values receivers;
  // Carried value 0 is the loop's condition, so the adjoints start at index 1.
  Terms initial{ops::scalar_of(builder(), 1, DType::boolean)};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!activity_.is_active(arguments[i])) continue;
    sources.push_back(body.results()[i]);
    targets.push_back(arguments[i]);
    receivers.push_back(node.operand(i));
    initial.push_back(seeds[i] ? seeds[i] : full(builder(), remapped(node.results()[i]).type(), 0));
  }
  for (Value* value : summed) {
    for (Values* values : {&sources, &targets, &receivers}) values->push_back(value);
    initial.push_back(take_or_zeros(adjoints, value));
  }

  if (history.list) initial.push_back(history.list);

  const auto reverse_body = [&](const Dim& step, const Terms& carried) {
    const Dim iteration = history.trip_count - 1 - step;
    replace(loop.counter, iteration);
    const Terms checkpoint =
        history.list ? take_latest(node, carried.back())
                     : mapped(history.stacks, [&](Term stack) { return ops::take_row(stack, iteration); });
    record(body, joined({initial[0]}, part(checkpoint, 0, arguments.size() - 1)), loop.joins);
    Adjoints inner;
    for (std::size_t i = 0; i < sources.size(); ++i) send(inner, sources[i], carried[i + 1]);
    for (std::size_t i = arguments.size(); i < seeds.size(); ++i) {
      if (seeds[i]) send(inner, body.results()[i], ops::take_row(seeds[i], iteration));
    }
    for (const Node& member : std::views::reverse(body.nodes())) {
      if (!deferred.contains(&member)) backpropagate(member, inner);
    }
    Terms next =
        joined({carried[0]}, mapped(targets, [&](Value* value) { return take_or_zeros(inner, value); }));
    if (history.list) next.push_back(checkpoint.back());
    for (const Lookup& lookup : lookups)
      next = joined(std::move(next), {positions_of(lookup), take_or_zeros(inner, lookup.node->result())});
    return next;
  };
  const std::vector<Dim> last_dims = remapped(loop.joins);
  const Terms gradients = ops::loop(symbols(), history.trip_count, initial, reverse_body, 2 * lookups.size());
  for (std::size_t i = 0; i < last_dims.size(); ++i) replace(loop.joins[i], last_dims[i]);

  auto next_gradient = gradients.begin() + 1;
  for (Value* receiver : receivers) send(adjoints, receiver, *next_gradient++);
  next_gradient = gradients.begin() + std::ssize(initial);
  for (const auto& [lookup, axis] : lookups) {
    const Term table = remapped(lookup->operand(0));
    const Term positions = *next_gradient++;
    const auto* gather = lookup->as<ops::Gather>();
    const ops::Gather all_rows(axis, gather == nullptr || gather->wraps);
    const Term rows = table.builder().add(all_rows, {table, positions});
    const Term adjoint = ops::with_shape(ops::move_axis(*next_gradient++, 0, axis), rows.shape());
    send(adjoints, lookup->operand(0), all_rows.gradient({table, positions}, rows, adjoint)[0]);
  }
}

}  // namespace ingot::gradient
