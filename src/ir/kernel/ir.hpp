// Kernel IR: structured loops over typed SSA values, each a scalar or a vector of lanes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/dtype.hpp"

namespace ingot::kernel {

/// The type of a value. Only a pointer's dtype may be narrow, and a load through such a pointer returns raw
/// bits.
struct Type {
  DType dtype = DType::i64;
  int lanes = 1;
  bool is_pointer = false;

  friend bool operator==(const Type&, const Type&) = default;
};

inline Type pointer_to(DType dtype) { return {dtype, 1, true}; }

enum class Processor : std::uint8_t { cpu, gpu };

enum class CacheLevel : std::uint8_t { second, first };

/// The widest memory access of a GPU thread, in bytes. An access must be aligned to its size.
inline constexpr std::int64_t widest_access = 16;

enum class Opcode : std::uint8_t {
  // Pure instructions. They never trap, so they may be computed wherever their operands are known.
  parameter,
  constant,     ///< `immediate` is the integer, or the bits of a double
  lane_number,  ///< 0, 1, 2, ...
  thread,       ///< the index of this thread in its thread block
  splat,        ///< repeats a scalar, or a few lanes
  take_lanes,   ///< extracts consecutive lanes, starting at lane `immediate`
  permute,      ///< (low, high): lane i is lane `picks[i]` of their concatenation, or undefined if that is -1
  look_up,      ///< replaces each byte, which must be less than 16, by that entry of the table `picks`
  any,          ///< whether any lane is true
  add,
  subtract,
  multiply,
  divide,  ///< integers round towards zero; the builder replaces a divisor that would trap
  remainder,
  multiply_add,  ///< fused or not, as the target prefers
  /// (left, right, sums): a widening dot product, which adds to each sum the products of its group of lanes.
  /// Integers accumulate in i32, and bf16 (given as bits) in f32. Pairs of bytes may accumulate in i16, if no
  /// sum overflows. If `immediate` is 2, the operands hold two rows and two columns, and the sums are a 2x2
  /// matrix.
  dot,
  square_root,
  floor,
  round,  ///< to nearest, ties to even
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< the count must be less than the bit width
  shift_right,
  equal,
  less,
  less_equal,
  select,
  convert,    ///< between numbers as in C, and between a pointer and i64
  bitcast,    ///< on a CPU it may change the number of lanes, and the first lane is in the lowest bytes
  from_half,  ///< converts the bits of an f16 to f32
  to_half,    ///< rounds an f32 to the bits of the dtype `immediate`: f16, or on a CPU also bf16
  advance,    ///< a pointer plus a number of elements
  text,       ///< the address of `text`, as a null-terminated string
  function,   ///< the address of the function named `text`, or of the data if `immediate` is 1

  // Instructions with effects. A memory access has the operands (pointer, stride, mask). Lane i is at
  // `pointer + i * stride`, or at lane i of a vector of pointers. A masked-off lane is not accessed, and
  // loads as zero. On a GPU, `immediate` is the number of bytes of adjacent lanes that one access may move.
  local,  ///< `immediate` elements of stack memory
  load,
  store,     ///< the value is the last operand
  prefetch,  ///< into the `CacheLevel` that `immediate` holds
  variable,
  read,
  write,
  call,  ///< (function, arguments...)

  // Instructions of a GPU's thread blocks. Every thread of the block, or of the warp, must reach an
  // instruction that synchronizes.
  shared,   ///< `immediate` elements of shared memory
  barrier,  ///< waits for the thread block, whose stores to shared memory can then be read
  report,   ///< records a failure like `leave`, but continues, so that later barriers do not hang

  // Instructions that only CUDA has.
  shuffle,       ///< (value): a butterfly shuffle, which reads from thread `this ^ immediate`
  async_copy,    ///< (shared, global): cp.async, which starts a copy of `immediate` bytes
  commit_group,  ///< cp.async.commit_group, which closes a group of this thread's copies
  wait_group,    ///< cp.async.wait_group, which waits until at most `immediate` groups are pending
  /// (shared): loads four matrices of eight 16-byte rows, each row from one thread's address. Thread `t` gets
  /// word `t % 4` of row `t / 4` of each matrix, after a transposition of 16-bit elements if `immediate`
  /// is 1.
  ldmatrix,
  /// (4 words, 2 words, upper sums, lower sums): mma.sync on tensor cores. The warp accumulates the product
  /// of 16 rows and 8 columns, 32 bytes deep, of the dtype `immediate`. The result is this thread's four
  /// sums. Operands in f32 are rounded to TF32.
  mma,

  // Control flow. The result of a loop instruction is its counter.
  loop,      ///< (begin, end)
  parallel,  ///< (tasks): the one loop of a kernel that threads share
  repeat,    ///< (condition): a while loop; the first block computes the condition, the second is the body
  branch,    ///< (condition)
  leave,     ///< returns (status), or (status, index, extent) for a kernel's failed bounds check
};

struct OpcodeTraits {
  std::string_view name;
  int operands;  ///< -1 for any number
  int blocks = 0;
  bool has_result = true;
};

const OpcodeTraits& traits(Opcode opcode);
inline bool is_pure(Opcode opcode) { return opcode < Opcode::local; }

/// An instruction's index in its function, which also names its result.
enum class Id : std::uint32_t {};
using Block = std::vector<Id>;

struct Instruction {
  Opcode opcode;
  Type type;
  std::vector<Id> operands;
  std::int64_t immediate = 0;
  std::string text;
  std::vector<int> picks;
  std::vector<Block> blocks;
};

/// A kernel or a routine. It returns the status 0 when it reaches its end. In a kernel, status `n` means that
/// `failures[n - 1]` happened.
struct Function {
  std::vector<Instruction> instructions;
  std::vector<Id> parameters;
  Block body;
  std::vector<std::string> failures;
  /// The size of the thread block that runs each task.
  std::int64_t threads = 1;

  const Instruction& operator[](Id id) const { return instructions[static_cast<std::size_t>(id)]; }
};

/// Returns the dtype that a load or store moves: an unsigned integer for a narrow dtype, and otherwise
/// `dtype`.
inline DType stored_dtype(DType dtype) {
  return is_narrow(dtype) ? integer_dtype(traits(dtype).bytes, false) : dtype;
}

std::string to_string(const Type& type);
/// Prints the function. The text is complete, so kernels with equal text are identical.
std::string to_string(const Function& function);

/// Checks that operands are in scope and that types agree.
void verify(const Function& function);

}  // namespace ingot::kernel
