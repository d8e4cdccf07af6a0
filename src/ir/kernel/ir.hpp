// Kernel IR: structured loops over typed SSA values, each a scalar or a vector of lanes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/dtype.hpp"

namespace ingot::kernel {

/// Only a pointer's dtype may be narrow; what is loaded through it is its bits.
struct Type {
  DType dtype = DType::i64;
  int lanes = 1;
  bool is_pointer = false;

  friend bool operator==(const Type&, const Type&) = default;
};

inline Type pointer_to(DType dtype) { return {dtype, 1, true}; }

enum class Processor : std::uint8_t { cpu, gpu };

/// The most bytes that a GPU's thread moves at once. Their address must be a multiple of their number.
inline constexpr std::int64_t widest_access = 16;

enum class Opcode : std::uint8_t {
  // Pure. These never trap, so they may be computed wherever their operands are known.
  parameter,
  constant,     ///< `immediate` is the integer, or the bits of a double
  lane_number,  ///< 0, 1, 2, ...
  thread,       ///< its number in the team that runs this task
  splat,        ///< repeats a scalar, or a few lanes
  take_lanes,   ///< lanes from `immediate` on
  any,
  add,
  subtract,
  multiply,
  divide,  ///< of integers, towards zero; the builder keeps the divisor from being one that traps
  remainder,
  multiply_add,  ///< fused or not, as the target likes
  /// (left, right, sums): adds to each sum the products of its share of the lanes: of integers in i32, or of
  /// the bits of bf16 in f32. With `immediate` 2, they are two rows and two columns, and the sums a square.
  dot,
  square_root,
  floor,
  round,  ///< to nearest, ties to even
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< by less than the width
  shift_right,
  equal,
  less,
  less_equal,
  select,
  convert,  ///< between numbers as in C, and between a pointer and i64
  bitcast,
  from_half,  ///< the f32 for the bits of an f16, on a GPU
  to_half,    ///< the bits of an f16 on a GPU, and of a bf16 on a CPU
  advance,    ///< a pointer plus a number of elements
  text,       ///< the address of `text`, which ends in a zero
  function,   ///< the address of the routine that `text` names, or with `immediate` 1 of the data

  // Effects. Memory is (pointer, stride, mask): lane i is at `pointer + i * stride`, or at the vector of
  // pointers' lane i. A masked-off lane is not touched and loads as zero. On a GPU, `immediate` says how many
  // bytes of adjacent lanes may move at once.
  local,  ///< `immediate` elements of stack memory
  load,
  store,     ///< the value is the last operand
  prefetch,  ///< into the second-level cache
  variable,
  read,
  write,
  call,  ///< (function, arguments...)

  // Effects of a GPU's teams. Every thread of the team, or of the warp, must come to those that wait.
  shared,   ///< `immediate` elements for the whole team
  barrier,  ///< waits for the team, whose stores to shared memory can then be read
  report,   ///< as `leave`, but it goes on, since the team would wait for a thread that left

  // These are CUDA's alone.
  shuffle,     ///< (value): that of the thread whose number differs in the bits of `immediate`
  copy_later,  ///< (shared, global): starts a copy of `immediate` bytes
  end_batch,   ///< of this thread's copies
  await,       ///< until only the last `immediate` batches are unfinished
  /// (shared): four blocks of eight 16-byte rows, each row from one thread's address. Of each block, thread
  /// `t` gets word `t % 4` of row `t / 4`, after a transposition of 16-bit elements if `immediate` is 1.
  load_blocks,
  /// (4 words, 2 words, upper sums, lower sums): this thread's four sums after its warp adds the product of
  /// 16
  /// rows and 8 columns, 32 bytes deep, of the dtype `immediate`. Operands in f32 are rounded to TF32.
  multiply_blocks,

  // Control. A loop's instruction is also its counter.
  loop,      ///< (begin, end)
  parallel,  ///< (tasks): the one loop of a kernel that threads share
  repeat,    ///< (condition): runs the first block, and while the condition holds, the second and again
  branch,    ///< (condition)
  leave,     ///< (status), or in a kernel (status, index, extent) for a bad index: returns
};

struct OpcodeTraits {
  std::string_view name;
  int operands;  ///< -1 for any number
  int blocks = 0;
  bool has_result = true;
};

const OpcodeTraits& traits(Opcode opcode);
inline bool is_pure(Opcode opcode) { return opcode < Opcode::local; }

/// An instruction's place in its function, which also names its result.
enum class Id : std::uint32_t {};
using Block = std::vector<Id>;

struct Instruction {
  Opcode opcode;
  Type type;
  std::vector<Id> operands;
  std::int64_t immediate = 0;
  std::string text;
  std::vector<Block> blocks;
};

/// Returns 0 when it reaches its end. In a kernel, status `n` means that `failures[n - 1]` happened.
struct Function {
  std::vector<Instruction> instructions;
  std::vector<Id> parameters;
  Block body;
  std::vector<std::string> failures;
  /// How many threads run each task together.
  std::int64_t threads = 1;

  const Instruction& operator[](Id id) const { return instructions[static_cast<std::size_t>(id)]; }
};

/// The dtype of the value that stands for an element in memory.
inline DType stored_dtype(DType dtype) {
  return is_narrow(dtype) ? integer_dtype(traits(dtype).bytes, false) : dtype;
}

std::string to_string(const Type& type);
/// The text says all that the function does, so equal text means an identical kernel.
std::string to_string(const Function& function);

/// Checks that operands are in scope and that types agree.
void verify(const Function& function);

}  // namespace ingot::kernel
