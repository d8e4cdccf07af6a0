// Writes checkpoints byte by byte, so that a test can damage them. The tests of language models read files
// that the packages `gguf` and `safetensors` wrote.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "frontend/checkpoint/checkpoint.hpp"

namespace ingot::checkpoint {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

template <class... Numbers>
std::string bytes_of(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

inline std::string gguf_string(const std::string& text) {
  return bytes_of(std::uint64_t{text.size()}) + text;
}

/// The numbers of some ggml types.
enum GgmlNumber : std::uint32_t {
  ggml_f32 = 0,
  ggml_f16 = 1,
  ggml_q8_0 = 8,
  ggml_q4_k = 12,
  ggml_i32 = 26,
  ggml_bf16 = 30
};

class Gguf {
 public:
  std::uint32_t version = 3;
  std::size_t alignment = 32;

  Gguf& raw(const std::string& key, std::uint32_t type, const std::string& value) {
    metadata_.push_back(gguf_string(key) + bytes_of(type) + value);
    return *this;
  }
  Gguf& integer(const std::string& key, std::uint32_t value) { return raw(key, 4, bytes_of(value)); }
  Gguf& text(const std::string& key, const std::string& value) { return raw(key, 8, gguf_string(value)); }
  Gguf& array(const std::string& key, std::uint32_t type, std::uint64_t count, const std::string& items) {
    return raw(key, 9, bytes_of(type, count) + items);
  }
  Gguf& texts(const std::string& key, const std::vector<std::string>& items) {
    return array(key, 8, items.size(), join(mapped(items, gguf_string), ""));
  }

  /// The data goes after the previous tensor's, whatever `offset` claims.
  Gguf& tensor(const std::string& name, const Integers& shape, std::uint32_t type, const std::string& data,
               std::optional<std::uint64_t> offset = {}) {
    data_ = padded(data_);
    std::string entry = gguf_string(name) + bytes_of(static_cast<std::uint32_t>(shape.size()));
    for (std::size_t axis = shape.size(); axis-- > 0;) entry += bytes_of(shape[axis]);
    tensors_.push_back(entry + bytes_of(type, offset.value_or(data_.size())));
    data_ += data;
    return *this;
  }

  std::string bytes() const {
    const std::string header = "GGUF" + bytes_of(version, tensors_.size(), metadata_.size()) +
                               join(metadata_, "") + join(tensors_, "");
    return tensors_.empty() ? header : padded(header) + data_;
  }

 private:
  std::string padded(std::string bytes) const { return bytes.append(-bytes.size() % alignment, '\0'); }

  std::vector<std::string> metadata_, tensors_;
  std::string data_;
};

inline Gguf llama_gguf() { return Gguf().text("general.architecture", "llama"); }

inline std::string error_of(const auto& action) {
  try {
    action();
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

class WithFolder : public testing::Test {
 protected:
  WithFolder() {
    std::string pattern = testing::TempDir() + "checkpoint-XXXXXX";
    folder = mkdtemp(pattern.data());
  }
  ~WithFolder() override { remove_all(folder); }

  std::filesystem::path write(const std::string& name, const std::string& bytes) const {
    create_directories((folder / name).parent_path());
    std::filesystem::remove(folder /
                            name);  // Truncating a file instead would make some file systems flush it.
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }

  Checkpoint opened(const Gguf& file) const { return open(write("model.gguf", file.bytes())); }

  static std::string refusal(const std::filesystem::path& source) {
    return error_of([&] { open(source); });
  }

  std::filesystem::path folder;
};

}  // namespace ingot::checkpoint
