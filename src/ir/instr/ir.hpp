// Instr IR: declared buffers, and a program of instructions on them. It is compiled to native code.
//
// A value that passes between functions, or into an object, is two words: the counted block that keeps it
// alive, if any, and then a tensor's address, the number of a constructor, or a function's code. A *record*
// is such pairs followed by dims. The block of an object is a record, and so are a call's arguments and
// results.
#pragma once

#include <variant>

#include "ir/graph/ir.hpp"

namespace ingot::instr {

enum class BufferId : std::uint32_t {};

struct Buffer {
  enum class Kind : std::uint8_t {
    input,
    output,
    weight,
    arena,     ///< its size is a formula of the input dims
    heap,      ///< its size depends on data, so it is allocated as the program runs
    counted,   ///< an object, or a tensor that may share its memory; it holds one count on a block
    exchange,  ///< the one record through which all arguments and results pass
  };

  Kind kind;
  TensorType type;
  /// Of an input or output, its number. Of a weight or an arena buffer, its offset in bytes, once placed.
  Dim place;
  Tensor weight;

  /// Whether it must be released.
  bool owns_memory() const { return kind == Kind::heap || kind == Kind::counted; }
};

enum class Access : std::uint8_t {
  in,
  out,
  inout,
  bind,  ///< the buffer gets its memory here
  move,  ///< it is read for the last time, and its count passes on with it
};

struct Operand {
  BufferId buffer;
  Dim offset;  ///< in bytes
  Access access = Access::in;
};

/// The error for a check of a kernel.
struct Failure {
  std::string message;
  /// If so, the kernel also reports the index and the extent, and the message is a `runtime::IndexCheck`.
  bool is_bad_index = false;
};

/// Runs a kernel on its arguments, its result and, if it has any, its scratch memory.
struct Launch {
  const graph::Node* fused;  ///< in the function that was lowered
  std::size_t kernel;
  std::vector<Dim> symbols;
  Dim tasks;
  /// How many tasks may run at a time, and the threads that share each.
  Dim workers;
  std::int64_t threads_per_task;
  Dim work;
  Dim scratch_bytes;  ///< for each worker
  std::size_t arguments;
  /// The arguments whose memory the result may take.
  std::vector<std::size_t> overwritable;
  std::string description;
  /// The error for each status from 1 on.
  std::vector<Failure> failures;
  /// The words of an `abi::Contraction`, if a library may take the kernel's place.
  std::vector<Dim> contraction;
  /// Whether a call may stop before this kernel or within it.
  bool is_stoppable = true;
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

/// Gets memory for a buffer, of the size that it has now.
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

/// Makes an object, with a record of so many values and dims that is yet to be packed.
struct Create {
  std::size_t constructor;
  std::size_t values;
  std::size_t dims;
};

/// (destination, source). With a function, the destination is that, and the source is its environment.
struct Share {
  std::optional<std::size_t> function{};
};

/// (record, values...)
struct Pack {
  std::vector<Dim> dims;
};

/// (record, values...). Sets those of the dims that are symbols.
struct Unpack {
  std::vector<Dim> dims;
  /// Whether the record gives up its counts.
  bool empties;
};

/// Runs the block that has the number of its operand's constructor.
struct Switch {};

/// Runs the function that is first in the exchange, where that leaves its results.
struct Call {
  std::optional<std::size_t> function;  ///< if it is known
  /// Nothing follows a tail call in its function, which it replaces.
  bool is_tail;
};

/// Defines a function, whose body is its block. These end the program. Each call has its own symbols and
/// counted buffers. All share the input dims, the inputs, the weights and the arena, of which no buffer is
/// live across a call.
struct Function {
  std::size_t number;
};

struct Instruction;
using Block = std::vector<Instruction>;

struct Instruction {
  std::variant<Launch, Copy, Check, Define, Read, Allocate, Release, Grow, Branch, Loop, Mark, Create, Share,
               Pack, Unpack, Switch, Call, Function>
      action;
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
  /// Defines the symbols that the arena's size and offsets have besides the input dims and the workers. It
  /// runs once, before the arena is asked for.
  Block layout;
  /// Whether all buffers are in a device's memory, and the kernels run there.
  bool is_on_device = false;

  Buffer& operator[](BufferId id) { return buffers[static_cast<std::size_t>(id)]; }
  const Buffer& operator[](BufferId id) const { return buffers[static_cast<std::size_t>(id)]; }
};

/// The number of threads of a call, on which scratch memory depends.
Dim workers();

/// The symbols that hold the two random keys of a call, in the order of `abi::RandomKeys`. It is empty for a
/// program that draws no random numbers.
std::vector<Dim> random_keys_of(const Program& program);

/// Visits instructions in program order, each before those nested in it.
void for_each_instruction(Block& block, FunctionRef<void(Instruction&)> visit);
void for_each_instruction(const Block& block, FunctionRef<void(const Instruction&)> visit);

std::string to_string(const Program& program);

/// Checks that buffers are written before they are read, that nothing read-only is written, and, once they
/// are placed, that arena buffers which are live together do not overlap. None may be live across a call.
void verify(const Program& program);

}  // namespace ingot::instr
