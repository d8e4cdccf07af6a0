// Imports a language model: runs the file of its architecture on a checkpoint's settings and tensors. The
// files are in architectures/, and docs/reference/architectures.md says how to write one.
#pragma once

#include "frontend/checkpoint/loading.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::decoder {

struct Settings {
  /// The format, q4_0 or q8_0, for matrices that are stored as floats. Null keeps them as they are.
  const ops::BlockFormat* quantize_to = nullptr;
  /// A user's file, in place of the built-in one.
  std::optional<std::filesystem::path> architecture{};
  /// The most tokens of a sequence, if the user says. Some rotary scalings depend on it.
  std::optional<std::int64_t> context{};
};

struct Imported {
  /// `main(tokens: i32[n], positions: i32[n], wanted: i32[m], weights...) -> logits: f32[m, vocabulary]`,
  /// where `wanted` lists the rows whose logits are computed.
  graph::Function function;
  /// The inputs from the fourth on.
  std::vector<checkpoint::Weight> weights;
  /// The most tokens of a sequence for which the function is right.
  std::int64_t context = 0;
  std::int64_t vocabulary = 0;
};

/// Reads no weights. Throws, naming it, if a setting or a tensor is missing, is wrong, or was left unread.
Imported import_decoder(const checkpoint::Checkpoint& checkpoint, const Settings& settings);

}  // namespace ingot::decoder
