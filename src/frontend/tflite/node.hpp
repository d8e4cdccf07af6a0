// What the translation of an operator works with: the operation's inputs, outputs and options.
#pragma once

#include "frontend/tflite/translator.hpp"

namespace ingot::tflite {

/// Returns the real numbers that a tensor's stored values stand for. A quantized tensor is dequantized.
Term real_of(Term stored, const TensorInfo& tensor);
/// The inverse of `real_of`. Quantizing rounds halves away from zero, as TFLite does.
Term stored_as(Term real, const TensorInfo& tensor);
/// Applies the value of an operator's option `fused_activation_function`.
Term activated(Term x, std::int64_t activation);

/// An operation, as the function that translates it sees it. That function computes on real numbers: a
/// quantized input is dequantized for it, and its result is quantized if the output is. So one translation
/// serves float, int8, uint8, 16x8 and dynamic-range models.
class Node {
 public:
  Node(Translator& translator, Frame& frame, const Operation& operation);

  Translator& translator() const { return translator_; }
  graph::Builder& builder() const { return translator_.builder; }
  ops::FreshSymbols& symbols() const { return translator_.symbols; }
  Frame& frame() const { return frame_; }
  const Operation& operation() const { return operation_; }
  /// Returns the options as the schema's table for this operator. `finish` refuses any that were not read.
  template <class Options>
  Options options() const {
    return operation_.options.as<Options>();
  }

  bool has(std::size_t input) const;
  const TensorInfo& input(std::size_t input) const { return frame_.info(tensor_index(input)); }
  const TensorInfo& output(std::size_t output = 0) const;
  std::int64_t output_count() const { return std::ssize(operation_.outputs); }

  /// Returns a required input, as real numbers.
  Term operator[](std::size_t input) const;
  /// Returns an optional input, or a null term if it is omitted.
  Term optional(std::size_t input) const { return has(input) ? (*this)[input] : Term(); }
  /// Returns all inputs, of which there must be at least one.
  Terms inputs() const;
  /// Returns an input in its stored type, without dequantizing it.
  Term stored(std::size_t input) const { return frame_.read(tensor_index(input)); }
  /// Returns the inputs from `first` on, in their stored types.
  Terms all_stored(std::size_t first = 0) const;
  /// Returns the optional bias of the product of two tensors. As in TFLite's kernels, the scale of a
  /// quantized bias is the product of their scales, whatever the file says.
  Term bias(std::size_t input, const TensorInfo& factor, const TensorInfo& weights) const;
  /// Returns an input that is a variable tensor with a row for each item of the batch, in its stored type.
  Term state(std::size_t input, const Dim& batch) const;
  /// Assigns to an input that is a variable tensor.
  void update(std::size_t input, Term real) const;

  /// Returns the elements of an integer input. Any that is known only at run time is a new symbol in `range`.
  std::vector<Dim> dims(std::size_t input, Range range = dim_range) const;
  /// Returns the elements of an integer input that must be constant.
  Integers integers(std::size_t input) const;
  /// Returns a constant input of one element as an axis of a tensor of `rank` axes.
  std::int64_t axis(std::size_t input, std::int64_t rank) const;
  /// Builds an i64 vector of dims.
  Term list(const std::vector<Dim>& values) const { return vector_of(builder(), values); }

  /// Refuses complex numbers and handles.
  void expect_numbers() const;
  /// Checks that the translation has read every option that matters, and defines the outputs.
  void finish(const Terms& results) const;

 private:
  std::int64_t tensor_index(std::size_t input) const;

  Translator& translator_;
  Frame& frame_;
  const Operation& operation_;
  /// Whether all i32 inputs are dims, which the operation then sees as i64. TensorFlow computes shapes in
  /// i32, where a sum could wrap around and so could not stay symbolic.
  bool is_on_dims_ = false;
};

}  // namespace ingot::tflite
