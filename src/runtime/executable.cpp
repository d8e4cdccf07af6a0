#include "runtime/executable.hpp"

#include "runtime/devices/executor.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/module/module.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::runtime {

void check_runnable(const Image& image) {
  if (!is_partitioned(image)) return check_module(image);
  const Partitioned model = read_parts(image);
  for (std::size_t part = 0; part < model.images.size(); ++part) {
    for (const std::size_t device : model.plan.parts[part].devices)
      DeviceManager::check(model.plan.devices[device], model.images[part]);
  }
}

std::shared_ptr<const Executable> load(Image image, std::optional<std::int64_t> threads) {
  if (is_partitioned(image))
    return with_dispatcher(std::make_shared<const Executor>(std::move(image), choose_thread_count(threads)));
  return with_dispatcher(std::make_shared<const Module>(std::move(image), threads));
}

}  // namespace ingot::runtime
