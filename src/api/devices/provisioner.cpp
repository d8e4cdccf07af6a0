// The partitioner goes by estimates of memory, and only a compiled part knows its size. So where a device's
// parts turn out too large, the partitioner is told that it has that much less, and cuts again.
#include "api/devices/provisioner.hpp"

#include "api/devices/backends.hpp"
#include "api/devices/compiled_piece.hpp"
#include "api/internals.hpp"
#include "driver/pipeline.hpp"
#include "runtime/system/thread_count.hpp"
#include "transform/partition/layouts.hpp"
#include "transform/partition/search.hpp"

namespace ingot::api {
namespace {

constexpr std::size_t most_devices = 16;
constexpr int most_attempts = 8;

bool is_processor(const Device& device) {
  return is_native_target(device.target) && !runtime::is_gpu_target(device.target);
}

void check_devices(const Options& options) {
  if (options.target != Options().target)
    fail("give the target {} or devices, but not both", quote(options.target));
  if (options.devices.size() > most_devices)
    fail("a model spreads over at most {} devices, and {} are given", most_devices, options.devices.size());
  for (const Device& device : options.devices) {
    const std::string name = quote(device.target);
    if (device.target == "interpreter") fail("the interpreter is no device");
    if (device.memory && *device.memory <= 0)
      fail("the memory of {} cannot be {} bytes", name, *device.memory);
    if (device.number && *device.number < 0) fail("the number of {} cannot be {}", name, *device.number);
    if (device.number && is_processor(device)) fail("{} is a CPU, and has no number", name);
    if (device.threads && !is_processor(device)) fail("{} is no CPU, and has no threads", name);
    if (device.threads) runtime::choose_thread_count(device.threads);
  }
}

class Provisioner {
 public:
  Provisioner(const graph::Program& program, const Options& options)
      : options_(options),
        settings_(Internals::unwrap(without_devices(options))),
        devices_(options.devices),
        function_(driver::specialize(program, settings_)),
        signature_(driver::signature_of(function_)),
        typical_(function_, options.typical_dims) {
    if (!signature_.data_types.empty())
      fail("a model with ports of data types cannot be spread over devices");
    driver::check_disabled(driver::pipeline_for(cpu::target_named("cpu")), settings_);
    for (Device& device : devices_) add_site(device);
  }

  runtime::Image provision() {
    optimize();
    const partition::Units units(function_);
    const std::vector<partition::UnitCosts> costs = estimate_costs(units, sites_, options_.pins, typical_);
    std::string lesson;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      const std::optional<partition::Assignment> assignment = partition::assign(costs, sites_);
      if (!assignment) break;
      const partition::Cut cut = partition::cut(units, assignment->sites, sites_);
      std::vector<CompiledPiece> parts =
          mapped(cut.pieces, [&](const partition::Piece& piece) { return compile(units, piece); });
      lesson = learn(parts, *assignment);
      if (!lesson.empty()) continue;
      replicate(parts, seconds_by_site(costs, *assignment));
      return bundle(parts, cut.outputs);
    }
    refuse(units, costs, lesson);
  }

 private:
  std::int64_t threads_of(const Device& processor) const {
    const std::int64_t even =
        runtime::choose_thread_count(options_.threads) / std::ranges::count_if(devices_, is_processor);
    return processor.threads.value_or(std::max<std::int64_t>(even, 1));
  }

  std::unique_ptr<Backend> backend_for(Device& device) const {
    if (!is_native_target(device.target)) return plugin_backend(device.target);
    driver::Options settings = settings_;
    settings.target = device.target;
    settings.shapes.clear();
    settings.dims.clear();
    settings.summary_dims = typical_.dims();
    if (is_processor(device)) {
      settings.summary_threads = threads_of(device);
      // Each thread has its share of the workspace, so a limit holds only for so many.
      if (device.memory) device.threads = settings.summary_threads;
    }
    const auto known = driver::optional_passes(
        driver::pipeline_for(driver::target_of(settings), driver::device_of(settings)));
    std::erase_if(settings.disabled, [&](const std::string& pass) { return !contains(known, pass); });
    settings.disabled.insert("append-in-place");  // a part's outputs never share its inputs' memory
    return native_backend(std::move(settings), options_.cache);
  }

