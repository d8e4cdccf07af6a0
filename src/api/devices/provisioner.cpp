// The provisioner runs the passes that all targets share, partitions the function (transform/partition),
// compiles each part, fills unused devices with replicas, and bundles the parts into one file.
//
// The partitioner only estimates memory, and a part's real size is known once it is compiled. If a device's
// parts exceed its limit, the partitioner's budget for it is lowered by the excess, and it tries again.
#include <set>

#include "api/devices/backends.hpp"
#include "api/devices/compiled_part.hpp"
#include "api/internals.hpp"
#include "driver/call_signature.hpp"
#include "driver/pass_manager.hpp"
#include "ir/graph/labels.hpp"
#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/quantization.hpp"
#include "runtime/system/thread_count.hpp"
#include "transform/partition/layouts.hpp"
#include "transform/partition/search.hpp"

namespace ingot::api {
namespace {

constexpr std::size_t most_devices = 16;
constexpr int most_attempts = 8;

bool is_cpu(const Device& device) { return cpu::is_target_name(device.target); }

/// Whether a node dequantizes a constant. Quantized weights stay as they are until after the cut, for each
/// back end to decode in its own way.
bool dequantizes_weights(const graph::Node& node) {
  const graph::Node* source = node.operand(0)->producer();
  return node.as<ops::Dequantize>() != nullptr && source != nullptr && source->as<ops::Constant>() != nullptr;
}

void check_devices(const Options& options) {
  if (options.target != Options().target)
    fail("give the target {} or devices, but not both", quote(options.target));
  if (options.devices.size() > most_devices)
    fail("a model spreads over at most {} devices, and {} are given", most_devices, options.devices.size());
  for (const Device& device : options.devices) {
    const std::string name = quote(device.target);
    if (is_interpreter(device.target)) fail("the interpreter cannot be a device");
    if (device.memory && *device.memory <= 0)
      fail("the memory of {} cannot be {} bytes", name, *device.memory);
    if (device.number && *device.number < 0) fail("the number of {} cannot be {}", name, *device.number);
    if (device.number && is_cpu(device)) fail("{} is a CPU, and has no number", name);
    if (device.threads && !is_cpu(device)) fail("{} is not a CPU, so it has no threads", name);
    if (device.threads) runtime::choose_thread_count(device.threads);
  }
}

/// Returns the settings, with a typical size of 1 for each dim that leads an input, as a batch does, unless
/// the user gives another.
driver::Options with_typical_batches(driver::Options settings, const graph::Function& function) {
  for (const graph::Value* input : function.body->arguments()) {
    if (input->shape().size() > 1 && input->shape()[0].is_symbol())
      settings.typical_dims.try_emplace(graph::label_of(input->shape()[0]), 1);
  }
  return settings;
}

class Provisioner {
 public:
  Provisioner(const graph::Program& program, const Options& options)
      : options_(options),
        settings_(with_typical_batches(resolve(without_devices(options)), program.main())),
        devices_(options.devices),
        function_(driver::specialize(program, settings_)),
        signature_(driver::signature_of(function_)) {
    if (!signature_.data_types.empty())
      fail("a model whose inputs or outputs have data types cannot be spread over devices");
    // The passes that can be disabled are those of a CPU. A device that lacks one ignores its name.
    std::ignore = driver::Pipeline(settings_);
    for (Device& device : devices_) add_device(device);
  }

  runtime::Image provision() {
    optimize();
    const partition::Units units(function_);
    const std::vector<partition::UnitCosts> costs = estimate_costs(units, device_infos_, options_.pins);
    std::string overflow;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      const std::optional<partition::Assignment> assignment = partition::assign(costs, device_infos_);
      if (!assignment) break;
      const partition::Cut cut = partition::cut(units, assignment->devices, device_infos_);
      std::vector<CompiledPart> parts = mapped(cut.parts, [&](const partition::Subgraph& subgraph) {
        return compile(units, subgraph, *backends_[subgraph.device]);
      });
      overflow = shrink_budgets(parts, *assignment);
      if (!overflow.empty()) continue;
      replicate(parts, seconds_by_device(costs, *assignment));
      redistribute_threads(units, parts);
      return bundle(parts, cut.outputs);
    }
    fail_to_fit(units, costs, overflow);
  }

 private:
  std::int64_t threads_of(const Device& cpu_device) const {
    return runtime::threads_of_device(cpu_device.threads, runtime::choose_thread_count(options_.threads),
                                      busy_cpus_);
  }

  /// Creates a device's back end. For a CPU with a memory limit, it also sets `device.threads`.
  std::unique_ptr<Backend> backend_for(Device& device) const {
    if (native_target(device.target) == nullptr) return plugin_backend(device.target);
    driver::Options settings = settings_;
    settings.target = device.target;
    settings.shapes.clear();
    settings.dims.clear();
    settings.typical_dims.clear();  // The symbols of a part have theirs already.
    settings.summary_has_numbers = true;
    if (is_cpu(device)) {
      settings.summary_threads = threads_of(device);
      // The workspace grows with the number of threads, so a memory limit fixes that number.
      if (device.memory) device.threads = settings.summary_threads;
    }
    return native_backend(without_aliasing(std::move(settings)));
  }

