// Online partial evaluation, which removes closures, data types and references wherever they are known at
// compile time. The evaluator copies a function, and what it knows about a value is the node that produced
// the value's copy. So a `match` of a `construct` takes its branch, a call of a `closure` inlines that
// closure's region, and a `read` returns the content in the abstract store (store.hpp):
//
//   f = closure(a) { exp(a) };  r = reference(x);  call(f, read(r))   →   exp(x)
//
// Objects are still built, and effects stay in order. The ones that nothing needs in the end are dead code.
//
//   - Recursion is unrolled speculatively, in a *trial*. The trial is undone if the function calls itself
//     under a condition that is unknown, or runs for too long. The function is then specialized to the
//     closures that it only passes on to itself (the static argument transformation).
//   - Branches and loops carry the contents of the references that they write, as in SSA construction, so
//     those contents stay known.
//   - There are two rounds. The first copies closures' bodies unchanged, since most are about to be inlined.
//     The second evaluates the bodies that are left.
#include "ir/ops/generators.hpp"
#include "ir/ops/objects.hpp"
#include "support/scoped_value.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/copier.hpp"
#include "transform/rewrite/rewrite.hpp"
#include "transform/simplify/store.hpp"

namespace ingot::passes {
namespace {

using graph::Block;
using graph::Node;

// The limits on code growth. Each node that is inlined, unrolled or rebuilt uses one unit of fuel, which both
// rounds share.
constexpr std::int64_t spare_fuel = 4'000;
constexpr std::int64_t fuel_for_each_node = 8;
constexpr std::int64_t longest_unrolling = 2'000;
constexpr int deepest_inlining = 128;
constexpr std::int64_t most_unrolled_iterations = 32;

/// The exception that undoes the latest trial of `closure`, or the outermost trial if `closure` is null.
struct Abandon {
  const Node* closure;
};

/// A recursive call that is being unrolled, with the nesting and the fuel at its start.
struct Trial {
  const Node* closure;
  int nesting;
  std::int64_t fuel;
};

/// The state that all evaluators of one round share. Each inlined call has an evaluator of its own.
struct Round {
  std::int64_t fuel;
  bool enters_closures;
  Store store;
  std::vector<Trial> trials;
  /// The depth of the regions that are being built, and of the calls that are being inlined.
  int nesting = 0;
  int inlining = 0;
  bool is_only_copying = false;
  std::int64_t copied = 0;
};

int nesting_in(const Block& block) {
  int deepest = 0;
  for (const Node& node : block.nodes()) {
    for (const auto& region : node.regions()) deepest = std::max(deepest, nesting_in(*region) + 1);
  }
  return deepest;
}

/// Whether a parameter of a recursive function is static: the function uses itself only in calls, and each
/// passes the parameter on unchanged.
bool is_static_parameter(const Block& body, std::size_t parameter) {
  const std::vector<graph::Value*> arguments = body.arguments();
  return std::ranges::all_of(arguments[0]->uses(), [&](const graph::Use& use) {
    return use.operand == 0 && use.node->as<ops::Call>() != nullptr &&
           use.node->operand(parameter + 1) == arguments[parameter + 1];
  });
}

class Evaluator final : public Copier {
 public:
  Evaluator(graph::Builder& builder, ops::FreshSymbols& symbols, Round& round)
      : Copier(builder, symbols), round_(round), store_(round.store) {}

 private:
  /// Builds a region's body, given the contents of references that a loop carries into it. Returns the body's
  /// results together with the contents that it carries out.
  using Enter = FunctionRef<Terms(const Terms& contents, FunctionRef<Terms()> body)>;

  Terms copy_node(const Node& node, const Terms& operands) override {
    ++round_.copied;
    if (round_.inlining > 0) --round_.fuel;
    if (round_.is_only_copying) return Copier::copy_node(node, operands);
    if (node.as<ops::Closure>() != nullptr)
      return close_over([&] { return Copier::copy_node(node, operands); });
    if (node.as<ops::Call>() != nullptr) return call(operands[0], part(operands, 1, operands.size()));
    if (node.as<ops::If>() != nullptr || node.as<ops::Match>() != nullptr) return branch(node, operands[0]);
    if (node.as<ops::Loop>() != nullptr) return loop(node, operands);
    if (node.as<ops::Read>() != nullptr) {
      if (const Term content = store_.content(operands[0].value())) return {content};
    }
    Terms results = Copier::copy_node(node, operands);
    if (node.as<ops::Reference>() != nullptr) store_.create(results[0].value(), results[0].operand(0));
    if (node.as<ops::Write>() != nullptr)
      record_write(operands[0], builder().term(builder().block().nodes().back().operand(1)));
    if (!node.op()->takes_objects() && results.size() == 1) results[0] = folded_if_small(results[0]);
    return results;
  }

