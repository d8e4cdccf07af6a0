// Evaluates single operators. Each node's type is inferred again from this run's concrete shapes. The node is
// then lowered to a generic Kernel IR kernel, which kernel_evaluator.hpp interprets. A composite is evaluated
// through its lowering, and a concat by copying. machine.cpp handles control flow.
#include "ir/interpreter/interpreter.hpp"

#include "backend/loops/schedules.hpp"
#include "ir/interpreter/kernel_evaluator.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/random.hpp"

namespace ingot::interpreter {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;
using Tensors = std::vector<Tensor>;

/// The vector width of interpreted kernels. Wide vectors amortize the cost of dispatching an instruction.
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
    const auto [status, index, extent] = evaluate(kernel.function, arguments);
    if (status == 0) return;
    const std::string& failure = kernel.function.failures[status - 1];
    if (!kernel.index_checks.contains(status)) throw Error(failure);
    loops::IndexUse use = kernel.index_checks.at(status);
    use.node = nullptr;  // the node belongs to `body`, which is about to be destroyed
    throw BadIndex(fmt::format("{}: it is {}, and the axis has {} elements", failure, index, extent), use,
                   index, extent);
  });
}

/// Copies each part's rows into place. A kernel would test every element against every part.
Tensor concatenate(const Tensors& parts, std::int64_t axis, const TensorType& type) {
  const std::int64_t rows = product(part(type.shape, 0, axis)).value();
  return Tensor::create(type.dtype, to_integers(type.shape).value(), [&](std::span<std::byte> result) {
    std::int64_t start = 0;
    for (const Tensor& given : parts) {
      if (given.elements() == 0) continue;
      const Tensor dense = given.dense();
      const std::int64_t length = dense.bytes() / rows;
      for (std::int64_t row = 0; row < rows; ++row)
        std::memcpy(&result[(row * (std::ssize(result) / rows)) + start], dense.data() + (row * length),
                    length);
      start += length;
    }
  });
}

}  // namespace

Tensors apply_operator(const graph::Op& op, const Tensors& operands) {
  if (const auto* constant = dynamic_cast<const ops::Constant*>(op.get())) return {constant->value};
  graph::Function function;
  Block& body = *function.body;
  graph::Builder builder(body);
  const graph::Terms arguments = mapped(
      operands, [&](const Tensor& operand) { return builder.term(body.add_argument(operand.type())); });
  const auto* composite = dynamic_cast<const ops::Composite*>(op.get());
  builder.yield(composite != nullptr ? composite->lower(arguments)
                                     : builder.terms(builder.insert(op, arguments).results()));
  if (const auto* concat = dynamic_cast<const ops::Concat*>(op.get()))
    return {concatenate(operands, concat->axis, body.results().front()->type())};
  return composite != nullptr ? run(function, operands) : Tensors{run_kernel(body, operands)};
}

std::optional<Tensor> evaluate_constant(const Value* value, FunctionRef<Dim(const Dim&)> assume) {
  std::unordered_map<const Value*, Tensor> known;
  for (std::vector<const Value*> pending{value}; !pending.empty();) {
    const Node* node = pending.back()->producer();
    if (node == nullptr || !node->regions().empty() || node->op()->takes_objects()) return std::nullopt;
    if (node->as<ops::RandomKey>() != nullptr) return std::nullopt;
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