  void add_site(Device& device) {
    const Backend* backend = backends_.emplace_back(backend_for(device)).get();
    const auto view = [this](const auto& viewed) { return Internals::view(viewed, typical_); };
    sites_.push_back({
        .name = fmt::format("device {} ({})", sites_.size(), device.target),
        .kind = fmt::format("{} {}", device.target, is_processor(device) ? threads_of(device) : 0),
        .is_general = is_native_target(device.target),
        .stages_borders = runtime::is_gpu_target(device.target),
        .takes_objects = is_processor(device),
        .memory = device.memory,
        .supports = [=](const graph::Node& node) { return backend->supports(view(node)); },
        .seconds = [=](const graph::Node& node) { return backend->seconds(view(node)); },
        .transfer_seconds = [=](std::int64_t bytes) { return backend->transfer_seconds(bytes); },
        .weight_bytes = [=](const graph::Node& node,
                            std::int64_t bytes) { return backend->weight_bytes(view(node), bytes); },
        .layout = [=](const graph::Value* value) { return backend->layout(view(value)); },
    });
  }

  void optimize() {
    const auto keeps = [&](const graph::Node& composite) {
      return std::ranges::any_of(backends_, [&](const auto& backend) {
        return backend->keeps_whole(Internals::view(composite, typical_));
      });
    };
    const bool realizes = !std::ranges::all_of(sites_, &partition::Site::stages_borders);
    if (settings_.progress) settings_.progress("partitioning", 0, 0);
    driver::run_passes(driver::passes_before_cut(realizes, keeps), function_, settings_);
  }

  CompiledPiece compile(const partition::Units& units, const partition::Piece& piece) const {
    const partition::Site& site = sites_[piece.site];
    graph::Program program;
    program.functions.push_back(extract(units, piece.nodes, piece.border, site.is_general));
    const auto layouts_of = [&](const std::vector<partition::Cargo>& side) {
      return mapped(side, [&](const partition::Cargo& cargo) {
        return site.is_general ? Layout() : std::get<partition::Parcel>(cargo).layout;
      });
    };
    const Part part{Internals::view(program, typical_), layouts_of(piece.border.imports),
                    layouts_of(piece.border.exports)};
    const Binary binary = backends_[piece.site]->compile(part);
    const runtime::Image image =
        std::visit(Overloaded{[](const runtime::Image& native) { return native; },
                              [&](const ForeignBinary& foreign) {
                                return image_of(foreign, part, devices_[piece.site].target);
                              }},
                   Internals::unwrap(binary));

    CompiledPiece compiled{&piece, image, {piece.site}, bytes_held_by(image)};
    if (!site.stages_borders) return compiled;
    for (const partition::Cargo& cargo : joined(piece.border.imports, piece.border.exports)) {
      const auto* parcel = std::get_if<partition::Parcel>(&cargo);
      const Dim bytes = parcel != nullptr
                            ? partition::packed_type(parcel->value->type(), parcel->layout).bytes()
                            : size_of(DType::i64);
      compiled.bytes += runtime::buffer_sets * typical_(bytes);
    }
    return compiled;
  }

  /// Says which device is too full, if any is, and lowers what the partitioner may give that.
  std::string learn(const std::vector<CompiledPiece>& parts, const partition::Assignment& assignment) {
    std::string lesson;
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      const std::int64_t bytes = bytes_on(site, parts);
      const std::int64_t limit = devices_[site].memory.value_or(bytes);
      if (bytes <= limit) continue;
      sites_[site].memory = std::max<std::int64_t>(assignment.bytes[site] - (bytes - limit), 0);
      lesson = fmt::format("{} would hold {} bytes", sites_[site].name, bytes);
    }
    return lesson;
  }

