#include "frontend/decoder/decoder.hpp"

#include "frontend/decoder/built_in.hpp"
#include "frontend/decoder/setting_reader.hpp"
#include "frontend/decoder/weight_reader.hpp"
#include "frontend/language/host.hpp"
#include "support/file.hpp"

namespace ingot::decoder {
namespace {

/// Returns a built-in file's name in errors. It differs from that of a user's file in a folder "ingot".
std::string built_in_label(const std::string& name) { return "<built-in>/" + name; }

/// Finds an import among the built-in files, or else beside the user's file.
language::ImportedFile find_import(const Settings& settings, const std::string& name) {
  if (const auto found = built_in_files().find(name); found != built_in_files().end())
    return {built_in_label(name), std::string(found->second)};
  if (settings.architecture && !name.starts_with(built_in_prefix))
    return language::import_beside(*settings.architecture, name);
  fail("there is no built-in file {}; there are {}", quote(name),
       join(mapped(built_in_files(), [](const auto& file) { return file.first; })));
}

graph::Function run_architecture(const checkpoint::Checkpoint& checkpoint, const Settings& settings,
                                 const language::Host& host) {
  if (const auto& path = settings.architecture)
    return language::read_hosted(read_file(*path).text(), path->string(), host);
  const std::string name = built_in_architecture(checkpoint.architecture);
  try {
    return language::read_hosted(built_in_files().at(name), built_in_label(name), host);
  } catch (const graph::TextError& error) {
    // The fault is the checkpoint's, so the location and the call trace would only hide the cause.
    const std::string_view located = error.what();
    const std::size_t start = located.find(": ") + 2;
    throw Error(std::string(located.substr(start, located.find('\n') - start)));
  }
}

/// Returns the functions by which a file says how long a sequence may be, which they keep in `context`.
language::Builtins context_functions(std::int64_t& context, std::int64_t requested) {
  using language::Arguments, language::Integer, language::Value;
  const auto set = [&context](Arguments& arguments) {
    context = arguments.constant(arguments.take("tokens"));
    return arguments.elaborator.tuple({});
  };
  return {{"set_context", {set}},
          {"model_context", {[&context](Arguments&) { return Value{Integer{context}}; }, 0}},
          {"requested_context", {[requested](Arguments&) { return Value{Integer{requested}}; }, 0}}};
}

/// Returns the number of logits of a row.
std::int64_t vocabulary_of(const graph::Function& function, const Dim& rows) {
  const std::vector<ValueType> results = graph::types_of(function.body->results());
  if (results.size() != 1 || !results[0].is_tensor() || results[0].dtype != DType::f32 ||
      results[0].rank() != 2 || results[0].shape[0] != rows || !results[0].shape[1].is_constant())
    fail(
        "the main of an architecture must return f32[{}, vocabulary], with a row for each of wanted, but "
        "returns {}",
        rows, join(mapped(results, [](const ValueType& type) { return to_string(type); })));
  return results[0].shape[1].value();
}

}  // namespace

Imported import_decoder(const checkpoint::Checkpoint& checkpoint, const Settings& settings) {
  const Dim tokens = Dim::symbol("n");
  const Dim wanted = Dim::symbol("m");
  language::Host host{.import = std::bind_front(find_import, settings),
                      .inputs = {{"tokens", {DType::i32, {tokens}}},
                                 {"positions", {DType::i32, {tokens}}},
                                 {"wanted", {DType::i32, {wanted}}}}};
  SettingReader setting_reader(checkpoint);
  WeightReader weight_reader(checkpoint, settings.quantize_to);
  std::int64_t context = 0;
  host.functions.merge(setting_reader.functions());
  host.functions.merge(weight_reader.functions());
  host.functions.merge(context_functions(context, settings.context.value_or(0)));

  graph::Function function = run_architecture(checkpoint, settings, host);
  setting_reader.refuse_unread();
  weight_reader.refuse_unread();
  if (context < 1) fail("an architecture must give a positive number to set_context, as read_settings does");
  if (settings.context > context)
    fail("the context of {} tokens is longer than the model's, which is {}", *settings.context, context);

  const std::int64_t vocabulary = vocabulary_of(function, wanted);
  function.output_names = {"logits"};
  const Names weight_inputs = part(function.input_names, host.inputs.size(), function.input_names.size());
  return {std::move(function),
          mapped(weight_inputs, std::bind_front(&WeightReader::weight_of, &weight_reader)), context,
          vocabulary};
}

}  // namespace ingot::decoder
