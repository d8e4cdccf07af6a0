// Instr IR: declared buffers, and a program of instructions on them. It is compiled to native code.
#pragma once

#include <variant>

#include "graph/ir.hpp"

namespace ingot::instr {

enum class BufferId : std::uint32_t {};

struct Buffer {
  enum class Kind : std::uint8_t {
    input,
    output,
    weight,
    arena,  ///< its size is a formula of the input dims
    heap,   ///< its size depends on data, so it is allocated as the program runs
  };

  Kind kind;
  TensorType type;
  /// Of an input or output, its number. Of a weight or an arena buffer, its offset in bytes, once placed.
  Dim place;
  Tensor weight;
};

enum class Access : std::uint8_t { in, out, inout };

struct Operand {
  BufferId buffer;
  Dim offset;  ///< in bytes
  Access access = Access::in;
};

/// Runs a kernel on its arguments, its result and, if it has any, its scratch memory.
struct Launch {
  const graph::Node* fused;  ///< in the function that was lowered
  std::size_t kernel;
  std::vector<Dim> symbols;
  Dim tasks;
  /// How many tasks may run at a time, and the threads that share each.
  Dim workers;
  std::int64_t team;
  Dim work;
  Dim scratch_bytes;  ///< for each worker
  std::size_t arguments;
  /// The arguments whose memory the result may take.
  std::vector<std::size_t> overwritable;
  std::string description;
  /// The error for each status from 1 on.
  std::vector<std::string> failures;
  /// The words of an `abi::Contraction`, if a library may take the kernel's place.
  std::vector<Dim> contraction;
};

/// (destination, source).
struct Copy {
  Dim bytes;
};

struct Check {
  graph::Requirement requirement;
};

/// Sets symbols, all at once.
struct Define {
  std::vector<Dim> symbols;
  std::vector<Dim> values;
};

/// Sets a symbol to an i64 in memory, which must be in its range.
struct Read {
  Dim symbol;
  std::string description;
};

/// Gets memory for an output or a heap buffer, of the size that it has now. A heap buffer's old memory goes.
struct Allocate {};
struct Release {};

/// Makes room for one more row in a heap buffer that has been filled a row at a time. It doubles when full.
struct Grow {
  Dim rows;
  Dim row_bytes;
};

/// Runs one of two blocks, by a boolean in memory.
struct Branch {};

/// Runs a block at most `count` times, while a boolean in memory is true. Any further operands are buffers
/// that it fills a row at a time.
struct Loop {
  Dim count;
  Dim turn;
  /// Whether the block may change the boolean.
  bool can_break;
};

/// Tells the host that the program has come this far. Only a program that is being measured has any.
struct Mark {
  std::int64_t number;
  std::vector<Dim> values;
};

struct Instruction;
using Block = std::vector<Instruction>;

struct Instruction {
  std::variant<Launch, Copy, Check, Define, Read, Allocate, Release, Grow, Branch, Loop, Mark> action;
  std::vector<Operand> operands;
  std::vector<Block> blocks;

  template <class Action>
  const Action* as() const {
    return std::get_if<Action>(&action);
  }
};

struct Program {
  /// The input dims, in signature order.
  std::vector<Dim> symbols;
  std::vector<Buffer> buffers;
  Block body;
  Dim weight_bytes;
  Dim arena_bytes;
  /// Whether all buffers are in a device's memory, and the kernels run there.
  bool is_on_device = false;

  Buffer& operator[](BufferId id) { return buffers[static_cast<std::size_t>(id)]; }
  const Buffer& operator[](BufferId id) const { return buffers[static_cast<std::size_t>(id)]; }
};

/// The number of threads of a call, on which scratch memory depends.
Dim workers();

/// Visits instructions in program order, each before those nested in it.
void for_each_instruction(Block& block, FunctionRef<void(Instruction&)> visit);
void for_each_instruction(const Block& block, FunctionRef<void(const Instruction&)> visit);

std::string to_string(const Program& program);

/// Checks that buffers are written before they are read, that nothing read-only is written, and, once they
/// are placed, that arena buffers which are live together do not overlap.
void verify(const Program& program);

}  // namespace ingot::instr
