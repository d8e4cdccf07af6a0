// The built-in functions through which an architecture's file reads a checkpoint's tensors. Each weight
// becomes an input of the function, so that the compiled code does not depend on its values.
#pragma once

#include "frontend/checkpoint/loading.hpp"
#include "frontend/decoder/names.hpp"

namespace ingot::decoder {

class WeightReader {
 public:
  /// `quantize_to` is as in `Settings`.
  WeightReader(const checkpoint::Checkpoint& checkpoint, const ops::BlockFormat* quantize_to)
      : checkpoint_(checkpoint), quantize_to_(quantize_to) {}

  /// Returns `weight`, `has_weight` and `ignore_weights`, which refer to this reader.
  language::Builtins functions();

  /// Returns the weight that an input stands for.
  const checkpoint::Weight& weight_of(const std::string& input) const { return weights_.at(input); }
  /// Throws, naming them, if there are tensors that the file has not read.
  void refuse_unread() const;

 private:
  bool is_stored(const std::string& name) const;
  checkpoint::Weight find(const std::string& name, const std::optional<Integers>& shape);
  const ops::BlockFormat* format_for(const checkpoint::StoredTensor& matrix, std::int64_t least_bits) const;
  language::Value read(language::Arguments& arguments);

  const checkpoint::Checkpoint& checkpoint_;
  const ops::BlockFormat* quantize_to_;
  std::map<std::string, checkpoint::Weight> weights_;
  Ledger ledger_;
};

}  // namespace ingot::decoder
