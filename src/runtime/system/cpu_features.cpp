#include "runtime/system/cpu_features.hpp"

#include <sys/auxv.h>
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
  Register output_register;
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

constexpr CpuidTest cpuid(CpuidWord word, unsigned bit, unsigned state = 0) {
  return {word.leaf, word.subleaf, word.output_register, bit, state};
}

constexpr auto x86_features = std::to_array<CpuFeature>({
    // x86-64
    {"64bit", cpuid(extended_edx, 29)},
    {"x87", cpuid(basic_edx, 0)},
    {"cx8", cpuid(basic_edx, 8)},
    {"cmov", cpuid(basic_edx, 15)},
    {"mmx", cpuid(basic_edx, 23)},
    {"fxsr", cpuid(basic_edx, 24)},
    {"sse", cpuid(basic_edx, 25)},
    {"sse2", cpuid(basic_edx, 26)},
    // x86-64-v2
    {"sahf", cpuid(extended_ecx, 0)},
    {"sse3", cpuid(basic_ecx, 0)},
    {"ssse3", cpuid(basic_ecx, 9)},
    {"cx16", cpuid(basic_ecx, 13)},
    {"sse4.1", cpuid(basic_ecx, 19)},
    {"sse4.2", cpuid(basic_ecx, 20)},
    {"crc32", cpuid(basic_ecx, 20)},
    {"popcnt", cpuid(basic_ecx, 23)},
    // x86-64-v3
    {"lzcnt", cpuid(extended_ecx, 5)},
    {"fma", cpuid(basic_ecx, 12, ymm_state)},
    {"movbe", cpuid(basic_ecx, 22)},
    {"xsave", cpuid(basic_ecx, 26, ymm_state)},
    {"avx", cpuid(basic_ecx, 28, ymm_state)},
    {"f16c", cpuid(basic_ecx, 29, ymm_state)},
    {"bmi", cpuid(structured_ebx, 3)},
    {"avx2", cpuid(structured_ebx, 5, ymm_state)},
    {"bmi2", cpuid(structured_ebx, 8)},
    // x86-64-v4
    {"avx512f", cpuid(structured_ebx, 16, zmm_state)},
    {"avx512dq", cpuid(structured_ebx, 17, zmm_state)},
    {"avx512cd", cpuid(structured_ebx, 28, zmm_state)},
    {"avx512bw", cpuid(structured_ebx, 30, zmm_state)},
    {"avx512vl", cpuid(structured_ebx, 31, zmm_state)},
    // Features outside the x86-64 levels
    {"avx512vbmi", cpuid(structured_ecx, 1, zmm_state)},
    {"avx512vnni", cpuid(structured_ecx, 11, zmm_state)},
    {"avx512fp16", cpuid(structured_edx, 23, zmm_state)},
    {"avxvnni", cpuid(structured_1_eax, 4, ymm_state)},
    {"avx512bf16", cpuid(structured_1_eax, 5, zmm_state)},
});

constexpr auto aarch64_features = std::to_array<CpuFeature>({
    {"neon", HwcapTest{AT_HWCAP, 1}},
    {"dotprod", HwcapTest{AT_HWCAP, 20}},
    {"i8mm", HwcapTest{AT_HWCAP2, 13}},
    {"bf16", HwcapTest{AT_HWCAP2, 14}},
});

/// RISC-V has a bit for each letter of the alphabet.
constexpr CpuFeature riscv_extension(std::string_view letter) {
  return {letter, HwcapTest{AT_HWCAP, static_cast<unsigned>(letter.front() - 'a')}};
}

constexpr std::array riscv_features{riscv_extension("m"), riscv_extension("a"), riscv_extension("f"),
                                    riscv_extension("d"), riscv_extension("c"), riscv_extension("v")};

#if defined(__x86_64__)

constexpr const char* host_architecture = "x86_64";

bool is_set(const CpuidTest& test) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(test.leaf, test.subleaf, &words[eax], &words[ebx], &words[ecx], &words[edx]);
  return ((words[test.word] >> test.bit) & 1U) != 0;
}

/// Returns XCR0, which says which registers the operating system saves.
unsigned saved_state() {
  constexpr CpuidTest has_xgetbv = cpuid(basic_ecx, 27);
  if (!is_set(has_xgetbv)) return 0;
  unsigned state = 0;
  asm volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}

bool host_has(const CpuFeature& feature) {
  static const unsigned state = saved_state();
  const auto& test = std::get<CpuidTest>(feature.test);
  return (state & test.state) == test.state && is_set(test);
}

#elif defined(__aarch64__)

constexpr const char* host_architecture = "aarch64";

bool host_has(const CpuFeature& feature) {
  const auto [entry, bit] = std::get<HwcapTest>(feature.test);
  return ((getauxval(entry) >> bit) & 1U) != 0;
}

#else
#error "Ingot's runtime does not know this architecture"
#endif

CpuRequirements detect() {
  CpuRequirements cpu{.architecture = host_architecture};
  for (const CpuFeature& feature : known_features(host_architecture)) {
    if (host_has(feature)) cpu.features.emplace_back(feature.name);
  }
  return cpu;
}

std::vector<std::string> missing_features(CpuRequirements needed, const CpuRequirements& available) {
  for (const std::string& feature : available.features) std::erase(needed.features, feature);
  return std::move(needed.features);
}

}  // namespace

std::span<const CpuFeature> known_features(std::string_view architecture) {
  if (architecture == "x86_64") return x86_features;
  if (architecture == "aarch64") return aarch64_features;
  if (architecture == "riscv64") return riscv_features;
  return {};
}

const CpuRequirements& host_cpu() {
  static const CpuRequirements cpu = detect();
  return cpu;
}

bool can_run(const CpuRequirements& needed, const CpuRequirements& available) {
  return needed.architecture == available.architecture && missing_features(needed, available).empty();
}

void check_cpu(std::string_view name, const CpuRequirements& needed, const CpuRequirements& available) {
  constexpr std::string_view advice = "; compile the model for this machine";
  if (needed.architecture != available.architecture) {
    throw LoadError(concat(name, " was compiled for ", needed.architecture, ", and this CPU is ",
                           available.architecture, advice));
  }
  const std::vector<std::string> missing = missing_features(needed, available);
  for (const std::string& feature : missing) {
    if (std::ranges::count(known_features(needed.architecture), feature, &CpuFeature::name) == 0) {
      throw LoadError(concat(name, " needs the CPU feature ", feature,
                             ", which this version of Ingot does not know; upgrade Ingot"));
    }
  }
  if (!missing.empty())
    throw LoadError(concat(name, " needs ", comma_separated(missing), ", which this CPU lacks", advice));
}

}  // namespace ingot::runtime
