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

/// What the compiler knows about one bounds check.
struct IndexCheck {
  /// The node that makes the check, such as `node "embed"`.
  std::string node;
  /// Whether a negative index counts from the end.
  bool wraps = true;
  /// The positions of the inputs that the indices come from.
  std::vector<std::size_t> inputs{};
  /// Whether each index is an element of those inputs, rather than a value computed from them.
  bool is_copied = false;

  /// Returns the text that generated code embeds. It starts with a null-terminated message, which is all that
  /// a stand-alone library shows, and the fields follow.
  std::string encode(std::span<const std::string> input_names) const;
  static IndexCheck decode(const char* text);
};

/// A bounds check that has failed, with the index and the extent of its axis.
struct BadIndex {
  IndexCheck check;
  std::int64_t index;
  std::int64_t extent;
};

/// The error for a failed bounds check. It keeps the `BadIndex`, so that a handler that knows the caller's
/// inputs can throw it again with a fuller message.
class IndexError : public Error {
 public:
  /// If `inputs` is empty, the message names no input. `stream` downloads the inputs that are on a device.
  explicit IndexError(const BadIndex& fault, const Signature& signature = {},
                      std::span<const Input> inputs = {}, Stream* stream = nullptr);

  const BadIndex& fault() const { return *fault_; }

 private:
  std::shared_ptr<const BadIndex> fault_;
};

}  // namespace ingot::runtime
