// The part of `Builder` that emits instructions and control flow. `emit` deduplicates each pure instruction,
// and places it in the innermost of its operands' scopes.
#include "ir/kernel/builder.hpp"

#include <bit>
#include <limits>

namespace ingot::kernel {

Val Variable::get() const { return cell_.builder().emit(Opcode::read, cell_.type(), {cell_}); }

void Variable::set(Val value) const {
  cell_.builder().emit(Opcode::write, {}, {cell_, value.as(cell_.builder(), cell_.type())});
}

Builder::Builder(Processor processor) : processor_(processor) { scopes_.push_back({serials_++, {}}); }

Function Builder::finish() && {
  function_.body = std::move(scopes_.front().block);
  return std::move(function_);
}

Val Builder::create(Instruction instruction, std::size_t depth) {
  const auto id = static_cast<Id>(function_.instructions.size());
  function_.instructions.push_back(std::move(instruction));
  owning_scopes_.push_back({depth, depth < scopes_.size() ? scopes_[depth].serial : serials_});
  return {*this, id};
}

Val Builder::emit(Opcode opcode, Type type, const std::vector<Val>& operands, std::int64_t immediate,
                  std::string text, std::vector<int> picks) {
  std::vector<Id> ids = mapped(operands, [](Val operand) { return operand.id(); });
  std::size_t depth = scopes_.size() - 1;
  if (is_pure(opcode)) {
    const auto [entry, is_new] = pure_values_.try_emplace(
        {opcode, type.dtype, type.lanes, type.is_pointer, ids, immediate, text, picks},
        static_cast<Id>(function_.instructions.size()));
    if (!is_new) return {*this, entry->second};
    depth = 0;
    for (const Val operand : operands) depth = std::max(depth, depth_of(operand));
    invariant(depth < scopes_.size(), "a kernel uses a value outside its scope");
  }
  const Val result =
      create({opcode, type, std::move(ids), immediate, std::move(text), std::move(picks)}, depth);
  scopes_[depth].block.push_back(result.id());
  return result;
}

bool Builder::is_visible(Val value) const {
  const ScopeId owner = owning_scopes_[static_cast<std::size_t>(value.id())];
  return owner.depth < scopes_.size() && scopes_[owner.depth].serial == owner.serial;
}

Val Builder::parameter(Type type, std::int64_t alignment) {
  const Val result = create({Opcode::parameter, type}, 0);
  function_.parameters.push_back(result.id());
  alignments_[result.id()] = alignment;
  return result;
}

Val Builder::integer(DType dtype, std::int64_t value) {
  if (is_float(dtype)) return real(dtype, static_cast<double>(value));
  const auto wrap = [&]<class T>(T) { return static_cast<std::int64_t>(static_cast<T>(value)); };
  return emit(Opcode::constant, {arithmetic_dtype(dtype)}, {},
              with_native_type(arithmetic_dtype(dtype), wrap));
}

Val Builder::real(DType dtype, double value) {
  invariant(is_float(dtype), "a floating-point literal is used with an integer dtype");
  return emit(Opcode::constant, {arithmetic_dtype(dtype)}, {}, std::bit_cast<std::int64_t>(value));
}

std::optional<std::int64_t> Builder::constant_of(Val value) const {
  const Instruction* source = &instruction(value);
  if (source->opcode == Opcode::splat) source = &function_[source->operands[0]];
  return source->opcode == Opcode::constant ? std::optional(source->immediate) : std::nullopt;
}

Variable Builder::variable(Val initial) {
  const Variable result(emit(Opcode::variable, initial.type(), {}));
  result.set(initial);
  return result;
}

Val Builder::local(DType dtype, std::int64_t elements) {
  return emit(Opcode::local, pointer_to(dtype), {}, elements);
}

Val Builder::shared(DType dtype, std::int64_t elements) {
  const Val memory = create({Opcode::shared, pointer_to(dtype), {}, elements}, 0);
  scopes_.front().block.push_back(memory.id());
  alignments_[memory.id()] = widest_access;
  return memory;
}

Val Builder::as_pointer(Val address, DType dtype) {
  if (address.type() == pointer_to(dtype)) return address;
  const Val pointer = emit(Opcode::convert, pointer_to(dtype), {address});
  alignments_[pointer.id()] = alignment_of(address);
  return pointer;
}

std::optional<Val> Builder::bits_of(Val value, DType narrow) const {
  const auto found = bits_.find({value.id(), narrow});
  return found != bits_.end() ? std::optional(found->second) : std::nullopt;
}

Block Builder::scoped(Body body) {
  scopes_.push_back({serials_++, {}});
  body();
  Block block = std::move(scopes_.back().block);
  scopes_.pop_back();
  return block;
}

void Builder::emit_counted_loop(Opcode opcode, const std::vector<Val>& bounds, const Dim& extent,
                                LoopBody body) {
  // The counter belongs to the scope that is about to open.
  const Val counter =
      create({opcode, {}, mapped(bounds, [](Val bound) { return bound.id(); })}, scopes_.size());
  Block block = scoped([&] { body(symbol_for(counter, 0, extent - 1)); });
  function_.instructions[static_cast<std::size_t>(counter.id())].blocks = {std::move(block)};
  scopes_.back().block.push_back(counter.id());
}

void Builder::emit_control(Opcode opcode, Val condition, std::vector<Block> blocks) {
  const Val statement = emit(opcode, {}, {condition});
  function_.instructions[static_cast<std::size_t>(statement.id())].blocks = std::move(blocks);
}

void Builder::loop(const Dim& extent, LoopBody body) {
  if (extent == 1) return body(0);
  if (extent.range().high > 0) emit_counted_loop(Opcode::loop, {value(0), value(extent)}, extent, body);
}

void Builder::interleaved_loop(const Dim& extent, std::int64_t unroll_factor, LoopBody body) {
  const Dim whole = extent / unroll_factor;
  loop(whole, [&](const Dim& group) {
    interleave(unroll_factor, [&](std::int64_t step) { body(group * unroll_factor + step); });
  });
  loop(extent % unroll_factor, [&](const Dim& step) { body(whole * unroll_factor + step); });
}

void Builder::interleave(std::int64_t steps, FunctionRef<void(std::int64_t)> body) {
  const std::size_t start = scopes_.back().block.size();
  std::vector<std::size_t> ends;
  for (std::int64_t step = 0; step < steps; ++step) {
    body(step);
    ends.push_back(scopes_.back().block.size());
  }
  Block& block = scopes_.back().block;
  const std::span built(block.begin() + start, block.end());
  if (std::ranges::any_of(built, [&](Id id) { return !function_[id].blocks.empty(); })) return;

  // Each instruction is ranked after the previous one of its copy and after its operands, and then sorted by
  // rank.
  std::map<Id, std::size_t> ranks;
  for (std::size_t i = start, rank = 0; i < block.size(); ++i, ++rank) {
    if (contains(ends, i)) rank = 0;
    for (const Id operand : function_[block[i]].operands) {
      if (ranks.contains(operand)) rank = std::max(rank, ranks[operand] + 1);
    }
    ranks[block[i]] = rank;
  }
  std::ranges::sort(built, {}, [&](Id id) { return std::pair(ranks[id], id); });
}

void Builder::nest(const Shape& extents, FunctionRef<void(const Index&)> body) {
  if (extents.empty()) return body({});
  loop(extents.front(), [&](const Dim& outer) {
    nest(part(extents, 1, extents.size()), [&](const Index& inner) { body(joined({outer}, inner)); });
  });
}

void Builder::parallel(const Shape& extents, FunctionRef<void(const Index&)> body) {
  invariant(scopes_.size() == 1, "a parallel loop is inside another loop");
  tasks_ = product(extents);
  if (tasks_ == 0) return;
  emit_counted_loop(Opcode::parallel, {value(tasks_)}, tasks_, [&](const Dim& task) {
    // Plain symbols make simpler addresses than the quotients that they stand for.
    Index index = unflatten(task, extents);
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      index[axis] = symbol_for(value(index[axis]), 0, extents[axis] - 1);
    }
    body(index);
  });
}

