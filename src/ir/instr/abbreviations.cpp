#include "ir/instr/abbreviations.hpp"

namespace ingot::instr {
namespace {

constexpr std::size_t max_terms = 4;
constexpr std::size_t max_nested_maxima = 4;

}  // namespace

Dim Abbreviations::name(const Dim& dim) {
  if (dim.is_constant() || dim.is_symbol()) return dim;
  const auto [entry, is_new] = symbols_.try_emplace(dim);
  if (is_new) {
    entry->second = Dim::symbol(fmt::format("#bytes{}", definitions_.size()), Range{.low = 0});
    definitions_.push_back({Define{{entry->second}, {dim}}, {}, {}});
  }
  return entry->second;
}

Dim Abbreviations::shorten(const Dim& dim) {
  const auto is_plain = [](const Monomial& term) {
    return std::ranges::all_of(term.factors,
                               [](const auto& atom) { return atom->kind == Atom::Kind::symbol; });
  };
  return dim.terms().size() <= max_terms && std::ranges::all_of(dim.terms(), is_plain) ? dim : name(dim);
}

Dim Abbreviations::greatest(const Dims& dims) {
  if (dims.empty()) return 0;
  Dim result = *dims.begin();
  std::size_t nested = 0;
  for (const Dim& dim : dims) {
    const Dim before = std::exchange(result, max(result, dim));
    if (result != before && result != dim && ++nested % max_nested_maxima == 0) result = name(result);
  }
  return shorten(result);
}

Expansion::Expansion(const Block& definitions, FunctionRef<Dim(const Dim&)> change) {
  for (const Instruction& instruction : definitions) {
    const auto& [symbols, values] = *instruction.as<Define>();
    values_[symbols.front().name()] = change((*this)(values.front()));
  }
}

Dim Expansion::operator()(const Dim& dim) const {
  return substitute(dim, [&](const Atom& symbol) {
    const auto found = values_.find(symbol.name);
    return found != values_.end() ? std::optional(found->second) : std::nullopt;
  });
}

}  // namespace ingot::instr
