#include "runtime/cuda/kernels.hpp"

#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {

Handle Kernels::find(const std::string& name) const {
  const Context::Scope scope(context_);
  Handle function = nullptr;
  check(api()->get_function(&function, module_, name.c_str()), "loading a kernel");
  return function;
}

Step Kernels::launch(const Dispatch& dispatch) {
  if (dispatch.kernel >= std::ssize(functions_)) functions_.resize(dispatch.kernel + 1);
  Handle& function = functions_[dispatch.kernel];
  if (function == nullptr) function = find(concat("kernel", dispatch.kernel));

  words_.clear();
  // A kernel takes each address as a buffer and an offset, as OpenCL requires. On CUDA the offset is 0.
  for (const std::int64_t address : dispatch.addresses) words_.insert(words_.end(), {address, 0});
  words_.insert(words_.end(), dispatch.integers.begin(), dispatch.integers.end());
  words_.insert(words_.end(), {dispatch.tasks, dispatch.workers, static_cast<std::int64_t>(failure_),
                               dispatch.earlier_failures});
  return {.function = function,
          .blocks = static_cast<unsigned>(dispatch.blocks()),
          .threads = static_cast<unsigned>(threads_in_block(dispatch.threads_per_task)),
          .arguments = words_};
}

Step Kernels::copy(Address destination, Address source, std::size_t bytes) {
  constexpr std::size_t threads = 128;
  constexpr std::size_t bytes_for_block = threads * 32;
  constexpr std::size_t most_blocks = 1 << 13;
  if (copier_ == nullptr) copier_ = find("copy_bytes");
  const std::size_t blocks = std::min((bytes / bytes_for_block) + 1, most_blocks);
  words_.clear();
  for (const std::uint64_t word : {destination, source, bytes, blocks * threads})
    words_.push_back(static_cast<std::int64_t>(word));
  return {
      .function = copier_, .blocks = static_cast<unsigned>(blocks), .threads = threads, .arguments = words_};
}

}  // namespace ingot::runtime::cuda
