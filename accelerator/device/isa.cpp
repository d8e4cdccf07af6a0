#include "device/isa.hpp"

#include <algorithm>
#include <span>

namespace npu {
namespace {

Access reading(Memory memory, Word first, Word count) { return {memory, first, first + count, false}; }
Access writing(Memory memory, Word first, Word count) { return {memory, first, first + count, true}; }

Word lines_spanned(const Box& box) {
  if (box.rows == 0 || box.columns == 0) return 0;
  return box.row_address(box.planes - 1, box.rows - 1) + (box.columns * lines_of(box.format)) - box.address;
}

Word count_of(std::span<const StridedLoop> nest) {
  Word count = 1;
  for (const StridedLoop& loop : nest) count *= loop.count;
  return count;
}

Word last_offset(std::span<const StridedLoop> nest) {
  Word offset = 0;
  for (const StridedLoop& loop : nest) offset += (loop.count - 1) * loop.step;
  return offset;
}

std::vector<Access> accesses(const Load& load) {
  const auto& [source, box, margins, target, entry] = load;
  const Word plane = (margins.top + box.rows + margins.bottom) * (margins.left + box.columns + margins.right);
  return {reading(source, box.address, lines_spanned(box)), writing(target, entry, box.planes * plane)};
}

std::vector<Access> accesses(const Store& store) {
  const Box& box = store.box;
  return {reading(Memory::accumulators, store.entry, box.planes * box.rows * box.columns),
          writing(Memory::tensors, box.address, lines_spanned(box))};
}

std::vector<Access> accesses(const Multiply& product) {
  return {
      reading(Memory::inputs, product.inputs, last_offset(product.pixels) + last_offset(product.depth) + 1),
      reading(Memory::weights, product.weights, product.outputs * count_of(product.depth)),
      writing(Memory::accumulators, product.sums, product.outputs * count_of(product.pixels))};
}

std::vector<Access> accesses(const Compute& compute) {
  const auto read = [&](const Operand& operand) {
    return reading(Memory::accumulators, operand.entry,
                   compute.planes * (operand.is_row != 0 ? 1 : compute.pixels));
  };
  return {read(compute.left), read(compute.right),
          writing(Memory::accumulators, compute.target, compute.planes * compute.pixels)};
}

template <class Field>
bool is_within(Field field, Field low, Field high) {
  return low <= field && field <= high;
}

/// Whether all fields are valid counts. No scratchpad has room for more than `most`, and products of a few
/// such numbers cannot overflow.
bool are_counts(std::initializer_list<Word> fields, Word least = 1) {
  constexpr Word most = std::max({input_entries, weight_entries, accumulator_entries});
  return std::ranges::all_of(fields, [&](Word field) { return is_within(field, least, most); });
}

bool is_flag(Word field) { return field == 0 || field == 1; }

bool is_sound(const Box& box, Format least, Format most) {
  return is_within(box.format, least, most) && are_counts({box.planes}) &&
         are_counts({box.rows, box.columns}, 0) && box.plane_stride >= 0 && box.row_stride >= 0;
}

bool is_sound(const Load& load) {
  const auto& [top, bottom, left, right, fill] = load.margins;
  const bool fits_target =
      (load.target == Memory::inputs && is_sound(load.box, Format::u8, Format::i8)) ||
      (load.target == Memory::weights && is_sound(load.box, Format::square, Format::square)) ||
      (load.target == Memory::accumulators && is_sound(load.box, Format::u8, Format::bits32));
  return fits_target && is_within(load.source, Memory::constants, Memory::tensors) &&
         are_counts({top, bottom, left, right}, 0) && is_within<Word>(fill, 0, 255);
}

bool is_sound(const Store& store) {
  return is_sound(store.box, Format::u8, Format::bits32) && is_within<Word>(store.last_lanes, 1, lanes);
}

bool is_sound(const Multiply& product) {
  const auto is_loop = [](const StridedLoop& loop) { return are_counts({loop.count}) && loop.step >= 0; };
  return are_counts({product.outputs}) && std::ranges::all_of(product.pixels, is_loop) &&
         std::ranges::all_of(product.depth, is_loop) &&
         is_within(product.input_format, Format::u8, Format::i8) && is_flag(product.accumulates);
}

bool is_sound(const Compute& compute) {
  const auto& [zero, low, high, rounding] = compute.requant;
  const auto is_byte = [](Word field) { return is_within<Word>(field, -128, 255); };
  return is_within(compute.operation, Operation::add_integers, Operation::requantize) &&
         is_flag(compute.left.is_row) && is_flag(compute.right.is_row) &&
         are_counts({compute.planes, compute.pixels}) && is_byte(zero) && is_byte(low) && is_byte(high) &&
         is_within(rounding, Rounding::even, Rounding::down);
}

}  // namespace

Queue Instruction::queue() const {
  if (std::holds_alternative<Load>(work)) return load_queue;
  return std::holds_alternative<Store>(work) ? store_queue : compute_queue;
}

void merge_clock(Clock& clock, const Clock& other) {
  for (const Queue queue : queues) clock[queue] = std::max(clock[queue], other[queue]);
}

std::vector<Access> accesses_of(const Instruction& instruction) {
  return std::visit([](const auto& work) { return accesses(work); }, instruction.work);
}

void validate(const Instruction& instruction, Word constant_lines, Word tensor_lines) {
  if (!std::visit([](const auto& work) { return is_sound(work); }, instruction.work))
    throw Fault("an instruction has a field that is out of range");
  const std::array sizes{constant_lines, tensor_lines, input_entries, weight_entries, accumulator_entries};
  for (const Access& access : accesses_of(instruction)) {
    if (access.first < 0 || access.end > sizes[static_cast<std::size_t>(access.memory)])
      throw Fault("an instruction reaches outside a memory");
  }
}

}  // namespace npu
