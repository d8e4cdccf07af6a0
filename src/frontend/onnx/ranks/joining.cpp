// Each result is padded to its highest rank, so that the `if` is well typed, and its shape in each case is
// recorded beside it. If an arm's result is itself polymorphic, the outer selector cannot tell the cases
// apart, and the `if` also returns the index of a new one:
//
//   arm 0 gives rank 2 or rank 1, as `inner` selects        index = select(inner, 0, 1)
//   arm 1 gives rank 1                                      index = 1
#include "frontend/onnx/ranks/joining.hpp"

namespace ingot::onnx {
namespace {

/// A placeholder for a dim that is filled in later, from the shape of the joined tensor.
constexpr std::int64_t unresolved_dim = -1;

/// One way to compute a result: an arm and, if the result is polymorphic there, one of its cases.
struct ResultPath {
  std::size_t arm;
  std::size_t inner_case;
  Case type;
};

/// Returns the paths of one result through one arm, in terms of the symbols that are defined outside that
/// arm.
std::vector<ResultPath> paths_through(const std::vector<Arm>& arms, std::size_t arm, std::size_t result) {
  std::vector<Dim> inner;
  for (const graph::Node& node : arms[arm].code->nodes())
    inner = joined(std::move(inner), node.op()->defined_symbols());
  const auto is_inner = [&](const Dim& dim) {
    return std::ranges::any_of(inner, [&](const Dim& symbol) { return mentions(dim, symbol); });
  };

  const Value& value = arms[arm].values[result];
  const Term tensor = value.padded();
  const auto cases = value.polymorphic() != nullptr
                         ? value.polymorphic()->cases
                         : std::map<std::size_t, Case>{{0, {tensor.shape(), ops::symbolic_values(tensor)}}};
  return mapped(cases, [&](const auto& entry) {
    Case type = entry.second;
    std::ranges::replace_if(type.shape, is_inner, unresolved_dim);
    if (type.values && std::ranges::any_of(*type.values, is_inner)) type.values.reset();
    return ResultPath{arm, entry.first, type};
  });
}

/// How one result of the arms crosses the `if`.
class JoinedResult {
 public:
  JoinedResult(const std::vector<Arm>& arms, std::size_t result, bool keeps_values) : result_(result) {
    for (const Arm& arm : arms) {
      const Value& value = arm.values[result];
      const Form form = form_of(value);
      is_given_ = is_given_ && value.is_given();
      form_.is_optional = form_.is_optional || form.is_optional;
      form_.is_sequence = form_.is_sequence || form.is_sequence;
      if (form.rank) form_.rank = form.rank;
      is_nested_ = is_nested_ || value.polymorphic() != nullptr;
    }
    if (!is_given_ || form_.is_sequence) return;
    for (std::size_t arm = 0; arm < arms.size(); ++arm)
      paths_ = joined(std::move(paths_), paths_through(arms, arm, result));
    for (const ResultPath& path : paths_) rank_ = std::max(rank_, std::ssize(path.type.shape));

    // Known elements can differ in ever more ways along a chain, so only a few are told apart.
    constexpr std::size_t most_cases = 8;
    const auto has_values = [](const ResultPath& path) { return path.type.values.has_value(); };
    const bool holds_integers = is_integer(arms.front().values[result].padded().dtype());
    classify(holds_integers);
    if (keeps_values && std::ranges::all_of(paths_, has_values) && cases_.size() <= most_cases) return;
    for (ResultPath& path : paths_) path.type.values.reset();
    classify(holds_integers);
  }

  /// Returns the parts that an arm yields for this result.
  Terms parts_on(graph::Builder& builder, const Arm& arm) const {
    if (!is_given_) return {};
    Value value = arm.values[result_];
    if (!paths_.empty()) value.contents = at_rank(value.padded(), rank_);
    return take_apart(builder, {value}, {form_});
  }

  /// Rebuilds the result from the first of `parts`, and removes those. `selector` is the one from
  /// `selector_with` if `needs_selector()`, and otherwise the arms' own.
  Value assemble_from(Terms& parts, const std::vector<Arm>& arms,
                      const std::shared_ptr<const Selector>& selector) const {
    if (!is_given_) return {};
    Value value = assemble({form_}, parts).front();
    parts.erase(parts.begin(), parts.begin() + std::ssize(form_.part_names("")));
    if (cases_.empty() || (cases_.size() == 1 && !cases_.front().values)) return value;

    Polymorphic polymorphic{value.padded(), selector};
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      const std::size_t number = needs_selector() ? case_of_path_[i] : arms[paths_[i].arm].number;
      Case type = needs_selector() || cases_.size() == 1 ? cases_[case_of_path_[i]] : paths_[i].type;
      for (std::int64_t axis = -std::ssize(type.shape); axis < 0; ++axis) {
        if (Dim& dim = type.shape.end()[axis]; dim == unresolved_dim) dim = polymorphic.padded.dim(axis);
      }
      polymorphic.cases.emplace(number, std::move(type));
    }
    value.contents = std::move(polymorphic);
    return value;
  }

  /// Whether the arms' own selector cannot tell the cases apart.
  bool needs_selector() const { return is_nested_ && cases_.size() > 1; }

  /// Returns the index of the new selector, as one arm computes it.
  Term index_on(graph::Builder& builder, const std::vector<Arm>& arms, std::size_t arm) const {
    Term index;
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      if (paths_[i].arm != arm) continue;
      const Term own = integer_of(builder, static_cast<std::int64_t>(case_of_path_[i]));
      index = index ? ops::select(inner_selector(arms[arm])->is(paths_[i].inner_case), own, index) : own;
    }
    return index;
  }

