#pragma once

#include "ir/interpreter/kernel_evaluator.hpp"
#include "ir/kernel/builder.hpp"

namespace ingot::kernel {

template <class T>
std::int64_t address_of(const std::vector<T>& items) {
  return reinterpret_cast<std::int64_t>(items.data());
}

/// Builds, verifies and runs a kernel that computes `function(left[i], right[i])` for each `i`.
template <class Result, class Operand>
std::vector<Result> lanewise(DType result_dtype, DType operand_dtype, FunctionRef<Val(Val, Val)> function,
                             const std::vector<Operand>& left, const std::vector<Operand>& right) {
  Builder code;
  const Val first = code.parameter(pointer_to(operand_dtype));
  const Val second = code.parameter(pointer_to(operand_dtype));
  const Val destination = code.parameter(pointer_to(result_dtype));
  code.vector_loop(std::ssize(left), 256, [&](const Dim& i) {
    code.store(destination, i, function(code.load(first, i), code.load(second, i)));
  });
  const Function kernel = std::move(code).finish();
  verify(kernel);
  std::vector<Result> results(left.size());
  interpreter::evaluate(kernel, Integers{address_of(left), address_of(right), address_of(results)});
  return results;
}

}  // namespace ingot::kernel
