#include "frontend/onnx/ranks/joining.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {
namespace {

/// Stands for a dim that only the joined tensor can tell.
constexpr std::int64_t open_dim = -1;

/// One way in which a result comes about: on a side and, if it is polymorphic there, in one of its cases.
struct Outcome {
  std::size_t side;
  std::size_t inner_case;
  Case type;
};

/// The outcomes of one result on one side, in terms of the symbols that are defined outside that side.
std::vector<Outcome> outcomes_on(const std::vector<Side>& sides, std::size_t side, std::size_t result) {
  std::vector<Dim> inner;
  for (const graph::Node& node : sides[side].code->nodes())
    inner = joined(std::move(inner), node.op()->defined_symbols());
  const auto is_inner = [&](const Dim& dim) {
    return std::ranges::any_of(inner, [&](const Dim& symbol) { return mentions(dim, symbol); });
  };

  const Value& value = sides[side].values[result];
  const Term tensor = value.padded();
  const auto cases = value.polymorphic() != nullptr
                         ? value.polymorphic()->cases
                         : std::map<std::size_t, Case>{{0, {tensor.shape(), ops::symbolic_values(tensor)}}};
  return mapped(cases, [&](const auto& entry) {
    Case type = entry.second;
    std::ranges::replace_if(type.shape, is_inner, open_dim);
    if (type.values && std::ranges::any_of(*type.values, is_inner)) type.values.reset();
    return Outcome{side, entry.first, type};
  });
}

/// How one result of the sides crosses the `if`.
class JoinedResult {
 public:
  JoinedResult(const std::vector<Side>& sides, std::size_t result, bool keeps_values) : result_(result) {
    for (const Side& side : sides) {
      const Value& value = side.values[result];
      const Form form = form_of(value);
      is_given_ = is_given_ && value.is_given();
      form_.is_optional = form_.is_optional || form.is_optional;
      form_.is_sequence = form_.is_sequence || form.is_sequence;
      if (form.rank) form_.rank = form.rank;
      is_nested_ = is_nested_ || value.polymorphic() != nullptr;
    }
    if (!is_given_ || form_.is_sequence) return;
    for (std::size_t side = 0; side < sides.size(); ++side)
      outcomes_ = joined(std::move(outcomes_), outcomes_on(sides, side, result));
    for (const Outcome& outcome : outcomes_) rank_ = std::max(rank_, std::ssize(outcome.type.shape));

    // Known elements can differ in ever more ways along a chain, so only a few are told apart.
    constexpr std::size_t most_told_apart = 8;
    const auto has_values = [](const Outcome& outcome) { return outcome.type.values.has_value(); };
    const bool holds_integers = is_integer(sides.front().values[result].padded().dtype());
    classify(holds_integers);
    if (keeps_values && std::ranges::all_of(outcomes_, has_values) && cases_.size() <= most_told_apart)
      return;
    for (Outcome& outcome : outcomes_) outcome.type.values.reset();
    classify(holds_integers);
  }

  /// What a side yields for this result.
  Terms parts_on(graph::Builder& builder, const Side& side) const {
    if (!is_given_) return {};
    Value value = side.values[result_];
    if (!outcomes_.empty()) value.contents = at_rank(value.padded(), rank_);
    return take_apart(builder, {value}, {form_});
  }

  /// The result from its parts, which it takes from the front of `parts`. If it is polymorphic, `selector`
  /// must be the sides' own, or else one that `index_on` defines where `needs_selector`.
  Value assemble_from(Terms& parts, const std::vector<Side>& sides,
                      const std::shared_ptr<const Selector>& selector) const {
    if (!is_given_) return {};
    Value value = assemble({form_}, parts).front();
    parts.erase(parts.begin(), parts.begin() + std::ssize(form_.part_names("")));
    if (cases_.empty() || (cases_.size() == 1 && !cases_.front().values)) return value;

    Polymorphic polymorphic{value.padded(), selector};
    for (std::size_t i = 0; i < outcomes_.size(); ++i) {
      const std::size_t number = needs_selector() ? classes_[i] : sides[outcomes_[i].side].number;
      Case type = needs_selector() || cases_.size() == 1 ? cases_[classes_[i]] : outcomes_[i].type;
      for (std::int64_t axis = -std::ssize(type.shape); axis < 0; ++axis) {
        if (Dim& dim = type.shape.end()[axis]; dim == open_dim) dim = polymorphic.padded.dim(axis);
      }
      polymorphic.cases.emplace(number, std::move(type));
    }
    value.contents = std::move(polymorphic);
    return value;
  }

  /// Whether the sides' own selector cannot tell the cases apart.
  bool needs_selector() const { return is_nested_ && cases_.size() > 1; }

  /// The index of the new selector, as one side computes it.
  Term index_on(graph::Builder& builder, const std::vector<Side>& sides, std::size_t side) const {
    Term index;
    for (std::size_t i = 0; i < outcomes_.size(); ++i) {
      if (outcomes_[i].side != side) continue;
      const Term own = ops::scalar_of(builder, static_cast<std::int64_t>(classes_[i]), DType::i64);
      index = index ? ops::select(inner_selector(sides[side])->is(outcomes_[i].inner_case), own, index) : own;
    }
    return index;
  }

  Selector selector_with(Term index) const {
    const Integers numbers = count_from(0, std::ssize(cases_));
    return {index, {numbers.begin(), numbers.end()}};
  }

