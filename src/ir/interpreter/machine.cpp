// The tree-walking part of the interpreter, which runs blocks, branches, loops, calls and operations on
// objects.
#include <utility>

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/objects.hpp"
#include "ir/ops/random.hpp"
#include "support/stopping.hpp"

namespace ingot::interpreter {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;
using Tensors = std::vector<Tensor>;
using Handle = std::shared_ptr<Object>;

/// The maximum call depth, not counting tail calls.
constexpr int deepest_calls = 1000;

/// Unwraps tensors, and throws if a value is an object.
Tensors tensors_in(const Data& data) {
  return mapped(data, [](const Datum& datum) {
    if (!std::holds_alternative<Tensor>(datum)) fail("expected a tensor, but the value is an object");
    return std::get<Tensor>(datum);
  });
}

Tensor stack(const Tensors& rows) {
  const Tensor& first = rows.front();
  return Tensor::create(first.dtype(), joined({std::ssize(rows)}, first.shape()),
                        [&](std::span<std::byte> result) {
                          for (std::size_t i = 0; i < rows.size(); ++i)
                            rows[i].copy_to(result.data() + (i * first.bytes()));
                        });
}

/// The state that all calls of one run share.
struct Machine {
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  /// Clears the references, which frees every cycle of objects, since each cycle passes through a reference.
  ~Machine() {
    for (const std::weak_ptr<Object>& reference : references) {
      if (const Handle cell = reference.lock()) cell->parts.clear();
    }
  }

  const ops::Captures& captures_of(const Node& closure) {
    const auto [entry, is_new] = captures.try_emplace(&closure);
    if (is_new) entry->second = ops::captures_of(closure);
    return entry->second;
  }

  std::unordered_map<const Node*, ops::Captures> captures;
  std::vector<std::weak_ptr<Object>> references;
  int depth = 0;
  RandomKeys keys;
};

/// The values and symbols of one call.
class Frame {
 public:
  explicit Frame(Machine& machine) : machine_(machine) {}

  /// Runs a block. Each of `symbols` takes its value from the arguments' shapes. `ends_call` means that the
  /// block is in tail position: a call at its end is then not made, but left in `tail_call_`.
  Data run(const Block& block, const Data& arguments, const std::vector<Dim>& symbols = {},
           bool ends_call = false) {
    check_stop();
    define(block.arguments(), arguments, symbols);
    auto requirements = graph::place_requirements(block);
    check(requirements[nullptr]);
    for (const Node& node : block.nodes()) {
      Data operands = mapped(node.operands(), [&](const Value* operand) { return take(operand, block); });
      if (&node == &block.nodes().back()) return operands;
      const Data results = execute(node, std::move(operands), ends_call && ops::ends_block(node));
      if (!tail_call_.empty()) return {};
      define(node.results(), results, node.op()->defined_symbols());
      if (const auto due = requirements.find(&node); due != requirements.end()) check(due->second);
    }
    broken("a block has no end");
  }

 private:
  struct LiveValue {
    Datum datum;
    std::size_t uses_left;
  };

  Dim evaluate(const Dim& dim) const {
    return substitute(dim, [&](const Atom& symbol) { return std::optional<Dim>(dims_.at(symbol.name)); });
  }

  /// Binds `values` to `data`, and checks their types. Each of `symbols` gets the actual extent of its axis.
  void define(const std::vector<Value*>& values, const Data& data, const std::vector<Dim>& symbols) {
    for (std::size_t i = 0; i < values.size() && !symbols.empty(); ++i) {
      for (std::size_t axis = 0; axis < values[i]->shape().size(); ++axis) {
        const Dim& dim = values[i]->shape()[axis];
        if (contains(symbols, dim)) dims_[dim.name()] = std::get<Tensor>(data.at(i)).shape().at(axis);
      }
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      ValueType expected = values[i]->type();
      for (Dim& dim : expected.shape) dim = evaluate(dim);
      const auto* tensor = std::get_if<Tensor>(&data.at(i));
      if (tensor != nullptr ? tensor->type() != expected : expected.is_tensor()) {
        broken(fmt::format("a value of type {} turns out to be {}", values[i]->type(),
                           tensor != nullptr ? to_string(tensor->type()) : "an object"));
      }
      if (!values[i]->uses().empty()) values_[values[i]] = {data[i], values[i]->uses().size()};
    }
  }

