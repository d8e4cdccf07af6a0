// Partial evaluation. It copies a function, and what it knows of a value is just what made that value's copy:
// a `match` on a `construct` takes its branch, and a call of a `closure` copies that closure's region.
// Objects are built all the same, and effects stay in order; those that nothing needs in the end are dead
// code.
//
//   - Recursion is unrolled on trial. The trial is undone if the function calls itself under a condition that
//   only a
//     run can decide, or goes on for too long. Closures that it only passes on to itself are then built into
//     it.
//   - Branches and loops carry the contents of the references that they write, so those stay known.
//   - The first round copies closures' bodies as they are, since most are about to be inlined. The second
//     evaluates those that are left.
#include "transform/simplify/evaluation.hpp"

#include <utility>

#include "ir/ops/generators.hpp"
#include "ir/ops/objects.hpp"
#include "transform/rewrite/copier.hpp"
#include "transform/rewrite/rewrite.hpp"
#include "transform/simplify/store.hpp"

namespace ingot::passes {
namespace {

using graph::Block;
using graph::Node;

// The bounds, in nodes that are copied more than once. Both rounds share the fuel.
constexpr std::int64_t spare_fuel = 4'000;
constexpr std::int64_t fuel_for_each_node = 8;
constexpr std::int64_t longest_unrolling = 2'000;
constexpr int deepest_inlining = 128;
constexpr std::int64_t most_unrolled_turns = 32;

/// Thrown to the latest trial of this closure or, without one, to the first trial of all.
struct Abandon {
  const Node* closure;
};

struct Trial {
  const Node* closure;
  int nesting;
  std::int64_t fuel;
};

/// What all frames of a round share.
struct Round {
  std::int64_t fuel;
  bool enters_closures;
  Store store;
  std::vector<Trial> trials;
  /// Of the regions that are being built, and of the calls that are being inlined.
  int nesting = 0;
  int inlining = 0;
  bool is_only_copying = false;
  std::int64_t copied = 0;
};

/// Gives a variable a value until the end of a scope.
template <class Value>
class Setting {
 public:
  Setting(Value& variable, Value value)
      : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { variable_ = std::move(before_); }

 private:
  Value& variable_;
  Value before_;
};

int nesting_in(const Block& block) {
  int deepest = 0;
  for (const Node& node : block.nodes()) {
    for (const auto& region : node.regions()) deepest = std::max(deepest, nesting_in(*region) + 1);
  }
  return deepest;
}

/// Whether the one function of a recursive closure does nothing with itself but call, with this parameter
/// unchanged.
bool passes_on(const Block& body, std::size_t parameter) {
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
  /// Builds a region's body, given the contents that a loop carries into it, and adds those that it carries
  /// out.
  using Enter = FunctionRef<Terms(const Terms& contents, FunctionRef<Terms()> body)>;

  Terms copy_node(const Node& node, const Terms& operands) override {
    ++round_.copied;
    if (round_.inlining > 0) --round_.fuel;
    if (round_.is_only_copying) return Copier::copy_node(node, operands);
    if (node.as<ops::Closure>() != nullptr)
      return close_over([&] { return Copier::copy_node(node, operands); });
    if (node.as<ops::Call>() != nullptr) return call(operands[0], part(operands, 1, operands.size()));
    if (node.as<ops::If>() != nullptr) return branch(node, operands[0]);
    if (node.as<ops::Match>() != nullptr) return match(node, operands[0]);
    if (node.as<ops::Loop>() != nullptr) return loop(node, operands);
    if (node.as<ops::Read>() != nullptr) {
      if (const Term content = store_.content(operands[0].value())) return {content};
    }
    Terms results = Copier::copy_node(node, operands);
    if (node.as<ops::Reference>() != nullptr) store_.create(results[0].value(), results[0].operand(0));
    if (node.as<ops::Write>() != nullptr)
      note_write(operands[0], builder().term(builder().block().nodes().back().operand(1)));
    if (!node.op()->takes_objects() && results.size() == 1) results[0] = folded(results[0]);
    return results;
  }

  /// Conditions and counters are small. Weights are left to the pass that frees what it replaces.
  static Term folded(Term x) {
    const Node* maker = x.value()->producer();
    const bool is_foldable = maker != nullptr && !maker->op()->takes_objects() && ops::is_small(x.shape());
    const Term constant = is_foldable ? fold_constant(x) : Term();
    return constant ? constant : x;
  }

  void note_write(Term reference, Term content) {
    if (reference.made_by<ops::Reference>() == nullptr) return store_.forget_escaped();
    // One that has been forgotten stays so, since a closure's body may be writing one of its maker's.
    if (store_.content(reference.value())) store_.set(reference.value(), content);
  }

  /// A closure's body runs later, when nothing is known of the store.
  Terms close_over(FunctionRef<Terms()> build) {
    const Store::Mark mark = store_.mark();
    if (round_.enters_closures) store_.forget_all();
    const Setting copying(round_.is_only_copying, !round_.enters_closures);
    const Setting deeper(round_.nesting, round_.nesting + 1);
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

  void return_to(const Checkpoint& start) {
    store_.undo(start.store);
    builder().block().truncate(start.nodes, start.requirements);
    builder().origins = start.origins;
  }

  /// Builds a node whose regions run an unknown number of times, and builds it again until it carries the
  /// content of each known reference that they write. Those come at `position` among its values.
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
        const Setting deeper(round_.nesting, round_.nesting + 1);
        Terms own = body();
        // What escapes on one turn is at the mercy of the next.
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
      return_to(start);
      round_.fuel -= round_.copied - copied;
      for (const Store::Reference each : lost) store_.set(each, {});
      std::erase_if(written, [&](Store::Reference each) { return contains(lost, each); });
      carried = written;
    }
  }

