#include "runtime/system/output_file.hpp"

#include <fstream>
#include <iterator>

#include "fixtures.hpp"

namespace ingot::runtime {
namespace {

class OutputFileTest : public WithFolder {
 protected:
  static std::string first_word_of(const std::filesystem::path& name) {
    std::ifstream file(folder() / name);
    return *std::istream_iterator<std::string>(file);
  }
};

TEST_F(OutputFileTest, KeepsTheOldFileUntilItIsDestroyed) {
  {
    OutputFile output(write("weights", "old"));
    output.write(std::as_bytes(std::span(std::string_view("new"))));
    output.commit(true);
    EXPECT_EQ(first_word_of("weights"), "new");
    EXPECT_EQ(first_word_of(".ingot-swap-weights"), "old");
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder()), {}), 1);
}

}  // namespace
}  // namespace ingot::runtime
