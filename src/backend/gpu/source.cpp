// The printer from Kernel IR to OpenCL C and CUDA C++. Vectors are scalarized: each lane of each instruction
// becomes one statement. Only aligned loads and stores stay wide (see `Packet`). As in Kernel IR, signedness
// belongs to operations. All integer variables are unsigned, so overflow wraps instead of being undefined.
#include "backend/gpu/source.hpp"

#include <bit>
#include <cmath>
#include <map>

#include "runtime/devices/device.hpp"
#include "support/containers.hpp"
#include "support/function_ref.hpp"

namespace ingot::gpu {
namespace {

using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

constexpr std::int64_t word_bytes = 4;

std::string type_name(DType dtype, bool keeps_sign = false) {
  static const std::map<std::int64_t, std::string> integers{
      {1, "char"}, {2, "short"}, {4, "int"}, {8, "long"}};
  if (is_float(dtype)) return dtype == DType::f32 ? "float" : "double";
  if (dtype == DType::boolean) return "bool";
  return (keeps_sign && is_signed_integer(dtype) ? "" : "u") + integers.at(size_of(dtype));
}

/// Returns the type that an element has in memory.
std::string element_name(DType dtype) {
  return type_name(dtype == DType::boolean ? DType::u8 : kernel::stored_dtype(dtype));
}

template <class Float, class Bits>
std::string real_literal(Float value, std::string_view type, std::string_view suffix) {
  if (std::isfinite(value)) return fmt::format("{:#}{}", value, suffix);
  return fmt::format("as_{}({:#x}u)", type, std::bit_cast<Bits>(value));
}

std::string literal(const kernel::Instruction& constant) {
  const auto real = std::bit_cast<double>(constant.immediate);
  switch (constant.type.dtype) {
    case DType::boolean: return constant.immediate != 0 ? "true" : "false";
    case DType::f32: return real_literal<float, std::uint32_t>(static_cast<float>(real), "float", "f");
    case DType::f64: return real_literal<double, std::uint64_t>(real, "double", "");
    default: break;
  }
  const std::int64_t bytes = size_of(constant.type.dtype);
  if (bytes >= 4) return fmt::format("{}{}", constant.immediate, bytes == 8 ? "ul" : "u");
  return fmt::format("({}){}", type_name(constant.type.dtype), constant.immediate);
}

/// Adjacent lanes that are loaded or stored in one access of one, two or four 32-bit words.
struct Packet {
  DType dtype;
  std::int64_t bytes;

  /// Whether the lanes can be packed: there are several, each fits in a word, and they fill at least one.
  explicit operator bool() const { return bytes >= 4 && size_of(dtype) <= 4 && lanes() > 1; }
  int lanes() const { return static_cast<int>(bytes / size_of(dtype)); }
  std::string type() const {
    return bytes == word_bytes ? "uint" : fmt::format("uint{}", bytes / word_bytes);
  }

  std::string pack(const std::vector<std::string>& elements) const {
    std::vector<std::string> words(bytes / word_bytes);
    for (int lane = 0; lane < lanes(); ++lane) {
      const auto [word, byte] = std::div(lane * size_of(dtype), word_bytes);
      words[word] +=
          byte == 0 ? fmt::format(fmt::runtime(is_float(dtype) ? "as_uint({})" : "(uint){}"), elements[lane])
                    : fmt::format(" | (uint){} << {}", elements[lane], 8 * byte);
    }
    return words.size() == 1 ? words.front() : fmt::format("make_{}({})", type(), join(words));
  }

  std::string unpack(const std::string& packet, int lane) const {
    const auto [word, byte] = std::div(lane * size_of(dtype), word_bytes);
    const std::string bits = bytes == word_bytes ? packet : packet + "." + "xyzw"[word];
    if (is_float(dtype)) return fmt::format("as_float({})", bits);
    return size_of(dtype) == word_bytes ? bits
                                        : fmt::format("({})({} >> {})", element_name(dtype), bits, 8 * byte);
  }
};

class Printer {
 public:
  explicit Printer(const kernel::Function& kernel) : kernel_(kernel), names_(kernel.instructions.size()) {}

