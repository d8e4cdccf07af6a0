// The callbacks of `abi::Host` for a stand-alone library, which take the place of the runtime. They are built
// in Kernel IR, so making a library needs no C compiler. All memory comes from the caller's workspace: first
// the arena, and then a heap with segregated free lists on top of a bump allocator.
#include "backend/standalone/call.hpp"

namespace ingot::standalone {
namespace {

using kernel::Val;

/// Builds one callback, with a method for each. A callback takes the call's state, and then i64 parameters.
class ServiceRoutine : public CallRoutine {
 public:
  ServiceRoutine(const Interface& interface, const cpu::Target& target)
      : CallRoutine(target), interface_(interface) {
    words = code.parameter(kernel::pointer_to(DType::i64));
  }

  void parallel_for() {
    const auto [kernel, arguments, tasks] = parameters<3>();
    const Val pool = get(offsetof(CallState, pool));
    code.when((pool == 0) | (tasks < 2),
              [&] { leave(code.call(DType::i32, kernel, {pointer(arguments), word(0), tasks, word(0)})); });
    leave(
        code.call(DType::i32, member(pool, 0), {pointer(pool), pointer(kernel), pointer(arguments), tasks}));
  }

  void stoppable_for() {
    const auto [kernel, arguments, tasks, work] = parameters<4>();
    code.when(code.call(DType::i64, routine("poll"), {words}) == 0,
              [&] { leave(code.integer(DType::i32, abi::stopped)); });
    leave(code.call(DType::i32, routine("parallel_for"), {words, kernel, arguments, tasks}));
  }

  void poll() {
    const Val flag = get(offsetof(CallState, stop));
    code.when(flag != 0, [&] {
      code.when(code.load(code.as_pointer(flag, DType::i32), 0) != 0, [&] {
        set_failure(stopped, text("the run was stopped"));
        leave(word(0));
      });
    });
    leave(word(1));
  }

  void workspace() {
    const auto [bytes] = parameters<1>();
    set(offsetof(CallState, arena_bytes), bytes);
    leave(bump_allocate(bytes, "the workspace is too small for these dims and workers"));
  }

  void output() {
    const auto [index, shape] = parameters<2>();
    const Val output_pointers = get(offsetof(CallState, outputs)) + index * (2 * word_bytes);
    for (std::size_t i = 0; i < interface_.outputs.size(); ++i) {
      const Port& port = interface_.outputs[i];
      if (!port.depends_on_data) continue;
      code.when(index == i, [&] {
        Val bytes = word(size_of(port.type.dtype));
        for (std::size_t axis = 0; axis < port.type.rank(); ++axis) {
          const Val extent = read(shape + axis * word_bytes);
          write(read(output_pointers + word_bytes) + axis * word_bytes, extent);
          bytes = bytes * extent;
        }
        const Val memory = code.call(DType::i64, routine("allocate"), {words, bytes});
        set_member(read(output_pointers), 0, memory);
        leave(memory);
      });
    }
    // The caller may pass null for an empty output. Returning null means failure, so another address stands
    // in.
    const Val memory = read(output_pointers);
    leave(kernel::select(memory == 0, get(offsetof(CallState, free)), memory));
  }

  /// Builds the allocator. A block is one 64-byte line that ends in the header, followed by the data. The
  /// number of data lines is rounded up to three significant bits, which gives the size class.
  void allocate() {
    const auto [bytes] = parameters<1>();
    const std::string out_of_memory_message = "the workspace is too small for what this data needs";
    refuse_unless((bytes >= 0) & (bytes < std::int64_t{1} << 48), out_of_memory_message);
    const kernel::Variable lines = code.variable(max((bytes + (abi::alignment - 1)) / abi::alignment, 1));
    const kernel::Variable shift = code.variable(word(0));
    code.repeat([&] { return lines.get() > 7; },
                [&] {
                  lines.set((lines.get() + 1) >> 1);
                  shift.set(shift.get() + 1);
                });
    const Val list = get(offsetof(CallState, free_lists)) + (4 * shift.get() + lines.get()) * word_bytes;
    const kernel::Variable memory = code.variable(read(list));
    code.branch(
        memory.get() != 0, [&] { write(list, read(memory.get())); },
        [&] {
          memory.set(
              bump_allocate(((lines.get() << shift.get()) + 1) * abi::alignment, out_of_memory_message) +
              abi::alignment);
        });
    write(in_header(memory.get(), offsetof(abi::Header, for_host)), list);
    write(in_header(memory.get(), offsetof(abi::Header, values)), 0);
    write(in_header(memory.get(), offsetof(abi::Header, count)), 1);
    leave(memory.get());
  }

