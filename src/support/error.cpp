#include "support/error.hpp"

namespace ingot {

void broken(std::string_view what, std::source_location where) {
  const std::string_view path = where.file_name();
  throw InternalError(fmt::format("internal error at {}:{}: {}; please report it",
                                  path.substr(path.rfind('/') + 1), where.line(), what));
}

}  // namespace ingot
