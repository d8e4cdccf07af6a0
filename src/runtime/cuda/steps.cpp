#include "runtime/cuda/steps.hpp"

namespace ingot::runtime::cuda {

const KernelNode& KernelCall::describe(const Step& step) {
  arguments_.clear();
  for (const std::int64_t& word : step.arguments) arguments_.push_back(const_cast<std::int64_t*>(&word));
  return node_ = {.function = step.function,
                  .blocks = {step.blocks, 1, 1},
                  .threads = {step.threads, 1, 1},
                  .arguments = arguments_.data()};
}

void Steps::add(const Step& step) {
  const std::size_t first = words_.size();
  words_.insert(words_.end(), step.arguments.begin(), step.arguments.end());
  entries_.push_back({{step.function, step.plan, step.blocks, step.threads}, first, step.arguments.size()});
}

void Steps::clear() {
  entries_.clear();
  words_.clear();
}

Step Steps::operator[](std::size_t number) const {
  auto [step, first_word, words] = entries_[number];
  step.arguments = Words(words_).subspan(first_word, words);
  return step;
}

void Steps::run(Handle stream) const {
  KernelCall call;
  for (std::size_t number = 0; number < size(); ++number) {
    if (const Step step = (*this)[number]; step.plan != nullptr) {
      step.plan->run(stream, step.arguments);
    } else {
      check(api()->launch(step.function, step.blocks, 1, 1, step.threads, 1, 1, 0, stream,
                          call.describe(step).arguments, nullptr),
            "a launch");
    }
  }
}

}  // namespace ingot::runtime::cuda
