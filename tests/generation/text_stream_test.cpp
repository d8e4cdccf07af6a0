#include "generation/text_stream.hpp"

#include <gmock/gmock.h>

namespace ingot::generation {
namespace {

using Strings = std::vector<std::string>;

/// Returns the text for each part, and then what is flushed.
Strings stream(const Strings& parts, const Strings& stops = {}) {
  TextStream text(stops);
  Strings output;
  for (const std::string& part : parts) output.push_back(text.append(part));
  output.push_back(text.flush());
  return output;
}

TEST(TextStream, GivesOutWholeCharacters) {
  EXPECT_EQ(stream({"a\xF0\x9F", "\x99", "\x82\xC3", "\xA9"}), (Strings{"a", "", "🙂", "é", ""}));
}

TEST(TextStream, ReplacesEachMaximalInvalidSequence) {
  EXPECT_EQ(stream({"\x80", "\xC0\xAF", "\xE2\x82", "a", "\xED\xA0\x80", "\xF4\x90", "\xE0\x80", "\xF0\x9F"}),
            (Strings{"�", "��", "", "�a", "���", "��", "��", "", "�"}));
}

TEST(TextStream, HoldsBackWhatMayStartAStopString) {
  EXPECT_EQ(stream({"a<", "/", "b<", "</", "s>c", "d"}, {"</s>"}),
            (Strings{"a", "", "</b", "<", "", "", ""}));
  EXPECT_EQ(stream({"a</"}, {"</s>"}), (Strings{"a", "</"}));
  EXPECT_EQ(stream({"aa", "a", "b"}, {"aab"}), (Strings{"", "a", "", ""}));
  EXPECT_EQ(stream({"x\xE6\x97", "\xA5y"}, {"日"}), (Strings{"x", "", ""}));
}

TEST(TextStream, EndsBeforeTheEarliestStopString) {
  EXPECT_EQ(stream({"one two three"}, {"three", "two"}), (Strings{"one ", ""}));
}

}  // namespace
}  // namespace ingot::generation
