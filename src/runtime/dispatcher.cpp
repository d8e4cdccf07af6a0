#include "runtime/dispatcher.hpp"

#include <algorithm>
#include <bit>

#include "runtime/host_tensor.hpp"
#include "runtime/module/module.hpp"

namespace ingot::runtime {
namespace {

/// Runs code whose last outputs are ranks. A caller's allocator needs an output's final shape, which is known
/// only after the run. So an output whose rank varies goes to host memory first, and is then copied.
void run_with_ranks(const Executable& code, std::span<const Input> inputs, OutputAllocator allocate_output,
                    const RunSettings& settings) {
  const std::vector<std::size_t>& ranked = code.signature().ranked_outputs;
  if (ranked.empty()) return code.run(inputs, allocate_output, settings);
  std::vector<HostTensor> staged(code.signature().outputs.size());
  const std::size_t first_rank = staged.size() - ranked.size();
  const auto allocate = [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes) {
    if (index < first_rank && std::ranges::count(ranked, index) == 0)
      return allocate_output(index, shape, bytes);
    return Destination(allocate_into(staged, code.signature())(index, shape, bytes));
  };
  code.run(inputs, allocate, settings);

  for (std::size_t i = 0; i < ranked.size(); ++i) {
    const std::int64_t rank = *static_cast<const std::int64_t*>(staged[first_rank + i].view().data);
    const std::span<const std::byte> bytes = staged[ranked[i]].bytes();
    const auto [data, place] =
        allocate_output(ranked[i], shape_at_rank(staged[ranked[i]].shape(), rank), bytes.size());
    if (bytes.empty()) continue;
    if (data == nullptr) throw std::bad_alloc();
    if (place.is_host()) {
      std::ranges::copy(bytes, static_cast<std::byte*>(data));
    } else {
      const std::shared_ptr<MemorySpace> memory = memory_of(place);
      memory->upload(std::bit_cast<Address>(data), bytes);
      memory->wait_for_queue();
    }
  }
}

class Dispatcher final : public Executable {
 public:
  explicit Dispatcher(std::shared_ptr<const Executable> code)
      : Executable(code->image()), code_(std::move(code)), signature_(without_ranks(code_->signature())) {
    signature_.has_general_version = !image().contents().general.empty();
  }
  ~Dispatcher() override { delete general_.load(); }

  void run(std::span<const Input> inputs, OutputAllocator allocate_output,
           const RunSettings& settings) const override {
    if (!signature_.has_general_version || dims_agree(signature_, inputs, place()))
      return run_with_ranks(*code_, inputs, allocate_output, settings);
    RunSettings own = settings;
    if (!own.random_keys) own.random_keys = key_sequence().next();
    run_with_ranks(general(), inputs, allocate_output, own);
  }

  const Signature& signature() const override { return signature_; }
  KeySequence& key_sequence() const override { return code_->key_sequence(); }
  std::int64_t threads() const override { return code_->threads(); }
  std::int64_t concurrency() const override { return code_->concurrency(); }
  std::vector<DeviceStatus> devices() const override { return code_->devices(); }
  Place place() const override { return code_->place(); }
  DeviceBlock allocate_on_device(std::size_t bytes) const override {
    return code_->allocate_on_device(bytes);
  }
  std::unique_ptr<Stream> open_stream() const override { return code_->open_stream(); }

 private:
  const Executable& general() const {
    const Executable* loaded = general_.load();
    if (loaded != nullptr) return *loaded;
    auto fresh =
        std::make_unique<const Module>(image().general(), dynamic_cast<const Module&>(*code_).resources());
    return general_.compare_exchange_strong(loaded, fresh.get()) ? *fresh.release() : *loaded;
  }

  std::shared_ptr<const Executable> code_;
  Signature signature_;
  /// The general version, once it is loaded. No lock guards it, because a fork could leave one held.
  mutable std::atomic<const Executable*> general_ = nullptr;
};

}  // namespace

std::shared_ptr<const Executable> with_dispatcher(std::shared_ptr<const Executable> code) {
  if (code->signature().ranked_outputs.empty() && code->image().contents().general.empty()) return code;
  return std::make_shared<const Dispatcher>(std::move(code));
}

}  // namespace ingot::runtime
