// Emits the Kernel IR that decodes one block of a packed matrix, as its format's fields say. The operator's
// semantics and the CPU's kernels share this code, and differ only in how they load.
#pragma once

#include <functional>

#include "ir/kernel/builder.hpp"
#include "ir/ops/blocks/block_packing.hpp"

namespace ingot::ops {

class BlockReader {
 public:
  /// Loads `count` bytes of the block as a u32, from byte `within` of the unit of `size` bytes at `start`.
  using Load = std::function<kernel::Val(const Dim& start, std::int64_t size, const Dim& within, int count)>;

  BlockReader(kernel::Builder& code, const BlockFormat& format, Load load)
      : code_(code), format_(format), load_(std::move(load)) {}

  /// Returns the scale or the offset of one group, in f32.
  kernel::Val factor(const BlockFactor& factor, const Dim& group) const;
  /// Returns the stored bits of the values from `4 * number` on, one in each byte of a u32.
  kernel::Val word(const Dim& number) const;
  /// Returns one weight, in f32. Unlike `word`, this can also read unpacked blocks.
  kernel::Val weight(const Dim& element, bool is_packed) const;

 private:
  /// Returns bits of a field, given its offset from the field's start.
  using Fetch = FunctionRef<kernel::Val(const BitField& field, const Dim& byte)>;

  /// Joins the fields of one integer, or of one in each byte where `ones` has a 1.
  kernel::Val joined_fields(const std::vector<BitField>& fields, const Dim& number, std::uint32_t ones,
                            Fetch fetch) const;

  kernel::Builder& code_;
  const BlockFormat& format_;
  Load load_;
};

}  // namespace ingot::ops
