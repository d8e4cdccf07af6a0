// The table of each opcode's printed name and arity, in the order of `Opcode`.
#include "ir/kernel/ir.hpp"

#include <array>

namespace ingot::kernel {

const OpcodeTraits& traits(Opcode opcode) {
  static constexpr std::array<OpcodeTraits, static_cast<std::size_t>(Opcode::leave) + 1> table{{
      {"parameter", 0},
      {"constant", 0},
      {"lane_number", 0},
      {"thread", 0},
      {"splat", 1},
      {"take_lanes", 1},
      {"permute", 2},
      {"look_up", 1},
      {"any", 1},
      {"+", 2},
      {"-", 2},
      {"*", 2},
      {"/", 2},
      {"%", 2},
      {"multiply_add", 3},
      {"dot", 3},
      {"square_root", 1},
      {"floor", 1},
      {"round", 1},
      {"&", 2},
      {"|", 2},
      {"^", 2},
      {"<<", 2},
      {">>", 2},
      {"==", 2},
      {"<", 2},
      {"<=", 2},
      {"select", 3},
      {"convert", 1},
      {"bitcast", 1},
      {"from_half", 1},
      {"to_half", 1},
      {"+", 2},
      {"text", 0},
      {"function", 0},
      {"local", 0},
      {"load", 3},
      {"store", 4, 0, false},
      {"prefetch", 1, 0, false},
      {"variable", 0},
      {"read", 1},
      {"write", 2, 0, false},
      {"call", -1},
      {"shared", 0},
      {"barrier", 0, 0, false},
      {"report", -1, 0, false},
      {"shuffle", 1},
      {"async_copy", 2, 0, false},
      {"commit_group", 0, 0, false},
      {"wait_group", 0, 0, false},
      {"ldmatrix", 1},
      {"mma", 8},
      {"for", 2, 1},
      {"parallel", 1, 1},
      {"repeat", 1, 2, false},
      {"if", 1, 2, false},
      {"return", -1, 0, false},
  }};
  return table[static_cast<std::size_t>(opcode)];
}

}  // namespace ingot::kernel
