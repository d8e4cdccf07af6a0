#include "runtime/system/output_file.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/limits.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

using Path = std::filesystem::path;

/// Linux gives up on a path after this many symbolic links.
constexpr int most_links = 40;

Path parent_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

bool names_descriptor(const Path& path) {
  std::error_code no_such_folder;
  return std::filesystem::equivalent(parent_of(path), "/proc/self/fd", no_such_folder);
}

/// Returns a name in the folder of `path` that is `prefix` and eight random hexadecimal digits.
Path random_name_beside(const Path& path, const char* prefix) {
  unsigned number = 0;
  std::ignore = getrandom(&number, sizeof number, 0);
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "%s%08x", prefix, number);
  return parent_of(path) / name.data();
}

/// Returns a name for the unfinished contents of `path`, and first removes such files that killed processes
/// left in that folder. Only age tells those apart, since the writer may be on another machine.
Path temporary_beside(const Path& path) {
  constexpr const char* pattern = ".ingot-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]";
  const auto abandoned = std::filesystem::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code gone;
  for (std::filesystem::directory_iterator file(parent_of(path), gone); file != end(file);
       file.increment(gone)) {
    if (fnmatch(pattern, file->path().filename().c_str(), 0) == 0 &&
        file->last_write_time(gone) < abandoned && !gone)
      unlink(file->path().c_str());
  }
  return random_name_beside(path, ".ingot-");
}

/// Gives a file the owner, group, access control list and mode of another, as far as this process may. If the
/// group or the list cannot be copied, the group gets no access, so that nobody gains any.
void copy_permissions(const Path& source, const struct stat& status, int file) {
  constexpr const char* list_name = "system.posix_acl_access";
  bool keeps_group = fchown(file, status.st_uid, status.st_gid) == 0 || fchown(file, -1, status.st_gid) == 0;
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(source.c_str(), list_name, list.data(), list.size());
  if (size > 0) {
    keeps_group = keeps_group && fsetxattr(file, list_name, list.data(), size, 0) == 0;
  } else {
    fremovexattr(file, list_name);  // The new file may have inherited a list from its folder.
  }
  fchmod(file, status.st_mode & (keeps_group ? 0777 : 0707));
}

}  // namespace

Path follow_links(Path path) {
  for (int links = 0; links < most_links && !names_descriptor(path); ++links) {
    std::error_code not_a_link;
    const Path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

OutputFile::OutputFile(const Path& path, const Path& sibling) : name_(path.native()) {
  struct stat status{};
  replaces_ = stat(path.c_str(), &status) == 0;
  if (!replaces_ && errno != ENOENT) fail();
  if (replaces_ && S_ISDIR(status.st_mode)) {
    errno = EISDIR;
    fail();
  }

  Path target = follow_links(path);
  if (replaces_ && names_descriptor(target)) {
    // A duplicate shares the descriptor's position, so `-o /dev/stdout >> log` appends.
    const auto number = static_cast<int>(std::strtol(target.filename().c_str(), nullptr, 10));
    if (!file_.emplace(fcntl(number, F_DUPFD_CLOEXEC, 0)).is_open()) fail();
    return;
  }
  // A rename would replace even a read-only file.
  if (replaces_ && faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail();
  if (replaces_ && !S_ISREG(status.st_mode)) return;

  target_ = std::move(target);
  const bool inherits = replaces_ || (stat(sibling.c_str(), &status) == 0 && S_ISREG(status.st_mode));
  create(inherits ? 0600 : 0666);
  if (inherits) copy_permissions(replaces_ ? path : sibling, status, file_->number());
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::create(mode_t mode) {
  if (file_.emplace(open(parent_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)).is_open())
    return;
  if (errno != EOPNOTSUPP && errno != EISDIR) fail();
  // Some file systems, such as NFS, have no unnamed files.
  Path name = temporary_beside(target_);
  if (!file_.emplace(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode)).is_open()) fail();
  temporary_ = std::move(name);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  // A pipe is opened only now, because opening it waits for a reader.
  if (!file_ && !file_.emplace(open(name_.c_str(), O_WRONLY | O_CLOEXEC)).is_open()) fail();
  if (!file_->write_all(bytes)) fail();
  // The new contents must be on disk before the old are given up. NFS reports a full disk only here.
  const bool must_sync = !target_.empty() && (replaces_ || !temporary_.empty());
  if (must_sync && fdatasync(file_->number()) != 0 && errno != EINVAL) fail();
}

void OutputFile::commit() {
  if (target_.empty()) return;
  if (temporary_.empty()) {
    const std::string unnamed = concat("/proc/self/fd/", file_->number());
    const auto link_as = [&](const Path& name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(target_)) return;
    if (errno != EEXIST) fail();
    // Only a rename can replace a file, and it needs a name to start from.
    Path name = temporary_beside(target_);
    if (!link_as(name)) fail();
    temporary_ = std::move(name);
  }
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void OutputFile::commit_together(std::span<const std::unique_ptr<OutputFile>> files) {
  const auto& first = files.front();
  if (files.size() == 1) return first->commit();
  const char* target = first->target_.c_str();
  const Path backup = random_name_beside(target, ".ingot-old-");
  // Where a file system has no hard links, the old file makes way for a moment.
  const bool has_backup = link(target, backup.c_str()) == 0 || rename(target, backup.c_str()) == 0;
  if (!has_backup && errno != ENOENT) first->fail();
  try {
    first->commit();
    commit_together(files.subspan(1));
  } catch (...) {
    // A backup that cannot be put back stays, since it is the only copy.
    if (!has_backup) {
      unlink(target);
    } else if (rename(backup.c_str(), target) == 0) {
      unlink(backup.c_str());  // Renaming one link of a file over another leaves both.
    }
    throw;
  }
  unlink(backup.c_str());
}

void OutputFile::fail() const { throw ArgumentError(concat("cannot write ", name_, ": ", system_reason())); }

}  // namespace ingot::runtime
