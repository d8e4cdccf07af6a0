// What lies behind the public classes. Only this layer and the command see it.
#pragma once

#include "driver/options.hpp"
#include "graph/builder.hpp"
#include "ingot/ingot.hpp"

namespace ingot::api {
class Engine;
}

namespace ingot::inline v1 {

struct Program::State {
  graph::Program program;
};

struct Extent::State {
  Dim dim;
};

/// The public classes name this as their one friend.
struct Internals {
  /// A function under construction. Its values keep it alive.
  using Draft = Builder::State;

  static Program wrap(graph::Program program);
  static const graph::Program& unwrap(const Program& program) { return program.state_->program; }

  /// Copies only a tensor that is strided or not aligned.
  static Array wrap(const Tensor& tensor);
  static Tensor unwrap(const Array& array) { return {array.dtype_, array.shape_, array.data_}; }
  /// An array that is aligned to 64 bytes and has yet to be written, through `memory`.
  static Array allocate(DType dtype, std::span<const std::int64_t> shape, void*& memory);

  static Extent wrap(const Dim& dim);
  static const Dim& unwrap(const Extent& extent) { return extent.state_->dim; }
  static Shape unwrap(const Extents& extents);

  static Value wrap(const std::shared_ptr<Draft>& draft, graph::Term term);
  /// Throws unless the value is of this draft, and the draft is unfinished.
  static graph::Term unwrap(const std::shared_ptr<Draft>& draft, const Value& value);
  static const std::shared_ptr<Draft>& draft_of(const Value& value);

  static const auto& unwrap(const Attribute& attribute) { return attribute.value_; }
  static const auto& unwrap(const Operand& operand) { return operand.value_; }

  static Model wrap(std::unique_ptr<const api::Engine> engine);
  static driver::Options unwrap(const Options& options);
};

}  // namespace ingot::inline v1

namespace ingot::api {

/// Checks an axis, and counts a negative one from the end.
std::int64_t resolve_axis(std::int64_t axis, const TensorType& type);

/// Whether a file is, or by its name should be, a compiled model.
bool is_compiled(const std::filesystem::path& path);

/// The position of the input of that name. The error lists the inputs that there are.
std::size_t find_input(const std::vector<Port>& inputs, std::string_view name);

/// The arrays in the order of `inputs`. Throws if one is unknown or missing.
std::vector<Array> in_order(const std::vector<Port>& inputs, const NamedArrays& arrays);

}  // namespace ingot::api
