// Instr IR, the level between Graph IR and Kernel IR: a list of buffers, and a program of instructions
// (kernel launches, copies, control flow) on them. Memory is planned on this IR, and it is compiled to native
// code.
//
// A value that is passed between functions or stored in an object takes two words. The first points to the
// reference-counted block that keeps the value alive, or is null. The second is a tensor's address, a
// constructor's number or a function's code. A *record* is a sequence of such pairs, followed by dims. An
// object's block is a record, and so are a call's arguments and results.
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
    arena,     ///< preallocated; the size is a formula of the input dims
    heap,      ///< allocated during the run, because the size depends on data
    counted,   ///< an object or a shareable tensor; holds one reference to a reference-counted block
    exchange,  ///< the one record through which all arguments and results pass
  };

  Kind kind;
  TensorType type;
  /// The number of an input or output, or the byte offset of a weight or an arena buffer once it is placed.
  Dim place;
  Tensor weight;

  /// Whether the buffer must be released after its last use.
  bool owns_memory() const { return kind == Kind::heap || kind == Kind::counted; }
};

enum class Access : std::uint8_t {
  in,
  out,
  inout,
  bind,  ///< the buffer gets its memory here
  move,  ///< the last read of the buffer, which also takes over its reference
};

struct Operand {
  BufferId buffer;
  Dim offset;  ///< in bytes
  Access access = Access::in;
};

/// The error to report when one of a kernel's run-time checks fails.
struct Failure {
  std::string message;
  /// Whether this is a bounds check. If so, the kernel also reports the index and the extent, and the message
  /// is a `runtime::IndexCheck`.
  bool is_bad_index = false;
};

/// One of the kernels that can compute a launch's result.
struct KernelVariant {
  /// The variant applies to a run in which this is not negative.
  Dim condition;
  std::size_t kernel;
  Dim tasks;
  /// The number of tasks that may run at a time.
  Dim workers;
  std::int64_t threads_per_task;
  /// The error for each nonzero status of the kernel, starting with status 1.
  std::vector<Failure> failures;
  /// The words of an `abi::Contraction`, if a library may take the kernel's place.
  std::vector<Dim> contraction;
  /// What keeps the kernel from the roofline, if it has a generic schedule.
  std::string hindrance;
};

/// Runs a kernel. The operands are its arguments, then its result, and then its scratch memory, if any.
struct Launch {
  const graph::Node* fused;  ///< in the function that was lowered
  /// The first variant that applies is run. The last always applies, and most launches have no other.
  std::vector<KernelVariant> variants;
  std::vector<Dim> symbols;
  Dim work;
  Dim scratch_bytes;  ///< for each worker
  /// The number of arguments, which is also the position of the result among the operands.
  std::size_t arguments;
  /// The positions of the arguments that the result may overwrite in place.
  std::vector<std::size_t> overwritable;
  std::string description;
  /// Whether a call may stop before this kernel or within it.
  bool is_stoppable = true;

  /// Returns the variant that runs at the typical sizes, by whose kernel reports name the launch.
  const KernelVariant& typical_variant() const {
    return *std::ranges::find_if(variants, [](const auto& each) { return estimate(each.condition) >= 0; });
  }
};

/// Copies memory. The operands are (destination, source).
struct Copy {
  Dim bytes;
};

/// Fails the run unless a condition on dims holds.
struct Check {
  graph::Requirement requirement;
};

/// Assigns values to symbols in parallel: all the values are computed before any symbol changes.
struct Define {
  std::vector<Dim> symbols;
  std::vector<Dim> values;
};

/// Loads an i64 from memory into a symbol. The value must be in the symbol's range.
struct Read {
  Dim symbol;
  std::string description;
};

/// Allocates memory for a buffer. The size follows from the current values of the symbols.
struct Allocate {};
/// Frees a heap buffer, or drops a counted buffer's reference.
struct Release {};

