#include "runtime/module/image.hpp"

#include <algorithm>
#include <utility>

#include "runtime/module/container.hpp"
#include "runtime/module/encoding.hpp"

namespace ingot::runtime {
namespace {

constexpr std::string_view signature_tag = "ports";
constexpr std::string_view cpu_tag = "cpu";
constexpr std::string_view code_tag = "code";
constexpr std::string_view summary_tag = "summary";
// Only a model with a general version has this section.
constexpr std::string_view general_tag = "general";
// Only a module for a device has these two sections.
constexpr std::string_view device_tag = "device";
constexpr std::string_view kernels_tag = "kernels";

}  // namespace

Image Image::open(const std::filesystem::path& path) {
  return {path.native(), std::make_shared<const ModuleFile>(path)};
}

Image::Image(std::string name, Mapping mapping)
    : Image(std::move(name),
            std::make_shared<const ModuleFile>(std::move(mapping), ModuleFile::Origin::compiler)) {}

Image::Image(std::string name, std::shared_ptr<const ModuleFile> file, std::span<const std::byte> bytes)
    : name_(std::move(name)), file_(std::move(file)), bytes_(bytes) {
  const auto sections = read_container(name_, *file_, bytes_);
  const auto section = [&](std::string_view tag) { return find_section(name_, sections, tag); };

  auto signature = decode_signature(section(signature_tag));
  if (!signature) refuse_as_corrupt(name_, "its signature is malformed");
  auto cpu = decode_as<CpuRequirements>(section(cpu_tag));
  if (!cpu) refuse_as_corrupt(name_, "its list of CPU features is malformed");
  contents_ = {
      .signature = std::move(*signature),
      .cpu = std::move(*cpu),
      .code = section(code_tag),
      .summary = as_text(section(summary_tag)),
  };
  if (std::ranges::count(sections, device_tag, &Section::tag) > 0)
    contents_.device = {as_text(section(device_tag)), as_text(section(kernels_tag))};
  if (std::ranges::count(sections, general_tag, &Section::tag) > 0) contents_.general = section(general_tag);
  weights_ = section(weights_tag);
}

Image Image::general() const {
  Image nested(name_, file_, contents_.general);
  nested.weights_ = weights_;
  return nested;
}

std::span<const std::byte> Image::file_bytes() const { return read_whole_file(name_, *file_); }

ImageWriter::ImageWriter(const Contents& contents, std::size_t weight_bytes) : weight_bytes_(weight_bytes) {
  if (!is_well_formed(contents.signature)) throw InternalError("the model's signature is malformed");
  const auto signature = encode(contents.signature);
  const auto cpu = encode(contents.cpu);
  std::vector<Section> sections{
      {signature_tag, signature},
      {cpu_tag, cpu},
      {code_tag, contents.code},
      {summary_tag, std::as_bytes(std::span(contents.summary))},
  };
  if (!contents.general.empty()) sections.push_back({general_tag, contents.general});
  if (!contents.device.target.empty()) {
    sections.push_back({device_tag, std::as_bytes(std::span(contents.device.target))});
    sections.push_back({kernels_tag, std::as_bytes(std::span(contents.device.kernels))});
  }
  mapping_ = write_container(sections, weight_bytes);
}

Image ImageWriter::finish() && {
  seal_container(mapping_.bytes());
  return {"the compiled model", std::move(mapping_)};
}

}  // namespace ingot::runtime
