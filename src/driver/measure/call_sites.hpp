// Instruments a program for profiling: puts a `Mark` before and after each kernel launch and each copy, at
// which the runtime reads the clock.
#pragma once

#include "ir/instr/ir.hpp"

namespace ingot::measure {

/// A kernel launch, or a copy, at one place in the program.
struct CallSite {
  /// The name of the routine, which sites may share, or "copy".
  std::string kernel;
  std::vector<std::string> operators;
  /// The operators that do arithmetic, or all of them if none does.
  std::vector<std::string> main_operators;
  graph::Origins origins;
  std::vector<std::string> operand_types;
  std::string result_type;
  /// The sites whose results it reads.
  std::vector<std::size_t> producers;
  /// The number of the innermost loop around the site, or 0 outside any loop.
  std::size_t loop = 0;
};

/// The work of one call. These are the values of the mark before a site, whose number is the site's.
struct CallWork {
  std::int64_t operations = 0;
  /// The operations that the chosen algorithms really perform (see `Operations`).
  std::int64_t performed_operations = 0;
  std::int64_t weight_bytes = 0;
  /// The bytes of everything else that is read or written.
  std::int64_t activation_bytes = 0;
  /// The size of all the arena and heap buffers that are live.
  std::int64_t live_bytes = 0;
};

/// The number of the mark after a site.
inline constexpr std::int64_t end_of_site = -1;

/// Puts marks around the sites of a placed program, and returns the sites in program order.
std::vector<CallSite> mark_call_sites(instr::Program& program, const graph::Function& function);

}  // namespace ingot::measure