/// Makes room in a heap buffer that is appended to. If it is too small, its contents move to one that is
/// twice as large as needed, so appending takes amortized constant time. All sizes are in bytes.
struct Grow {
  Dim used;
  Dim needed;
  Dim capacity;  ///< a symbol, which this updates
};

/// Runs the first block if a boolean in memory is true, and otherwise the second.
struct Branch {};

/// Runs a block at most `count` times, while the boolean in the first operand is true. Any further operands
/// are buffers that the loop fills with one row in each iteration.
struct Loop {
  Dim count;
  Dim counter;  ///< the induction variable
  /// Whether the block may change the boolean.
  bool can_break;
};

/// A profiling marker: tells the runtime that execution has reached this point. Only profiled programs have
/// any.
struct Mark {
  std::int64_t number;
  std::vector<Dim> values;
};

/// Allocates an object whose record has room for `values` values and `dims` dims. A `Pack` then fills it.
struct Create {
  std::size_t constructor;
  std::size_t values;
  std::size_t dims;
};

/// Makes a counted buffer refer to another buffer's value. The operands are (destination, source). If
/// `function` is set, the destination becomes a closure of that function, with the source as its environment.
struct Share {
  std::optional<std::size_t> function{};
};

/// Stores values and dims in a record. The operands are (record, values...).
struct Pack {
  std::vector<Dim> dims;
};

/// Loads values from a record, and assigns those of `dims` that are symbols. The operands are (record,
/// values...).
struct Unpack {
  std::vector<Dim> dims;
  /// Whether the values are moved out of the record, with their references, instead of being shared.
  bool empties;
};

/// Runs the block whose position is the constructor number of the operand.
struct Switch {};

/// Calls the function that is the first value in the exchange record. The callee leaves its results there.
struct Call {
  std::optional<std::size_t> function;  ///< if it is known
  /// Whether this is a tail call, which replaces the calling function. No instruction may follow one.
  bool is_tail;
};

/// Defines a function, whose body is the instruction's block. Definitions come last in the program. Each call
/// has its own symbols and counted buffers. All calls share the input dims, the inputs, the weights and the
/// arena, so no arena buffer may be live across a call.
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

inline bool is_function(const Instruction& instruction) { return instruction.as<Function>() != nullptr; }

struct Program {
  /// The input dims, in signature order.
  std::vector<Dim> symbols;
  std::vector<Buffer> buffers;
  Block body;
  Dim weight_bytes;
  Dim arena_bytes;
  /// The `Define` instructions for the auxiliary symbols in the arena's size and offsets. They run once,
  /// before the arena is requested.
  Block layout;
  /// Whether all buffers are in a device's memory, and the kernels run there.
  bool is_on_device = false;

  /// Adds a buffer, and returns it as an `in` operand.
  Operand declare(Buffer buffer) {
    buffers.push_back(std::move(buffer));
    return {static_cast<BufferId>(buffers.size() - 1), 0};
  }

  Buffer& operator[](BufferId id) { return buffers[static_cast<std::size_t>(id)]; }
  const Buffer& operator[](BufferId id) const { return buffers[static_cast<std::size_t>(id)]; }
};

/// Returns the symbol for a run's number of threads, on which the size of scratch memory depends.
Dim workers();

/// Returns the symbols that hold a run's two random keys, in the order of `abi::RandomKeys`, or none if the
/// program draws no random numbers.
std::vector<Dim> random_keys_of(const Program& program);

/// Visits instructions in program order, each before those nested in it.
void for_each_instruction(Block& block, FunctionRef<void(Instruction&)> visit);
void for_each_instruction(const Block& block, FunctionRef<void(const Instruction&)> visit);

std::string to_string(const Program& program);

/// Checks that buffers are written before they are read, that nothing read-only is written, and, once they
/// are placed, that arena buffers which are live together do not overlap. None may be live across a call.
void verify(const Program& program);

}  // namespace ingot::instr
