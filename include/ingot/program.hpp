// A model before it is compiled.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ingot/array.hpp"

namespace ingot::inline v1 {

/// A model in Graph IR. It is immutable, and copies share it.
class Program {
 public:
  /// Reads a `.graph`, ONNX, TOSA or TFLite file, which may be changed or removed afterwards. `shapes` only
  /// gives a rank to an input that the file leaves without a shape.
  /// `entry` chooses among the signatures of a TFLite file, or the functions of a TOSA file.
  static Program read(const std::filesystem::path& path, const Shapes& shapes = {},
                      const std::string& entry = {});
  /// Reads a serialized ONNX model that has no external data.
  static Program from_onnx(std::string bytes, const Shapes& shapes = {});
  static Program parse(std::string_view text);

  /// Returns the text that `parse` reads, with every constant written out.
  std::string text() const;
  /// Writes a `.graph` file, and large weights to a `.safetensors` file beside it.
  void save(const std::filesystem::path& path) const;

  /// Returns copies of the weights: the constants that have names, such as an ONNX model's float
  /// initializers.
  std::map<std::string, Array> weights() const;
  /// Returns a program in which copies of these arrays replace the weights of their names. An input that is
  /// named becomes a weight.
  Program with_weights(const std::map<std::string, Array>& arrays) const;
  /// Returns a program in which each input `v` that is named is a variable, with a copy of that initial
  /// value. The output `v.next` is its next value. A scalar fills the variable, and may be an integer
  /// if the variable holds floats.
  Program with_variables(const std::map<std::string, Array>& initial_values) const;

 private:
  friend struct Internals;
  struct State;

  explicit Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace ingot::inline v1
