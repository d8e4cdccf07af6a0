// Builds, in Kernel IR, the functions that a library's header declares. A run function validates its
// arguments, fills in a `CallState` and calls the model's entry point.
#include "backend/standalone/call.hpp"

namespace ingot::standalone {
namespace {

using kernel::Val;

/// The members of `ingot_job`, in order.
struct JobMember {
  enum : std::uint8_t { workspace, workspace_bytes, pool, stack_bytes, error, stop, bad_index };
};
/// The position of the worker count among the members of `ingot_pool`.
constexpr std::int64_t workers_member = 1;

/// Returns the stack that recursion may use if the job sets no limit. WebAssembly's linkers give the whole
/// stack 64 KiB, unless they are told otherwise.
std::int64_t default_stack_bytes(const cpu::Target& target) {
  if (target.is_microcontroller()) return 4 << 10;
  return target.architecture == cpu::Architecture::wasm32 ? 32 << 10 : 256 << 10;
}

class ExportedRoutine : public CallRoutine {
 public:
  ExportedRoutine(const Interface& interface, const cpu::Target& target, const std::vector<Service>& services,
                  const WeightsTag& tag)
      : CallRoutine(target),
        interface_(interface),
        services_(services),
        tag_(tag),
        default_stack_bytes_(default_stack_bytes(target)) {
    words = code.local(DType::i64, sizeof(CallState) / word_bytes);
  }

  void init() {
    const Val address = pointer_parameter();
    code.when(address == 0, [&] { leave(code.integer(DType::i32, bad_argument)); });
    const Val state = pointer(address);
    const Val initial_values = pointer(data(initial_state_name));
    std::int64_t start = 0;
    for (const StateMember& variable : interface_.variables) {
      const std::int64_t period = std::ssize(variable.initial);
      if (period == 0) continue;
      code.loop(variable.port.type.bytes(), [&](const Dim& byte) {
        code.store(state, byte + variable.port.state_offset.value(),
                   code.load(initial_values, byte % period + start));
      });
      start += period;
    }
    leave(code.integer(DType::i32, ok));
  }

  void run(std::int64_t workspace_bytes) {
    declare_inputs_and_outputs();
    declare_seed();
    const Val workspace = pointer_parameter();
    declare_weights();
    set(offsetof(CallState, stop), 0);
    leave(run_model(workspace, word(workspace_bytes), word(0), word(0)));
  }

  void run_with() {
    declare_dims();
    declare_inputs_and_outputs();
    declare_seed();
    const Val job = pointer_parameter();
    declare_weights();
    set(offsetof(CallState, stop), member(job, JobMember::stop));
    set(offsetof(CallState, bad_index), -1);
    set(offsetof(CallState, axis_size), -1);
    const Val status = run_model(member(job, JobMember::workspace), member(job, JobMember::workspace_bytes),
                                 member(job, JobMember::pool), member(job, JobMember::stack_bytes));
    set_member(job, JobMember::error, get(offsetof(CallState, error)));
    code.when(status != 0, [&] {
      const Val report = address_of_member(job, JobMember::bad_index);
      write(report, get(offsetof(CallState, bad_index)));
      write(report + word_bytes, get(offsetof(CallState, axis_size)));
    });
    leave(status);
  }

  /// Builds `NAME_workspace_bytes`. The entry point checks the dims and requests its arena before it reads
  /// any tensor, so this runs it with a workspace of negative size, and records how much it requests.
  void workspace_bytes() {
    declare_dims();
    const Val workers = size_parameter();
    require((workers > 0) & (workers < 1 << 20), "");
    set(offsetof(abi::Call, workers), workers);
    set(offsetof(CallState, arena_bytes), -1);
    set(offsetof(CallState, free), 0);
    set(offsetof(CallState, end), -1);
    call_entry();
    code.bind(instr::workers(), workers);
    const Val arena = get(offsetof(CallState, arena_bytes));
    const Dim rest = round_up(interface_.heap_bytes.value_or(0), abi::alignment) + interface_.staging_bytes();
    const Val total = max(arena + code.value(rest), abi::alignment);
    leave(as_size(kernel::select(arena < 0, 0, total)));
  }

