// A libFuzzer program for the readers of untrusted files; `./dev check fuzz` runs it. INGOT_READER names the
// reader. A reader may refuse anything with an Error, but must not crash, hang or report an internal error.
#include <sys/mman.h>

#include <cstdlib>
#include <map>

#include "frontend/checkpoint/loading.hpp"
#include "frontend/language/language.hpp"
#include "frontend/numpy/numpy_files.hpp"
#include "frontend/onnx/importer.hpp"
#include "frontend/tflite/importer.hpp"
#include "ir/graph/printer.hpp"
#include "ir/graph/verifier.hpp"
#include "runtime/module/encoding.hpp"
#include "runtime/module/image.hpp"
#include "runtime/system/descriptor.hpp"
#include "transform/passes.hpp"

namespace ingot {
namespace {

/// What a reader accepts must be a program that the passes can take.
void exercise(const graph::Program& program) {
  verify(program.main());
  graph::to_string(program, {.elide_constants = true});
  graph::Function function = passes::specialize(program.main(), {});
  passes::lower_composites(function, [](const graph::Node&) { return false; });
  passes::sink_transposes(function);
  passes::simplify(function);
  passes::fuse(/*transposes_in_blocks=*/true, function);
  passes::outline_rest(function);
  verify(function);
}

void read_module(const SharedBytes& file) {
  // Checksums would keep mutations from reaching the sections' own decoders.
  const std::span bytes(file.data.get(), file.size);
  runtime::decode_signature(bytes);
  runtime::decode_as<runtime::CpuRequirements>(bytes);
  runtime::decode_as<std::vector<runtime::CpuRequirements>>(bytes);
  runtime::decode_as<runtime::PartitionPlan>(bytes);
  runtime::Mapping mapping = runtime::Mapping::anonymous(0, file.size);
  std::ranges::copy(bytes, mapping.bytes().begin());
  const runtime::Image image("file", std::move(mapping));
}

/// The reader takes a path, so the bytes go into a file in memory.
void read_gguf(const SharedBytes& bytes) {
  const runtime::Descriptor file(memfd_create("model.gguf", 0));
  invariant(file.write_all({bytes.data.get(), bytes.size}), "cannot write a file in memory");
  std::vector<checkpoint::Weight> weights;
  for (const auto& [name, tensor] : checkpoint::open(fmt::format("/proc/self/fd/{}", file.number())).tensors)
    weights.push_back({{tensor}, false, tensor.shape.size() > 1 ? tensor.format : nullptr});
  checkpoint::load_weights(weights, 1, [](std::int64_t, std::int64_t) {});
}

const std::map<std::string, void (*)(const SharedBytes&)> readers{
    {"onnx", [](const SharedBytes& file) { exercise(import_onnx(file, "file")); }},
    {"tflite", [](const SharedBytes& file) { exercise(import_tflite(file, "file")); }},
    {"graph", [](const SharedBytes& file) { exercise(language::read(file.text(), "file")); }},
    {"npy", [](const SharedBytes& file) { encode_npy(decode_npy(file, "file")); }},
    {"gguf", read_gguf},
    {"ingot", read_module},
};

}  // namespace
}  // namespace ingot

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  static const auto reader = ingot::readers.at(std::getenv("INGOT_READER"));
  try {
    reader({{data, [](const std::byte*) {}}, size});
  } catch (const ingot::InternalError&) {
    throw;
  } catch (const ingot::Error&) {
    return 0;
  }
  return 0;
}
