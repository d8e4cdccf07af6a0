#include "language_model.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "ingot/language_model.hpp"
#include "ports.hpp"

namespace ingot::python {
namespace {

using namespace nb::literals;
using Tokens = std::vector<std::int32_t>;

/// Holds a Generation or a Sequence, and destroys it without the GIL. The destructor may wait for the
/// engine's lock, which another thread holds while it samples.
template <class Value>
struct Released {
  explicit Released(Value held) : value(std::move(held)) {}
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() {
    const ReleasedGil released;
    value.reset();
  }

  std::optional<Value> value;
};

/// A source's settings stay in C++, since a vocabulary has some 400,000 strings that few callers need.
struct SourceSettings {
  std::map<std::string, Setting> values;

  nb::object get(const std::string& key, const nb::object& fallback) const {
    const auto found = values.find(key);
    if (found == values.end()) return fallback;
    if (const auto* text = std::get_if<std::string>(&found->second)) return to_str(*text);
    const auto* texts = std::get_if<std::vector<std::string>>(&found->second);
    if (texts == nullptr) return nb::cast(found->second);
    nb::list list;
    for (const std::string& text : *texts) list.append(to_str(text));
    return list;
  }
};

LanguageModel load_language_model(const std::filesystem::path& source,
                                  const std::optional<std::string>& precision, const std::string& target,
                                  std::optional<std::int64_t> threads, std::optional<std::int64_t> context,
                                  const std::optional<std::string>& cache_dtype,
                                  std::optional<std::int64_t> cache_tokens,
                                  const std::optional<std::filesystem::path>& architecture, bool cache,
                                  nb::handle progress) {
  LanguageOptions options{.precision = precision,
                          .target = target,
                          .threads = threads,
                          .context = context,
                          .cache_dtype = cache_dtype,
                          .cache_tokens = cache_tokens,
                          .architecture = architecture,
                          .cache = cache};
  if (!progress.is_none()) {
    options.progress = [progress](std::string_view step, std::int64_t done, std::int64_t total) {
      const nb::gil_scoped_acquire held;
      progress(step, done, total);
    };
  }
  return without_gil([&] { return LanguageModel(source, options); });
}

std::unique_ptr<Released<Generation>> start_generation(const LanguageModel& model, const Tokens& prompt,
                                                       std::optional<std::int64_t> max_tokens,
                                                       nb::handle seed, const std::vector<std::string>& stop,
                                                       const std::optional<Tokens>& end_tokens,
                                                       bool speculate, double temperature, std::int64_t top_k,
                                                       double top_p, double min_p, double repetition_penalty,
                                                       double presence_penalty, double frequency_penalty) {
  const GenerationOptions options{.max_tokens = max_tokens,
                                  .temperature = temperature,
                                  .top_k = top_k,
                                  .top_p = top_p,
                                  .min_p = min_p,
                                  .repetition_penalty = repetition_penalty,
                                  .presence_penalty = presence_penalty,
                                  .frequency_penalty = frequency_penalty,
                                  .seed = as_seed(seed),
                                  .stop = stop,
                                  .end_tokens = end_tokens,
                                  .speculate = speculate};
  return std::make_unique<Released<Generation>>(without_gil([&] { return model.generate(prompt, options); }));
}

void bind_generation(nb::module_& module) {
  nb::enum_<Finish>(module, "Finish")
      .value("running", Finish::running)
      .value("end_token", Finish::end_token)
      .value("stop_string", Finish::stop_string)
      .value("max_tokens", Finish::max_tokens)
      .value("context", Finish::context)
      .value("cancelled", Finish::cancelled)
      .value("failed", Finish::failed);

  using Held = Released<Generation>;
  nb::class_<Held>(module, "Generation")
      .def("next",
           [](Held& held) -> nb::object {
             const std::optional<Piece> piece = without_gil([&] { return held.value->next(); });
             if (!piece) return nb::none();
             return nb::make_tuple(to_str(piece->text), piece->tokens);
           })
      .def(
          "cancel", [](Held& held) { held.value->cancel(); }, WithoutGil())
      .def(
          "finish", [](const Held& held) { return held.value->finish(); }, WithoutGil())
      .def("statistics", [](const Held& held) {
        const GenerationStatistics all = without_gil([&] { return held.value->statistics(); });
        return nb::make_tuple(all.prompt_tokens, all.reused_tokens, all.generated_tokens, all.drafted_tokens,
                              all.accepted_tokens, all.prompt_seconds, all.decoding_seconds);
      });
}

void bind_sequence(nb::module_& module) {
  using Held = Released<Sequence>;
  nb::class_<Held>(module, "TokenSequence")
      .def("feed",
           [](Held& held, const Tokens& tokens, bool all_logits) {
             import_numpy();
             return to_numpy(without_gil([&] { return held.value->feed(tokens, all_logits); }));
           })
      .def("length", [](const Held& held) { return held.value->length(); }, WithoutGil());
}

}  // namespace

void bind_language_model(nb::module_& module) {
  bind_generation(module);
  bind_sequence(module);
  nb::class_<SourceSettings>(module, "Settings")
      .def("get", &SourceSettings::get, "key"_a, "default"_a = nb::none());
  module.def(
      "read_settings",
      [](const std::filesystem::path& source) { return SourceSettings{read_settings(source)}; },
      WithoutGil());

  const GenerationOptions defaults;
  nb::class_<LanguageModel>(module, "LanguageModel")
      .def(nb::new_(&load_language_model), "source"_a, "precision"_a.none(), "target"_a, "threads"_a.none(),
           "context"_a.none(), "cache_dtype"_a.none(), "cache_tokens"_a.none(), "architecture"_a.none(),
           "cache"_a, "progress"_a.none())
      .def("generate", &start_generation, "prompt"_a, "max_tokens"_a.none(), "seed"_a.none(), "stop"_a,
           "end_tokens"_a.none(), "speculate"_a, "temperature"_a = defaults.temperature,
           "top_k"_a = defaults.top_k, "top_p"_a = defaults.top_p, "min_p"_a = defaults.min_p,
           "repetition_penalty"_a = defaults.repetition_penalty,
           "presence_penalty"_a = defaults.presence_penalty,
           "frequency_penalty"_a = defaults.frequency_penalty)
      .def("start",
           [](const LanguageModel& model) {
             return std::make_unique<Released<Sequence>>(without_gil([&] { return model.start(); }));
           })
      .def_prop_ro("context", &LanguageModel::context)
      .def_prop_ro("cache_tokens", &LanguageModel::cache_tokens)
      .def_prop_ro("vocabulary", &LanguageModel::vocabulary)
      .def_prop_ro("threads", &LanguageModel::threads)
      .def_prop_ro("has_text", &LanguageModel::has_text)
      .def_prop_ro("end_tokens", &LanguageModel::end_tokens);
}

}  // namespace ingot::python