  /// Builds the callback that drops a reference. It frees without recursion: dead blocks form a worklist that
  /// is linked through their reference count fields.
  void release() {
    const auto [memory] = parameters<1>();
    const kernel::Variable dead = code.variable(word(0));
    const auto drop = [&](Val block) {
      code.when(block != 0, [&] {
        const Val count = in_header(block, offsetof(abi::Header, count));
        const Val references_left = read(count) - 1;
        write(count, kernel::select(references_left == 0, dead.get(), references_left));
        dead.set(kernel::select(references_left == 0, block, dead.get()));
      });
    };
    drop(memory);
    code.repeat([&] { return dead.get() != 0; },
                [&] {
                  const Val block = dead.get();
                  dead.set(read(in_header(block, offsetof(abi::Header, count))));
                  const Val values = read(in_header(block, offsetof(abi::Header, values)));
                  code.loop(code.symbol_for(values, 0, dim_range.high), [&](const Dim& value) {
                    drop(read(block + code.value(value) * sizeof(abi::Value)));
                  });
                  const Val list = read(in_header(block, offsetof(abi::Header, for_host)));
                  write(block, read(list));
                  write(list, block);
                });
  }

  void fail() { set_failure(failed_check, parameters<4>().front()); }

  void fail_index() {
    const auto [message, index, extent] = parameters<3>();
    set_failure(failed_check, message);
    set(offsetof(CallState, bad_index), index);
    set(offsetof(CallState, axis_size), extent);
  }

  /// Runs a function on the caller's own stack, limited to the job's `stack_bytes`.
  void run_on_deep_stack() {
    const auto [function, state] = parameters<2>();
    set(offsetof(abi::Call, stack_floor), convert(words, DType::i64) - get(offsetof(CallState, stack_bytes)));
    leave(convert(code.call(DType::i32, function, {words, pointer(state)}) == 0, DType::i64));
  }

  /// Fails the call when recursion reaches the stack limit, since a library cannot grow its stack.
  void lower_floor() {
    set_failure(failed_check, text("the recursion is too deep for the job's stack_bytes"));
    leave(word(0));
  }

 private:
  template <std::size_t count>
  std::array<Val, count> parameters() {
    std::array<Val, count> values;
    for (Val& value : values) value = code.parameter({DType::i64});
    return values;
  }

  static Val in_header(Val memory, std::size_t offset) { return memory - (sizeof(abi::Header) - offset); }

  void refuse_unless(Val is_possible, const std::string& message) {
    code.when(~is_possible, [&] {
      set_failure(out_of_memory, text(message));
      leave(word(0));
    });
  }

  /// Takes `bytes` from the free part of the workspace, or fails with the message `out_of_memory_message`.
  Val bump_allocate(Val bytes, const std::string& out_of_memory_message) {
    const Val start = get(offsetof(CallState, free));
    refuse_unless((bytes >= 0) & (bytes <= get(offsetof(CallState, end)) - start), out_of_memory_message);
    set(offsetof(CallState, free), start + bytes);
    return start;
  }

  const Interface& interface_;
};

}  // namespace

std::vector<Service> make_services(const Interface& interface, const cpu::Target& target) {
  std::vector<Service> services;
  const auto add = [&](std::size_t offset, const char* name, void (ServiceRoutine::*build)()) {
    ServiceRoutine routine(interface, target);
    (routine.*build)();
    services.push_back({offset, std::move(routine).finish(name, cpu::Routine::Role::part)});
  };
  add(offsetof(abi::Host, parallel_for), "parallel_for", &ServiceRoutine::parallel_for);
  add(offsetof(abi::Host, workspace), "workspace", &ServiceRoutine::workspace);
  add(offsetof(abi::Host, output), "output", &ServiceRoutine::output);
  add(offsetof(abi::Host, fail), "fail", &ServiceRoutine::fail);
  add(offsetof(abi::Host, stoppable_for), "stoppable_for", &ServiceRoutine::stoppable_for);
  add(offsetof(abi::Host, poll), "poll", &ServiceRoutine::poll);
  add(offsetof(abi::Host, fail_index), "fail_index", &ServiceRoutine::fail_index);
  if (interface.heap_bytes) {
    add(offsetof(abi::Host, allocate), "allocate", &ServiceRoutine::allocate);
    add(offsetof(abi::Host, release), "release", &ServiceRoutine::release);
  }
  if (interface.has_functions) {
    add(offsetof(abi::Host, run_on_deep_stack), "run_on_deep_stack", &ServiceRoutine::run_on_deep_stack);
    add(offsetof(abi::Host, lower_floor), "lower_floor", &ServiceRoutine::lower_floor);
  }
  return services;
}

}  // namespace ingot::standalone
