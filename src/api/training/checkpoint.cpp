#include "api/training/checkpoint.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <nlohmann/json.hpp>

#include "api/internals.hpp"
#include "frontend/language/language.hpp"
#include "ir/graph/printer.hpp"
#include "support/context.hpp"

namespace ingot::inline v1 {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SGD, learning_rate, momentum, weight_decay, nesterov)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Adam, learning_rate, beta1, beta2, epsilon, weight_decay,
                                   decoupled_weight_decay)

}  // namespace ingot::inline v1

namespace ingot::api {
namespace {

constexpr std::int64_t checkpoint_version = 1;

// The names of the file's tensors.
constexpr auto settings_entry = "ingot.checkpoint";
constexpr auto checksum_entry = "checksum";
constexpr auto program_entry = "program";
constexpr auto constant_prefix = "program/";
constexpr std::string_view state_prefix = "state/";

Tensor tensor_of_text(std::string_view text) {
  return Tensor::create(DType::u8, {std::ssize(text)}, [&](std::span<std::byte> bytes) {
    std::ranges::copy(std::as_bytes(std::span(text)), bytes.begin());
  });
}

const Tensor& checkpoint_entry(const NamedTensors& entries, const std::string& name) {
  const auto found = entries.find(name);
  if (found == entries.end()) fail("it has no entry {}", quote(name));
  return found->second;
}

std::string_view text_in(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()), static_cast<std::size_t>(tensor.bytes())};
}

/// Chains XXH64 over the bytes of the other entries, in the order of their names.
Tensor checksum_of_entries(const NamedTensors& entries) {
  XXH64_hash_t hash = 0;
  for (const auto& [name, tensor] : entries) {
    if (name != checksum_entry) hash = XXH64(tensor.dense().data(), tensor.bytes(), hash);
  }
  return Tensor::of_integers(DType::u64, {}, {static_cast<std::int64_t>(hash)});
}

nlohmann::json settings_of(const Checkpoint& checkpoint) {
  const auto& [program, training, options, progress, state] = checkpoint;
  const auto* sgd = std::get_if<SGD>(&training.optimizer);
  nlohmann::json settings = driver::store_code_options(options);
  settings.update({
      {"version", checkpoint_version},
      {"optimizer", sgd != nullptr ? nlohmann::json{{"sgd", *sgd}}
                                   : nlohmann::json{{"adam", std::get<Adam>(training.optimizer)}}},
      {"loss", training.loss},
      {"output", training.output ? nlohmann::json(*training.output) : nlohmann::json()},
      {"trainable", training.trainable.value()},
      {"learning_rate", progress.learning_rate},
      {"steps", progress.steps},
      {"random_keys", {progress.random_keys.fresh, progress.random_keys.repeatable}},
  });
  return settings;
}

void read_settings(const nlohmann::json& settings, Checkpoint& checkpoint) {
  auto& [program, training, options, progress, state] = checkpoint;
  const nlohmann::json& optimizer = settings.at("optimizer");
  training.optimizer = optimizer.contains("sgd") ? Optimizer(optimizer.at("sgd").get<SGD>())
                                                 : optimizer.at("adam").get<Adam>();
  settings.at("loss").get_to(training.loss);
  if (!settings.at("output").is_null()) settings.at("output").get_to(training.output.emplace());
  settings.at("trainable").get_to(training.trainable.emplace());
  options = driver::load_code_options(settings);
  settings.at("learning_rate").get_to(progress.learning_rate);
  settings.at("steps").get_to(progress.steps);
  settings.at("random_keys").at(0).get_to(progress.random_keys.fresh);
  settings.at("random_keys").at(1).get_to(progress.random_keys.repeatable);
  if (progress.steps < 0 || progress.steps > dim_range.high) fail("it has taken {} steps", progress.steps);
}

Checkpoint checkpoint_from(const NamedTensors& entries) {
  // The version comes first, since a later one may have another checksum.
  const auto settings = nlohmann::json::parse(text_in(checkpoint_entry(entries, settings_entry)));
  if (const auto version = settings.at("version").get<std::int64_t>(); version != checkpoint_version)
    fail("it has version {}, and this release of Ingot reads version {}", version, checkpoint_version);
  if (checkpoint_entry(entries, checksum_entry) != checksum_of_entries(entries))
    fail("it is damaged: its contents fail their checksum");

  const auto copy_of = [&](const std::string& name) { return checkpoint_entry(entries, name).copy(); };
  Checkpoint checkpoint{Internals::wrap(language::read(
      text_in(checkpoint_entry(entries, program_entry)), program_entry,
      [&](const std::string&, const std::string& name) { return copy_of(constant_prefix + name); }))};
  read_settings(settings, checkpoint);
  for (const auto& [name, tensor] : entries) {
    if (name.starts_with(state_prefix))
      checkpoint.state.emplace(name.substr(state_prefix.size()), copy_of(name));
  }
  return checkpoint;
}

}  // namespace

void write_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  NamedTensors entries;
  const auto store = [&](const Tensor& constant) {
    std::string name = fmt::format("w{}", entries.size());
    entries.emplace(constant_prefix + name, constant);
    return name;
  };
  const std::string text =
      to_string(Internals::unwrap(checkpoint.program), {.store = store, .weights_file = program_entry});
  entries.emplace(program_entry, tensor_of_text(text));
  for (const auto& [name, tensor] : checkpoint.state)
    entries.emplace(std::string(state_prefix) + name, tensor);
  try {
    entries.emplace(settings_entry, tensor_of_text(settings_of(checkpoint).dump()));
  } catch (const nlohmann::json::exception&) {
    fail("cannot save {}: a name in the model is not UTF-8", path.string());
  }
  entries.emplace(checksum_entry, checksum_of_entries(entries));
  write_safetensors(entries, path);
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  const NamedTensors entries = read_safetensors(path);
  return in_context([&] { return fmt::format("cannot read {} as a checkpoint", path.string()); },
                    [&] {
                      try {
                        return checkpoint_from(entries);
                      } catch (const nlohmann::json::exception& error) {
                        fail("its settings are malformed: {}", error.what());
                      }
                    });
}

}  // namespace ingot::api
