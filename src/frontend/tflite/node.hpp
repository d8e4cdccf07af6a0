#pragma once

#include "frontend/lowerings/formulas.hpp"
#include "frontend/tflite/translator.hpp"

namespace ingot::tflite {

/// The numbers that a tensor stands for.
Term real_of(Term stored, const TensorInfo& tensor);
/// The inverse. It rounds halves away from zero, as TFLite does.
Term stored_as(Term real, const TensorInfo& tensor);

/// An operation, as the function that translates it sees it. That function computes on real numbers: a
/// quantized input is dequantized for it, and its result is quantized if the output is. So one translation
/// serves float, int8, uint8, 16x8 and dynamic-range models.
class Node {
 public:
  Node(Translator& translator, Frame& frame, const Operation& operation);

  Translator& translator() const { return translator_; }
  graph::Builder& builder() const { return translator_.builder; }
  ops::FreshSymbols& symbols() const { return translator_.lowerings.symbols(); }
  Frame& frame() const { return frame_; }
  const Operation& operation() const { return operation_; }
  const Table& options() const { return operation_.options; }

  bool has(std::size_t input) const;
  const TensorInfo& input(std::size_t input) const { return frame_.info(tensor_index(input)); }
  const TensorInfo& output(std::size_t output = 0) const;
  std::int64_t output_count() const { return std::ssize(operation_.outputs); }

  /// An input that must be there.
  Term operator[](std::size_t input) const;
  /// No term if it is left out.
  Term optional(std::size_t input) const { return has(input) ? (*this)[input] : Term(); }
  /// All of them, and at least one.
  Terms inputs() const;
  /// An input as the file types it.
  Term stored(std::size_t input) const { return frame_.read(tensor_index(input)); }
  /// Those from `first` on.
  Terms all_stored(std::size_t first = 0) const;
  /// An optional bias for the product of two tensors. As in TFLite's kernels, its codes count steps of the
  /// product, whatever scale they claim.
  Term bias(std::size_t input, const TensorInfo& factor, const TensorInfo& weights) const;
  /// A variable among the inputs, as the file types it, which has a row for each item of a batch.
  Term state(std::size_t input, const Dim& batch) const;
  /// Gives a variable among the inputs its next value.
  void update(std::size_t input, Term real) const;

  /// The elements of an integer input. Those that only a run can tell become symbols in `range`.
  std::vector<Dim> dims(std::size_t input, Range range = dim_range) const;
  /// The same, for one that must be constant.
  Integers integers(std::size_t input) const;
  /// An input of one element, as an axis among `rank`.
  std::int64_t axis(std::size_t input, std::int64_t rank) const;
  /// The i64 vector of some dims.
  Term list(const std::vector<Dim>& values) const;

  /// Applies the activation that an option names.
  Term activated(Term x, int field) const;
  /// Applies a lowering that importers share.
  Term lower(std::string_view name, const Terms& inputs, const Lowerings::Settings& settings = {}) const {
    return translator_.lowerings(name, inputs, settings);
  }
  /// The same for one that takes an image with its channels first. The transposes around it cancel.
  Term lower_on_image(std::string_view name, Term image, const Lowerings::Settings& settings) const;

  /// Refuses complex numbers and handles.
  void expect_numbers() const;
  /// Defines the outputs.
  void finish(const Terms& results) const;

 private:
  std::int64_t tensor_index(std::size_t input) const;

  Translator& translator_;
  Frame& frame_;
  const Operation& operation_;
  /// TensorFlow computes shapes in i32, where a sum of dims could wrap around and so is no dim. An operation
  /// on nothing but dims sees them as i64.
  bool is_on_dims_ = false;
};

}  // namespace ingot::tflite