  void output_shapes() {
    declare_dims();
    const Val shapes = code.parameter(kernel::pointer_to(DType::i64));
    std::int64_t position = 0;
    for (const Port& port : interface_.symbolic_outputs()) {
      for (const Dim& dim : port.type.shape) code.store(shapes, position++, code.value(dim));
    }
    leave(convert(check_requirements(), DType::i32));
  }

 private:
  struct Condition {
    Val holds;
    std::string message;
    Status status;
  };

  /// Records a condition on the arguments, which `check_requirements` later tests.
  void require(Val holds, std::string message, Status status = bad_argument) {
    requirements_.push_back({holds, std::move(message), status});
  }

  Val check_requirements() {
    set(offsetof(CallState, status), static_cast<int>(ok));
    set(offsetof(CallState, error), 0);
    for (const Condition& requirement : requirements_)
      code.when(~requirement.holds, [&] { set_failure(requirement.status, text(requirement.message)); });
    return get(offsetof(CallState, status));
  }

  void declare_dims() {
    if (interface_.is_fixed()) return;
    const Val dims = code.parameter(kernel::pointer_to(DType::i64));
    for (std::size_t i = 0; i < interface_.dim_members.size(); ++i) {
      const auto& [symbol, identifier, base] = interface_.dim_members[i];
      const Val value = base ? code.load(dims, *base) + code.load(dims, i) : code.load(dims, i);
      require((value >= 0) & (value <= abi::largest_dim),
              fmt::format("the dim {} is negative or too large", identifier));
      code.bind(symbol, value);
    }
    set(offsetof(abi::Call, dims),
        array_of(mapped(interface_.symbols, [&](const Dim& symbol) { return code.value(symbol); })));
  }

  Val array_of(const std::vector<Val>& values) {
    const Val array = code.local(DType::i64, std::max<std::size_t>(values.size(), 1));
    for (std::size_t i = 0; i < values.size(); ++i) code.store(array, i, values[i]);
    return array;
  }

  void declare_inputs_and_outputs() {
    if (!interface_.variables.empty()) {
      state_ = pointer_parameter();
      require(state_ != 0, "the state is null");
    }
    const auto declare_port = [&](const Port& port) {
      // `stage_variables` moves an output from here to the workspace.
      if (port.state_offset) return state_ + *port.state_offset;
      const Val address = pointer_parameter();
      const Val bytes = port.depends_on_data ? word(1) : code.value(port.type.bytes());
      require((address != 0) | (bytes == 0), port.identifier + " is null");
      return address;
    };
    set(offsetof(abi::Call, inputs), array_of(mapped(interface_.inputs, declare_port)));
    std::vector<Val> outputs;
    for (const Port& port : interface_.outputs) {
      outputs.push_back(declare_port(port));
      outputs.push_back(port.depends_on_data ? declare_port(port) : word(0));
    }
    set(offsetof(CallState, outputs), array_of(outputs));
  }

  /// Declares the seed parameter. A run draws the same numbers as the first run of a module with that seed.
  void declare_seed() {
    if (!interface_.takes_seed) return;
    const Val seed = code.parameter({DType::i64});
    set(offsetof(abi::Call, random_keys.fresh), seed);
    set(offsetof(abi::Call, random_keys.repeatable), seed);
  }

  void declare_weights() {
    if (interface_.settings.embeds_weights) return set(offsetof(abi::Call, weights), data(weights_name));
    const Val file = pointer_parameter();
    const kernel::Variable has_our_tag = code.variable(is_aligned(file));
    code.when(has_our_tag.get(), [&] {
      for (std::size_t i = 0; i < tag_.size(); ++i)
        has_our_tag.set(has_our_tag.get() & (read(file + i * word_bytes) == tag_[i]));
    });
    require(has_our_tag.get(), "the weights are not this library's, or are not aligned to 64 bytes");
    set(offsetof(abi::Call, weights), file + abi::alignment);
  }

