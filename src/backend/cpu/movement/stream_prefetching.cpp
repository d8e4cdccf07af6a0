#include "backend/cpu/movement/stream_prefetching.hpp"

#include <set>

#include "backend/cpu/target.hpp"

namespace ingot::cpu {
namespace {

using kernel::Id, kernel::Instruction, kernel::Opcode;

constexpr std::int64_t prefetch_distance = 1024;
constexpr auto first_level = static_cast<std::int64_t>(kernel::CacheLevel::first);
/// Narrower accesses would prefetch each line many times.
constexpr std::int64_t narrowest_access = cache_line_bytes / 2;
/// A smaller tensor is likely to be in the first-level cache.
constexpr std::int64_t least_streamed_bytes = 64 << 10;

class StreamPrefetcher {
 public:
  StreamPrefetcher(kernel::Function& function, std::set<Id> streams)
      : function_(function), streams_(std::move(streams)) {}

  /// Returns the block with its prefetches. It gets some of its own only if it is an innermost loop's body.
  kernel::Block rewritten(const kernel::Block& block, bool is_loop_body) {
    const auto is_loop = [&](Id id) { return function_[id].opcode == Opcode::loop; };
    const bool is_innermost = is_loop_body && std::ranges::none_of(block, is_loop);
    kernel::Block result;
    for (const Id id : block) {
      std::vector<kernel::Block> blocks = function_[id].blocks;
      for (kernel::Block& inner : blocks) inner = rewritten(inner, is_loop(id));
      function_.instructions[static_cast<std::size_t>(id)].blocks = std::move(blocks);
      if (is_innermost && walks_stream(function_[id], block)) prefetch_for(id, result);
      result.push_back(id);
    }
    return result;
  }

 private:
  kernel::Type accessed_type(const Instruction& access) const {
    return access.opcode == Opcode::load ? access.type : function_[access.operands.back()].type;
  }

  /// Whether this is a contiguous access to a stream, at an address that the loop's body computes.
  bool walks_stream(const Instruction& access, const kernel::Block& body) const {
    if (access.opcode != Opcode::load && access.opcode != Opcode::store) return false;
    Id pointer = access.operands[0];
    const Instruction& stride = function_[access.operands[1]];
    if (function_[pointer].type.lanes > 1 || !contains(body, pointer) || stride.opcode != Opcode::constant ||
        stride.immediate != 1)
      return false;
    while (function_[pointer].opcode == Opcode::advance) pointer = function_[pointer].operands[0];
    return streams_.contains(pointer);
  }

  void prefetch_for(Id access, kernel::Block& block) {
    const auto add = [&](Instruction instruction) {
      function_.instructions.push_back(std::move(instruction));
      return block.emplace_back(static_cast<Id>(function_.instructions.size() - 1));
    };
    const Id pointer = function_[access].operands[0];
    const kernel::Type type = function_[pointer].type;
    const std::int64_t bytes = accessed_type(function_[access]).lanes * size_of(type.dtype);
    if (bytes < narrowest_access) return;
    for (std::int64_t line = 0; line < bytes; line += cache_line_bytes) {
      const Id distance = add({Opcode::constant, {}, {}, (prefetch_distance + line) / size_of(type.dtype)});
      add({Opcode::prefetch, {}, {add({Opcode::advance, type, {pointer, distance}})}, first_level});
    }
  }

  kernel::Function& function_;
  /// The parameters that point to large tensors.
  std::set<Id> streams_;
};

}  // namespace

loops::Kernel with_prefetched_streams(loops::Kernel kernel, const loops::Group& group) {
  kernel::Function& function = kernel.function;
  const auto tensors = joined(group.body().arguments(), group.body().results());
  std::set<Id> streams;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (estimate(tensors[i]->type().bytes()) >= least_streamed_bytes) streams.insert(function.parameters[i]);
  }
  function.body = StreamPrefetcher(function, std::move(streams)).rewritten(function.body, false);
  return kernel;
}

}  // namespace ingot::cpu
