// Takes a language model from its files to an engine: imports it, compiles it and loads its weights.
#pragma once

#include "generation/engine.hpp"

namespace ingot::api {

std::shared_ptr<generation::Engine> open_language_model(const std::filesystem::path& source,
                                                        const LanguageOptions& options);

}  // namespace ingot::api
