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

/// The x86-64 features that the runtime can look for. The compiler enables no others.
std::vector<std::string_view> checkable_features();

/// Where the CPUID instruction reports a feature.
struct CpuidTest {
  unsigned leaf;
  unsigned subleaf;
  unsigned word;  ///< EAX, EBX, ECX or EDX, from 0
  unsigned bit;
  unsigned state;  ///< the bits of XCR0 that must be set too
};

/// For one of the checkable features.
CpuidTest cpuid_test_for(std::string_view feature);

/// This machine's architecture, and the checkable features that its processor and its kernel both support.
const CpuRequirements& host_cpu();

bool can_run(const CpuRequirements& needed, const CpuRequirements& available);

/// Throws a LoadError, about the module called `name`, unless `available` has all that is `needed`.
void check_cpu(std::string_view name, const CpuRequirements& needed, const CpuRequirements& available);

}  // namespace ingot::runtime
