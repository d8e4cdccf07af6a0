// Detects the features of this machine's CPU, and checks a module's requirements against them.
//
// One table says where a machine reports each feature. The runtime reads those bits itself, and the compiler
// writes the same tests as C for a stand-alone library, which has no runtime
// (backend/standalone/processor_check.cpp).
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ingot::runtime {

/// What a module's code needs of the processor, in LLVM's names.
struct CpuRequirements {
  std::string architecture;           ///< "x86_64"
  std::vector<std::string> features;  ///< "avx2", "fma"
  bool operator==(const CpuRequirements&) const = default;
};

/// Where the CPUID instruction reports a feature.
struct CpuidTest {
  unsigned leaf;
  unsigned subleaf;
  unsigned word;  ///< EAX, EBX, ECX or EDX, from 0
  unsigned bit;
  unsigned state;  ///< the bits of XCR0 that must be set too
};

/// Where Linux's auxiliary vector reports a feature.
struct HwcapTest {
  unsigned entry;  ///< AT_HWCAP or AT_HWCAP2
  unsigned bit;
};

struct CpuFeature {
  std::string_view name;
  std::variant<CpuidTest, HwcapTest> test;
};

/// Returns the features of an architecture that can be detected. The compiler enables no others.
std::span<const CpuFeature> known_features(std::string_view architecture);

/// Returns this machine's architecture, and the known features that both its CPU and its operating system
/// support.
const CpuRequirements& host_cpu();

bool can_run(const CpuRequirements& needed, const CpuRequirements& available);

/// Throws a LoadError about the module `name` unless `available` has everything in `needed`.
void check_cpu(std::string_view name, const CpuRequirements& needed, const CpuRequirements& available);

}  // namespace ingot::runtime
