#include "driver/targets/target.hpp"

#include "driver/targets/cpu_target.hpp"
#include "driver/targets/gpu_target.hpp"
#include "driver/targets/target_list.hpp"

namespace ingot::driver {

std::shared_ptr<const Target> resolve_target(const Options& options) {
  if (is_target_list(options.target))
    fail("this needs one target, and {} is a list; only a .ingot module holds several",
         quote(options.target));
  std::optional<gpu::Target> device = gpu::target_named(options.target, options.float_precision());
  if (!device) return std::make_shared<CpuTarget>(options);
  device->chooser = options.chooser_for(records_name(device->name, device->precision));
  return std::make_shared<GpuTarget>(std::move(*device));
}

}  // namespace ingot::driver
