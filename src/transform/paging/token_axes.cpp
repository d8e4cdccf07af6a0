// A dependence analysis on index maps. A tensor's shape tells which axis, if any, runs over tokens. For each
// node, the analysis takes a symbolic element of token `t` of the result, and checks that each element that
// the node reads for it is token `t`'s, or belongs to no token. Nothing else in an index may depend on `t`:
//
//   reshape [n, 8] to [n * 2, 4]   reads [t, 4 * j + i] for [2 * t + j, i]   accepted
//   slice(x, starts = [1, 0])      has n - 1 rows                            refused
//   slice(table, shape = [n, 8])   reads [t, i] of a tensor without tokens   refused
#include "transform/paging/token_axes.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/irregular/selection.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/paged/causal_attention.hpp"
#include "ir/ops/random.hpp"
#include "transform/fuse/element_reads.hpp"

namespace ingot::passes {
namespace {

using graph::Node;
using graph::Value;

constexpr std::string_view mixes_tokens = "mixes tokens, which only causal_attention may do";
constexpr std::string_view counts_tokens =
    "depends on the number of tokens in a step or on a token's row in it; use the input of positions";
constexpr std::string_view is_random = "draws random numbers, which would differ from step to step";
constexpr std::string_view is_unproved = "cannot be proved to treat each token alone";

/// Returns the axis along which a sort, a scan or a scatter works. They treat the other axes independently.
std::optional<std::int64_t> working_axis(const Node& node) {
  if (const auto* sort = node.as<ops::Argsort>()) return sort->axis;
  if (const auto* scan = node.as<ops::Cumulate>()) return scan->axis;
  if (const auto* scatter = node.as<ops::Scatter>()) return scatter->axis;
  return std::nullopt;
}

bool draws_random_key(const Node& node) {
  return node.as<ops::RandomKey>() != nullptr ||
         std::ranges::any_of(nested_nodes(node),
                             [](const Node* inner) { return inner->as<ops::RandomKey>() != nullptr; });
}

/// Traces the reads of a lookup, by emitting one element into a throwaway kernel. Returns nullopt if the
/// element is also computed from the symbol `token` itself.
std::optional<std::vector<ops::SourceElement>> trace_lookup(const Node& node, const Index& index,
                                                            const Dim& token) {
  kernel::Builder code;
  std::vector<Dim> symbols{token};
  for (const Dim& dim : joined(index, node.result()->shape())) collect_symbols(dim, symbols);
  collect_symbols(node, symbols);
  for (const Dim& symbol : symbols) code.bind(symbol, code.parameter({DType::i64}));
  std::vector<ops::SourceElement> reads;
  node.as<ops::Lookup>()->element(code, index, node.operand_types(),
                                  [&](std::size_t operand, const Index& where) {
                                    reads.push_back({operand, where});
                                    return code.parameter({arithmetic_dtype(node.operand(operand)->dtype())});
                                  });
  const kernel::Function traced = std::move(code).finish();
  const bool uses_token =
      std::ranges::any_of(traced.instructions, [&](const kernel::Instruction& instruction) {
        return contains(instruction.operands, traced.parameters.front());
      });
  return uses_token ? std::nullopt : std::optional(reads);
}

}  // namespace

TokenAxes::TokenAxes(const graph::Function& decoder) {
  const std::vector<Value*> inputs = decoder.body->arguments();
  const auto is_vector = [](const Value* input) {
    return input->dtype() == DType::i32 && input->shape().size() == 1 && input->shape()[0].is_symbol();
  };
  if (inputs.size() < 3 || !std::ranges::all_of(part(inputs, 0, 3), is_vector) ||
      inputs[0]->shape() != inputs[1]->shape() || inputs[0]->shape() == inputs[2]->shape())
    fail(
        "a decoder's first inputs must be the tokens, i32[n], their positions, i32[n], and the wanted rows, "
        "i32[m]");
  wanted_ = inputs[2];
  all_tokens_ = inputs[0]->shape()[0];
  wanted_tokens_ = wanted_->shape()[0];
}

bool TokenAxes::varies(const Dim& dim) const {
  return mentions(dim, all_tokens_) || mentions(dim, wanted_tokens_);
}

bool TokenAxes::varies(const Shape& shape) const {
  return std::ranges::any_of(shape, [&](const Dim& dim) { return varies(dim); });
}

std::optional<TokenAxis> TokenAxes::of(const Shape& shape) const {
  const auto found = std::ranges::find_if(shape, [&](const Dim& dim) { return varies(dim); });
  if (found == shape.end() || varies(Shape(found + 1, shape.end()))) return std::nullopt;
  const std::int64_t per_token = common_factor(*found);
  for (const Dim& tokens : {all_tokens_, wanted_tokens_}) {
    if (*found == tokens * per_token) return TokenAxis{found - shape.begin(), tokens, per_token};
  }
  return std::nullopt;
}

bool TokenAxes::selects_wanted(const Node& node) const {
  const auto* gather = node.as<ops::Gather>();
  if (gather == nullptr || of(node.operand(0)->shape()) != TokenAxis{gather->axis, all_tokens_, 1})
    return false;
  const Value* rows = node.operand(1);
  // Rows are i32 or i64, so this cast keeps every value.
  if (rows->producer() != nullptr && rows->producer()->as<ops::Cast>() != nullptr)
    rows = rows->producer()->operand(0);
  return rows == wanted_;
}

bool TokenAxes::involves_tokens(const Node& node) const {
  const auto has_tokens = [&](const Value* value) { return varies(value->shape()); };
  return std::ranges::any_of(joined(node.operands(), node.results()), has_tokens) ||
         varies(graph::dims_of(*node.op()));
}

void TokenAxes::check(const Node& node) const {
  if (const std::string_view fault = fault_of(node); !fault.empty())
    fail("the decoder cannot generate with a cache: {} {}", describe(node), fault);
}

std::string_view TokenAxes::fault_of(const Node& node) const {
  if (node.as<graph::Yield>() != nullptr || selects_wanted(node)) return {};
  if (draws_random_key(node)) return is_random;
  if (contains(node.operands(), wanted_)) {
    const auto selects = [&](const graph::Use& use) { return selects_wanted(*use.node); };
    const bool only_converts =
        node.as<ops::Cast>() != nullptr && std::ranges::all_of(node.result()->uses(), selects);
    return only_converts ? "" : "reads the wanted rows, which may only index the tokens' axis";
  }
  if (node.as<ops::CausalAttention>() != nullptr) {
    const bool has_all_tokens = std::ranges::all_of(node.operands(), [&](const Value* operand) {
      return of(operand->shape()) == TokenAxis{0, all_tokens_, 1};
    });
    return has_all_tokens ? "" : "must have one row for each token";
  }
  if (std::ranges::any_of(nested_nodes(node), [&](const Node* inner) { return involves_tokens(*inner); }))
    return is_unproved;
  if (!involves_tokens(node)) return {};
  if (node.as<ops::Generator>() != nullptr) return counts_tokens;
  if (!node.regions().empty() || node.op()->takes_objects() || node.results().size() != 1) return is_unproved;

  const std::optional<TokenAxis> result = of(node.result()->shape());
  if (!result) {
    const auto has_tokens = [&](const Value* operand) { return varies(operand->shape()); };
    return std::ranges::any_of(node.operands(), has_tokens) ? mixes_tokens : counts_tokens;
  }
  if (node.as<ops::Composite>() != nullptr) return fault_in_lowering(node);
  if (const auto axis = working_axis(node)) {
    const auto is_aligned = [&](const Value* operand) { return of(operand->shape()) == result; };
    if (*axis == result->axis) return mixes_tokens;
    return std::ranges::all_of(node.operands(), is_aligned) && !varies(graph::dims_of(*node.op()))
               ? ""
               : is_unproved;
  }
  return fault_in_reads(node, *result);
}

std::string_view TokenAxes::fault_in_lowering(const Node& node) const {
  graph::Block lowered;
  graph::Builder builder(lowered);
  node.as<ops::Composite>()->lower(mapped(node.operand_types(), [&](const TensorType& type) {
    return builder.term(lowered.add_argument(type));
  }));
  for (const Node& step : lowered.nodes()) {
    if (const std::string_view fault = fault_of(step); !fault.empty()) return fault;
  }
  return {};
}

std::string_view TokenAxes::fault_in_reads(const Node& node, const TokenAxis& result) const {
  const auto* reduction = node.as<ops::Reduction>();
  const Shape domain = reduction != nullptr ? reduction->domain(node.operand_types()) : Shape();
  if (varies(domain)) return mixes_tokens;
  Shape of_one_token = node.result()->shape();
  of_one_token[result.axis] = result.per_token;
  const Index all = symbolic_index(joined(of_one_token, domain));
  const Dim token = Dim::symbol("#token", 0, result.tokens - 1);
  Index index = part(all, 0, of_one_token.size());
  index[result.axis] += token * result.per_token;

  const auto reads = node.as<ops::Lookup>() != nullptr
                         ? trace_lookup(node, index, token)
                         : reads_of(node, index, part(all, index.size(), all.size()));
  if (!reads) return is_unproved;
  const auto depends_on_step = [&](const Dim& dim) { return mentions(dim, token) || varies(dim); };
  for (auto [operand, where, conditions] : *reads) {
    const std::optional<TokenAxis> own = of(node.operand(operand)->shape());
    if (own) {
      Dim& offset = where[own->axis];
      offset = offset - token * own->per_token;
      const bool is_own = own->tokens == result.tokens && surely_at_most(0, offset) &&
                          surely_at_most(offset, own->per_token - 1);
      if (!is_own) return mixes_tokens;
    }
    if (std::ranges::any_of(joined(where, conditions), depends_on_step))
      return own ? mixes_tokens : counts_tokens;
  }
  return {};
}

}  // namespace ingot::passes
