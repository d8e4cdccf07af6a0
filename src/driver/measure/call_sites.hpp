// Instruments a program for profiling: puts a `Mark` before and after each kernel launch and each copy, at
// which the runtime reads the clock.
#pragma once

#include "ingot/tools/reports.hpp"
#include "ir/instr/ir.hpp"

namespace ingot::measure {

/// A kernel launch, or a copy, at one place in the program.
struct CallSite {
  /// The site's row of a profile, without the measurements. Its name is the routine's, which sites may share,
  /// or "copy".
  ProfileReport::Kernel row;
  /// The number of the innermost loop around the site, or 0 outside any loop.
  std::size_t loop = 0;
};

/// The number of the mark after a site. The mark before it has the site's number, and five values: the
/// operations that are defined and those that are performed by the chosen algorithms, the bytes of weights,
/// the bytes of everything else that is read or written, and the size of all the arena and heap buffers that
/// are live.
inline constexpr std::int64_t end_of_site = -1;

/// Puts marks around the sites of a placed program, and returns the sites in program order.
std::vector<CallSite> mark_call_sites(instr::Program& program, const graph::Function& function);

}  // namespace ingot::measure
