// The places where a program spends time, and the marks that let a host time them.
#pragma once

#include "ir/instr/ir.hpp"

namespace ingot::measure {

/// A kernel launch, or a copy, at one place in the program.
struct Site {
  /// The name of the routine, which sites may share, or "copy".
  std::string kernel;
  std::vector<std::string> operators;
  /// Those that do arithmetic or, if none does, all.
  std::vector<std::string> main_operators;
  graph::Origins origins;
  std::vector<std::string> operand_types;
  std::string result_type;
  /// The sites whose results it reads.
  std::vector<std::size_t> producers;
  /// Tells apart the innermost loops around sites. It is 0 outside any loop.
  std::size_t loop = 0;
};

/// The values of the mark before a site, whose number is the site's. All are for that one call.
struct Figures {
  std::int64_t operations = 0;
  /// What the chosen algorithms do in place of those.
  std::int64_t performed_operations = 0;
  std::int64_t weight_bytes = 0;
  /// All else that is read or written.
  std::int64_t activation_bytes = 0;
  /// Of all the arena and heap buffers that are live.
  std::int64_t live_bytes = 0;
};

/// The number of the mark after a site.
inline constexpr std::int64_t end_of_site = -1;

/// Puts marks around the sites of a placed program, and returns those in program order.
std::vector<Site> mark_sites(instr::Program& program, const graph::Function& function);

}  // namespace ingot::measure
