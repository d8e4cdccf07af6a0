// The error for an index that is out of range, in the terms of the model's caller:
//
//   an index is out of range: input "input_ids" holds 40000 at [0, 3]; node "embed" takes 0 to 30521
//
// A kernel reports only the index and the extent, so a check that passes costs one comparison. The compiler
// knows the node and the inputs that feed it, and the position is found afterwards, by searching those.
#pragma once

#include "ingot/error.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/signature.hpp"

namespace ingot::runtime {

/// What the compiler knows of one check of an index.
struct IndexCheck {
  /// Such as `node "embed"`.
  std::string node;
  /// Whether a negative index counts from the end.
  bool wraps = true;
  /// The positions of the inputs that the indices come from.
  std::vector<std::size_t> inputs{};
  /// Whether each index is an element of those, rather than computed from them.
  bool is_copied = false;

  /// The text that generated code holds. It starts with a message that ends in a zero byte, which is all that
  /// a stand-alone library shows, and the fields follow.
  std::string encode(std::span<const std::string> input_names) const;
  static IndexCheck decode(const char* text);
};

struct BadIndex {
  IndexCheck check;
  std::int64_t index;
  std::int64_t extent;
};

/// It keeps the facts, so that whoever knows the caller's inputs can word it again.
class IndexError : public Error {
 public:
  /// Without inputs, it names none. `stream` fetches those that are on a device.
  explicit IndexError(const BadIndex& fault, const Signature& signature = {},
                      std::span<const Input> inputs = {}, Stream* stream = nullptr);

  const BadIndex& fault() const { return *fault_; }

 private:
  std::shared_ptr<const BadIndex> fault_;
};

}  // namespace ingot::runtime
