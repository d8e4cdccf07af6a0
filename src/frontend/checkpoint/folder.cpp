// Opens a Hugging Face folder, as `save_pretrained` writes it and the hub's cache links to it:
//
//   config.json
//   model.safetensors, or model.safetensors.index.json and the shards that it names
//   generation_config.json, tokenizer.json and tokenizer_config.json, all optional
//
// The end tokens are those of generation_config.json, or else of config.json, as in transformers. The
// tokenizer's own end token is added, since a fine-tune for chat often changes only that one.
#include <set>

#include "frontend/checkpoint/json_settings.hpp"
#include "frontend/checkpoint/readers.hpp"
#include "frontend/checkpoint/stored_file.hpp"
#include "frontend/checkpoint/tokenizer_json.hpp"
#include "frontend/safetensors/safetensors.hpp"
#include "ir/ops/blocks/block_format.hpp"
#include "runtime/system/input_file.hpp"
#include "support/context.hpp"

namespace ingot::checkpoint {
namespace {

namespace fs = std::filesystem;

/// A broken link, or a path that cannot be examined, counts as present, so that reading it names the cause.
bool is_present(const fs::path& path) {
  std::error_code unreadable;
  return symlink_status(path, unreadable).type() != fs::file_type::not_found;
}

std::vector<std::string> files_with_extension(const fs::path& folder, std::string_view extension) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; next != end; next.increment(error)) {
    if (next->path().extension() == extension) names.insert(quote(next->path().filename().native()));
  }
  return {names.begin(), names.end()};
}

/// Refuses a folder that lacks a file, and says what to do with the files that it has.
[[noreturn]] void refuse_folder(const fs::path& folder, std::string_view missing) {
  const std::string lack = fmt::format("{} has no {}", folder.string(), missing);
  if (const auto files = files_with_extension(folder, ".gguf"); !files.empty())
    fail("{}; to use a GGUF file, give the file's own path: the folder has {}", lack, join(files));
  if (is_present(folder / "pytorch_model.bin") || is_present(folder / "pytorch_model.bin.index.json")) {
    fail(
        "{}; Ingot does not read PyTorch's pickled .bin files, so save the model again with transformers' "
        "save_pretrained",
        lack);
  }
  fail("{}, so it is not a whole Hugging Face model", lack);
}

/// Packed integers and fp8 weights mean nothing without their scales, so they must not be read as they are.
void refuse_quantized(const SettingMap& config) {
  for (const std::string section : {"quantization_config.", "text_config.quantization_config."}) {
    const auto first = config.lower_bound(section);
    if (first == config.end() || !first->first.starts_with(section)) continue;
    const auto* method = find_setting<std::string>(config, section + "quant_method");
    fail(
        "it has a quantization_config{}, which Ingot does not support; use the model's float weights or a "
        "GGUF file",
        method != nullptr ? " for " + quote(*method) : "");
  }
}

void add_shard(const fs::path& path, Checkpoint& model) {
  const auto file = std::make_shared<const StoredFile>(path);
  const runtime::InputFile input(path);
  const auto read = [&](std::uint64_t offset, std::span<std::byte> memory) { input.read(offset, memory); };
  for (const auto& [name, entry] : read_safetensors_header(path, input.size(), read)) {
    if (model.tensors.contains(name))
      fail("{} repeats the tensor {} of another shard", path.string(), quote(name));
    const ops::BlockFormat* format = ops::block_format_named(to_string(entry.dtype));
    if (format == nullptr || contains(entry.shape, 0)) {
      model.other_tensors[name] = format == nullptr ? to_string(entry.dtype) : "empty";
    } else {
      model.tensors[name] = {name, format, entry.shape, file, static_cast<std::int64_t>(entry.offset)};
    }
  }
}

void add_indexed_shards(const fs::path& index, Checkpoint& model) {
  constexpr std::string_view section = "weight_map.";
  const JsonSettings settings = read_json_settings(index);
  std::set<std::string> opened;
  for (const auto& [key, value] : settings.values) {
    if (!key.starts_with(section)) continue;
    const std::string name = key.substr(section.size());
    const auto* shard = std::get_if<std::string>(&value);
    if (shard == nullptr || fs::path(*shard).is_absolute() || contains(fs::path(*shard), ".."))
      fail("{} does not place the tensor {} in a file of its folder", index.string(), quote(name));
    if (opened.insert(*shard).second) add_shard(index.parent_path() / *shard, model);
    if (!model.tensors.contains(name) && !model.other_tensors.contains(name))
      fail("{} places the tensor {} in {}, which lacks it", index.string(), quote(name), quote(*shard));
  }
  if (opened.empty()) fail("{} has no weight_map", index.string());
}

void read_config(const fs::path& path, Checkpoint& model) {
  JsonSettings config = read_json_settings(path);
  model.settings = std::move(config.values);
  model.null_settings = std::move(config.nulls);
  in_context([&] { return path.string(); },
             [&] {
               const auto* type = find_setting<std::string>(model.settings, "model_type");
               if (type == nullptr) fail("it has no model_type, which names the architecture");
               model.architecture = *type;
               refuse_quantized(model.settings);
               add_end_tokens(model.settings, "eos_token_id", model.vocabulary);
               add_end_tokens(model.settings, "text_config.eos_token_id", model.vocabulary);
             });
}

SettingMap optional_settings(const fs::path& path) {
  return is_present(path) ? read_json_settings(path).values : SettingMap();
}

void read_generation_config(const fs::path& path, Vocabulary& vocabulary) {
  const SettingMap settings = optional_settings(path);
  // config.json may then hold a stale default, such as 2, which is ordinary text in many vocabularies.
  if (settings.contains("eos_token_id")) vocabulary.end_tokens.clear();
  in_context([&] { return path.string(); }, [&] { add_end_tokens(settings, "eos_token_id", vocabulary); });
}

}  // namespace

Checkpoint open_folder(const fs::path& folder) {
  Checkpoint model;
  if (!is_present(folder / "config.json")) refuse_folder(folder, "config.json");
  read_config(folder / "config.json", model);

  if (const fs::path whole = folder / "model.safetensors"; is_present(whole)) {
    add_shard(whole, model);
  } else if (const fs::path index = folder / "model.safetensors.index.json"; is_present(index)) {
    add_indexed_shards(index, model);
  } else {
    refuse_folder(folder, "model.safetensors or model.safetensors.index.json");
  }

  read_generation_config(folder / "generation_config.json", model.vocabulary);
  if (const fs::path path = folder / "tokenizer.json"; is_present(path))
    read_tokenizer(path, optional_settings(folder / "tokenizer_config.json"), model.vocabulary);
  return model;
}

}  // namespace ingot::checkpoint
