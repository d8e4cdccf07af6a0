// Each node is typed again, with the dims that this run has, and becomes a generic kernel of its own.
#include "interpreter/interpreter.hpp"

#include <utility>

#include "interpreter/kernel_evaluator.hpp"
#include "loops/schedules.hpp"
#include "ops/control.hpp"
#include "ops/generators.hpp"

namespace ingot::interpreter {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;
using Tensors = std::vector<Tensor>;

constexpr int row_width = 256;

std::int64_t address_of(const std::byte* data) { return reinterpret_cast<std::int64_t>(data); }

Tensor run_kernel(const Block& body, const Tensors& operands) {
  const TensorType& type = body.results().front()->type();
  return Tensor::create(type.dtype, to_integers(type.shape).value(), [&](std::span<std::byte> result) {
    if (result.empty()) return;
    const loops::Group group(body, mapped(operands, [](const Tensor& tensor) {
                               return ops::StridedView{to_shape(tensor.strides()), 0};
                             }));
    const loops::Kernel kernel = loops::schedule_generically(group, row_width);
    std::vector<std::byte> scratch(kernel.scratch_bytes.value());
    const Integers arguments =
        joined(mapped(operands, [](const Tensor& tensor) { return address_of(tensor.data()); }),
               {address_of(result.data()), address_of(scratch.data()), 0, 0});
    if (const auto status = evaluate(kernel.function, arguments))
      throw Error(kernel.function.failures[status - 1]);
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

class Machine {
 public:
  Tensors run(const Block& block, const Tensors& arguments) {
    define(block.arguments(), arguments);
    auto requirements = graph::place_requirements(block);
    check(requirements[nullptr]);
    for (const Node& node : block.nodes()) {
      Tensors operands = mapped(node.operands(), [&](const Value* operand) { return take(operand, block); });
      if (&node == &block.nodes().back()) return operands;
      const Tensors results = execute(node, std::move(operands));
      bind_joins(node.op()->defined_symbols(), node.results(), results);
      define(node.results(), results);
      if (const auto due = requirements.find(&node); due != requirements.end()) check(due->second);
    }
    broken("a block has no end");
  }

  /// Gives each of `symbols` the extent that stands in its place in the tensors.
  void bind_joins(const std::vector<Dim>& symbols, const std::vector<Value*>& values,
                  const Tensors& tensors) {
    for (std::size_t i = 0; i < values.size() && !symbols.empty(); ++i) {
      for (std::size_t axis = 0; axis < values[i]->shape().size(); ++axis) {
        const Dim& dim = values[i]->shape()[axis];
        if (contains(symbols, dim)) dims_[dim.name()] = tensors.at(i).shape().at(axis);
      }
    }
  }

 private:
  struct Entry {
    Tensor tensor;
    std::size_t uses_left;
  };

  Dim evaluate(const Dim& dim) const {
    return substitute(dim, [&](const Atom& symbol) { return std::optional<Dim>(dims_.at(symbol.name)); });
  }

  void define(const std::vector<Value*>& values, const Tensors& tensors) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const TensorType expected{values[i]->dtype(),
                                mapped(values[i]->shape(), [&](const Dim& dim) { return evaluate(dim); })};
      if (tensors.at(i).type() != expected) {
        broken(fmt::format("a value of type {} turns out to be {}", values[i]->type(), tensors[i].type()));
      }
      if (!values[i]->uses().empty()) values_[values[i]] = {tensors[i], values[i]->uses().size()};
    }
  }

  /// Frees a tensor at its last use. A region may run many times, so its uses of outer values do not count.
  Tensor take(const Value* value, const Block& block) {
    Entry& entry = values_.at(value);
    const bool is_local = value->producer() != nullptr && &value->producer()->block() == &block;
    return is_local && --entry.uses_left == 0 ? std::exchange(entry.tensor, {}) : entry.tensor;
  }

  void check(const std::vector<graph::Requirement>& requirements) const {
    for (const auto& [kind, dim, message] : requirements) {
      const std::int64_t value = evaluate(dim).value();
      if (kind == graph::Requirement::Kind::zero ? value == 0 : value >= 0) continue;
      std::vector<Dim> symbols;
      collect_symbols(dim, symbols);
      fail("{} ({})", message, join(mapped(symbols, [&](const Dim& symbol) {
             return fmt::format("{} = {}", symbol, evaluate(symbol));
           })));
    }
  }

  static bool is_true(const Tensor& condition) { return condition.integers()[0] != 0; }

  Tensors run_loop(const Node& node, const ops::Loop& loop, Tensors carried) {
    const Block& body = *node.regions()[0];
    const auto stacks = part(node.results(), carried.size(), node.results().size());
    std::vector<Tensors> rows(stacks.size());
    const std::int64_t count = evaluate(loop.count).value();
    for (std::int64_t turn = 0; turn < count && is_true(carried[0]); ++turn) {
      dims_[loop.turn.name()] = turn;
      bind_joins(loop.joins, body.arguments(), carried);
      const Tensors results = run(body, carried);
      carried = part(results, 0, carried.size());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        rows[i].push_back(results[carried.size() + i]);
        if (rows[i].back().shape() != rows[i].front().shape())
          fail("{}: {}", describe(node), ops::uneven_rows);
      }
    }
    for (const Dim& symbol : loop.stacks) dims_[symbol.name()] = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Integers empty =
          mapped(stacks[i]->shape(), [&](const Dim& dim) { return evaluate(dim).value(); });
      carried.push_back(rows[i].empty() ? Tensor::of_integers(stacks[i]->dtype(), empty, {})
                                        : stack(rows[i]));
    }
    return carried;
  }

