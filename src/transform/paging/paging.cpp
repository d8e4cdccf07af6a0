// Gives a decoder a paged key-value cache, once token_axes.hpp has proved that only attention mixes its
// tokens:
//
//   y = causal_attention(q, k, v)   →   written = write_cache(cache, positions, sequences, page_table, k, v)
//                                       y = merge_splits(attend_pages(q, ..., written), positions)
//
// The same proof lets the gather of the wanted tokens move up to the last attention. So in a prompt, the rest
// of the last layer runs for one token:
//
//   mlp(y)[wanted]   →   mlp(y[wanted])
#include "transform/paging/paging.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/paged/paged_attention.hpp"
#include "transform/paging/token_axes.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::passes {
namespace {

/// Copies a range of nodes, so that they compute only the tokens that a gather selects.
class GatherHoister final : public Copier {
 public:
  GatherHoister(graph::Builder& builder, ops::FreshSymbols& symbols, const TokenAxes& axes,
                graph::Node& gather)
      : Copier(builder, symbols),
        axes_(axes),
        gather_(gather),
        tokens_(axes.of(gather.operand(0)->shape())->tokens) {
    replace(tokens_, gather.operand(1)->shape()[0]);
  }

  /// Replaces the uses of the gather. The nodes between `barrier` and the gather must treat each token alone.
  void hoist_to(const graph::Node& barrier) {
    std::vector<const graph::Node*> nodes;
    for (auto node = std::next(barrier.position()); node != gather_.position(); ++node) {
      if (node->results().size() == 1 && has_all_tokens(node->result())) nodes.push_back(&*node);
    }
    for (const graph::Node* node : nodes) {
      for (graph::Value* operand : node->operands()) select_rows(operand);
      copy(*node);
    }
    select_rows(gather_.operand(0));
    gather_.result()->replace_uses_with(remapped(gather_.operand(0)).value());
  }

 private:
  bool has_all_tokens(const graph::Value* value) const {
    const auto axis = axes_.of(value->shape());
    return axis && axis->tokens == tokens_;
  }

  /// Maps a value that has not been copied to a gather of its wanted tokens.
  void select_rows(graph::Value* value) {
    if (!has_all_tokens(value) || remapped(value).value() != value) return;
    const auto [axis, tokens, per_token] = axes_.of(value->shape()).value();
    Term by_tokens = builder().term(value);
    if (per_token != 1) by_tokens = ops::reshape_axis(by_tokens, axis, {tokens, per_token});
    const Term selected =
        ops::gather(by_tokens, builder().term(gather_.operand(1)), axis, gather_.as<ops::Gather>()->wraps);
    replace(value, ops::reshape(selected, remapped(value->shape())));
  }

  const TokenAxes& axes_;
  graph::Node& gather_;
  Dim tokens_;
};

void hoist_wanted_gathers(graph::Function& decoder, const TokenAxes& axes,
                          const graph::Node& last_attention) {
  ops::FreshSymbols symbols(decoder);
  for (auto node = last_attention.position(); node != decoder.body->nodes().end(); ++node) {
    if (!axes.selects_wanted(*node)) continue;
    graph::Builder builder(*node);
    GatherHoister(builder, symbols, axes, *node).hoist_to(last_attention);
  }
}

DType dtype_of(CacheFormat format) {
  if (format == CacheFormat::i8) return DType::i8;
  return format == CacheFormat::f16 ? DType::f16 : DType::f32;
}

/// Returns the type of one page of an attention's cache.
TensorType page_type(const graph::Node& attention, CacheFormat format) {
  const Shape& key = attention.operand(1)->shape();
  const Dim& width = attention.operand(2)->shape()[2];
  if (!key[2].is_constant() || !width.is_constant())
    fail("{} needs keys and values of a constant size to be cached", describe(attention));
  return {dtype_of(format),
          {key[1], ops::PageLayout{dtype_of(format), key[2].value(), width.value()}.elements()}};
}

}  // namespace

PagedCache page_attention(graph::Function& decoder, CacheFormat format) {
  // Calls would hide the attentions, and dead code may read the number of tokens.
  evaluate_partially(decoder);
  eliminate_dead_code(decoder);
  const TokenAxes axes(decoder);
  std::vector<graph::Node*> attentions;
  for (graph::Node& node : decoder.body->nodes()) {
    axes.check(node);
    if (node.as<ops::CausalAttention>() != nullptr) attentions.push_back(&node);
  }
  if (!attentions.empty()) hoist_wanted_gathers(decoder, axes, *attentions.back());

  graph::Value* positions = decoder.body->arguments()[1];
  graph::Value* sequences = decoder.add_input("sequences", positions->type());
  graph::Value* page_table = decoder.add_input(
      "page_table", {DType::i32, {Dim::symbol("sequence_count"), Dim::symbol("most_pages")}});
  PagedCache cache{ops::page_tokens, {}};
  std::vector<graph::Value*> written_caches;
  for (graph::Node* node : attentions) {
    const std::size_t number = cache.pages.size();
    const TensorType& page = cache.pages.emplace_back(page_type(*node, format));
    graph::Builder builder(*node);
    const Terms operands = mapped(builder.terms(node->operands()), ops::widened);
    const ops::TokenPlaces places{builder.term(positions), builder.term(sequences), builder.term(page_table)};
    const Term pages = builder.term(decoder.add_input(
        fmt::format("cache.{}", number), {page.dtype, joined({Dim::symbol("pages")}, page.shape)}));
    const Term written = ops::write_cache(pages, places, operands[1], operands[2]);
    const Term result = ops::paged_attention(
        operands[0], places, written, node->as<ops::CausalAttention>()->settings, operands[2].dim(2).value());
    node->result()->replace_uses_with(ops::cast(result, node->result()->dtype()).value());
    written_caches.push_back(written.value());
    decoder.output_names.push_back(fmt::format("written_cache.{}", number));
  }
  const std::vector<graph::Value*> outputs = joined(decoder.body->results(), written_caches);
  decoder.body->erase(decoder.body->nodes().back());
  graph::Builder builder(*decoder.body);
  builder.yield(builder.terms(outputs));
  eliminate_dead_code(decoder);
  return cache;
}

}  // namespace ingot::passes