void Builder::repeat(FunctionRef<Val()> condition, Body body) {
  Val holds;
  Block head = scoped([&] { holds = condition(); });
  emit_control(Opcode::repeat, holds, {std::move(head), scoped(body)});
}

void Builder::branch(Val condition, Body if_true, Body if_false) {
  if (const auto known = constant_of(condition)) return *known != 0 ? if_true() : if_false();
  emit_control(Opcode::branch, condition, {scoped(if_true), scoped(if_false)});
}

void Builder::when(Val condition, Body body) {
  const VectorState outer = vector_;
  if (condition.lanes() > 1) {
    if (outer.mask) condition = condition & *outer.mask;
    vector_.mask = condition;
    vector_.active.reset();
  }
  branch(any(condition), body, [] {});
  vector_ = outer;
}

void Builder::fail_unless(Val condition, const std::string& failure, Opcode on_failure) {
  std::vector<std::string>& failures = function_.failures;
  if (!contains(failures, failure)) failures.push_back(failure);
  const Val status = integer(DType::i32, std::ranges::find(failures, failure) - failures.begin() + 1);
  when(~condition, [&] { emit(on_failure, {}, {status}); });
}

std::int32_t Builder::add_failure(std::string message) {
  function_.failures.push_back(std::move(message));
  return static_cast<std::int32_t>(function_.failures.size());
}

