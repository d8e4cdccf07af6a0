#include "runtime/system/shared_library.hpp"

#include <gmock/gmock.h>

namespace ingot::runtime {
namespace {

TEST(SharedLibrary, LoadsTheFirstFileThatExists) {
  SharedLibrary library({"libingot_absent.so", "libm.so.6"});
  double (*cube_root)(double) = nullptr;
  library.find(cube_root, "cbrt");
  ASSERT_TRUE(library.has_all());
  EXPECT_DOUBLE_EQ(cube_root(8), 2);
}

TEST(SharedLibrary, NamesAMissingFile) {
  SharedLibrary library({"libingot_absent.so"});
  EXPECT_FALSE(library.is_loaded());
  EXPECT_EQ(library.symbol("malloc"), nullptr);
  EXPECT_THAT(library.error(), testing::HasSubstr("libingot_absent.so"));
}

TEST(SharedLibrary, KeepsTheFirstMissingSymbol) {
  SharedLibrary library({"libm.so.6"});
  for (const char* name : {"cbrt", "first_absent", "second_absent", "cbrt"}) library.symbol(name);
  EXPECT_TRUE(library.is_loaded());
  EXPECT_FALSE(library.has_all());
  EXPECT_THAT(library.error(), testing::HasSubstr("first_absent"));
}

TEST(SharedLibrary, SearchesTheGlobalScopeOnlyIfInterposable) {
  constexpr const char* in_cxx_library = "__cxa_throw";
  EXPECT_EQ(SharedLibrary({"libm.so.6"}).symbol(in_cxx_library), nullptr);
  EXPECT_NE(SharedLibrary({"libm.so.6"}, SharedLibrary::Binding::interposable).symbol(in_cxx_library),
            nullptr);
}

}  // namespace
}  // namespace ingot::runtime
