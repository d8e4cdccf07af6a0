#include "cpu/target.hpp"

#include <unistd.h>

#include <array>

#include "cpu/llvm/backend.hpp"
#include "runtime/cpu_features.hpp"
#include "support/containers.hpp"

namespace ingot::cpu {
namespace {

struct Level {
  std::string_view name;
  /// Beyond those of the levels before it.
  std::vector<std::string> features;
};

const std::array<Level, 3> levels{{
    {"x86-64-v2", {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"}},
    {"x86-64-v3", {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}},
    {"x86-64-v4", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}},
}};

Target with_features(std::string_view name, std::vector<std::string> features, std::string tuning) {
  const bool is_v4 = contains(features, "avx512vl") && contains(features, "avx512bw");
  const bool is_v3 = contains(features, "avx2");
  const bool fuses = contains(features, "fma");
  const bool dots_bytes = contains(features, is_v4 ? "avx512vnni" : "avxvnni");
  const bool dots_bf16 = is_v4 && contains(features, "avx512bf16");
  return {.name = std::string(name),
          .features = std::move(features),
          .tuning = std::move(tuning),
          .vector_bytes = is_v4 ? 64 : (is_v3 ? 32 : 16),
          .vector_registers = is_v4 ? 32 : 16,
          .has_fused_multiply_add = fuses,
          .has_mask_registers = is_v4,
          .has_byte_dot = dots_bytes,
          .has_bf16_dot = dots_bf16,
          .level2_bytes = is_v4 ? 1 << 20 : 512 << 10};
}

Target this_machine() {
  const runtime::CpuRequirements& host = runtime::host_cpu();
  if (!contains(host.features, "sse4.1")) fail("Ingot needs an x86-64 processor of level v2 or later");
  Target target = with_features("cpu", host.features, host_processor());
  if (const auto bytes = ::sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.level2_bytes = bytes;
  return target;
}

}  // namespace

Target target_named(std::string_view name) {
  if (name == "cpu") return this_machine();
  const std::size_t colon = name.find(':');
  std::vector<std::string> features;
  for (const Level& level : levels) {
    features = joined(std::move(features), level.features);
    if (level.name != name.substr(0, colon)) continue;
    const std::string tuning(colon == std::string_view::npos ? level.name : name.substr(colon + 1));
    if (!is_processor(tuning)) fail("target {} names no x86-64 processor that LLVM knows", quote(name));
    return with_features(name, std::move(features), tuning);
  }
  fail("there is no target {}; choose cpu, cuda, opencl, interpreter, {}", quote(name),
       join(mapped(levels, [](const Level& level) { return std::string(level.name); })));
}

}  // namespace ingot::cpu
