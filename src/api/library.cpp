#include "ingot/library.hpp"

#include "api/internals.hpp"
#include "api/quantization.hpp"
#include "driver/pipeline.hpp"
#include "standalone/library.hpp"
#include "support/file.hpp"

namespace ingot::inline v1 {

std::vector<std::filesystem::path> export_library(const Program& program, const std::filesystem::path& folder,
                                                  const LibraryOptions& library, const Options& options) {
  if (api::asks_to_quantize(options)) {
    return export_library(api::quantize(program, options, quantization::Detail::weights).program, folder,
                          library, api::after_quantization(options));
  }
  const auto files = driver::compile_library(Internals::unwrap(program), Internals::unwrap(options),
                                             {library.name, library.shared, library.embed_weights});
  std::error_code fault;
  std::filesystem::create_directories(folder, fault);
  if (fault) fail("cannot make the folder {}: {}", folder.string(), fault.message());

  std::vector<std::filesystem::path> written;
  for (const standalone::File& file : files) {
    if (file.is_example && std::filesystem::exists(folder / file.name)) continue;
    write_file(written.emplace_back(folder / file.name), std::as_bytes(std::span(file.contents)));
  }
  return written;
}

}  // namespace ingot::inline v1
