// The estimates need only rank the ways to cut a model, so each is a roofline with round numbers.
#include "api/devices/backends.hpp"

#include "api/internals.hpp"
#include "backend/cpu/algorithm.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/gpu/schedules.hpp"
#include "driver/cache.hpp"
#include "driver/cache_key.hpp"
#include "driver/pipeline.hpp"
#include "ir/ops/contraction/winograd.hpp"
#include "runtime/devices/plugin.hpp"

namespace ingot {
namespace {

struct Roofline {
  /// Of products, and of anything else.
  double products_per_second;
  double operations_per_second;
  double bytes_per_second;
  double kernel_seconds;

  /// What is computed elementwise or only moved joins a neighbour's kernel, and so pays for no memory.
  double seconds(const NodeView& view, double operations) const {
    const graph::Node& node = Internals::unwrap(view);
    const bool is_product = node.as<ops::Contraction>() != nullptr || node.as<ops::Composite>() != nullptr ||
                            !node.regions().empty();
    const double arithmetic = operations / (is_product ? products_per_second : operations_per_second);
    if (node.as<ops::Elementwise>() != nullptr || node.as<ops::Movement>() != nullptr) return arithmetic;
    double bytes = 0;
    for (const ValueView& value : joined(view.operands(), view.results()))
      bytes += static_cast<double>(value.typical_bytes());
    // Prefetching hides most of the lesser cost.
    const auto [less, more] = std::minmax({arithmetic, bytes / bytes_per_second});
    return kernel_seconds + more + (less / 2);
  }
};

bool sums_integers(const graph::Node& node) {
  return node.as<ops::Contraction>() != nullptr && !is_float(node.result()->dtype());
}

class NativeBackend : public Backend {
 public:
  NativeBackend(driver::Options settings, bool uses_cache)
      : settings_(std::move(settings)),
        target_(driver::target_of(settings_)),
        cache_(uses_cache ? driver::Cache::from_environment() : std::nullopt) {}

  bool supports(const NodeView& /*node*/) const override { return true; }

  Binary compile(const Part& part) const override {
    const graph::Program& source = Internals::unwrap(part.graph);
    if (!cache_) return Internals::wrap(driver::compile(source, settings_, target_));

    const std::string key = driver::cache_key(source, settings_, target_);
    if (auto stored = cache_->find(key)) return Internals::wrap(std::move(*stored));
    runtime::Image image = driver::compile(source, settings_, target_);
    cache_->store(key, image);
    return Internals::wrap(std::move(image));
  }

 protected:
  const driver::Options& settings() const { return settings_; }
  const cpu::Target& target() const { return target_; }

 private:
  driver::Options settings_;
  cpu::Target target_;
  std::optional<driver::Cache> cache_;
};

class CpuBackend final : public NativeBackend {
 public:
  using NativeBackend::NativeBackend;

  bool keeps_whole(const NodeView& composite) const override {
    return cpu::keeps_whole(Internals::unwrap(composite));
  }

  double seconds(const NodeView& view) const override {
    constexpr double hertz = 2.5e9;
    const graph::Node& node = Internals::unwrap(view);
    const auto threads = static_cast<double>(settings().summary_threads);
    const double vectors = hertz * target().lanes(DType::f32) * threads;
    const double products = vectors * (sums_integers(node) ? 9 : 3);
    const auto winograd = winograd_of(node);
    // The transforms take back some of what Winograd's algorithm saves.
    const double share = winograd ? std::min(1.0, (winograd->planes_per_tap / winograd->outputs) + 0.25) : 1;
    return Roofline{products, vectors / 2, 20e9 * threads, 1e-6}.seconds(view, view.operations() * share);
  }

  /// To wake a thread, and for its core to fetch what another wrote.
  double transfer_seconds(std::int64_t bytes) const override {
    return 20e-6 + (static_cast<double>(bytes) / 20e9);
  }

