#pragma once

#include "cpu/target.hpp"
#include "driver/options.hpp"
#include "graph/ir.hpp"

namespace ingot::driver {

/// In hexadecimal. A tensor's hash is of its elements, and of the order in which they lie.
std::string hash(std::string_view text);
std::string hash(const Tensor& tensor);

/// A hash, in hexadecimal, of all that a compile depends on: the program with its weights, wherever they were
/// read from, the options, the target and the builds of Ingot and LLVM.
std::string cache_key(const graph::Program& program, const Options& options, const cpu::Target& target);

}  // namespace ingot::driver
