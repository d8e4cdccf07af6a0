#include "runtime/module/variants.hpp"

#include <algorithm>
#include <array>

#include "runtime/module/bundle.hpp"
#include "runtime/module/encoding.hpp"

namespace ingot::runtime {
namespace {

/// The section that lists each image's CPU requirements. It repeats the images' own lists, so that choosing
/// one reads none of them.
constexpr std::string_view variants_tag = "variants";

Image best_of(const Bundle& bundle) {
  const auto needs = decode_as<std::vector<CpuRequirements>>(bundle.section(variants_tag));
  if (!needs || needs->size() != bundle.size())
    refuse_as_corrupt(bundle.name(), "its list of variants is malformed");
  const auto best = std::find_if(needs->begin(), needs->end() - 1,
                                 [](const CpuRequirements& needed) { return can_run(needed, host_cpu()); });
  return bundle.image(best - needs->begin());
}

Image best_in(const std::string& name, std::shared_ptr<const ModuleFile> file) {
  const std::span<const std::byte> extent = file->extent();
  if (!has_section(name, *file, image_tag)) return {name, std::move(file), extent};
  const bool has_plan = has_section(name, *file, plan_tag);
  const Bundle bundle(name, std::move(file));
  return has_plan ? bundle.image(0) : best_of(bundle);
}

}  // namespace

Image open_best(const std::filesystem::path& path, std::optional<std::int64_t> threads) {
  return best_in(path.native(), std::make_shared<const ModuleFile>(path, threads));
}

Image open_best(const std::string& name, Mapping file) {
  return best_in(name, std::make_shared<const ModuleFile>(std::move(file), ModuleFile::Origin::elsewhere));
}

Image join_variants(std::span<const Image> variants) {
  if (variants.size() == 1) return variants.front();
  std::vector<CpuRequirements> needs;
  for (const Image& variant : variants) needs.push_back(variant.contents().cpu);
  const std::vector<std::byte> list = encode(needs);
  return best_of(Bundle::write(variants, std::array{Section{variants_tag, list}}));
}

std::vector<Image> variants_of(const Image& image) {
  if (!has_section(image.name(), *image.file(), variants_tag)) return {image};
  const Bundle bundle(image.name(), image.file());
  std::vector<Image> variants;
  variants.reserve(bundle.size());
  while (variants.size() < bundle.size()) variants.push_back(bundle.image(variants.size()));
  return variants;
}

}  // namespace ingot::runtime
