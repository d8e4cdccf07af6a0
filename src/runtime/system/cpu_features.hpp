// Detects the features of this machine's CPU, and checks a module's requirements against them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::runtime {

/// What a module's code needs of the processor, in LLVM's names.
struct CpuRequirements {
  std::string architecture;           ///< "x86_64"
  std::vector<std::string> features;  ///< "avx2", "fma"
  bool operator==(const CpuRequirements&) const = default;
};

/// Returns the x86-64 features that the runtime can detect. The compiler enables no others.
std::vector<std::string_view> checkable_features();

/// Where the CPUID instruction reports a feature.
struct CpuidTest {
  unsigned leaf;
  unsigned subleaf;
  unsigned word;  ///< EAX, EBX, ECX or EDX, from 0
  unsigned bit;
  unsigned state;  ///< the bits of XCR0 that must be set too
};

/// Returns how to detect a feature, which must be one of `checkable_features`.
CpuidTest cpuid_test_for(std::string_view feature);

/// Returns this machine's architecture, and the checkable features that both its CPU and its operating system
/// support.
const CpuRequirements& host_cpu();

bool can_run(const CpuRequirements& needed, const CpuRequirements& available);

/// Throws a LoadError about the module `name` unless `available` has everything in `needed`.
void check_cpu(std::string_view name, const CpuRequirements& needed, const CpuRequirements& available);

}  // namespace ingot::runtime
