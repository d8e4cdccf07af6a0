#include "ir/graph/sharpening.hpp"

namespace ingot::graph {
namespace {

bool rules_out_zero(const Requirement& requirement, const Dim& symbol) {
  if (!mentions(requirement.dim, symbol)) return false;
  const Dim at_zero = substitute(requirement.dim, symbol, 0);
  return (requirement.kind == Requirement::Kind::zero ? prove_equal(0, at_zero)
                                                      : prove_at_most(0, at_zero)) == Proof::no;
}

}  // namespace

Dim sharpened(const Block& block, const Dim& dim) {
  const Dim predecessor = Dim::symbol("#predecessor");
  Dim result = dim;
  for (const Dim& symbol : symbols_of(dim)) {
    const auto is_reason = [&](const Requirement& requirement) {
      return rules_out_zero(requirement, symbol);
    };
    if (symbol.range() != dim_range || std::ranges::none_of(block.requirements(), is_reason)) continue;
    // Substitution simplifies every atom again, this time knowing that the symbol is at least 1.
    result = substitute(substitute(result, symbol, predecessor + 1), predecessor, symbol - 1);
  }
  return result;
}

}  // namespace ingot::graph
