// Converts between the public classes and the compiler's own types, and declares what this layer's files
// share.
#pragma once

#include "api/options.hpp"
#include "ingot/ingot.hpp"
#include "ir/graph/builder.hpp"
#include "runtime/host_tensor.hpp"
#include "runtime/module/image.hpp"

namespace ingot::api {
class Engine;

/// The compiled part that a plug-in's back end returns.
struct ForeignBinary {
  std::vector<std::byte> program;
  std::vector<std::byte> weights;
  std::int64_t workspace_bytes;
};
}  // namespace ingot::api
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

/// The one friend of the public classes. `wrap` makes a public object of an internal one, and `unwrap` is its
/// inverse.
struct Internals {
  /// A function under construction. Its values keep it alive.
  using Draft = Builder::State;

  static Program wrap(graph::Program program);
  static Program wrap(graph::Function function);
  static const graph::Program& unwrap(const Program& program) { return program.state_->program; }

  /// Copies the elements only if the tensor is strided or not aligned.
  static Array wrap(const Tensor& tensor);
  static Array wrap(runtime::HostTensor tensor);
  /// Copies the elements only if the array is on a device.
  static Tensor unwrap(const Array& array);
  static Array wrap(DType dtype, std::span<const std::int64_t> shape, std::shared_ptr<const std::byte> data,
                    Place place);
  /// Unlike `Array::address`, this does not mark device memory as in use outside Ingot, so any work on the
  /// memory must finish before the array is destroyed.
  static const std::byte* data_of(const Array& array) { return array.data_.get(); }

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

  // A view must not outlive its argument.
  static GraphView view(const graph::Program& program) { return GraphView(&program); }
  static NodeView view(const graph::Node& node) { return NodeView(&node); }
  static ValueView view(const graph::Value* value) { return ValueView(value); }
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

/// Verifies a complete function, and moves it into a program.
Program finish(graph::Function& function);

/// Throws unless `name` is a float format or a quantization scheme.
void check_precision(const std::string& name);

/// Quantizes a program if the options ask for that. Returns it with the options that remain to be applied.
/// The cache's key is then that of the quantized program, which reflects both the data and the settings.
std::pair<Program, Options> apply_quantization(const Program& program, const Options& options);

/// Returns the signature of a program, with the shapes and dims that the options fix.
runtime::Signature signature_of(const Program& program, const Options& options);

/// Compiles a program that needs no more quantization, through the compile cache. A list of targets or
/// devices gives a file of several images. The result is then the best variant that runs here, or the front
/// image.
runtime::Image compile_image(const Program& program, const Options& options, std::size_t overwritten = 0);
/// Partitions a program over the devices of `options`, and compiles and places each part. Returns the front
/// of the file: the image with the model's signature and summary (runtime/module/plan.hpp).
runtime::Image provision(const graph::Program& program, const Options& options);
/// Compiles a model whose first `overwritten` outputs may share the memory of its first `overwritten` inputs.
Model compile_overwriting(const Program& program, const Options& options, std::size_t overwritten);

/// Converts the runtime's descriptions of inputs or outputs to the public ones.
std::vector<Port> publish(const runtime::Signature& signature, const std::vector<runtime::Port>& ports);

/// Returns the position of the input of that name. The error lists the inputs that there are.
std::size_t find_input(const std::vector<Port>& inputs, std::string_view name);
std::size_t find_output(const std::vector<Port>& outputs, std::string_view name);

[[noreturn]] void refuse_missing(const Port& input);

/// Returns the arrays in the order of `inputs`. Throws if one is unknown or missing.
std::vector<Array> in_order(const std::vector<Port>& inputs, const NamedArrays& arrays);

/// Converts floats to the input's float dtype, and integers to its integer dtype, which they must fit. Any
/// other mismatch is left for the engine to refuse.
Array converted(const Port& input, const Array& array);
/// Converts as `converted` does, except that any scalar may stand for a float, as a Python integer does. The
/// result may share the array's memory.
Tensor tensor_for(const Port& input, const Array& array);
/// Converts each array. A wrong number of arrays is left for the engine to refuse.
std::vector<Array> converted(const std::vector<Port>& inputs, std::span<const Array> arrays);

/// Returns an uninitialized array on the host, which is aligned to 64 bytes.
Array allocate(DType dtype, std::span<const std::int64_t> shape);
/// Returns the memory of an array that no user holds.
inline std::byte* writable(const Array& array) { return const_cast<std::byte*>(Internals::data_of(array)); }

/// Copies a tensor to new memory. A result may be a view of an input or of a weight, which a caller must not
/// get.
inline Array own_copy(const Tensor& tensor) { return Internals::wrap(tensor.copy()); }

/// Returns the place of the first array that is on a device, or else the host.
Place device_among(std::span<const Array> arrays);

/// Returns a new array in the same place, with `extent` along an axis. The first `length` positions along
/// that axis are copied, and the rest are uninitialized.
Array with_extent(const Array& array, std::size_t axis, std::int64_t length, std::int64_t extent);

/// Returns the runtime's views of the arrays.
std::vector<runtime::Input> as_inputs(std::span<const Array> arrays);

}  // namespace ingot::api
