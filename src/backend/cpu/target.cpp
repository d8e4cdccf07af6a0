#include "backend/cpu/target.hpp"

#include <unistd.h>

#include <array>
#include <ranges>

#include "backend/cpu/llvm.hpp"
#include "runtime/system/cpu_features.hpp"
#include "support/containers.hpp"

namespace ingot::cpu {
namespace {

using Features = std::vector<std::string>;

/// The processors that a target's name stands for.
struct Family {
  std::string_view name;
  Architecture architecture;
  std::string_view typical_processor;
  /// The features that all processors of the family have.
  Features features;
  /// The optional features that Ingot can use.
  Features extensions{};
};

const Features x86_v2{"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"};
const Features x86_v3 = joined(x86_v2, {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"});
const Features x86_v4 = joined(x86_v3, {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});

const std::array<Family, 7> families{{
    {"x86-64-v2", Architecture::x86_64, "x86-64-v2", x86_v2},
    {"x86-64-v3", Architecture::x86_64, "x86-64-v3", x86_v3, {"avxvnni"}},
    {"x86-64-v4", Architecture::x86_64, "x86-64-v4", x86_v4, {"avx512vnni", "avx512bf16"}},
    {"aarch64", Architecture::aarch64, "generic", {"neon"}, {"dotprod", "i8mm", "bf16"}},
    {"riscv64", Architecture::riscv64, "generic-rv64", {"m", "a", "f", "d", "c"}, {"v"}},
    {"wasm32", Architecture::wasm32, "generic", {"simd128"}},
    {"cortex-m4", Architecture::arm, "cortex-m4", {"dsp", "vfp4d16sp"}},
}};

/// The registers that come with a feature.
struct RegisterFile {
  std::string_view feature;
  int bytes;
  int count;
};

/// A target uses the first entry whose feature it has. A scalar register counts as a vector of one lane.
constexpr auto register_files = std::to_array<RegisterFile>({
    {"avx512bw", 64, 32},
    {"avx2", 32, 16},
    {"sse4.1", 16, 16},
    {"neon", 16, 32},
    {"v", 16, 32},        // the minimum length of a RISC-V vector
    {"simd128", 16, 16},  // the registers of an engine that runs on x86
    {"d", 4, 32},
    {"vfp4d16sp", 4, 16},  // of 32, since code grows with the tiles
});

Target with_features(std::string_view name, Architecture architecture, Features features,
                     std::string tuning) {
  const RegisterFile registers = *std::ranges::find_if(
      register_files, [&](const RegisterFile& file) { return contains(features, file.feature); });
  Target target{.name = std::string(name),
                .architecture = architecture,
                .features = std::move(features),
                .tuning = std::move(tuning),
                .vector_bytes = registers.bytes,
                .vector_registers = registers.count,
                .has_fused_multiply_add = architecture != Architecture::wasm32,
                .multiplies_by_lane = architecture == Architecture::aarch64,
                .level2_bytes = 512 << 10};
  if (architecture == Architecture::x86_64) {
    const bool is_v4 = target.has("avx512bw");
    target.has_fused_multiply_add = target.has("fma");
    target.has_mask_registers = is_v4;
    if (is_v4) target.level2_bytes = 1 << 20;
  }
  // A microcontroller has no cache. This size limits blocks and chains, and so the RAM that a kernel takes.
  if (target.is_microcontroller()) target.level2_bytes = 16 << 10;
  target.dots = dots_of(target);
  return target;
}

Target this_machine() {
  const runtime::CpuRequirements& host = runtime::host_cpu();
  if (!contains(host.features, "sse4.1")) fail("Ingot needs an x86-64 processor of level v2 or later");
  Target target = with_features("cpu", Architecture::x86_64, host.features, host_processor());
  if (const auto bytes = ::sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.level2_bytes = bytes;
  return target;
}

const Family& family_of(std::string_view name) {
  const auto found = std::ranges::find(families, name.substr(0, name.find_first_of(":+")), &Family::name);
  if (found != families.end()) return *found;
  fail("there is no target {}; choose cpu, cuda, opencl, interpreter, {}", quote(name),
       join(mapped(families, [](const Family& family) { return std::string(family.name); })));
}

}  // namespace

std::string_view to_string(Architecture architecture) {
  constexpr std::array names{"x86_64", "aarch64", "riscv64", "wasm32", "arm"};
  return names.at(static_cast<std::size_t>(architecture));
}

bool Target::has(std::string_view feature) const { return contains(features, feature); }

bool is_target_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_first_of(":+,"));
  return stem == "cpu" || std::ranges::count(families, stem, &Family::name) > 0;
}

Target target_named(std::string_view name) {
  if (name == "cpu") return this_machine();
  const Family& family = family_of(name);
  const std::size_t plus = std::min(name.find('+'), name.size());
  std::string tuning(family.typical_processor);
  Features wanted;
  if (plus > family.name.size()) {
    tuning = name.substr(0, plus).substr(family.name.size() + 1);
    const auto features = features_of(family.architecture, tuning);
    if (!features) fail("target {} names no {} processor that LLVM knows", quote(name), family.name);
    wanted = *features;
    for (const std::string& feature : family.features) {
      if (tuning != family.typical_processor && !contains(wanted, feature))
        fail("target {} names a processor without {}, which {} needs", quote(name), feature, family.name);
    }
  }
  for (const auto letters : name.substr(plus) | std::views::split('+') | std::views::drop(1)) {
    if (contains(family.extensions, wanted.emplace_back(letters.begin(), letters.end()))) continue;
    fail("target {} cannot have the feature {}; {} takes {}", quote(name), quote(wanted.back()), family.name,
         family.extensions.empty() ? "none" : join(family.extensions));
  }
  Features features = family.features;
  std::ranges::copy_if(family.extensions, std::back_inserter(features),
                       [&](const std::string& feature) { return contains(wanted, feature); });
  return with_features(name, family.architecture, std::move(features), std::move(tuning));
}

}  // namespace ingot::cpu
