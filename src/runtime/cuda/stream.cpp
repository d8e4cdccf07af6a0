#include "runtime/cuda/stream.hpp"

#include <bit>
#include <utility>

namespace ingot::runtime::cuda {
namespace {

/// Pending steps are limited because the device idles meanwhile, and a loop may record any number.
constexpr std::size_t most_pending = 1024;

}  // namespace

CudaStream::CudaStream(const ModuleState& state)
    : context_(state.context),
      stream_(create(api()->destroy_stream, "opening a stream", api()->create_stream,
                     independent_of_default_stream)),
      failure_(
          create(api()->free_on_host, "opening a stream", api()->allocate_on_host, sizeof(abi::Failure))),
      kernels_(context_, state.module, std::bit_cast<Address>(failure_.get())),
      autotuner_(state, *this, stream_.get(), kernels_),
      replayer_(stream_.get(), state.settings) {
  *static_cast<abi::Failure*>(failure_.get()) = {};
}

CudaStream::~CudaStream() {
  last_scope_.emplace(context_);
  api()->wait_for_stream(stream_.get());
}

void CudaStream::upload(Address destination, std::span<const std::byte> source) {
  if (source.empty()) return;
  submit();
  const Context::Scope scope(context_);
  is_busy_ = true;
  check(api()->upload(destination, source.data(), source.size(), stream_.get()), "an upload");
}

void CudaStream::download(std::span<std::byte> destination, Address source) {
  submit();
  if (!destination.empty()) {
    const Context::Scope scope(context_);
    is_busy_ = true;
    check(api()->download(destination.data(), source, destination.size(), stream_.get()),
          "a kernel or a download");
  }
  wait();
}

void CudaStream::copy(Address destination, Address source, std::size_t bytes) {
  if (bytes != 0 && destination != source) pending_.add(kernels_.copy(destination, source, bytes));
  submit_if_full();
}

void CudaStream::launch(const Dispatch& dispatch) {
  if (dispatch.contraction == nullptr || !autotuner_.try_library(dispatch, pending_))
    pending_.add(kernels_.launch(dispatch));
  submit_if_full();
}

void CudaStream::submit_if_full() {
  if (pending_.size() >= most_pending) submit();
}

void CudaStream::submit() {
  if (pending_.size() == 0) return;
  const Context::Scope scope(context_);
  // Steps that fail part of the way must not run again.
  const auto clear = [](Steps* steps) { steps->clear(); };
  const std::unique_ptr<Steps, decltype(clear)> steps(&pending_, clear);
  is_busy_ = true;
  replayer_.run(*steps);
}

void CudaStream::wait() {
  submit();
  if (!std::exchange(is_busy_, false)) return;
  const Context::Scope scope(context_);
  check(api()->wait_for_stream(stream_.get()), "a kernel or a copy");
}

abi::Failure CudaStream::take_failure() {
  wait();
  return std::exchange(*static_cast<abi::Failure*>(failure_.get()), {});
}

}  // namespace ingot::runtime::cuda
