#include "driver/cache/cache_key.hpp"

#include <link.h>

#include <bit>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "backend/cpu/digest.hpp"
#include "backend/cpu/llvm.hpp"
#include "ir/graph/printer.hpp"
#include "runtime/system/parallel.hpp"

namespace ingot::driver {
namespace {

/// Hashing starts another thread only if there are this many bytes of weights for it.
constexpr std::int64_t hashed_bytes_per_thread = 4 << 20;

std::string hash_bytes(std::span<const std::byte> bytes) {
  std::string text;
  for (const std::uint8_t byte : cpu::blake3(bytes)) text += fmt::format("{:02x}", byte);
  return text;
}

std::vector<std::string> hash_in_parallel(const std::vector<Tensor>& weights) {
  std::vector<std::string> hashes(weights.size());
  std::int64_t bytes = 0;
  for (const Tensor& weight : weights) bytes += weight.bytes();
  runtime::for_each_in_parallel(
      std::ssize(weights), bytes / hashed_bytes_per_thread, [&](std::int64_t i, bool /*is_caller*/) {
        const auto [axes, dense] = in_storage_order(weights[i]);
        hashes[i] = to_string(axes) + hash_bytes(std::span(dense.data(), dense.bytes()));
      });
  return hashes;
}

/// Identifies the files that hold this code, the back end, LLVM and the device's compiler, by their ELF
/// notes. Among a file's notes is its build ID, which the linker derives from its contents.
std::string compiler_builds(const Target& target) {
  struct Search {
    std::vector<const void*> addresses;
    std::vector<std::span<const std::byte>> notes;
  } search{joined(target.compiler_libraries(), {reinterpret_cast<const void*>(&compiler_builds)})};
  cpu::host_processor();  // This loads the back end and LLVM.

  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* state) {
    auto& [addresses, notes] = *static_cast<Search*>(state);
    const std::span segments(file->dlpi_phdr, file->dlpi_phnum);
    const auto holds = [&](const void* address) {
      const auto offset = reinterpret_cast<std::uintptr_t>(address) - file->dlpi_addr;
      return std::ranges::any_of(segments, [&](const auto& segment) {
        return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
      });
    };
    const std::string name = std::filesystem::path(file->dlpi_name).filename();
    // An OpenCL driver may have loaded another release of LLVM.
    const bool is_llvm = name.starts_with("libLLVM.so.22") || name.starts_with("libLLVM-22");
    if (!is_llvm && !name.starts_with("libingot_llvm") && std::ranges::none_of(addresses, holds)) return 0;
    for (const auto& segment : segments) {
      if (segment.p_type == PT_NOTE)
        notes.emplace_back(std::bit_cast<const std::byte*>(file->dlpi_addr + segment.p_vaddr),
                           segment.p_memsz);
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  // Sorting makes the result independent of the order in which the libraries were loaded.
  std::vector<std::string> hashes = mapped(search.notes, hash_bytes);
  std::ranges::sort(hashes);
  return join(hashes);
}

/// Serializes the options that belong in the key. Those are the user's options that change the generated
/// code, the internal options, and `verify`. Verifying changes no code, but a cache hit would skip it.
std::string describe(const Options& options, const Target& target) {
  // A structured binding must name every field. So a new internal option stops the build here, and cannot be
  // left out of the key by accident.
  const auto& [records, chooser, aliasing, threads, has_numbers, entry_point] =
      static_cast<const InternalOptions&>(options);
  const auto& [appends, overwritten] = aliasing;
  invariant(!chooser && entry_point == nullptr,
            "a compile with a chooser or an entry point cannot be cached");
  const nlohmann::json all{store_code_options(options),
                           options.verify,
                           appends,
                           overwritten,
                           threads,
                           has_numbers,
                           records.decisions_for(target.tuning_name())};
  // Unlike JSON's text, CBOR takes names that are not UTF-8.
  const std::vector<std::uint8_t> bytes = nlohmann::json::to_cbor(all);
  return {bytes.begin(), bytes.end()};
}

}  // namespace

StorageOrder in_storage_order(const Tensor& tensor) {
  Integers axes = count_from(0, std::ssize(tensor.shape()));
  std::ranges::sort(axes, std::greater(), [&](std::int64_t axis) { return tensor.strides()[axis]; });
  return {axes, tensor.view(permuted(tensor.shape(), axes), permuted(tensor.strides(), axes)).dense()};
}

std::string cache_key(const graph::Program& program, const Options& options, const Target& target) {
  std::vector<Tensor> weights;
  const auto set_aside = [&](const Tensor& weight) {
    weights.push_back(weight);
    return std::to_string(weights.size());
  };
  std::string program_text = to_string(program, {.store = set_aside});
  // The text leaves out typical sizes, which the symbols of a partitioned model's parts already have.
  for (const Dim& symbol : program.main().all_symbols())
    program_text += fmt::format(" {}", typical_size(symbol).value_or(-1));
  // Each part is preceded by its length, so no two lists of parts give the same text.
  std::string text;
  for (const std::string& part : {compiler_builds(target), describe(options, target), target.fingerprint(),
                                  program_text, join(hash_in_parallel(weights))})
    text += fmt::format("{}:{}", part.size(), part);
  return hash_bytes(std::as_bytes(std::span(text)));
}

}  // namespace ingot::driver
