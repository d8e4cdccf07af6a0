#include "runtime/cuda/stream.hpp"

#include <bit>
#include <utility>

namespace ingot::runtime::cuda {
namespace {

/// The device is idle while steps are held, and a loop may make any number.
constexpr std::size_t most_held = 1024;

}  // namespace

CudaStream::CudaStream(const Shared& shared)
    : context_(shared.context),
      stream_(
          create(api()->destroy_stream, "opening a stream",
                 [](Handle* stream) { return api()->create_stream(stream, independent_of_default_stream); })),
      failure_(create(api()->free_on_host, "opening a stream",
                      [](Handle* memory) { return api()->allocate_on_host(memory, sizeof(abi::Failure)); })),
      kernels_(context_, shared.module, std::bit_cast<Address>(failure_.get())),
      autotuner_(shared, *this, stream_.get(), kernels_),
      replayer_(stream_.get(), shared.settings) {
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
  if (bytes != 0 && destination != source) held_.add(kernels_.copy(destination, source, bytes));
  bound_held();
}

void CudaStream::launch(const Dispatch& dispatch) {
  if (dispatch.contraction == nullptr || !autotuner_.take_over(dispatch, held_))
    held_.add(kernels_.launch(dispatch));
  bound_held();
}

void CudaStream::bound_held() {
  if (held_.size() >= most_held) submit();
}

void CudaStream::submit() {
  if (held_.size() == 0) return;
  const Context::Scope scope(context_);
  // Steps that fail part of the way must not run again.
  const auto clear = [](Steps* steps) { steps->clear(); };
  const std::unique_ptr<Steps, decltype(clear)> steps(&held_, clear);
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