  std::string print(const std::string& kernel_name) && {
    const bool has_thread_blocks = kernel_.threads > 1;
    std::vector<std::string> parameters;
    for (const Id id : part(kernel_.parameters, 0, kernel_.parameters.size() - 1)) {
      const std::string name = assign_names(id).front();
      if (!kernel_[id].type.is_pointer) {
        parameters.push_back("ulong " + name);
        continue;
      }
      parameters.push_back(fmt::format("__global uchar* {0}_buffer, ulong {0}_offset", name));
      line("{0} {1} = ({0})({1}_buffer + {1}_offset);", type_of(id), name);
    }
    names(kernel_.parameters.back()) = {"worker"};
    line("ulong worker = {}(0);", has_thread_blocks ? "get_group_id" : "get_global_id");
    if (!has_thread_blocks) line("if (worker >= workers) return;");
    print(kernel_.body);
    parameters.emplace_back("ulong tasks, ulong workers, __global uint* failure, ulong earlier_failures");
    return fmt::format("KERNEL({}) {}(\n    {}) {{\n{}{}}}\n", runtime::threads_in_block(kernel_.threads),
                       kernel_name, join(parameters, ",\n    "), arrays_, body_);
  }

 private:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    body_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Arguments>(arguments)...) + "\n";
  }

  std::vector<std::string>& names(Id id) { return names_[static_cast<std::size_t>(id)]; }

  /// Gives each lane of a value a new C variable name, and returns those names.
  const std::vector<std::string>& assign_names(Id id) {
    const int lanes = kernel_[id].type.lanes;
    for (int lane = 0; lane < lanes; ++lane)
      names(id).push_back(lanes == 1 ? fmt::format("v{}", values_) : fmt::format("v{}_{}", values_, lane));
    ++values_;
    return names(id);
  }

  /// Returns a pointer's address space qualifier. A derived pointer inherits that of its first pointer
  /// operand.
  std::string space_of(Id id) const {
    const Instruction& instruction = kernel_[id];
    if (instruction.opcode == Opcode::shared) return "__local ";
    if (instruction.opcode == Opcode::local) return "";
    const auto source = std::ranges::find_if(instruction.operands,
                                             [&](Id operand) { return kernel_[operand].type.is_pointer; });
    return source != instruction.operands.end() ? space_of(*source) : "__global ";
  }

  std::string type_of(Id id) const {
    const kernel::Type type = kernel_[id].type;
    return type.is_pointer ? space_of(id) + element_name(type.dtype) + "*" : type_name(type.dtype);
  }

  /// Returns the text of one lane of an operand. A scalar is broadcast to every lane.
  std::string operand(const Instruction& instruction, std::size_t number, int lane = 0) {
    const std::vector<std::string>& lanes = names(instruction.operands[number]);
    return lanes[lanes.size() == 1 ? 0 : lane];
  }

  /// Like `operand`, but casts a signed integer to its signed C type, since all variables are unsigned.
  std::string signed_operand(const Instruction& instruction, std::size_t number, int lane = 0) {
    const kernel::Type type = kernel_[instruction.operands[number]].type;
    const bool is_signed = !type.is_pointer && is_signed_integer(type.dtype);
    return (is_signed ? "(" + type_name(type.dtype, true) + ")" : "") + operand(instruction, number, lane);
  }

  /// Returns the lvalue that one lane of a load or store accesses.
  std::string element(const Instruction& access, int lane) {
    if (lane == 0 || kernel_[access.operands[0]].type.lanes > 1) return "*" + operand(access, 0, lane);
    return fmt::format("{}[{} * {}]", operand(access, 0), signed_operand(access, 1), lane);
  }

