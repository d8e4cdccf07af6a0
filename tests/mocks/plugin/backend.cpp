// The toy back end does `add`, `multiply` and `relu` on f32 tensors of one shape, and so works in any layout.
// Its variants ask for different layouts: `reversed`, `blocked`, and `wrong`, which is invalid.
#include "ingot/backend.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "ingot/error.hpp"
#include "program.hpp"

namespace toy {
namespace {

const std::map<std::string_view, Step::Code> codes{
    {"add", Step::Code::add}, {"multiply", Step::Code::multiply}, {"relu", Step::Code::relu}};

class Backend final : public ingot::Backend {
 public:
  explicit Backend(std::string variant) : variant_(std::move(variant)) {}

  bool supports(const ingot::NodeView& node) const override {
    return codes.contains(node.name()) &&
           std::ranges::all_of(node.operands(), [&](const ingot::ValueView& operand) {
             return operand.dtype() == ingot::DType::f32 && !operand.is_constant() &&
                    operand.shape() == node.results()[0].shape();
           });
  }

  double seconds(const ingot::NodeView& /*node*/) const override { return 0; }
  double transfer_seconds(std::int64_t /*bytes*/) const override { return 0; }

  ingot::Layout layout(const ingot::ValueView& value) const override {
    const ingot::ValueView::Shape shape = value.shape();
    ingot::Layout layout;
    if (variant_ == "wrong") layout.order = {7};
    if (variant_ == "reversed") {
      layout.order.resize(shape.size());
      std::iota(layout.order.rbegin(), layout.order.rend(), 0);
    }
    if (variant_ == "blocked") {
      for (const auto& dim : shape)
        layout.blocks.push_back(std::holds_alternative<std::int64_t>(dim) ? 4 : 1);
    }
    return layout;
  }

  ingot::Binary compile(const ingot::Part& part) const override {
    std::vector<ingot::ValueView> registers = part.graph.inputs();
    const auto place_of = [&](const ingot::ValueView& value) {
      return static_cast<std::uint8_t>(std::ranges::find(registers, value) - registers.begin());
    };
    std::vector<Step> steps;
    for (const ingot::NodeView& node : part.graph.nodes()) {
      steps.push_back(
          {codes.at(node.name()), place_of(node.operands().front()), place_of(node.operands().back())});
      registers.push_back(node.results()[0]);
    }
    if (registers.size() > 256) throw ingot::Error("a toy has 256 registers");
    for (const ingot::ValueView& output : part.graph.outputs())
      steps.push_back({Step::Code::emit, place_of(output), 0});
    const auto bytes = std::as_bytes(std::span(steps));
    return {{bytes.begin(), bytes.end()}, {}, 1000};
  }

 private:
  std::string variant_;
};

}  // namespace
}  // namespace toy

ingot::Backend* ingot_make_backend(const char* variant) { return new toy::Backend(variant); }
