// The builder's dims as values, and as the addresses of loads and stores.
#include <algorithm>

#include "kernel/builder.hpp"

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
  const Val left = value(atom.left);
  const Val right = value(atom.right);
  if (atom.kind == minimum) return min(left, right);
  if (atom.kind == maximum) return max(left, right);
  if (left.lanes() > 1) ++scattered_accesses_;
  if (surely_at_most(0, atom.left) && surely_at_most(0, atom.right)) {
    const Val dividend = bitcast(left, DType::u64);
    const Val divisor = atom.right.is_constant() ? atom.right.value() : bitcast(right, DType::u64);
    return bitcast(atom.kind == quotient ? dividend / divisor : dividend % divisor, DType::i64);
  }
  const Val rest = left % right;
  const Val rounded_up = (rest != 0) & ((rest ^ right) < 0);
  return atom.kind == quotient ? left / right - convert(rounded_up, DType::i64)
                               : select(rounded_up, rest + right, rest);
}

std::vector<Val> Builder::addends(const Dim& dim) {
  const auto outermost_first = [&](std::vector<Val>& values) {
    std::ranges::sort(values, {},
                      [&](Val value) { return std::tuple(value.lanes(), depth_of(value), value.id()); });
  };
  std::vector<Val> sum;
  for (const Monomial& term : dim.terms()) {
    std::vector<Val> factors = mapped(term.factors, [&](const auto& atom) { return value(*atom); });
    if (term.coefficient != 1) factors.push_back(integer(DType::i64, term.coefficient));
    outermost_first(factors);
    Val product = factors.front();
    for (std::size_t i = 1; i < factors.size(); ++i) product = product * factors[i];
    sum.push_back(product);
  }
  outermost_first(sum);
  // Last, where it becomes the displacement of an address that neighbours share.
  if (dim.constant_term() != 0 || sum.empty()) sum.push_back(integer(DType::i64, dim.constant_term()));
  return sum;
}

Val Builder::value(const Dim& dim) {
  const std::vector<Val> terms = addends(dim);
  Val sum = terms.front();
  for (std::size_t i = 1; i < terms.size(); ++i) sum = sum + terms[i];
  return sum;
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
  std::vector<Dim> symbols;
  collect_symbols(dim, symbols);
  return std::ranges::any_of(symbols, [&](const Dim& symbol) { return value(symbol).lanes() > 1; });
}

Val Builder::address(Val pointer, const Dim& offset) {
  if (offset == 0) return pointer;
  for (const Val step : addends(offset)) {
    const Type type{pointer.dtype(), std::max(pointer.lanes(), step.lanes()), true};
    pointer =
        emit(Opcode::advance, type, {pointer.as(*this, type), step.as(*this, {DType::i64, type.lanes})});
  }
  return pointer;
}

std::pair<std::vector<Val>, int> Builder::locate(Val pointer, const Dim& offset) {
  const Val always = integer(DType::boolean, 1);
  if (!varies(offset)) return {{address(pointer, offset), value(1), always}, 1};

  const Val mask = vector_.mask.value_or(always);
  const auto linear = split_linear(offset, *vector_.lane->atom());
  const bool is_strided = linear && !varies(linear->slope) && !varies(linear->rest);
  if (!is_strided || linear->slope != 1) ++scattered_accesses_;
  if (is_strided) return {{address(pointer, linear->rest), value(linear->slope), mask}, vector_.width};
  return {{address(pointer, offset), value(1), mask}, vector_.width};
}

Val Builder::load(Val pointer, const Dim& offset) {
  const DType dtype = pointer.dtype();
  const auto [operands, lanes] = locate(pointer, offset);
  const Val stored = emit(Opcode::load, {stored_dtype(dtype), lanes}, operands);
  return is_narrow(dtype) ? widen(stored, dtype) : stored;
}

void Builder::store(Val pointer, const Dim& offset, Val value) {
  const DType dtype = pointer.dtype();
  auto [operands, lanes] = locate(pointer, offset);
  // An address that does not vary is that of the only active lane.
  if (!value.is_literal() && value.lanes() > lanes)
    value = emit(Opcode::take_lanes, {value.dtype()}, {value});
  value = value.as(*this, {arithmetic_dtype(dtype), lanes});
  operands.push_back(is_narrow(dtype) ? narrow(value, dtype) : value);
  emit(Opcode::store, {}, operands);
}

void Builder::prefetch(Val pointer, const Dim& offset) {
  emit(Opcode::prefetch, {}, {address(pointer, offset)});
}

}  // namespace ingot::kernel