  /// Folds small constants, such as conditions and counters. Weights are left to `fold_constants`, which
  /// frees the tensors that it replaces.
  static Term folded_if_small(Term x) {
    const Node* producer = x.value()->producer();
    const bool is_foldable =
        producer != nullptr && !producer->op()->takes_objects() && ops::is_small(x.shape());
    return is_foldable ? folded(x) : x;
  }

  /// Updates the abstract store for a `write`. A write through an unknown reference may hit any that has
  /// escaped.
  void record_write(Term reference, Term content) {
    if (reference.made_by<ops::Reference>() == nullptr) return store_.forget_escaped();
    // An unknown content stays unknown, since this may be a closure's body that writes an outer reference.
    if (store_.content(reference.value())) store_.set(reference.value(), content);
  }

  /// Builds closures. Their bodies run later, so they can assume nothing about the store.
  Terms close_over(FunctionRef<Terms()> build) {
    const Store::Mark mark = store_.mark();
    if (round_.enters_closures) store_.forget_all();
    const ScopedValue copying(round_.is_only_copying, !round_.enters_closures);
    const ScopedValue deeper(round_.nesting, round_.nesting + 1);
    Terms functions = build();
    store_.undo(mark);
    for (const Term function : functions)
      store_.note_captured(ops::captures_of(*function.value()->producer()).values);
    return functions;
  }

  struct Checkpoint {
    std::size_t nodes;
    std::size_t requirements;
    graph::Origins origins;
    Store::Mark store;
  };

  Checkpoint checkpoint() const {
    const Block& block = builder().block();
    return {block.nodes().size(), block.requirements().size(), builder().origins, store_.mark()};
  }

  void roll_back_to(const Checkpoint& start) {
    store_.undo(start.store);
    builder().block().truncate(start.nodes, start.requirements);
    builder().origins = start.origins;
  }

  /// Builds a node whose regions run an unknown number of times. It iterates to a fixed point: the node is
  /// rebuilt until it carries the content of each known reference that its regions write. The contents are
  /// inserted at `position` among the values that it carries.
  Terms carrying_store(const Node& node, std::ptrdiff_t position,
                       FunctionRef<Terms(const Terms&, Enter)> build) {
    if (round_.fuel <= 0) store_.forget_all();
    std::vector<Store::Reference> carried;
    const auto contents = [&] {
      return mapped(carried, [&](Store::Reference each) { return store_.content(each); });
    };
    while (true) {
      const Checkpoint start = checkpoint();
      const std::int64_t effects = store_.unknown_effects();
      const std::int64_t copied = round_.copied;
      const Terms initial = contents();
      std::vector<Store::Reference> written = carried;
      std::vector<Store::Reference> lost;

      Terms results = build(initial, [&](const Terms& incoming, FunctionRef<Terms()> body) {
        store_.undo(start.store);
        for (std::size_t i = 0; i < incoming.size(); ++i) store_.set(carried[i], incoming[i]);
        const ScopedValue deeper(round_.nesting, round_.nesting + 1);
        Terms own = body();
        // A reference that escapes in one iteration may be written by unknown code in the next.
        store_.note_captured(mapped(own, [](Term x) { return x.value(); }));
        if (store_.unknown_effects() != effects) store_.forget_escaped();
        for (const Store::Reference each : store_.changed_since(start.store)) {
          auto& list = store_.content(each) ? written : lost;
          if (!contains(list, each)) list.push_back(each);
        }
        Terms outgoing = contents();
        for (std::size_t i = 0; i < outgoing.size(); ++i)
          outgoing[i] = outgoing[i] ? outgoing[i] : initial[i];
        own.insert(own.begin() + position, outgoing.begin(), outgoing.end());
        return own;
      });
      store_.undo(start.store);
      // More results would take a call out of tail position.
      if (store_.unknown_effects() != effects && ops::ends_block(node)) lost = joined(lost, written);

      if (lost.empty() && written == carried) {
        for (std::size_t i = 0; i < carried.size(); ++i) store_.set(carried[i], results[position + i]);
        results.erase(results.begin() + position, results.begin() + position + std::ssize(carried));
        return results;
      }
      roll_back_to(start);
      round_.fuel -= round_.copied - copied;
      for (const Store::Reference each : lost) store_.set(each, {});
      std::erase_if(written, [&](Store::Reference each) { return contains(lost, each); });
      carried = written;
    }
  }

