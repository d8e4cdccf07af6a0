// What lies behind the public classes. Only this layer and the command see it.
#pragma once

#include "driver/options.hpp"
#include "ingot/ingot.hpp"
#include "ir/graph/builder.hpp"
#include "runtime/module/image.hpp"

namespace ingot::api {
class Engine;

/// What a plug-in's back end made.
struct ForeignBinary {
  std::vector<std::byte> program;
  std::vector<std::byte> weights;
  std::int64_t workspace_bytes;
};
}  // namespace ingot::api
namespace ingot::partition {
class Typical;
}
namespace ingot::quantization {
struct Profile;
}

namespace ingot::inline v1 {

struct Program::State {
  graph::Program program;
};

struct Extent::State {
  Dim dim;
};

struct Binary::State {
  std::variant<runtime::Image, api::ForeignBinary> contents;
};

/// The public classes name this as their one friend.
struct Internals {
  /// A function under construction. Its values keep it alive.
  using Draft = Builder::State;

  static Program wrap(graph::Program program);
  static const graph::Program& unwrap(const Program& program) { return program.state_->program; }

  /// Copies only a tensor that is strided or not aligned.
  static Array wrap(const Tensor& tensor);
  /// Copies only an array that is on a device.
  static Tensor unwrap(const Array& array);
  static Array wrap(DType dtype, std::span<const std::int64_t> shape, std::shared_ptr<const std::byte> data,
                    Place place);
  /// Unlike `Array::address`, this is for work that ends before the array does.
  static const std::byte* data_of(const Array& array) { return array.data_.get(); }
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
  static const api::Engine& unwrap(const Model& model);
  /// Throws if they name devices.
  static driver::Options unwrap(const Options& options);

  // A view refers to what it is given.
  static GraphView view(const graph::Program& program, const partition::Typical& typical) {
    return {&program, &typical};
  }
  static NodeView view(const graph::Node& node, const partition::Typical& typical) {
    return {&node, &typical};
  }
  static ValueView view(const graph::Value* value, const partition::Typical& typical) {
    return {value, &typical};
  }
  static const graph::Program& unwrap(const GraphView& view) {
    return *static_cast<const graph::Program*>(view.program_);
  }
  static const graph::Node& unwrap(const NodeView& view) {
    return *static_cast<const graph::Node*>(view.node_);
  }
  static const graph::Value& unwrap(const ValueView& view) {
    return *static_cast<const graph::Value*>(view.value_);
  }

  static Binary wrap(runtime::Image image);
  static const auto& unwrap(const Binary& binary) { return binary.state_->contents; }

  static CalibrationProfile wrap(quantization::Profile profile);
  static std::shared_ptr<const quantization::Profile> unwrap(const CalibrationProfile& profile);
};

}  // namespace ingot::inline v1

namespace ingot::api {

/// Checks an axis, and counts a negative one from the end.
std::int64_t resolve_axis(std::int64_t axis, const TensorType& type);

/// Whether a file is, or by its name should be, a compiled model.
bool is_compiled(const std::filesystem::path& path);

/// The file of tuning records that the options and the environment choose, which may not exist.
std::optional<std::filesystem::path> tuning_file(const Options& options);

/// The same options for this machine's processor, or for their target if they name no devices.
Options without_devices(Options options);

/// It comes from the compile cache, or goes there, if the options and the environment allow. For a list of
/// targets it is the best that runs here, in a file with all the others; for devices, the front of its file.
runtime::Image compile_image(const Program& program, const Options& options, std::size_t overwritten = 0);
/// Compiles so that the first so many outputs may be given the memory of as many inputs.
Model compile_overwriting(const Program& program, const Options& options, std::size_t overwritten);

std::vector<Port> publish(const runtime::Signature& signature, const std::vector<runtime::Port>& ports);

/// The position of the input of that name. The error lists the inputs that there are.
std::size_t find_input(const std::vector<Port>& inputs, std::string_view name);
std::size_t find_output(const std::vector<Port>& outputs, std::string_view name);

[[noreturn]] void refuse_missing(const Port& input);

/// The arrays in the order of `inputs`. Throws if one is unknown or missing.
std::vector<Array> in_order(const std::vector<Port>& inputs, const NamedArrays& arrays);

/// The one rule for an input of another dtype. What it leaves as it is, the engine refuses.
Array converted(const Port& input, const Array& array);
/// The same for each, if there is one for each input.
std::vector<Array> converted(const std::vector<Port>& inputs, std::span<const Array> arrays);

/// The first of their places that is not the host, or else the host.
Place device_among(std::span<const Array> arrays);

/// A copy of the first `length` along an axis, in new memory of the same place that has `extent` along that
/// axis.
Array with_extent(const Array& array, std::size_t axis, std::int64_t length, std::int64_t extent);

/// Views of the arrays.
std::vector<runtime::Input> as_inputs(std::span<const Array> arrays);

}  // namespace ingot::api