  std::string expression(Id id, int lane) {
    const Instruction& instruction = kernel_[id];
    const std::string_view symbol = traits(instruction.opcode).name;
    const auto x = [&](std::size_t number) { return operand(instruction, number, lane); };
    const auto signed_x = [&](std::size_t number) { return signed_operand(instruction, number, lane); };
    const DType dtype = instruction.type.dtype;
    using enum Opcode;
    switch (instruction.opcode) {
      case thread: return "get_local_id(0)";
      case any: return join(names(instruction.operands[0]), " || ");
      case multiply:  // C would multiply small integers as signed ones
        return fmt::format("{}{} * {}", size_of(dtype) < 4 ? "(uint)" : "", x(0), x(1));
      case add:
      case subtract:
      case bit_and:
      case bit_or:
      case bit_xor:
      case shift_left:
      case equal: return fmt::format("{} {} {}", x(0), symbol, x(1));
      case divide:
      case remainder:
      case shift_right:
      case less:
      case less_equal:
      case advance: return fmt::format("{} {} {}", signed_x(0), symbol, signed_x(1));
      case multiply_add: return fmt::format("fma({}, {}, {})", x(0), x(1), x(2));
      case square_root: return fmt::format("sqrt({})", x(0));
      case floor: return fmt::format("floor({})", x(0));
      case round: return fmt::format("rint({})", x(0));
      case select: return fmt::format("{} ? {} : {}", x(0), x(1), x(2));
      case convert:
        return fmt::format("({}){}", instruction.type.is_pointer ? type_of(id) : type_name(dtype, true),
                           signed_x(0));
      case from_half:
      case to_half: return fmt::format("{}({})", symbol, x(0));
      case bitcast: return fmt::format("as_{}({})", type_name(dtype), x(0));
      case load:
        return x(2) == "true" ? element(instruction, lane)
                              : fmt::format("{} ? {} : 0", x(2), element(instruction, lane));
      case read: return x(0);
      case shuffle: return fmt::format("shuffle({}, {})", x(0), instruction.immediate);
      default: broken(fmt::format("a GPU kernel has `{}`", symbol));
    }
  }

  void nested(const kernel::Block& block) {
    ++depth_;
    print(block);
    --depth_;
  }

  void print(const kernel::Block& block) {
    for (const Id id : block) kernel_[id].blocks.empty() ? print_simple(id) : print_control(id);
  }

  /// Returns the lvalue of packet `number` of a wide load or store.
  std::string in_memory(const Instruction& access, const Packet& packet, int number) {
    return fmt::format("(({}{}*){})[{}]", space_of(access.operands[0]), packet.type(), operand(access, 0),
                       number);
  }

  void load_packets(Id id, const Packet& packet) {
    const std::vector<std::string>& lanes = assign_names(id);
    for (int first = 0; first < std::ssize(lanes); first += packet.lanes()) {
      const std::string name = lanes[first] + "_packet";
      line("{} {} = {};", packet.type(), name, in_memory(kernel_[id], packet, first / packet.lanes()));
      for (int i = 0; i < packet.lanes(); ++i)
        line("{} {} = {};", type_of(id), lanes[first + i], packet.unpack(name, i));
    }
  }

  void store_packets(const Instruction& store, const Packet& packet) {
    const std::vector<std::string>& lanes = names(store.operands[3]);
    for (int first = 0; first < std::ssize(lanes); first += packet.lanes()) {
      line("{} = {};", in_memory(store, packet, first / packet.lanes()),
           packet.pack(part(lanes, first, first + packet.lanes())));
    }
  }

  /// Prints a call of a prelude function that returns four lanes at once.
  void call_for_lanes(Id id, const std::string& call) {
    const std::string name = fmt::format("v{}", values_++);
    line("{}4 {} = {};", type_of(id), name, call);
    for (const char lane : std::string_view("xyzw")) names(id).push_back(name + "." + lane);
  }

  void print_control(Id id) {
    const Instruction& instruction = kernel_[id];
    if (instruction.opcode == Opcode::parallel) {
      line("for (ulong {0} = worker; {0} < tasks; {0} += workers) {{", assign_names(id).front());
    } else if (instruction.opcode == Opcode::loop) {
      line("for (ulong {0} = {1}; (long){0} < {2}; ++{0}) {{", assign_names(id).front(),
           operand(instruction, 0), signed_operand(instruction, 1));
    } else if (instruction.opcode == Opcode::branch) {
      line("if ({}) {{", operand(instruction, 0));
    } else {
      line("while (true) {{");
    }
    nested(instruction.blocks.front());
    if (instruction.opcode == Opcode::repeat) line("  if (!{}) break;", operand(instruction, 0));
    if (instruction.opcode == Opcode::branch && !instruction.blocks[1].empty()) line("}} else {{");
    if (instruction.blocks.size() == 2) nested(instruction.blocks[1]);
    line("}}");
  }

