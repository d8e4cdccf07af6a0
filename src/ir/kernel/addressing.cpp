// The part of `Builder` that lowers dims to integer arithmetic, and to the addresses of loads and stores. A
// vector access is classified by how its offset depends on the lane:
//
//   x[i]            uniform: one scalar access
//   x[i + lane]     contiguous
//   x[3 * lane]     strided; on a CPU, a load with a short stride is a few contiguous ones and a shuffle
//   x[lane / 4]     on a CPU, a load may be a few broadcasts and blends
//   x[b * lane]     on a CPU, if b is 0 or 1, a branch picks a uniform or a contiguous load
//   anything else   a gather or a scatter
#include <algorithm>
#include <bit>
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
  if (left.lanes() > 1) ++trace_.scattered_accesses;
  // A division costs nothing once it is hoisted out of the innermost loop.
  if (left.lanes() > 1 || depth_of(left) + 1 == scopes_.size())
    trace_.access_cost += std::int64_t{2} * left.lanes();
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
    if (proof == Proof::yes) continue;
    trace_.conditions.push_back(dim);
    all = all ? *all & (value(dim) >= 0) : value(dim) >= 0;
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
  trace_.offsets.push_back(offset);
  ++trace_.access_cost;
  if (!varies(offset)) return {{address(pointer, offset), value(1), always}, 1};

  const Val mask = vector_.mask.value_or(always);
  const auto linear = split_linear(offset, *vector_.lane->atom());
  const bool is_strided = linear && !varies(linear->slope) && !varies(linear->rest);
  if (!is_strided || linear->slope != 1) {
    ++trace_.scattered_accesses;
    trace_.access_cost += std::int64_t{3} * vector_.width;
  }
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
  if (processor_ != Processor::cpu || !vector_.lane || !varies(offset)) return std::nullopt;
  if (const auto stride = stride_along(offset, *vector_.lane)) {
    // Along an axis that may be broadcast, only a run tells whether the stride is 0 or 1.
    if (stride->range() != Range{0, 1} || varies(*stride)) return std::nullopt;
    const Dim first = offset - *stride * *vector_.lane;
    const Variable loaded = variable(across_lanes(integer(pointer.dtype(), 0)));
    branch(
        value(*stride) != 0, [&] { loaded.set(load(pointer, first + *vector_.lane)); },
        [&] { loaded.set(load(pointer, first)); });
    return loaded.get();
  }
  if (vector_.mask) return std::nullopt;
  std::vector<std::pair<int, Dim>> runs;
  for (int lane = 0; lane < vector_.width; ++lane) {
    const Dim lane_offset = substitute(offset, *vector_.lane, lane);
    if (runs.empty() || runs.back().second != lane_offset) runs.emplace_back(lane, lane_offset);
    if (std::ssize(runs) > std::min(most_runs, (lane / 2) + 1) || varies(lane_offset)) return std::nullopt;
  }
  ++trace_.scattered_accesses;
  Val blend = across_lanes(load(pointer, runs.front().second));
  for (const auto& [first, lane_offset] : std::span(runs).subspan(1))
    blend = select(convert(value(*vector_.lane), DType::i32) < first, blend, load(pointer, lane_offset));
  return blend;
}

Integers Builder::lane_distances(const Dim& offset) {
  const Dim first = substitute(offset, *vector_.lane, 0);
  if (!vector_.active || varies(first)) return {};
  const std::optional<Dim> stride = stride_along(offset, *vector_.lane);
  Integers distances;
  for (const std::int64_t lane :
       count_from(0, std::min<std::int64_t>(vector_.active->range().high, vector_.width))) {
    const Dim distance = stride ? *stride * lane : substitute(offset, *vector_.lane, lane) - first;
    if (!distance.is_constant()) return {};
    distances.push_back(distance.value());
  }
  return distances;
}