  /// Evaluates an `if` or a `match`.
  Terms branch(const Node& node, Term choice) {
    const auto take = [&](std::size_t number, const Terms& fields) {
      return copy_block(*node.regions()[number], fields, node.op()->region_symbols());
    };
    if (const auto known = ops::splat_value(choice)) return take(*known != 0 ? 0 : 1, {});
    if (const auto* known = choice.made_by<ops::Construct>()) return take(known->number(), choice.operands());
    return carrying_store(node, 0, [&](const Terms&, Enter enter) {
      return build_branches(node, choice, [&](std::size_t number, const Terms& fields) {
        return enter({}, [&] { return take(number, fields); });
      });
    });
  }

  Terms loop(const Node& node, Terms operands) {
    const auto& op = *node.as<ops::Loop>();
    const Block& body = *node.regions()[0];
    const Dim count = remapped(op.count);
    const auto iterate = [&](const Dim& iteration, const Terms& arguments) {
      replace(op.counter, iteration);
      return copy_block(body, arguments, op.joins);
    };
    if (surely_at_most(count, 0)) return Copier::copy_node(node, operands);

    // Unrolling a short loop that carries an object keeps that object known.
    const bool has_objects = std::ranges::any_of(operands, [](Term x) { return !x.type().is_tensor(); });
    if (has_objects && round_.fuel > 0 && count.is_constant() && count.value() <= most_unrolled_iterations &&
        op.stacks.empty() && ops::never_breaks(body) && ops::splat_value(operands[0]) == 1) {
      const ScopedValue deeper(round_.inlining, round_.inlining + 1);
      for (std::int64_t iteration = 0; iteration < count.value(); ++iteration)
        operands = iterate(iteration, operands);
      return operands;
    }

    return carrying_store(node, 1, [&](const Terms& contents, Enter enter) {
      const std::size_t own = contents.size() + 1;
      const auto carry = [&](const Dim& iteration, const Terms& all) {
        return enter(part(all, 1, own),
                     [&] { return iterate(iteration, joined({all[0]}, part(all, own, all.size()))); });
      };
      return ops::loop(symbols(), count,
                       joined(joined({operands[0]}, contents), part(operands, 1, operands.size())), carry,
                       node.results().size() - operands.size());
    });
  }

  Terms call(Term function, const Terms& arguments) {
    if (const auto* op = function.made_by<ops::Closure>()) {
      const Node& closure = *function.value()->producer();
      const Block& body = ops::body_of(function);
      const auto results =
          op->recursive ? unroll(closure, body, arguments) : inline_call(closure, body, arguments);
      if (results) return *results;
    }
    Terms results = ops::call(symbols(), function, arguments);
    store_.forget_escaped();
    return results;
  }

  bool has_room_for(const Block& body) const {
    return round_.fuel > 0 && round_.inlining < deepest_inlining &&
           round_.nesting + nesting_in(body) + 2 < graph::deepest_nesting;
  }

  /// Builds an inlined body, and undoes that if it does not type-check for these shapes. The call then stays,
  /// and fails only if it is reached.
  std::optional<Terms> attempt(FunctionRef<Terms()> build) {
    const Checkpoint start = checkpoint();
    const ScopedValue deeper(round_.inlining, round_.inlining + 1);
    auto results = unless_it_fails([&] { return std::optional(build()); });
    if (!results) roll_back_to(start);
    return results;
  }

