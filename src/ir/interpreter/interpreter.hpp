// Reference execution of Graph IR: the oracle for passes and back ends, and the engine of constant folding.
#pragma once

#include "backend/loops/elements.hpp"
#include "ir/interpreter/datum.hpp"

namespace ingot::interpreter {

/// What the two kinds of `random_key` give in one run. A function must have been through `split_random_keys`.
struct RandomKeys {
  std::uint64_t fresh = 0;
  std::uint64_t repeatable = 0;
};

/// An index that is out of range. The use names a node of the function that was run.
struct BadIndex : Error {
  BadIndex(const std::string& message, loops::IndexUse use, std::int64_t index, std::int64_t extent)
      : Error(message), use(use), index(index), extent(extent) {}

  loops::IndexUse use;
  std::int64_t index;
  std::int64_t extent;
};

/// Runs a function, at any stage of the pipeline, on inputs that fit its signature. Each node's shape is
/// computed from the data and held against its symbolic type.
std::vector<Tensor> run(const graph::Function& function, const std::vector<Tensor>& inputs,
                        RandomKeys keys = {});
/// The same, where inputs or results may be values of data types.
Data run_on_data(const graph::Function& function, const Data& inputs, RandomKeys keys = {});

/// Applies one operator that has no regions and no symbolic attributes.
std::vector<Tensor> apply_operator(const graph::Op& op, const std::vector<Tensor>& operands);

/// Computes a value, if it depends on nothing but constants.
/// `assume` may give values to dims.
std::optional<Tensor> evaluate_constant(
    const graph::Value* value, FunctionRef<Dim(const Dim&)> assume = [](const Dim& dim) { return dim; });

}  // namespace ingot::interpreter
