// Each label becomes an index of a formula (ir/ops/formula), which chooses the order of the products.
#include "frontend/lowerings/math/einsum.hpp"

#include <cctype>
#include <map>

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/formula/formula.hpp"

namespace ingot::lowerings {
namespace {

/// The label of each axis: a letter, or -n for the n-th axis from the end of an ellipsis.
using Labels = Integers;

struct Factor {
  Term term;
  Labels labels;
};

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

/// An implicit result has the ellipsis and then, in alphabetical order, the letters that occur once.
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

std::string index_of(std::int64_t label) {
  return label < 0 ? fmt::format("...{}", -label) : std::string(1, static_cast<char>(label));
}

/// Returns the dim to which the axes of each label broadcast.
std::map<std::int64_t, Dim> common_dims(const std::vector<Factor>& factors) {
  std::map<std::int64_t, Dim> dims;
  for (const auto& [term, labels] : factors) {
    for (const std::int64_t axis : count_from(0, term.rank())) {
      Dim& common = dims.try_emplace(labels[axis], 1).first->second;
      common = ops::broadcast_shapes({common}, {term.dim(axis)}).front();
    }
  }
  return dims;
}

Term element_of(ops::Point& point, const std::string& name, const Factor& factor,
                const std::map<std::int64_t, Dim>& dims) {
  Shape shape = factor.term.shape();
  Terms subscripts;
  for (const std::int64_t axis : count_from(0, factor.term.rank())) {
    const std::int64_t label = factor.labels[axis];
    const Dim& common = dims.at(label);
    const bool repeats = shape[axis] == 1 && common != 1;
    subscripts.push_back(repeats ? ops::scalar_of(factor.term.builder(), 0, DType::i64)
                                 : point.index(index_of(label)));
    if (!repeats && !(shape[axis].is_constant() && common.is_constant())) shape[axis] = common;
  }
  return point.element(name, ops::broadcast(factor.term, shape), subscripts);
}

}  // namespace

Term einsum(std::string equation, const Terms& inputs) {
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::string_view operands = std::string_view(equation).substr(0, arrow);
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

  const auto dims = common_dims(factors);
  const auto product = [&](ops::Point& point) {
    Term so_far;
    for (std::size_t i = 0; i < factors.size(); ++i) {
      const Term element = element_of(point, fmt::format("input{}", i), factors[i], dims);
      so_far = so_far ? so_far * element : element;
    }
    return so_far;
  };
  const Term first = inputs.front();
  return ops::cast(ops::formula(first.builder(), {mapped(wanted, index_of), &ops::summing}, product),
                   first.dtype());
}

}  // namespace ingot::lowerings
