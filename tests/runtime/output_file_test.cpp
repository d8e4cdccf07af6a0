#include "runtime/system/output_file.hpp"

#include <chrono>
#include <map>
#include <vector>

#include "fixtures.hpp"

namespace ingot::runtime {
namespace {

using Folder = std::map<std::string, std::string>;

class OutputFileTest : public WithFolder {
 protected:
  /// Writes "new" to each of these files, and commits none.
  static std::vector<std::unique_ptr<OutputFile>> start(const std::vector<std::string>& names) {
    std::vector<std::unique_ptr<OutputFile>> files;
    for (const std::string& name : names) {
      files.push_back(std::make_unique<OutputFile>(folder() / name));
      files.back()->write(std::as_bytes(std::span(std::string_view("new"))));
    }
    return files;
  }

  static Folder contents() {
    Folder found;
    for (const auto& file : std::filesystem::directory_iterator(folder())) {
      if (file.is_regular_file()) found.emplace(file.path().filename(), read_file(file));
    }
    return found;
  }
};

TEST_F(OutputFileTest, CommitsSeveralFilesAndLeavesNothingElse) {
  write("a", "old");
  write("c", "old");
  OutputFile::commit_together(start({"a", "b", "c"}));
  EXPECT_EQ(contents(), (Folder{{"a", "new"}, {"b", "new"}, {"c", "new"}}));
}

TEST_F(OutputFileTest, RollsBackTheOthersIfTheLastFileFails) {
  write("a", "old");
  {
    const auto files = start({"a", "b", "c"});
    std::filesystem::create_directory(folder() / "c");
    EXPECT_THAT(error_of([&] { OutputFile::commit_together(files); }), testing::HasSubstr("Is a directory"));
  }
  EXPECT_EQ(contents(), (Folder{{"a", "old"}}));
}

TEST_F(OutputFileTest, RollsBackTheOthersIfAFileInTheMiddleFails) {
  write("a", "old");
  write("c", "old");
  write("inner/b", "old");
  {
    const auto files = start({"a", "inner/b", "c"});
    std::filesystem::remove_all(folder() / "inner");
    EXPECT_THROW(OutputFile::commit_together(files), Error);
  }
  EXPECT_EQ(contents(), (Folder{{"a", "old"}, {"c", "old"}}));
}

TEST_F(OutputFileTest, RemovesOnlyAbandonedTemporaries) {
  const auto yesterday = std::filesystem::file_time_type::clock::now() - std::chrono::hours(24);
  for (const char* name : {"a", ".ingot-settings", ".ingot-0000dead", ".ingot-old-00000000"})
    std::filesystem::last_write_time(write(name, "old"), yesterday);
  write(".ingot-0000beef", "old");
  start({"a"}).front()->commit();
  EXPECT_EQ(contents(), (Folder{{"a", "new"},
                                {".ingot-settings", "old"},
                                {".ingot-0000beef", "old"},
                                {".ingot-old-00000000", "old"}}));
}

}  // namespace
}  // namespace ingot::runtime
