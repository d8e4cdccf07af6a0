// Forwards to libingot_llvm.so, which it loads at the first call. Merely loading LLVM makes 50 MB resident,
// and a program that only runs saved models should not pay that.
#include "backend/cpu/llvm_exports.hpp"
#include "runtime/system/shared_library.hpp"
#include "support/error.hpp"

namespace ingot::cpu {
namespace {

const Backend& load_backend() {
  runtime::SharedLibrary library({"libingot_llvm.so"}, runtime::SharedLibrary::Binding::lazy);
  const Backend* const table = library.find("ingot_backend");
  if (table == nullptr) fail("cannot load Ingot's code generator, which needs LLVM 22: {}", library.error());
  return *table;
}

const Backend& backend() {
  static const Backend& loaded = load_backend();
  return loaded;
}

}  // namespace

std::string emit(const Routine& routine, const Target& target, Format format) {
  return backend().emit(routine, target, format);
}

std::string emit_data(const std::string& name, std::span<const std::byte> bytes, const Target& target) {
  return backend().emit_data(name, bytes, target);
}

std::string link(const std::vector<std::string>& objects, const Target& target,
                 const std::string& file_name) {
  return backend().link(objects, target, file_name);
}

std::string archive(const std::vector<std::string>& objects) { return backend().archive(objects); }
std::string host_processor() { return backend().host_processor(); }

std::optional<std::vector<std::string>> features_of(Architecture architecture, const std::string& processor) {
  return backend().features_of(architecture, processor);
}

Digest blake3(std::span<const std::byte> bytes) { return backend().blake3(bytes); }

}  // namespace ingot::cpu