  Val run_model(Val workspace, Val bytes, Val pool, Val stack_bytes) {
    require(is_aligned(workspace), "the workspace is null, or is not aligned to 64 bytes");
    if (!interface_.variables.empty()) stage_variables(workspace, bytes);
    set(offsetof(CallState, free), workspace + interface_.staging_bytes());
    set(offsetof(CallState, end), workspace + bytes);
    set(offsetof(CallState, pool), pool);
    set(offsetof(abi::Call, workers), 1);
    code.when(pool != 0, [&] { set(offsetof(abi::Call, workers), member(pool, workers_member)); });
    require(get(offsetof(abi::Call, workers)) > 0, "the pool has no workers");
    set(offsetof(CallState, stack_bytes),
        kernel::select(stack_bytes == 0, default_stack_bytes_, stack_bytes));
    if (interface_.heap_bytes) {
      const Val lists = code.local(DType::i64, size_classes);
      code.loop(size_classes, [&](const Dim& size) { code.store(lists, size, word(0)); });
      set(offsetof(CallState, free_lists), lists);
    }
    call_entry();
    if (!interface_.variables.empty())
      code.when(get(offsetof(CallState, status)) == 0, [&] { commit_variables(workspace); });
    return convert(get(offsetof(CallState, status)), DType::i32);
  }

  /// Redirects the variables' next values to the start of the workspace, so that a run which fails leaves the
  /// state as it was.
  void stage_variables(Val workspace, Val bytes) {
    require(bytes >= interface_.staging_bytes(), "the workspace is too small for the state", out_of_memory);
    for (std::size_t i = 0; i < interface_.outputs.size(); ++i) {
      if (const auto offset = interface_.outputs[i].state_offset)
        write(get(offsetof(CallState, outputs)) + i * 2 * word_bytes, workspace + *offset);
    }
  }

  void commit_variables(Val workspace) {
    const Val to = pointer(state_);
    code.copy_bytes(to, pointer(workspace), interface_.state_bytes);
  }

  /// Fills in the table of callbacks, and calls the entry point if the arguments are valid.
  void call_entry() {
    set(offsetof(abi::Call, host), code.address(words, offsetof(CallState, host) / word_bytes));
    for (const Service& service : services_)
      set(offsetof(CallState, host) + service.offset, routine(service.routine.name));
    code.when(check_requirements() == 0, [&] { code.call(DType::i32, routine(abi::entry_name), {words}); });
  }

  const Interface& interface_;
  const std::vector<Service>& services_;
  const WeightsTag& tag_;
  std::int64_t default_stack_bytes_;
  /// The conditions that the arguments must satisfy, each with its error.
  std::vector<Condition> requirements_;
  /// The address of the caller's state, if there are variables.
  Val state_;
};

}  // namespace

std::vector<cpu::Routine> make_exports(const Interface& interface, const cpu::Target& target,
                                       const std::vector<Service>& services, const WeightsTag& tag,
                                       std::int64_t fixed_workspace_bytes) {
  std::vector<cpu::Routine> routines;
  const auto add = [&](std::string_view name, const auto& build) {
    ExportedRoutine routine(interface, target, services, tag);
    std::invoke(build, routine);
    routines.push_back(std::move(routine).finish(fmt::format("{}_{}", interface.settings.name, name),
                                                 cpu::Routine::Role::entry));
  };
  if (!interface.variables.empty()) add("init", &ExportedRoutine::init);
  if (interface.is_fixed()) add("run", [&](ExportedRoutine& routine) { routine.run(fixed_workspace_bytes); });
  add("run_with", &ExportedRoutine::run_with);
  add("workspace_bytes", &ExportedRoutine::workspace_bytes);
  if (!interface.symbolic_outputs().empty()) add("output_shapes", &ExportedRoutine::output_shapes);
  return routines;
}

}  // namespace ingot::standalone
