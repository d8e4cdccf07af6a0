// Links object files in process with LLD, or collects them in a static library.
#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ObjectFile.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <set>

#include "backend/cpu/llvm.hpp"
#include "support/containers.hpp"
#include "support/file.hpp"
#include "support/shape.hpp"

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

namespace ingot::cpu {
namespace {

/// A folder that is deleted with this object. LLD reads and writes only files.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* const parent = std::getenv("TMPDIR");
    std::string pattern = fmt::format("{}/ingot-XXXXXX", parent != nullptr ? parent : P_tmpdir);
    if (::mkdtemp(pattern.data()) == nullptr)
      fail("cannot make the temporary folder {}; check TMPDIR", pattern);
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Returns LLD's arguments. A WebAssembly module's memory holds the stack first, then the weights, and from
/// `__heap_base` on whatever the caller adds.
std::vector<std::string> linker_command(const Target& target, const std::string& file_name) {
  if (target.architecture != Architecture::wasm32)
    return {"ld.lld", "--shared", "--no-undefined", "--soname", file_name};
  return {"wasm-ld",       "--no-entry",          "--export-dynamic", "--export=__heap_base",
          "--stack-first", "-zstack-size=1048576"};
}

template <class Value>
Value expected(llvm::Expected<Value> result) {
  if (!result) broken(fmt::format("LLVM says: {}", llvm::toString(result.takeError())));
  return std::move(*result);
}

/// Fails if the objects use undefined symbols. A static library is not linked here, so only this check keeps
/// it from depending on its user's toolchain.
void refuse_library_calls(const std::vector<llvm::NewArchiveMember>& members) {
  // A WebAssembly linker defines the last two symbols.
  std::set<std::string> defined{"memcpy", "memset", "__stack_pointer", "__indirect_function_table"};
  std::set<std::string> needed;
  for (const llvm::NewArchiveMember& member : members) {
    const auto object = expected(llvm::object::ObjectFile::createObjectFile(*member.Buf));
    for (const llvm::object::SymbolRef& symbol : object->symbols()) {
      const bool is_needed = (expected(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0;
      (is_needed ? needed : defined).insert(expected(symbol.getName()).str());
    }
  }
  std::erase_if(needed, [&](const std::string& name) { return defined.contains(name); });
  if (!needed.empty())
    fail("on this target the model's code would call {}; a static library must be self-contained",
         join({needed.begin(), needed.end()}));
}

}  // namespace

std::string link(const std::vector<std::string>& objects, const Target& target,
                 const std::string& file_name) {
  const TemporaryFolder folder;
  const std::string output = folder / file_name;
  std::vector<std::string> arguments =
      joined(linker_command(target, file_name), {"--threads=1", "-o", output});
  for (const std::string& object : objects) {
    arguments.push_back(folder / fmt::format("{}.o", arguments.size()));
    write_file(arguments.back(), std::as_bytes(std::span(object)));
  }

  static std::mutex lld_has_global_state;
  const std::scoped_lock lock(lld_has_global_state);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const auto pointers = mapped(arguments, [](const std::string& argument) { return argument.c_str(); });
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}})
          .retCode != 0) {
    fail("linking the model failed: {}", messages);
  }
  return std::string(read_file(output).text());
}

std::string archive(const std::vector<std::string>& objects) {
  const auto names =
      mapped(count_from(0, std::ssize(objects)), [](auto i) { return fmt::format("{}.o", i); });
  std::vector<llvm::NewArchiveMember> members;
  members.reserve(objects.size());
  for (std::size_t i = 0; i < objects.size(); ++i)
    members.emplace_back(llvm::MemoryBufferRef(objects[i], names[i]));
  refuse_library_calls(members);
  const auto file = expected(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                                        llvm::object::Archive::K_GNU,
                                                        /*Deterministic=*/true, /*Thin=*/false));
  return file->getBuffer().str();
}

}  // namespace ingot::cpu
