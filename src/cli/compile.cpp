#include <chrono>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "support/file.hpp"

namespace ingot::cli {

void compile(const Request& request) {
  refuse_to_overwrite(request);
  const auto start = std::chrono::steady_clock::now();
  const runtime::Image image = Source(request).compile();
  write_file(request.output, image.bytes());
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  const std::int64_t bytes = std::ssize(image.bytes());
  if (request.json) return print_json({{"output", request.output}, {"bytes", bytes}, {"seconds", seconds}});
  print(fmt::format("wrote {} ({}) in {}\n", printable(request.output), format_bytes(bytes),
                    format_seconds(seconds)));
}

}  // namespace ingot::cli
