// The lowerings that importers share. Resizing, pooling, scattering, recurrent layers and the like are much
// the same in every format, and ONNX specifies them most exactly and tests them best. So they are written
// once, in its importer, and the others ask for them by ONNX's names. No ONNX model is made. There is also
// "Interpolate" (onnx/interpolation.hpp), a resize whose coordinates the importer computes.
#pragma once

#include <map>

#include "ir/ops/control.hpp"

namespace ingot {

/// What an importer builds a function with.
class Lowerings {
 public:
  /// Their meanings are those of this version of ONNX's default domain.
  static constexpr std::int64_t opset = 24;
  using Setting = std::variant<std::int64_t, double, std::string, Integers, std::vector<double>,
                               std::vector<std::string>>;
  using Settings = std::map<std::string, Setting>;

  explicit Lowerings(graph::Function& function);
  Lowerings(const Lowerings&) = delete;
  Lowerings& operator=(const Lowerings&) = delete;
  ~Lowerings();

  graph::Builder& builder();
  ops::FreshSymbols& symbols();

  /// The first `outputs` of an operator. An input that is left out is no term.
  graph::Terms apply(std::string_view name, const graph::Terms& inputs, const Settings& settings,
                     std::size_t outputs);
  graph::Term operator()(std::string_view name, const graph::Terms& inputs, const Settings& settings = {}) {
    return apply(name, inputs, settings, 1).front();
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