  Terms branch(const Node& node, Term condition) {
    if (const auto known = ops::splat_value(condition))
      return copy_block(*node.regions()[*known != 0 ? 0 : 1], {});
    return carrying_store(node, 0, [&](const Terms&, Enter enter) {
      const auto side = [&](std::size_t number) {
        return enter({}, [&] { return copy_block(*node.regions()[number], {}); });
      };
      return ops::branch(symbols(), condition, [&] { return side(0); }, [&] { return side(1); });
    });
  }

  Terms match(const Node& node, Term value) {
    const auto take = [&](std::size_t number, const Terms& fields) {
      return copy_block(*node.regions()[number], fields, node.op()->region_symbols());
    };
    if (const auto* known = value.made_by<ops::Construct>()) return take(known->number(), value.operands());
    return carrying_store(node, 0, [&](const Terms&, Enter enter) {
      return ops::match(symbols(), value, [&](std::size_t number, const Terms& fields) {
        return enter({}, [&] { return take(number, fields); });
      });
    });
  }

  Terms loop(const Node& node, Terms operands) {
    const auto& op = *node.as<ops::Loop>();
    const Block& body = *node.regions()[0];
    const Dim count = image(op.count);
    const auto take_turn = [&](const Dim& turn, const Terms& arguments) {
      replace(op.turn, turn);
      return copy_block(body, arguments, op.joins);
    };
    if (surely_at_most(count, 0)) return Copier::copy_node(node, operands);

    // A short loop that builds or takes apart an object leaves it known if it is unrolled.
    const bool has_objects = std::ranges::any_of(operands, [](Term x) { return !x.type().is_tensor(); });
    if (has_objects && round_.fuel > 0 && count.is_constant() && count.value() <= most_unrolled_turns &&
        op.stacks.empty() && ops::never_breaks(body) && ops::splat_value(operands[0]) == 1) {
      const Setting deeper(round_.inlining, round_.inlining + 1);
      for (std::int64_t turn = 0; turn < count.value(); ++turn) operands = take_turn(turn, operands);
      return operands;
    }

    return carrying_store(node, 1, [&](const Terms& contents, Enter enter) {
      const std::size_t own = contents.size() + 1;
      const auto carry = [&](const Dim& turn, const Terms& all) {
        return enter(part(all, 1, own),
                     [&] { return take_turn(turn, joined({all[0]}, part(all, own, all.size()))); });
      };
      return ops::loop(symbols(), count,
                       joined(joined({operands[0]}, contents), part(operands, 1, operands.size())), carry,
                       node.results().size() - operands.size());
    });
  }

