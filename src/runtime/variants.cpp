#include "runtime/variants.hpp"

#include <algorithm>
#include <array>

#include "runtime/bundle.hpp"
#include "runtime/encoding.hpp"

namespace ingot::runtime {
namespace {

/// What each image needs. It repeats their own lists, so that choosing reads none of them.
constexpr std::string_view variants_tag = "variants";

Image best_of(const Bundle& bundle) {
  const auto needs = decode_variants(bundle.section(variants_tag));
  if (!needs || needs->size() != bundle.size())
    refuse_as_corrupt(bundle.name(), "its list of variants is malformed");
  const auto best = std::find_if(needs->begin(), needs->end() - 1,
                                 [](const CpuRequirements& needed) { return can_run(needed, host_cpu()); });
  return bundle.image(best - needs->begin());
}

}  // namespace

Image open_best(const std::filesystem::path& path) {
  return open_best(path.native(), Mapping::of_file(path));
}

Image open_best(const std::string& name, Mapping file) {
  if (!is_bundle(name, file.bytes())) return {name, std::move(file)};
  const bool has_plan = has_section(name, file.bytes(), plan_tag);
  const Bundle bundle(name, std::make_shared<const Mapping>(std::move(file)));
  return has_plan ? bundle.image(0) : best_of(bundle);
}

Image join_variants(std::span<const Image> variants) {
  if (variants.size() == 1) return variants.front();
  std::vector<CpuRequirements> needs;
  for (const Image& variant : variants) needs.push_back(variant.contents().cpu);
  const std::vector<std::byte> list = encode(needs);
  return best_of(Bundle::write(variants, std::array{Section{variants_tag, list}}));
}

std::vector<Image> variants_of(const Image& image) {
  if (!has_section(image.name(), image.file()->bytes(), variants_tag)) return {image};
  const Bundle bundle(image.name(), image.file());
  std::vector<Image> variants;
  variants.reserve(bundle.size());
  while (variants.size() < bundle.size()) variants.push_back(bundle.image(variants.size()));
  return variants;
}

}  // namespace ingot::runtime