  Tensors execute(const Node& node, Tensors operands) {
    if (node.as<ops::Fused>() != nullptr) return run(*node.regions()[0], operands);
    if (node.as<ops::If>() != nullptr) return run(*node.regions()[is_true(operands[0]) ? 0 : 1], {});
    if (const auto* loop = node.as<ops::Loop>()) return run_loop(node, *loop, std::move(operands));
    try {
      if (const auto* read = node.as<ops::ReadDim>()) {
        const Atom& symbol = *read->symbol.atom();
        const std::int64_t value = dims_[symbol.name] = operands[0].integers()[0];
        if (value < symbol.left.value() || value > evaluate(symbol.right).value())
          fail("{} is out of range", value);
        return {};
      }
      return apply_operator(graph::map_dims(*node.op(), [&](const Dim& dim) { return evaluate(dim); }),
                            operands);
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      fail("{}: {}", describe(node), error.what());
    }
  }

  std::unordered_map<const Value*, Entry> values_;
  std::unordered_map<std::string, std::int64_t> dims_;
};

}  // namespace

Tensors run(const graph::Function& function, const Tensors& inputs) {
  Machine machine;
  machine.bind_joins(function.input_symbols(), function.body->arguments(), inputs);
  return machine.run(*function.body, inputs);
}

Tensors apply_operator(const graph::Op& op, const Tensors& operands) {
  if (const auto* constant = dynamic_cast<const ops::Constant*>(op.get())) return {constant->value};
  Block body;
  graph::Builder builder(body);
  const graph::Terms arguments = mapped(
      operands, [&](const Tensor& operand) { return builder.term(body.add_argument(operand.type())); });
  const auto* composite = dynamic_cast<const ops::Composite*>(op.get());
  builder.yield(composite != nullptr ? composite->lower(arguments)
                                     : builder.terms(builder.insert(op, arguments).results()));
  return composite != nullptr ? Machine().run(body, operands) : Tensors{run_kernel(body, operands)};
}

std::optional<Tensor> evaluate_constant(const Value* value, FunctionRef<Dim(const Dim&)> assume) {
  std::unordered_map<const Value*, Tensor> known;
  for (std::vector<const Value*> pending{value}; !pending.empty();) {
    const Node* node = pending.back()->producer();
    if (node == nullptr || !node->regions().empty()) return std::nullopt;
    const graph::Op op = graph::map_dims(*node->op(), assume);
    if (!to_integers(graph::dims_of(*op))) return std::nullopt;
    const std::size_t waiting = pending.size();
    std::ranges::copy_if(node->operands(), std::back_inserter(pending),
                         [&](const Value* operand) { return !known.contains(operand); });
    if (pending.size() != waiting) continue;
    if (!known.contains(pending.back())) {
      const Tensors results = apply_operator(
          op, mapped(node->operands(), [&](const Value* operand) { return known.at(operand); }));
      for (std::size_t i = 0; i < results.size(); ++i) known.emplace(node->results()[i], results[i]);
    }
    pending.pop_back();
  }
  return known.at(value);
}

}  // namespace ingot::interpreter
