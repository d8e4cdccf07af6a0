#include "runtime/module/plan.hpp"

#include <algorithm>
#include <array>

#include "runtime/module/bundle.hpp"
#include "runtime/module/encoding.hpp"

namespace ingot::runtime {
namespace {

bool is_consistent(const Signature& signature, const Partitioned& model) {
  const auto& [plan, images] = model;
  if (plan.parts.size() != images.size() || plan.outputs.size() != signature.outputs.size()) return false;
  const auto are_below = [](const std::vector<std::size_t>& numbers, std::size_t end) {
    return std::ranges::all_of(numbers, [&](std::size_t number) { return number < end; });
  };
  std::vector<const Port*> sources(first_part_output_edge(signature));
  for (std::size_t i = 0; i < images.size(); ++i) {
    const auto& [devices, inputs] = plan.parts[i];
    const Signature& own = images[i].contents().signature;
    if (devices.empty() || !are_below(devices, plan.devices.size())) return false;
    if (inputs.size() != own.inputs.size() || !are_below(inputs, sources.size())) return false;
    for (const Port& output : own.outputs) sources.push_back(&output);
  }
  return std::ranges::equal(plan.outputs, signature.outputs, [&](EdgeId edge, const Port& output) {
    const Port* source = edge < sources.size() ? sources[edge] : nullptr;
    return source != nullptr && source->dtype == output.dtype && source->dims.size() == output.dims.size();
  });
}

}  // namespace

Image join_parts(const Signature& signature, std::string_view summary, const Partitioned& model) {
  std::vector<Image> images{ImageWriter({.signature = signature, .summary = summary}, 0).finish()};
  images.insert(images.end(), model.images.begin(), model.images.end());
  const std::vector<std::byte> plan = encode(model.plan);
  return Bundle::write(images, std::array{Section{plan_tag, plan}}).image(0);
}

bool is_partitioned(const Image& image) { return has_section(image.name(), *image.file(), plan_tag); }

Partitioned read_parts(const Image& front) {
  const Bundle bundle(front.name(), front.file());
  std::optional<PartitionPlan> plan = decode_as<PartitionPlan>(bundle.section(plan_tag));
  if (!plan) refuse_as_corrupt(front.name(), "its plan is malformed");
  Partitioned model{std::move(*plan), {}};
  // Image 0 is the front image, and the parts follow it.
  for (std::size_t i = 1; i < bundle.size(); ++i) model.images.push_back(bundle.image(i));
  if (!is_consistent(front.contents().signature, model))
    refuse_as_corrupt(front.name(), "its plan does not fit its parts");
  return model;
}

}  // namespace ingot::runtime
