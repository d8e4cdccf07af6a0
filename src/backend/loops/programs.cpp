// The schedule for irregular operators, such as argsort and scatter, which supply their own loop program.
//
// The operator's `program` emits the loops, and this schedule gives it fused reads of its operands, bounds
// checks and scratch memory. For example, in argsort(-x) each element that the sort reads is negated as it is
// loaded. On a GPU, `for_each` becomes a block-stride loop: thread t of 32 takes t, t + 32, and so on.
#include "backend/loops/schedules.hpp"
#include "ir/ops/irregular/irregular.hpp"

namespace ingot::loops {
namespace {

/// Implements the interface that an irregular operator's loop program is written against.
class KernelWorkspace final : public ops::Workspace {
 public:
  KernelWorkspace(Elements& elements, const Node& node, int width, std::int64_t threads)
      : elements_(elements),
        node_(node),
        width_(width),
        threads_(threads),
        thread_(elements.code().thread_in_block(threads)) {}

  kernel::Builder& code() override { return elements_.code(); }
  const TensorType& operand(std::size_t number) const override { return node_.operand(number)->type(); }
  const TensorType& result() const override { return node_.result()->type(); }
  int width() const override { return width_; }

  Val at(std::size_t operand, const Index& index) override {
    return elements_.at(node_.operand(operand), index);
  }
  Dim position(std::size_t operand, const Index& index, const Dim& extent, bool wraps) override {
    return elements_.position({&node_, operand, wraps}, at(operand, index), extent);
  }

  Val load(const Index& index) override { return code().load(elements_.result_pointer(), offset(index)); }
  void store(const Index& index, Val element) override {
    code().store(elements_.result_pointer(), offset(index), element);
  }
  Val is_in_place() override {
    if (node_.operand(0)->producer() != nullptr) return code().integer(DType::boolean, 0);
    return elements_.overwrites(node_.operand(0));
  }

  Val scratch(DType dtype, const Dim& elements) override { return elements_.scratch(dtype, elements); }

  void for_each(const Dim& count, FunctionRef<void(const Dim&)> body) override {
    kernel::Builder& code = elements_.code();
    if (threads_ == 1) return code.loop(count, body);
    code.loop(ceil_divide(count - thread_, threads_), [&](const Dim& iteration) {
      body(code.symbol_for(code.value(iteration * threads_ + thread_), 0, count - 1));
    });
    code.barrier();
  }

 private:
  Dim offset(const Index& index) const { return offset_of(index, elements_.group().result_strides()); }

  Elements& elements_;
  const Node& node_;
  int width_;
  std::int64_t threads_;
  Dim thread_;
};

}  // namespace

Kernel follow_program(const Group& group, int width, std::int64_t threads) {
  const Node& node = *group.result()->producer();
  const auto& irregular = *node.as<ops::Irregular>();
  Elements elements(group);
  KernelWorkspace space(elements, node, width, threads);
  if (space.result().elements() != 0) irregular.program(space);

  Kernel kernel = std::move(elements).finish();
  kernel.overwritable.clear();
  const auto arguments = group.body().arguments();
  const auto first = std::ranges::find(arguments, node.operand(0));
  if (irregular.can_work_in_place() && first != arguments.end() && (*first)->uses().size() == 1)
    kernel.overwritable.push_back(first - arguments.begin());
  return kernel;
}

}  // namespace ingot::loops
