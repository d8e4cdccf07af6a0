#include "runtime/stopping.hpp"

#include <algorithm>
#include <bit>

namespace ingot::runtime {

SlicedKernel::SlicedKernel(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks,
                           std::int64_t work, StopFlag& stop)
    : kernel_(kernel),
      arguments_(arguments),
      tasks_in_slice_(std::max<std::int64_t>(tasks / (work / slice_work), 1)),
      stop_(stop) {}

std::int32_t SlicedKernel::run(const std::int64_t* self, std::int64_t begin, std::int64_t end,
                               std::int64_t worker) {
  SlicedKernel& sliced = *std::bit_cast<SlicedKernel*>(*self);
  std::int32_t status = 0;
  for (; begin < end && status == 0 && sliced.may_continue(worker); begin += sliced.tasks_in_slice_)
    status = sliced.kernel_(sliced.arguments_, begin, std::min(begin + sliced.tasks_in_slice_, end), worker);
  return status;
}

bool SlicedKernel::may_continue(std::int64_t worker) noexcept {
  try {
    if (worker == 0 && !is_stopped_) stop_.check();
  } catch (...) {
    reason_ = std::current_exception();
    is_stopped_ = true;
  }
  if (stop_.is_raised()) is_stopped_ = true;
  return !is_stopped_;
}

void SlicedKernel::throw_if_stopped() const {
  if (reason_) std::rethrow_exception(reason_);
  if (is_stopped_) throw Stopped();
}

}  // namespace ingot::runtime
