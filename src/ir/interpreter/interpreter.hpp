// Reference execution of Graph IR: the oracle for passes and back ends, and the engine of constant folding.
#pragma once

#include "backend/loops/elements.hpp"
#include "ir/interpreter/datum.hpp"

namespace ingot::interpreter {

/// The values of the two kinds of `random_key` in one run. `split_random_keys` must have run on the function.
struct RandomKeys {
  std::uint64_t fresh = 0;
  std::uint64_t repeatable = 0;
};

/// The error for an out-of-range index. `use` names a node of the function that was run.
struct BadIndex : Error {
  BadIndex(const std::string& message, loops::IndexUse use, std::int64_t index, std::int64_t extent)
      : Error(message), use(use), index(index), extent(extent) {}

  loops::IndexUse use;
  std::int64_t index;
  std::int64_t extent;
};

/// Runs a function, at any stage of the pipeline, on inputs that fit its signature. Each node's shape is
/// computed from the data and checked against its symbolic type.
std::vector<Tensor> run(const graph::Function& function, const std::vector<Tensor>& inputs,
                        RandomKeys keys = {});
/// Like `run`, but inputs and results may also be values of data types.
Data run_on_data(const graph::Function& function, const Data& inputs, RandomKeys keys = {});

/// Applies one operator that has no regions and no symbolic attributes.
std::vector<Tensor> apply_operator(const graph::Op& op, const std::vector<Tensor>& operands);

/// Computes a value that depends only on constants, and returns nullopt for any other. `assume` may replace
/// symbolic dims with constants.
std::optional<Tensor> evaluate_constant(
    const graph::Value* value, FunctionRef<Dim(const Dim&)> assume = [](const Dim& dim) { return dim; });

}  // namespace ingot::interpreter
