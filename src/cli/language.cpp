#include "cli/language.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ingot/error.hpp"

namespace ingot::cli {
namespace {

/// CLI11's own messages for a range with no end print the largest double in full.
CLI::Validator at_least(double least) {
  const auto complaint = [least](const std::string& text) {
    double value = 0;
    const bool is_valid = CLI::detail::lexical_cast(text, value) && value >= least;
    return is_valid ? "" : fmt::format("{:?} is not a number of at least {}", text, least);
  };
  return {complaint, ""};
}

/// A subcommand whose arguments become keywords.
struct KeywordCommand {
  CLI::App& command;
  Keywords& keywords;

  /// Adds `--max-tokens`, whose keyword is max_tokens, or `SOURCE`, whose keyword is source.
  template <class Value>
  CLI::Option* add(const std::string& flag, const std::string& placeholder, const std::string& help) const {
    std::string name = CLI::detail::to_lower(flag.substr(flag.find_first_not_of('-')));
    std::ranges::replace(name, '-', '_');
    const auto store = [name, &stored = keywords](const Value& value) { stored[name] = value; };
    return command.add_option_function<Value>(flag, store, help)
        ->option_text(placeholder)
        ->allow_extra_args(false);
  }

  void add_count(const std::string& flag, int least, const std::string& help) const {
    add<std::int64_t>(flag, "N", help)->check(at_least(least));
  }

  void add_off_flag(const std::string& flag, const std::string& name, const std::string& help) const {
    const auto store = [name, &stored = keywords] { stored[name] = false; };
    command.add_flag_callback(flag, store, help)->option_text(" ");
  }
};

void add_loading_flags(const KeywordCommand& flags) {
  flags.add<std::string>("--precision", "P",
                         "f32, w8, w4, w8a8 or w4a8 (default: as the weights are stored)");
  flags.add<std::string>("--target", "TARGET", "cpu (the default), or another CPU target that runs here");
  flags.add_count("--threads", 1, "Threads for a step (default: all that may be used)");
  flags.add_count("--context", 1, "The most tokens of a sequence (default: the model's)");
  flags.add<std::string>("--cache-dtype", "D", "The key-value cache's format: f32, f16 or i8");
  flags.add<std::string>("--architecture", "FILE", "A .graph file, in place of the built-in architecture");
  flags.add_off_flag("--no-cache", "cache", "Leave the compile cache alone");
}

void add_sampling_flags(const KeywordCommand& flags) {
  flags.add_count("--max-tokens", 1, "The most tokens to generate (default: until the model ends its text)");
  flags.add<double>("--temperature", "T", "0 takes the most likely token (default: the model's, or else 0)")
      ->check(at_least(0));
  flags.add_count("--top-k", 0, "Sample among the N most likely tokens; 0 keeps all");
  flags
      .add<double>("--top-p", "P", "Sample among the most likely tokens that have this probability together")
      ->check(CLI::Range(0.0, 1.0));
  flags.add<double>("--min-p", "P", "Leave out tokens that are less likely than this share of the best")
      ->check(CLI::Range(0.0, 1.0));
  flags.add<double>("--repetition-penalty", "R", "Above 1, discourages the tokens of the prompt and output")
      ->check(at_least(0));
  flags.add<double>("--presence-penalty", "V", "Is subtracted from the logit of each token in the output");
  flags.add<double>("--frequency-penalty", "V", "Is subtracted each time that a token is in the output");
  flags.add<std::uint64_t>("--seed", "S", "Makes sampling repeatable")->check(at_least(0));
  flags.add<std::vector<std::string>>("--stop", "TEXT", "End before this text; may be repeated");
  flags.add_off_flag("--no-speculation", "speculate", "Do not guess tokens from the earlier text");
}

KeywordCommand add_language_command(CLI::App& app, Keywords& keywords, const LanguageCommands& run,
                                    const std::string& name, const std::string& help) {
  const KeywordCommand flags{*app.add_subcommand(name, help), keywords};
  flags.add<std::string>("SOURCE", " ", "A Hugging Face folder, hf:ORG/NAME or a .gguf file")->required();
  add_loading_flags(flags);
  add_sampling_flags(flags);
  flags.command.callback([name, &keywords, &run] {
    if (!run) {
      throw Error(
          fmt::format("{0} needs the tokenizers of Ingot's Python package; run `python -m ingot {0}` with "
                      "these arguments",
                      name));
    }
    run(name, keywords);
  });
  return flags;
}

}  // namespace

void define_language_commands(CLI::App& app, Keywords& keywords, const LanguageCommands& run) {
  add_language_command(app, keywords, run, "chat", "Chat with a language model, a line at a time")
      .add<std::string>("--system", "TEXT", "The system message");
  add_language_command(app, keywords, run, "generate", "Continue a text with a language model")
      .add<std::string>("PROMPT", " ", "The text, or - to read it from standard input")
      ->required();
}

}  // namespace ingot::cli