  /// Returns an operand's datum, and frees it at its last use. A region may run many times, so its uses of
  /// outer values do not count.
  Datum take(const Value* value, const Block& block) {
    LiveValue& entry = values_.at(value);
    const bool is_local = value->producer() != nullptr && &value->producer()->block() == &block;
    return is_local && --entry.uses_left == 0 ? std::exchange(entry.datum, {}) : entry.datum;
  }

  void check(const std::vector<graph::Requirement>& requirements) const {
    for (const auto& [kind, dim, message] : requirements) {
      const std::int64_t value = evaluate(dim).value();
      if (kind == graph::Requirement::Kind::zero ? value == 0 : value >= 0) continue;
      fail("{} ({})", message, join(mapped(symbols_of(dim), [&](const Dim& symbol) {
             return fmt::format("{} = {}", symbol, evaluate(symbol));
           })));
    }
  }

  static bool is_true(const Datum& condition) { return std::get<Tensor>(condition).integers()[0] != 0; }

  Data run_loop(const Node& node, const ops::Loop& loop, Data carried) {
    const Block& body = *node.regions()[0];
    const auto stacks = part(node.results(), carried.size(), node.results().size());
    std::vector<Tensors> rows(stacks.size());
    const std::int64_t count = evaluate(loop.count).value();
    for (std::int64_t iteration = 0; iteration < count && is_true(carried[0]); ++iteration) {
      dims_[loop.counter.name()] = iteration;
      const Data results = run(body, carried, loop.joins);
      carried = part(results, 0, carried.size());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        rows[i].push_back(std::get<Tensor>(results[carried.size() + i]));
        if (rows[i].back().shape() != rows[i].front().shape())
          fail("{}: {}", describe(node), ops::uneven_rows);
      }
    }
    for (const Dim& symbol : loop.stacks) dims_[symbol.name()] = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Integers empty =
          mapped(stacks[i]->shape(), [&](const Dim& dim) { return evaluate(dim).value(); });
      carried.emplace_back(rows[i].empty() ? Tensor::of_integers(stacks[i]->dtype(), empty, {})
                                           : stack(rows[i]));
    }
    return carried;
  }

  /// Returns all the mutually recursive functions of a closure, given any one of them.
  static Data functions_of(const Object& function) {
    return mapped(count_from(0, std::ssize(function.closure->regions())), [&](std::int64_t number) -> Datum {
      Handle sibling = std::make_shared<Object>(function);
      sibling->number = number;
      return sibling;
    });
  }

  Data close_over(const Node& closure) const {
    const auto& [values, symbols] = machine_.captures_of(closure);
    Object function(0, mapped(values, [&](const Value* value) { return values_.at(value).datum; }));
    function.closure = &closure;
    for (const Dim& symbol : symbols) function.symbols[symbol.name()] = dims_.at(symbol.name());
    return functions_of(function);
  }

  Data enter(const Data& operands) {
    const Object& function = *std::get<Handle>(operands[0]);
    const auto& closure = *function.closure->as<ops::Closure>();
    const std::vector<Value*>& captured = machine_.captures_of(*function.closure).values;
    for (std::size_t i = 0; i < captured.size(); ++i) values_[captured[i]] = {function.parts[i], 0};
    dims_ = function.symbols;
    const Data selves = closure.recursive ? functions_of(function) : Data();
    return run(*function.closure->regions()[function.number],
               joined(selves, part(operands, 1, operands.size())), closure.opened, true);
  }

  /// Calls the function `operands[0]`. The loop is a trampoline for tail calls.
  Data call(Data operands) {
    if (++machine_.depth > deepest_calls)
      fail("calls nest more than {} deep, which is the interpreter's limit", deepest_calls);
    Data results;
    while (!operands.empty()) {
      Frame callee(machine_);
      results = callee.enter(operands);
      operands = std::move(callee.tail_call_);
    }
    --machine_.depth;
    return results;
  }

  Data execute_on_objects(const Node& node, Data operands, bool ends_call) {
    if (node.as<ops::Closure>() != nullptr) return close_over(node);
    if (const auto* data = node.as<ops::Construct>())
      return {std::make_shared<Object>(data->number(), std::move(operands))};
    if (node.as<ops::Reference>() != nullptr) {
      const Handle cell = std::make_shared<Object>(0, std::move(operands));
      machine_.references.emplace_back(cell);
      return {cell};
    }
    if (node.as<ops::Call>() != nullptr) {
      if (!ends_call) return call(std::move(operands));
      tail_call_ = std::move(operands);
      return {};
    }
    Object& object = *std::get<Handle>(operands[0]);
    if (const auto* match = node.as<ops::Match>())
      return run(*node.regions()[object.number], object.parts, match->opened, ends_call);
    if (node.as<ops::Read>() != nullptr) return object.parts;
    object.parts[0] = operands[1];
    return {};
  }

  Data execute(const Node& node, Data operands, bool ends_call) {
    if (node.as<ops::Fused>() != nullptr) return run(*node.regions()[0], operands);
    if (node.as<ops::If>() != nullptr)
      return run(*node.regions()[is_true(operands[0]) ? 0 : 1], {}, {}, ends_call);
    if (const auto* loop = node.as<ops::Loop>()) return run_loop(node, *loop, std::move(operands));
    if (node.as<ops::OnObjects>() != nullptr) return execute_on_objects(node, std::move(operands), ends_call);
    const Tensors results = compute(node, tensors_in(operands));
    return {results.begin(), results.end()};
  }

  Tensors compute(const Node& node, const Tensors& operands) {
    check_stop();
    try {
      if (const auto* read = node.as<ops::ReadDim>()) {
        const Atom& symbol = *read->symbol.atom();
        const std::int64_t value = dims_[symbol.name] = operands[0].integers()[0];
        if (value < symbol.left.value() || value > evaluate(symbol.right).value())
          fail("{} is out of range; it must be from {} to {}", value, symbol.left, evaluate(symbol.right));
        return {};
      }
      if (const auto* key = node.as<ops::RandomKey>()) {
        const std::uint64_t bits = key->repeatable ? machine_.keys.repeatable : machine_.keys.fresh;
        return {Tensor::of_integers(DType::u64, {}, {static_cast<std::int64_t>(bits)})};
      }
      return apply_operator(graph::map_dims(*node.op(), [&](const Dim& dim) { return evaluate(dim); }),
                            operands);
    } catch (const InternalError&) {
      throw;
    } catch (const BadIndex& bad_index) {
      const std::string message = fmt::format("{}: {}", describe(node), bad_index.what());
      // The error came from a composite's lowering, so its operand number does not apply to this node.
      if (bad_index.use.node != nullptr) throw Error(message);
      throw BadIndex(message, {&node, bad_index.use.operand, bad_index.use.wraps}, bad_index.index,
                     bad_index.extent);
    } catch (const Error& error) {
      fail("{}: {}", describe(node), error.what());
    }
  }

  Machine& machine_;
  std::unordered_map<const Value*, LiveValue> values_;
  SymbolValues dims_;
  /// A pending tail call: the function and its arguments.
  Data tail_call_;
};

}  // namespace

Data run_on_data(const graph::Function& function, const Data& inputs, RandomKeys keys) {
  Machine machine;
  machine.keys = keys;
  return Frame(machine).run(*function.body, inputs, function.input_symbols());
}

Tensors run(const graph::Function& function, const Tensors& inputs, RandomKeys keys) {
  return tensors_in(run_on_data(function, {inputs.begin(), inputs.end()}, keys));
}

}  // namespace ingot::interpreter
