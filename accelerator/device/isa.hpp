// The instruction set of npu-sim. Stored programs hold the fields in this order, so a change here needs a new
// version of the format (program.hpp).
#pragma once

#include <array>
#include <cstddef>
#include <variant>
#include <vector>

#include "device/machine.hpp"

namespace npu {

/// What DRAM holds for one entry of a scratchpad: a byte or 32 bits for each lane, or a square of i8.
enum class Format : Word { u8, i8, bits32, square };

constexpr Word lines_of(Format format) {
  return format == Format::square ? 16 : format == Format::bits32 ? 4 : 1;
}

/// A strided 3-D region of DRAM: planes of rows of adjacent items. The address and the strides count lines.
struct Box {
  Format format;
  Word address;
  Word planes, rows, columns;
  Word plane_stride, row_stride;

  Word row_address(Word plane, Word row) const {
    return address + (plane * plane_stride) + (row * row_stride);
  }
  bool operator==(const Box&) const = default;
};

/// The padding around each plane, in entries whose bytes are all `fill`.
struct Margins {
  Word top = 0, bottom = 0, left = 0, right = 0;
  Word fill = 0;

  bool operator==(const Margins&) const = default;
};

/// Copies a box and its margins to adjacent entries. A byte that goes to an accumulator becomes an i32.
struct Load {
  Memory source;
  Box box;
  Margins margins{};
  Memory target;
  Word entry = 0;

  bool operator==(const Load&) const = default;
};

/// Copies adjacent accumulators, or their low bytes, to a box of the tensors.
struct Store {
  Word entry;
  Box box;
  /// The number of valid lanes in the last plane. The others are stored as zeros.
  Word last_lanes = lanes;
};

/// A loop over the input scratchpad.
struct StridedLoop {
  Word count = 1;
  Word step = 0;
};

/// sums[output][pixel] = Σ inputs[pixel + depth] × weights[output][depth], where `pixel` and `depth` each
/// range over a loop nest. A square of weights is [output lane][input lane].
struct Multiply {
  Word sums, inputs, weights;
  Word outputs = 1;
  std::array<StridedLoop, 2> pixels{};
  std::array<StridedLoop, 3> depth{};
  Format input_format = Format::u8;
  /// 1 to add to the sums that are there.
  Word accumulates = 0;
};

/// Integers are i32 and wrap around. Floats are IEEE f32, and each operation rounds once.
enum class Operation : Word {
  add_integers,
  subtract_integers,
  multiply_integers,
  add_floats,
  subtract_floats,
  multiply_floats,
  to_float,    ///< of the left operand
  requantize,  ///< round(left × right) + zero, within [low, high]
};

enum class Rounding : Word { even, away, up, down };

/// The zero point, limits and rounding of `Operation::requantize`.
struct Requantization {
  Word zero = 0, low = 0, high = 0;
  Rounding rounding = Rounding::even;
};

struct Operand {
  Word entry;
  /// 1 if it has one entry for each plane, which all pixels share.
  Word is_row = 0;
};

/// target[plane][pixel] = operation(left, right), on each lane of accumulators.
struct Compute {
  Operation operation;
  Word target;
  Operand left, right;
  Word planes = 1, pixels = 1;
  Requantization requant{};
};

/// Each queue runs its own instructions in order, and synchronizes with the others only through tokens.
enum Queue : std::size_t { load_queue, compute_queue, store_queue };
constexpr std::array queues{load_queue, compute_queue, store_queue};
template <class T>
using ByQueue = std::array<T, queues.size()>;

struct Instruction {
  std::variant<Load, Store, Multiply, Compute> work;
  /// The queues from which the instruction takes a token, the oldest, before it starts.
  ByQueue<bool> waits{};
  /// The queues to which the instruction sends a token when it has finished.
  ByQueue<bool> signals{};

  Queue queue() const;
};

/// A vector clock: for each queue, the position in the program before which its instructions are known to
/// have finished.
using Clock = ByQueue<std::int32_t>;
/// Sets `clock` to the elementwise maximum of the two clocks.
void merge_clock(Clock& clock, const Clock& other);

/// A conservative range [first, end) of entries that an instruction reads or writes. It may skip some.
struct Access {
  Memory memory;
  Word first, end;
  bool writes;
};

std::vector<Access> accesses_of(const Instruction& instruction);

/// Throws a `Fault` unless all fields are in range, and all accesses within the memories.
void validate(const Instruction& instruction, Word constant_lines, Word tensor_lines);

}  // namespace npu