void Builder::check_index(Val is_inside, Val index, Val extent, std::int32_t status, Opcode on_failure) {
  when(~is_inside, [&] {
    // Pure values are hoisted as far as possible. Reading through a variable keeps these on the failure path.
    Val bad_index = convert(variable(index).get(), DType::i64);
    if (bad_index.lanes() > 1) {
      const Val lowest = integer(DType::i64, std::numeric_limits<std::int64_t>::min());
      bad_index = fold_lanes(in_active_lanes(bad_index, lowest), [](Val a, Val b) { return max(a, b); });
    }
    emit(on_failure, {}, {integer(DType::i32, status), bad_index, extent});
  });
}

Val Builder::address_of(Opcode opcode, const std::string& name, std::int64_t immediate) {
  return convert(emit(opcode, pointer_to(DType::u8), {}, immediate, name), DType::i64);
}

Val Builder::call(DType result, Val function, const std::vector<Val>& arguments) {
  return emit(Opcode::call, {result}, joined({as_pointer(function, DType::u8)}, arguments));
}

Dim Builder::thread_in_block(std::int64_t threads) {
  function_.threads = threads;
  return threads == 1 ? 0 : symbol_for(emit(Opcode::thread, {DType::i64}, {}), 0, threads - 1);
}

Val Builder::first_lanes(int width, const Dim& count) {
  const Val numbers = convert(emit(Opcode::lane_number, {DType::i64, width}, {}), DType::i32);
  return numbers < convert(value(count), DType::i32);
}

void Builder::lanes(int width, const Dim& count, LoopBody body) {
  invariant(vector_.width == 1, "vectors are nested");
  if (width == 1) return body(0);
  const Val numbers = emit(Opcode::lane_number, {DType::i64, width}, {});
  const Dim lane = Dim::symbol(fmt::format("#{}", bindings_.size()), 0, count - 1);
  bind(lane, numbers);
  vector_ = {width, lane, std::nullopt, count};
  if (count != width) vector_.mask = first_lanes(width, count);
  body(lane);
  vector_ = {};
}

void Builder::vector_loop(const Dim& extent, int width, LoopBody body) {
  const Dim whole = extent / width;
  loop(whole, [&](const Dim& step) { lanes(width, [&](const Dim& lane) { body(step * width + lane); }); });
  if (const Dim rest = extent - whole * width; rest != 0) {
    when(all_nonnegative({rest - 1}),
         [&] { lanes(width, rest, [&](const Dim& lane) { body(whole * width + lane); }); });
  }
}

Val Builder::in_active_lanes(Val value, Val otherwise) {
  return vector_.mask ? select(*vector_.mask, value, otherwise) : value;
}

}  // namespace ingot::kernel