  Selector selector_with(Term index) const {
    const Integers numbers = count_from(0, std::ssize(cases_));
    return {index, {numbers.begin(), numbers.end()}};
  }

  /// Whether one new selector serves both. Sharing it keeps a node that reads both from being built for
  /// combinations of cases that never occur.
  bool selects_like(const JoinedResult& other, const std::vector<Arm>& arms) const {
    const auto arm_and_case = [](const ResultPath& path) { return std::pair(path.arm, path.inner_case); };
    return case_of_path_ == other.case_of_path_ &&
           std::ranges::equal(paths_, other.paths_, {}, arm_and_case, arm_and_case) &&
           std::ranges::all_of(
               arms, [&](const Arm& arm) { return inner_selector(arm) == other.inner_selector(arm); });
  }

 private:
  const Selector* inner_selector(const Arm& arm) const {
    const Polymorphic* polymorphic = arm.values[result_].polymorphic();
    return polymorphic != nullptr ? polymorphic->selector.get() : nullptr;
  }

  /// Sorts the paths into cases. The length of a short integer vector counts as a rank does, because the
  /// vector may be a shape.
  void classify(bool holds_integers) {
    const bool may_be_shape =
        holds_integers && std::ranges::all_of(paths_, [](const ResultPath& path) {
          const Shape& shape = path.type.shape;
          return shape.size() == 1 && shape[0] != unresolved_dim && ops::is_small(shape);
        });
    cases_.clear();
    case_of_path_.clear();
    for (const ResultPath& path : paths_) {
      const Case& type = path.type;
      const auto found = std::ranges::find_if(cases_, [&](const Case& known) {
        return may_be_shape || type.values ? known == type : known.shape.size() == type.shape.size();
      });
      case_of_path_.push_back(found - cases_.begin());
      Shape& merged = (found != cases_.end() ? *found : cases_.emplace_back(type)).shape;
      for (std::size_t axis = 0; axis < merged.size(); ++axis) {
        if (merged[axis] != type.shape[axis]) merged[axis] = unresolved_dim;
      }
    }
  }

  std::size_t result_;
  Form form_;
  bool is_given_ = true;
  /// Whether the result is polymorphic in some arm.
  bool is_nested_ = false;
  // The remaining members are used only for a tensor.
  std::int64_t rank_ = 0;
  std::vector<ResultPath> paths_;
  std::vector<Case> cases_;
  /// For each path, its position in `cases_`.
  std::vector<std::size_t> case_of_path_;
};

/// Builds a chain of `if` that runs one of the arms from `first` on, each of which ends with `results`.
Terms chain_arms(ops::FreshSymbols& symbols, const Selector& selector, std::vector<Arm>& arms,
                 std::size_t first, FunctionRef<Terms(std::size_t)> results) {
  graph::Builder& builder = selector.index.builder();
  const auto emit_arm = [&](std::size_t arm) {
    inline_code(builder, arms[arm]);
    return results(arm);
  };
  if (first + 1 == arms.size()) return emit_arm(first);
  const Term condition = selector.is(arms[first].number);
  auto own = builder.region({}, [&](const Terms&) { return emit_arm(first); });
  auto others = builder.region(
      {}, [&](const Terms&) { return chain_arms(symbols, selector, arms, first + 1, results); });
  return ops::add_if(symbols, condition, std::move(own), std::move(others));
}

}  // namespace

void inline_code(graph::Builder& builder, Arm& arm) {
  graph::Block& block = builder.block();
  for (const graph::Requirement& requirement : arm.code->requirements()) block.require(requirement);
  while (arm.code->nodes().size() > 1) block.adopt(block.nodes().end(), arm.code->nodes().front());
}

Values join_arms(ops::FreshSymbols& symbols, const std::shared_ptr<const Selector>& selector,
                 std::vector<Arm> arms, bool keeps_values) {
  graph::Builder& builder = selector->index.builder();
  const std::vector<JoinedResult> results =
      mapped(count_from(0, std::ssize(arms.front().values)),
             [&](std::size_t result) { return JoinedResult(arms, result, keeps_values); });
  // These results define the new selectors, whose indices come first among the results of the `if`.
  std::vector<const JoinedResult*> definers;
  const auto definer_for = [&](const JoinedResult& result) {
    return std::ranges::find_if(definers,
                                [&](const auto* other) { return result.selects_like(*other, arms); });
  };
  for (const JoinedResult& result : results) {
    if (result.needs_selector() && definer_for(result) == definers.end()) definers.push_back(&result);
  }

  Terms parts = chain_arms(symbols, *selector, arms, 0, [&](std::size_t arm) {
    Terms own = mapped(definers, [&](const auto* definer) { return definer->index_on(builder, arms, arm); });
    for (const JoinedResult& result : results)
      own = joined(std::move(own), result.parts_on(builder, arms[arm]));
    return own;
  });

  std::vector<std::shared_ptr<const Selector>> selectors;
  for (const JoinedResult* definer : definers) {
    selectors.push_back(std::make_shared<const Selector>(definer->selector_with(parts.front())));
    parts.erase(parts.begin());
  }
  return mapped(results, [&](const JoinedResult& result) {
    return result.assemble_from(
        parts, arms, result.needs_selector() ? selectors[definer_for(result) - definers.begin()] : selector);
  });
}

}  // namespace ingot::onnx
