// Resolves a language model's options against its checkpoint and this machine.
#pragma once

#include "frontend/decoder/decoder.hpp"
#include "generation/decoder.hpp"
#include "ingot/language_model.hpp"
#include "transform/paging/paging.hpp"

namespace ingot::api {

/// The formats in which a language model computes.
struct LanguagePrecision {
  /// The format for matrices that are stored as floats, or null to keep them.
  const ops::BlockFormat* quantize_to;
  bool rounds_activations;
  passes::CacheFormat cache;
};

/// Throws if a size is out of its range, or if the target is not a CPU that this machine can run.
void check_language_options(const LanguageOptions& options);

/// Throws if the options name an unknown format, or one that the checkpoint's weights cannot have.
LanguagePrecision choose_precision(const checkpoint::Checkpoint& source, const LanguageOptions& options);

/// Sizes the context, the key-value cache and a step. Throws if they do not fit in memory with the weights.
generation::Limits choose_limits(const decoder::Imported& model, const passes::PagedCache& cache,
                                 const LanguageOptions& options);

}  // namespace ingot::api
