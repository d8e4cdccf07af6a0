#include "driver/quantizer/samples.hpp"

#include <cmath>

#include "driver/quantizer/weights.hpp"
#include "ir/graph/labels.hpp"

namespace ingot::quantization {
namespace {

constexpr std::int64_t most_output_bytes = std::int64_t{128} << 20;

/// The signature that the data must fit: a function's inputs, except for its variables, and its outputs.
struct Callee {
  explicit Callee(const graph::Function& function) : outputs(function.body->results()) {
    for (std::size_t i = 0; graph::Value* input : function.body->arguments()) {
      const std::string& name = function.input_names[i++];
      if (function.variables.contains(name)) continue;
      names.push_back(name);
      inputs.push_back(input);
    }
  }

  std::vector<std::string> names;
  std::vector<graph::Value*> inputs;
  std::vector<graph::Value*> outputs;
};

/// Whether the last `axes` extents match those of `shape`. A symbol matches any extent.
bool ends_like(const Integers& extents, const Shape& shape, std::size_t axes) {
  return axes <= std::min(extents.size(), shape.size()) &&
         std::equal(extents.end() - axes, extents.end(), shape.end() - axes,
                    [](std::int64_t extent, const Dim& dim) { return dim.is_symbol() || dim == extent; });
}

Tensor reshaped(const Tensor& dense, Integers shape) {
  return {dense.dtype(), std::move(shape), dense.storage()};
}

Tensor items(const Tensor& array, std::int64_t first, std::int64_t count) {
  Integers shape = array.shape();
  shape[0] = count;
  return array.view(shape, array.strides(), first * array.strides()[0]);
}

/// Cuts the first axis of the chosen arrays into parts of `step`, and repeats the others.
std::vector<Sample> cut(const Sample& arrays, const std::vector<std::size_t>& chosen, std::int64_t step,
                        const Callee& callee) {
  const std::int64_t extent = arrays[chosen[0]].shape()[0];
  for (const std::size_t i : chosen) {
    if (arrays[i].shape()[0] != extent) {
      fail("input {} has {} items, and input {} has {}", quote(callee.names[chosen[0]]), extent,
           quote(callee.names[i]), arrays[i].shape()[0]);
    }
  }
  std::vector<Sample> samples;
  for (std::int64_t first = 0; first < extent; first += step) {
    Sample& sample = samples.emplace_back(arrays);
    for (const std::size_t i : chosen) sample[i] = items(arrays[i], first, std::min(step, extent - first));
  }
  return samples;
}

/// Splits the arrays that have one axis more than their inputs into a sample for each item, and adds an axis
/// of size 1 to those that have one fewer.
std::vector<Sample> unstack(Sample arrays, const Callee& callee) {
  const std::vector<graph::Value*>& inputs = callee.inputs;
  std::vector<std::size_t> stacked;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Shape& shape = inputs[i]->shape();
    const Integers extents = arrays[i].shape();
    if (extents.size() == shape.size() + 1 && ends_like(extents, shape, shape.size())) stacked.push_back(i);
    if (const Integers one = joined({1}, extents);
        one.size() == shape.size() && ends_like(one, shape, one.size()))
      arrays[i] = reshaped(arrays[i], one);
  }
  if (stacked.empty()) return {arrays};
  std::vector<Sample> samples = cut(arrays, stacked, 1, callee);
  for (Sample& sample : samples) {
    for (const std::size_t i : stacked)
      sample[i] = reshaped(sample[i], part(sample[i].shape(), 1, sample[i].shape().size()));
  }
  return samples;
}

std::int64_t output_bytes(const Sample& sample, const Callee& callee) {
  Dim bytes = 0;
  for (const graph::Value* output : callee.outputs) bytes += output->type().bytes();
  for (std::size_t i = 0; const graph::Value* input : callee.inputs) {
    const Integers& extents = sample[i++].shape();
    for (std::size_t axis = 0; axis < std::min(extents.size(), input->shape().size()); ++axis) {
      if (input->shape()[axis].is_symbol()) bytes = substitute(bytes, input->shape()[axis], extents[axis]);
    }
  }
  return estimate(bytes);
}

/// Splits a sample along its batch axis, which is the first axis of the first input and of every input that
/// starts with the same dim.
std::vector<Sample> cut_batch_axis(const Sample& arrays, const Callee& callee) {
  const std::vector<graph::Value*>& inputs = callee.inputs;
  if (inputs.empty() || inputs[0]->shape().empty()) return {arrays};
  const Dim& batch = inputs[0]->shape()[0];
  const auto is_batch = [&](const Dim& dim) {
    return dim.is_symbol() && batch.is_symbol() ? graph::label_of(dim) == graph::label_of(batch)
                                                : dim == batch;
  };
  std::vector<std::size_t> batched;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Shape& shape = inputs[i]->shape();
    const bool starts_alike = !shape.empty() && is_batch(shape[0]);
    if (arrays[i].shape().size() != shape.size() ||
        !ends_like(arrays[i].shape(), shape, shape.size() - (starts_alike ? 1 : 0)))
      return {arrays};
    if (starts_alike) batched.push_back(i);
    if (batch.is_symbol() && std::ranges::count_if(shape, is_batch) > (starts_alike ? 1 : 0)) return {arrays};
  }
  const std::int64_t extent = arrays[0].shape()[0];
  if (extent == 0) return {arrays};
  if (!batch.is_symbol())
    return batch != 0 && extent % batch == 0 ? cut(arrays, batched, batch.value(), callee)
                                             : std::vector<Sample>{arrays};
  // A model may broadcast one input along another's batch. If this one does not, its run will say so.
  if (std::ranges::any_of(batched, [&](std::size_t i) { return arrays[i].shape()[0] != extent; }))
    return {arrays};
  const std::int64_t item_bytes = (output_bytes(arrays, callee) / extent) + 1;
  return cut(arrays, batched, std::max<std::int64_t>(most_output_bytes / item_bytes, 1), callee);
}

void check_values(const Batch& batch, const Callee& callee) {
  // A key-value cache may start empty, so a batch is an error only if all its arrays are empty.
  const auto is_empty = [](const Tensor& array) { return array.elements() == 0; };
  if (!batch.arrays.empty() && std::ranges::all_of(batch.arrays, is_empty)) fail("it has no elements");
  for (std::size_t i = 0; const Tensor& array : batch.arrays) {
    const bool is_sound = array.dtype() == DType::f32
                              ? is_finite(array)
                              : !is_float(array.dtype()) || std::ranges::all_of(array.reals(), [](double x) {
                                  return std::isfinite(x);
                                });
    if (!is_sound) fail("input {} holds a NaN or an infinity", quote(callee.names[i]));
    ++i;
  }
}

}  // namespace

std::vector<Sample> cut_into_samples(const Batch& batch, const graph::Function& function) {
  const Callee callee(function);
  check_values(batch, callee);
  std::vector<Sample> samples;
  for (const Sample& arrays : unstack(batch.arrays, callee))
    samples = joined(std::move(samples), cut_batch_axis(arrays, callee));
  return samples;
}

}  // namespace ingot::quantization
