// The part of `Builder` that lowers dims to integer arithmetic, and to the addresses of loads and stores. A
// vector access is classified by how its offset depends on the lane:
//
//   x[i]            uniform: one scalar access
//   x[i + lane]     contiguous
//   x[3 * lane]     strided
//   x[lane / 4]     on a CPU, a load may be a few broadcasts and blends
//   anything else   a gather or a scatter
#include <algorithm>
#include <numeric>

#include "ir/kernel/builder.hpp"

namespace ingot::kernel {

void Builder::bind(const Dim& symbol, Val value) { bindings_[symbol.name()] = value; }

Dim Builder::symbol_for(Val value, std::int64_t low, const Dim& high) {
  if (high == low) return low;
  Dim symbol = Dim::symbol(fmt::format("#{}", bindings_.size()), low, high);
  bind(symbol, value);
  return symbol;
}

Val Builder::value(const Atom& atom) {
  using enum Atom::Kind;
  if (atom.kind == symbol) {
    const auto binding = bindings_.find(atom.name);
    if (binding == bindings_.end()) broken(fmt::format("the symbol {} has no value", spell_name(atom.name)));
    return binding->second;
  }
  const DType dtype = dtype_for(atom.left) == dtype_for(atom.right) ? dtype_for(atom.left) : DType::i64;
  const Val left = convert(value(atom.left), dtype);
  const Val right = convert(value(atom.right), dtype);
  if (atom.kind == minimum) return min(left, right);
  if (atom.kind == maximum) return max(left, right);
  if (left.lanes() > 1) ++scattered_accesses_;
  if (surely_at_most(0, atom.left) && surely_at_most(0, atom.right)) {
    const DType unsigned_dtype = integer_dtype(traits(dtype).bytes, false);
    const Val dividend = bitcast(left, unsigned_dtype);
    const Val divisor = atom.right.is_constant() ? atom.right.value() : bitcast(right, unsigned_dtype);
    return bitcast(atom.kind == quotient ? dividend / divisor : dividend % divisor, dtype);
  }
  // Dims divide towards minus infinity and Kernel IR towards zero, so a result that rounded up is corrected.
  const Val rest = left % right;
  const Val rounded_up = (rest != 0) & ((rest ^ right) < 0);
  return atom.kind == quotient ? left / right - convert(rounded_up, dtype)
                               : select(rounded_up, rest + right, rest);
}

/// A GPU uses i32 if the dim fits, because each 64-bit operation takes it several instructions. The terms may
/// wrap around, as long as their sum fits.
DType Builder::dtype_for(const Dim& dim) const {
  if (processor_ == Processor::cpu) return DType::i64;
  const Range range = dim.range();
  return std::in_range<std::int32_t>(range.low) && std::in_range<std::int32_t>(range.high) ? DType::i32
                                                                                           : DType::i64;
}

std::vector<Val> Builder::addends(const Dim& dim, DType dtype) {
  const auto outermost_first = [&](std::vector<Val>& values) {
    std::ranges::sort(values, {},
                      [&](Val value) { return std::tuple(value.lanes(), depth_of(value), value.id()); });
  };
  std::vector<Val> sum;
  for (const Monomial& term : dim.terms()) {
    std::vector<Val> factors =
        mapped(term.factors, [&](const auto& atom) { return convert(value(*atom), dtype); });
    if (term.coefficient != 1) factors.push_back(integer(dtype, term.coefficient));
    outermost_first(factors);
    Val product = factors.front();
    for (std::size_t i = 1; i < factors.size(); ++i) product = product * factors[i];
    sum.push_back(product);
  }
  outermost_first(sum);
  // The constant comes last, so that neighbouring accesses share a base address and differ in a displacement.
  if (dim.constant_term() != 0 || sum.empty()) sum.push_back(integer(dtype, dim.constant_term()));
  return sum;
}

Val Builder::value(const Dim& dim) {
  if (dim.is_constant()) return integer(DType::i64, dim.value());
  const std::vector<Val> terms = addends(dim, dtype_for(dim));
  return convert(std::accumulate(terms.begin() + 1, terms.end(), terms.front()), DType::i64);
}

Val Builder::all_nonnegative(const std::vector<Dim>& dims) {
  std::optional<Val> all;
  for (const Dim& dim : dims) {
    const Proof proof = prove_at_most(0, dim);
    if (proof == Proof::no) return integer(DType::boolean, 0);
    if (proof == Proof::unknown) all = all ? *all & (value(dim) >= 0) : value(dim) >= 0;
  }
  return all ? *all : integer(DType::boolean, 1);
}

bool Builder::varies(const Dim& dim) {
  return std::ranges::any_of(symbols_of(dim), [&](const Dim& symbol) { return value(symbol).lanes() > 1; });
}

std::int64_t Builder::alignment_of(Val pointer) const {
  const auto found = alignments_.find(pointer.id());
  return found != alignments_.end() ? found->second : 1;
}

Val Builder::address(Val pointer, const Dim& offset) {
  if (offset == 0) return pointer;
  const std::int64_t alignment =
      std::gcd(alignment_of(pointer), common_factor(offset) % widest_access * size_of(pointer.dtype()));
  const Dim variable_part = offset - offset.constant_term();
  // 32-bit terms are summed before they are widened to 64 bits.
  const bool is_narrow = variable_part != 0 && dtype_for(variable_part) != DType::i64;
  const std::vector<Val> steps = is_narrow ? std::vector{value(variable_part), value(offset.constant_term())}
                                           : addends(offset, DType::i64);
  for (const Val step : steps) {
    if (constant_of(step) == 0) continue;
    const Type type{pointer.dtype(), std::max(pointer.lanes(), step.lanes()), true};
    pointer =
        emit(Opcode::advance, type, {pointer.as(*this, type), step.as(*this, {DType::i64, type.lanes})});
  }
  alignments_[pointer.id()] = std::max(alignment, alignment_of(pointer));
  return pointer;
}

Builder::Access Builder::locate(Val pointer, const Dim& offset) {
  const Val always = integer(DType::boolean, 1);
  if (!varies(offset)) return {{address(pointer, offset), value(1), always}, 1};

  const Val mask = vector_.mask.value_or(always);
  const auto linear = split_linear(offset, *vector_.lane->atom());
  const bool is_strided = linear && !varies(linear->slope) && !varies(linear->rest);
  if (!is_strided || linear->slope != 1) ++scattered_accesses_;
  if (!is_strided) return {{address(pointer, offset), value(1), mask}, vector_.width};

  const Val first = address(pointer, linear->rest);
  const bool is_whole = processor_ == Processor::gpu && linear->slope == 1 && !vector_.mask;
  return {{first, value(linear->slope), mask},
          vector_.width,
          is_whole ? std::min(alignment_of(first), vector_.width * size_of(pointer.dtype())) : 0};
}

/// Loads a vector by broadcasts and blends, or returns nothing if that does not pay. In `x[lane / 4]`, runs
/// of lanes read one element each. A CPU broadcasts and blends a few of those faster than it gathers.
std::optional<Val> Builder::load_runs(Val pointer, const Dim& offset) {
  constexpr int most_runs = 8;
  if (processor_ != Processor::cpu || !vector_.lane || vector_.mask || !varies(offset) ||
      stride_along(offset, *vector_.lane))
    return std::nullopt;
  std::vector<std::pair<int, Dim>> runs;
  for (int lane = 0; lane < vector_.width; ++lane) {
    const Dim lane_offset = substitute(offset, *vector_.lane, lane);
    if (runs.empty() || runs.back().second != lane_offset) runs.emplace_back(lane, lane_offset);
    if (std::ssize(runs) > std::min(most_runs, (lane / 2) + 1) || varies(lane_offset)) return std::nullopt;
  }
  ++scattered_accesses_;
  Val blend = across_lanes(load(pointer, runs.front().second));
  for (const auto& [first, lane_offset] : std::span(runs).subspan(1))
    blend = select(convert(value(*vector_.lane), DType::i32) < first, blend, load(pointer, lane_offset));
  return blend;
}

Val Builder::load(Val pointer, const Dim& offset) {
  if (const auto blend = load_runs(pointer, offset)) return *blend;
  const DType dtype = pointer.dtype();
  const auto [operands, lanes, bytes_at_once] = locate(pointer, offset);
  const Val stored = emit(Opcode::load, {stored_dtype(dtype), lanes}, operands, bytes_at_once);
  return is_narrow(dtype) ? widen(stored, dtype) : stored;
}

void Builder::store(Val pointer, const Dim& offset, Val value) {
  const DType dtype = pointer.dtype();
  auto [operands, lanes, bytes_at_once] = locate(pointer, offset);
  // If the address is the same for all lanes, only the first lane is active.
  if (!value.is_literal() && value.lanes() > lanes) value = take_lanes(value, 0);
  value = value.as(*this, {arithmetic_dtype(dtype), lanes});
  operands.push_back(is_narrow(dtype) ? narrow(value, dtype) : value);
  emit(Opcode::store, {}, operands, bytes_at_once);
}

bool Builder::async_copy(Val pointer, const Dim& offset, Val value) {
  constexpr std::int64_t shortest_copy = 4;
  const DType dtype = pointer.dtype();
  const Access access = locate(pointer, offset);
  const std::int64_t bytes = access.lanes * size_of(dtype);
  const Instruction& source = instruction(bits_of(value, dtype).value_or(value));
  const bool is_copy = source.opcode == Opcode::load &&
                       function_[source.operands[0]].type == pointer.type() && source.immediate == bytes &&
                       access.bytes_at_once == bytes && bytes >= shortest_copy;
  if (is_copy) emit(Opcode::async_copy, {}, {access.operands[0], {*this, source.operands[0]}}, bytes);
  return is_copy;
}

void Builder::copy_bytes(Val to, Val from, const Dim& bytes) {
  constexpr int chunk = 32;
  const auto move = [&](const Dim& byte) { store(to, byte, load(from, byte)); };
  const Dim whole = bytes / chunk * chunk;
  vector_loop(whole, chunk, move);
  loop(bytes - whole, [&](const Dim& byte) { move(whole + byte); });
}

void Builder::prefetch(Val pointer, const Dim& offset) {
  emit(Opcode::prefetch, {}, {address(pointer, offset)});
}

}  // namespace ingot::kernel
