// The compiler plug-in of npu-sim, a simulated accelerator (docs/reference/accelerator.md). It gives the
// partitioner cost estimates, and compiles a part: fuse nodes into layers, tile and schedule them, and add
// dependency tokens.
#include "ingot/backend.hpp"

#include <algorithm>
#include <set>

#include "compiler/fusion.hpp"
#include "compiler/operators.hpp"
#include "compiler/scheduler.hpp"
#include "compiler/tiling.hpp"
#include "compiler/tokens.hpp"
#include "ingot/error.hpp"

namespace npu {
namespace {

/// These overloads estimate a node's cycles for one sample, assuming that it is fused with its neighbours.
/// The partitioner adds the cost of a cut between them from `transfer_seconds`.
Word cycles_for(const Product& product, Image result) {
  result.format = Format::u8;
  const Layer layer{
      .result = {result},
      .convolution = Convolution{{{image_of(product.input).value()}}, product.down, product.across}};
  return estimate_cycles(layer, choose_tiling(layer));
}
Word cycles_for(const Arithmetic& /*arithmetic*/, const Image& result) {
  return result.entries() * vector_cycles_per_entry;
}
Word cycles_for(const Padding& /*padding*/, const Image& /*result*/) { return 0; }

class Backend final : public ingot::Backend {
 public:
  explicit Backend(Overlap overlap) : overlap_(overlap) {}

  bool supports(const ingot::NodeView& node) const override { return recognize(node).has_value(); }

  /// Both variants give the same estimates, so that they get the same parts.
  double seconds(const ingot::NodeView& node) const override {
    const ingot::ValueView result = node.results()[0];
    const Word samples = batch_of(result) ? result.typical_shape().front() : 1;
    const Word cycles = std::visit([&](const auto& op) { return cycles_for(op, image_of(result).value()); },
                                   recognize(node).value());
    return static_cast<double>(samples * cycles) / hertz;
  }

  /// A boundary tensor crosses the device's bus and the link to the host. The link is not simulated, and is
  /// assumed to be a few lanes of PCIe.
  double transfer_seconds(std::int64_t bytes) const override {
    const double link = 20e-6 + (static_cast<double>(bytes) / 2e9);
    return link + (static_cast<double>(burst_cycles(ceil_divide(bytes, line_bytes))) / hertz);
  }

  std::int64_t weight_bytes(const ingot::NodeView& node, std::int64_t /*bytes*/) const override {
    const Operator op = recognize(node).value();
    if (const auto* product = std::get_if<Product>(&op))
      return packed_weight_bytes(product->weights.typical_shape());
    if (std::holds_alternative<Padding>(op)) return 0;
    return image_of(node.results()[0]).value().planes() * entry_bytes(Memory::accumulators);
  }

  ingot::Layout layout(const ingot::ValueView& value) const override { return layout_of(value); }

  ingot::Binary compile(const ingot::Part& part) const override {
    std::set<Batch> batches;
    for (const ingot::ValueView& input : part.graph.inputs()) batches.insert(batch_of(input));

    Program program;
    Constants constants;
    Word tensor_lines = 0;
    for (const Batch& batch : batches) {
      auto [routine, layers] = fuse(part.graph, batch, constants);
      tensor_lines = std::max(tensor_lines, routine.tensor_lines);
      require_room(constants.end() + tensor_lines);
      routine.instructions = schedule(layers);
      add_tokens(routine.instructions, overlap_);
      program.push_back(std::move(routine));
    }
    return {encode(program), std::move(constants).bytes(), tensor_lines * line_bytes};
  }

 private:
  static void require_room(Word lines) {
    if (lines <= dram_lines) return;
    throw ingot::Error("a part needs " + std::to_string(lines * line_bytes) + " bytes, and npu-sim has " +
                       std::to_string(dram_lines * line_bytes) + "; pin fewer nodes to it");
  }

  Overlap overlap_;
};

}  // namespace
}  // namespace npu

ingot::Backend* ingot_make_backend(const char* variant) {
  const std::optional<npu::Overlap> overlap = npu::overlap_of(variant);
  if (!overlap) throw ingot::Error(npu::unknown_variant(variant));
  return new npu::Backend(*overlap);
}
