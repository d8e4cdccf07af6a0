// Finding and replacing the symbols of a dim, estimating its value, and printing it.
#include <algorithm>

#include "support/containers.hpp"
#include "support/dim.hpp"

namespace ingot {
namespace {

using enum Atom::Kind;

/// Returns `dim` with each atom replaced by `transform(atom)`.
Dim map_atoms(const Dim& dim, FunctionRef<Dim(const std::shared_ptr<const Atom>&)> transform) {
  Dim constant = dim.constant_term();
  std::vector<Monomial> terms;
  for (const Monomial& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const auto& atom : term.factors) product *= transform(atom);
    constant += product.constant_term();
    terms.insert(terms.end(), product.terms().begin(), product.terms().end());
  }
  return {constant.value(), std::move(terms)};
}

std::string spell(const Atom& atom, bool stands_alone) {
  if (atom.kind == symbol) return spell_name(atom.name);
  if (atom.kind == minimum || atom.kind == maximum) {
    return fmt::format("{}({}, {})", atom.kind == minimum ? "min" : "max", atom.left, atom.right);
  }
  const auto operand = [](const Dim& dim) {
    return dim.is_symbol() || dim.constant().value_or(-1) >= 0 ? to_string(dim) : fmt::format("({})", dim);
  };
  const std::string text = operand(atom.left) + (atom.kind == quotient ? " / " : " % ") + operand(atom.right);
  return stands_alone ? text : "(" + text + ")";
}

std::optional<std::int64_t> typical_size_of(const Atom& variable) {
  return variable.typical ? variable.typical : typical_size(variable.right);
}

}  // namespace

Dim substitute(const Dim& dim, FunctionRef<std::optional<Dim>(const Atom&)> replacement) {
  return map_atoms(dim, [&](const std::shared_ptr<const Atom>& atom) {
    if (atom->kind == symbol) {
      const std::optional<Dim> value = replacement(*atom);
      return value ? *value : Dim(atom);
    }
    // Equality cannot tell whether the operands changed, since it ignores typical sizes.
    bool is_changed = false;
    const auto replace_and_note = [&](const Atom& variable) {
      std::optional<Dim> value = replacement(variable);
      is_changed = is_changed || value.has_value();
      return value;
    };
    const Dim left = substitute(atom->left, replace_and_note);
    const Dim right = substitute(atom->right, replace_and_note);
    if (!is_changed) return Dim(atom);
    if (atom->kind == minimum) return min(left, right);
    if (atom->kind == maximum) return max(left, right);
    if (right == 0) return Dim(0);
    return atom->kind == quotient ? left / right : left % right;
  });
}

Dim substitute(const Dim& dim, const Dim& symbol, const Dim& replacement) {
  return substitute(dim, [&](const Atom& atom) {
    return atom.name == symbol.name() ? std::optional(replacement) : std::nullopt;
  });
}

Dim expand_remainders(const Dim& dim) {
  return map_atoms(dim, [](const std::shared_ptr<const Atom>& atom) {
    if (atom->kind != remainder) return Dim(atom);
    return expand_remainders(atom->left) - atom->left / atom->right * atom->right;
  });
}

void collect_symbols(const Dim& dim, std::vector<Dim>& symbols) {
  for (const Monomial& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind != symbol) {
        collect_symbols(atom->left, symbols);
        collect_symbols(atom->right, symbols);
      } else if (const Dim found(atom); !contains(symbols, found)) {
        symbols.push_back(found);
      }
    }
  }
}

std::vector<Dim> symbols_of(const Dim& dim) {
  std::vector<Dim> symbols;
  collect_symbols(dim, symbols);
  return symbols;
}

bool mentions(const Dim& dim, const Dim& symbol) {
  for (const Monomial& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol ? atom->name == symbol.name()
                                           : mentions(atom->left, symbol) || mentions(atom->right, symbol)) {
        return true;
      }
    }
  }
  return false;
}

std::optional<Dim> stride_along(const Dim& dim, const Dim& symbol) {
  const auto linear = split_linear(dim, *symbol.atom());
  if (!linear || mentions(linear->slope, symbol) || mentions(linear->rest, symbol)) return std::nullopt;
  return linear->slope;
}

std::int64_t estimate(const Dim& dim) {
  const auto size = [](const Atom& variable) -> std::optional<Dim> {
    return std::clamp(typical_size_of(variable).value_or(assumed_size), variable.range.low,
                      variable.range.high);
  };
  try {
    return substitute(dim, size).value();
  } catch (const DimOverflow&) {
    return dim_range.high;
  }
}

std::optional<std::int64_t> typical_size(const Dim& dim) {
  const auto has_one = [](const Dim& variable) { return typical_size_of(*variable.atom()).has_value(); };
  return std::ranges::any_of(symbols_of(dim), has_one) ? std::optional(estimate(dim)) : std::nullopt;
}

Dim with_typical_size(const Dim& dim, std::optional<std::int64_t> size) {
  return substitute(dim, [&](Atom variable) {
    variable.typical = size;
    return std::optional(Dim(std::make_shared<const Atom>(std::move(variable))));
  });
}

std::string to_string(const Dim& dim) {
  std::string text;
  const auto append = [&](std::int64_t coefficient, std::vector<std::string> factors) {
    const std::string digits = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (digits != "1" || factors.empty()) factors.insert(factors.begin(), digits);
    if (coefficient < 0) text += text.empty() ? "-" : " - ";
    if (coefficient >= 0 && !text.empty()) text += " + ";
    text += join(factors, " * ");
  };
  for (const Monomial& term : dim.terms()) {
    const bool stands_alone = term.coefficient == 1 && term.factors.size() == 1;
    append(term.coefficient,
           mapped(term.factors, [&](const auto& atom) { return spell(*atom, stands_alone); }));
  }
  if (dim.constant_term() != 0 || dim.is_constant()) append(dim.constant_term(), {});
  return text;
}

}  // namespace ingot