/// Loads the bits of lanes that lie close together as contiguous pieces and a shuffle, or returns nothing if
/// that does not pay. No piece reaches beyond the lowest or the highest lane's element.
std::optional<Val> Builder::load_shuffled(Val pointer, const Dim& offset) {
  constexpr int widest_shuffle = 64;
  constexpr std::size_t most_pieces = 8;
  if (processor_ != Processor::cpu || !vector_.lane || vector_.width > widest_shuffle || !varies(offset) ||
      stride_along(offset, *vector_.lane) == Dim(1))
    return std::nullopt;
  const Integers distances = lane_distances(offset);
  Integers ascending = distances;
  std::ranges::sort(ascending);
  if (ascending.empty() || ascending.front() == ascending.back()) return std::nullopt;
  // If the number of lanes is known only at run time, a mask ends the pieces at the last lane's element.
  const bool is_masked = !vector_.active->is_constant();
  if (is_masked && distances != ascending) return std::nullopt;

  const std::int64_t span = std::min<std::int64_t>(ascending.back() - ascending.front() + 1, vector_.width);
  const auto lanes = static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(span)));
  Integers starts;
  for (const std::int64_t distance : ascending) {
    if (starts.empty() || distance >= starts.back() + lanes)
      starts.push_back(std::min(distance, ascending.back() + 1 - lanes));
  }
  if (starts.size() > std::min(most_pieces, distances.size() / 2)) return std::nullopt;

  std::vector<int> picks(vector_.width, -1);
  std::ranges::transform(distances, picks.begin(), [&](std::int64_t distance) {
    const auto piece = std::ranges::upper_bound(starts, distance) - starts.begin() - 1;
    return static_cast<int>((piece * lanes) + distance - starts[piece]);
  });
  const Dim first = substitute(offset, *vector_.lane, 0);
  const std::vector<Val> pieces = mapped(starts, [&](std::int64_t start) {
    Access piece = locate(pointer, first + start);
    if (is_masked)
      piece.operands.back() =
          first_lanes(lanes, substitute(offset, *vector_.lane, *vector_.active - 1) + 1 - first - start);
    return emit(Opcode::load, {stored_dtype(pointer.dtype()), lanes}, piece.operands);
  });
  ++trace_.scattered_accesses;
  trace_.access_cost += std::ssize(pieces);
  return in_active_lanes(permute(pieces, picks), 0);
}

Val Builder::load(Val pointer, const Dim& offset) {
  if (const auto blend = load_runs(pointer, offset)) return *blend;
  const DType dtype = pointer.dtype();
  std::optional<Val> stored = load_shuffled(pointer, offset);
  if (!stored) {
    const auto [operands, lanes, bytes_at_once] = locate(pointer, offset);
    stored = emit(Opcode::load, {stored_dtype(dtype), lanes}, operands, bytes_at_once);
  }
  return is_narrow(dtype) ? widen(*stored, dtype) : *stored;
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

void Builder::store_together(Val pointer, const std::vector<Dim>& offsets, const std::vector<Val>& values) {
  const auto count = static_cast<int>(values.size());
  const Dim first = vector_.lane ? offsets.front() - *vector_.lane * count : 0;
  const bool alternate = processor_ == Processor::cpu && count > 1 && vector_.active && !varies(first) &&
                         std::ranges::all_of(count_from(0, count), [&](std::int64_t i) {
                           return offsets[i] == offsets.front() + i;
                         });
  if (!alternate) {
    for (int i = 0; i < count; ++i) store(pointer, offsets[i], values[i]);
    return;
  }
  const DType dtype = pointer.dtype();
  const int width = vector_.width;
  const std::vector<Val> columns = mapped(values, [&](Val column) {
    column = column.as(*this, {arithmetic_dtype(dtype), width});
    return is_narrow(dtype) ? narrow(column, dtype) : column;
  });
  ++trace_.scattered_accesses;
  for (int start = 0; start < count * width; start += width) {
    const Dim remaining = *vector_.active * count - start;
    if (surely_at_most(remaining, 0)) break;
    std::vector<int> picks;
    for (int element = start; element < start + width; ++element)
      picks.push_back((element % count * width) + (element / count));
    std::vector<Val> operands = locate(pointer, first + start).operands;
    if (!surely_at_most(width, remaining)) operands.back() = first_lanes(width, remaining);
    emit(Opcode::store, {}, joined(operands, {permute(columns, picks)}));
    trace_.access_cost += count - 1;
  }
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

void Builder::prefetch(Val pointer, const Dim& offset, CacheLevel level) {
  emit(Opcode::prefetch, {}, {address(pointer, offset)}, static_cast<std::int64_t>(level));
}

}  // namespace ingot::kernel
