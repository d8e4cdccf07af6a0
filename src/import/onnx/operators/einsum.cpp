// Einsum. Diagonals are taken first. Then the operands are multiplied from left to right, each pair by one
// batched matmul that sums over the labels which nothing later needs.
#include <cctype>
#include <map>

#include "import/onnx/operators/formulas.hpp"
#include "ops/broadcasting.hpp"
#include "ops/matmul.hpp"

namespace ingot::onnx {
namespace {

using namespace formulas;

/// A letter's code, or -n for the n-th axis from the end of an ellipsis.
using Labels = Integers;

struct Factor {
  Term term;
  Labels labels;

  Integers axes_of(const Labels& wanted) const {
    return mapped(wanted, [&](std::int64_t label) -> std::int64_t {
      return std::ranges::find(labels, label) - labels.begin();
    });
  }
  Shape dims_of(const Labels& wanted) const { return permuted(term.shape(), axes_of(wanted)); }
  Term in_order(const Labels& wanted) const { return ops::transpose(term, axes_of(wanted)); }
};

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](std::int64_t label) { return !contains(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](std::int64_t label) { return contains(others, label); });
  return labels;
}

constexpr std::string_view ellipsis = "...";

Labels parse_labels(std::string_view text, std::int64_t ellipsis_axes) {
  const auto letters = [&](std::string_view run) {
    return mapped(run, [&](unsigned char letter) -> std::int64_t {
      if (std::isalpha(letter) == 0) fail("{} in its equation is not letters and one ellipsis", quote(text));
      return letter;
    });
  };
  const std::size_t dots = text.find(ellipsis);
  if (dots == std::string_view::npos) return letters(text);
  return joined(joined(letters(text.substr(0, dots)), count_from(-ellipsis_axes, 0)),
                letters(text.substr(dots + ellipsis.size())));
}

Factor parse_factor(std::string_view text, Term term) {
  const std::int64_t letters = std::ssize(parse_labels(text, 0));
  Labels labels = parse_labels(text, std::max<std::int64_t>(term.rank() - letters, 0));
  if (std::ssize(labels) != term.rank()) fail("{} in its equation does not fit {}", quote(text), term.type());
  return {ops::widened(term), std::move(labels)};
}

/// Left unsaid, it is the ellipsis and then, in alphabetical order, the letters that occur once.
Labels result_labels(std::optional<std::string_view> text, const std::vector<Factor>& factors) {
  std::map<std::int64_t, int> uses;
  for (const Factor& factor : factors) {
    for (const std::int64_t label : factor.labels) ++uses[label];
  }
  Labels result;
  if (!text) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) result.push_back(label);
    }
    return result;
  }
  result = parse_labels(*text, std::distance(uses.begin(), uses.lower_bound(0)));
  for (const std::int64_t label : result) {
    if (uses.erase(label) == 0)
      fail("its result {} has a label twice, or one that no input has", quote(*text));
  }
  return result;
}

Factor diagonals(Factor factor) {
  const std::int64_t rank = factor.term.rank();
  for (const std::int64_t second : count_from(0, rank)) {
    const std::int64_t label = factor.labels[second];
    const std::int64_t first = factor.axes_of({label}).front();
    if (first == second) continue;
    const Dim extent = factor.term.dim(first);
    factor.term.builder().require_equal(extent, factor.term.dim(second), "a diagonal is not of a square");
    const Integers others = without(count_from(0, rank), {first, second});
    const Term squares = merge_from(ops::transpose(factor.term, joined(others, {first, second})), rank - 2);
    return diagonals({ops::slice(squares, rank - 2, 0, extent, extent + 1),
                      joined(permuted(factor.labels, others), {label})});
  }
  return factor;
}

Factor summed_to(const Factor& factor, const Labels& needed) {
  const Labels kept = among(factor.labels, needed);
  const Term sums = ops::reduce(ops::summing, factor.term, factor.axes_of(without(factor.labels, kept)));
  return {ops::reshape(sums, factor.dims_of(kept)), kept};
}

Factor contract(Factor left, Factor right, const Labels& needed) {
  left = summed_to(left, joined(needed, right.labels));
  right = summed_to(right, joined(needed, left.labels));
  const Labels shared = among(left.labels, right.labels);
  const Labels batch = among(shared, needed);
  const Labels inner = without(shared, needed);
  const Labels rows = without(left.labels, shared);
  const Labels columns = without(right.labels, shared);

  const Shape depth = ops::broadcast_shapes(left.dims_of(inner), right.dims_of(inner));
  const auto as_matrices = [&](const Factor& factor, const Labels& own) {
    const Shape outer = joined(factor.dims_of(batch), factor.dims_of(own));
    const Term whole =
        ops::broadcast(factor.in_order(joined(joined(batch, own), inner)), joined(outer, depth));
    return ops::reshape(whole, joined(factor.dims_of(batch), {product(factor.dims_of(own)), product(depth)}));
  };
  const Term first = as_matrices(left, rows);
  const Term second = swap_last_axes(as_matrices(right, columns));
  const Term result = inner.empty() ? first * second : ops::matmul(first, second);
  const Shape shape =
      joined(part(result.shape(), 0, batch.size()), joined(left.dims_of(rows), right.dims_of(columns)));
  return {ops::reshape(result, shape), joined(batch, joined(rows, columns))};
}

Term einsum(Node& node) {
  std::string equation(node.text("equation"));
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::string_view operands = std::string_view(equation).substr(0, arrow);
  const Terms inputs = node.inputs();
  if (std::ranges::count(operands, ',') + 1 != std::ssize(inputs))
    fail("its equation {} is not one of {} inputs", quote(equation), inputs.size());

  std::vector<Factor> factors;
  for (const Term input : inputs) {
    const std::size_t comma = operands.find(',');
    factors.push_back(parse_factor(operands.substr(0, comma), input));
    operands.remove_prefix(comma + 1);
  }
  const Labels wanted = result_labels(
      arrow == std::string::npos ? std::nullopt : std::optional(std::string_view(equation).substr(arrow + 2)),
      factors);

  Factor result = diagonals(factors.front());
  for (std::size_t next = 1; next < factors.size(); ++next) {
    Labels needed = wanted;
    for (std::size_t later = next + 1; later < factors.size(); ++later)
      needed = joined(needed, without(factors[later].labels, needed));
    result = contract(result, diagonals(factors[next]), needed);
  }
  return ops::cast(summed_to(result, wanted).in_order(wanted), inputs.front().dtype());
}

}  // namespace

Operators einsum_operators() { return {{"Einsum", 12, einsum}}; }

}  // namespace ingot::onnx