  void add_device(Device& device) {
    const Backend* backend = backends_.emplace_back(backend_for(device)).get();
    const auto target = native_target(device.target);
    device_infos_.push_back({
        .name = fmt::format("device {} ({})", device_infos_.size(), device.target),
        .kind = fmt::format("{} {}", device.target, is_cpu(device) ? threads_of(device) : 0),
        .is_native = target != nullptr,
        .stages_boundaries = target != nullptr && target->has_own_memory(),
        .takes_objects = is_cpu(device),
        .memory = device.memory,
        .supports = [=](const graph::Node& node) { return backend->supports(Internals::view(node)); },
        .seconds = [=](const graph::Node& node) { return backend->seconds(Internals::view(node)); },
        .transfer_seconds = [=](std::int64_t bytes) { return backend->transfer_seconds(bytes); },
        .weight_bytes =
            [=](const graph::Node& node, std::int64_t bytes) {
              return backend->weight_bytes(Internals::view(node), bytes);
            },
        .layout = [=](const graph::Value* value) { return backend->layout(Internals::view(value)); },
    });
  }

  void optimize() {
    const auto keeps_whole = [&](const graph::Node& composite) {
      // A CPU multiplies in integers only if it finds the rounding whole.
      if (composite.as<ops::RoundBlocks>() != nullptr && std::ranges::any_of(devices_, is_cpu)) return true;
      return dequantizes_weights(composite) || std::ranges::any_of(backends_, [&](const auto& backend) {
               return backend->keeps_whole(Internals::view(composite));
             });
    };
    const driver::PhaseSettings phases{
        .keeps_whole = keeps_whole,
        .computes_on_integers = std::ranges::any_of(devices_, computes_on_integers)};
    settings_.report("partitioning");
    run_phases(graph_phases(phases, without_aliasing(settings_), driver::PhaseName::fold_scales), function_,
               settings_);
  }

  CompiledPart compile(const partition::Units& units, const partition::Subgraph& subgraph,
                       const Backend& backend) const {
    const partition::DeviceInfo& device = device_infos_[subgraph.device];
    const Program program =
        Internals::wrap(extract(units, subgraph.nodes, subgraph.boundary, device.is_native));
    const auto layouts_of = [&](const std::vector<partition::BoundaryValue>& side) {
      return mapped(side, [&](const partition::BoundaryValue& value) {
        return device.is_native ? Layout() : std::get<partition::BoundaryTensor>(value).layout;
      });
    };
    const Part part{Internals::view(Internals::unwrap(program)), layouts_of(subgraph.boundary.imports),
                    layouts_of(subgraph.boundary.exports)};
    const Binary binary = backend.compile(part);
    const runtime::Image image =
        std::visit(Overloaded{[](const runtime::Image& native) { return native; },
                              [&](const ForeignBinary& foreign) {
                                return image_of(foreign, part, devices_[subgraph.device].target);
                              }},
                   Internals::unwrap(binary));

    CompiledPart compiled{&subgraph, image, {subgraph.device}, bytes_held_by(image)};
    if (!device.stages_boundaries) return compiled;
    for (const partition::BoundaryValue& value :
         joined(subgraph.boundary.imports, subgraph.boundary.exports)) {
      const auto* tensor = std::get_if<partition::BoundaryTensor>(&value);
      const Dim bytes = tensor != nullptr
                            ? partition::packed_type(tensor->value->type(), tensor->layout).bytes()
                            : size_of(DType::i64);
      compiled.bytes += runtime::buffer_sets * std::max<std::int64_t>(estimate(bytes), 0);
    }
    return compiled;
  }

  /// Lowers the partitioner's budget for each device whose parts exceed its memory. Returns a description of
  /// the last such device, or an empty string if all fit.
  std::string shrink_budgets(const std::vector<CompiledPart>& parts,
                             const partition::Assignment& assignment) {
    std::string overflow;
    for (std::size_t device = 0; device < device_infos_.size(); ++device) {
      const std::int64_t bytes = bytes_on(device, parts);
      const std::int64_t limit = devices_[device].memory.value_or(bytes);
      if (bytes <= limit) continue;
      device_infos_[device].memory = std::max<std::int64_t>(assignment.bytes[device] - (bytes - limit), 0);
      overflow = fmt::format("{} would hold {} bytes", device_infos_[device].name, bytes);
    }
    return overflow;
  }

  std::vector<double> seconds_by_device(std::span<const partition::UnitCosts> costs,
                                        const partition::Assignment& assignment) const {
    std::vector<double> seconds(device_infos_.size());
    for (std::size_t unit = 0; unit < costs.size(); ++unit)
      seconds[assignment.devices[unit]] += costs[unit].by_device[assignment.devices[unit]].value().seconds;
    return seconds;
  }

