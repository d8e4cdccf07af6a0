#include "support/file.hpp"

#include <sys/stat.h>

#include <utility>

#include "ingot/tools/output_guard.hpp"
#include "runtime/system/input_file.hpp"
#include "runtime/system/output_file.hpp"
#include "support/error.hpp"
#include "support/letter_case.hpp"

namespace ingot {
namespace {

OutputGuard*& active_guard() {
  thread_local OutputGuard* guard = nullptr;
  return guard;
}

void refuse_if_guarded(const std::filesystem::path& path) {
  if (active_guard() != nullptr) active_guard()->refuse_if_input(path);
}

runtime::Mapping contents_of(const runtime::InputFile& file) {
  if (std::optional<runtime::Mapping> mapping = file.map_if_asked()) return std::move(*mapping);
  runtime::Mapping copy = runtime::Mapping::anonymous(0, file.size());
  file.read(0, copy.bytes());
  file.expect_unchanged();
  return copy;
}

}  // namespace

SharedBytes read_file(const std::filesystem::path& path) {
  const runtime::InputFile file(path);
  if (active_guard() != nullptr) active_guard()->protect(path);
  if (file.size() == 0) return {};

  const auto owner = std::make_shared<const runtime::Mapping>(contents_of(file));
  SharedBytes bytes{{owner, owner->bytes().data()}, file.size()};
  if (bytes.text().starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
  }
  return bytes;
}

std::string read_file_start(const std::filesystem::path& path, std::size_t count) {
  const runtime::InputFile file(path);
  std::string start(std::min(count, file.size()), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start;
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  write_files({{path, bytes}});
}

void write_files(const std::vector<FileToWrite>& files) {
  for (const FileToWrite& file : files) refuse_if_guarded(file.path);
  std::vector<std::unique_ptr<runtime::OutputFile>> outputs;
  for (const FileToWrite& file : files)
    outputs.emplace_back(std::make_unique<runtime::OutputFile>(file.path, file.sibling))->write(file.bytes);
  runtime::OutputFile::commit_together(outputs);
}

std::string v1::extension_of(const std::filesystem::path& path) { return in_lower_case(path.extension()); }

void check_writable(const std::filesystem::path& path) {
  refuse_if_guarded(path);
  const runtime::OutputFile abandoned(path);
}

std::filesystem::path follow_links(const std::filesystem::path& path) { return runtime::follow_links(path); }

OutputGuard::OutputGuard(const std::filesystem::path& model, std::filesystem::path output, Kind kind)
    : output_(std::move(output)), outer_(active_guard()) {
  // The runtime reads a compiled model and Python reads a .pt2 file, so `read_file` would not see those.
  protect(model);
  refuse_if_input(output_);
  if (kind == Kind::file && !output_.empty()) check_writable(output_);
  active_guard() = this;
}

void OutputGuard::write(std::string_view contents) const {
  write_file(output_, std::as_bytes(std::span(contents)));
}

OutputGuard::~OutputGuard() { active_guard() = outer_; }

void OutputGuard::protect(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
    inputs_.emplace(status.st_dev, status.st_ino);
  if (outer_ != nullptr) outer_->protect(path);
}

void OutputGuard::refuse_if_input(const std::filesystem::path& path) const {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && inputs_.contains({status.st_dev, status.st_ino})) {
    fail("{} is the model or another file that this command reads, so it cannot be an output", path.string());
  }
  if (outer_ != nullptr) outer_->refuse_if_input(path);
}

}  // namespace ingot
