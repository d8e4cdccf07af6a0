#include "api/language/compiled_decoder.hpp"

#include <array>
#include <chrono>

#include "support/stopping.hpp"

namespace ingot::api {
namespace {

/// The inputs `tokens`, `positions` and `wanted` precede the weights; `sequences` and `page_table` follow.
constexpr std::size_t inputs_before_weights = 3;
constexpr std::size_t inputs_after_weights = 2;

/// Maps memory that is touched from its start. It begins with small pages, so that a short chat does not take
/// a huge page for each cache tensor.
runtime::Mapping map_lazily(std::size_t bytes) {
  const std::size_t head = std::min(runtime::round_up(bytes, runtime::page_bytes), runtime::huge_page_bytes);
  return runtime::Mapping::anonymous(head, bytes - std::min(bytes, head));
}

}  // namespace

CompiledDecoder::CompiledDecoder(std::shared_ptr<const runtime::Executable> code, std::vector<Tensor> weights,
                                 const passes::PagedCache& cache, std::int64_t pages)
    : code_(std::move(code)), weights_(std::move(weights)) {
  for (const TensorType& page : cache.pages) {
    const auto bytes = static_cast<std::size_t>(page.bytes().value());
    cache_.push_back(
        {page.dtype, joined({pages}, to_integers(page.shape).value()), bytes, map_lazily(pages * bytes)});
  }
  inputs_.resize(inputs_before_weights);
  for (const Tensor& weight : weights_) inputs_.push_back({weight.dtype(), weight.shape(), weight.data()});
  inputs_.resize(inputs_.size() + inputs_after_weights);
  for (const CacheTensor& tensor : cache_) inputs_.push_back({tensor.dtype, tensor.shape, tensor.page(0)});
}

void CompiledDecoder::run(const generation::Step& step, std::span<float> logits) {
  const std::array tokens{std::ssize(step.tokens)};
  const std::array wanted{std::ssize(step.wanted)};
  const std::array table{std::ssize(step.page_table) / step.table_width, step.table_width};
  const std::span after_weights = std::span(inputs_).subspan(inputs_before_weights + weights_.size());
  inputs_[0] = {DType::i32, tokens, step.tokens.data()};
  inputs_[1] = {DType::i32, tokens, step.positions.data()};
  inputs_[2] = {DType::i32, wanted, step.wanted.data()};
  after_weights[0] = {DType::i32, tokens, step.sequences.data()};
  after_weights[1] = {DType::i32, table, step.page_table.data()};

  // Each cache tensor is its own output, so the code writes only the new tokens.
  const auto memory_for = [&](std::size_t output, std::span<const std::int64_t> /*shape*/,
                              std::size_t bytes) {
    if (output > 0) return runtime::Destination(cache_[output - 1].page(0));
    invariant(bytes == logits.size_bytes(), "the logits differ in size from those that the step planned");
    return runtime::Destination(logits.data());
  };
  const auto start = std::chrono::steady_clock::now();
  code_->run(inputs_, memory_for, {.stop = current_stop_flag()});
  row_cost_.record(step, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

void CompiledDecoder::copy_page(generation::PageId from, generation::PageId to) {
  for (const CacheTensor& tensor : cache_) std::copy_n(tensor.page(from), tensor.page_bytes, tensor.page(to));
}

}  // namespace ingot::api