  /// Inlines a closure's region. The region already belongs to the copy, so its captures need no remapping.
  Terms copy_body(const Node& closure, const Block& body, const Terms& selves, Terms arguments) {
    const std::vector<graph::Value*> parameters =
        part(body.arguments(), selves.size(), body.arguments().size());
    for (std::size_t i = 0; i < arguments.size(); ++i)
      arguments[i] = ops::with_shape(arguments[i], closed(parameters[i]->type()).shape);
    return Evaluator(builder(), symbols(), round_)
        .copy_block(body, joined(selves, arguments), closure.op()->region_symbols());
  }

  std::optional<Terms> inline_call(const Node& closure, const Block& body, const Terms& arguments) {
    if (!has_room_for(body)) return std::nullopt;
    const Terms selves = builder().terms(part(closure.results(), 0, closure.as<ops::Closure>()->selves()));
    return attempt([&] { return copy_body(closure, body, selves, arguments); });
  }

  /// Inlines a recursive call in a trial. If the trial is abandoned, specializes the function instead.
  std::optional<Terms> unroll(const Node& closure, const Block& body, const Terms& arguments) {
    std::vector<Trial>& trials = round_.trials;
    const auto latest = std::ranges::find(trials.rbegin(), trials.rend(), &closure, &Trial::closure);
    if (latest != trials.rend() && latest->nesting != round_.nesting) throw Abandon{&closure};
    if (!trials.empty() && (!has_room_for(body) || trials.front().fuel - round_.fuel > longest_unrolling))
      throw Abandon{nullptr};

    const Checkpoint start = checkpoint();
    try {
      const ScopedValue trying(trials, joined(trials, {{&closure, round_.nesting, round_.fuel}}));
      return inline_call(closure, body, arguments);
    } catch (const Abandon& abandon) {
      if (abandon.closure != nullptr ? abandon.closure != &closure : !trials.empty()) throw;
      roll_back_to(start);
    }
    return specialize_to_closures(closure, body, arguments);
  }

  /// The static argument transformation: calls a copy of a recursive function without the static parameters
  /// whose arguments are known closures. Within the copy, recursive calls go to a wrapper that drops those
  /// arguments, and which is then inlined.
  std::optional<Terms> specialize_to_closures(const Node& closure, const Block& body,
                                              const Terms& arguments) {
    if (closure.regions().size() != 1 || !has_room_for(body)) return std::nullopt;
    Integers dynamic;
    for (std::int64_t i = 0; i < std::ssize(arguments); ++i) {
      if (arguments[i].made_by<ops::Closure>() == nullptr || !is_static_parameter(body, i))
        dynamic.push_back(i);
    }
    if (dynamic.size() == arguments.size()) return std::nullopt;

    const ValueType& original = closure.result()->type();
    const auto define = [&](std::size_t, const Terms& selves, const Terms& given) {
      const Term wrapper = ops::closure(symbols(), builder(), original, [&](const Terms& all) {
        return ops::call(symbols(), selves[0], permuted(all, dynamic));
      });
      Terms all = arguments;
      for (std::size_t i = 0; i < dynamic.size(); ++i) all[dynamic[i]] = given[i];
      return copy_body(closure, body, {wrapper}, all);
    };
    return attempt([&] {
      const ValueType type =
          function_type(permuted(original.object->parameters, dynamic), original.object->results);
      const Term copy =
          close_over([&] { return ops::recursive_closures(symbols(), builder(), {type}, define); }).front();
      Terms results = ops::call(symbols(), copy, permuted(arguments, dynamic));
      store_.forget_escaped();
      return results;
    });
  }

  Round& round_;
  Store& store_;
};

}  // namespace

void evaluate_partially(graph::Function& function) {
  const auto is_on_objects = [](const Node* node) { return node->as<ops::OnObjects>() != nullptr; };
  std::int64_t fuel = spare_fuel + (fuel_for_each_node * std::ssize(all_nodes(*function.body)));
  for (const bool enters_closures : {false, true}) {
    if (std::ranges::none_of(all_nodes(*function.body), is_on_objects)) return;
    Round round{fuel, enters_closures};
    // Some code may not type-check for the shapes that are now known.
    auto copy = unless_it_fails([&] { return std::optional(copy_of<Evaluator>(function, round)); });
    if (!copy) return;
    fuel = round.fuel;
    function = std::move(*copy);
    drop_unread_references(function);
  }
}

}  // namespace ingot::passes
