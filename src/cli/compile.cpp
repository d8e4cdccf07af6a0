#include <chrono>

#include "cli/commands.hpp"
#include "cli/cost.hpp"
#include "support/file.hpp"

namespace ingot::cli {

void compile(const Request& request) {
  refuse_to_overwrite(request);
  const auto start = std::chrono::steady_clock::now();
  const auto [image, cost] = [&] {
    const Source source(request, quantization::Detail::outputs);
    return std::pair(source.compile(), source.cost);
  }();
  write_file(request.output, image.bytes());
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  const std::int64_t bytes = std::ssize(image.bytes());
  Json report{{"output", request.output}, {"bytes", bytes}, {"seconds", seconds}};
  if (cost) report["quantization"] = to_json(*cost);
  if (request.json) return print_json(report);
  if (cost) print(summary_of(*cost));
  print(fmt::format("wrote {} ({}) in {}\n", printable(request.output), format_bytes(bytes),
                    format_seconds(seconds)));
}

}  // namespace ingot::cli