  /// Fills in the `abi::Failure`, if this thread is the first to fail.
  void print_failure(const Instruction& instruction) {
    const std::string claim =
        fmt::format("atomic_cmpxchg(failure, 0, (uint)earlier_failures + {})", operand(instruction, 0));
    if (instruction.operands.size() == 1) return line("{};", claim);
    line("if ({} == 0) {{", claim);
    for (const std::size_t word : {1, 2})
      line("  ((__global ulong*)failure)[{}] = {};", word, operand(instruction, word));
    line("}}");
  }

  void print_simple(Id id) {
    const Instruction& instruction = kernel_[id];
    const auto x = [&](std::size_t number, int lane = 0) { return operand(instruction, number, lane); };
    const auto for_lanes = [&](Id value, FunctionRef<void(int)> visit) {
      for (int lane = 0; lane < kernel_[value].type.lanes; ++lane) visit(lane);
    };
    using enum Opcode;
    switch (instruction.opcode) {
      // These instructions print no statement. They only record the text of their lanes.
      case constant: return names(id).push_back(literal(instruction));
      case lane_number:
        return for_lanes(id, [&](int lane) { names(id).push_back(fmt::format("{}ul", lane)); });
      case splat: return for_lanes(id, [&](int) { names(id).push_back(x(0)); });
      case take_lanes:
        return for_lanes(
            id, [&](int lane) { names(id).push_back(x(0, static_cast<int>(instruction.immediate) + lane)); });

      case local:
      case shared:
        arrays_ += fmt::format("  {}{} {}[{}];\n", instruction.opcode == shared ? "SHARED " : "",
                               element_name(instruction.type.dtype), assign_names(id).front(),
                               std::max<std::int64_t>(instruction.immediate, 1));
        return;
      case variable:
        for (const std::string& name : assign_names(id)) line("{} {};", type_of(id), name);
        return;
      case write:
        return for_lanes(instruction.operands[0],
                         [&](int lane) { line("{} = {};", x(0, lane), x(1, lane)); });
      case store:
        if (const Packet packet{kernel_[instruction.operands[3]].type.dtype, instruction.immediate})
          return store_packets(instruction, packet);
        return for_lanes(instruction.operands[3], [&](int lane) {
          line("{}{} = {};", x(2, lane) == "true" ? "" : "if (" + x(2, lane) + ") ",
               element(instruction, lane), x(3, lane));
        });
      case barrier: return line("BARRIER();");
      case async_copy: return line("async_copy<{}>({}, {});", instruction.immediate, x(0), x(1));
      case commit_group: return line("commit_group();");
      case wait_group: return line("wait_group<{}>();", instruction.immediate);
      case ldmatrix:
        return call_for_lanes(id, fmt::format("ldmatrix<{}>({})", instruction.immediate != 0, x(0)));
      case mma:
        return call_for_lanes(
            id,
            fmt::format("mma_{}(make_uint4({}, {}, {}, {}), make_uint2({}, {}), make_float4({}, {}, {}, {}))",
                        static_cast<DType>(instruction.immediate), x(0), x(1), x(2), x(3), x(4), x(5), x(6),
                        x(6, 1), x(7), x(7, 1)));
      case report:
      case leave:
        print_failure(instruction);
        if (instruction.opcode == leave) line("return;");
        return;
      case load:
        if (const Packet packet{instruction.type.dtype, instruction.immediate})
          return load_packets(id, packet);
        [[fallthrough]];
      default:
        assign_names(id);
        for_lanes(id,
                  [&](int lane) { line("{} {} = {};", type_of(id), names(id)[lane], expression(id, lane)); });
    }
  }

  const kernel::Function& kernel_;
  /// The text of each lane of each value.
  std::vector<std::vector<std::string>> names_;
  int values_ = 0;
  std::size_t depth_ = 1;
  /// The declarations of arrays. They are hoisted, because shared memory must be declared in the outermost
  /// scope.
  std::string arrays_;
  std::string body_;
};

}  // namespace

std::string to_source(const std::string& name, const kernel::Function& kernel) {
  return Printer(kernel).print(name);
}

}  // namespace ingot::gpu
