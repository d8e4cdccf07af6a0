// The built-in functions through which an architecture's file reads a checkpoint's settings.
#pragma once

#include "frontend/checkpoint/checkpoint.hpp"
#include "frontend/decoder/names.hpp"

namespace ingot::decoder {

class SettingReader {
 public:
  explicit SettingReader(const checkpoint::Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  /// Returns `setting`, `has_setting`, `expect_setting` and `ignore_settings`, which refer to this reader.
  language::Builtins functions();

  /// Throws, naming them, if there are settings that may change the result and that the file has not read.
  void refuse_unread() const;

 private:
  using Entry = std::pair<const std::string, checkpoint::Setting>;

  /// Returns the setting of the first name that has one, or null. The others count as read too, since they
  /// are other spellings of it.
  const Entry* find(const Names& names);
  language::Value read(language::Arguments& arguments);
  language::Value expect(language::Arguments& arguments);

  const checkpoint::Checkpoint& checkpoint_;
  Ledger ledger_;
};

}  // namespace ingot::decoder
