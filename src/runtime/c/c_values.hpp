// Between the C interface's values and records.
#pragma once

#include <deque>
#include <functional>

#include "ingot/runtime.h"
#include "runtime/records.hpp"

namespace ingot::runtime {

/// The courier of one run. It owns the outputs that it has taken.
class ValueCourier final : public Courier {
 public:
  using ToInput = std::function<Input(const ingot_tensor&)>;

  ValueCourier(const Signature& signature, std::span<const ingot_value> inputs, ToInput to_input)
      : signature_(signature),
        inputs_(inputs),
        to_input_(std::move(to_input)),
        outputs_(signature.outputs.size()) {}

  /// Throws if the value has a constructor.
  static const ingot_tensor& tensor_in(const ingot_value& value, const Port& port);

  Field bring(std::size_t input, RecordWriter& writer) override;
  void take(std::size_t output, const Field& object) override;
  ingot_value& output(std::size_t index) { return outputs_[index]; }

 private:
  struct Bringer;
  struct Taker;

  const Signature& signature_;
  std::span<const ingot_value> inputs_;
  ToInput to_input_;
  std::deque<std::vector<ingot_value>> fields_;
  /// The extents of a tensor, and then its elements.
  std::deque<std::vector<std::int64_t>> tensors_;
  std::vector<ingot_value> outputs_;
};

}  // namespace ingot::runtime
