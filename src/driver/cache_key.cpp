#include "driver/cache_key.hpp"

#define XXH_INLINE_ALL
#include <link.h>
#include <xxhash.h>

#include <bit>
#include <filesystem>

#include "cpu/llvm/backend.hpp"
#include "gpu/target.hpp"
#include "graph/printer.hpp"

namespace ingot::driver {
namespace {

std::string hash_bytes(std::span<const std::byte> bytes) {
  const XXH128_hash_t value = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", value.high64, value.low64);
}

/// The notes of the files that hold this code, the back end and LLVM. Among a file's notes is its build ID,
/// which the linker derives from its contents.
std::string compiler_build() {
  cpu::host_processor();  // which loads the last two
  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* result) {
    const std::span segments(file->dlpi_phdr, file->dlpi_phnum);
    const auto here = reinterpret_cast<std::uintptr_t>(&compiler_build) - file->dlpi_addr;
    const bool is_ingot = std::ranges::any_of(segments, [&](const auto& segment) {
      return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
    });
    const std::string name = std::filesystem::path(file->dlpi_name).filename();
    // An OpenCL driver may have loaded another release of LLVM.
    const bool is_llvm = name.starts_with("libLLVM.so.22") || name.starts_with("libLLVM-22");
    if (!is_ingot && !is_llvm && !name.starts_with("libingot_llvm")) return 0;
    for (const auto& segment : segments) {
      if (segment.p_type != PT_NOTE) continue;
      const auto* notes = std::bit_cast<const std::byte*>(file->dlpi_addr + segment.p_vaddr);
      *static_cast<std::string*>(result) += hash_bytes(std::span(notes, segment.p_memsz));
    }
    return 0;
  };
  std::string build;
  dl_iterate_phdr(visit, &build);
  return build;
}

// These two bind every field, so that one which is added and not thought of here does not compile.
std::string describe(const Options& options, const cpu::Target& processor) {
  const auto& [target, shapes, dims, disabled, verify, progress, records, precision, overwritten,
               summary_threads, summary_dims] = options;
  const auto device = gpu::target_named(target);
  std::string text = fmt::format("target {} {} verify {}", device ? device->name : "", precision, verify);
  text += fmt::format(" overwritten {} summary {}", overwritten, summary_threads);
  if (summary_dims) {
    text += " at";
    for (const auto& [name, value] : *summary_dims) text += fmt::format(" {} {}", quote(name), value);
  }
  for (const auto& [name, shape] : shapes) text += fmt::format(" shape {} {}", quote(name), to_string(shape));
  for (const auto& [name, value] : dims) text += fmt::format(" dim {} {}", quote(name), value);
  for (const std::string& name : disabled) text += " disable " + quote(name);
  for (const auto& [subject, topics] : records.answers_for(processor)) {
    for (const auto& [topic, answer] : topics)
      text += fmt::format(" tuned {} {} {}", quote(subject), quote(topic), quote(answer));
  }
  return text;
}

std::string describe(const cpu::Target& target) {
  const auto& [name, architecture, features, tuning, vector_bytes, registers, fuses, masks, by_lane, dots,
               level2_bytes, advisor, allows_bf16] = target;
  // The dots follow from the features.
  return fmt::format("{} [{}] {} {} {} {} {} {} {} {}", name, join(features), tuning, vector_bytes, registers,
                     fuses, masks, by_lane, level2_bytes, allows_bf16);
}

}  // namespace

std::string hash(std::string_view text) { return hash_bytes(std::as_bytes(std::span(text))); }

// A transposed weight is not copied.
std::string hash(const Tensor& tensor) {
  Integers axes = count_from(0, std::ssize(tensor.shape()));
  std::ranges::sort(axes, std::greater(), [&](std::int64_t axis) { return tensor.strides()[axis]; });
  const Tensor dense = tensor.view(permuted(tensor.shape(), axes), permuted(tensor.strides(), axes)).dense();
  return to_string(axes) + hash_bytes(std::span(dense.data(), dense.bytes()));
}

std::string cache_key(const graph::Program& program, const Options& options, const cpu::Target& target) {
  const std::string text =
      join({compiler_build(), describe(options, target), describe(target),
            to_string(program, {.store = [](const Tensor& weight) { return hash(weight); }})},
           "\n");
  return hash(text);
}

}  // namespace ingot::driver