  std::vector<double> seconds_by_site(std::span<const partition::UnitCosts> costs,
                                      const partition::Assignment& assignment) const {
    std::vector<double> seconds(sites_.size());
    for (std::size_t unit = 0; unit < costs.size(); ++unit)
      seconds[assignment.sites[unit]] += costs[unit].offers[assignment.sites[unit]].value().seconds;
    return seconds;
  }

  /// Each spare device copies the busiest one of its kind whose parts it can hold.
  void replicate(std::vector<CompiledPiece>& parts, const std::vector<double>& seconds) const {
    std::vector<double> copies(sites_.size());
    for (const CompiledPiece& part : parts) copies[part.piece->site] = 1;
    for (std::size_t spare = 0; spare < sites_.size(); ++spare) {
      if (copies[spare] > 0) continue;
      std::optional<std::size_t> busiest;
      for (std::size_t site = 0; site < sites_.size(); ++site) {
        const std::int64_t bytes = bytes_on(site, parts);
        if (copies[site] == 0 || sites_[site].kind != sites_[spare].kind || is_pinned(site) ||
            bytes > devices_[spare].memory.value_or(bytes))
          continue;
        if (!busiest || seconds[site] / copies[site] > seconds[*busiest] / copies[*busiest]) busiest = site;
      }
      if (!busiest) continue;
      ++copies[*busiest];
      for (CompiledPiece& part : parts) {
        if (part.piece->site == *busiest) part.devices.push_back(spare);
      }
    }
  }

  bool is_pinned(std::size_t site) const {
    return std::ranges::any_of(options_.pins,
                               [&](const auto& pin) { return std::cmp_equal(pin.second, site); });
  }

  runtime::Image bundle(const std::vector<CompiledPiece>& parts,
                        const std::vector<runtime::Wire>& outputs) const {
    runtime::Partitioned model{{devices_, {}, outputs}, {}};
    for (const CompiledPiece& part : parts) {
      model.plan.parts.push_back({part.devices, part.piece->wires});
      model.images.push_back(part.image);
    }
    return runtime::join_parts(signature_, summarize_cut(signature_, model.plan, parts), model);
  }

  [[noreturn]] void refuse(const partition::Units& units, std::span<const partition::UnitCosts> costs,
                           const std::string& lesson) const {
    std::int64_t weights = 0;
    std::int64_t working = 0;
    std::pair<std::int64_t, std::size_t> largest;
    for (std::size_t unit = 0; unit < costs.size(); ++unit) {
      std::int64_t least = std::numeric_limits<std::int64_t>::max();
      for (const auto& offer : costs[unit].offers)
        least = std::min(least, offer ? offer->weight_bytes : least);
      weights += least;
      working = std::max(working, costs[unit].working_bytes);
      largest = std::max(largest, {least + costs[unit].working_bytes, unit});
    }
    const auto limits = mapped(count_from(0, std::ssize(devices_)), [&](std::int64_t site) {
      const std::optional<std::int64_t> memory = devices_[site].memory;
      return fmt::format("{} has {}", sites_[site].name, memory ? std::to_string(*memory) : "no limit");
    });
    fail(
        "the model does not fit its devices: it has {} bytes of weights, and needs up to {} more on each "
        "device to work in{}; {}{}",
        weights, working,
        units.size() == 0 ? ""
                          : fmt::format("; its largest step, {}, takes {} in all",
                                        describe(*units[largest.second].nodes[0]), largest.first),
        join(limits), lesson.empty() ? "" : "; in the last cut that was tried, " + lesson);
  }

  const Options& options_;
  driver::Options settings_;
  std::vector<Device> devices_;
  graph::Function function_;
  runtime::Signature signature_;
  partition::Typical typical_;
  std::vector<std::unique_ptr<Backend>> backends_;
  std::vector<partition::Site> sites_;
};

}  // namespace

runtime::Image provision(const graph::Program& program, const Options& options) {
  check_devices(options);
  return Provisioner(program, options).provision();
}

}  // namespace ingot::api
