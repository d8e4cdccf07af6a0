#include "api/devices/backends.hpp"

#include "api/internals.hpp"
#include "driver/cache/cache.hpp"
#include "driver/cache/cache_key.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/devices/plugin.hpp"

namespace ingot {
namespace {

/// Presents one of Ingot's own targets through the interface that plug-ins implement.
class NativeBackend final : public Backend {
 public:
  explicit NativeBackend(driver::Options settings)
      : settings_(std::move(settings)), pipeline_(driver::resolve_target(settings_), settings_) {}

  bool supports(const NodeView& /*node*/) const override { return true; }

  bool keeps_whole(const NodeView& composite) const override {
    return keeps_whole_(Internals::unwrap(composite));
  }

  double seconds(const NodeView& node) const override {
    return pipeline_.target->seconds(Internals::unwrap(node));
  }

  double transfer_seconds(std::int64_t bytes) const override {
    return pipeline_.target->transfer_seconds(bytes);
  }

  std::int64_t weight_bytes(const NodeView& node, std::int64_t bytes) const override {
    return pipeline_.target->weight_bytes(Internals::unwrap(node), bytes);
  }

  Binary compile(const Part& part) const override {
    return Internals::wrap(api::compile_native(Internals::unwrap(part.graph), settings_, pipeline_));
  }

 private:
  driver::Options settings_;
  driver::Pipeline pipeline_;
  std::function<bool(const graph::Node&)> keeps_whole_ = pipeline_.target->phase_settings().keeps_whole;
};

}  // namespace

Binary::Binary(std::vector<std::byte> program, std::vector<std::byte> weights, std::int64_t workspace_bytes)
    : Binary(std::make_shared<const State>(
          State{api::ForeignBinary{std::move(program), std::move(weights), workspace_bytes}})) {}

Binary Internals::wrap(runtime::Image image) {
  return Binary(std::make_shared<const Binary::State>(Binary::State{std::move(image)}));
}

std::shared_ptr<const driver::Target> api::native_target(std::string_view name) {
  if (!cpu::is_target_name(name) && !runtime::is_gpu_target(name)) return nullptr;
  return driver::resolve_target({{.target = driver::targets_in(name).front()}});
}

bool api::computes_on_integers(const Device& device) {
  const auto target = native_target(device.target);
  return target == nullptr || target->phase_settings().computes_on_integers;
}

runtime::Image api::compile_native(const graph::Program& program, const driver::Options& settings,
                                   const driver::Pipeline& pipeline) {
  const auto compile = [&] { return driver::compile(program, settings, pipeline); };
  const std::optional<driver::Cache> cache =
      settings.cache ? driver::Cache::from_environment() : std::nullopt;
  if (!cache) return compile();

  const std::string key = driver::cache_key(program, settings, *pipeline.target);
  if (auto stored = cache->find(key)) return std::move(*stored);
  runtime::Image image = compile();
  cache->store(key, image);
  return image;
}

std::unique_ptr<Backend> api::native_backend(driver::Options settings) {
  return std::make_unique<NativeBackend>(std::move(settings));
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
