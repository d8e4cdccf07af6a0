// Converts values of data types between the C API's `ingot_value` trees and the records of generated code.
#pragma once

#include <deque>
#include <functional>

#include "ingot/runtime.h"
#include "runtime/records.hpp"

namespace ingot::runtime {

/// The marshaller for one run of `ingot_run_values`. It owns the outputs that it has converted.
class ValueMarshaller final : public Marshaller {
 public:
  using ToInput = std::function<Input(const ingot_tensor&)>;

  ValueMarshaller(const Signature& signature, std::span<const ingot_value> inputs, ToInput to_input)
      : signature_(signature),
        inputs_(inputs),
        to_input_(std::move(to_input)),
        outputs_(signature.outputs.size()) {}

  /// Returns the tensor in `value`. Throws ArgumentError if the value has a constructor instead.
  static const ingot_tensor& tensor_in(const ingot_value& value, const Port& port);

  Field bring(std::size_t input, RecordWriter& writer) override;
  void take(std::size_t output, const Field& object) override;
  ingot_value& output(std::size_t index) { return outputs_[index]; }

 private:
  struct InputTranslator;
  struct OutputTranslator;

  const Signature& signature_;
  std::span<const ingot_value> inputs_;
  ToInput to_input_;
  std::deque<std::vector<ingot_value>> fields_;
  /// The storage of each output tensor: its extents, followed by its elements.
  std::deque<std::vector<std::int64_t>> tensors_;
  std::vector<ingot_value> outputs_;
};

}  // namespace ingot::runtime
