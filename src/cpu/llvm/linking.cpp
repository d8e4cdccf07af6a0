#include <lld/Common/Driver.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "cpu/llvm/backend.hpp"
#include "support/containers.hpp"
#include "support/file.hpp"

LLD_HAS_DRIVER(elf)

namespace ingot::cpu {
namespace {

/// LLD reads and writes only files.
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

}  // namespace

std::string link(const std::vector<std::string>& objects) {
  const TemporaryFolder folder;
  const std::string output = folder / "model.so";
  std::vector<std::string> arguments{"ld.lld", "--shared", "--no-undefined", "--threads=1", "-o", output};
  for (const std::string& object : objects) {
    arguments.push_back(folder / fmt::format("{}.o", arguments.size()));
    write_file(arguments.back(), std::as_bytes(std::span(object)));
  }

  static std::mutex lld_has_global_state;
  const std::scoped_lock lock(lld_has_global_state);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const auto pointers = mapped(arguments, [](const std::string& argument) { return argument.c_str(); });
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    fail("linking the model failed: {}", messages);
  }
  return std::string(map_file(output).text());
}

}  // namespace ingot::cpu