  Terms call(Term function, const Terms& arguments) {
    const Node* closure =
        function.made_by<ops::Closure>() != nullptr ? function.value()->producer() : nullptr;
    if (closure != nullptr) {
      const std::vector<graph::Value*> functions = closure->results();
      const Block& body =
          *closure->regions()[std::ranges::find(functions, function.value()) - functions.begin()];
      const auto results = closure->as<ops::Closure>()->recursive ? unroll(*closure, body, arguments)
                                                                  : inline_call(*closure, body, arguments);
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

  /// A body that is wrong for these very shapes stays a call, which fails only if it is reached.
  std::optional<Terms> attempt(FunctionRef<Terms()> build) {
    const Checkpoint start = checkpoint();
    try {
      const Setting deeper(round_.inlining, round_.inlining + 1);
      return build();
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      return_to(start);
      return std::nullopt;
    }
  }

  /// The region is one of the copy, so what it uses from outside needs no replacing.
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

  std::optional<Terms> unroll(const Node& closure, const Block& body, const Terms& arguments) {
    std::vector<Trial>& trials = round_.trials;
    const auto latest = std::ranges::find(trials.rbegin(), trials.rend(), &closure, &Trial::closure);
    if (latest != trials.rend() && latest->nesting != round_.nesting) throw Abandon{&closure};
    if (!trials.empty() && (!has_room_for(body) || trials.front().fuel - round_.fuel > longest_unrolling))
      throw Abandon{nullptr};

    const Checkpoint start = checkpoint();
    try {
      const Setting trying(trials, joined(trials, {{&closure, round_.nesting, round_.fuel}}));
      return inline_call(closure, body, arguments);
    } catch (const Abandon& abandon) {
      if (abandon.closure != nullptr ? abandon.closure != &closure : !trials.empty()) throw;
      return_to(start);
    }
    return build_in_closures(closure, body, arguments);
  }

  /// Calls a copy of a recursive function that lacks the parameters for which it always has the same known
  /// closures. Inside, a closure that drops those stands for the original, until it too is inlined.
  std::optional<Terms> build_in_closures(const Node& closure, const Block& body, const Terms& arguments) {
    if (closure.regions().size() != 1 || !has_room_for(body)) return std::nullopt;
    Integers open;
    for (std::int64_t i = 0; i < std::ssize(arguments); ++i) {
      if (arguments[i].made_by<ops::Closure>() == nullptr || !passes_on(body, i)) open.push_back(i);
    }
    if (open.size() == arguments.size()) return std::nullopt;

    const ValueType& original = closure.result()->type();
    const auto define = [&](std::size_t, const Terms& selves, const Terms& given) {
      const Term stand_in = ops::closure(symbols(), builder(), original, [&](const Terms& all) {
        return ops::call(symbols(), selves[0], permuted(all, open));
      });
      Terms all = arguments;
      for (std::size_t i = 0; i < open.size(); ++i) all[open[i]] = given[i];
      return copy_body(closure, body, {stand_in}, all);
    };
    return attempt([&] {
      const ValueType type =
          function_type(permuted(original.object->parameters, open), original.object->results);
      const Term copy =
          close_over([&] { return ops::recursive_closures(symbols(), builder(), {type}, define); }).front();
      Terms results = ops::call(symbols(), copy, permuted(arguments, open));
      store_.forget_escaped();
      return results;
    });
  }

  Round& round_;
  Store& store_;
};

struct Census {
  std::int64_t nodes = 0;
  bool has_objects = false;
};

Census census_of(const graph::Function& function) {
  Census census;
  for_each_block(*function.body, [&](const Block& block) {
    census.nodes += std::ssize(block.nodes());
    for (const Node& node : block.nodes()) census.has_objects |= node.as<ops::OnObjects>() != nullptr;
  });
  return census;
}

}  // namespace

void evaluate_partially(graph::Function& function) {
  std::int64_t fuel = spare_fuel + (fuel_for_each_node * census_of(function).nodes);
  for (const bool enters_closures : {false, true}) {
    if (!census_of(function).has_objects) return;
    graph::Function copy;
    graph::Builder builder(*copy.body);
    ops::FreshSymbols symbols(copy);
    Round round{fuel, enters_closures};
    try {
      Evaluator(builder, symbols, round).copy_function(function, copy);
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      return;  // a part is wrong for the shapes that are now known, and fails only if it is reached
    }
    fuel = round.fuel;
    function = std::move(copy);
    drop_unread_references(function);
  }
}

}  // namespace ingot::passes
