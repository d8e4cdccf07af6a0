#include "runtime/system/shared_library.hpp"

#include <gmock/gmock.h>

namespace ingot::runtime {
namespace {

TEST(SharedLibrary, LoadsTheFirstFileThatExists) {
  SharedLibrary library({"libingot_absent.so", "libm.so.6"});
  double (*cube_root)(double) = library.find("cbrt");
  ASSERT_TRUE(library.has_all());
  EXPECT_DOUBLE_EQ(cube_root(8), 2);
}

TEST(SharedLibrary, NamesAMissingFile) {
  SharedLibrary library({"libingot_absent.so"});
  EXPECT_FALSE(library.is_loaded());
  EXPECT_EQ(library.find("malloc").value, nullptr);
  EXPECT_THAT(library.error(), testing::HasSubstr("libingot_absent.so"));
}

TEST(SharedLibrary, KeepsTheFirstMissingSymbol) {
  SharedLibrary library({"libm.so.6"});
  for (const char* name : {"cbrt", "first_absent", "second_absent", "cbrt"}) library.find(name);
  EXPECT_TRUE(library.is_loaded());
  EXPECT_FALSE(library.has_all());
  EXPECT_THAT(library.error(), testing::HasSubstr("first_absent"));
}

TEST(SharedLibrary, SearchesTheGlobalScopeOnlyIfInterposable) {
  constexpr const char* in_cxx_library = "__cxa_throw";
  EXPECT_EQ(SharedLibrary({"libm.so.6"}).find(in_cxx_library).value, nullptr);
  EXPECT_NE(SharedLibrary({"libm.so.6"}, SharedLibrary::Binding::interposable).find(in_cxx_library).value,
            nullptr);
}

}  // namespace
}  // namespace ingot::runtime