  /// Gives each unused device a replica of the parts of the busiest unpinned device of its kind that it can
  /// hold.
  void replicate(std::vector<CompiledPart>& parts, const std::vector<double>& seconds) const {
    std::vector<double> replicas(device_infos_.size());
    for (const CompiledPart& part : parts) replicas[part.subgraph->device] = 1;
    for (std::size_t spare = 0; spare < device_infos_.size(); ++spare) {
      if (replicas[spare] > 0) continue;
      std::optional<std::size_t> busiest;
      for (std::size_t device = 0; device < device_infos_.size(); ++device) {
        const std::int64_t bytes = bytes_on(device, parts);
        if (replicas[device] == 0 || device_infos_[device].kind != device_infos_[spare].kind ||
            is_pinned(device) || bytes > devices_[spare].memory.value_or(bytes))
          continue;
        if (!busiest || seconds[device] / replicas[device] > seconds[*busiest] / replicas[*busiest])
          busiest = device;
      }
      if (!busiest) continue;
      ++replicas[*busiest];
      for (CompiledPart& part : parts) {
        if (part.subgraph->device == *busiest) part.devices.push_back(spare);
      }
    }
  }

  /// The parts were compiled as if all CPU devices shared the model's threads, but a run shares them only
  /// among those that have parts. If the cut has left a CPU device idle, the others get more threads, and so
  /// need larger workspaces. This compiles their parts again, so that the summary has the true sizes.
  void redistribute_threads(const partition::Units& units, std::vector<CompiledPart>& parts) {
    std::set<std::size_t> busy;
    for (const CompiledPart& part : parts) {
      if (is_cpu(devices_[part.subgraph->device])) busy.insert(part.devices.begin(), part.devices.end());
    }
    if (busy.empty()) return;
    const std::int64_t assumed = threads_of({});
    busy_cpus_ = std::ssize(busy);
    if (threads_of({}) == assumed) return;
    for (CompiledPart& part : parts) {
      Device& device = devices_[part.subgraph->device];
      if (!is_cpu(device)) continue;
      if (std::ranges::any_of(part.devices,
                              [&](std::size_t each) { return devices_[each].threads.has_value(); })) {
        // Replicas must have equal numbers of threads, so if one has a fixed number, all get one.
        for (const std::size_t each : part.devices)
          devices_[each].threads = devices_[each].threads.value_or(assumed);
      } else {
        const CompiledPart again = compile(units, *part.subgraph, *backend_for(device));
        part.image = again.image;
        part.bytes = again.bytes;
      }
    }
  }

  bool is_pinned(std::size_t device) const {
    return std::ranges::any_of(options_.pins,
                               [&](const auto& pin) { return std::cmp_equal(pin.second, device); });
  }

  runtime::Image bundle(const std::vector<CompiledPart>& parts,
                        const std::vector<runtime::EdgeId>& outputs) const {
    runtime::Partitioned model{{devices_, {}, outputs}, {}};
    for (const CompiledPart& part : parts) {
      model.plan.parts.push_back({part.devices, part.subgraph->edges});
      model.images.push_back(part.image);
    }
    return runtime::join_parts(signature_, summarize_cut(signature_, model.plan, parts), model);
  }

  /// Throws the error for a model that does not fit, with its needs and the devices' limits.
  [[noreturn]] void fail_to_fit(const partition::Units& units, std::span<const partition::UnitCosts> costs,
                                const std::string& overflow) const {
    std::int64_t weights = 0;
    std::int64_t working = 0;
    std::pair<std::int64_t, std::size_t> largest;
    for (std::size_t unit = 0; unit < costs.size(); ++unit) {
      std::int64_t least = std::numeric_limits<std::int64_t>::max();
      for (const auto& cost : costs[unit].by_device)
        least = std::min(least, cost ? cost->weight_bytes : least);
      weights += least;
      working = std::max(working, costs[unit].working_bytes);
      largest = std::max(largest, {least + costs[unit].working_bytes, unit});
    }
    const auto limits = mapped(count_from(0, std::ssize(devices_)), [&](std::int64_t device) {
      const std::optional<std::int64_t> memory = devices_[device].memory;
      return fmt::format("{} has {}", device_infos_[device].name,
                         memory ? std::to_string(*memory) : "no limit");
    });
    fail(
        "the model does not fit its devices: it has {} bytes of weights, and needs up to {} more on each "
        "device to work in{}; {}{}",
        weights, working,
        units.size() == 0 ? ""
                          : fmt::format("; its largest step, {}, takes {} in all",
                                        describe(*units[largest.second].nodes[0]), largest.first),
        join(limits), overflow.empty() ? "" : "; in the last cut that was tried, " + overflow);
  }

  const Options& options_;
  driver::Options settings_;
  std::vector<Device> devices_;
  /// The number of CPU devices that share the model's threads. Until the cut is known, all of them count.
  std::int64_t busy_cpus_ = std::ranges::count_if(devices_, is_cpu);
  graph::Function function_;
  runtime::Signature signature_;
  std::vector<std::unique_ptr<Backend>> backends_;
  std::vector<partition::DeviceInfo> device_infos_;
};

}  // namespace

runtime::Image provision(const graph::Program& program, const Options& options) {
  check_devices(options);
  return Provisioner(program, options).provision();
}

}  // namespace ingot::api
