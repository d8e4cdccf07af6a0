#pragma once

#include "api/images/decoder.hpp"
#include "ingot/image.hpp"

namespace ingot::api {

/// The same as the public `read_image`, for a picture that has been decoded. Errors call it `name`.
Array as_input(const Picture& picture, const std::string& name, const Port& input,
               const ImageOptions& options);

}  // namespace ingot::api
