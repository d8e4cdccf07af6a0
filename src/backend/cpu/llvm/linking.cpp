// Links object files in process with LLD, or collects them in a static library. LLD reads and writes only
// paths, so it is given descriptors as /proc/self/fd/N, and a kill leaves no temporary file behind.
#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ObjectFile.h>
#include <poll.h>
#include <sys/mman.h>

#include <atomic>
#include <future>
#include <mutex>
#include <set>

#include "backend/cpu/llvm.hpp"
#include "runtime/system/descriptor.hpp"
#include "support/containers.hpp"
#include "support/shape.hpp"

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

namespace ingot::cpu {
namespace {

std::string path_of(const runtime::Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.number());
}

/// Reads a non-blocking pipe until it is empty after `is_done` was set. It does not wait for the end of the
/// file, because a process that forks meanwhile keeps the other end open.
std::string drain(const runtime::Descriptor& pipe, const std::atomic<bool>& is_done) {
  constexpr int poll_timeout_ms = 100;
  std::string contents;
  std::string chunk(1 << 16, '\0');
  while (true) {
    const bool was_done = is_done;
    const ssize_t count = ::read(pipe.number(), chunk.data(), chunk.size());
    if (count > 0) {
      contents.append(chunk, 0, count);
    } else if (was_done) {
      return contents;
    } else {
      pollfd readable{.fd = pipe.number(), .events = POLLIN};
      ::poll(&readable, 1, poll_timeout_ms);
    }
  }
}

/// Returns what `write` writes to the path that it is given. That path is a pipe, because LLD replaces a
/// regular file by renaming another over it, which a memfd does not allow.
std::string capture_output(FunctionRef<void(const std::string& path)> write) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    fail("cannot make a pipe for the linker: {}", runtime::system_reason());
  const runtime::Descriptor read_end(ends[0]);
  std::atomic<bool> is_done = false;
  std::future<std::string> contents;
  {
    const runtime::Descriptor write_end(ends[1]);
    contents = std::async(std::launch::async, [&] { return drain(read_end, is_done); });
    const llvm::scope_exit finish([&] { is_done = true; });
    write(path_of(write_end));
  }
  return contents.get();
}

/// Returns LLD's arguments. A WebAssembly module's memory holds the stack first, then the weights, and from
/// `__heap_base` on whatever the caller adds.
std::vector<std::string> linker_command(const Target& target, const std::string& file_name) {
  if (target.architecture != Architecture::wasm32)
    return {"ld.lld", "--shared", "--no-undefined", "--soname", file_name};
  return {"wasm-ld",       "--no-entry",           "--export-dynamic", "--export=__heap_base",
          "--stack-first", "-zstack-size=1048576", "--soname",         file_name};
}

template <class Value>
Value expected(llvm::Expected<Value> result) {
  if (!result) broken(fmt::format("LLVM says: {}", llvm::toString(result.takeError())));
  return std::move(*result);
}

/// Fails if the objects use undefined symbols. A static library is not linked here, so only this check keeps
/// it from depending on its user's toolchain.
void refuse_library_calls(const std::vector<std::string>& objects) {
  // A WebAssembly linker defines the last two symbols.
  std::set<std::string> defined{"memcpy", "memset", "__stack_pointer", "__indirect_function_table"};
  std::set<std::string> needed;
  for (const std::string& bytes : objects) {
    const auto object = expected(llvm::object::ObjectFile::createObjectFile({bytes, ""}));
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

std::string write_archive(const std::vector<std::string>& objects) {
  const auto names =
      mapped(count_from(0, std::ssize(objects)), [](auto i) { return fmt::format("{}.o", i); });
  std::vector<llvm::NewArchiveMember> members;
  members.reserve(objects.size());
  for (std::size_t i = 0; i < objects.size(); ++i)
    members.emplace_back(llvm::MemoryBufferRef(objects[i], names[i]));
  const auto file = expected(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                                        llvm::object::Archive::K_GNU,
                                                        /*Deterministic=*/true, /*Thin=*/false));
  return file->getBuffer().str();
}

void run_lld(const std::vector<std::string>& arguments) {
  static std::mutex lld_has_global_state;
  const std::scoped_lock lock(lld_has_global_state);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const auto pointers = mapped(arguments, [](const std::string& argument) { return argument.c_str(); });
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}})
          .retCode != 0) {
    fail("linking the model failed: {}", messages);
  }
}

}  // namespace

std::string link(const std::vector<std::string>& objects, const Target& target,
                 const std::string& file_name) {
  // One archive holds all the objects, so a large model needs no more descriptors than a small one.
  const runtime::Descriptor input(::memfd_create("objects", MFD_CLOEXEC));
  if (!input.is_open() || !input.write_all(std::as_bytes(std::span<const char>(write_archive(objects)))))
    fail("cannot give the linker its input: {}", runtime::system_reason());
  return capture_output([&](const std::string& output) {
    run_lld(joined(linker_command(target, file_name),
                   {"--threads=1", "-o", output, "--whole-archive", path_of(input)}));
  });
}

std::string archive(const std::vector<std::string>& objects) {
  refuse_library_calls(objects);
  return write_archive(objects);
}

}  // namespace ingot::cpu
