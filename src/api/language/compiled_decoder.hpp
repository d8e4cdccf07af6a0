// Runs a step of a language model as one call of its compiled code.
#pragma once

#include "generation/decoder.hpp"
#include "generation/row_cost.hpp"
#include "runtime/executable.hpp"
#include "runtime/system/memory.hpp"
#include "support/tensor.hpp"
#include "transform/paging/paging.hpp"

namespace ingot::api {

/// Owns the weights and the key-value cache, which the code takes as inputs.
class CompiledDecoder final : public generation::Decoder {
 public:
  /// `code` is that of a function which `page_attention` has rewritten, and which returned `cache`.
  CompiledDecoder(std::shared_ptr<const runtime::Executable> code, std::vector<Tensor> weights,
                  const passes::PagedCache& cache, std::int64_t pages);

  void run(const generation::Step& step, std::span<float> logits) override;
  void copy_page(generation::PageId from, generation::PageId to) override;
  double row_cost() const override { return row_cost_.estimate(); }

 private:
  struct CacheTensor {
    DType dtype;
    Integers shape;
    std::size_t page_bytes;
    runtime::Mapping memory;

    std::byte* page(generation::PageId id) const { return memory.bytes().data() + id * page_bytes; }
  };

  std::shared_ptr<const runtime::Executable> code_;
  std::vector<Tensor> weights_;
  std::vector<CacheTensor> cache_;
  /// A step sets only its own five inputs. The others point to the weights and the cache throughout.
  std::vector<runtime::Input> inputs_;
  generation::RowCost row_cost_;
};

}  // namespace ingot::api
