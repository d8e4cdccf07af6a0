// How the compiler reaches a kind of device. Ingot's CPU and GPU back ends are written to this interface.
//
// The back end for any other target NAME is the shared library libingot-backend-NAME.so, which links
// `ingot::compiler` and exports `ingot_make_backend`. Its driver runs what it compiles (ingot/driver.h).
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "ingot/graph_view.hpp"
#include "ingot/layout.hpp"

namespace ingot::inline v1 {

/// A graph to compile, and the layouts in which its inputs come and its outputs must go. The graph's own
/// types are never packed.
struct Part {
  GraphView graph;
  std::vector<Layout> input_layouts{};
  std::vector<Layout> output_layouts{};
};

/// A compiled part.
class Binary {
 public:
  /// The driver's `load` gets the program and the weights. The workspace is all the other memory of the
  /// device that the part needs, at the typical dims.
  Binary(std::vector<std::byte> program, std::vector<std::byte> weights, std::int64_t workspace_bytes);

 private:
  friend struct Internals;
  struct State;

  explicit Binary(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// The partitioner asks a back end about the nodes of the whole model, and then has it compile its parts. Any
/// method may throw `ingot::Error`. A plug-in is offered only nodes without regions or effects, whose dims
/// are numbers or the inputs' symbols.
class Backend {
 public:
  virtual ~Backend() = default;

  /// This is never called for a `constant`. A back end must accept the constants of the nodes that it
  /// supports.
  virtual bool supports(const NodeView& node) const = 0;
  /// Returns whether a composite, such as `softmax`, should stay whole instead of being lowered to simpler
  /// operators.
  virtual bool keeps_whole(const NodeView& /*composite*/) const { return false; }

  /// Estimates the time of a supported node.
  virtual double seconds(const NodeView& node) const = 0;
  /// Estimates the time to copy `bytes` from the host, or back.
  virtual double transfer_seconds(std::int64_t bytes) const = 0;
  /// Estimates the device memory for a node's constants, which take `bytes` in the model.
  virtual std::int64_t weight_bytes(const NodeView& /*node*/, std::int64_t bytes) const { return bytes; }

  /// Returns the layout for a tensor that enters or leaves one of this back end's parts. The CPU or GPU on
  /// the other side converts it.
  virtual Layout layout(const ValueView& /*value*/) const { return {}; }

  /// The part has only supported nodes, and constants.
  virtual Binary compile(const Part& part) const = 0;
};

}  // namespace ingot::inline v1

/// A plug-in defines this. `variant` is what follows the colon in the target, or empty. Ingot deletes the
/// result.
extern "C" ingot::Backend* ingot_make_backend(const char* variant);
