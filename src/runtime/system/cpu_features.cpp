#include "runtime/system/cpu_features.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

enum Register : std::uint8_t { eax, ebx, ecx, edx };

/// One output register of the CPUID instruction, for a leaf and a subleaf.
struct CpuidWord {
  unsigned leaf;
  unsigned subleaf;
  Register place;
};

constexpr CpuidWord basic_ecx{1, 0, ecx};
constexpr CpuidWord basic_edx{1, 0, edx};
constexpr CpuidWord structured_ebx{7, 0, ebx};
constexpr CpuidWord structured_ecx{7, 0, ecx};
constexpr CpuidWord structured_edx{7, 0, edx};
constexpr CpuidWord structured_1_eax{7, 1, eax};
constexpr CpuidWord extended_ecx{0x80000001, 0, ecx};
constexpr CpuidWord extended_edx{0x80000001, 0, edx};

/// The bits of XCR0 by which the operating system promises to save a set of registers.
constexpr unsigned ymm_state = 0x06;
constexpr unsigned zmm_state = 0xe6;

struct Feature {
  std::string_view name;
  CpuidWord word;
  unsigned bit;
  unsigned state = 0;
};

constexpr auto features = std::to_array<Feature>({
    // x86-64
    {"64bit", extended_edx, 29},
    {"x87", basic_edx, 0},
    {"cx8", basic_edx, 8},
    {"cmov", basic_edx, 15},
    {"mmx", basic_edx, 23},
    {"fxsr", basic_edx, 24},
    {"sse", basic_edx, 25},
    {"sse2", basic_edx, 26},
    // x86-64-v2
    {"sahf", extended_ecx, 0},
    {"sse3", basic_ecx, 0},
    {"ssse3", basic_ecx, 9},
    {"cx16", basic_ecx, 13},
    {"sse4.1", basic_ecx, 19},
    {"sse4.2", basic_ecx, 20},
    {"crc32", basic_ecx, 20},
    {"popcnt", basic_ecx, 23},
    // x86-64-v3
    {"lzcnt", extended_ecx, 5},
    {"fma", basic_ecx, 12, ymm_state},
    {"movbe", basic_ecx, 22},
    {"xsave", basic_ecx, 26, ymm_state},
    {"avx", basic_ecx, 28, ymm_state},
    {"f16c", basic_ecx, 29, ymm_state},
    {"bmi", structured_ebx, 3},
    {"avx2", structured_ebx, 5, ymm_state},
    {"bmi2", structured_ebx, 8},
    // x86-64-v4
    {"avx512f", structured_ebx, 16, zmm_state},
    {"avx512dq", structured_ebx, 17, zmm_state},
    {"avx512cd", structured_ebx, 28, zmm_state},
    {"avx512bw", structured_ebx, 30, zmm_state},
    {"avx512vl", structured_ebx, 31, zmm_state},
    // Features outside the x86-64 levels
    {"avx512vbmi", structured_ecx, 1, zmm_state},
    {"avx512vnni", structured_ecx, 11, zmm_state},
    {"avx512fp16", structured_edx, 23, zmm_state},
    {"avxvnni", structured_1_eax, 4, ymm_state},
    {"avx512bf16", structured_1_eax, 5, zmm_state},
});

#if defined(__x86_64__)

bool is_set(CpuidWord word, unsigned bit) {
  std::array<unsigned, 4> answer{};
  __get_cpuid_count(word.leaf, word.subleaf, &answer[eax], &answer[ebx], &answer[ecx], &answer[edx]);
  return ((answer[word.place] >> bit) & 1U) != 0;
}

unsigned saved_state() {
  constexpr unsigned xgetbv_is_enabled = 27;
  if (!is_set(basic_ecx, xgetbv_is_enabled)) return 0;
  unsigned state = 0;
  asm volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}

CpuRequirements detect() {
  CpuRequirements cpu{.architecture = "x86_64"};
  const unsigned state = saved_state();
  for (const Feature& feature : features) {
    if ((state & feature.state) == feature.state && is_set(feature.word, feature.bit)) {
      cpu.features.emplace_back(feature.name);
    }
  }
  return cpu;
}

#elif defined(__aarch64__)
CpuRequirements detect() { return {.architecture = "aarch64"}; }
#else
#error "Ingot's runtime does not know this architecture"
#endif

}  // namespace

std::vector<std::string_view> checkable_features() {
  std::vector<std::string_view> names(features.size());
  std::ranges::transform(features, names.begin(), &Feature::name);
  return names;
}

CpuidTest cpuid_test_for(std::string_view feature) {
  const auto found = std::ranges::find(features, feature, &Feature::name);
  if (found == features.end()) throw InternalError(concat("the CPU feature ", feature, " cannot be checked"));
  return {found->word.leaf, found->word.subleaf, found->word.place, found->bit, found->state};
}

const CpuRequirements& host_cpu() {
  static const CpuRequirements cpu = detect();
  return cpu;
}

bool can_run(const CpuRequirements& needed, const CpuRequirements& available) {
  return needed.architecture == available.architecture &&
         std::ranges::all_of(needed.features, [&](const std::string& feature) {
           return std::ranges::count(available.features, feature) > 0;
         });
}

void check_cpu(std::string_view name, const CpuRequirements& needed, const CpuRequirements& available) {
  constexpr std::string_view advice = "; compile the model for this machine";
  if (needed.architecture != available.architecture) {
    throw LoadError(concat(name, " was compiled for ", needed.architecture, ", and this CPU is ",
                           available.architecture, advice));
  }
  std::string missing;
  for (const std::string& feature : needed.features) {
    if (std::ranges::count(available.features, feature) > 0) continue;
    if (std::ranges::count(features, feature, &Feature::name) == 0) {
      throw LoadError(concat(name, " needs the CPU feature ", feature,
                             ", which this version of Ingot does not know; upgrade Ingot"));
    }
    missing += concat(missing.empty() ? "" : ", ", feature);
  }
  if (!missing.empty()) throw LoadError(concat(name, " needs ", missing, ", which this CPU lacks", advice));
}

}  // namespace ingot::runtime
