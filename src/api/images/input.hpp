// Turns a decoded picture into an array for one of a model's inputs.
#pragma once

#include "api/images/decoder.hpp"
#include "ingot/tools/image.hpp"

namespace ingot::api {

/// Does what the public `read_image` does, for a picture that has been decoded. Errors call it `name`.
Array as_input(const Picture& picture, const std::string& name, const Port& input,
               const ImageOptions& options);

}  // namespace ingot::api