  /// Whether one new selector serves both. Sharing it keeps a node that reads both from being built for
  /// combinations of cases that never occur.
  bool selects_like(const JoinedResult& other, const std::vector<Side>& sides) const {
    const auto place = [](const Outcome& outcome) { return std::pair(outcome.side, outcome.inner_case); };
    return classes_ == other.classes_ && std::ranges::equal(outcomes_, other.outcomes_, {}, place, place) &&
           std::ranges::all_of(
               sides, [&](const Side& side) { return inner_selector(side) == other.inner_selector(side); });
  }

 private:
  const Selector* inner_selector(const Side& side) const {
    const Polymorphic* polymorphic = side.values[result_].polymorphic();
    return polymorphic != nullptr ? polymorphic->selector.get() : nullptr;
  }

  /// Sorts the outcomes into cases. The length of a short integer vector counts as a rank does, because the
  /// vector may be a shape.
  void classify(bool holds_integers) {
    const bool may_be_shape = holds_integers && std::ranges::all_of(outcomes_, [](const Outcome& outcome) {
                                const Shape& shape = outcome.type.shape;
                                return shape.size() == 1 && shape[0] != open_dim && ops::is_small(shape);
                              });
    cases_.clear();
    classes_.clear();
    for (const Outcome& outcome : outcomes_) {
      const Case& type = outcome.type;
      const auto found = std::ranges::find_if(cases_, [&](const Case& known) {
        return may_be_shape || type.values ? known == type : known.shape.size() == type.shape.size();
      });
      classes_.push_back(found - cases_.begin());
      Shape& merged = (found != cases_.end() ? *found : cases_.emplace_back(type)).shape;
      for (std::size_t axis = 0; axis < merged.size(); ++axis) {
        if (merged[axis] != type.shape[axis]) merged[axis] = open_dim;
      }
    }
  }

  std::size_t result_;
  Form form_;
  bool is_given_ = true;
  /// Whether it is polymorphic on some side.
  bool is_nested_ = false;
  // The rest are for a tensor.
  std::int64_t rank_ = 0;
  std::vector<Outcome> outcomes_;
  std::vector<Case> cases_;
  /// For each outcome, its position in `cases_`.
  std::vector<std::size_t> classes_;
};

/// Builds a chain of `if` that runs one of the sides from `first` on, each of which ends with `results`.
Terms chain_sides(ops::FreshSymbols& symbols, const Selector& selector, std::vector<Side>& sides,
                  std::size_t first, FunctionRef<Terms(std::size_t)> results) {
  graph::Builder& builder = selector.index.builder();
  const auto run = [&](std::size_t side) {
    inline_code(builder, sides[side]);
    return results(side);
  };
  if (first + 1 == sides.size()) return run(first);
  const Term condition = selector.is(sides[first].number);
  graph::Regions regions;
  regions.push_back(builder.region({}, [&](const Terms&) { return run(first); }));
  regions.push_back(builder.region(
      {}, [&](const Terms&) { return chain_sides(symbols, selector, sides, first + 1, results); }));
  std::vector<Dim> joins;
  ops::join_branches({regions[0].get(), regions[1].get()},
                     [&] { return joins.emplace_back(symbols.next()); });
  return builder.terms(
      builder.insert(std::make_shared<ops::If>(joins), {condition}, std::move(regions)).results());
}

}  // namespace

void inline_code(graph::Builder& builder, Side& side) {
  graph::Block& block = builder.block();
  for (const graph::Requirement& requirement : side.code->requirements()) block.require(requirement);
  while (side.code->nodes().size() > 1) block.adopt(block.nodes().end(), side.code->nodes().front());
}

Values join_sides(ops::FreshSymbols& symbols, const std::shared_ptr<const Selector>& selector,
                  std::vector<Side> sides, bool keeps_values) {
  graph::Builder& builder = selector->index.builder();
  const std::vector<JoinedResult> results =
      mapped(count_from(0, std::ssize(sides.front().values)),
             [&](std::size_t result) { return JoinedResult(sides, result, keeps_values); });
  // These define the new selectors, whose indices come first among the results of the `if`.
  std::vector<const JoinedResult*> definers;
  const auto definer_for = [&](const JoinedResult& result) {
    return std::ranges::find_if(definers,
                                [&](const auto* other) { return result.selects_like(*other, sides); });
  };
  for (const JoinedResult& result : results) {
    if (result.needs_selector() && definer_for(result) == definers.end()) definers.push_back(&result);
  }

  Terms parts = chain_sides(symbols, *selector, sides, 0, [&](std::size_t side) {
    Terms own =
        mapped(definers, [&](const auto* definer) { return definer->index_on(builder, sides, side); });
    for (const JoinedResult& result : results)
      own = joined(std::move(own), result.parts_on(builder, sides[side]));
    return own;
  });

  std::vector<std::shared_ptr<const Selector>> selectors;
  for (const JoinedResult* definer : definers) {
    selectors.push_back(std::make_shared<const Selector>(definer->selector_with(parts.front())));
    parts.erase(parts.begin());
  }
  return mapped(results, [&](const JoinedResult& result) {
    return result.assemble_from(
        parts, sides, result.needs_selector() ? selectors[definer_for(result) - definers.begin()] : selector);
  });
}

}  // namespace ingot::onnx
