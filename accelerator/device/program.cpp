// Serializes programs. The format is a sequence of little-endian i32: a magic number, the version, and the
// program. A list is its length and then its items. An instruction is its kind, a bit for each wait and
// signal, and its fields.
#include "device/program.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <string>
#include <type_traits>

namespace npu {
namespace {

constexpr Word magic = 0x5355504e;  // "NPUS"
constexpr Word version = 1;

template <class Work>
  requires std::has_unique_object_representations_v<Work>
using Fields = std::array<Word, sizeof(Work) / sizeof(Word)>;

class Writer {
 public:
  void write(Word word) {
    for (int shift = 0; shift < 32; shift += 8) bytes.push_back(static_cast<std::byte>(word >> shift));
  }

  template <class Item>
  void write(const std::vector<Item>& items) {
    write(std::ssize(items));
    for (const Item& item : items) write(item);
  }

  void write(const ByQueue<bool>& flags) {
    Word bits = 0;
    for (const Queue queue : queues) bits |= Word{flags[queue]} << queue;
    write(bits);
  }

  void write(const Instruction& instruction) {
    write(static_cast<Word>(instruction.work.index()));
    write(instruction.waits);
    write(instruction.signals);
    std::visit(
        [this]<class Work>(const Work& work) {
          for (const Word field : std::bit_cast<Fields<Work>>(work)) write(field);
        },
        instruction.work);
  }

  void write(const Port& port) {
    for (const Word field : {port.index, port.address, static_cast<Word>(port.format)}) write(field);
    write(port.shape);
  }

  void write(const Routine& routine) {
    write(Word{routine.is_batched});
    write(routine.tensor_lines);
    write(routine.inputs);
    write(routine.outputs);
    write(routine.instructions);
  }

  std::vector<std::byte> bytes;
};

class Reader {
 public:
  Reader(std::span<const std::byte> bytes, Word constant_lines)
      : rest_(bytes), constant_lines_(constant_lines) {}

  Program program() {
    if (word() != magic) throw Fault("this is not a program for npu-sim");
    if (const Word found = word(); found != version) {
      throw Fault("the program has version " + std::to_string(found) + ", and this driver reads version " +
                  std::to_string(version) + "; compile the model again");
    }
    Program result = list(&Reader::routine);
    if (!rest_.empty()) throw Fault("there are bytes after the program's end");
    return result;
  }

 private:
  Word word() {
    if (rest_.size() < 4) throw Fault("the program is cut short");
    std::uint32_t bits = 0;
    for (int place = 0; place < 4; ++place)
      bits |= std::to_integer<std::uint32_t>(rest_[place]) << (8 * place);
    rest_ = rest_.subspan(4);
    return static_cast<std::int32_t>(bits);
  }

  Word up_to(Word most) {
    const Word found = word();
    if (found < 0 || found > most) throw Fault("the program has a number that is out of range");
    return found;
  }

  template <class Item>
  std::vector<Item> list(Item (Reader::*read)()) {
    std::vector<Item> items;
    for (Word left = up_to(std::ssize(rest_)); left > 0; --left) items.push_back(std::invoke(read, this));
    return items;
  }

  ByQueue<bool> flags() {
    const Word bits = up_to((1 << queues.size()) - 1);
    ByQueue<bool> result{};
    for (const Queue queue : queues) result[queue] = ((bits >> queue) & 1) != 0;
    return result;
  }

  template <class Work>
  Work work() {
    Fields<Work> fields;
    for (Word& field : fields) field = word();
    return std::bit_cast<Work>(fields);
  }

  Instruction instruction() {
    const Word kind = word();
    Instruction result{.work{}, .waits = flags(), .signals = flags()};
    switch (kind) {
      case 0: result.work = work<Load>(); break;
      case 1: result.work = work<Store>(); break;
      case 2: result.work = work<Multiply>(); break;
      case 3: result.work = work<Compute>(); break;
      default: throw Fault("the program has an instruction of unknown kind " + std::to_string(kind));
    }
    validate(result, constant_lines_, tensor_lines_);
    return result;
  }

  Port port() {
    Port result{word(), up_to(tensor_lines_), Format{up_to(static_cast<Word>(Format::bits32))},
                list(&Reader::word)};
    Word room = (tensor_lines_ - result.address) * line_bytes / lines_of(result.format);
    for (const Word dim : result.shape) room = dim > 0 ? room / dim : 0;
    if (room == 0) throw Fault("the program has a port that is outside its tensors");
    return result;
  }

  Routine routine() {
    const bool is_batched = up_to(1) != 0;
    tensor_lines_ = up_to(dram_lines);
    Routine result{is_batched, tensor_lines_, list(&Reader::port), list(&Reader::port),
                   list(&Reader::instruction)};
    if (result.inputs.empty()) throw Fault("the program has a routine without inputs");
    return result;
  }

  std::span<const std::byte> rest_;
  Word constant_lines_;
  /// The size of the tensor memory of the routine that is being read.
  Word tensor_lines_ = 0;
};

}  // namespace

Word Port::bytes() const {
  Word elements = 1;
  for (const Word dim : shape) elements *= dim;
  return elements * (format == Format::bits32 ? 4 : 1);
}

std::vector<std::byte> encode(const Program& program) {
  Writer writer;
  writer.write(magic);
  writer.write(version);
  writer.write(program);
  return std::move(writer.bytes);
}

Program decode(std::span<const std::byte> bytes, Word constant_lines) {
  return Reader(bytes, constant_lines).program();
}

}  // namespace npu