  std::int64_t weight_bytes(const NodeView& node, std::int64_t bytes) const override {
    const auto winograd = winograd_of(Internals::unwrap(node));
    const double growth = winograd && winograd->stores_planes ? winograd->planes_per_tap : 1;
    return static_cast<std::int64_t>(static_cast<double>(bytes) * growth);
  }

 private:
  struct Winograd {
    double planes_per_tap;
    /// Of one patch.
    double outputs;
    bool stores_planes;
  };

  std::optional<Winograd> winograd_of(const graph::Node& node) const {
    if (node.as<ops::Conv>() == nullptr || node.result()->dtype() != DType::f32 ||
        settings().disabled.contains("winograd") || !cpu::has_winograd_tiles(node))
      return std::nullopt;
    const Shape& weights = node.operand(1)->shape();
    if (node.as<ops::Conv>()->is_depthwise(weights) || product(weights) == 0 ||
        node.result()->type().elements() == 0)
      return std::nullopt;
    const cpu::Algorithm algorithm = cpu::choose_algorithm(target(), node, true);
    if (algorithm.tile.empty()) return std::nullopt;
    const auto count = [](const Shape& shape) { return static_cast<double>(product(shape).value()); };
    return Winograd{count(to_shape(ops::points_for(weights, algorithm.tile))) /
                        count(part(weights, 0, algorithm.tile.size())),
                    count(to_shape(algorithm.tile)), algorithm.stores_planes};
  }
};

class GpuBackend final : public NativeBackend {
 public:
  GpuBackend(driver::Options settings, bool uses_cache, gpu::Target device)
      : NativeBackend(std::move(settings), uses_cache), device_(std::move(device)) {}

  bool keeps_whole(const NodeView& composite) const override {
    return gpu::keeps_whole(Internals::unwrap(composite), device_);
  }

  double seconds(const NodeView& node) const override {
    const double flops = device_.has_warps() ? 10e12 : 1e12;
    // Products of integers have no schedule of their own.
    const double products = sums_integers(Internals::unwrap(node)) ? flops / 20 : flops;
    return Roofline{products, flops / 4, flops / 10, 5e-6}.seconds(node, node.operations());
  }

  double transfer_seconds(std::int64_t bytes) const override {
    return 30e-6 + (static_cast<double>(bytes) / 10e9);
  }

  std::int64_t weight_bytes(const NodeView& view, std::int64_t bytes) const override {
    const graph::Node& node = Internals::unwrap(view);
    const bool is_narrowed = node.as<ops::Contraction>() != nullptr && node.result()->dtype() == DType::f32;
    return is_narrowed ? bytes * size_of(device_.storage()) / size_of(DType::f32) : bytes;
  }

 private:
  gpu::Target device_;
};

}  // namespace

Binary::Binary(std::vector<std::byte> program, std::vector<std::byte> weights, std::int64_t workspace_bytes)
    : Binary(std::make_shared<const State>(
          State{api::ForeignBinary{std::move(program), std::move(weights), workspace_bytes}})) {}

Binary Internals::wrap(runtime::Image image) {
  return Binary(std::make_shared<const Binary::State>(Binary::State{std::move(image)}));
}

bool api::is_native_target(std::string_view target) {
  return runtime::is_gpu_target(target) || cpu::is_target_name(target);
}

std::unique_ptr<Backend> api::native_backend(driver::Options settings, bool uses_cache) {
  std::optional<gpu::Target> device = driver::device_of(settings);
  if (device) return std::make_unique<GpuBackend>(std::move(settings), uses_cache, std::move(*device));
  return std::make_unique<CpuBackend>(std::move(settings), uses_cache);
}

std::unique_ptr<Backend> api::plugin_backend(std::string_view target) {
  const runtime::PluginTarget plugin(target);
  const auto make =
      reinterpret_cast<decltype(&ingot_make_backend)>(plugin.find("backend", "ingot_make_backend"));
  std::unique_ptr<Backend> backend(make(plugin.variant.c_str()));
  if (!backend) fail("the plug-in {} has no back end for {}", plugin.name, quote(target));
  return backend;
}

}  // namespace ingot
